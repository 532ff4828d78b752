package counts

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

const none = instance.None

// problem is a model with the tables that all workers read.
type problem struct {
	*aggregate.Model
	// ends lists, by operator, its streams as it sees them.
	ends [][]end
	// poolHomes is each operator's Homes by pool, and homeCount the replicas at home on each node.
	poolHomes [][]aggregate.Count
	homeCount []int32
	// anonymous says, by operator, that it costs the same and breaks the same on all nodes of a pool.
	anonymous []bool
	// bySize lists the operators, those with the largest replicas first.
	bySize []int32
	// fleets gives each pool's rent as a function of its load.
	fleets []*fleet
	// scarcity is each resource's total demand over that of the most demanded.
	scarcity []float64

	// meanSize and meanRate are those of a replica, and meanCost about what moving one can change.
	meanSize, meanRate, meanCost float64
	// hasChoice says that some operator has several pools or may not run; hasRent, that some node has
	// rent; hasHomes, that some replica has a home.
	hasChoice, hasRent, hasHomes bool
	// hasCatalogue says that some pool has several kinds to rent, so that its rent is only an estimate.
	hasCatalogue bool
	// nodeCosts says that some cost other than rent depends on which node of a pool a replica is on.
	nodeCosts bool
	// routed says that traffic can break a bandwidth or lack a route; slowSites, that it takes time within a site.
	routed, slowSites bool
	// hasLimits says that there may be hard limits other than capacities.
	hasLimits bool
	// fewMoves says that the limit on moves can bind.
	fewMoves         bool
	mandatoryQueries int
	// moveWork is the work of a move, beyond that of its streams and rules.
	moveWork int64
}

// end is a stream as one of its operators sees it.
type end struct {
	stream, other int32
	pairing       aggregate.Pairing
	sends         bool
	rate          float64
	// share and otherShare are the parts of the rate that one replica of either end carries.
	share, otherShare float64
}

func newProblem(m *aggregate.Model) *problem {
	p := &problem{Model: m, ends: make([][]end, len(m.Operators)), anonymous: make([]bool, len(m.Operators))}
	p.routed = m.In.Network.Limited || m.In.Network.Split
	for site := range m.Sites {
		p.slowSites = p.slowSites || m.Latency[site*(len(m.Sites)+1)] > 0
	}
	p.hasRent = slices.ContainsFunc(m.Kinds, func(kind aggregate.Kind) bool { return kind.Rent > 0 })
	features := m.In.Features()
	p.fewMoves = features.Has(instance.MoveLimit)
	p.hasLimits = p.routed || features.Has(instance.GroupRules|instance.LatencyLimits|instance.MoveLimit)
	// A move is slower as the tables outgrow the cache.
	const cachedMove, uncachedMove, operatorsPerUnit = 90, 300, 100
	p.moveWork = int64(min(uncachedMove, cachedMove+len(m.Operators)/operatorsPerUnit))
	for i := range m.In.Queries {
		if !m.In.Queries[i].Optional {
			p.mandatoryQueries++
		}
	}
	p.addHomes()
	ends := make([]end, 0, 2*len(m.Streams))
	for op := range int32(len(m.Operators)) {
		o, first := &m.Operators[op], len(ends)
		for _, id := range o.Streams {
			s := &m.Streams[id]
			other := s.Other(op)
			ends = append(ends, end{id, other, s.Pairing, s.From == op, s.Rate, 1 / float64(o.Replicas), 1 / float64(m.Operators[other].Replicas)})
		}
		p.ends[op] = ends[first:]
		p.inspect(op)
	}
	p.addScales()
	p.addFleets()
	return p
}

func (p *problem) addHomes() {
	p.poolHomes, p.homeCount = make([][]aggregate.Count, len(p.Operators)), make([]int32, len(p.In.Nodes))
	byPool := make([]int32, len(p.Pools))
	for op, o := range p.Operators {
		for _, home := range o.Homes {
			p.hasHomes = true
			p.homeCount[home.At] += home.Replicas
			byPool[p.PoolOf(home.At)] += home.Replicas
		}
		for pool := 0; o.Housed > 0 && pool < len(byPool); pool++ {
			if byPool[pool] > 0 {
				p.poolHomes[op] = append(p.poolHomes[op], aggregate.Count{At: int32(pool), Replicas: byPool[pool]})
				byPool[pool] = 0
			}
		}
	}
}

