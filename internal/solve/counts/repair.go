package counts

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// limits bound a repair.
type limits struct {
	// patience is how many steps may pass without a new least overload.
	patience int
	// acrossPools lets replicas leave their pool, and ceiling bounds the cost, apart from rent.
	acrossPools bool
	ceiling     float64
	// atAnyCost takes no account of cost.
	atAnyCost bool
	until     int64
}

// The settings of the repair, which did best on hard vector packings of 250 to 500 items.
const (
	// weightGrowth is the factor by which a weight rises when no exchange helps its node.
	weightGrowth = 2
	// weightDecay is the factor by which all weights fall toward 1, once in decayInterval steps.
	weightDecay, decayInterval = 0.9, 100
	// overloadFloor is added to any overload, in nodes, so that ending one is worth more than shrinking it.
	overloadFloor = 0.02
	// A step looks at so many other nodes, and at more while none helps.
	scanned, mostScanned = 64, 128
	// leastPatience is that of the shortest repair.
	leastPatience = 200
)

// repair moves and swaps single replicas until no node is overloaded, and reports whether it got
// there. It descends on a weighted overload, and raises the weights of a node that no exchange can
// help, which pushes the overload on to others (the breakout method: Morris, AAAI 1993).
func (p *packer) repair(within limits) bool {
	for _, cell := range p.raised {
		p.weights[cell] = 0
	}
	p.raised = p.raised[:0]
	least := math.Inf(1)
	for step, stalled := 1, 0; len(p.overloaded) > 0; step++ {
		if stalled++; p.overload < least*(1-1e-9) {
			least, stalled = p.overload, 0
		}
		if stalled > within.patience || p.clock.now() >= within.until {
			return false
		}
		node := pick(p.random, p.overloaded)
		if best := p.bestExchange(node, within); best.out != none {
			p.exchange(node, best)
		} else {
			p.raiseWeights(node)
		}
		if step%decayInterval == 0 {
			p.decayWeights()
		}
	}
	return true
}

func (p *packer) raiseWeights(node int32) {
	const heaviest = 1e12
	for r, load := range p.loadOf(node) {
		if cell := int(node)*p.Resources + r; load > p.bins[node].capacity[r] {
			if p.weights[cell] == 0 {
				p.raised = append(p.raised, cell)
			}
			p.weights[cell] = min(heaviest, (1+p.weights[cell])*weightGrowth-1)
		}
	}
}

func (p *packer) decayWeights() {
	const negligible = 0.01
	kept := p.raised[:0]
	for _, cell := range p.raised {
		if p.weights[cell] *= weightDecay; p.weights[cell] > negligible {
			kept = append(kept, cell)
		} else {
			p.weights[cell] = 0
		}
	}
	*p.work += int64(2 * len(p.raised))
	p.raised = kept
}

// exchange sends a replica of out to a node, and brings back one of in, unless that is none.
type exchange struct {
	out, in, node int32
	change        float64
}

func (p *packer) exchange(node int32, e exchange) {
	p.move(e.out, node, e.node, 1)
	if e.in != none {
		p.move(e.in, e.node, node, 1)
	}
}

// penalty returns the weighted overload of a node that is over its capacity by some amounts, and
// takes on a demand or with a sign of -1 sheds it. It may stop as soon as that reaches a limit.
func penalty(over, demand, weights []float64, sign, limit float64) (sum float64) {
	demand, weights = demand[:len(over)], weights[:len(over)]
	for r, amount := range over {
		if amount += sign * demand[r]; amount > 0 {
			if sum += (amount + overloadFloor) * (1 + weights[r]); sum >= limit {
				break
			}
		}
	}
	return sum
}

// over writes how far a node's load, with a demand added or taken off, is over its capacity.
func (p *packer) over(into []float64, node int32, demand []float64, sign float64) {
	capacity := p.bins[node].capacity
	for r, load := range p.loadOf(node) {
		into[r] = load + sign*demand[r] - capacity[r]
	}
}

// penaltyOf returns a node's weighted overload.
func (p *packer) penaltyOf(node int32) float64 {
	if p.bins[node].overload == 0 {
		return 0
	}
	return penalty(p.loadOf(node), p.bins[node].capacity, p.weights[int(node)*p.Resources:], -1, math.Inf(1))
}

// bestExchange returns the exchange that lowers the weighted overload most, among those with some
// nodes of the pool, or else of another. Its out is none if it found none.
func (p *packer) bestExchange(node int32, within limits) exchange {
	const negligible = 1e-9
	best, own := exchange{out: none, change: -negligible}, p.bins[node].pool
	p.searchPool(node, own, within, &best)
	for i, first := 0, p.random.below(len(p.Pools)); within.acrossPools && i < len(p.Pools) && (best.out == none || within.atAnyCost); i++ {
		if pool := int32((first + i) % len(p.Pools)); pool != own {
			p.searchPool(node, pool, within, &best)
		}
	}
	return best
}

