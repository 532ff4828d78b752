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
	// entriesPerThread is about the fewest entries whose knapsacks are worth another thread.
	entriesPerThread = 400
)

// knapsack is one node's subproblem in a Lagrangian decomposition (Guignard and Kim, 1987).
// The node has its own copy of the choice of replicas, and multipliers price the difference from
// the queries' choice. So a query pays a charge for each option that it takes, and the node takes
// the replicas that fit and earn it the most. Unlike prices on capacity, that sees fixed costs,
// sharing, and that replicas are whole.
type knapsack struct {
	entries []entry
	items   []item
	weights []float64 // by item and resource

	resources, scarcest int
	room                []float64
	taken, best         []int32
	// profit is that of best, and upper is a bound on that of any choice.
	profit, upper float64
	steps         int
	_             [64]byte // keeps the next node's knapsack off its cache lines
}

// entry is an option with a positive charge.
type entry struct {
	vertex, group int32
	option        option
	charge        float64
}

// item is the entries of one replica or share group. weight is that of the scarcest resource.
type item struct {
	entries                 instance.Span
	weights                 int // offset
	profit, weight, density float64
}

// KnapsacksHelp reports whether knapsacks are affordable, and likely to repay their many
// multipliers. They need a vertex for each replica and a location for each node, so they
// cannot go with the merging of replicas that streams call for.
func (r *Relaxation) KnapsacksHelp() bool {
	return r.unpooled && len(r.vertices) == r.in.Replicas() && r.optionCount <= maxNodeOptions && r.size > r.firstFree &&
		(len(r.edges) == 0 || !r.in.Replicated() && r.features.Has(instance.Sharing|instance.FixedCosts))
}

// solveKnapsacks takes the place of creditCapacity. Threads share the knapsacks, whose results
// are then added in order.
func (r *Relaxation) solveKnapsacks(subgradient []float64) {
	threads := min(r.pool.threads, 1+r.listEntries()/entriesPerThread)
	parallel.For(threads, len(r.knapsacks), func(_, location int) {
		r.listItems(int32(location))
		r.knapsacks[location].solve(r.row(r.room, int32(location)), r.scarcest[location])
	})
	for location := range r.nowhere {
		for k, load := range r.row(r.fixedLoad, location) {
			r.add(r.row(r.price, location)[k] * load)
		}
		s := &r.knapsacks[location]
		r.work += 30 + 60*len(s.items) + 8*(knapsackSteps-s.steps)
		cost := r.in.Nodes[location].FixedCost
		if s.upper <= cost && !r.inUse[location] {
			continue
		}
		r.add(cost)
		r.add(-s.upper)
		for _, i := range s.best {
			for _, e := range s.entries[s.items[i].entries.First:s.items[i].entries.End] {
				v := &r.vertices[e.vertex]
				r.addLoad(v, e.option, -1, subgradient)
				if v.isolated {
					r.at[e.vertex] = location
				}
			}
		}
	}
}

// listEntries gives each knapsack its entries, with those of a share group together, and counts them.
func (r *Relaxation) listEntries() (count int) {
	if r.knapsacks == nil {
		r.knapsacks = slices.Repeat([]knapsack{{resources: r.resources}}, int(r.nowhere))
	}
	for location := range r.knapsacks {
		r.knapsacks[location].entries = r.knapsacks[location].entries[:0]
	}
	add := func(id, group int32) {
		v := &r.vertices[id]
		if v.fixed || !r.queries[v.query].mayRun {
			return
		}
		for _, o := range v.options {
			if charge := r.charge(v, o); charge > 0 && o.location != r.nowhere {
				s := &r.knapsacks[o.location]
				s.entries = append(s.entries, entry{id, group, o, charge})
				count++
			}
		}
		r.work += 10 + 8*len(v.options)
	}
	for id, group := range r.in.ShareOf {
		if group == none {
			add(int32(id), none)
		}
	}
	for group, members := range r.in.Shares {
		for _, id := range members {
			add(id, int32(group))
		}
	}
	return count
}

// listItems sorts a location's profitable items by falling density. A share group weighs what
// its lightest entry does.
func (r *Relaxation) listItems(location int32) {
	s, entries := &r.knapsacks[location], r.knapsacks[location].entries
	s.items, s.weights = s.items[:0], s.weights[:0]
	for end := 0; end < len(entries); {
		first, it := end, item{weights: len(s.weights)}
		s.weights = append(s.weights, r.zeros...)
		weights := s.weights[it.weights:]
		for ; end == first || end < len(entries) && entries[end].group != none && entries[end].group == entries[first].group; end++ {
			v := &r.vertices[entries[end].vertex]
			it.profit += entries[end].charge
			for k, load := range v.load.at(entries[end].option, r.resources) {
				if end == first || load*v.sharers < weights[k] {
					weights[k] = load * v.sharers
				}
			}
		}
		for k, price := range r.row(r.price, location) {
			it.profit -= price * weights[k]
		}
		if it.profit > 0 {
			if r.resources > 0 {
				it.weight = weights[r.scarcest[location]]
			}
			it.entries, it.density = instance.Span{First: int32(first), End: int32(end)}, it.profit/it.weight
			s.items = append(s.items, it)
		}
	}
	slices.SortFunc(s.items, func(a, b item) int { return cmp.Compare(b.density, a.density) })
}

// solve looks for the most profitable items that fit some room, by branch and bound.
func (s *knapsack) solve(room []float64, scarcest int) {
	if s.room == nil {
		s.room, s.taken = parallel.Scratch[float64](len(room)), parallel.Scratch[int32](32)
	}
	copy(s.room, room)
	s.scarcest, s.steps = scarcest, knapsackSteps+2*len(s.items)
	s.taken, s.best, s.profit = s.taken[:0], s.best[:0], 0
	unexplored := s.search(0, 0)
	s.upper = max(s.profit, unexplored)
}

// search extends the items taken with those from first on. It returns a bound on the profit of
// the choices for which it had no steps left.
func (s *knapsack) search(first int, profit float64) (unexplored float64) {
	if profit > s.profit {
		s.profit, s.best = profit, append(s.best[:0], s.taken...)
	}
	for i := first; i < len(s.items); i++ {
		weights := s.weights[s.items[i].weights:][:s.resources]
		if !fits(weights, s.room) {
			continue
		}
		upper := profit + s.fractional(i)
		if upper <= s.profit {
			break
		}
		s.steps--
		if s.steps < 0 {
			return max(unexplored, upper)
		}
		for k, weight := range weights {
			s.room[k] -= weight
		}
		s.taken = append(s.taken, int32(i))
		unexplored = max(unexplored, s.search(i+1, profit+s.items[i].profit))
		s.taken = s.taken[:len(s.taken)-1]
		addTo(s.room, weights)
	}
	return unexplored
}

// fractional returns Dantzig's bound on the items from first on, by the scarcest resource.
func (s *knapsack) fractional(first int) (profit float64) {
	room := inf
	if s.resources > 0 {
		room = s.room[s.scarcest]
	}
	for i := first; i < len(s.items); i++ {
		it := &s.items[i]
		if it.weight > room {
			return profit + max(room, 0)*min(it.density, 1e300)
		}
		profit, room = profit+it.profit, room-it.weight
	}
	return profit
}
