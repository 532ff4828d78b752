package heap

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/testenv/property"
)

func TestPopsInOrder(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		items := rapid.SliceOf(rapid.IntRange(0, 20)).Draw(t, "items")
		h := New(cmp.Less[int])
		for _, item := range items {
			h.Push(item)
		}
		var got []int
		for h.Len() > 0 {
			got = append(got, h.Pop())
		}
		if slices.Sort(items); !slices.Equal(got, items) {
			t.Fatalf("popped %v, want %v", got, items)
		}
	})
}

func TestIndexedPopsByTheLatestPriorities(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		h, want := NewIndexed(20), map[int32]float64{}
		for _, item := range rapid.SliceOf(rapid.Int32Range(0, 19)).Draw(t, "items") {
			want[item] = float64(rapid.IntRange(0, 5).Draw(t, "priority"))
			h.Set(item, want[item])
		}
		for len(want) > 0 {
			greatest := slices.Max(slices.Collect(maps.Values(want)))
			item := h.Pop()
			if priority, queued := want[item]; !queued || priority != greatest || h.Has(item) {
				t.Fatalf("popped %d from %v", item, want)
			}
			delete(want, item)
		}
		if !h.Empty() {
			t.Fatal("an item is left")
		}
	})
}
