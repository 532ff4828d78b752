package heap

import (
	"cmp"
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