// mostCells bounds the operators of a node that are tried in one step.
const mostCells = 12

// sample appends some of the operators in a bin that may use a pool.
func (p *packer) sample(operators []int32, from *bin, pool int32) []int32 {
	cells := from.cells
	if len(cells) > mostCells {
		cells = cells[p.random.below(len(cells)-mostCells+1):][:mostCells]
	}
	for _, c := range cells {
		if from.pool == pool || p.Operators[c.op].Allows(pool) {
			operators = append(operators, c.op)
		}
	}
	return operators
}

// searchPool improves on the best exchange with the open nodes of a pool.
func (p *packer) searchPool(node, pool int32, within limits, best *exchange) {
	resources, here, open := p.Resources, &p.bins[node], p.nodes.open[pool]
	// Trying an exchange reorders the cells, so their operators are copied.
	var outSpace, inSpace [mostCells + 1]int32
	outs := p.sample(outSpace[:0], here, pool)
	if *p.work += 100; len(open) == 0 || len(outs) == 0 {
		return
	}
	nothing, overThere, overHere := p.scratch[:resources], p.scratch[resources:2*resources], p.scratch[2*resources:]
	for i, out := range outs {
		p.over(overHere[i*resources:], node, p.Demand(out, here.pool), -1)
	}
	weightsHere, penaltyHere := p.weights[int(node)*resources:], p.penaltyOf(node)
	// The search goes on past the first nodes only while nothing helps.
	for i, at := 0, p.random.below(len(open)); i < min(len(open), mostScanned) && (i < scanned || best.out == none); i++ {
		if at++; at == len(open) {
			at = 0
		}
		other := open[at]
		if other == node {
			continue
		}
		before, weightsThere := penaltyHere+p.penaltyOf(other), p.weights[int(other)*resources:]
		ins := append(p.sample(inSpace[:0], &p.bins[other], here.pool), none)
		for j, out := range outs {
			p.over(overThere, other, p.Demand(out, pool), 1)
			for _, in := range ins {
				demandHere, demandThere := nothing, nothing
				if in != none {
					demandHere, demandThere = p.Demand(in, here.pool), p.Demand(in, pool)
				}
				limit := before + best.change
				after := penalty(overThere, demandThere, weightsThere, -1, limit)
				if after >= limit || in == out {
					continue
				}
				if after += penalty(overHere[j*resources:][:resources], demandHere, weightsHere, 1, limit-after); after < limit {
					p.weigh(node, exchange{out, in, other, after - before}, within, best)
				}
			}
		}
		*p.work += int64(20 + len(outs)*(len(ins)+1)*(12+2*resources))
		if best.change <= -penaltyHere {
			break
		}
	}
}

// leavesHome is 1 if a replica that leaves a node makes one more move, unless it goes to another home, and 0 otherwise.
func (p *packer) leavesHome(op, node int32) float64 {
	const work = 30
	if *p.work += work; op != none && p.count(op, node) <= p.homesIn(op, node) {
		return 1
	}
	return 0
}

// weigh adds to an exchange's change what it costs, and makes it the best if it still is and breaks nothing more.
func (p *packer) weigh(node int32, e exchange, within limits, best *exchange) {
	pool := p.bins[e.node].pool
	if !aggregate.Fits(p.Demand(e.out, pool), p.bins[e.node].capacity) {
		return
	}
	plain := pool == p.bins[node].pool && p.anonymous[e.out] && (e.in == none || p.anonymous[e.in])
	if !plain && (p.hasLimits || !within.atAnyCost) {
		// At first an overload of one replica outweighs the cost of a few moves.
		const movesPerOverload, rounding = 4, 1e-9
		unit := p.meanSize / movesPerOverload
		if p.hasHomes && !within.atAnyCost && e.change+unit*(p.leavesHome(e.out, node)+p.leavesHome(e.in, e.node)) >= best.change {
			return
		}
		before, breach, moves := p.mark(), p.breach(), p.moves
		p.exchange(node, e)
		allowed := p.breach() <= breach+rounding && p.cost < within.ceiling
		if !within.atAnyCost {
			e.change += (max(0, p.cost-before.cost)/p.meanCost + float64(max(0, p.moves-moves))) * unit
		}
		if p.rollback(before); !allowed || e.change >= best.change {
			return
		}
	}
	*best = e
}
