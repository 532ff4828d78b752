package dcop

import (
	"encoding/binary"
	"errors"
	"math"
)

// A table travels as a sequence of unsigned varints: the format version; 0 if
// dense or 1 if sparse; the arity; each variable's ID and size; if sparse, the
// default cost, the number of keys and each key's distance from the last; and
// the costs. A cost is 0 if Forbidden, else 1 plus the zigzag code of its
// difference from the last finite one.
const wireVersion = 1

// MaxWireBytes bounds what MarshalBinary gives for a table of n stored costs.
func MaxWireBytes(arity, n int) int { return binary.MaxVarintLen64 * (5 + 2*arity + 2*n) }

// MarshalBinary encodes the table. Equal tables give equal bytes.
func (t *Table) MarshalBinary() ([]byte, error) {
	w := wire{data: make([]byte, 0, 16+4*len(t.scope)+2*len(t.costs))}
	w.put(wireVersion)
	if t.sparse {
		w.put(1)
	} else {
		w.put(0)
	}
	w.put(uint64(len(t.scope)))
	for _, v := range t.scope {
		w.put(uint64(v.ID))
		w.put(uint64(v.Size))
	}
	if t.sparse {
		w.putCost(t.otherwise)
		w.put(uint64(len(t.keys)))
		var next uint64
		for _, key := range t.keys {
			w.put(key - next)
			next = key + 1
		}
	}
	for _, c := range t.costs {
		w.putCost(c)
	}
	return w.data, nil
}

var errMalformed = errors.New("malformed table")

// UnmarshalBinary decodes a table from untrusted bytes, in memory proportional
// to their number. The caller still checks that Scope is the one it expects.
func (t *Table) UnmarshalBinary(data []byte) error {
	w := wire{data: data}
	if w.get(math.MaxUint64) != wireVersion {
		return errors.New("a table in an unknown format version")
	}
	u := Table{sparse: w.get(1) == 1}
	u.scope = w.getScope()
	cells := u.scope.Cells()
	if w.bad || cells >= maxKeys || !u.sparse && cells > float64(len(w.data)) {
		return errMalformed
	}
	n := int(cells)
	if u.sparse {
		u.otherwise = w.getCost()
		u.keys = w.getKeys(u.scope)
		n = len(u.keys)
	}
	u.costs = make([]Cost, n)
	for i := range u.costs {
		u.costs[i] = w.getCost()
	}
	if w.bad || len(w.data) > 0 {
		return errMalformed
	}
	*t = u
	return nil
}

// wire writes or reads varints. After a fault, bad is set and reads give 0.
type wire struct {
	data []byte
	last Cost
	bad  bool
}

func (w *wire) put(x uint64) { w.data = binary.AppendUvarint(w.data, x) }

func (w *wire) putCost(c Cost) {
	if c == Forbidden {
		w.put(0)
		return
	}
	d := c - w.last
	w.put(uint64(d<<1^d>>63) + 1)
	w.last = c
}

func (w *wire) get(most uint64) uint64 {
	x, n := binary.Uvarint(w.data)
	w.bad = w.bad || n <= 0 || x > most
	if w.bad {
		return 0
	}
	w.data = w.data[n:]
	return x
}

func (w *wire) getCost() Cost {
	x := w.get(1 << 63)
	if x == 0 {
		return Forbidden
	}
	x--
	w.last += Cost(x>>1) ^ -Cost(x&1)
	w.bad = w.bad || w.last <= -Limit || w.last >= Limit
	return w.last
}

func (w *wire) getScope() Scope {
	scope := make(Scope, w.get(uint64(len(w.data)/2)))
	seen := make(map[int]bool, len(scope))
	for i := range scope {
		v := Variable{int(w.get(math.MaxInt)), int(w.get(math.MaxInt32))}
		w.bad = w.bad || v.Size == 0 || seen[v.ID]
		scope[i], seen[v.ID] = v, true
	}
	return scope
}

func (w *wire) getKeys(scope Scope) []uint64 {
	end := uint64(1)
	for _, v := range scope {
		end *= uint64(v.Size)
	}
	keys := make([]uint64, w.get(uint64(len(w.data)/2)))
	var next uint64
	for i := range keys {
		keys[i] = next + w.get(end-next)
		w.bad = w.bad || keys[i] >= end
		if w.bad {
			return nil
		}
		next = keys[i] + 1
	}
	return keys
}
