package counts

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// layout counts each operator's replicas in bins, and keeps their cost and what they break up to
// date as they move. The bins are the pools, or else the nodes.
type layout struct {
	*problem
	byNode bool
	bins   []bin
	load   []float64 // at index bin*Resources + resource
	// places lists, by operator, the bins that it is in.
	places [][]place
	// index, if there is room for it, gives 1 more than the position of a cell, at operator*len(bins) + bin.
	index []int32
	cells int

	placed  []int32 // replicas, by operator
	running []int32 // replicas, by query
	inSite  []int32 // replicas, at index operator*len(Sites) + site
	away    []int32 // by operator: the replicas beyond its homes' counts

	// cost is all but the rent.
	cost, rent float64
	moves      int
	// slope is how many times faster than its load a pool's last node fills with rent; +Inf for the true rent.
	slope float64

	overloaded []int32
	// overload is the sum over the overloaded bins, in nodes.
	overload float64
	// broken counts the hard limits other than capacities that are broken, and excess says by how much, in about replicas.
	broken int
	excess float64

	rules    []ruleState
	linkLoad []float64
	latency  latencyState
	journal  []change
	// work is in units of about a nanosecond.
	work *int64
}

type bin struct {
	cells    []cell
	capacity []float64
	// rent is what the bin costs now, and overload how far it is over its capacity.
	rent, overload float64
	pool, site     int32
	// overloadedAt is its position among the overloaded bins.
	overloadedAt int32
}

// cell is the replicas of one operator in one bin.
type cell struct{ op, replicas, inPlaces int32 }

// place locates a cell.
type place struct{ bin, inBin int32 }

// change is a move, with the rents that its bins had before.
type change struct {
	op, from, to, replicas int32
	fromRent, toRent       float64
}

// mark is a state that rollback can return to.
type mark struct {
	changes    int
	cost, rent float64
}

func newLayout(p *problem, byNode bool, work *int64) *layout {
	const mostIndexed = 1 << 20
	l := &layout{problem: p, byNode: byNode, slope: math.Inf(1), work: work}
	if byNode {
		l.bins = make([]bin, len(p.KindOf))
		for node, k := range p.KindOf {
			l.bins[node] = bin{capacity: p.Kinds[k].Capacity, pool: p.Kinds[k].Pool, site: p.Pools[p.Kinds[k].Pool].Site}
		}
	} else {
		for i, pool := range p.Pools {
			l.bins = append(l.bins, bin{capacity: slices.Clone(pool.Capacity), pool: int32(i), site: pool.Site})
		}
	}
	operators := len(p.Operators)
	if !byNode || operators*len(l.bins) <= mostIndexed {
		l.index = make([]int32, operators*len(l.bins))
	}
	l.load, l.places = make([]float64, len(l.bins)*p.Resources), make([][]place, operators)
	l.placed, l.away = make([]int32, operators), make([]int32, operators)
	l.running, l.inSite = make([]int32, len(p.In.Queries)), make([]int32, operators*len(p.Sites))
	l.linkLoad = make([]float64, len(p.In.Network.Links))
	l.rules = make([]ruleState, len(p.Rules))
	l.clear()
	return l
}

// clear removes every replica.
func (l *layout) clear() {
	for op, places := range l.places {
		for _, at := range places {
			b := &l.bins[at.bin]
			b.cells, b.rent, b.overload = b.cells[:0], 0, 0
			clear(l.loadOf(at.bin))
			if l.index != nil {
				l.index[op*len(l.bins)+int(at.bin)] = 0
			}
		}
		l.places[op] = places[:0]
	}
	clear(l.placed)
	clear(l.running)
	clear(l.inSite)
	clear(l.away)
	clear(l.linkLoad)
	l.cost, l.rent, l.overload = l.In.TotalValue, 0, 0
	l.cells, l.moves = 0, 0
	l.broken, l.excess = l.mandatoryQueries, float64(l.mandatoryQueries)
	l.overloaded, l.journal = l.overloaded[:0], l.journal[:0]
	l.clearRules()
	l.clearLatency()
	*l.work += int64(20 * len(l.places))
}

