package state

import (
	"github.com/berth-placement/berth/internal/instance"
)

// Tables holds what is derived from an instance once, for any number of states.
type Tables struct {
	In       *instance.Instance
	Features instance.Features

	resources int
	// capacity is the instance's, with room for the rounding of running sums.
	capacity, siteCapacity []float64
	// perDemand is 1 over the mean demand for each resource, and perRate likewise.
	perDemand []float64
	perRate   float64
	rulesOf   [][]int32 // by operator; nil if there are no rules
	termsOf   [][]int32 // by operator; nil if there are no terms
	// timingWork is the work of finding each query's longest path.
	timingWork []int64

	firstLimit [faultKinds]int32
	limits     int32
}

// NewTables prepares an instance.
func NewTables(in *instance.Instance) *Tables {
	t := &Tables{In: in, Features: in.Features(), resources: len(in.Resources), timingWork: make([]int64, len(in.Queries))}
	t.addCapacities()
	rate := 0.0
	for _, s := range in.Streams {
		rate += s.Rate
		from, to := &in.Operators[s.From], &in.Operators[s.To]
		pairs := from.Replicas.Len() + to.Replicas.Len()
		if !s.Forward {
			pairs += min(from.Replicas.Len(), len(in.Nodes), max(16, 2*in.Network.Cliques)) * min(to.Replicas.Len(), len(in.Nodes))
		}
		t.timingWork[from.Query] += 4 + int64(pairs)
	}
	for _, s := range in.StreamTerms {
		from, to := &in.Operators[s.From], &in.Operators[s.To]
		rate += s.Rate / float64(max(from.Replicas.Len(), to.Replicas.Len()))
		t.timingWork[from.Query] += 100 + 20*int64(from.Replicas.Len()+to.Replicas.Len())
	}
	t.perRate = inverseMean(rate, len(in.Streams)+len(in.StreamTerms))
	if len(in.Terms) > 0 {
		t.termsOf = make([][]int32, len(in.Operators))
	}
	for i, term := range in.Terms {
		for _, op := range term.Operators() {
			t.termsOf[op] = append(t.termsOf[op], int32(i))
		}
	}
	if len(in.Rules) > 0 {
		t.rulesOf = make([][]int32, len(in.Operators))
	}
	for i := range in.Rules {
		for _, op := range in.Rules[i].Operators {
			t.rulesOf[op] = append(t.rulesOf[op], int32(i))
		}
	}
	links := 0
	if t.Features.Has(instance.Bandwidths) {
		links = len(in.Network.Links)
	}
	for kind, count := range [faultKinds]int{len(in.Nodes), links, len(in.Queries), len(in.Rules), 1} {
		t.firstLimit[kind] = t.limits
		t.limits += int32(count)
	}
	return t
}

func (t *Tables) addCapacities() {
	in := t.In
	t.perDemand = make([]float64, t.resources)
	totals, users := make([]float64, t.resources), make([]int, t.resources)
	for i := range in.Operators {
		op := &in.Operators[i]
		for r, figure := range op.Demand {
			demand, uniform := figure.Uniform()
			if !uniform && len(op.Domain.Nodes) > 0 {
				demand = figure.On(op.Domain.Nodes[0])
			}
			if op.Weighted() {
				demand += op.Growth.Load[r] * (1/float64(op.Replicas.Len()) - op.Growth.LeastPart)
			}
			if demand > 0 {
				totals[r], users[r] = totals[r]+demand, users[r]+1
			}
		}
	}
	for r := range t.perDemand {
		t.perDemand[r] = inverseMean(totals[r], users[r])
	}
	t.capacity = make([]float64, len(in.Capacity))
	t.siteCapacity = make([]float64, len(in.Network.Sites)*t.resources)
	for cell, capacity := range in.Capacity {
		node, r := cell/t.resources, cell%t.resources
		t.capacity[cell] = loosen(capacity, t.perDemand[r])
		t.siteCapacity[int(in.Network.SiteOf[node])*t.resources+r] += t.capacity[cell]
	}
}

// loosen stays inside the evaluator's tolerance, except that it lets a limit of 0
// hold what rounding leaves of amounts added and taken away again.
func loosen(limit, perAmount float64) float64 {
	if limit == 0 {
		return 1e-11 / perAmount
	}
	return limit * (1 + 0.9*instance.Tolerance)
}

func inverseMean(total float64, count int) float64 {
	if total <= 0 {
		return 1
	}
	return float64(count) / total
}

// RulesOf returns the rules that name an operator.
func (t *Tables) RulesOf(op int32) []int32 {
	if t.rulesOf == nil {
		return nil
	}
	return t.rulesOf[op]
}

// TermsOf returns the places, in Instance.Terms, of the terms that depend on an operator.
func (t *Tables) TermsOf(op int32) []int32 {
	if t.termsOf == nil {
		return nil
	}
	return t.termsOf[op]
}

// PerDemand returns 1 over the mean demand for a resource.
func (t *Tables) PerDemand(resource int) float64 { return t.perDemand[resource] }
