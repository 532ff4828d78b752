package graph

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// Compiled is an instance as a Problem. Loads, rates and distances are rescaled to be near 1, and costs
// that no choice changes are left out.
type Compiled struct {
	Problem
	in *instance.Instance
	// costUnit is the instance's cost for a cost of 1 here.
	costUnit float64
}

// Compile translates an instance. ok is false if some operator has no node to go to.
func Compile(j *job.Job, in *instance.Instance) (c *Compiled, ok bool) {
	c = &Compiled{Problem: Problem{&Graph{Start: make([]int32, in.Replicas()+1)}, &Target{}}, in: in}
	if len(in.Nodes) == 0 {
		return c, false
	}
	rateUnit := 0.0
	for i := range in.Streams {
		rateUnit += in.Streams[i].Rate / float64(len(in.Streams))
	}
	rateUnit = powerOfTwo(rateUnit)
	c.Network, c.costUnit = compileNetwork(in.Network)
	c.costUnit *= rateUnit
	j.Each(2, func(_ *job.Job, task int) {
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
func (c *Compiled) relevantResources() (kept []resource) {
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
func (c *Compiled) addResources() {
	in, kept, n := c.in, c.relevantResources(), float64(c.Order())
	c.Resources = max(len(kept), 1)
	c.Load = slices.Repeat([]float64{1}, int(c.Order())*c.Resources)
	c.Capacity = slices.Repeat([]float64{2 * n}, int(c.Bins())*c.Resources)
	price, priced := make([]float64, len(c.Capacity)), false
	for i, r := range kept {
		unit := r.total / n
		for v, op := range in.OperatorOf {
			c.Load[v*c.Resources+i] = r.demand[op] / unit
		}
		for b := range in.Nodes {
			at, from := b*c.Resources+i, b*len(in.Resources)+r.index
			// The margin covers the rounding of sums, within what the evaluator allows.
			c.Capacity[at] = min(in.Capacity[from]/unit, 2*n)*(1+instance.Tolerance/2) + Tolerance/10
			price[at] = (in.Price[from] - in.Price[r.index]) * unit / c.costUnit
			priced = priced || price[at] != 0
		}
	}
	if priced {
		c.Price = price
	}
}

// addDomains also keeps a vertex from the bins that have none of a resource that it needs, so that
// coarsening keeps such vertices apart from the rest.
func (c *Compiled) addDomains() {
	const none = Tolerance
	var lacking []int // resources that some bin has none of
	for r := range min(c.Resources, 64) {
		for b := range c.Bins() {
			if c.CapacityOf(b)[r] < none {
				lacking = append(lacking, r)
				break
			}
		}
	}
	type kind struct {
		domain int32
		needs  uint64 // a bit for each lacking resource
	}
	known, table, domain := map[kind]int32{{}: 0}, NewDomainTable(c.Bins()), make([]int32, c.Order())
	last := kind{domain: -1}
	for v := range c.Order() {
		allowed := c.in.Operator(v).Domain
		k := kind{domain: allowed.ID}
		for _, r := range lacking {
			if c.LoadOf(v)[r] > 0 {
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
			set := NewBitset(c.Bins())
			for _, b := range allowed.Nodes {
				if !slices.ContainsFunc(lacking, func(r int) bool { return k.needs>>r&1 != 0 && c.CapacityOf(b)[r] < none }) {
					set.Add(b)
				}
			}
			if slices.Max(set) == 0 { // it fits nowhere, which the score will show
				set.Add(allowed.Nodes[0])
			}
			id = table.Intern(set)
			known[k] = id
		}
		domain[v] = id
	}
	if len(table.Sets) > 1 {
		c.Domain, c.Domains = domain, table.Sets
	}
}
