package multilevel

import "encoding/binary"

// A domainTable numbers distinct sets of bins. The set of all bins is number 0.
type domainTable struct {
	sets []bitset
	ids  map[string]int32
}

func newDomainTable(bins int32) *domainTable {
	t, all := &domainTable{ids: map[string]int32{}}, newBitset(bins)
	for b := range bins {
		all.add(b)
	}
	t.intern(all)
	return t
}

func (t *domainTable) intern(set bitset) int32 {
	key := make([]byte, 0, 8*len(set))
	for _, word := range set {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	id, ok := t.ids[string(key)]
	if !ok {
		id = int32(len(t.sets))
		t.ids[string(key)], t.sets = id, append(t.sets, set)
	}
	return id
}
