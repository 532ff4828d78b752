package names

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/testenv/property"
)

func TestIndexAgreesWithAList(t *testing.T) {
	name := rapid.StringMatching(`[a-f]{0,3}`)
	property.Check(t, func(t *rapid.T) {
		var index Index
		for range 3 {
			var list []string
			index.Reset(rapid.IntRange(0, 40).Draw(t, "room"))
			for range rapid.IntRange(0, 80).Draw(t, "names") {
				name := name.Draw(t, "name")
				want := slices.Index(list, name)
				if got := index.Find(name); int(got) != want {
					t.Fatalf("found %q at %d in %q", name, got, list)
				}
				if want < 0 {
					list = append(list, name)
				}
				if place, added := index.Add(name); list[place] != name || added != (want < 0) {
					t.Fatalf("adding %q to %q gave %d, %t", name, list, place, added)
				}
			}
			if !slices.Equal(index.List(), list) {
				t.Fatalf("got %q, want %q", index.List(), list)
			}
		}
	})
}

func TestFindAllAgreesWithFind(t *testing.T) {
	for _, size := range []int{0, 5, 100, 20_000} {
		var index Index
		var store Store
		for i := range size {
			index.Add(store.Keep(strconv.Itoa(2 * i)))
		}
		numbers := make([]int, 2*size+3)
		for i := range numbers {
			numbers[i] = i
		}
		for i, got := range FindAll(&index, nil, numbers, func(i *int) string { return strconv.Itoa(*i) }) {
			want := int32(-1)
			if i%2 == 0 && i < 2*size {
				want = int32(i / 2)
			}
			if got != want || index.Find(strconv.Itoa(i)) != want {
				t.Fatalf("among %d names, %d is at %d, want %d", size, i, got, want)
			}
		}
	}
}
