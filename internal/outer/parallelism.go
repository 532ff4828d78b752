package outer

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/solve/fluid"
)

// cheapest finds the cheapest plan over every choice of parallelism.
func (p *planner) cheapest(ctx context.Context, b budget, t task) outcome {
	w := &widthSearch{planner: p, task: t, outcome: outcome{bound: math.Inf(-1)}}
	if t.warmWillDo {
		w.add(t.warm)
	}
	if len(p.groups) == 0 {
		o := p.place(ctx, b, p.least, t)
		w.merge(o)
		w.bound = o.bound
		return w.outcome
	}
	w.floor, w.start = p.needed(t.level)
	w.bound, _ = fluidBound(ctx, b, p.relax(p.size(w.floor), p.widest()), t.level)
	switch choices := w.choices(); {
	case w.impossible() && t.anyPlan:
	case w.impossible():
		w.try(ctx, b.part(trialShare), w.start) // for the causes
	case choices != nil:
		w.enumerate(ctx, b, choices)
	default:
		w.search(ctx, b)
	}
	if w.best != nil && !t.anyPlan {
		w.narrowIdle(ctx, b)
	}
	return w.outcome
}

// boundShare is the most of a loop's time that the fluid relaxation may take.
const boundShare = 0.2

// fluidBound is Relaxation.Cheapest within a part of a budget.
func fluidBound(ctx context.Context, b budget, relaxation *fluid.Relaxation, level fluid.Level) (float64, fluid.Fleet) {
	ctx, _, release := b.part(boundShare).start(ctx)
	defer release()
	before := relaxation.Effort()
	bound, fleet := relaxation.Cheapest(ctx, level)
	b.charge(relaxation.Effort() - before)
	return bound, fleet
}

// relax returns the fluid relaxation of a sizing, whose operators may be wider up to widest, if that is not nil.
func (p *planner) relax(z *sizing, widest []int) *fluid.Relaxation {
	var losses [][]int32
	for _, loss := range p.losses {
		losses = append(losses, loss.Nodes)
	}
	return fluid.New(z.in, widest, losses)
}

// widthSearch is the choice of parallelism for one task.
type widthSearch struct {
	*planner
	task
	outcome
	floor, start []int
	// trialsSpent counts the replicas of the neighbours that were tried.
	trialsSpent int
}

// try places one choice, warm from the best plan. It returns the choice's own bound, and whether it is the best so far.
func (w *widthSearch) try(ctx context.Context, b budget, widths []int) (bound float64, improved bool) {
	t := w.task
	t.warm, t.shown = cmp.Or(w.best, t.warm), false
	t.warmWillDo = w.best != nil
	o := w.place(ctx, b, w.size(widths), t)
	if improved = w.merge(o); improved && w.shown {
		w.show(w.best, w.bound)
	}
	return o.bound, improved
}

// All choices are tried if they are at most mostChoices, with at most mostChoiceReplicas in all.
const mostChoices, mostChoiceReplicas = 100, 2500

// choices lists every choice from the floor up, in the order in which ties go; nil if they are too many.
func (w *widthSearch) choices() [][]int {
	all, replicas := [][]int{w.floor}, w.replicas(w.floor)
	for i, g := range w.groups {
		for _, base := range all {
			for width := base[i] + 1; width <= g.most; width++ {
				next := slices.Clone(base)
				next[i] = width
				if all, replicas = append(all, next), replicas+w.replicas(next); len(all) > mostChoices || replicas > mostChoiceReplicas {
					return nil
				}
			}
		}
	}
	slices.SortStableFunc(all, w.compareTies)
	return all
}

func (w *widthSearch) compareTies(a, b []int) int {
	return cmp.Or(w.resized(a)-w.resized(b), w.replicas(a)-w.replicas(b))
}