func (l *layout) loadOf(bin int32) []float64 { return l.load[int(bin)*l.Resources:][:l.Resources] }

// find returns the position of an operator's cell in a bin, or -1.
func (l *layout) find(op, bin int32) int32 {
	if l.index != nil {
		return l.index[int(op)*len(l.bins)+int(bin)] - 1
	}
	if cells := l.bins[bin].cells; len(cells) < len(l.places[op]) {
		return int32(slices.IndexFunc(cells, func(c cell) bool { return c.op == op }))
	}
	for _, at := range l.places[op] {
		if at.bin == bin {
			return at.inBin
		}
	}
	return -1
}

// count returns an operator's replicas in a bin.
func (l *layout) count(op, bin int32) int32 {
	if i := l.find(op, bin); i >= 0 {
		return l.bins[bin].cells[i].replicas
	}
	return 0
}

// move takes some replicas of an operator from one bin to another. Either may be none.
func (l *layout) move(op, from, to, replicas int32) {
	c := change{op: op, from: from, to: to, replicas: replicas}
	if from != none {
		c.fromRent = l.bins[from].rent
	}
	if to != none {
		c.toRent = l.bins[to].rent
	}
	l.journal = append(l.journal, c)
	l.apply(op, from, to, replicas, true)
}

func (l *layout) mark() mark { return mark{len(l.journal), l.cost, l.rent} }

// commit forgets the moves so far, and so every mark.
func (l *layout) commit() { l.journal = l.journal[:0] }

// rollback undoes the moves since a mark. It restores costs and does not compute them.
func (l *layout) rollback(to mark) {
	for _, c := range slices.Backward(l.journal[to.changes:]) {
		l.apply(c.op, c.to, c.from, c.replicas, false)
		if c.from != none {
			l.bins[c.from].rent = c.fromRent
		}
		if c.to != none {
			l.bins[c.to].rent = c.toRent
		}
	}
	l.journal, l.cost, l.rent = l.journal[:to.changes], to.cost, to.rent
}

func (l *layout) apply(op, from, to, replicas int32, costed bool) {
	o, moves := &l.Operators[op], l.movesOf(op)
	fromSite, toSite, arrivals := none, none, int32(0)
	if from != none {
		l.add(op, from, -replicas, costed)
		fromSite, arrivals = l.bins[from].site, -replicas
	}
	if to != none {
		l.add(op, to, replicas, costed)
		toSite, arrivals = l.bins[to].site, arrivals+replicas
	}
	if fromSite != toSite {
		l.changeSite(op, fromSite, toSite, replicas, costed)
	}
	if arrivals != 0 {
		l.run(op, arrivals)
	}
	if o.Housed > 0 {
		more := l.movesOf(op) - moves
		l.moves += int(more)
		l.cost += float64(more) * l.In.Operators[op].MoveCost
		*l.work += l.moveWork // for looking up the homes
	}
	if l.latency.limited && (fromSite != toSite || l.byNode && l.slowSites) {
		l.touchLatency(op)
	}
	*l.work += l.moveWork
}

// movesOf returns how many of an operator's replicas must have moved. Those without a home are away for free.
func (l *layout) movesOf(op int32) int32 {
	if !l.hasHomes {
		return 0
	}
	o := &l.Operators[op]
	return max(0, l.away[op]-(o.Replicas-o.Housed))
}

// homes returns an operator's replicas in the old plan, by bin.
func (l *layout) homes(op int32) []aggregate.Count {
	if l.byNode {
		return l.Operators[op].Homes
	}
	return l.poolHomes[op]
}

