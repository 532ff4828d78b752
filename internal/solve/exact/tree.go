package exact

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// The most steps of ascent at the root, and at any other branch.
const rootSteps, branchSteps = 400, 30

// tree searches one instance depth first.
type tree struct {
	*prover
	run *solve.Run
	r   *bound.Relaxation
	// ascent is the stronger of those with and without knapsacks.
	ascent *bound.Ascent
	// proved is the bound at the root. aim, if finite, is the cost from which plans
	// are left for a later stage.
	proved, aim float64
	// noise is the rounding error in a best plan that costs costed, whose gains may
	// cancel its costs and leave a relative tolerance nothing to go by.
	costed, noise float64
	history       history
	candidates    []bound.Candidate

	// counted is the work already taken off the budget, and nextSearch that at which
	// to look for plans again.
	counted, nextSearch int
	searches            uint64
	err                 error
	// regionEnd is the work at which exploreFor gives up; otherwise 0.
	regionEnd int
}

func (p *prover) newTree(run *solve.Run, presolve *bound.Presolve) *tree {
	r := bound.NewFine(p.ctx, presolve, 1)
	if r == nil {
		return nil
	}
	return &tree{
		prover: p, run: run, r: r, ascent: r.NewAscent(run.Prices()), proved: presolve.Floor, aim: inf, costed: inf,
		history: newHistory(run.Instance), nextSearch: 2 * bound.WorkPerEffort,
	}
}

// stopped reports whether to give up. It also gives the search its turn, with a
// part of the work since the last.
func (t *tree) stopped() bool {
	work := t.r.Work()
	t.budget, t.counted = t.budget-(work-t.counted), work
	if t.improve != nil && work > t.nextSearch && t.ctx.Err() == nil && t.err == nil && !t.run.Settled() {
		t.err = t.search(t.run, work/bound.WorkPerEffort, t.searches)
		t.nextSearch, t.searches = 3*work, t.searches+1
	}
	return t.regionEnd > 0 && work > t.regionEnd || t.budget < 0 || t.err != nil || t.ctx.Err() != nil || t.run.Settled()
}

// goal returns the cost from which a plan is of no interest.
func (t *tree) goal() float64 {
	best, cost := t.run.Best()
	if cost == inf {
		return t.aim
	}
	if t.r.Floor < 0 && cost != t.costed {
		terms := t.run.Instance.Evaluate(best).Breakdown
		t.costed, t.noise = cost, 1e-11*(max(0, -terms.Operators)+max(0, -terms.Utilities))
	}
	const margin = 0.999 // keeps the gap that is reported within the one asked for
	return min(t.aim, cost-margin*max(t.run.Options.Gap, instance.Tolerance)*math.Abs(cost)-t.noise)
}

// cutoff returns the most that a plan of interest can cost.
func (t *tree) cutoff() float64 {
	goal := t.goal()
	if step := t.r.Step(); step > 0 && math.Abs(goal) < 1e8*step {
		return min(goal, (math.Ceil(goal/step)-0.999)*step)
	}
	return goal
}

func (t *tree) hopeless(lower float64) bool { return lower == inf || lower >= t.cutoff() }

// raise records a bound on the plans that are not yet ruled out.
func (t *tree) raise(lower float64) {
	t.proved = max(t.proved, lower)
	t.run.Raise(min(t.r.Sharpen(t.proved), t.goal()))
}

// plant solves the relaxation at the root.
func (t *tree) plant() {
	t.climb(rootSteps, true)
	if t.stopped() || !t.r.ShouldPack() || t.hopeless(t.ascent.Bound) {
		return
	}
	plain := t.ascent
	t.offer()
	t.ascent = plain.Packed()
	t.climb(4*rootSteps, true)
	if gain := t.ascent.Bound - plain.Bound; gain <= 1e-4*math.Abs(plain.Bound) && gain <= 0.1*(t.cutoff()-plain.Bound) {
		t.ascent = plain
	}
}

// finish explores the whole tree, if it can.
func (t *tree) finish() error {
	if t.run.Timed() {
		t.lift()
	}
	if t.explore(t.proved, true, nil) {
		t.conclude()
	}
	return t.err
}