// enumerate tries each choice, and then gives the best one more. Its bound is the least of theirs.
func (w *widthSearch) enumerate(ctx context.Context, b budget, choices [][]int) {
	const eachShare, firstShare = 0.7, 0.25 // for the choices together, and of that for the first
	each, least, proved := b.part(eachShare), math.Inf(1), true
	if i := slices.IndexFunc(choices, func(widths []int) bool { return slices.Equal(widths, w.start) }); i > 0 {
		choices = slices.Concat(choices[i:i+1], choices[:i], choices[i+1:])
	}
	for i, widths := range choices {
		if w.best == nil && each.over(ctx) {
			each = b
		}
		if i > 0 && w.done(ctx, each) || w.best != nil && w.settled(w.task, &w.outcome) && (w.anyPlan || w.compareTies(widths, w.best.widths) >= 0) {
			least = math.Inf(-1)
			break
		}
		share := max(1/float64(len(choices)-i), trialShare)
		if i == 0 {
			share = max(share, firstShare)
		}
		bound, improved := w.try(ctx, each.part(share), widths)
		if least = min(least, bound); improved {
			proved = w.settled(w.task, &outcome{best: w.best, bound: bound})
		}
	}
	w.bound = max(w.bound, least)
	if w.best != nil && !proved && !w.settled(w.task, &w.outcome) && !w.done(ctx, b) {
		w.try(ctx, b.part(1), w.best.widths)
	}
}

const (
	// startShare is for the first choice, which is most often the best or next to it, and trialShare for each other.
	startShare, trialShare = 0.35, 0.06
	// finerBy is the factor by which each step of finer cuts the load of the largest replicas.
	finerBy = 0.7
)

// search starts from the least parallelism that will do, as DS2 would choose it. More replicas cost
// more by themselves, but pack better, and may keep traffic local. So it tries a few operators in
// small replicas that fill the gaps, then smaller replicas throughout, and then single groups.
func (w *widthSearch) search(ctx context.Context, b budget) {
	const searchShare, ladderShare, narrowShare, patience = 0.75, 0.15, 0.6, 2
	first := b.part(startShare)
	if b.byDefault && !b.timed() { // all that a plain solve gets, so that choosing does no worse than DS2's rule
		first = b.part(1.0 / planSolves)
	}
	w.try(ctx, first, w.start)
	trials := b.part(searchShare)
	more := func() bool { return !w.done(ctx, trials) && !w.settled(w.task, &w.outcome) }
	least := w.raise(slices.Clone(w.floor), w.level, false)
	if !slices.Equal(least, w.start) && more() {
		w.try(ctx, trials.part(startShare), least)
	}
	for _, share := range []float64{0.03, 0.1} {
		if widths := w.withFillers(least, share); !slices.Equal(widths, least) && more() {
			w.try(ctx, trials.part(2*ladderShare), widths)
		}
	}
	for widths, failures := least, 0; more() && (failures < patience || w.best == nil); failures++ {
		if widths = w.finer(widths, w.level); widths == nil {
			break
		}
		if _, improved := w.try(ctx, trials.part(ladderShare), widths); improved {
			failures = -1
		}
	}
	widths := w.start
	if w.best != nil && !w.anyPlan {
		w.narrow(ctx, trials.part(narrowShare), least)
		w.climb(ctx, trials)
		widths = w.best.widths
	}
	if !w.done(ctx, b) && !w.settled(w.task, &w.outcome) {
		w.try(ctx, b.part(1), widths)
	}
}

// withFillers returns widths at which some share of all the load is in replicas of a fraction of
// their size. It takes the groups whose further replicas demand the least.
func (w *widthSearch) withFillers(widths []int, share float64) []int {
	const fraction = 6
	in := w.size(widths).in
	largest := largestNodes{in: in}
	order, filled, fixed, total := make([]int, len(widths)), make([]float64, len(widths)), make([]float64, len(widths)), 0.0
	for i, g := range w.groups {
		for _, op := range g.operators {
			filled[i] += largest.filled(&in.Operators[op], w.level)
			fixed[i] += largest.demanded(&in.Operators[op]) * float64(widths[i])
		}
		order[i], total = i, total+filled[i]
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(fixed[a]/filled[a], fixed[b]/filled[b]), widths[a]-widths[b])
	})
	split, left := slices.Clone(widths), share*total
	for _, i := range order {
		if left > 0 && filled[i] > 0 && 2*widths[i] <= w.groups[i].most {
			split[i] = min(fraction*widths[i], w.groups[i].most)
			left -= filled[i]
		}
	}
	return split
}

