package dcop

import (
	"cmp"
	"context"
	"slices"
)

// Result is what Solve found.
type Result struct {
	// Variant is the one that ran.
	Variant Variant
	// Assignment has a value for each variable. It is nil if none was found.
	Assignment []int
	// Cost is the assignment's, or Forbidden.
	Cost Cost
	// Bound is a proved lower bound: Forbidden if the problem is infeasible.
	// It equals Cost after an exact variant.
	Bound Cost
	Stats Stats
}

// Solve minimises a problem.
func Solve(ctx context.Context, p *Problem, o Options) (*Result, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	t, err := Arrange(ctx, p, o.Order)
	if err != nil {
		return nil, err
	}
	r := &Result{Variant: Plain, Stats: t.Stats(), Assignment: make([]int, len(p.Domains))}
	if memory := cmp.Or(o.Memory, DefaultMemory); r.Stats.TotalSize*cellBytes > float64(memory) {
		return nil, &TooLargeError{Variant: Plain, Memory: r.Stats.TotalSize * cellBytes, MemoryLimit: memory}
	}
	messages := make([]*Table, len(p.Domains))
	for _, id := range t.Order {
		if messages[id], err = t.Step(p, id, messages).Util(ctx, StepOptions{Memory: o.Memory, Threads: o.Threads}); err != nil {
			return nil, err
		}
	}
	for _, id := range slices.Backward(t.Order) {
		r.Assignment[id], _ = t.Step(p, id, messages).Best(t.Nodes[id].Separator.Pick(nil, r.Assignment))
	}
	r.Cost = p.Evaluate(r.Assignment)
	if r.Bound = r.Cost; r.Cost == Forbidden {
		r.Assignment = nil
	}
	return r, nil
}
