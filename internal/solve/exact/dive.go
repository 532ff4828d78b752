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

// Dive rounds the relaxation to plans, on one thread. After each dive it recombines the last few
// plans: it branches among only the nodes that they use, which is quick. It ends when the run's
// effort or time is used or, with a deadline, after some dives in a row without a better plan.
func Dive(ctx context.Context, run *solve.Run, presolve *bound.Presolve) {
	const patience, kept, recombinationWork = 8, 6, 20 * bound.WorkPerEffort
	t := newProver(ctx, run).newTree(run, presolve)
	if t == nil || !t.reduceToCore() {
		return
	}
	var plans []instance.Assignment
	random := run.Random(0)
	for idle := 0; (idle < patience || !run.Timed()) && !t.stopped(); idle++ {
		_, before := run.Best()
		root := t.ascent.Save()
		if plan := t.dive(random); plan != nil {
			run.Offer(plan)
			plans = append(plans[max(0, len(plans)-kept):], plan)
		}
		t.ascent.Restore(root)
		if best, _ := run.Best(); best != nil && plans != nil {
			t.r.RestrictTo(append(slices.Clip(plans), best))
			t.exploreFor(recombinationWork)
			t.ascent.Restore(root)
		}
		if _, now := run.Best(); now < before {
			idle = -1
		}
	}
}

// reduceToCore removes the options whose reduced cost is more than about what the relaxation adds
// to a replica's least cost. The optimum may need them, so the tree proves nothing afterwards. It
// reports false if over half of the options are left, as the prices are then a poor guide.
func (t *tree) reduceToCore() bool {
	const slack = 1.2
	a, before := t.ascent, t.r.Options()
	a.Step(0)
	if t.prunes(a.Bound) || t.stopped() {
		return false
	}
	a.FixByReducedCost(a.Bound + slack*(a.Bound-t.r.Floor)/float64(t.run.Instance.Replicas()))
	return 2*t.r.Options() < before && t.r.Propagate()
}

// decision is a choice to take or to forbid, and the part of the fractional placement that agrees.
type decision struct {
	bound.Choice
	take      bool
	certainty float64
}

func (t *tree) decide(d decision) {
	if d.take {
		t.r.Take(d.Choice)
	} else {
		t.r.Forbid(d.Choice)
	}
}

// dive makes the most certain decisions, a batch at a time, and solves the relaxation again after
// each batch. Noise makes the dives differ. It returns nil if it reaches no plan.
func (t *tree) dive(random *rand.Rand) instance.Assignment {
	const batchShare, leastBatch, noise = 0.15, 4, 0.15
	var decisions []decision
	for going := t.resolve(); going && !t.stopped(); {
		t.candidates = t.ascent.Candidates(t.candidates[:0])
		if len(t.candidates) == 0 {
			return t.r.FirstOptions()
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

// commit makes a batch of decisions. While that is infeasible it tries the first half instead, and
// at last the opposite of the first decision. It reports false if that is infeasible too.
func (t *tree) commit(batch []decision) bool {
	checkpoint := t.ascent.Save()
	for size := len(batch); size > 0 && !t.stopped(); size /= 2 {
		for _, d := range batch[:size] {
			t.decide(d)
		}
		if t.resolve() {
			return true
		}
		t.ascent.Restore(checkpoint)
	}
	t.decide(decision{Choice: batch[0].Choice, take: !batch[0].take})
	return t.resolve()
}

// resolve solves the relaxation after a change of options, and reports whether a plan may be left.
func (t *tree) resolve() bool {
	if !t.r.Propagate() {
		return false
	}
	t.ascent.Restart()
	for steps := diveSteps; steps > 0 && t.ascent.Step(0) && !t.stopped(); steps-- {
		continue
	}
	return t.ascent.Bound < inf
}
