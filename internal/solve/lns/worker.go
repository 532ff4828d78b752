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

// worker tries moves on its own copy of a team's assignment.
type worker struct {
	*search
	team    *team
	random  *rand.Rand
	s       *state.State
	planner *insert.Planner
	chooser chooser
	log     journal

	// logLoss is the running mean logarithm of what moves that lose, lose.
	logLoss float64
	losses  int
	// moveWorth is a running mean of the least that it costs to take back one move.
	moveWorth float64
	// tradesAhead and rulesAhead are how much more work the direct repairs of nodes and
	// of rules have had than the others.
	tradesAhead, rulesAhead int64

	// focus, if not empty, lists the replicas that moves start from, and toll is what each
	// replica that they take from its home must gain.
	focus []int32
	toll  float64

	// freed lists the replicas that the current move takes out, and marked flags them.
	freed, frontier, seeds []int32
	marked                 []bool
	groups                 [][]int32
}

// journal holds a round's accepted moves.
type journal struct {
	changes []state.Change
	moves   []logged
}

// logged is a move, whose changes end at an index, and the loss that it was allowed.
type logged struct {
	end       int
	allowance score
}

// equip gives a worker that has a state the rest of what moves need.
func (w *worker) equip() {
	w.planner, w.marked = insert.New(w.atlas, w.s, w.random), make([]bool, w.in.Replicas())
	w.chooser = newChooser(w.tables)
}

// join gives a worker that is not a lead its copy of the first assignment.
func (w *worker) join() {
	if w != w.team.lead() {
		w.s.Copy(w.team.lead().s)
	}
}

// catchUp brings a worker's copy into line with the lead's.
func (w *worker) catchUp() {
	if w != w.team.lead() {
		for _, change := range w.team.news {
			w.s.Set(change.Replica, change.To)
		}
		w.s.Forget()
	}
}

func (w *worker) chance(p float64) bool { return w.random.Float64() < p }

func (w *worker) round(ctx context.Context, pause func()) {
	const turnWork = 2 * workPerEffort // long enough to repay filling the cache
	t := w.team
	w.planner.Done = ctx.Done()
	w.catchUp()
	// Against a deadline the round is shared out as it goes, so that nobody waits.
	for end := w.s.Work + t.roundWork; w.s.Work < end || t.pooled(); {
		before := w.s.Work
		if w.step(); t.pooled() && t.workLeft.Add(before-w.s.Work) <= 0 {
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
	return w.team.heat * math.Exp(w.logLoss)
}

// step tries one move.
func (w *worker) step() {
	before, work := scoreOf(w.s), w.s.Work
	kind := w.chooser.choose(w.random, before.excess > 0)
	// Once the moves are spent, the others can only shuffle those already made, which
	// the chooser would take for progress.
	if before.excess == 0 && w.tables.Features.Has(instance.MoveLimit) && w.s.Moves == w.in.MaxMoves && w.in.Replicas() >= soloReplicas && w.chance(0.7) {
		kind = reinvestMove
	}
	gain := w.try(kind)
	w.chooser.reward(kind, gain, w.s.Work-work)
}

// try makes a move of one kind, keeps it if it is acceptable, and returns its gain.
func (w *worker) try(kind int) (gain float64) {
	before, strays := scoreOf(w.s), w.s.Moves
	w.s.Work += 100
	w.vary()
	moves[kind].try(w)
	after := scoreOf(w.s)

	// A broken limit may get worse for a while, but one that holds never breaks.
	const excessTemperature = 0.06
	draw := w.random.ExpFloat64()
	allowance := score{cost: w.temperature()*draw - w.toll*float64(w.s.Moves-strays)}
	if before.excess > 0 {
		allowance.excess = excessTemperature * draw
	}
	if loss := after.cost - before.cost; loss > 1e-9*math.Abs(before.cost) && after.excess <= before.excess+sameExcess && moves[kind].gauges {
		w.losses++
		w.logLoss += (math.Log(loss) - w.logLoss) / float64(min(w.losses, 500))
	}
	if w.team.thrift > 0 && w.prices != nil {
		allowance.cost -= w.team.thrift * w.roomTaken()
	}
	if !acceptable(before, after, allowance) {
		w.s.Rollback(0)
		return 0
	}
	logged := len(w.log.changes)
	w.accept(allowance)
	return w.gain(before, after, len(w.log.changes)-logged)
}

// roomTaken returns the worth, at the prices, of the capacity that the state's changes use up.
func (w *worker) roomTaken() (worth float64) {
	for _, change := range w.s.Changes() {
		demands := w.in.Operator(change.Replica).Demand
		for r, demand := range demands {
			if change.To != none {
				worth += demand.On(change.To) * w.prices[int(change.To)*len(demands)+r]
			}
			if change.From != none {
				worth -= demand.On(change.From) * w.prices[int(change.From)*len(demands)+r]
			}
		}
	}
	return worth
}

func acceptable(before, after, allowance score) bool {
	if change := after.excess - before.excess; math.Abs(change) > sameExcess {
		return change < allowance.excess
	}
	return after.cost-before.cost <= allowance.cost+1e-12*math.Abs(before.cost)
}

// gain measures a move's progress in typical losses, of which a move of few replicas
// counts only a few.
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
			if w.marked[replica] = true; change.From != w.s.Node[replica] {
				w.log.changes = append(w.log.changes, state.Change{Replica: replica, From: change.From, To: w.s.Node[replica]})
			}
		}
	}
	for _, change := range w.s.Changes() {
		w.marked[change.Replica] = false
	}
	if len(w.log.changes) > first {
		w.log.moves = append(w.log.moves, logged{len(w.log.changes), allowance})
	}
	if w == w.team.lead() && w.team.best.nodes != nil {
		w.team.best.settle(w.s)
	} else {
		w.s.Forget()
	}
}

// replay makes another worker's move, if it still applies and is acceptable.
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
	w.team.best.settle(w.s)
	return true
}

// vary draws the style of the next insertions.
func (w *worker) vary() {
	style := insert.Style{Prices: w.prices, PriceScale: 1, FixedScale: 1, MovePrice: w.toll, Blind: w.chance(0.03)}
	if w.chance(0.5) {
		style.PriceScale = 1.2 * w.random.Float64()
	}
	if w.chance(0.7) {
		style.Noise = 3 * w.temperature()
	}
	if w.tables.Features.Has(instance.FixedCosts|instance.Sharing|instance.OverRules) && w.chance(0.3) {
		style.FixedScale, style.Hopeful = w.random.Float64(), true
	}
	if w.tables.Features.Has(instance.MoveLimit) && w.losses > 0 {
		style.MovePrice += w.random.Float64() * math.Exp(w.logLoss)
	}
	w.planner.Style = style
}
