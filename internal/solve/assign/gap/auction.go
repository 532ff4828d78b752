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
	hurry        = 1.04 // the same, once the work has run out
	relief       = 0.4  // the share of the penalty that a new cycle keeps
	pull         = 0.2  // the share of a price's drift that a new cycle undoes
	patience     = 1.5  // a cycle is given up this far past the best one's penalty
)

// The ways to run an auction.
const (
	// calm stays close to the Lagrangian prices.
	calm = iota
	// bold has prices that start further apart and move faster. It copes where the
	// relaxation is a poor guide, as with a few large jobs on each node.
	bold
	// sized weighs each job's penalty by its size. Where nodes differ little, as
	// in bin packing, that makes them fill their room and not merely take many jobs.
	sized
	methods
)

func (p *problem) engine() *memetic.Engine {
	return &memetic.Engine{
		Size: p.jobs, Methods: methods, Population: 8, Children: 64, Radius: 0.3,
		MinWork: 2e4 * float64(p.jobs+10), MaxWork: 1e6 * float64(p.jobs),
		NewBreeder: func() memetic.Breeder { return newAuction(p) },
	}
}

// auction is an augmented Lagrangian search. Every node always holds a set of
// jobs that fits it, but a job may have no taker or several. In turn, each node
// re-solves its knapsack, where a job pays its price less its cost, plus half
// the penalty if no other node has it and minus that if one has. A node that
// takes another's job thus starts an ejection chain, each link of which is a
// whole repacking. Prices follow demand, and the penalty rises until every job
// has one taker; then it is relieved, and the cycle begins again.
type auction struct {
	*problem
	bidders []bidder // by node
	lots    []lot    // by job
	penalty float64
	step    float64 // of a price, as a share of the penalty

	knapsack knapsack
	at       []int32   // scratch
	profit   []float64 // scratch
	want     []bool    // scratch
	_        [64]byte  // keeps the next breeder off its cache lines
}

// bidder is a node's side of the auction.
type bidder struct {
	items []item  // the core: the jobs that it may bid for
	price float64 // of its capacity, when it last bid
	stale bool    // whether a profit has changed since then
}

// lot is a job's side of the auction.
type lot struct {
	price   float64
	urgency float64 // its share of the penalty
	takers  int32
	invited int32   // how many of its ranked nodes are among the bidders
	bidders []int32 // the nodes whose core it is in
}

func newAuction(p *problem) *auction {
	return &auction{
		problem: p, bidders: make([]bidder, p.nodes), lots: make([]lot, p.jobs), knapsack: newKnapsack(p.jobs),
		at: parallel.Scratch[int32](p.jobs), profit: parallel.Scratch[float64](p.jobs), want: parallel.Scratch[bool](p.jobs),
	}
}

// Breed runs cycles of the auction on a core that is drawn from the parents.
// While it has no feasible placement it overruns its work, in a hurry.
func (a *auction) Breed(t *memetic.Task) {
	a.open(t)
	limit := math.Inf(1)
	for {
		for k := range a.bidders {
			if a.bidders[k].stale && !t.Stopped() {
				t.Spend(a.bid(&a.bidders[k], a.capacity[k]))
			}
		}
		missing, contested := a.reprice(t)
		if missing == 0 && a.settle(t, 0) {
			limit = patience * a.penalty
		}
		feasible := t.Child.Excess == 0
		if !t.Spend(2*a.jobs) && (feasible || t.Stopped() || a.penalty > a.ceiling) {
			a.settle(t, missing)
			return
		}
		switch {
		case missing+contested == 0 || a.penalty > limit:
			a.relax(relief*a.penalty, pull)
		case a.penalty > a.ceiling:
			a.relax(firstPenalty*a.unit, 1)
		case t.Left() == 0:
			a.penalty *= hurry
		default:
			a.penalty *= growth
		}
	}
}

