package dcop

import (
	"cmp"
	"context"
	"errors"
	"math"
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

// Solve minimises a problem. It returns a *TooLargeError if the variant cannot
// keep within the limits, and ctx's error if that ends before there is a result.
// Every variant but Plain first removes the variables that hard limits decide.
func Solve(ctx context.Context, p *Problem, o Options) (*Result, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	variant, err := ParseVariant(string(o.Variant))
	if err != nil {
		return nil, err
	}
	o.Variant, o.Memory, o.Work = variant, cmp.Or(o.Memory, DefaultMemory), cmp.Or(o.Work, DefaultWork)
	s := &solver{Options: o, problem: p}
	var decided []int
	if variant != Plain {
		s.problem, decided = simplify(ctx, p)
		if s.problem == nil {
			r := &Result{Variant: variant, Cost: Forbidden, Bound: Forbidden}
			r.Stats.Variables, r.Stats.Constraints = len(p.Domains), len(p.Relations)
			return r, nil
		}
	}
	r, err := s.solve(ctx)
	if err != nil {
		return nil, err
	}
	r.Stats.Variables, r.Stats.Constraints = len(p.Domains), len(p.Relations)
	r.Cost = Forbidden
	if r.Assignment != nil {
		for id, value := range decided {
			if value != Unset {
				r.Assignment[id] = value
			}
		}
		r.Cost = p.Evaluate(r.Assignment)
	}
	if r.Cost == Forbidden {
		r.Assignment = nil
	}
	if r.Bound >= p.top() {
		r.Bound = Forbidden
	}
	if r.Bound > r.Cost || variant != Approximate && r.Bound != r.Cost {
		return nil, errors.New("dcop: the VALUE phase disagrees with the UTIL phase")
	}
	return r, nil
}

// solver is one call of Solve.
type solver struct {
	Options
	problem *Problem
	tree    *Tree
}

const (
	// quickWork is so little that weighing other variants would not repay.
	quickWork = 1 << 24
	// trialWork is what H-DPOP may spend against its estimate, which cannot see
	// the limits that only follow from others.
	trialWork = 1 << 29
	// hardenWork is the work from which a first, rough solution repays.
	hardenWork = 1 << 28
)

func (s *solver) solve(ctx context.Context) (*Result, error) {
	order, err := Order(ctx, s.problem, s.Order)
	if err != nil {
		return nil, err
	}
	if s.Variant == Approximate {
		return s.approximate(ctx, order)
	}
	if s.tree, err = NewTree(s.problem, order); err != nil {
		return nil, err
	}
	if s.Variant == Open {
		return s.runOpen(ctx)
	}
	stats := s.tree.Stats()
	listable := stats.LargestMessage < maxKeys
	if s.Variant == Hard && !listable {
		return nil, &TooLargeError{Variant: Hard, Memory: stats.LargestMessage * tupleBytes, MemoryLimit: s.Memory}
	}
	if s.Variant == Hard || s.Variant == Auto && listable && stats.Work > hardenWork {
		if err := s.harden(ctx); err != nil {
			return nil, err
		}
	}
	if s.Variant == Hard {
		f := s.estimateSparse(ctx)
		if f.memory < samplingError*float64(s.Memory) && f.work < samplingError*s.Work {
			return s.runSparse(ctx, s.Work)
		}
		return s.trySparse(ctx, f.trial(), &TooLargeError{Variant: Hard, Memory: f.memory, MemoryLimit: s.Memory, Work: f.work, WorkLimit: s.Work})
	}
	plan, refusal := s.planDense()
	if s.Variant == Auto && listable && (plan == nil || plan.work > quickWork) {
		denseWork := math.Inf(1)
		if plan != nil {
			denseWork = plan.time()
		}
		allowed := 0.0
		if f := s.estimateSparse(ctx); f.memory < 2*float64(s.Memory) && f.work < min(denseWork, s.Work) {
			allowed = 2 * denseWork
		} else if plan == nil {
			allowed = f.trial()
		}
		if r, err := s.trySparse(ctx, allowed, nil); r != nil || err != nil {
			return r, err
		}
	}
	if plan == nil {
		return nil, refusal
	}
	return s.runDense(ctx, plan)
}

// trySparse runs H-DPOP with some work, and returns otherwise if it does not fit.
func (s *solver) trySparse(ctx context.Context, work float64, otherwise error) (*Result, error) {
	if work == 0 {
		return nil, cmp.Or(ctx.Err(), otherwise)
	}
	r, err := s.runSparse(ctx, min(work, s.Work))
	if _, large := errors.AsType[*TooLargeError](err); large {
		return nil, otherwise
	}
	return r, err
}

// planDense returns a schedule of plain DPOP or MB-DPOP that fits.
func (s *solver) planDense() (*schedule, error) {
	stats := s.tree.Stats()
	refusal := &TooLargeError{Variant: Plain, MemoryLimit: s.Memory, WorkLimit: s.Work}
	if memory := stats.TotalSize * cellBytes; memory > float64(s.Memory) {
		refusal.Memory = memory
	}
	if stats.Work > s.Work {
		refusal.Work = stats.Work
	}
	switch {
	case refusal.Memory == 0 && refusal.Work == 0:
		plain := &schedule{cells: stats.TotalSize, work: stats.Work}
		if s.Variant == Plain || plain.work < quickWork {
			return plain, nil
		}
		// Slices that stay in the cache may be faster than whole messages.
		if plan := planBounded(s.tree, plain.cells); plan != nil && plan.time() < plain.time() && plan.work <= s.Work {
			return plan, nil
		}
		return plain, nil
	case refusal.Memory == 0 || s.Variant == Plain || stats.Work > max(hopelessWork, s.Work):
		return nil, refusal
	}
	plan := planBounded(s.tree, float64(s.Memory/cellBytes))
	if plan != nil && plan.work <= s.Work {
		return plan, nil
	} else if plan != nil {
		refusal.BoundedWork = plan.work
	}
	return nil, refusal
}

// finish runs the VALUE phase, given the messages. assign, if set, comes first at
// each variable, and gives a value to those whose messages were not kept.
func (s *solver) finish(r *Result, messages []*Table, assign func(id int, assignment []int) error) (*Result, error) {
	for _, i := range s.tree.Constants {
		r.Bound = r.Bound.Plus(s.problem.Relations[i].At(nil))
	}
	for id, n := range s.tree.Nodes {
		r.Stats.Width = max(r.Stats.Width, len(n.Separator))
		if n.Parent < 0 {
			r.Bound = r.Bound.Plus(messages[id].At(nil))
		}
	}
	if r.Bound >= s.problem.top() {
		return r, nil
	}
	r.Assignment = slices.Repeat([]int{Unset}, len(messages))
	for _, id := range slices.Backward(s.tree.Order) {
		if assign != nil {
			if err := assign(id, r.Assignment); err != nil {
				return nil, err
			}
		}
		if r.Assignment[id] == Unset {
			step := s.tree.Step(s.problem, id, messages)
			r.Assignment[id], _ = step.Best(step.Separator.Pick(nil, r.Assignment))
		}
	}
	return r, nil
}
