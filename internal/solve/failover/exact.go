package failover

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// mostEnumerated is the number of failovers that are tried in a few milliseconds.
const mostEnumerated = 20_000

// enumerable reports whether the loss in force has few enough failovers to try them all.
func (p *Planner) enumerable() bool {
	count := 1
	for _, replica := range p.displaced {
		options := 0
		for _, node := range p.candidates(replica) {
			if p.usable(replica, node) {
				options++
			}
		}
		if count *= max(options, 1); count > mostEnumerated {
			return false
		}
	}
	return true
}

// enumerate tries every failover on the paid nodes, until one holds. It prunes by capacity and
// apart alone, as a replica that comes later can mend any other limit.
func (p *Planner) enumerate() (found bool) {
	attempt := p.moves()
	defer func() {
		for i := 0; i < len(attempt) && !found; i++ { // which is what a message describes
			p.s.Set(attempt[i].Replica, attempt[i].Node)
		}
	}()
	for _, replica := range p.displaced {
		p.s.Set(replica, none)
	}
	var extend func(rest []int32) bool
	extend = func(rest []int32) bool {
		if len(rest) == 0 {
			return p.holds()
		}
		replica, mark := rest[0], len(p.s.Changes())
		for _, node := range p.candidates(replica) {
			if !p.usable(replica, node) || p.s.Overload(replica, p.in.Operator(replica), node) > 0 || p.keptApart(replica, node) {
				continue
			}
			if p.s.Set(replica, node); extend(rest[1:]) {
				return true
			}
			p.s.Rollback(mark)
		}
		hasApart := slices.ContainsFunc(p.s.RulesOf(p.in.OperatorOf[replica]), func(i int32) bool { return p.isHard(i, instance.Apart) })
		return (hasApart || p.excused(replica)) && extend(rest[1:])
	}
	return extend(p.displaced)
}

// Cheapest returns, by enumeration, the protection of an assignment with the least rent, if that
// is under a limit, and otherwise nil. Its time is exponential in the nodes and the replicas.
func (p *Planner) Cheapest(a instance.Assignment, under float64) (best *Protection) {
	p.load(a, nil)
	var spare []int32
	for node := range int32(len(p.in.Nodes)) {
		if !p.isPaid[node] {
			spare = append(spare, node)
		}
	}
	hosts := len(p.paid)
	// try pays for some nodes. Only if they will do can fewer of them.
	var try func(kept, open []int32)
	try = func(kept, open []int32) {
		rent := 0.0
		for _, node := range kept {
			rent += p.in.Nodes[node].FixedCost
		}
		if rent >= under {
			return
		}
		p.unpayFrom(hosts)
		for _, node := range slices.Concat(kept, open) {
			p.pay(node)
		}
		moves := make([][]Move, len(p.losses))
		for i := range p.losses {
			p.enter(&p.losses[i])
			found := p.enumerate()
			moves[i] = p.moves()
			if p.leave(&p.losses[i]); !found {
				return
			}
		}
		if found := p.protection(moves); found.Rent < under {
			best, under = found, math.Nextafter(found.Rent, 0)
		}
		for i := range open {
			try(slices.Concat(kept, open[:i]), open[i+1:])
		}
	}
	try(nil, spare)
	return best
}
