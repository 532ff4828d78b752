package exact

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// The most steps of ascent at the root, there with knapsacks, and at any other branch.
const rootSteps, knapsackSteps, branchSteps = 400, 1600, 30

// tree is the branch and bound of one instance.
type tree struct {
	*prover
	run *solve.Run
	r   *bound.Relaxation
	// ascent is the stronger of those with and without knapsacks.
	ascent *bound.Ascent
	// proved is the bound at the root. Plans that cost stageLimit or more are left for a later
	// stage; it is +Inf outside proveInStages.
	proved, stageLimit float64
	// noise is the rounding error in the best plan, as of when that cost noiseCost. Utilities
	// may cancel its costs, and a tolerance relative to their sum would then be too small.
	noise, noiseCost float64
	// termCost is the fixedTermCost of the present branch.
	termCost    float64
	pseudocosts pseudocosts
	candidates  []bound.Candidate

	// counted is the work already taken off the budget. nextSearch is the work at which to call
	// the search again, and workLimit that at which exploreFor gives up.
	counted, nextSearch, workLimit int
	seed                           uint64 // of the next search
	err                            error
}

// newTree returns nil if the instance is too large, or the context has ended.
func (p *prover) newTree(run *solve.Run, presolve *bound.Presolve) *tree {
	r := bound.NewFine(p.ctx, presolve, 1)
	if r == nil {
		return nil
	}
	return &tree{
		prover: p, run: run, r: r, ascent: r.NewAscent(run.Prices()), proved: presolve.Simple, stageLimit: inf, noiseCost: inf,
		pseudocosts: newPseudocosts(run.Instance), nextSearch: 2 * bound.WorkPerEffort, workLimit: math.MaxInt,
	}
}

// stopped reports whether to give up. Each time that the tree's work has trebled, it first gives
// the search as much work as the tree has had.
func (t *tree) stopped() bool {
	work := t.r.Work()
	t.budget -= work - t.counted
	t.counted = work
	if t.searches && work > t.nextSearch && t.ctx.Err() == nil && t.err == nil && !t.run.Settled() {
		t.err = t.search(t.run, work/bound.WorkPerEffort, t.seed)
		t.nextSearch, t.seed = 3*work, t.seed+1
	}
	return work > t.workLimit || t.budget < 0 || t.err != nil || t.ctx.Err() != nil || t.run.Settled()
}

// target returns the cost that a plan must be below to be of interest.
func (t *tree) target() float64 {
	best, cost := t.run.Best()
	if cost == inf {
		return t.stageLimit
	}
	if t.r.Floor < 0 && cost != t.noiseCost {
		terms := t.run.Instance.Evaluate(best).Breakdown
		t.noise, t.noiseCost = 1e-11*(max(0, -terms.Operators)+max(0, -terms.Utilities)), cost
	}
	const margin = 0.999 // keeps the gap that is reported within the one asked for
	return min(t.stageLimit, cost-margin*max(t.run.Options.Gap, instance.Tolerance)*math.Abs(cost)-t.noise)
}

// cutoff returns the bound from which a branch has no plan of interest. If costs are multiples
// of a step, that is just above the last multiple below the target.
func (t *tree) cutoff() float64 {
	target := t.target() - t.termCost
	if step := t.r.CostStep(); step > 0 && math.Abs(target) < 1e8*step {
		return min(target, (math.Ceil(target/step)-0.999)*step)
	}
	return target
}

func (t *tree) prunes(lower float64) bool {
	return lower == inf || t.termCost == inf || lower >= t.cutoff()
}

// raise records a bound on the plans that are not yet ruled out.
func (t *tree) raise(lower float64) {
	t.proved = max(t.proved, lower)
	t.run.Raise(min(t.r.RoundUp(t.proved), t.target()))
}

// solveRoot bounds the whole instance. Knapsacks make every branch slower, so it keeps them only if
// they add a fair share of the bound or of the gap. With streams among few replicas, it does not try them.
func (t *tree) solveRoot() {
	const shareOfBound, shareOfGap = 1e-4, 0.1
	in := t.run.Instance
	t.r.PrepareBranching()
	t.r.Propagate()
	t.ascent.Restart()
	t.ascend(rootSteps, true)
	if t.stopped() || len(in.Streams) > 0 && in.Replicas() <= bound.SmallQuery || !t.r.KnapsacksHelp() || t.prunes(t.ascent.Bound) {
		return
	}
	plain := t.ascent
	t.offerRelaxed()
	t.ascent = plain.WithKnapsacks()
	t.ascend(knapsackSteps, true)
	if gain := t.ascent.Bound - plain.Bound; gain <= shareOfBound*math.Abs(plain.Bound) && gain <= shareOfGap*(t.cutoff()-plain.Bound) {
		t.ascent = plain
	}
}

