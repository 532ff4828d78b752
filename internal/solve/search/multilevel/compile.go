package multilevel

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// A compiler turns an instance into a problem whose vertices are its replicas and whose bins are its
// nodes. Loads, rates and distances are rescaled to be near 1, and costs that no choice changes are left out.
type compiler struct {
	problem
	in *instance.Instance
	// costUnit is the instance's cost for a cost of 1 here.
	costUnit float64
}

// compile returns false if some operator has no node to go to.
func compile(in *instance.Instance) (problem, bool) {
	c, ok := newCompiler(in)
	return c.problem, ok
}

func newCompiler(in *instance.Instance) (c compiler, ok bool) {
	c = compiler{problem: problem{&graph{}, &target{}}, in: in}
	if len(in.Nodes) == 0 || slices.ContainsFunc(in.Operators, func(op instance.Operator) bool { return len(op.Domain.Nodes) == 0 }) {
		return c, false
	}
	c.network, c.costUnit = compileNetwork(in.Network)
	c.costUnit *= c.addArcs()
	c.addResources()
	c.addDomains()
	c.addBiases()
	return c, true
}

// widestShuffle is the most replicas at the narrower end of a shuffle that is expanded to all its pairs.
// Of a wider one, each replica at the wider end gets sampledPeers edges.
const widestShuffle, sampledPeers = 64, 8

func isWide(in *instance.Instance, s *instance.Stream) bool {
	return !s.Forward && min(in.Operators[s.From].Replicas.Len(), in.Operators[s.To].Replicas.Len()) > widestShuffle
}

// peers returns the replicas that a stream joins to one at either of its ends, and the rate of each pair.
// The sample of a wide shuffle is the same from both ends.
func (c *compiler) peers(s *instance.Stream, replica int32, buffer []int32) ([]int32, float64) {
	span := c.in.Peers(s, replica)
	if !isWide(c.in, s) {
		for u := span.First; u < span.End; u++ {
			buffer = append(buffer, u)
		}
		return buffer, s.Rate
	}
	own := c.in.Operator(replica).Replicas
	narrow, index := int32(min(own.Len(), span.Len())), replica-own.First
	wider := own.Len() > span.Len() || own.Len() == span.Len() && c.in.OperatorOf[replica] == s.From
	for k := range int32(sampledPeers) {
		offset := k * k // distinct, and less than narrow
		if wider {
			buffer = append(buffer, span.First+(index+offset)%narrow)
			continue
		}
		for u := span.First + (index+narrow-offset)%narrow; u < span.End; u += narrow {
			buffer = append(buffer, u)
		}
	}
	return buffer, s.Rate * float64(narrow) / sampledPeers
}

// addArcs builds the edges, merging those of one pair, and returns the rate for a weight of 1.
func (c *compiler) addArcs() (unit float64) {
	in, n := c.in, int32(c.in.Replicas())
	for i := range in.Streams {
		unit += in.Streams[i].Rate / float64(len(in.Streams))
	}
	unit = powerOfTwo(unit)
	c.start, c.arcs = make([]int32, 1, n+1), make([]arc, 0, 2*len(in.Streams))
	slot := filled(n, -1) // where the arc to a vertex was last written
	var peers []int32
	for v := range n {
		for _, id := range in.StreamsOf(in.OperatorOf[v]) {
			s, rate := &in.Streams[id], 0.0
			peers, rate = c.peers(s, v, peers[:0])
			weight := float32(rate / unit)
			if weight == 0 {
				continue
			}
			out := weight
			if s.From != in.OperatorOf[v] {
				out = -weight
			}
			for _, u := range peers {
				if slot[u] < c.start[v] {
					slot[u], c.arcs = int32(len(c.arcs)), append(c.arcs, arc{to: u})
					if c.drifts != nil {
						c.skew = append(c.skew, 0)
					}
				}
				c.arcs[slot[u]].weight += weight
				if c.drifts != nil {
					c.skew[slot[u]] += out
				}
			}
		}
		c.start = append(c.start, int32(len(c.arcs)))
	}
	return unit
}

// powerOfTwo returns a unit near x, or 1 if x is 0. Dividing by it is exact, so equal gains stay equal.
func powerOfTwo(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Ldexp(1, math.Ilogb(x*0.75)+1)
}

// A resource is one of the instance's, with each operator's largest demand for it.
type resource struct {
	index  int
	demand []float64
	total  float64
}

