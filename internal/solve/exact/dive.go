package exact

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// diveSteps is the most steps of ascent after a batch of decisions.
const diveSteps = 10

// Dive rounds the relaxation to plans, on one thread. After each it looks for the best
// mix of the last few: they err in different places, and branching is quick among so
// few options. It ends when the run's effort or time is used or, to leave time to
// others, when that has not paid for a while.
func Dive(ctx context.Context, run *solve.Run, presolve *bound.Presolve) {
	const patience, kept, mixingWork = 8, 6, 20 * bound.WorkPerEffort
	t := newProver(ctx, run).newTree(run, presolve)
	if t == nil || !t.core() {
		return
	}
	var plans []instance.Assignment
	random := run.Random(0)
	for idle := 0; (idle < patience || !run.Timed()) && !t.stopped(); idle++ {
		_, before := run.Best()
		t.aside(func() {
			if plan := t.dive(random); plan != nil {
				run.Offer(plan)
				plans = append(plans[max(0, len(plans)-kept):], plan)
			}
		})
		if best, _ := run.Best(); best != nil && plans != nil {
			t.aside(func() {
				t.r.Confine(append(slices.Clip(plans), best))
				t.exploreFor(mixingWork)
			})
		}
		if _, now := run.Best(); now < before {
			idle = -1
		}
	}
}

// core drops the options that lose more than about what the relaxation adds to a
// replica's least cost, so the tree can prove nothing afterwards. It reports false if
// the prices tell too few options apart to guide a dive.
func (t *tree) core() bool {
	const slack = 1.2
	a, before := t.ascent, t.r.Options()
	if a.Step(0); t.hopeless(a.Bound) || t.stopped() {
		return false
	}
	a.Narrow(a.Bound + slack*(a.Bound-t.r.Floor)/float64(t.run.Instance.Replicas()))
	return 2*t.r.Options() < before && t.r.Propagate()
}

// decision is a choice to take or refuse, and how sure the relaxation is of that.
type decision struct {
	bound.Choice
	take      bool
	certainty float64
}

func (t *tree) decide(d decision) {
	if d.take {
		t.r.Take(d.Choice)
	} else {
		t.r.Refuse(d.Choice)
	}
}

// dive makes the surest decisions, a batch at a time, and lets the prices follow. It
// returns nil if that leads to no plan.
func (t *tree) dive(random *rand.Rand) instance.Assignment {
	const batchShare, leastBatch, noise = 0.15, 4, 0.15
	var decisions []decision
	for going := t.settle(); going && !t.stopped(); {
		if t.candidates = t.ascent.Candidates(t.candidates[:0]); len(t.candidates) == 0 {
			return t.r.Remainder()
		}
		decisions = decisions[:0]
		for _, c := range t.candidates {
			d := decision{c.Choice, true, c.Part}
			if c.Reject && c.Part < 0.5 {
				d = decision{c.Choice, false, 1 - c.Part}
			}
			d.certainty += noise * random.Float64()
			decisions = append(decisions, d)
		}
		slices.SortFunc(decisions, func(a, b decision) int { return cmp.Compare(b.certainty, a.certainty) })
		going = t.commit(decisions[:min(len(decisions), leastBatch+int(batchShare*float64(len(decisions))))])
	}
	return nil
}

// commit makes as many of some decisions, from the first, as leave a plan in sight, or
// else the opposite of the first. It reports false if that leaves none either.
func (t *tree) commit(batch []decision) bool {
	mark, position := t.r.Mark(), t.ascent.Position()
	for size := len(batch); size > 0 && !t.stopped(); size /= 2 {
		for _, d := range batch[:size] {
			t.decide(d)
		}
		if t.settle() {
			return true
		}
		t.r.Undo(mark)
		t.ascent.Resume(position)
	}
	t.decide(decision{Choice: batch[0].Choice, take: !batch[0].take})
	return t.settle()
}

// settle lets the prices follow a change of options, and reports whether a plan may be left.
func (t *tree) settle() bool {
	if !t.r.Propagate() {
		return false
	}
	t.ascent.Restart()
	for steps := diveSteps; steps > 0 && t.ascent.Step(0) && !t.stopped(); steps-- {
		continue
	}
	return t.ascent.Bound < inf
}
