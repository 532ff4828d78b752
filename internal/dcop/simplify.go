package dcop

import (
	"context"
	"slices"
)

// simplifier propagates hard tables. Once a variable has one value left, it
// leaves every scope; so does a variable that a table then ignores, as a gate
// ignores its other inputs when one decides it.
type simplifier struct {
	relations []Relation
	over      [][]int  // by variable, its relations
	pruned    [][]bool // by variable and value; nil while none is
	decided   []int
	queue     []int
	queued    []bool
}

// simplify returns a problem with the same optimum, in which the variables that
// hard limits decide are in no relation, and their values, or Unset. The
// problem is nil if it is infeasible. A table is read once more for each of its
// variables that is decided.
func simplify(ctx context.Context, p *Problem) (*Problem, []int) {
	n := len(p.Domains)
	s := simplifier{relations: slices.Clone(p.Relations), over: make([][]int, n), pruned: make([][]bool, n)}
	s.decided, s.queued = make([]int, n), slices.Repeat([]bool{true}, len(p.Relations))
	for id, size := range p.Domains {
		if size > 1 {
			s.decided[id] = Unset
		}
	}
	for i, r := range p.Relations {
		s.queue = append(s.queue, i)
		for _, v := range r.Scope() {
			s.over[v.ID] = append(s.over[v.ID], i)
		}
	}
	for len(s.queue) > 0 {
		i := s.queue[0]
		s.queue, s.queued[i] = s.queue[1:], false
		s.relations[i] = s.relations[i].Fix(func(id int) int { return s.decided[id] })
		if t, ok := s.relations[i].(*Table); ok && ctx.Err() == nil {
			if !s.propagate(t) {
				return nil, nil
			}
			s.relations[i] = withoutIgnored(t)
		}
	}
	return &Problem{Domains: p.Domains, Relations: s.relations, Top: p.Top}, s.decided
}

// propagate strikes the values that are in no allowed tuple of a table, and
// reports whether any tuple is left.
func (s *simplifier) propagate(t *Table) bool {
	if otherwise, ok := t.Default(); ok && otherwise != Forbidden || !t.span().hard {
		return true
	}
	supported := make([][]bool, len(t.scope))
	for i, v := range t.scope {
		supported[i] = make([]bool, v.Size)
		if s.pruned[v.ID] == nil {
			s.pruned[v.ID] = make([]bool, v.Size)
		}
	}
	feasible := false
	for tuple, cost := range t.Rows() {
		alive := cost != Forbidden
		for i := 0; alive && i < len(tuple); i++ {
			alive = !s.pruned[t.scope[i].ID][tuple[i]]
		}
		if alive {
			feasible = true
			for i, value := range tuple {
				supported[i][value] = true
			}
		}
	}
	if !feasible {
		return false
	}
	for i, v := range t.scope {
		for value, ok := range supported[i] {
			s.pruned[v.ID][value] = !ok
		}
		if only := slices.Index(supported[i], true); !slices.Contains(supported[i][only+1:], true) {
			s.decide(v.ID, only)
		}
	}
	return true
}

func (s *simplifier) decide(id, value int) {
	s.decided[id] = value
	for _, i := range s.over[id] {
		if !s.queued[i] {
			s.queue = append(s.queue, i)
			s.queued[i] = true
		}
	}
}

// withoutIgnored drops the variables on which a dense table does not depend.
func withoutIgnored(t *Table) Relation {
	if t.sparse {
		return t
	}
	var ignored Scope
	block := len(t.costs)
	for _, v := range t.scope {
		stride, same := block/v.Size, true
		for from := 0; same && from < len(t.costs); from += block {
			same = slices.Equal(t.costs[from:from+block-stride], t.costs[from+stride:from+block])
		}
		block = stride
		if same {
			ignored = append(ignored, v)
		}
	}
	return t.Fix(func(id int) int {
		if ignored.Index(id) >= 0 {
			return 0
		}
		return Unset
	})
}