func (l *layout) homesIn(op, bin int32) int32 {
	homes := l.homes(op)
	if i, found := slices.BinarySearchFunc(homes, bin, func(home aggregate.Count, bin int32) int { return cmp.Compare(home.At, bin) }); found {
		return homes[i].Replicas
	}
	return 0
}

// run counts replicas that start or stop running, and the values that are lost without them.
func (l *layout) run(op, replicas int32) {
	spec := &l.In.Operators[op]
	account := func(count *int32, value float64) {
		if *count == 0 {
			l.cost -= value
		}
		if *count += replicas; *count == 0 {
			l.cost += value
		}
	}
	account(&l.placed[op], spec.Value)
	query, running := &l.In.Queries[spec.Query], &l.running[spec.Query]
	idle := *running == 0
	account(running, query.Value)
	if !query.Optional && idle {
		l.charge(1, 0)
	} else if !query.Optional && *running == 0 {
		l.charge(0, 1)
	}
}

// add changes an operator's count in one bin, and all that depends on that bin alone.
func (l *layout) add(op, bin, replicas int32, costed bool) {
	o, b := &l.Operators[op], &l.bins[bin]
	for _, rule := range o.Rules {
		l.addToRule(rule, bin, replicas)
	}
	before := l.addToCell(op, bin, replicas)
	if o.Housed > 0 {
		homes := l.homesIn(op, bin)
		l.away[op] += max(0, before+replicas-homes) - max(0, before-homes)
	}
	load, overload := l.loadOf(bin), 0.0
	for r, demand := range l.Demand(op, b.pool) {
		if load[r] += demand * float64(replicas); load[r] > b.capacity[r] {
			overload += load[r] - b.capacity[r]
		}
	}
	if overload != b.overload {
		l.setOverload(bin, overload)
	}
	if !costed {
		return
	}
	l.cost += o.Cost[b.pool] * float64(replicas)
	if l.hasRent {
		l.updateRent(bin)
	}
	if l.byNode && l.nodeCosts {
		l.cost -= l.savingOnNode(op, bin, before, before+replicas)
	}
}

// addToCell returns the count before.
func (l *layout) addToCell(op, bin, replicas int32) int32 {
	b, i := &l.bins[bin], l.find(op, bin)
	if i < 0 {
		l.places[op] = append(l.places[op], place{bin, int32(len(b.cells))})
		b.cells = append(b.cells, cell{op, replicas, int32(len(l.places[op]) - 1)})
		l.setIndex(op, bin, int32(len(b.cells)))
		l.cells++
		return 0
	}
	c := b.cells[i]
	if b.cells[i].replicas += replicas; b.cells[i].replicas > 0 {
		return c.replicas
	}
	// The last place and the last cell fill the gaps.
	places := l.places[op]
	lastPlace, lastCell := places[len(places)-1], b.cells[len(b.cells)-1]
	l.places[lastCell.op][lastCell.inPlaces].inBin = i
	l.bins[lastPlace.bin].cells[lastPlace.inBin].inPlaces = c.inPlaces
	places[c.inPlaces], b.cells[i] = lastPlace, lastCell
	l.places[op], b.cells = places[:len(places)-1], b.cells[:len(b.cells)-1]
	l.setIndex(lastCell.op, bin, i+1)
	l.setIndex(op, bin, 0)
	l.cells--
	return c.replicas
}

func (l *layout) setIndex(op, bin, value int32) {
	if l.index != nil {
		l.index[int(op)*len(l.bins)+int(bin)] = value
	}
}

func (l *layout) setOverload(bin int32, overload float64) {
	b := &l.bins[bin]
	if b.overload == 0 {
		b.overloadedAt = int32(len(l.overloaded))
		l.overloaded = append(l.overloaded, bin)
	} else if overload == 0 {
		last := l.overloaded[len(l.overloaded)-1]
		l.overloaded[b.overloadedAt], l.bins[last].overloadedAt = last, b.overloadedAt
		l.overloaded = l.overloaded[:len(l.overloaded)-1]
	}
	if l.overload += overload - b.overload; len(l.overloaded) == 0 {
		l.overload = 0
	}
	b.overload = overload
}

