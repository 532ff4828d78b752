// Package relax proves a lower bound on the cost of a model in counts, by branch and price
// (Barnhart, Johnson, Nemhauser, Savelsbergh and Vance, Operations Research 46, 1998).
//
// The relaxation forgets which node of a pool hosts what. It chooses how many replicas of each
// operator run in each pool, and how many nodes of each kind are rented, such that a pool's load is
// within the capacity rented there. Those limits get prices, which parts the problem into blocks:
// the fleet, and each query. A Dantzig-Wolfe master problem finds the best prices.
//
// A shuffle's cost is linear in the counts of either end. So if each operator's counts by zone lie
// in a box, some optimum of a query takes a vertex of every box, and dynamic programming over a
// spanning forest of the streams finds it. Without limits the vertices are whole operators in
// single zones; a spread, a zone's capacity and branching narrow the boxes. Branching also makes
// the numbers of nodes whole.
//
// Bandwidth, the limit on moves, together rules and most of a latency limit are left out.
package relax

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// The size of the master problem, whose pivots take time in the square of its rows and blocks.
const (
	// ownBlocks is how many of the largest queries get a block each, and so can be branched on.
	ownBlocks = 24
	// sharedBlocks is how many blocks the other queries share.
	sharedBlocks = 8
	// mostBranchedOperators bounds the operators of the queries that can be branched on.
	mostBranchedOperators = 512
	// mostFlowRows bounds the rows that price aligned streams.
	mostFlowRows = 48
)

// fleetBlock is the first block. The blocks of queries follow it.
const fleetBlock = 0

// relaxation holds the subproblems, under the branches last applied.
type relaxation struct {
	m *aggregate.Model
	// zoneOf is indexed by pool. A zone is the pools of one site that no rule's label tells apart.
	zoneOf, siteOfZone []int32
	// vertices bounds those of one box.
	vertices int
	// replicaCost is what one replica costs by itself, at index operator*len(Pools) + pool.
	replicaCost []float64
	// weights is an operator's demand of the one resource that follows the model's, or nil.
	weights []float64

	rows []row
	// rowOf is the row that limits a resource in a pool, at index pool*(Resources+1) + resource;
	// -1 if that limit cannot bind.
	rowOf []int

	fleet   fleet
	queries []query
	blocks  [][]*query // nil for the fleet

	// ceiling is at least the cost of any feasible plan, and scale a typical magnitude of costs.
	ceiling, scale float64
	// work is in units of about a nanosecond.
	work    int64
	scratch scratch
}

func newRelaxation(m *aggregate.Model) *relaxation {
	r := &relaxation{m: m, weights: packingWeights(m)}
	r.addZones()
	r.vertices = max(len(r.siteOfZone), min(mostVertices, int(math.Sqrt(mostTableCells/float64(1+len(m.Streams))))))
	r.addReplicaCosts()
	r.addCeiling()
	r.addCapacityRows()
	r.fleet = newFleet(r)
	r.queries = make([]query, len(m.In.Queries))
	for q := range r.queries {
		r.queries[q] = query{Query: &m.In.Queries[q], streams: m.StreamsOf[q]}
	}
	r.addBlocks()
	for q := range r.queries {
		r.prepare(&r.queries[q])
	}
	return r
}

func (r *relaxation) addZones() {
	m := r.m
	keys, seen := make([][]int32, len(m.Pools)), map[*aggregate.Grouping]bool{}
	// Traffic depends only on sites, so a spread over whole sites says more than any over their parts.
	bySite := slices.ContainsFunc(m.Rules, func(rule aggregate.Rule) bool { return rule.Kind == instance.Spread && r.groupsSites(&rule) })
	for _, rule := range m.Rules {
		if bySite || seen[rule.Grouping] {
			continue
		}
		seen[rule.Grouping] = true
		nodes := map[int32]int32{}
		for p, group := range rule.Group {
			nodes[group] += m.Pools[p].Nodes
		}
		for p, group := range rule.Group {
			if nodes[group] == 1 {
				group = aggregate.OwnNode
			}
			keys[p] = append(keys[p], group)
		}
	}
	r.zoneOf = make([]int32, len(m.Pools))
	for p, pool := range m.Pools {
		first := 0
		for m.Pools[first].Site != pool.Site || !slices.Equal(keys[first], keys[p]) {
			first++
		}
		if r.zoneOf[p] = r.zoneOf[first]; first == p {
			r.zoneOf[p] = int32(len(r.siteOfZone))
			r.siteOfZone = append(r.siteOfZone, pool.Site)
		}
	}
}

