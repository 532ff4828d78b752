package outer

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/fluid"
	"github.com/berth-placement/berth/internal/solve/rebalance"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/model"
)

// Frontier returns the least cost at each headroom, from the required one up to the greatest, for the
// queries and operators that the cheapest plan runs. It has no points if no plan was found. It ignores
// options.Estimator.
//
// This is the epsilon-constraint method. Each solve asks for the cheapest plan with some headroom, and
// a local search then gives that plan all the headroom that is free. The next solve goes to the widest
// range of headrooms that is not settled, so that the points are well spread whenever the search ends.
func Frontier(ctx context.Context, problem *model.Problem, options model.Options) (*model.Frontier, error) {
	chain, err := registry.Choose(options)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(options.Validate(), problem.Validate()); err != nil {
		return nil, err
	}
	if hasGoal(options) {
		return nil, &model.InputError{Cause: "a frontier takes no goal: it runs from the least cost to the most headroom"}
	}
	if err := chain.RefuseLoop(strings.Join(append(loopFeatures(problem, options), "frontier"), "; ")); err != nil {
		return nil, err
	}
	options.Goal, options.MinSaving = model.ThroughputGoal, new(0.0)
	p, whole, err := newPlanner(chain, lower.TrimCounts(problem, options.From), options, frontierSolves)
	if err != nil {
		return nil, err
	}
	if !grows(p.least.in) {
		return nil, &model.InputError{Cause: "nothing that grows with the rates meets a limit, so every plan has the same headroom; give operators a load or a load_per_rate, or links a bandwidth"}
	}
	f := &frontierSearch{goalSearch: goalSearch{planner: p}}
	f.trace(ctx, whole)
	if p.err != nil {
		return nil, p.err
	}
	return &model.Frontier{Points: f.efficient()}, nil
}

func grows(in *instance.Instance) bool {
	return in.Features().Has(instance.Bandwidths) || slices.ContainsFunc(in.Operators, func(op instance.Operator) bool {
		return op.Growth != nil && slices.ContainsFunc(op.Growth.Load, func(load float64) bool { return load > 0 })
	})
}

// sample is the answer to one solve.
type sample struct {
	// asked is the headroom that it asked for, and has that of its plan.
	asked, has float64
	// plan is nil if it found none.
	plan  *candidate
	bound float64
}

type frontierSearch struct {
	goalSearch
	relaxation *fluid.Relaxation
	// samples ascend by asked.
	samples []sample
}

const (
	// A frontier has up to mostSamples solves. A toy problem's are short, and may go on to find every point.
	mostSamples, mostToySamples = 10, 32
	// leastRange is the share by which two headrooms must differ to get a solve between them, but for a toy problem.
	leastRange = 0.04
)

func (f *frontierSearch) trace(ctx context.Context, b budget) {
	const topShare = 0.15
	first := f.begin(ctx, b, 1.0/mostSamples)
	if first.best == nil {
		return
	}
	f.relaxation = f.relax(f.least, f.widest())
	// The cheapest plan's bound holds for what it runs, as that is one of the choices that it had.
	f.record(ctx, b.part(1.0/mostSamples), min(cmp.Or(f.required.Headroom, 1), f.headroomOf(f.best)), outcome{best: f.best, bound: first.bound})
	if len(f.losses) == 0 {
		f.raiseScore(ctx, b.part(topShare), nil)
		f.ask(ctx, b.part(1.0/mostSamples), min(f.score, endless), f.best)
	} else { // each headroom needs failovers of its own, so the solves find the greatest
		f.score, f.bound = f.samples[0].has, math.Inf(1)
		f.lowerBound(precision, func(level fluid.Level) bool {
			level = atHeadroom(level.Headroom)
			return f.relaxation.Possible(level) && (b.late(ctx) || f.relaxation.Feasible(ctx, level))
		})
		f.samples = append(f.samples, sample{asked: f.bound, bound: math.Inf(-1)})
	}
	f.fill(ctx, b)
}

// fill solves for headrooms between the least and the greatest.
func (f *frontierSearch) fill(ctx context.Context, b budget) {
	var most []int
	for _, g := range f.groups {
		most = append(most, g.most)
	}
	samples, narrowest, toy := mostSamples, leastRange, f.replicas(most) <= toyReplicas
	if toy {
		samples, narrowest = mostToySamples, 3*precision
	}
	stretches := !toy && f.startReplicas <= smallReplicas && len(f.groups)+len(f.losses) > 0
	for first := true; len(f.samples) < samples && !f.done(ctx, b); first = false {
		part := b.part(1 / float64(min(samples-len(f.samples), mostSamples)))
		below, headroom := f.next(narrowest)
		if below < 0 {
			return
		}
		if lowest := f.samples[0]; first && stretches {
			if end := f.stretch(ctx, part, lowest.asked, f.samples[1].asked); end > lowest.has*(1+narrowest) {
				below, headroom = 0, end
			}
		} else if stretches {
			headroom = f.stretch(ctx, part, headroom, f.samples[below+1].asked)
		}
		f.ask(ctx, part, headroom, f.samples[below].plan)
	}
}