// conclude records that no plan of interest is left.
func (t *tree) conclude() {
	if _, cost := t.run.Best(); t.run.Options.Gap == 0 {
		t.run.Raise(cost)
	}
	t.run.Raise(t.goal())
}

// lift raises the bound in stages, each of which rules out the plans below an aim.
// A depth first search of the whole gap would prove next to nothing until its end.
func (t *tree) lift() {
	const firstStage = 0.04 // of the gap
	rise := firstStage * (t.goal() - t.proved)
	for work := 0; rise > 0 && t.proved+2*rise < t.goal() && !t.stopped(); {
		before := t.r.Work()
		t.aim = t.r.Sharpen(t.proved + rise)
		t.aside(func() {
			if t.explore(t.proved, false, nil) {
				t.raise(t.goal())
			}
		})
		t.aim = inf
		// The stages should about treble in work, so that the last outweighs the rest.
		if spent := t.r.Work() - before; spent < 3*work || spent < 5*bound.WorkPerEffort {
			rise *= 1.5
		}
		work = t.r.Work() - before
	}
}

// climb raises the relaxation's bound until it is hopeless, or will not become so.
func (t *tree) climb(steps int, root bool) {
	a := t.ascent
	for going := true; going && steps > 0 && !t.hopeless(a.Bound) && !t.stopped(); steps-- {
		tolerance := 3e-4 * math.Abs(max(a.Bound, t.r.Floor))
		if gap := t.cutoff() - max(a.Bound, t.proved); gap < inf {
			tolerance = min(tolerance, 0.05*gap)
		}
		if root {
			tolerance /= 10
		}
		if going = a.Step(tolerance); root {
			t.raise(a.Bound)
		}
	}
}

func (t *tree) offer() {
	t.run.Offer(t.r.Assignment())
	t.budget -= 100 * t.run.Instance.Replicas()
}

// aside calls do, and then undoes its changes to the options and the multipliers.
func (t *tree) aside(do func()) {
	mark, position := t.r.Mark(), t.ascent.Position()
	do()
	t.r.Undo(mark)
	t.ascent.Resume(position)
}

// exploreFor is explore within some work.
func (t *tree) exploreFor(work int) bool {
	t.regionEnd = t.r.Work() + work
	finished := t.explore(t.proved, false, nil)
	t.regionEnd = 0
	return finished
}

// explore searches the options that are left, all of which cost at least lower,
// and reports whether it finished. The caller undoes its changes. It recurs on
// taking a choice and loops on refusing it, so the depth is at most the choices
// that make a plan. last is the branch that led here.
func (t *tree) explore(lower float64, root bool, last *branch) bool {
	for ; !t.stopped(); t.r.Refuse(last.Choice) {
		open := t.tighten(root, last)
		if t.stopped() {
			break
		}
		if lower = max(lower, t.ascent.Bound); !open || t.hopeless(lower) {
			return true
		}
		t.candidates = t.ascent.Candidates(t.candidates[:0])
		if len(t.candidates) == 0 {
			t.run.Offer(t.r.Remainder())
			return true
		}
		mark, position := t.r.Mark(), t.ascent.Position()
		last = &branch{Candidate: t.history.choose(t.candidates), from: t.ascent.Bound, taken: true}
		t.r.Take(last.Choice)
		if !t.explore(lower, false, last) {
			break
		}
		t.r.Undo(mark)
		t.ascent.Resume(position)
		last.taken = false
	}
	return false
}

// tighten bounds the options that are left and removes those that cannot lead to a
// better plan. It reports false if none can.
func (t *tree) tighten(root bool, last *branch) bool {
	for round := 0; ; round++ {
		t.r.Propagate()
		t.ascent.Restart()
		t.climb(branchSteps, root)
		if round == 0 && last != nil {
			t.history.record(last, min(t.ascent.Bound, t.cutoff()))
		}
		if t.hopeless(t.ascent.Bound) || t.stopped() {
			return false
		}
		t.offer()
		before := t.r.Options()
		if !t.ascent.Narrow(t.cutoff()) {
			return true
		}
		if !t.r.Propagate() {
			return false
		}
		if float64(t.r.Options()) > 0.8*float64(before) {
			return true
		}
	}
}