// finish explores the whole tree, if it can.
func (t *tree) finish() error {
	if t.run.Timed() {
		t.proveInStages()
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
	t.run.Raise(t.target())
}

// proveInStages is iterative deepening: each stage rules out the plans below a higher limit. A
// depth-first search of the whole gap would prove next to nothing if a deadline cut it short.
func (t *tree) proveInStages() {
	// The first stage covers a share of the gap. Stages grow until each takes workRatio times the
	// work of the one before, so that the last outweighs the rest.
	const firstShare, growth, workRatio, leastWork = 0.04, 1.5, 3, 5 * bound.WorkPerEffort
	rise := firstShare * (t.target() - t.proved)
	for last := 0; rise > 0 && t.proved+2*rise < t.target() && !t.stopped(); {
		before, root := t.r.Work(), t.ascent.Save()
		t.stageLimit = t.r.RoundUp(t.proved + rise)
		if t.explore(t.proved, false, nil) {
			t.raise(t.target())
		}
		t.ascent.Restore(root)
		t.stageLimit = inf
		if t.r.Work()-before < max(workRatio*last, leastWork) {
			rise *= growth
		}
		last = t.r.Work() - before
	}
}

// ascend raises the relaxation's bound until it prunes the branch, or a step can gain only a
// small share of the bound and of the gap. The root is solved ten times as closely.
func (t *tree) ascend(steps int, root bool) {
	const shareOfBound, shareOfGap = 3e-4, 0.05
	a := t.ascent
	for going := true; going && steps > 0 && !t.prunes(a.Bound) && !t.stopped(); steps-- {
		tolerance := shareOfBound * math.Abs(max(a.Bound, t.r.Floor))
		if gap := t.cutoff() - max(a.Bound, t.proved); gap < inf {
			tolerance = min(tolerance, shareOfGap*gap)
		}
		if root {
			tolerance /= 10
		}
		going = a.Step(tolerance)
		if root {
			t.raise(a.Bound)
		}
	}
}

// offerRelaxed offers the relaxation's last solution, which may happen to be a plan.
func (t *tree) offerRelaxed() {
	t.run.Offer(t.r.Assignment())
	t.budget -= 100 * t.run.Instance.Replicas()
}

// exploreFor is explore within some work.
func (t *tree) exploreFor(work int) bool {
	t.workLimit = t.r.Work() + work
	finished := t.explore(t.proved, false, nil)
	t.workLimit = math.MaxInt
	return finished
}

// explore searches the options that are left, all of which cost at least lower, and reports
// whether it finished. The caller undoes its changes. last is the branch that led here, and root
// says that no choice is taken, so that bounds hold for the whole instance. It recurs on taking a
// choice and loops on forbidding its orbit, so the depth is at most the choices that make a plan.
func (t *tree) explore(lower float64, root bool, last *branch) bool {
	for !t.stopped() {
		open := t.tighten(root, last)
		if t.stopped() {
			break
		}
		lower = max(lower, t.ascent.Bound)
		if !open || t.prunes(lower) {
			return true
		}
		t.candidates = t.ascent.Candidates(t.candidates[:0])
		if len(t.candidates) == 0 {
			t.run.Offer(t.r.FirstOptions())
			return true
		}
		checkpoint := t.ascent.Save()
		last = &branch{Candidate: t.choose(), parentBound: t.ascent.Bound, taken: true}
		orbit := t.r.Orbit(last.Choice)
		t.r.Take(last.Choice)
		if !t.explore(lower, false, last) {
			break
		}
		t.ascent.Restore(checkpoint)
		last.taken = false
		for _, c := range orbit {
			t.r.Forbid(c)
		}
	}
	return false
}

// choose picks the choice to branch on. Whether to pay for a node comes first, the dearest in use
// first of all: until that is decided, the relaxation pays for only the part that it fills.
func (t *tree) choose() bound.Candidate {
	nodes := t.ascent.NodeCandidates()
	if len(nodes) == 0 {
		return t.pseudocosts.choose(t.candidates)
	}
	cost := func(c bound.Candidate) float64 { return c.Part * t.run.Instance.Nodes[c.Node].FixedCost }
	return slices.MaxFunc(nodes, func(a, b bound.Candidate) int { return cmp.Compare(cost(a), cost(b)) })
}

// tighten bounds the options that are left, and removes those that cannot lead to a better plan,
// for as long as that removes a good share. It reports false if none can.
func (t *tree) tighten(root bool, last *branch) bool {
	const keptShare = 0.8
	for round := 0; ; round++ {
		t.termCost = 0
		if t.r.Propagate() {
			t.termCost = t.fixedTermCost()
		}
		t.ascent.Restart()
		t.ascend(branchSteps, root)
		if round == 0 && last != nil && last.Replica != instance.None {
			t.pseudocosts.record(last, min(t.ascent.Bound, t.cutoff()))
		}
		if t.prunes(t.ascent.Bound) || t.stopped() {
			return false
		}
		t.offerRelaxed()
		before := t.r.Options()
		if !t.ascent.FixByReducedCost(t.cutoff()) {
			return true
		}
		if !t.r.Propagate() {
			return false
		}
		if float64(t.r.Options()) > keptShare*float64(before) {
			return true
		}
	}
}