func (l *layout) updateRent(bin int32) {
	rent := l.rentOf(bin, l.slope)
	l.rent += rent - l.bins[bin].rent
	l.bins[bin].rent = rent
}

func (l *layout) rentOf(bin int32, slope float64) float64 {
	switch {
	case len(l.bins[bin].cells) == 0:
		return 0
	case l.byNode:
		return l.Kinds[l.KindOf[bin]].Rent
	}
	const workPerCover = 50
	*l.work += workPerCover
	return l.fleets[bin].cover(l.loadOf(bin), slope).rent
}

// setSlope changes how the pools' rent is smoothed.
func (l *layout) setSlope(slope float64) {
	l.slope = slope
	for bin := 0; !l.byNode && bin < len(l.bins); bin++ {
		l.updateRent(int32(bin))
	}
}

// charge records that a hard limit's excess has changed.
func (l *layout) charge(before, after float64) {
	if before == 0 && after > 0 {
		l.broken++
	} else if before > 0 && after == 0 {
		l.broken--
	}
	if l.excess += after - before; l.broken == 0 {
		l.excess = 0
	}
}

// breach says how far the limits other than capacities are broken, in about replicas; 0 if they hold.
func (l *layout) breach() float64 {
	l.updateLatency()
	// eachBroken makes the least breach of a limit count.
	const eachBroken = 0.25
	return l.excess + eachBroken*float64(l.broken) + float64(max(0, l.moves-l.In.MaxMoves))
}

// violation is breach with the capacities.
func (l *layout) violation() float64 {
	const eachOverloaded = 0.25
	return l.breach() + l.overload/l.meanSize + eachOverloaded*float64(len(l.overloaded))
}

// score ranks layouts.
type score struct {
	violation, cost float64
	moves           int
}

// worst is the score of no layout at all.
var worst = score{violation: math.Inf(1), cost: math.Inf(1)}

func (s score) beats(other score) bool {
	const rounding = 1e-11
	switch {
	case s.violation != other.violation:
		return s.violation < other.violation
	case math.Abs(s.cost-other.cost) > rounding*math.Abs(other.cost):
		return s.cost < other.cost
	}
	return s.moves < other.moves
}

// score takes the true rent, whatever the slope.
func (l *layout) score() score {
	rent := l.rent
	if l.hasRent && !math.IsInf(l.slope, 1) {
		rent = 0
		for bin := range int32(len(l.bins)) {
			rent += l.rentOf(bin, math.Inf(1))
		}
	}
	return score{l.violation(), l.cost + rent, l.moves}
}

// plan is a copy of a layout.
type plan struct {
	score
	// shares is in order of operator.
	shares []share
}

// share is some replicas of an operator in a bin.
type share struct{ op, bin, replicas int32 }

// save copies the layout, into the space of some shares that are no longer needed.
func (l *layout) save(space []share) plan {
	shares := slices.Grow(space[:0], l.cells)
	for op, places := range l.places {
		for _, at := range places {
			shares = append(shares, share{int32(op), at.bin, l.bins[at.bin].cells[at.inBin].replicas})
		}
	}
	*l.work += int64(5 * (len(shares) + len(l.places)))
	return plan{l.score(), shares}
}

func (l *layout) restore(shares []share) {
	l.clear()
	for _, s := range shares {
		l.apply(s.op, none, s.bin, s.replicas, true)
	}
}

// remove takes out all the replicas of an operator.
func (l *layout) remove(op int32) {
	for len(l.places[op]) > 0 {
		at := l.places[op][len(l.places[op])-1]
		l.move(op, at.bin, none, l.bins[at.bin].cells[at.inBin].replicas)
	}
}
