// Package names stores and numbers the names of a problem, of which there may be millions.
package names

import (
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
)

// short is the length up to which comparing every name beats making a map.
const short = 16

// Index finds the place of a name in a list. The zero value is an empty list.
type Index struct {
	names  []string
	places map[string]int32 // may be nil while the list is short
}

// Reset empties the list, and makes room for n names.
func (x *Index) Reset(n int) {
	x.names, x.places = slices.Grow(x.names[:0], n), nil
	if n > short {
		x.places = make(map[string]int32, n)
	}
}

// Add appends a name unless the list has it, and returns its place.
func (x *Index) Add(name string) (place int32, added bool) {
	if first := x.Find(name); first >= 0 {
		return first, false
	}
	place = int32(len(x.names))
	x.names = append(x.names, name)
	if x.places != nil {
		x.places[name] = place
	} else if len(x.names) > short {
		x.places = map[string]int32{}
		for i, name := range x.names {
			x.places[name] = int32(i)
		}
	}
	return place, true
}

// Find returns the place of a name, or -1.
func (x *Index) Find(name string) int32 {
	if x.places == nil {
		return int32(slices.Index(x.names, name))
	}
	if place, ok := x.places[name]; ok {
		return place
	}
	return -1
}

// FindAll returns x.Find of each item's name, in the memory of places. For a long list
// it calls name from several goroutines.
func FindAll[T any](x *Index, places []int32, items []T, name func(*T) string) []int32 {
	const grain = 4096 // look-ups that are worth a goroutine
	all := slices.Grow(places[:0], len(items))[:len(items)]
	parallel.Spans(len(items), grain, func(first, end int) {
		for i := first; i < end; i++ {
			all[i] = x.Find(name(&items[i]))
		}
	})
	return all
}

// List returns the names in order. It is valid until the next Reset.
func (x *Index) List() []string { return x.names }