// open draws the core: each job's cheapest nodes at the Lagrangian prices, and
// its parents' nodes. The jobs begin where the mother has them, if they fit.
func (a *auction) open(t *memetic.Task) {
	a.penalty, a.step = firstPenalty*a.unit, priceStep
	core := coreSize
	switch t.Method {
	case calm:
	case sized:
		core *= 2
	case bold:
		a.penalty *= math.Exp2(5 * t.Rand.Float64())
		a.step *= math.Exp2(1 + 3*t.Rand.Float64())
	}
	for k := range a.bidders {
		a.bidders[k] = bidder{items: a.bidders[k].items[:0], price: a.nodePrice[k], stale: true}
	}
	for j := range a.lots {
		l := &a.lots[j]
		*l = lot{price: a.jobPrice[j] + a.penalty*(t.Rand.Float64()-0.5), bidders: l.bidders[:0]}
		l.urgency = 1
		if t.Method == sized {
			l.urgency = a.size[j]
		}
		if t.Mother != nil {
			a.invite(j, t.Mother[j])
			a.invite(j, t.Father[j])
		}
		for ; int(l.invited) < min(core, len(a.ranked[j])); l.invited++ {
			a.invite(j, a.ranked[j][l.invited])
		}
	}
	if t.Mother != nil {
		a.hold(t.Mother)
	}
	if t.Mother != nil && t.Leader == nil {
		t.Child.Keep(t.Mother, a.total(t.Mother), 0) // the run's start, which is feasible
	}
	t.Spend(100 * a.jobs)
}

func (a *auction) invite(job int, node int32) {
	if l, b := &a.lots[job], &a.bidders[node]; !slices.Contains(l.bidders, node) {
		at := job*a.nodes + int(node)
		l.bidders = append(l.bidders, node)
		b.items = append(b.items, item{job: int32(job), cost: a.cost[at], weight: a.weight[at]})
	}
}

// hold gives each node its jobs in a placement, as far as they fit.
func (a *auction) hold(at []int32) {
	for k, b := range a.bidders {
		room := a.capacity[k]
		for i := range b.items {
			if it := &b.items[i]; at[it.job] == int32(k) && it.weight <= room {
				it.taken, room = true, room-it.weight
				a.lots[it.job].takers++
			}
		}
	}
}

// bid lets a node choose its jobs afresh, and returns the work in ns.
func (a *auction) bid(b *bidder, capacity float64) int {
	profit := a.profit[:len(b.items)]
	for i := range b.items {
		it := &b.items[i]
		l := &a.lots[it.job]
		rivals := l.takers
		if it.taken {
			rivals--
		}
		profit[i] = l.price - it.cost + a.penalty*l.urgency*(0.5-float64(rivals))
	}
	if a.knapsack.improve(b.items, profit, a.want, capacity, b.price) {
		for i := range b.items {
			if it := &b.items[i]; it.taken != a.want[i] {
				l := &a.lots[it.job]
				if it.taken = a.want[i]; it.taken {
					l.takers++
				} else {
					l.takers--
				}
				a.wake(l)
			}
		}
	}
	b.price, b.stale = a.knapsack.price, false
	return 80 + 10*len(b.items) + 40*len(a.knapsack.free) + 12*a.knapsack.visits
}

func (a *auction) wake(l *lot) {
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
		step *= (hurry - 1) / (growth - 1) // prices must keep up with the penalty
	}
	for j := range a.lots {
		l := &a.lots[j]
		if l.takers == 1 {
			continue
		}
		l.price += 2 * t.Rand.Float64() * step * l.urgency * float64(1-l.takers)
		if l.takers > 1 {
			contested++
		} else {
			missing++
			if next := a.ranked[j][l.invited:]; len(next) > 0 && a.priced(j, next[0]) < l.price+a.penalty*l.urgency/2 {
				a.invite(j, next[0])
				l.invited++
			}
		}
		a.wake(l)
	}
	return missing, contested
}

// relax lowers the penalty, and pulls prices a share of the way back to their start.
func (a *auction) relax(penalty, share float64) {
	a.penalty = max(penalty, firstPenalty*a.unit/4)
	for j := range a.lots {
		a.lots[j].price += share * (a.jobPrice[j] - a.lots[j].price)
	}
	for k := range a.bidders {
		a.bidders[k].stale = true
	}
}

// settle gives each job to its cheapest taker, and offers that to the child.
// The missing jobs, which have none, go to their first-ranked nodes.
func (a *auction) settle(t *memetic.Task, missing int) (kept bool) {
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
