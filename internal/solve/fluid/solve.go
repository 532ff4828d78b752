package fluid

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/lp"
)

// Feasible reports whether the linear program of a level may have a solution. If it has none,
// no plan meets the level.
func (x *Relaxation) Feasible(ctx context.Context, level Level) bool {
	if len(x.kinds) > mostKinds {
		return true
	}
	p := x.program(level)
	for i := range p.Columns {
		p.Columns[i].Cost = 0
	}
	x.solved += len(p.Columns)
	status, err := lp.NewSolver(&p.Problem).Solve(ctx)
	return err != nil || status != lp.Infeasible
}

// Effort returns about the effort, in the units of model.Options, that the linear programs have taken.
func (x *Relaxation) Effort() int {
	const columnsPerEffort = 2000
	return x.solved / columnsPerEffort
}

// Fleet is how many nodes to pay for, of each kind that has a fixed cost.
type Fleet []Order

// Order is a number of nodes, out of some that are alike.
type Order struct {
	Nodes []int32
	Count int
}

// Cheapest returns a lower bound on the cost of any plan that meets a level, which is +Inf if
// there is no such plan and -Inf if nothing is known, and the nodes that the relaxation pays for.
func (x *Relaxation) Cheapest(ctx context.Context, level Level) (bound float64, fleet Fleet) {
	switch {
	case !x.Possible(level):
		return math.Inf(1), nil
	case len(x.kinds) > mostKinds:
		return math.Inf(-1), nil
	}
	p := x.program(level)
	bound, counts := p.branch(ctx)
	if math.IsInf(bound, 1) {
		return bound, nil
	}
	for k, count := range counts {
		if x.kinds[k].rent > 0 && count > 0 {
			fleet = append(fleet, Order{x.kinds[k].nodes, count})
		}
	}
	return bound + x.offset, fleet
}

// LeastRent returns a lower bound on the fixed costs alone of any plan that meets a level.
func (x *Relaxation) LeastRent(ctx context.Context, level Level) float64 {
	if len(x.kinds) > mostKinds {
		return 0
	}
	p := x.program(level)
	p.Offset = 0
	for i := len(x.kinds); i < len(p.Columns); i++ {
		p.Columns[i].Cost = 0
	}
	rent, _ := p.branch(ctx)
	return max(0, rent)
}

// box is a subproblem, with its parent's bound.
type box struct {
	bound  float64
	limits []limit
	// whole says that the subproblem is solved, in whole numbers, and that the bound is its own.
	whole bool
}

// limit is the range of one column. A later one replaces an earlier one.
type limit struct {
	column       int
	lower, upper float64
}

const (
	// Branching gets so many subproblems, or fewer so that their columns add up to branchColumns.
	mostBoxes, branchColumns = 200, 100_000
	// nearlyWhole is how far from a whole number a value may be and count as one.
	nearlyWhole = 1e-6
)

// branch is best-first branch and bound on the numbers of paid nodes. The counts are the
// cheapest that rounding up a solution gave.
func (p *program) branch(ctx context.Context) (bound float64, counts []int) {
	solver := lp.NewSolver(&p.Problem)
	open := heap.New(func(a, b box) bool {
		return a.bound < b.bound || a.bound == b.bound && len(a.limits) > len(b.limits)
	})
	open.Push(box{bound: math.Inf(-1)})
	var applied []limit
	cheapest := math.Inf(1)
	for solved := 0; open.Len() > 0; solved++ {
		next := open.Pop()
		if next.whole || solved > min(mostBoxes, branchColumns/len(p.Columns)) {
			return next.bound, counts
		}
		for _, l := range applied {
			solver.SetBounds(l.column, p.Columns[l.column].Lower, p.Columns[l.column].Upper)
		}
		applied = next.limits
		for _, l := range applied {
			solver.SetBounds(l.column, l.lower, l.upper)
		}
		p.solved += len(p.Columns)
		status, err := solver.Solve(ctx)
		if err == nil && status == lp.Infeasible {
			continue
		}
		if err != nil || status != lp.Optimal {
			return next.bound, counts
		}
		bound := max(next.bound, solver.Bound())
		column := p.mostFractional(solver)
		// Until it is settled which kinds are paid for at all, a rounded fleet may not survive the loss of its largest node.
		if rounded, extra := p.roundUp(solver); column < len(p.kinds) && bound+extra < cheapest {
			cheapest, counts = bound+extra, rounded
		} else if math.IsInf(cheapest, 1) {
			counts = rounded
		}
		if column < 0 {
			open.Push(box{bound: bound, limits: applied, whole: true})
			continue
		}
		current := limit{column, p.Columns[column].Lower, p.Columns[column].Upper}
		for _, l := range applied {
			if l.column == column {
				current = l
			}
		}
		below := math.Floor(solver.Value(column))
		open.Push(box{bound: bound, limits: append(slices.Clip(applied), limit{column, below + 1, current.upper})})
		open.Push(box{bound: bound, limits: append(slices.Clip(applied), limit{column, current.lower, below})})
	}
	return math.Inf(1), nil
}

// roundUp returns the solution's paid nodes in whole numbers, and the rent that this adds.
func (p *program) roundUp(solver *lp.Solver) (counts []int, extra float64) {
	for k := range p.kinds {
		whole := math.Ceil(solver.Value(k) - nearlyWhole)
		counts = append(counts, int(whole))
		extra += p.kinds[k].rent * (whole - solver.Value(k))
	}
	return counts, extra
}

// mostFractional returns the integer column to branch on, or -1 if all are whole.
func (p *program) mostFractional(solver *lp.Solver) int {
	column, greatest := -1, 0.0
	for i := range p.Columns {
		if !p.Columns[i].Integer {
			continue
		}
		value := solver.Value(i)
		distance := math.Abs(value - math.Round(value))
		weight := math.Inf(1) // whether a kind is paid for at all comes first
		if i < len(p.kinds) {
			weight = p.kinds[i].rent
		}
		if distance > nearlyWhole && distance*weight > greatest {
			column, greatest = i, distance*weight
		}
	}
	return column
}
