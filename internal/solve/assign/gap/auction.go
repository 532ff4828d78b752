package gap

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

const (
	coreSize     = 5    // nodes for each job, to begin with
	firstPenalty = 0.15 // in units
	priceStep    = 0.04 // as a share of the penalty
	growth       = 1.01 // of the penalty, per round of bids
	lateGrowth   = 1.04 // the same, once the work has run out
	penaltyKept  = 0.4  // the share of the penalty that a new cycle keeps
	priceReset   = 0.2  // the share of a price's drift that a new cycle undoes
	patience     = 1.5  // a cycle is given up this far past the best one's penalty
)

// The ways to run an auction.
const (
	// smallSteps stays close to the Lagrangian prices.
	smallSteps = iota
	// largeSteps has prices that start further apart and move faster. It copes where the
	// relaxation is a poor guide, as with a few large jobs on each node.
	largeSteps
	// bySize weighs each job's penalty by its size. Where nodes differ little, as
	// in bin packing, that makes them fill their room and not merely take many jobs.
	bySize
	methods
)

func (p *problem) engine() *memetic.Engine {
	return &memetic.Engine{
		Size: p.jobs, Methods: methods, Population: 8, Children: 64, Radius: 0.3,
		MinWork: 2e4 * float64(p.jobs+10), MaxWork: 1e6 * float64(p.jobs),
		NewWorker: func() memetic.Worker { return newAuction(p) },
	}
}

// auction is an augmented Lagrangian search. Every node always holds a set of
// jobs that fits it, but a job may have no taker or several. In turn, each node
// re-solves its knapsack, where a job pays its price less its cost, plus half
// the penalty if no other node has it and minus that if one has. A node that
// takes another's job thus starts an ejection chain, each link of which is a
// whole repacking. Prices follow demand, and the penalty rises until every job
// has one taker; then it is lowered, and the cycle begins again.
type auction struct {
	*problem
	bidders []bidder   // by node
	states  []jobState // by job
	penalty float64
	step    float64 // of a price, as a share of the penalty

	knapsack knapsack
	at       []int32   // scratch
	profit   []float64 // scratch
	want     []bool    // scratch
	_        [64]byte  // keeps the next worker off its cache lines
}

// bidder is a node's side of the auction.
type bidder struct {
	items []item  // the core: the jobs that it may bid for
	price float64 // of its capacity, when it last bid
	stale bool    // whether a profit has changed since then
}

// jobState is a job's side of the auction.
type jobState struct {
	price        float64
	penaltyScale float64 // its share of the penalty
	takers       int32
	inCore       int32   // how many of its ranked nodes are among the bidders
	bidders      []int32 // the nodes whose core it is in
}

func newAuction(p *problem) *auction {
	return &auction{
		problem: p, bidders: make([]bidder, p.nodes), states: make([]jobState, p.jobs), knapsack: newKnapsack(p.jobs),
		at: parallel.Scratch[int32](p.jobs), profit: parallel.Scratch[float64](p.jobs), want: parallel.Scratch[bool](p.jobs),
	}
}

// MakeChild runs cycles of the auction on a core that is drawn from the parents.
// While it has no feasible placement it overruns its work, with a faster growth of the penalty.
func (a *auction) MakeChild(t *memetic.Task) {
	a.start(t)
	limit := math.Inf(1)
	for {
		for k := range a.bidders {
			if a.bidders[k].stale && !t.Stopped() {
				t.Spend(a.bid(&a.bidders[k], a.capacity[k]))
			}
		}
		missing, contested := a.reprice(t)
		if missing == 0 && a.decode(t, 0) {
			limit = patience * a.penalty
		}
		feasible := t.Child.Excess == 0
		if !t.Spend(2*a.jobs) && (feasible || t.Stopped() || a.penalty > a.ceiling) {
			a.decode(t, missing)
			return
		}
		switch {
		case missing+contested == 0 || a.penalty > limit:
			a.relax(penaltyKept*a.penalty, priceReset)
		case a.penalty > a.ceiling:
			a.relax(firstPenalty*a.unit, 1)
		case t.Left() == 0:
			a.penalty *= lateGrowth
		default:
			a.penalty *= growth
		}
	}
}

