package multilevel

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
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
func (j *job) compile(in *instance.Instance) (c *compiler, ok bool) {
	c = &compiler{problem: problem{&graph{start: make([]int32, in.Replicas()+1)}, &target{}}, in: in}
	if len(in.Nodes) == 0 {
		return c, false
	}
	rateUnit := 0.0
	for i := range in.Streams {
		rateUnit += in.Streams[i].Rate / float64(len(in.Streams))
	}
	rateUnit = powerOfTwo(rateUnit)
	c.network, c.costUnit = compileNetwork(in.Network)
	c.costUnit *= rateUnit
	j.each(2, func(_ *job, task int) {
		if task == 0 {
			c.addArcs(rateUnit)
			return
		}
		for i := range in.Operators {
			if len(in.Operators[i].Domain.Nodes) == 0 {
				return
			}
		}
		c.addResources()
		c.addDomains()
		c.addBiases()
		ok = true
	})
	return c, ok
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
	last := kind{domain: -1}
	for v := range c.order() {
		allowed := c.in.Operator(v).Domain
		k := kind{domain: allowed.ID}
		for _, r := range lacking {
			if c.loadOf(v)[r] > 0 {
				k.needs |= 1 << r
			}
		}
		if k == last {
			domain[v] = domain[v-1]
			continue
		}
		last = k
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