// finer returns widths at which the replicas that fill the most of a node are smaller; nil if none can be.
func (p *planner) finer(widths []int, level fluid.Level) []int {
	in := p.size(widths).in
	largest, filled, greatest := largestNodes{in: in}, make([]float64, len(widths)), 0.0
	for i, g := range p.groups {
		for _, op := range g.operators {
			filled[i] = max(filled[i], largest.filled(&in.Operators[op], level))
		}
		if widths[i] < g.most && !math.IsInf(filled[i], 1) {
			greatest = max(greatest, filled[i]/float64(widths[i]))
		}
	}
	if greatest == 0 {
		return nil
	}
	widths = slices.Clone(widths)
	for i, g := range p.groups {
		widths[i] = max(widths[i], int(min(math.Ceil(filled[i]/(finerBy*greatest)), float64(g.most))))
	}
	return widths
}

// A large problem has too many neighbours, each too like the others, to try more than a few. Those
// that are tried have trialReplicas in all.
const trialReplicas = 20_000

func (w *widthSearch) mayTry(ctx context.Context, b budget) bool {
	return w.trialsSpent <= trialReplicas && !w.done(ctx, b)
}

// tryNeighbour tries some widths, if the trials left allow and they could be better than the best plan's.
func (w *widthSearch) tryNeighbour(ctx context.Context, b budget, widths []int) bool {
	if !w.mayTry(ctx, b) || slices.Equal(widths, w.best.widths) || w.settled(w.task, &w.outcome) && w.compareTies(widths, w.best.widths) > 0 {
		return false
	}
	w.trialsSpent += w.replicas(widths)
	_, improved := w.try(ctx, b.part(trialShare), widths)
	return improved
}

// withWidth returns the best plan's widths, but for one group.
func (w *widthSearch) withWidth(group, width int) []int {
	widths := slices.Clone(w.best.widths)
	widths[group] = min(max(width, w.floor[group]), w.groups[group].most)
	return widths
}

// narrow takes back the replicas beyond some least widths that save nothing. It halves them all while
// that costs no more. As cost is not monotone in a width, it then scans each group from its least up.
func (w *widthSearch) narrow(ctx context.Context, b budget, least []int) {
	const exactSteps = 16 // after which the steps of a scan grow
	for halved := true; halved; {
		widths := slices.Clone(w.best.widths)
		for i := range widths {
			widths[i] -= max(0, widths[i]-least[i]) / 2
		}
		halved = w.tryNeighbour(ctx, b, widths)
	}
	for i := range w.groups {
		for extra := 0; least[i]+extra < w.best.widths[i] && w.mayTry(ctx, b); extra += 1 + extra/exactSteps {
			w.tryNeighbour(ctx, b, w.withWidth(i, least[i]+extra))
		}
	}
}

// climb changes the width of one group at a time, and doubles a step that helps.
func (w *widthSearch) climb(ctx context.Context, b budget) {
	random := rand.New(rand.NewPCG(w.options.Seed, 0x7769647468))
	for improved := true; improved; {
		improved = false
		for _, i := range random.Perm(len(w.groups)) {
			for _, direction := range []int{-1, 1} {
				for by := direction; w.mayTry(ctx, b) && w.tryNeighbour(ctx, b, w.withWidth(i, w.best.widths[i]+by)); by *= 2 {
					improved = true
				}
			}
		}
	}
}

// narrowIdle gives the groups that do not run their least width.
func (w *widthSearch) narrowIdle(ctx context.Context, b budget) {
	c, widths := w.best, slices.Clone(w.best.widths)
	for i, g := range w.groups {
		if g.inForce == 0 && !slices.ContainsFunc(g.operators, func(op int32) bool { return c.assignment.Runs(c.in.Operators[op].Replicas) }) {
			widths[i] = g.least
		}
	}
	if !slices.Equal(widths, c.widths) {
		narrowed := *c
		narrowed.sizing = w.size(widths)
		narrowed.assignment = narrowed.carry(c)
		if next := w.adopt(ctx, b, &narrowed, narrowed.assignment); next.meets(w.level) {
			w.add(next)
		}
	}
}
