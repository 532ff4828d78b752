package counts

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// packer turns counts by pool into counts by node, and improves those by changing the nodes that are rented.
type packer struct {
	*layout
	random *random
	clock  *clock
	nodes  *openNodes

	// cursor is, by pool, where among the open nodes the next search for room begins.
	cursor []int
	// misses counts the searches that found no room since packing began.
	misses int
	// thrifty opens the cheapest node for a replica that fits in no other, and not the best value.
	thrifty bool

	// weights gives overload a weight of 1 more than this, indexed like load; raised lists those that are not 0.
	weights []float64
	raised  []int
	// trades counts the trades that have failed since one succeeded.
	trades  int
	scratch []float64
}

func newPacker(l *layout, nodes *openNodes, w *worker) *packer {
	return &packer{
		layout: l, random: &w.random, clock: &w.clock, nodes: nodes, cursor: make([]int, len(l.Pools)),
		weights: make([]float64, len(l.load)), scratch: make([]float64, (2+mostCells)*l.Resources),
	}
}

// pack places the replicas that a layout of pools holds, largest first, on a fleet that covers each
// pool's load. It rents more nodes as needed, and overloads some if there are no more. With keepHomes,
// it also rents every node that a replica could stay on. Rents look higher or lower by up to a share of
// noise. It reports false if the run ended first.
func (p *packer) pack(pools *layout, keepHomes bool, noise float64) bool {
	p.clear()
	p.nodes.reset(p.layout)
	p.misses, p.thrifty = 0, p.random.either()
	for pool := range int32(len(p.Pools)) {
		if len(pools.bins[pool].cells) > 0 {
			p.rentFleet(pool, pools.loadOf(pool), noise)
		}
	}
	for i := range p.Rules {
		p.rentForSpread(&p.Rules[i])
	}
	left := make([]int32, len(p.Operators)*len(p.Pools))
	for _, op := range p.bySize {
		byPool := left[int(op)*len(p.Pools):]
		for _, at := range pools.places[op] {
			byPool[at.bin] = pools.count(op, at.bin)
		}
		for _, home := range p.Operators[op].Homes {
			pool := p.bins[home.At].pool
			for i := int32(0); i < home.Replicas && byPool[pool] > 0 && (keepHomes || p.nodes.isOpen[home.At]); i++ {
				if breach, _ := p.appraise(op, home.At); breach > 0 || !p.hasRoom(op, home.At) {
					break
				}
				p.nodes.set(home.At, true)
				p.move(op, none, home.At, 1)
				byPool[pool]--
			}
		}
	}
	for _, op := range p.bySize {
		for _, at := range pools.places[op] {
			for range left[int(op)*len(p.Pools)+int(at.bin)] {
				p.insert(op, at.bin)
			}
		}
		if p.commit(); p.clock.now() >= never {
			return false
		}
	}
	return true
}

// rentFleet opens nodes that cover a load, those that host most in the old plan first.
func (p *packer) rentFleet(pool int32, load []float64, noise float64) {
	rents := map[int32]float64{}
	for _, k := range p.Pools[pool].Kinds {
		rents[k] = p.Kinds[k].Rent * (1 + noise*(2*p.random.uniform()-1))
	}
	f := newFleet(p.Model, pool, load, 1, func(kind int32) float64 { return rents[kind] })
	c := f.cover(load, math.Inf(1))
	if shared := p.fleets[pool].cover(load, math.Inf(1)); noise == 0 && shared.rent < c.rent {
		f, c = p.fleets[pool], shared
	}
	wanted := map[int32]int32{c.kind: c.more}
	for _, k := range f.order[:c.first] {
		wanted[k]++
	}
	for _, k := range p.Pools[pool].Kinds {
		nodes := p.Kinds[k].Nodes
		if p.hasHomes && wanted[k] > 0 {
			nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b int32) int { return cmp.Compare(p.homeCount[b], p.homeCount[a]) })
		}
		for _, node := range nodes[:wanted[k]] {
			p.nodes.set(node, true)
		}
	}
	const workPerNode, workPerKind = 100, 5000
	*p.work += int64(workPerNode*len(f.order) + workPerKind*(len(rents)-1))
}

// rentForSpread opens every node that a hard spread may not leave empty.
func (p *packer) rentForSpread(rule *aggregate.Rule) {
	if fewest, _ := rule.Range(); fewest == 0 || !rule.ByNode || !rule.Hard() {
		return
	}
	for _, op := range rule.Operators {
		for _, pool := range p.Operators[op].Pools {
			for _, k := range p.Pools[pool].Kinds {
				for rule.Group[pool] == aggregate.OwnNode && p.nodes.next(k) != none {
					p.nodes.set(p.nodes.next(k), true)
				}
			}
		}
	}
}

func (l *layout) hasRoom(op, node int32) bool {
	b, load := &l.bins[node], l.loadOf(node)
	for r, demand := range l.Demand(op, b.pool) {
		if load[r]+demand > b.capacity[r] {
			return false
		}
	}
	return true
}

