package dcop

import "slices"

// Normalize lowers the finite costs of a message, which nobody else may hold
// yet, so that the least is 0. That changes no choice above it, and makes equal
// the messages that differ by a constant.
func (t *Table) Normalize() {
	if len(t.costs) == 0 {
		return
	}
	if least := slices.Min(t.costs); least != 0 {
		for i, c := range t.costs {
			if c != Forbidden {
				t.costs[i] = c - least
			}
		}
	}
}

// Range returns a relation's least and greatest finite cost; zeros if it has none.
func Range(r Relation) (least, most Cost) {
	s := r.span()
	return s.least, s.most
}
