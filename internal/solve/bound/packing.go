package bound

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
)

const (
	// knapsackSteps bounds the search of one knapsack.
	knapsackSteps = 3000
	// sharedBids is about the fewest bids whose knapsacks are worth another thread.
	sharedBids = 400
)

// packer has one node choose the replicas that it would gain most by hosting, at
// the rents that they pay. That holds fixed costs, sharing and whole replicas,
// which prices on capacity alone do not.
type packer struct {
	bids    []bid
	items   []item
	weights []float64 // by item and resource

	resources, scarce int
	room              []float64
	taken, best       []int32
	// profit is that of best, and most is an upper bound on that of any choice.
	profit, most float64
	steps        int
	_            [64]byte // keeps the next node's off its cache lines
}

// bid is an option that pays rent.
type bid struct {
	vertex, group int32
	option        option
	rent          float64
}

// item is the bids of one replica or share group.
type item struct {
	bids           instance.Span
	weights        int // offset
	profit, weight float64
	density        float64
}

// canPack reports whether knapsacks can be added at a bearable cost.
func (r *Relaxation) canPack() bool {
	return r.fine() && r.cells <= nodeCells && r.size > r.signed
}

// pack is sell with a knapsack for each node. Threads share the knapsacks, whose
// results are then added in order.
func (r *Relaxation) pack(slope []float64) {
	threads := min(r.crew.threads, 1+r.collectBids()/sharedBids)
	parallel.For(threads, len(r.packers), func(_, place int) {
		r.listItems(int32(place))
		r.packers[place].solve(r.row(r.room, int32(place)), r.scarce[place])
	})
	for place := range r.off {
		for k, held := range r.row(r.held, place) {
			r.add(r.row(r.price, place)[k] * held)
		}
		p := &r.packers[place]
		r.work += 30 + 60*len(p.items) + 8*(knapsackSteps-p.steps)
		cost := r.in.Nodes[place].FixedCost
		if p.most <= cost && !r.open[place] {
			continue
		}
		r.add(cost)
		r.add(-p.most)
		for _, i := range p.best {
			bids := p.items[i].bids
			for _, b := range p.bids[bids.First:bids.End] {
				v := &r.vertices[b.vertex]
				if r.use(v, b.option, -1, slope); v.lone {
					r.at[b.vertex] = place
				}
			}
		}
	}
}

// collectBids gives each node's packer its bids, and counts them.
func (r *Relaxation) collectBids() (count int) {
	if r.packers == nil {
		r.packers = slices.Repeat([]packer{{resources: r.resources}}, int(r.off))
	}
	for place := range r.packers {
		r.packers[place].bids = r.packers[place].bids[:0]
	}
	collect := func(id, group int32) {
		v := &r.vertices[id]
		if v.fixed || !r.queries[v.query].mayRun {
			return
		}
		for _, o := range v.options {
			if rent := r.rent(v, o); rent > 0 && o.place != r.off {
				p := &r.packers[o.place]
				p.bids, count = append(p.bids, bid{id, group, o, rent}), count+1
			}
		}
		r.work += 10 + 8*len(v.options)
	}
	for id, group := range r.in.ShareOf {
		if group == none {
			collect(int32(id), none)
		}
	}
	for group, members := range r.in.Shares {
		for _, id := range members {
			collect(id, int32(group))
		}
	}
	return count
}

// listItems sorts a place's profitable items by falling density. A share group
// weighs what its lightest bidder does.
func (r *Relaxation) listItems(place int32) {
	p, bids := &r.packers[place], r.packers[place].bids
	p.items, p.weights = p.items[:0], p.weights[:0]
	for end := 0; end < len(bids); {
		first, it := end, item{weights: len(p.weights)}
		p.weights = append(p.weights, r.zeros...)
		weights := p.weights[it.weights:]
		for ; end == first || end < len(bids) && bids[end].group != none && bids[end].group == bids[first].group; end++ {
			v := &r.vertices[bids[end].vertex]
			it.profit += bids[end].rent
			for k, load := range v.load.at(bids[end].option, r.resources) {
				if load *= v.sharers; end == first || load < weights[k] {
					weights[k] = load
				}
			}
		}
		for k, price := range r.row(r.price, place) {
			it.profit -= price * weights[k]
		}
		if it.profit > 0 {
			if r.resources > 0 {
				it.weight = weights[r.scarce[place]]
			}
			it.bids, it.density = instance.Span{First: int32(first), End: int32(end)}, it.profit/it.weight
			p.items = append(p.items, it)
		}
	}
	slices.SortFunc(p.items, func(a, b item) int { return cmp.Compare(b.density, a.density) })
}

// solve looks for the most profitable items that fit some room.
func (p *packer) solve(room []float64, scarce int) {
	if p.room == nil {
		p.room, p.taken = parallel.Scratch[float64](len(room)), parallel.Scratch[int32](32)
	}
	copy(p.room, room)
	p.scarce = scarce
	p.taken, p.best, p.profit, p.steps = p.taken[:0], p.best[:0], 0, knapsackSteps+2*len(p.items)
	unseen := p.search(0, 0)
	p.most = max(p.profit, unseen)
}

// search extends the items taken with those from first on. It returns a bound on
// the choices that it had no steps left for.
func (p *packer) search(first int, profit float64) (unseen float64) {
	if profit > p.profit {
		p.profit, p.best = profit, append(p.best[:0], p.taken...)
	}
	for i := first; i < len(p.items); i++ {
		weights := p.weights[p.items[i].weights:][:p.resources]
		if !fits(weights, p.room) {
			continue
		}
		hope := profit + p.fractional(i)
		if hope <= p.profit {
			break
		}
		if p.steps--; p.steps < 0 {
			return max(unseen, hope)
		}
		for k, weight := range weights {
			p.room[k] -= weight
		}
		p.taken = append(p.taken, int32(i))
		unseen = max(unseen, p.search(i+1, profit+p.items[i].profit))
		p.taken = p.taken[:len(p.taken)-1]
		for k, weight := range weights {
			p.room[k] += weight
		}
	}
	return unseen
}

// fractional returns Dantzig's bound on the items from first on.
func (p *packer) fractional(first int) (profit float64) {
	room := inf
	if p.resources > 0 {
		room = p.room[p.scarce]
	}
	for i := first; i < len(p.items); i++ {
		it := &p.items[i]
		if it.weight > room {
			return profit + max(room, 0)*min(it.density, 1e300)
		}
		profit, room = profit+it.profit, room-it.weight
	}
	return profit
}

func fits(amounts, room []float64) bool {
	for k, amount := range amounts {
		if amount > room[k] {
			return false
		}
	}
	return true
}
