package lns

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/lns/insert"
	"github.com/berth-placement/berth/internal/solve/state"
)

// worker takes steps on its own copy of a pool's assignment.
type worker struct {
	*search
	pool     *pool
	random   *rand.Rand
	s        *state.State
	planner  *insert.Planner
	roulette roulette
	log      stepLog

	// logLoss is the running mean of the logarithm of the loss, over the steps that raise the cost. Its
	// exponential, the typical loss, is the scale of the temperature.
	logLoss float64
	losses  int
	// undoCost is a running mean of the least that it costs to undo one move.
	undoCost float64
	// nodeWorkAhead and ruleWorkAhead are how much more work the direct steps against overloads and
	// against broken rules have had than removal and reinsertion. See reduceViolation.
	nodeWorkAhead, ruleWorkAhead int64

	// focus, if not empty, lists the replicas that steps start from. movePenalty is what each further move
	// must gain.
	focus       []int32
	movePenalty float64

	// freed lists the replicas that the current step removes, and marked flags them. seeds lists the nodes
	// that they left; frontier and groups are scratch space.
	freed, frontier, seeds []int32
	marked                 []bool
	groups                 [][]int32
}

// stepLog holds a round's accepted steps.
type stepLog struct {
	changes []state.Change
	steps   []loggedStep
}

// loggedStep is a step, whose changes end at an index, and the loss that it was allowed.
type loggedStep struct {
	end       int
	allowance score
}

// initPlanner gives a worker that has a state the rest of what steps need.
func (w *worker) initPlanner() {
	w.planner, w.marked = insert.New(w.neighbours, w.s, w.random), make([]bool, w.in.Replicas())
	w.roulette = newRoulette(w.tables)
}

// copyPrimary gives a worker other than the primary its copy of the first assignment.
func (w *worker) copyPrimary() {
	if w != w.pool.primary() {
		w.s.Copy(w.pool.primary().s)
	}
}

// applyUpdates brings a worker's copy into line with the primary's.
func (w *worker) applyUpdates() {
	if w != w.pool.primary() {
		for _, change := range w.pool.updates {
			w.s.Set(change.Replica, change.To)
		}
		w.s.Forget()
	}
}

// anyOf draws one of a span.
func (w *worker) anyOf(s instance.Span) int32 { return s.First + w.random.Int32N(s.End-s.First) }

func (w *worker) chance(p float64) bool { return w.random.Float64() < p }

// round takes steps until the round's work is done. pause lets another worker have the thread.
func (w *worker) round(ctx context.Context, pause func()) {
	const turnWork = 2 * workPerEffort // long enough to repay filling the cache
	p := w.pool
	w.planner.Done = ctx.Done()
	w.applyUpdates()
	// Against a deadline the round is shared out as it goes, so that nobody waits.
	for end := w.s.Work + p.roundWork; w.s.Work < end || p.sharesWork(); {
		before := w.s.Work
		w.step()
		if p.sharesWork() && p.workLeft.Add(before-w.s.Work) <= 0 {
			return
		}
		if before/turnWork != w.s.Work/turnWork {
			pause()
		}
	}
}

func (w *worker) temperature() float64 {
	if w.losses == 0 {
		return 0
	}
	return w.pool.relativeTemperature * math.Exp(w.logLoss)
}

// step picks a neighbourhood, tries it, and tells the roulette what it gained.
func (w *worker) step() {
	before, work := scoreOf(w.s), w.s.Work
	kind := w.roulette.choose(w.random, before.excess > 0)
	// Once the limit on moves is reached, other steps can only rearrange the replicas that have
	// moved, which the roulette would take for progress.
	if before.excess == 0 && w.tables.Features.Has(instance.MoveLimit) && w.s.Moves == w.in.MaxMoves && w.in.Replicas() >= sharedReplicas && w.chance(0.7) {
		kind = exchangeMovesStep
	}
	gain := w.try(kind)
	w.roulette.reward(kind, gain, w.s.Work-work)
}

