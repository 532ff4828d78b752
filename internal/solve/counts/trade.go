package counts

import (
	"cmp"
	"slices"
)

// trade closes some nodes and opens others, for less rent.
type trade struct {
	closed, opened []int32
	saving         float64
	// acrossPools says that the replicas may have to leave their pool.
	acrossPools bool
}

// lowerRent tries trades on a layout without overload, until none is left that the volumes allow.
func (p *packer) lowerRent(until int64) {
	if !p.hasRent {
		return
	}
	// Once the moves are spent, every trade fails, which the volumes do not show.
	const mostFailuresWithFewMoves = 200
	var room [][]float64
	for changed := true; p.clock.now() < until; {
		if changed {
			p.nodes.reset(p.layout)
			room = p.room()
		}
		t, found := p.findTrade(room)
		if !found {
			break
		}
		if p.trades++; p.fewMoves && p.trades > mostFailuresWithFewMoves {
			p.trades = 0
			break
		}
		// Among a few nodes, a repair that can succeed does so soon.
		const stepsPerNode = 4
		patience := min(leastPatience, stepsPerNode*(1+len(p.nodes.open[p.bins[t.closed[0]].pool])))
		if changed = p.try(t, patience*luby(p.trades), until); changed {
			p.trades /= 2
		}
	}
}

// room returns what is free on the open nodes of each pool, and last of all pools.
func (p *packer) room() [][]float64 {
	room := make([][]float64, len(p.Pools)+1)
	room[len(p.Pools)] = make([]float64, p.Resources)
	for pool, open := range p.nodes.open {
		room[pool] = make([]float64, p.Resources)
		for _, node := range open {
			addScaled(room[pool], p.bins[node].capacity, 1)
			addScaled(room[pool], p.loadOf(node), -1)
		}
		addScaled(room[len(p.Pools)], room[pool], 1)
		*p.work += int64(len(open) * (4 + 2*p.Resources))
	}
	return room
}

// findTrade draws trades until one saves rent and leaves enough capacity.
func (p *packer) findTrade(room [][]float64) (t trade, found bool) {
	const draws, workPerDraw = 256, 150
	// The chances that a trade spans pools, that it closes or opens one more node than it must, and that a new node is like the last.
	const acrossChance, closeMoreChance, openMoreChance, sameKindChance = 0.3, 0.6, 0.3, 0.7
	free := make([]float64, p.Resources)
	short := func() bool { return slices.ContainsFunc(free, func(amount float64) bool { return amount < 0 }) }
	for range draws {
		*p.work += workPerDraw
		pool := p.random.below(len(p.Pools))
		t = trade{closed: t.closed[:0], opened: t.opened[:0], acrossPools: len(p.Pools) > 1 && p.random.chance(acrossChance)}
		if copy(free, room[pool]); t.acrossPools {
			copy(free, room[len(p.Pools)])
		}
		kinds := p.Pools[pool].Kinds
		for more := len(p.nodes.open[pool]) > 0; more; more = len(kinds) > 1 && p.random.chance(closeMoreChance) {
			if node := p.weakNode(p.nodes.open[pool]); p.bins[node].rent > 0 && !slices.Contains(t.closed, node) {
				t.closed = append(t.closed, node)
				t.saving += p.bins[node].rent
				addScaled(free, p.bins[node].capacity, -1)
			}
		}
		if t.acrossPools {
			kinds = p.Pools[p.random.below(len(p.Pools))].Kinds
		}
		// A trade that closes several nodes and opens none is left to be made one node at a time.
		for k := pick(p.random, kinds); t.saving > 0 && (short() || len(t.opened) == 0 && (len(t.closed) > 1 || p.random.chance(openMoreChance))); {
			spare := p.nodes.spare[k]
			i := len(spare) - 1
			for i >= 0 && slices.Contains(t.opened, spare[i]) {
				i--
			}
			if i < 0 {
				t.saving = 0
				break
			}
			t.opened = append(t.opened, spare[i])
			t.saving -= p.Kinds[k].Rent
			addScaled(free, p.Kinds[k].Capacity, 1)
			if !p.random.chance(sameKindChance) {
				k = pick(p.random, kinds)
			}
		}
		const rounding = 1e-9
		if t.saving > rounding*p.rent {
			return t, true
		}
	}
	return t, false
}

// weakNode returns, of a few random nodes, the one with the least load for its rent; or, if moves
// are limited, with the fewest replicas.
func (p *packer) weakNode(nodes []int32) (weakest int32) {
	const mostDrawn, drawnForFewMoves = 8, 64
	least, drawn := 0.0, 1+p.random.below(mostDrawn)
	if p.fewMoves {
		drawn = 1 + p.random.below(drawnForFewMoves)
	}
	*p.work += int64(10 * drawn)
	for i := range drawn {
		node, use := pick(p.random, nodes), 0.0
		for r, load := range p.loadOf(node) {
			use += load * p.scarcity[r]
		}
		for j := 0; p.fewMoves && j < len(p.bins[node].cells); j++ {
			use += float64(p.bins[node].cells[j].replicas)
		}
		if use /= p.bins[node].rent; i == 0 || use < least {
			weakest, least = node, use
		}
	}
	return weakest
}

// try makes a trade if it can repair the overload for less than the trade saves, and reports whether it did.
func (p *packer) try(t trade, patience int, until int64) bool {
	p.commit()
	before, old := p.mark(), p.score()
	p.setOpen(t, true)
	within := limits{patience: patience, acrossPools: t.acrossPools, ceiling: p.cost + t.saving, until: until}
	if p.evict(t) && p.cost < within.ceiling && p.breach() <= old.violation && p.repair(within) && p.score().beats(old) {
		p.commit()
		return true
	}
	p.rollback(before)
	p.setOpen(t, false)
	return false
}

func (p *packer) setOpen(t trade, made bool) {
	for _, node := range t.closed {
		p.nodes.set(node, !made)
	}
	for _, node := range t.opened {
		p.nodes.set(node, made)
	}
}

// evict moves each replica off the closed nodes to where it fits best, and reports whether all had somewhere to go.
func (p *packer) evict(t trade) bool {
	const longestSearch = 256
	for _, node := range t.closed {
		for b := &p.bins[node]; len(b.cells) > 0; {
			op := slices.MaxFunc(b.cells, func(x, y cell) int { return cmp.Compare(p.Operators[x.op].Size, p.Operators[y.op].Size) }).op
			best := p.bestOpen(op, b.pool, longestSearch)
			for _, pool := range p.Operators[op].Pools {
				// Another pool is left to the repair, which weighs costs, unless the trade opens a node there.
				opened := len(t.opened) > 0 && p.bins[t.opened[0]].pool == pool
				if !t.acrossPools || pool == b.pool || best.sound() || !opened && best.breach <= 0 {
					continue
				}
				if other := p.bestOpen(op, pool, longestSearch); other.beats(&best) {
					best = other
				}
			}
			if best.node == none {
				return false
			}
			p.move(op, node, best.node, 1)
		}
	}
	return true
}
