// Package aggregate restates an instance in counts: how many nodes there are of each kind, and
// how many replicas of each operator. The search and the bound on counts both read it.
//
// Nodes are grouped at three levels. A kind holds interchangeable nodes. A pool holds the kinds
// that differ only in capacity and rent, so that an operator costs the same on all of them. A site
// holds the pools that are alike to traffic; it is a clique of the instance's network.
package aggregate

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/symmetry"
)

// Support is what a Model holds. Share keys, weights and over rules single out replicas and nodes,
// which counts cannot do.
var Support = instance.Support{Exact: instance.Core&^(instance.Sharing|instance.OverRules) | instance.SkewPenalties |
	instance.SelfStreams | instance.RescaleStreams | instance.NearestStreams | instance.LocalStreams}

// Model is an instance in counts. Operators and queries keep their indices. It is read-only.
type Model struct {
	In *instance.Instance
	// Resources is the number of resources. Demands and capacities are in units of the largest node.
	Resources int

	Sites []Site
	// Cost and Latency hold between two different nodes, at index from*len(Sites) + to. Both are
	// 0 within a site of one node, and +Inf where no route leads.
	Cost, Latency []float64
	Pools         []Pool
	Kinds         []Kind
	KindOf        []int32 // by node

	Operators []Operator
	Streams   []Stream
	// StreamsOf lists the streams of each query.
	StreamsOf [][]int32
	Rules     []Rule

	// demands has a stride for each operator and for each pool. The latter is 0 if no demand is by node.
	demands                    []float64
	operatorStride, poolStride int
}

// Site is a set of nodes that are equally far from each other, and alike to every other node.
type Site struct {
	// Node is one of the nodes, and Nodes their number.
	Node, Nodes int32
}

// Pool is a set of nodes that differ only in capacity and rent.
type Pool struct {
	Site int32
	// Node is one of the nodes, and Nodes their number.
	Node, Nodes int32
	Kinds       []int32
	// Capacity is that of all the nodes together.
	Capacity []float64
}

// Kind is a set of interchangeable nodes.
type Kind struct {
	Pool  int32
	Nodes []int32
	Rent  float64
	// Capacity is finite, and includes the evaluator's tolerance.
	Capacity []float64
}

// Operator is a number of equal replicas.
type Operator struct {
	Replicas int32
	// Pools lists those with a node that could host a replica.
	Pools []int32
	// Cost is a replica's cost, less its utility, plus the price of its demand, by pool.
	Cost []float64
	// Size is the greatest of its demands.
	Size float64
	// Streams lists each of its streams once.
	Streams, Rules []int32
	// Homes counts its replicas by the node that they are on in the old plan, in order of node.
	Homes []Count
	// Housed is the sum of the Homes.
	Housed int32
}

// Count is a number of replicas in a node or a pool.
type Count struct{ At, Replicas int32 }

// Demand returns what a replica takes of each resource in a pool.
func (m *Model) Demand(op, pool int32) []float64 {
	return m.demands[int(op)*m.operatorStride+int(pool)*m.poolStride:][:m.Resources]
}

// Allows reports whether an operator may use a pool.
func (o *Operator) Allows(pool int32) bool { return !math.IsInf(o.Cost[pool], 1) }

// Fits reports whether a demand is within a capacity.
func Fits(demand, capacity []float64) bool {
	for r, amount := range demand {
		if amount > capacity[r] {
			return false
		}
	}
	return true
}

// Copies returns how many times a demand fits in a capacity, up to a limit.
func Copies(demand, capacity []float64, limit int32) int32 {
	most := float64(limit)
	for r, amount := range demand {
		if amount > 0 {
			most = min(most, capacity[r]/amount)
		}
	}
	return int32(max(0, most))
}

// Limits on a model's size. Past them too little is interchangeable for counts to pay.
const (
	mostPools = 64
	// mostCells bounds the tables over pairs of pools that the bound keeps for each operator and stream.
	mostCells = 8 << 20
)

// Pools returns an instance's pools, and whether it has a model. It has none if it has a feature
// that Support lacks, or if its nodes fall in too many pools.
func Pools(in *instance.Instance) (pools symmetry.Classes, modelled bool) {
	if in.Network.Cliques > mostPools || len(in.Nodes) == 0 || len(in.Operators) == 0 || !Support.Admits(in) {
		return pools, false
	}
	pools = symmetry.Pools(in)
	return pools, pools.Count <= mostPools && pools.Count*pools.Count*(len(in.Operators)+len(in.Streams)) <= mostCells
}

