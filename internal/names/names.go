// Package names stores and numbers the names of a problem, of which there may be millions.
package names

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
)

// short is the length up to which comparing every name beats hashing one.
const short = 8

var seed = maphash.MakeSeed()

func hashOf(name string) uint32 { return uint32(maphash.String(seed, name)) }

// Index finds the place of a name in a list. Unlike a map it costs nothing to make
// anew for each of many short lists. The zero value is an empty list.
type Index struct {
	names []string
	// slots is a table with linear probing, at most half full; empty while the list is
	// short. A slot holds 1 + a place in names in as many bits as number the slots, and
	// a part of the name's hash above them, so that a probe seldom reads another name.
	slots []uint32
}

// Reset empties the list, and makes room for n names in the memory that it had.
func (x *Index) Reset(n int) {
	x.names, x.slots = slices.Grow(x.names[:0], n), x.slots[:0]
	if n > short {
		x.resize(n)
	}
}

func (x *Index) resize(n int) {
	size := 2 << bits.Len(uint(n))
	x.slots = slices.Grow(x.slots[:0], size)[:size]
	clear(x.slots)
	for place, name := range x.names {
		slot, tag := x.probe(name, hashOf(name))
		*slot = tag | uint32(place+1)
	}
}

// probe returns the slot that holds a name, or else the free one that it would
// take, and the name's part of the hash.
func (x *Index) probe(name string, hash uint32) (slot *uint32, tag uint32) {
	mask := uint32(len(x.slots) - 1)
	tag = hash &^ mask
	for i := hash; ; i++ {
		if slot = &x.slots[i&mask]; *slot == 0 || *slot&^mask == tag && x.names[*slot&mask-1] == name {
			return slot, tag
		}
	}
}

func (x *Index) placeIn(slot *uint32) int32 { return int32(*slot&uint32(len(x.slots)-1)) - 1 }

// Add appends a name unless the list has it, and returns its place.
func (x *Index) Add(name string) (place int32, added bool) {
	if len(x.names) >= max(short, len(x.slots)/2) {
		x.resize(len(x.names) + 1)
	}
	if len(x.slots) > 0 {
		slot, tag := x.probe(name, hashOf(name))
		if *slot != 0 {
			return x.placeIn(slot), false
		}
		*slot = tag | uint32(len(x.names)+1)
	} else if first := x.Find(name); first >= 0 {
		return first, false
	}
	x.names = append(x.names, name)
	return int32(len(x.names) - 1), true
}

// Find returns the place of a name, or -1.
func (x *Index) Find(name string) int32 {
	if len(x.slots) == 0 {
		return int32(slices.Index(x.names, name))
	}
	slot, _ := x.probe(name, hashOf(name))
	return x.placeIn(slot)
}

// FindAll returns x.Find of each item's name, in the memory of places. In a long list
// it is quicker than Find, and calls name from several goroutines.
func FindAll[T any](x *Index, places []int32, items []T, name func(*T) string) []int32 {
	const cached = 4096 // so many names stay in a core's cache
	all := slices.Grow(places[:0], len(items))[:len(items)]
	if len(x.names) <= cached {
		for i := range items {
			all[i] = x.Find(name(&items[i]))
		}
		return all
	}
	parallel.Spans(len(items), cached, func(first, end int) {
		var wanted [batch]string
		for ; first < end; first += batch {
			n := min(batch, end-first)
			for i := range n {
				wanted[i] = name(&items[first+i])
			}
			x.findBatch(all[first:first+n], wanted[:n])
		}
	})
	return all
}

const batch = 64

// findBatch takes each step of a look-up for all the names before the next step, so
// that their waits for memory overlap. Most names are in the first slot probed.
func (x *Index) findBatch(places []int32, wanted []string) {
	var found [batch]string
	var hashes [batch]uint32
	for i := range places {
		hashes[i] = hashOf(wanted[i])
	}
	for i := range places {
		places[i] = max(0, x.placeIn(&x.slots[hashes[i]&uint32(len(x.slots)-1)]))
	}
	for i, place := range places {
		found[i] = x.names[place]
	}
	for i := range places {
		if found[i] != wanted[i] {
			slot, _ := x.probe(wanted[i], hashes[i])
			places[i] = x.placeIn(slot)
		}
	}
}

// List returns the names in order. It is valid until the next Reset.
func (x *Index) List() []string { return x.names }
