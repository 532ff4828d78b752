package bound

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
)

// Prove raises a run's bound, and sets its prices, until the bound stalls or the
// run's effort or time is used.
func Prove(ctx context.Context, run *solve.Run, s *Presolve) {
	run.Raise(s.Floor)
	const large = 2000
	meshed := Meshed(s.in)
	if run.Settled() || len(s.in.Operators) > large && (meshed || s.unanchored()) {
		return
	}
	r := newCoarse(ctx, s, run.Options.Threads)
	if r == nil {
		return
	}
	budget := math.MaxInt
	if !run.Timed() {
		budget = min(run.Options.Effort, budget/WorkPerEffort) * WorkPerEffort
	}
	if meshed {
		budget = min(budget, 5*WorkPerEffort)
	}
	a := r.NewAscent(nil)
	a.climb(run, budget)
	// A pool's prices miss that its nodes fill one by one, and mislead the search.
	if a.Bound > -inf && !meshed && r.single {
		run.SetPrices(a.Prices())
	}
	if r.ShouldPack() && a.Bound > -inf && !run.Settled() && r.work < budget {
		a.Packed().climb(run, budget)
	}
}

// Meshed reports whether so many streams lie outside any forest, in queries too
// large to enumerate, that the relaxation will be weak.
func Meshed(in *instance.Instance) bool { return 3*chords(in) > len(in.Streams) }

// unanchored reports whether traffic is the only cost, and has enough cycles that a
// forest, free to go to any nodes, can avoid nearly all of it.
func (s *Presolve) unanchored() bool {
	return s.Floor == 0 && !s.in.Features().Has(^instance.Parallelism) && 10*chords(s.in) > len(s.in.Streams)
}

// chords counts the streams outside a forest, in queries too large to enumerate.
func chords(in *instance.Instance) (count int) {
	const enumerable = 12
	for i := range in.Queries {
		if q := &in.Queries[i]; q.Operators.Len() > enumerable {
			count += max(0, q.Streams.Len()-q.Operators.Len())
		}
	}
	return count
}

// ShouldPack reports whether knapsacks are likely to repay their many multipliers.
func (r *Relaxation) ShouldPack() bool {
	return r.canPack() && (len(r.edges) == 0 || r.features.Has(instance.Sharing|instance.FixedCosts))
}

// climb steps until a stretch of steps gains little, beside the gap and beside
// what the climb has gained so far.
func (a *Ascent) climb(run *solve.Run, budget int) {
	const costly = 20 * WorkPerEffort
	first, before, since, steps := -inf, -inf, a.r.work, 0
	for going := true; going && a.r.work < budget && !run.Settled(); {
		going = a.Step(1e-7 * math.Abs(max(a.Bound, a.r.Floor)))
		run.Raise(a.r.Sharpen(a.Bound))
		if first == -inf {
			first, before = a.Bound, a.Bound
		}
		if steps++; steps < 40 && (steps < 12 || a.r.work-since < 4*costly) {
			continue
		}
		little := 1e-3 * (a.Bound - first)
		if _, cost := run.Best(); cost < inf {
			little = 5e-3 * (cost - a.Bound)
		} else if a.r.work-since > costly {
			little = max(little, 1e-4*math.Abs(a.Bound))
		}
		if a.Bound-before <= little {
			return
		}
		before, since, steps = a.Bound, a.r.work, 0
	}
}

// Prices returns what one more unit of each capacity would save, by the
// relaxation's estimate after some effort, indexed like Instance.Capacity. It
// returns nil if the instance has no useful relaxation.
func Prices(ctx context.Context, in *instance.Instance, effort int) []float64 {
	s, err := NewPresolve(ctx, in)
	if err != nil {
		return nil
	}
	r := newCoarse(ctx, s, 1)
	if r == nil {
		return nil
	}
	a := r.NewAscent(nil)
	for a.Step(0) && r.work/WorkPerEffort < effort {
		continue
	}
	if math.IsInf(a.Bound, 0) {
		return nil
	}
	return a.Prices()
}
