package dcop

import (
	"context"
	"slices"
)

// harden forbids tuples that cannot be in an optimum, since many problems state
// their hard limits as large costs. It needs a rough solution, and a lower bound
// on the problem with each table's costs capped a little above its least. A
// tuple then costs at least that bound plus what the cap took from it.
func (s *solver) harden(ctx context.Context) error {
	rough := *s
	rough.Memory, rough.Work = min(s.Memory, 1<<20), min(s.Work, 1<<22)
	first, err := rough.approximate(ctx, s.tree.Order)
	if err != nil || first.Assignment == nil {
		return err
	}
	known := s.problem.Evaluate(first.Assignment)
	limit := known/2 - first.Bound/2
	rough.problem = s.problem.replaceAbove(limit, func(most Cost) Cost { return most })
	capped, err := rough.approximate(ctx, s.tree.Order)
	if err == nil {
		s.problem = s.problem.replaceAbove(limit+known-capped.Bound, func(Cost) Cost { return Forbidden })
	}
	return err
}

// replaceAbove returns the problem with each finite cost that exceeds the least
// of its table by more than a margin replaced by a function of that threshold.
func (p *Problem) replaceAbove(margin Cost, replacement func(threshold Cost) Cost) *Problem {
	q := *p
	q.Relations = slices.Clone(p.Relations)
	for i, r := range p.Relations {
		t, ok := r.(*Table)
		if span := r.span(); ok && span.most-span.least > margin {
			replace := func(c Cost) Cost {
				if c == Forbidden || c <= span.least+margin {
					return c
				}
				return replacement(span.least + margin)
			}
			q.Relations[i] = t.mapped(replace)
		}
	}
	return &q
}

func (t *Table) mapped(f func(Cost) Cost) *Table {
	if !t.sparse {
		return Tabulate(t.scope, func(tuple []int) Cost { return f(t.At(tuple)) })
	}
	listing := Listing{scope: t.scope, otherwise: f(t.otherwise)}
	for tuple, cost := range t.Rows() {
		listing.Set(tuple, f(cost))
	}
	return listing.sparseTable()
}