// New returns an instance's model, or nil if it has none.
func New(in *instance.Instance) *Model {
	pools, modelled := Pools(in)
	if !modelled {
		return nil
	}
	m := &Model{In: in, Resources: len(in.Resources)}
	m.addNodes(pools)
	m.addNetwork()
	m.addOperators()
	m.normalise()
	m.addHomes()
	m.addStreams()
	m.addRules()
	return m
}

func (m *Model) addNodes(pools symmetry.Classes) {
	in, siteOf := m.In, map[int32]int32{}
	for _, nodes := range pools.Members() {
		clique := in.Network.CliqueOf[nodes[0]]
		site, known := siteOf[clique]
		if !known {
			site = int32(len(m.Sites))
			siteOf[clique] = site
			m.Sites = append(m.Sites, Site{Node: nodes[0]})
		}
		m.Sites[site].Nodes += int32(len(nodes))
		m.Pools = append(m.Pools, Pool{Site: site, Node: nodes[0], Nodes: int32(len(nodes)), Capacity: make([]float64, m.Resources)})
	}
	kinds := symmetry.Kinds(in, pools)
	m.KindOf = kinds.Of
	for kind, nodes := range kinds.Members() {
		pool := pools.Of[nodes[0]]
		capacity := slices.Clone(in.Capacity[int(nodes[0])*m.Resources:][:m.Resources])
		m.Kinds = append(m.Kinds, Kind{Pool: pool, Nodes: nodes, Rent: in.Nodes[nodes[0]].FixedCost, Capacity: capacity})
		m.Pools[pool].Kinds = append(m.Pools[pool].Kinds, int32(kind))
	}
}

func (m *Model) addNetwork() {
	network := m.In.Network
	for _, from := range m.Sites {
		for _, to := range m.Sites {
			other := to.Node
			if from == to && from.Nodes > 1 {
				other += 1 + int32(slices.Index(network.CliqueOf[other+1:], network.CliqueOf[other]))
			}
			m.Cost = append(m.Cost, network.Cost(from.Node, other))
			m.Latency = append(m.Latency, network.Latency(from.Node, other))
		}
	}
}

// Within returns the cost per unit of rate between two nodes of a site.
func (m *Model) Within(site int32) float64 { return m.Cost[int(site)*(len(m.Sites)+1)] }

func (m *Model) addOperators() {
	in, pools := m.In, len(m.Pools)
	byNode := func(f instance.Figure) bool {
		_, uniform := f.Uniform()
		return !uniform
	}
	if m.operatorStride = m.Resources; slices.ContainsFunc(in.Operators, func(op instance.Operator) bool { return slices.ContainsFunc(op.Demand, byNode) }) {
		m.operatorStride, m.poolStride = pools*m.Resources, m.Resources
	}
	m.Operators, m.demands = make([]Operator, len(in.Operators)), make([]float64, len(in.Operators)*m.operatorStride)
	costs, allowed := make([]float64, pools*len(in.Operators)), make([]int32, pools*len(in.Operators))
	for i := range in.Operators {
		op, o := &in.Operators[i], &m.Operators[i]
		o.Replicas, o.Cost, o.Pools = int32(op.Replicas.Len()), costs[i*pools:][:pools], allowed[i*pools:][:0]
		for p, pool := range m.Pools {
			fits := func(kind int32) bool { return in.FitsAlone(op, m.Kinds[kind].Nodes[0]) }
			if !op.Domain.Has(pool.Node) || !slices.ContainsFunc(pool.Kinds, fits) {
				o.Cost[p] = math.Inf(1)
				continue
			}
			o.Cost[p] = op.Cost.On(pool.Node) - op.Utility.On(pool.Node) + in.PriceOn(op, pool.Node)
			o.Pools = append(o.Pools, int32(p))
			for r, demand := range op.Demand {
				m.Demand(int32(i), int32(p))[r] = demand.On(pool.Node)
			}
		}
	}
}

func (m *Model) addHomes() {
	var nodes []int32
	for i := range m.Operators {
		o, replicas := &m.Operators[i], m.In.Operators[i].Replicas
		nodes = append(nodes[:0], m.In.Home[replicas.First:replicas.End]...)
		slices.Sort(nodes)
		for _, node := range nodes {
			if node == instance.None {
				continue
			}
			if len(o.Homes) == 0 || o.Homes[len(o.Homes)-1].At != node {
				o.Homes = append(o.Homes, Count{At: node})
			}
			o.Homes[len(o.Homes)-1].Replicas++
			o.Housed++
		}
	}
}

// PoolOf returns a node's pool.
func (m *Model) PoolOf(node int32) int32 { return m.Kinds[m.KindOf[node]].Pool }

// Mandatory reports whether an operator runs in every plan.
func (m *Model) Mandatory(op int32) bool {
	o := &m.In.Operators[op]
	return !o.Optional && !m.In.Queries[o.Query].Optional
}
