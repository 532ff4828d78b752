package failover

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// search is the looking for one failover.
type search struct {
	*Planner
	ctx context.Context
	// allowance is the rent that may be added: nodes are opened while their sum is under it.
	allowance float64
	// waiting is what the replicas that are not placed yet take of each resource.
	waiting []float64
	// misfits counts the replicas that no node admitted.
	misfits int
}

// After manyMisfits a failover is unlikely, and each further replica looks at fewLooks nodes alone.
const manyMisfits, fewLooks = 100, 64

// looksAt returns how many of some nodes a replica may look at.
func (x *search) looksAt(nodes []int32) int {
	if x.misfits > manyMisfits {
		return min(len(nodes), fewLooks)
	}
	return len(nodes)
}

// find looks for a failover of the loss in force, from some moves, which may be stale. It may
// pay for more nodes, for a rent under an allowance, but pays for none if it fails.
func (p *Planner) find(ctx context.Context, start []Move, allowance float64) bool {
	paid := len(p.paid)
	x := &search{Planner: p, ctx: ctx, allowance: allowance, waiting: make([]float64, len(p.unit))}
	for _, replica := range p.displaced {
		p.s.Set(replica, none)
	}
	for _, move := range start {
		if move.Node != none && p.s.Node[move.Replica] == none && p.primary[move.Replica] != none && p.usable(move.Replica, move.Node) {
			p.s.Set(move.Replica, move.Node)
		}
	}
	// A repair can free a node for a replica that was excused, which then needs a place.
	const rounds = 3
	for range rounds {
		if x.placeWaiting(); x.repair() && p.holds() {
			return true
		}
		if p.excess() > 0 {
			break
		}
	}
	if math.IsInf(allowance, 1) && ctx.Err() == nil && x.repairOnAllNodes() {
		return true
	}
	p.unpayFrom(paid)
	return false
}

// repairOnAllNodes is the last resort. It pays for the nodes that the repair then uses.
func (x *search) repairOnAllNodes() bool {
	paid := len(x.paid)
	for node := range int32(len(x.in.Nodes)) {
		x.pay(node)
	}
	found := len(x.paid) > paid && x.repair() && x.holds() || x.enumerable() && x.enumerate()
	x.unpayFrom(paid)
	for _, replica := range x.displaced {
		if node := x.s.Node[replica]; found && node != none {
			x.pay(node)
		}
	}
	return found
}

// placeWaiting gives a node to each displaced replica that lacks one and is not excused, even
// if that breaks a limit. Replicas with few nodes come first, and then large ones.
func (x *search) placeWaiting() {
	var singles []int32
	var units [][]int32
	for _, replica := range x.displaced {
		if x.s.Node[replica] != none {
			continue
		}
		x.wait(replica, 1)
		last := len(units) - 1
		switch {
		case !x.coupled[x.in.OperatorOf[replica]]:
			singles = append(singles, replica)
		case last >= 0 && x.in.Operator(units[last][0]).Query == x.in.Operator(replica).Query:
			units[last] = append(units[last], replica)
		default:
			units = append(units, []int32{replica})
		}
	}
	urgency := func(a, b int32) int {
		return cmp.Or(len(x.in.Operator(a).Domain.Nodes)-len(x.in.Operator(b).Domain.Nodes), cmp.Compare(x.sizes[b], x.sizes[a]), int(a-b))
	}
	for _, unit := range units {
		slices.SortFunc(unit, urgency)
	}
	slices.SortFunc(units, func(a, b []int32) int { return urgency(a[0], b[0]) })
	slices.SortFunc(singles, urgency)
	for i := 0; i < len(units) && x.ctx.Err() == nil; i++ {
		x.placeUnit(units[i])
	}
	for i := 0; i < len(singles) && x.ctx.Err() == nil; i++ {
		x.place(singles[i])
		x.wait(singles[i], -1)
	}
}

func (x *search) wait(replica int32, sign float64) {
	op := x.in.Operator(replica)
	for r := range x.waiting {
		x.waiting[r] += sign * op.DemandOf(replica, r, x.primary[replica])
	}
}

// placeUnit places the coupled replicas of one query. If they break a limit, it starts again with
// the first on another node.
func (x *search) placeUnit(unit []int32) {
	const attempts = 12
	mark, paid, allowance, misfits := len(x.s.Changes()), len(x.paid), x.allowance, x.misfits
	for attempt := 1; ; attempt++ {
		rest, fits := unit, true
		if attempt > 1 && attempt < attempts {
			if node := x.randomNode(unit[0], attempt > attempts/2); node != none {
				x.s.Set(unit[0], node)
				rest = unit[1:]
			}
		}
		for _, replica := range rest {
			fits = x.place(replica) && fits
		}
		if fits || len(unit) == 1 || attempt == attempts || x.misfits > manyMisfits {
			break
		}
		x.s.Rollback(mark)
		x.unpayFrom(paid)
		x.allowance, x.misfits = allowance, misfits
	}
	for _, replica := range unit {
		x.wait(replica, -1)
	}
}

