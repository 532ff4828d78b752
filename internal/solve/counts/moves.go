package counts

import (
	"math"
	"math/bits"

	"github.com/berth-placement/berth/internal/instance"
)

// propose makes a random move, and reports whether it found one.
func (a *annealer) propose() bool {
	const toggleChance = 0.1
	*a.work += a.moveWork
	a.step++
	op := pick(a.random, a.operators)
	if a.placed[op] == 0 || !a.Mandatory(op) && a.random.chance(toggleChance) {
		return a.toggle(op)
	}
	at := pick(a.random, a.places[op])
	from, to := at.bin, a.target(op)
	if to == none || to == from {
		return false
	}
	size := a.carry(op, from, to, a.amount(op, a.bins[from].cells[at.inBin].replicas, to))
	// What comes back makes room, or keeps a pool's load, and so its rent, as it was.
	const mostReturns, returnChance, likeSizeChance = 3, 0.3, 0.75
	wanted := a.random.chance(returnChance)
	for i := 0; i < mostReturns && (wanted || a.bins[to].overload > 0); i++ {
		c := pick(a.random, a.bins[to].cells)
		if a.movedIn[c.op] == a.step || !a.Operators[c.op].Allows(a.bins[from].pool) {
			continue
		}
		replicas := c.replicas
		if each := a.Operators[c.op].Size; replicas > 1 && each > 0 && a.random.chance(likeSizeChance) {
			if a.bins[to].overload > 0 {
				size = a.bins[to].overload
			}
			replicas = int32(max(1, min(float64(replicas), math.Ceil(size/each-instance.Tolerance))))
		}
		a.carry(c.op, to, from, replicas)
		wanted = false
	}
	return true
}

// target draws a bin that an operator may use, or none.
func (a *annealer) target(op int32) int32 {
	// The chances of a home, of a neighbour's node and of a spare node.
	const homeChance, neighbourChance, spareChance = 0.15, 0.6, 0.02
	o := &a.Operators[op]
	if len(o.Pools) == 0 {
		return none
	}
	if !a.byNode {
		return pick(a.random, o.Pools)
	}
	bin := none
	switch draw := a.random.uniform(); {
	case o.Housed > 0 && draw < homeChance:
		bin = pick(a.random, o.Homes).At
	case draw < neighbourChance && len(o.Streams)+len(o.Rules) > 0:
		var other int32
		if i := a.random.below(len(o.Streams) + len(o.Rules)); i < len(o.Streams) {
			other = a.ends[op][i].other
		} else {
			other = pick(a.random, a.Rules[o.Rules[i-len(o.Streams)]].Operators)
		}
		if a.placed[other] > 0 {
			bin = pick(a.random, a.places[other]).bin
		}
	default:
		pool := pick(a.random, o.Pools)
		if open := a.nodes.open[pool]; len(open) > 0 && (draw < 1-spareChance || !a.hasRent) {
			return pick(a.random, open)
		}
		if a.rentWeight > 0 {
			bin = pick(a.random, a.Kinds[pick(a.random, a.Pools[pool].Kinds)].Nodes)
		}
	}
	if bin == none || !o.Allows(a.bins[bin].pool) {
		return none
	}
	return bin
}

// amount draws how many of some replicas to move: all, as many as fit, or a number of any magnitude.
func (a *annealer) amount(op, replicas, to int32) int32 {
	if replicas == 1 {
		return 1
	}
	const allChance, fitChance = 0.25, 0.25
	switch draw := a.random.uniform(); {
	case draw < allChance:
		return replicas
	case draw < allChance+fitChance:
		fit, load := float64(replicas), a.loadOf(to)
		for r, demand := range a.Demand(op, a.bins[to].pool) {
			if demand > 0 {
				fit = min(fit, (a.bins[to].capacity[r]-load[r])/demand)
			}
		}
		if fit >= 1 {
			return int32(fit)
		}
	}
	return 1 + int32(a.random.below(int(replicas))>>a.random.below(bits.Len32(uint32(replicas))))
}