// inspect notes what can tell the nodes of a pool apart for an operator.
func (p *problem) inspect(op int32) {
	o, spec := &p.Operators[op], &p.In.Operators[op]
	paysWithin := len(o.Streams) > 0 && slices.ContainsFunc(o.Pools, func(pool int32) bool { return p.Within(p.Pools[pool].Site) > 0 })
	waitsWithin := len(o.Streams) > 0 && p.slowSites && p.In.Queries[spec.Query].HasLatencyLimit()
	p.anonymous[op] = !paysWithin && !waitsWithin && o.Housed == 0
	p.nodeCosts = p.nodeCosts || paysWithin || o.Housed > 0 && spec.MoveCost > 0
	for _, id := range o.Rules {
		if rule := &p.Rules[id]; rule.ByNode {
			p.anonymous[op] = false
			p.nodeCosts = p.nodeCosts || !rule.Hard()
		}
	}
	p.hasChoice = p.hasChoice || len(o.Pools) > 1 || !p.Mandatory(op)
}

func (p *problem) addScales() {
	p.scarcity = make([]float64, p.Resources)
	dearest, replicas := 0.0, float64(p.In.Replicas())
	for _, cost := range p.Cost {
		if !math.IsInf(cost, 1) {
			dearest = max(dearest, cost)
		}
	}
	for _, s := range p.Streams {
		p.meanRate += s.Rate / replicas
	}
	p.meanCost = p.meanRate * dearest
	for op := range int32(len(p.Operators)) {
		o := &p.Operators[op]
		least, most := math.Inf(1), math.Inf(-1)
		for _, pool := range o.Pools {
			least, most = min(least, o.Cost[pool]), max(most, o.Cost[pool])
		}
		p.meanCost += (max(0, most-least) + p.In.Operators[op].MoveCost) * float64(o.Replicas) / replicas
		p.meanSize += o.Size * float64(o.Replicas) / replicas
		if len(o.Pools) > 0 {
			addScaled(p.scarcity, p.Demand(op, o.Pools[0]), float64(o.Replicas))
		}
		p.bySize = append(p.bySize, op)
	}
	for i := range p.Rules {
		if rule := &p.Rules[i]; !rule.Hard() {
			p.meanCost += (rule.Penalty + rule.SkewPenalty*float64(rule.Replicas)) / replicas
		}
	}
	p.meanSize, p.meanRate, p.meanCost = cmp.Or(p.meanSize, 1), cmp.Or(p.meanRate, 1), cmp.Or(p.meanCost, 1)
	if len(p.scarcity) > 0 {
		most := cmp.Or(slices.Max(p.scarcity), 1)
		for r := range p.scarcity {
			p.scarcity[r] /= most
		}
	}
	sizes := make([]float64, len(p.Operators))
	for op, o := range p.Operators {
		if len(o.Pools) > 0 {
			for r, demand := range p.Demand(int32(op), o.Pools[0]) {
				sizes[op] += demand * p.scarcity[r] * p.scarcity[r]
			}
		}
	}
	slices.SortFunc(p.bySize, func(a, b int32) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
}

func (p *problem) addFleets() {
	const stages = 12 // a pool may get any part of what it could
	for pool := range int32(len(p.Pools)) {
		demand := make([]float64, p.Resources)
		for op := range int32(len(p.Operators)) {
			if o := &p.Operators[op]; o.Allows(pool) {
				addScaled(demand, p.Demand(op, pool), float64(o.Replicas))
			}
		}
		p.fleets = append(p.fleets, newFleet(p.Model, pool, demand, stages, func(kind int32) float64 { return p.Kinds[kind].Rent }))
		p.hasCatalogue = p.hasCatalogue || len(p.fleets[pool].tails) > 0
	}
}

func addScaled(sums, amounts []float64, factor float64) {
	for i, amount := range amounts {
		sums[i] += amount * factor
	}
}