// appraise estimates what one more replica of an operator breaks and costs on a node, beyond what
// it would on any node of that pool. Below 0, the breach says that rules would rather have it there.
func (l *layout) appraise(op, node int32) (breach, cost float64) {
	if l.anonymous[op] {
		return 0, 0
	}
	o, count := &l.Operators[op], l.count(op, node)
	for _, id := range o.Rules {
		rule := &l.Rules[id]
		if rule.Group[l.bins[node].pool] != aggregate.OwnNode {
			continue
		}
		members, excess := l.members(rule, node), 0.0
		most, skewCost := crowding(rule)
		switch fewest, _ := rule.Range(); {
		case rule.Kind == instance.Together:
			excess = -float64(min(members, 1))
		case members >= most:
			excess = float64(members - most + 1)
		case members < fewest:
			excess = -0.5
		}
		if rule.Hard() {
			breach += excess
		} else {
			cost += excess * (rule.Penalty + skewCost)
		}
	}
	if o.Housed > 0 && count >= l.homesIn(op, node) {
		cost += l.In.Operators[op].MoveCost
	}
	if l.nodeCosts {
		cost -= l.savingOnNode(op, node, count, count+1)
	}
	*l.work += 20
	return breach, cost
}

// offer is a node for a replica, with what ranks it, in order.
type offer struct {
	node                   int32
	breach, overload, cost float64
	// room is the dot product of the demand and what is free, so that loads stay even in every resource.
	room float64
}

var noOffer = offer{node: none, breach: math.Inf(1)}

func (o *offer) beats(other *offer) bool {
	switch {
	case max(0, o.breach) != max(0, other.breach):
		return o.breach < other.breach
	case o.overload != other.overload:
		return o.overload < other.overload
	case o.breach != other.breach:
		return o.breach < other.breach
	case o.cost != other.cost:
		return o.cost < other.cost
	}
	return o.room > other.room
}

func (o *offer) sound() bool { return o.breach <= 0 && o.overload == 0 }

// consider makes a node the best offer if it is better.
func (p *packer) consider(op, node int32, best *offer) {
	b, load, o := &p.bins[node], p.loadOf(node), offer{node: node}
	for r, demand := range p.Demand(op, b.pool) {
		free := b.capacity[r] - load[r]
		if o.room += demand * free * p.scarcity[r]; demand > free {
			o.overload += min(demand, demand-free)
		}
	}
	*p.work += int64(8 + 2*p.Resources)
	if best.sound() && (o.overload > 0 || o.room <= best.room && !p.nodeCosts && best.breach == 0 && len(p.Operators[op].Rules) == 0) {
		return
	}
	if o.overload > 0 && !aggregate.Fits(p.Demand(op, b.pool), b.capacity) {
		return
	}
	if o.breach, o.cost = p.appraise(op, node); o.beats(best) {
		*best = o
	}
}

// bestOpen looks for a node among the open ones of a pool: those of the operator's neighbours, and
// the next few in turn. It goes on, up to a limit, until it finds a sound one.
func (p *packer) bestOpen(op, pool int32, limit int) offer {
	const window, mostNeighbours = 16, 8
	best, o, open := noOffer, &p.Operators[op], p.nodes.open[pool]
	visit := func(other int32) {
		places := p.places[other]
		for i := range min(len(places), mostNeighbours) {
			// The latest places are the likeliest to have room.
			if node := places[len(places)-1-i].bin; p.bins[node].pool == pool && p.nodes.isOpen[node] {
				p.consider(op, node, &best)
			}
		}
	}
	for i := 0; !p.anonymous[op] && p.nodeCosts && i < min(len(o.Streams), mostNeighbours); i++ {
		visit(p.ends[op][i].other)
	}
	for _, id := range o.Rules {
		if rule := &p.Rules[id]; rule.Kind == instance.Together {
			for _, other := range rule.Operators[:min(len(rule.Operators), mostNeighbours)] {
				visit(other)
			}
		}
	}
	if len(open) == 0 {
		return best
	}
	p.consider(op, open[len(open)-1], &best)
	for i := 0; i < min(len(open), limit) && (i < window || !best.sound()); i++ {
		if p.cursor[pool]++; p.cursor[pool] >= len(open) {
			p.cursor[pool] = 0
		}
		p.consider(op, open[p.cursor[pool]], &best)
	}
	return best
}

// insert places one replica in a pool, on a new node if no open one will do or a soft rule pays for it.
func (p *packer) insert(op, pool int32) {
	// Searches grow shorter as more of them fail, so that packing takes near linear time.
	const longestSearch, shortestSearch, missesToHalve = 1 << 14, 128, 32
	best := p.bestOpen(op, pool, max(shortestSearch, longestSearch>>min(p.misses/missesToHalve, 16)))
	if !best.sound() {
		p.misses++
		if node := p.spareFor(op, pool); node != none {
			best.node = node
			p.nodes.set(node, true)
		}
	} else if best.cost > 0 && len(p.Operators[op].Rules) > 0 {
		if node := p.spareFor(op, pool); node != none {
			if breach, cost := p.appraise(op, node); breach <= best.breach && cost+p.Kinds[p.KindOf[node]].Rent < best.cost {
				best.node = node
				p.nodes.set(node, true)
			}
		}
	}
	if best.node == none {
		best = p.bestOpen(op, pool, math.MaxInt)
	}
	p.move(op, none, best.node, 1)
}

// spareFor returns a spare node of a pool that fits a replica, or none.
func (p *packer) spareFor(op, pool int32) int32 {
	best, least := none, math.Inf(1)
	for _, k := range p.Pools[pool].Kinds {
		kind, node := &p.Kinds[k], p.nodes.next(k)
		if node == none || !aggregate.Fits(p.Demand(op, pool), kind.Capacity) {
			continue
		}
		price := kind.Rent
		if !p.thrifty {
			price /= float64(max(1, aggregate.Copies(p.Demand(op, pool), kind.Capacity, int32(p.In.Replicas()))))
		}
		if price < least {
			best, least = node, price
		}
	}
	*p.work += int64(5 * len(p.Pools[pool].Kinds))
	return best
}