// carry moves some replicas, and the like share of those that streams above a random rate, or
// together rules, join them to. It returns the size of all that it moved.
func (a *annealer) carry(op, from, to, replicas int32) (size float64) {
	const mostCarried, aloneChance, allChance = 24, 0.35, 0.3
	threshold := math.Inf(1)
	if draw := a.random.uniform(); len(a.ends[op]) > 0 && draw > aloneChance {
		if threshold = 0; draw < 1-allChance {
			threshold = a.Streams[pick(a.random, a.StreamsOf[a.In.Operators[op].Query])].Rate
		}
	}
	a.queue, a.movedIn[op] = append(a.queue[:0], share{op: op, replicas: replicas}), a.step
	follow := func(other int32, part float64) {
		if a.movedIn[other] == a.step || len(a.queue) >= mostCarried || !a.Operators[other].Allows(a.bins[to].pool) {
			return
		}
		if there := a.count(other, from); there > 0 {
			if like := min(there, int32(part*float64(a.Operators[other].Replicas)+a.random.uniform())); like > 0 {
				a.queue, a.movedIn[other] = append(a.queue, share{op: other, replicas: like}), a.step
			}
		}
	}
	for i := 0; i < len(a.queue); i++ {
		s := a.queue[i]
		o := &a.Operators[s.op]
		part := float64(s.replicas) / float64(o.Replicas)
		for j := 0; j < len(a.ends[s.op]) && !math.IsInf(threshold, 1); j++ {
			if e := &a.ends[s.op][j]; e.rate >= threshold {
				follow(e.other, part)
			}
		}
		for _, id := range o.Rules {
			if rule := &a.Rules[id]; rule.Kind == instance.Together {
				for _, other := range rule.Operators {
					follow(other, part)
				}
			}
		}
		a.move(s.op, from, to, s.replicas)
		*a.work += int64(6 * len(a.ends[s.op]))
		size += o.Size * float64(s.replicas)
	}
	return size
}

// toggle starts or stops an optional operator or its query, and reports whether it could. What
// starts may push another out.
func (a *annealer) toggle(op int32) bool {
	if a.placed[op] > 0 {
		return a.stop(op)
	}
	span := instance.Span{First: op, End: op + 1}
	if q := a.In.Operators[op].Query; a.running[q] == 0 {
		span = a.In.Queries[q].Operators
	}
	// Starting takes many moves, so a large query is tried the less often.
	const fewReplicas, dropChance, pushChance = 2, 0.25, 0.75
	if a.random.below(int(a.In.Operators[span.End-1].Replicas.End-a.In.Operators[span.First].Replicas.First)) >= fewReplicas {
		return false
	}
	bin := none
	for other := range span.All() {
		if other != op && a.In.Operators[other].Optional && (len(a.Operators[other].Pools) == 0 || a.random.chance(dropChance)) {
			continue
		}
		if bin = a.start(other, bin); bin == none {
			return false
		}
	}
	if len(a.overloaded) > 0 && a.random.chance(pushChance) {
		a.stop(pick(a.random, a.bins[pick(a.random, a.overloaded)].cells).op)
	}
	return true
}

// stop drops an operator or rejects its query, and reports whether either is allowed.
func (l *layout) stop(op int32) bool {
	spec := &l.In.Operators[op]
	query := &l.In.Queries[spec.Query]
	switch {
	case spec.Optional && l.running[spec.Query] > l.placed[op]:
		l.remove(op)
	case query.Optional:
		for other := range query.Operators.All() {
			l.remove(other)
		}
	default:
		return false
	}
	return true
}

// start places an operator in a few lots, each in the best of a few bins, of which the first is
// given. It returns the last bin, or none if it failed.
func (a *annealer) start(op, bin int32) int32 {
	const candidates, mostLots, mostSingles, wholeChance = 4, 12, 64, 0.75
	o := &a.Operators[op]
	lot := (o.Replicas + mostLots - 1) / mostLots
	switch {
	case a.byNode && o.Replicas > mostSingles:
		return none
	case a.byNode:
		lot = 1
	case len(o.Rules) == 0 && a.random.chance(wholeChance):
		lot = o.Replicas
	}
	for left := o.Replicas; left > 0; left -= min(lot, left) {
		best, least := none, math.Inf(1)
		for i := range candidates {
			if i > 0 || bin == none || !o.Allows(a.bins[bin].pool) {
				bin = a.target(op)
			}
			if bin == none {
				continue
			}
			before := a.mark()
			a.move(op, none, bin, min(lot, left))
			if energy := a.energy(); energy < least {
				best, least = bin, energy
			}
			a.rollback(before)
		}
		if bin = best; bin == none {
			return none
		}
		a.move(op, none, bin, min(lot, left))
	}
	return bin
}