// try takes a step in one neighbourhood, keeps it if it is acceptable, and returns its gain.
func (w *worker) try(kind int) (gain float64) {
	before, moved := scoreOf(w.s), w.s.Moves
	w.s.Work += 100
	w.drawStyle()
	neighbourhoods[kind].try(w)
	after := scoreOf(w.s)

	// An infeasible placement may get worse for a while, but a feasible one stays feasible. The
	// temperature is in units of excess, of which about 1 is one replica too many.
	const excessTemperature = 0.06
	draw := w.random.ExpFloat64()
	allowance := score{cost: w.temperature()*draw - w.movePenalty*float64(w.s.Moves-moved)}
	if before.excess > 0 {
		allowance.excess = excessTemperature * draw
	}
	if loss := after.cost - before.cost; loss > 1e-9*math.Abs(before.cost) && after.excess <= before.excess+sameExcess && neighbourhoods[kind].calibrates {
		w.losses++
		w.logLoss += (math.Log(loss) - w.logLoss) / float64(min(w.losses, 500))
	}
	if w.pool.priceWeight > 0 && w.prices != nil {
		allowance.cost -= w.pool.priceWeight * w.capacityValue()
	}
	if !acceptable(before, after, allowance) {
		w.s.Rollback(0)
		return 0
	}
	logged := len(w.log.changes)
	w.accept(allowance)
	return w.gain(before, after, len(w.log.changes)-logged)
}

// capacityValue returns the worth, at the dual prices, of the capacity that the state's changes use up.
func (w *worker) capacityValue() (worth float64) {
	for _, change := range w.s.Changes() {
		op := w.in.Operator(change.Replica)
		for r := range op.Demand {
			if change.To != none {
				worth += op.DemandOf(change.Replica, r, change.To) * w.prices[int(change.To)*len(op.Demand)+r]
			}
			if change.From != none {
				worth -= op.DemandOf(change.Replica, r, change.From) * w.prices[int(change.From)*len(op.Demand)+r]
			}
		}
	}
	return worth
}

// acceptable reports whether a step raised the excess or, if that is unchanged, the cost by less than its
// allowance.
func acceptable(before, after, allowance score) bool {
	if change := after.excess - before.excess; math.Abs(change) > sameExcess {
		return change < allowance.excess
	}
	return after.cost-before.cost <= allowance.cost+1e-12*math.Abs(before.cost)
}

// gain measures a step's progress in typical losses. It is capped, so that one lucky step cannot take over
// the roulette.
func (w *worker) gain(before, after score, replicas int) float64 {
	if after.excess < before.excess-sameExcess {
		return 1
	}
	return min(max(3, float64(replicas)/4), max(0, before.cost-after.cost)/math.Exp(w.logLoss))
}

// accept logs the net effect of the state's changes, and makes them final.
func (w *worker) accept(allowance score) {
	first := len(w.log.changes)
	for _, change := range w.s.Changes() {
		if replica := change.Replica; !w.marked[replica] {
			w.marked[replica] = true
			if change.From != w.s.Node[replica] {
				w.log.changes = append(w.log.changes, state.Change{Replica: replica, From: change.From, To: w.s.Node[replica]})
			}
		}
	}
	for _, change := range w.s.Changes() {
		w.marked[change.Replica] = false
	}
	if len(w.log.changes) > first {
		w.log.steps = append(w.log.steps, loggedStep{len(w.log.changes), allowance})
	}
	if w == w.pool.primary() && w.pool.best.nodes != nil {
		w.pool.best.commit(w.s)
	} else {
		w.s.Forget()
	}
}

// replay repeats another worker's step, if its replicas are still where it found them and it is still
// acceptable.
func (w *worker) replay(changes []state.Change, allowance score) bool {
	if slices.ContainsFunc(changes, func(c state.Change) bool { return w.s.Node[c.Replica] != c.From }) {
		return false
	}
	before := scoreOf(w.s)
	for _, change := range changes {
		w.s.Set(change.Replica, change.To)
	}
	if !acceptable(before, scoreOf(w.s), allowance) {
		w.s.Rollback(0)
		return false
	}
	w.pool.best.commit(w.s)
	return true
}

// drawStyle draws how the next insertions weigh prices, fixed costs and noise, so that removing the same
// replicas twice need not give the same result.
func (w *worker) drawStyle() {
	style := insert.Style{Prices: w.prices, PriceScale: 1, FixedScale: 1, MovePrice: w.movePenalty, IgnoreLatency: w.chance(0.03)}
	if w.chance(0.5) {
		style.PriceScale = 1.2 * w.random.Float64()
	}
	if w.chance(0.7) {
		style.Noise = 3 * w.temperature()
	}
	if w.tables.Features.Has(instance.FixedCosts|instance.Sharing|instance.OverRules) && w.chance(0.3) {
		style.FixedScale, style.AcceptLoss = w.random.Float64(), true
	}
	if w.tables.Features.Has(instance.MoveLimit) && w.losses > 0 {
		style.MovePrice += w.random.Float64() * math.Exp(w.logLoss)
	}
	w.planner.Style = style
}