// groupsSites reports whether a rule has several groups, and each site lies within one.
func (r *relaxation) groupsSites(rule *aggregate.Rule) bool {
	groupOf := make([]int32, len(r.m.Sites))
	for p, pool := range r.m.Pools {
		groupOf[pool.Site] = rule.Group[p]
	}
	for p, pool := range r.m.Pools {
		if groupOf[pool.Site] != rule.Group[p] {
			return false
		}
	}
	return !rule.ByNode && rule.Counted > 1
}

// addReplicaCosts adds to a replica's cost what it is sure to pay for moving, and for reading
// from the nearest place that a sender could be in.
func (r *relaxation) addReplicaCosts() {
	m, pools := r.m, len(r.m.Pools)
	r.replicaCost = make([]float64, 0, len(m.Operators)*pools)
	for op, o := range m.Operators {
		r.replicaCost = append(r.replicaCost, o.Cost...)
		if moveCost := m.In.Operators[op].MoveCost; moveCost > 0 && o.Housed == o.Replicas {
			for _, pool := range o.Pools {
				if !slices.ContainsFunc(o.Homes, func(home aggregate.Count) bool { return m.PoolOf(home.At) == pool }) {
					r.replicaCost[op*pools+int(pool)] += moveCost
				}
			}
		}
	}
	for _, s := range m.Streams {
		if s.Pairing != aggregate.Nearest || m.In.Operators[s.From].Optional {
			continue
		}
		for _, to := range m.Operators[s.To].Pools {
			least := math.Inf(1)
			for _, from := range m.Operators[s.From].Pools {
				least = min(least, r.costBetween(m.Pools[from].Site, m.Pools[to].Site))
			}
			if !math.IsInf(least, 1) {
				r.replicaCost[int(s.To)*pools+int(to)] += least * s.Rate / float64(m.Operators[s.To].Replicas)
			}
		}
	}
}

// costBetween returns the least cost per unit of rate from one site to another, or to itself.
func (r *relaxation) costBetween(from, to int32) float64 {
	if from == to {
		return 0
	}
	return r.m.Cost[int(from)*len(r.m.Sites)+int(to)]
}

func (r *relaxation) addCeiling() {
	m, dearest := r.m, 0.0
	add := func(amount float64) {
		r.ceiling += max(0, amount)
		r.scale += math.Abs(amount)
	}
	for _, cost := range m.Cost {
		if !math.IsInf(cost, 1) {
			dearest = max(dearest, cost)
		}
	}
	for _, s := range m.Streams {
		add(dearest * s.Rate)
	}
	for op, o := range m.Operators {
		for _, pool := range o.Pools {
			add(r.replicaCost[op*len(m.Pools)+int(pool)] * float64(o.Replicas))
		}
	}
	for _, kind := range m.Kinds {
		add(kind.Rent * float64(min(len(kind.Nodes), m.In.Replicas())))
	}
	for i := range m.Rules {
		if rule := &m.Rules[i]; !rule.Hard() {
			add(leastPenalty(rule, rule.Replicas+rule.MaxSkew))
		}
	}
	add(m.In.TotalValue)
	r.scale = cmp.Or(r.scale, 1)
}

// forbidding returns a cost that no solution would pay.
func (r *relaxation) forbidding() float64 { return 10 * r.scale }

func (r *relaxation) addCapacityRows() {
	m, resources := r.m, r.m.Resources+1
	most := make([]float64, len(m.Pools)*resources)
	for op, o := range m.Operators {
		for _, pool := range o.Pools {
			for resource := range resources {
				most[int(pool)*resources+resource] += float64(o.Replicas) * r.demand(int32(op), pool, resource)
			}
		}
	}
	r.rowOf = slices.Repeat([]int{-1}, len(most))
	for cell, load := range most {
		free := 0.0
		for _, k := range m.Pools[cell/resources].Kinds {
			if kind := &m.Kinds[k]; kind.Rent == 0 && load > 0 {
				free += r.capacity(k, cell%resources) * float64(len(kind.Nodes))
			}
		}
		if load > free {
			r.rowOf[cell] = len(r.rows)
			r.rows = append(r.rows, row{scale: 1 / load, ceiling: r.forbidding() / min(1, load)})
		}
	}
}

// rowsOf returns a pool's row for each resource.
func (r *relaxation) rowsOf(pool int32) []int {
	return r.rowOf[int(pool)*(r.m.Resources+1):][:r.m.Resources+1]
}

func (r *relaxation) demand(op, pool int32, resource int) float64 {
	switch {
	case resource < r.m.Resources:
		return r.m.Demand(op, pool)[resource]
	case r.weights == nil:
		return 0
	}
	return r.weights[op]
}