// randomNode returns a node that admits a stopped replica, or None. If asked, it may open one.
func (x *search) randomNode(replica int32, open bool) int32 {
	const draws = 16
	nodes := x.candidates(replica)
	if open {
		nodes = x.in.Operator(replica).Domain.Nodes
	}
	for range min(draws, 2*len(nodes)) {
		node := nodes[x.random.IntN(len(nodes))]
		if (x.usable(replica, node) || open && x.affordable(node)) && x.admits(replica, node) {
			x.open(node)
			return node
		}
	}
	return none
}

// candidates returns a list that holds every paid node that a replica may use.
func (p *Planner) candidates(replica int32) []int32 {
	if nodes := p.in.Operator(replica).Domain.Nodes; len(nodes) < len(p.paid) {
		return nodes
	}
	return p.paid
}

// place gives a stopped replica a node unless it is excused, and reports whether that broke no limit.
func (x *search) place(replica int32) bool {
	if x.excused(replica) {
		return true
	}
	node := x.roomiest(replica)
	if node == none {
		node = x.bestToOpen(replica)
	}
	if node != none {
		x.open(node)
		x.s.Set(replica, node)
		return true
	}
	x.misfits++
	nodes, least := x.candidates(replica), math.Inf(1)
	for i, start := 0, x.random.IntN(len(nodes)); i < x.looksAt(nodes) || node == none && i < len(nodes); i++ {
		other := nodes[(start+i)%len(nodes)]
		if x.s.Work += 3; x.usable(replica, other) {
			if overload := x.s.Overload(replica, x.in.Operator(replica), other); overload < least {
				node, least = other, overload
			}
		}
	}
	x.s.Set(replica, node)
	return false
}

// roomiest returns the paid node, among the next few that admit a replica, with the most room of
// the kind that it needs; None if no paid node admits it.
func (x *search) roomiest(replica int32) int32 {
	const looks = 48 // after the first node that admits it
	nodes, op := x.candidates(replica), x.in.Operator(replica)
	best, most, end, start := none, math.Inf(-1), x.looksAt(nodes), x.cursor
	for i := 0; i < end; i++ {
		place := (start + i) % len(nodes)
		node := nodes[place]
		if x.s.Work += 2; x.lost[node] || !x.isPaid[node] {
			continue
		}
		room := 0.0
		for r, unit := range x.unit {
			if unit > 0 {
				room += op.DemandOf(replica, r, node) / unit * min(x.s.Room(node, r)/unit, 1)
			}
		}
		if room > most && op.Domain.Has(node) && x.admits(replica, node) {
			if best == none {
				end = min(end, i+looks)
			}
			best, most, x.cursor = node, room, place
		}
	}
	return best
}

// admits reports whether putting a stopped replica on a node breaks no limit. A spread may be
// broken until the other replicas come.
func (p *Planner) admits(replica, node int32) bool {
	op := p.in.OperatorOf[replica]
	if p.s.Overload(replica, &p.in.Operators[op], node) > 0 || !p.s.RulesAllow(op, node) {
		return false
	}
	if !p.coupled[op] {
		return true
	}
	excess := func() float64 {
		total := p.excess()
		for _, rule := range p.s.RulesOf(op) {
			if p.isHard(rule, instance.Spread) {
				total -= p.s.Excess(state.BrokenRule, rule)
			}
		}
		return total
	}
	mark, before := len(p.s.Changes()), excess()
	p.s.Set(replica, node)
	after := excess()
	p.s.Rollback(mark)
	return after <= before+noise
}

// noise is the change in an excess that is put down to rounding.
const noise = 1e-9

func (x *search) affordable(node int32) bool {
	return !x.isPaid[node] && !x.lost[node] && x.in.Nodes[node].FixedCost < x.allowance
}

func (x *search) open(node int32) {
	if !x.isPaid[node] {
		x.allowance -= x.in.Nodes[node].FixedCost
		x.pay(node)
	}
}

// bestToOpen returns the unpaid node that admits a replica at the least rent for the share of the
// waiting replicas that it could hold, or None. Ties go to the loss with the fewest paid nodes,
// as that one needs the least cover itself.
func (x *search) bestToOpen(replica int32) int32 {
	best, least, fewest := none, math.Inf(1), 0
	if x.allowance <= 0 || len(x.paid) == len(x.in.Nodes) {
		return best
	}
	for _, node := range x.in.Operator(replica).Domain.Nodes {
		if x.s.Work++; !x.affordable(node) {
			continue
		}
		share, company := 1.0, 0
		for r, waiting := range x.waiting {
			if room := x.s.Room(node, r); room < share*waiting {
				share = max(room/waiting, noise)
			}
		}
		for _, loss := range x.lossesOf[node] {
			company += x.paidIn[loss]
		}
		price := x.in.Nodes[node].FixedCost / share
		if (price < least*(1-noise) || price <= least*(1+noise) && company < fewest) && x.admits(replica, node) {
			best, least, fewest = node, price, company
		}
	}
	return best
}