// stretch returns nearly the greatest headroom, under a limit, that the fluid relaxation gets for
// the cost of another. The local search cannot find that, where it takes more replicas or new failovers.
func (f *frontierSearch) stretch(ctx context.Context, b budget, headroom, limit float64) float64 {
	const steps, packingLoss = 7, 0.02
	b = b.part(1.0 / 3)
	cost, _ := fluidBound(ctx, b, f.relaxation, atHeadroom(headroom))
	low, high := headroom, min(limit/(1+leastRange), 2*headroom)
	for step := 0; step < steps && low < high && !b.over(ctx); step++ {
		middle := between(low, high)
		if bound, _ := fluidBound(ctx, b, f.relaxation, atHeadroom(middle)); solve.Gap(bound, cost) <= precision {
			low = middle
		} else {
			high = middle
		}
	}
	if high == 2*headroom { // the relaxation's cost is no guide
		return headroom
	}
	return max(headroom, low*(1-packingLoss))
}

// headroomOf returns the headroom that a plan has both before and after any loss.
func (f *frontierSearch) headroomOf(c *candidate) float64 {
	if c.protection == nil {
		return min(c.headroom(), endless)
	}
	failovers := f.failoversOf(c.sizing, c.failover)
	if failovers == nil || c.failover == 0 {
		return c.failover
	}
	return max(c.failover, min(c.headroom(), endless, c.failover*failovers.Headroom(c.assignment, c.protection)))
}

// freeShare is the part of a sample's budget that is kept for the local search.
const freeShare = 0.1

// ask solves for a headroom, from a plan.
func (f *frontierSearch) ask(ctx context.Context, b budget, headroom float64, warm *candidate) {
	t := task{level: atHeadroom(headroom), warm: warm, warmWillDo: instance.Within(headroom, f.headroomOf(warm))}
	found := outcome{bound: math.Inf(-1)}
	if t.warmWillDo {
		found.best = warm
	}
	if !b.late(ctx) {
		found = f.cheapest(ctx, b.part(1-freeShare), t)
	}
	f.record(ctx, b, headroom, found)
}

func (f *frontierSearch) record(ctx context.Context, b budget, asked float64, found outcome) {
	s := sample{asked: asked, plan: found.best, bound: found.bound}
	if s.plan != nil {
		s.has = max(asked, f.headroomOf(s.plan))
		freer := f.rebalanced(ctx, b, s.plan, rebalance.Aim{Enough: math.Inf(1), Free: true})
		if freer != nil && compareCosts(freer.cost(), s.plan.cost()) <= 0 && f.headroomOf(freer) > s.has {
			s.plan, s.has = freer, f.headroomOf(freer)
		}
		f.show(s.plan, s.bound)
	}
	place, _ := slices.BinarySearchFunc(f.samples, asked, func(s sample, asked float64) int { return cmp.Compare(s.asked, asked) })
	for place < len(f.samples) && f.samples[place].asked == asked {
		place++
	}
	f.samples = slices.Insert(f.samples, place, s)
}

// next returns the headroom to ask for, in the widest range that is open, and the sample below it;
// -1 if there is none. A range runs from what one plan has to what the next solve asked for. It is
// halved, except that a toy problem's later solves ask at its start, which finds the very next point.
func (f *frontierSearch) next(narrowest float64) (below int, headroom float64) {
	const wide = 1.25
	below, widest, reached := -1, 1+narrowest, 0.0
	for i, s := range f.samples[:len(f.samples)-1] {
		if s.plan == nil {
			continue
		}
		above := f.samples[i+1]
		reached = max(reached, s.has)
		start := max(reached*(1+narrowest/2), precision)
		same := above.plan != nil && compareCosts(above.plan.cost(), s.plan.cost()) <= 0
		if ratio := above.asked / max(reached, precision); ratio > widest && !same && start < endless {
			below, widest, headroom = i, ratio, start
			if narrowest == leastRange || ratio > wide && reached > 0 && len(f.samples) < mostSamples {
				headroom = between(reached, above.asked)
			}
		}
	}
	return below, headroom
}

// efficient lists the plans that no other beats in both cost and headroom.
func (f *frontierSearch) efficient() []model.FrontierPoint {
	found := slices.DeleteFunc(slices.Clone(f.samples), func(s sample) bool { return s.plan == nil })
	slices.SortStableFunc(found, func(a, b sample) int { return cmp.Compare(b.has, a.has) })
	points := []model.FrontierPoint{}
	for _, s := range found {
		last := len(points) - 1
		if last >= 0 && compareCosts(s.plan.cost(), points[last].Cost) >= 0 {
			continue
		}
		if last >= 0 && s.has >= points[last].Headroom*(1-precision) {
			points = points[:last]
		}
		point := model.FrontierPoint{Headroom: s.has, Cost: s.plan.cost()}
		// A bound holds for any greater headroom too.
		for _, other := range f.samples {
			if instance.Within(other.asked, s.has) && !math.IsInf(other.bound, 0) && (point.Bound == nil || other.bound > *point.Bound) {
				point.Bound = new(min(other.bound, point.Cost))
			}
		}
		points = append(points, point)
	}
	slices.Reverse(points)
	return points
}