func (r *relaxation) capacity(k int32, resource int) float64 {
	const full = 1 + 1e-12 // weights such as 1/3 may sum to more than 1
	kind := &r.m.Kinds[k]
	if resource < r.m.Resources {
		return kind.Capacity[resource]
	}
	for op, weight := range r.weights {
		if weight > 0 && r.m.Operators[op].Allows(kind.Pool) && aggregate.Fits(r.m.Demand(int32(op), kind.Pool), kind.Capacity) {
			return full
		}
	}
	return 0
}

// addBlocks gives the largest queries a block each, and deals the others to a few more.
func (r *relaxation) addBlocks() {
	order := make([]*query, len(r.queries))
	for i := range r.queries {
		q := &r.queries[i]
		for _, o := range r.m.Operators[q.Operators.First:q.Operators.End] {
			q.size += o.Size * float64(o.Replicas)
		}
		order[i] = q
	}
	slices.SortStableFunc(order, func(a, b *query) int { return cmp.Compare(b.size, a.size) })
	r.blocks = [][]*query{fleetBlock: nil}
	shared, dealt, operators := make([][]*query, sharedBlocks), 0, 0
	for _, q := range order {
		if len(r.blocks) <= ownBlocks && operators+q.Operators.Len() <= mostBranchedOperators {
			q.block = len(r.blocks)
			r.blocks = append(r.blocks, []*query{q})
			operators += q.Operators.Len()
		} else {
			shared[dealt%sharedBlocks] = append(shared[dealt%sharedBlocks], q)
			dealt++
		}
	}
	for _, block := range shared[:min(dealt, sharedBlocks)] {
		slices.SortFunc(block, func(a, b *query) int { return cmp.Compare(a.Operators.First, b.Operators.First) })
		r.blocks = append(r.blocks, block)
	}
}

// price solves every block at some prices. It returns their columns, and the Lagrangian bound.
func (r *relaxation) price(prices []float64) (columns []*column, bound float64) {
	// margin is the share of the terms' magnitudes that covers the rounding of their sum.
	const margin = 1e-12
	for b, queries := range r.blocks {
		c := &column{block: b, usage: make([]float64, len(r.rows))}
		if b == fleetBlock {
			r.fleet.solve(prices, c)
		}
		for _, q := range queries {
			r.addToColumn(q, r.solveQuery(q, prices), prices, c)
		}
		bound += c.cost - margin*math.Abs(c.cost)
		for i, usage := range c.usage {
			bound += prices[i] * (usage - margin*math.Abs(usage))
		}
		columns = append(columns, c)
	}
	return columns, bound
}

// unitRents returns prices that charge all rent to one resource, at the best rate in each pool.
func (r *relaxation) unitRents(resource int) []float64 {
	prices := make([]float64, len(r.rows))
	for p, pool := range r.m.Pools {
		i := r.rowsOf(int32(p))[resource]
		if i < 0 {
			continue
		}
		prices[i] = r.rows[i].ceiling
		for _, k := range pool.Kinds {
			if capacity := r.fleet.capacity[k][resource]; capacity > 0 {
				prices[i] = min(prices[i], r.m.Kinds[k].Rent/capacity)
			}
		}
	}
	return prices
}

// Share is a number of an operator's replicas in a pool.
type Share struct{ Operator, Pool, Replicas int32 }

// round places one query after another at its best for some prices, but away from the pools that
// those before it have filled.
func (r *relaxation) round(prices []float64) (shares []Share) {
	// tieBreak is the share of a typical price by which a fuller pool is dearer.
	const tieBreak = 1e-6
	m, usage := r.m, &column{usage: make([]float64, len(r.rows))}
	supply, adjusted := make([]float64, len(r.rows)), slices.Clone(prices)
	for k, kind := range m.Kinds {
		for resource, i := range r.rowsOf(kind.Pool) {
			if i >= 0 {
				supply[i] += r.fleet.capacity[k][resource] * float64(len(kind.Nodes))
			}
		}
	}
	for i := range r.queries {
		for i, row := range r.rows {
			if supply[i] > 0 && usage.usage[i] >= supply[i] {
				adjusted[i] = row.ceiling
			} else if supply[i] > 0 {
				adjusted[i] = prices[i] + tieBreak*r.scale*row.scale*usage.usage[i]/supply[i]
			}
		}
		q := &r.queries[i]
		picks := r.solveQuery(q, adjusted)
		r.addToColumn(q, picks, adjusted, usage)
		for j, pick := range picks {
			op := q.Operators.First + int32(j)
			for zone, share := range r.sharesOf(q, j, pick) {
				if share > 0 {
					replicas := int32(math.Round(share * float64(m.Operators[op].Replicas)))
					shares = append(shares, Share{op, r.cheapestPool(op, int32(zone), adjusted), replicas})
				}
			}
		}
	}
	return shares
}

// none is no index.
const none = instance.None