// relevantResources leaves out those that cannot run short and have one price everywhere.
func (c *compiler) relevantResources() (kept []resource) {
	in := c.in
	for index := range in.Resources {
		r := resource{index: index, demand: make([]float64, len(in.Operators))}
		for i := range in.Operators {
			op := &in.Operators[i]
			_, r.demand[i] = op.Demand[index].Range(op.Domain)
			r.total += r.demand[i] * float64(op.Replicas.Len())
		}
		for at := index; at < len(in.Capacity) && r.total > 0; at += len(in.Resources) {
			if in.Capacity[at] < r.total || in.Price[at] != in.Price[index] {
				kept = append(kept, r)
				break
			}
		}
	}
	return kept
}

// addResources sets loads, capacities and prices. If no resource matters there is one that never runs short.
func (c *compiler) addResources() {
	in, kept, n := c.in, c.relevantResources(), float64(c.order())
	c.resources = max(len(kept), 1)
	c.load = slices.Repeat([]float64{1}, int(c.order())*c.resources)
	c.capacity = slices.Repeat([]float64{2 * n}, int(c.bins())*c.resources)
	price, priced := make([]float64, len(c.capacity)), false
	for i, r := range kept {
		unit := r.total / n
		for v, op := range in.OperatorOf {
			c.load[v*c.resources+i] = r.demand[op] / unit
		}
		for b := range in.Nodes {
			at, from := b*c.resources+i, b*len(in.Resources)+r.index
			// The margin covers the rounding of sums, within what the evaluator allows.
			c.capacity[at] = min(in.Capacity[from]/unit, 2*n)*(1+instance.Tolerance/2) + tolerance/10
			price[at] = (in.Price[from] - in.Price[r.index]) * unit / c.costUnit
			priced = priced || price[at] != 0
		}
	}
	if priced {
		c.price = price
	}
}

// addDomains also keeps a vertex from the bins that have none of a resource that it needs, so that
// coarsening keeps such vertices apart from the rest.
func (c *compiler) addDomains() {
	const none = tolerance
	var lacking []int // resources that some bin has none of
	for r := range min(c.resources, 64) {
		for b := range c.bins() {
			if c.capacityOf(b)[r] < none {
				lacking = append(lacking, r)
				break
			}
		}
	}
	type kind struct {
		domain int32
		needs  uint64 // a bit for each lacking resource
	}
	known, table, domain := map[kind]int32{{}: 0}, newDomainTable(c.bins()), make([]int32, c.order())
	for v := range c.order() {
		allowed := c.in.Operator(v).Domain
		k := kind{domain: allowed.ID}
		for _, r := range lacking {
			if c.loadOf(v)[r] > 0 {
				k.needs |= 1 << r
			}
		}
		id, ok := known[k]
		if !ok {
			set := newBitset(c.bins())
			for _, b := range allowed.Nodes {
				if !slices.ContainsFunc(lacking, func(r int) bool { return k.needs>>r&1 != 0 && c.capacityOf(b)[r] < none }) {
					set.add(b)
				}
			}
			if slices.Max(set) == 0 { // it fits nowhere, which the score will show
				set.add(allowed.Nodes[0])
			}
			id = table.intern(set)
			known[k] = id
		}
		domain[v] = id
	}
	if len(table.sets) > 1 {
		c.domain, c.domains = domain, table.sets
	}
}

// addBiases turns costs and utilities by node, and move costs, into biases.
func (c *compiler) addBiases() {
	in, sums := c.in, newBiasSums(c.graph, c.bins())
	var own []bias
	// The source names the few nodes on which a figure is special; the compiled figure would need a scan of all.
	exceptions := func(source model.Figure, f instance.Figure, sign float64) {
		rest, _ := f.Uniform()
		for name := range source.ByNode {
			if b, ok := in.NodeIndex(name); ok {
				own = append(own, bias{b, sign * (f.On(b) - rest) / c.costUnit})
			}
		}
	}
	for q := range in.Queries {
		for i := range in.Problem.Queries[q].Operators {
			source, op := &in.Problem.Queries[q].Operators[i], &in.Operators[int(in.Queries[q].Operators.First)+i]
			own = own[:0]
			exceptions(source.Cost, op.Cost, 1)
			exceptions(source.Utility, op.Utility, -1)
			for v := op.Replicas.First; v < op.Replicas.End; v++ {
				for _, b := range own {
					sums.add(b.bin, b.cost)
				}
				if home := in.Home[v]; home != instance.None {
					sums.add(home, -op.MoveCost/c.costUnit)
				}
				sums.endVertex()
			}
		}
	}
	sums.dropIfEmpty()
}