// start draws the core: each job's cheapest nodes at the Lagrangian prices, and
// its parents' nodes. The jobs begin where the first parent has them, if they fit.
func (a *auction) start(t *memetic.Task) {
	a.penalty, a.step = firstPenalty*a.unit, priceStep
	core := coreSize
	switch t.Method {
	case smallSteps:
	case bySize:
		core *= 2
	case largeSteps:
		a.penalty *= math.Exp2(5 * t.Rand.Float64())
		a.step *= math.Exp2(1 + 3*t.Rand.Float64())
	}
	for k := range a.bidders {
		a.bidders[k] = bidder{items: a.bidders[k].items[:0], price: a.nodePrice[k], stale: true}
	}
	for j := range a.states {
		l := &a.states[j]
		*l = jobState{price: a.jobPrice[j] + a.penalty*(t.Rand.Float64()-0.5), bidders: l.bidders[:0]}
		l.penaltyScale = 1
		if t.Method == bySize {
			l.penaltyScale = a.size[j]
		}
		if t.First != nil {
			a.addToCore(j, t.First[j])
			a.addToCore(j, t.Second[j])
		}
		for ; int(l.inCore) < min(core, len(a.ranked[j])); l.inCore++ {
			a.addToCore(j, a.ranked[j][l.inCore])
		}
	}
	if t.First != nil {
		a.seed(t.First)
	}
	if t.First != nil && t.Best == nil {
		t.Child.Keep(t.First, a.total(t.First), 0) // the run's start, which is feasible
	}
	t.Spend(100 * a.jobs)
}

func (a *auction) addToCore(job int, node int32) {
	if l, b := &a.states[job], &a.bidders[node]; !slices.Contains(l.bidders, node) {
		at := job*a.nodes + int(node)
		l.bidders = append(l.bidders, node)
		b.items = append(b.items, item{job: int32(job), cost: a.cost[at], weight: a.weight[at]})
	}
}

// seed gives each node its jobs in a placement, as far as they fit.
func (a *auction) seed(at []int32) {
	for k, b := range a.bidders {
		room := a.capacity[k]
		for i := range b.items {
			if it := &b.items[i]; at[it.job] == int32(k) && it.weight <= room {
				it.taken, room = true, room-it.weight
				a.states[it.job].takers++
			}
		}
	}
}

// bid lets a node choose its jobs afresh, and returns the work in ns.
func (a *auction) bid(b *bidder, capacity float64) int {
	profit := a.profit[:len(b.items)]
	for i := range b.items {
		it := &b.items[i]
		l := &a.states[it.job]
		rivals := l.takers
		if it.taken {
			rivals--
		}
		profit[i] = l.price - it.cost + a.penalty*l.penaltyScale*(0.5-float64(rivals))
	}
	if a.knapsack.improve(b.items, profit, a.want, capacity, b.price) {
		for i := range b.items {
			if it := &b.items[i]; it.taken != a.want[i] {
				l := &a.states[it.job]
				if it.taken = a.want[i]; it.taken {
					l.takers++
				} else {
					l.takers--
				}
				a.markStale(l)
			}
		}
	}
	b.price, b.stale = a.knapsack.price, false
	return 80 + 10*len(b.items) + 40*len(a.knapsack.free) + 12*a.knapsack.visits
}

func (a *auction) markStale(l *jobState) {
	for _, k := range l.bidders {
		a.bidders[k].stale = true
	}
}

// reprice raises the prices of the jobs that have no taker, lowers those of the
// jobs that have several, and counts both. A job that has become dear enough
// for the next of its nodes joins that node's core.
func (a *auction) reprice(t *memetic.Task) (missing, contested int) {
	step := a.step * a.penalty
	if t.Left() == 0 {
		step *= (lateGrowth - 1) / (growth - 1) // prices must keep up with the penalty
	}
	for j := range a.states {
		l := &a.states[j]
		if l.takers == 1 {
			continue
		}
		l.price += 2 * t.Rand.Float64() * step * l.penaltyScale * float64(1-l.takers)
		if l.takers > 1 {
			contested++
		} else {
			missing++
			if next := a.ranked[j][l.inCore:]; len(next) > 0 && a.priced(j, next[0]) < l.price+a.penalty*l.penaltyScale/2 {
				a.addToCore(j, next[0])
				l.inCore++
			}
		}
		a.markStale(l)
	}
	return missing, contested
}

// relax lowers the penalty, and pulls prices a share of the way back to their start.
func (a *auction) relax(penalty, share float64) {
	a.penalty = max(penalty, firstPenalty*a.unit/4)
	for j := range a.states {
		a.states[j].price += share * (a.jobPrice[j] - a.states[j].price)
	}
	for k := range a.bidders {
		a.bidders[k].stale = true
	}
}

// decode gives each job to its cheapest taker, and offers that to the child.
// The missing jobs, which have none, go to their first-ranked nodes.
func (a *auction) decode(t *memetic.Task, missing int) (kept bool) {
	cost := a.profit
	for j := range a.at {
		a.at[j], cost[j] = a.ranked[j][0], math.Inf(1)
	}
	for k, b := range a.bidders {
		for _, it := range b.items {
			if it.taken && it.cost < cost[it.job] {
				a.at[it.job], cost[it.job] = int32(k), it.cost
			}
		}
	}
	t.Spend(15 * a.jobs)
	return t.Child.Keep(a.at, a.total(a.at), float64(missing))
}
