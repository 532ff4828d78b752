// Package supply describes what earlier cells of a market have left for the next one.
package supply

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Supply is the cluster as one cell meets it. Nothing in it depends on that cell's bids, or on
// those of later cells. It travels as JSON.
type Supply struct {
	// Taken is the load that the cell cannot have, and Price the learned price of a unit, on
	// top of the node's own. Both are indexed like Instance.Capacity.
	Taken []float64 `json:"taken"`
	Price []float64 `json:"price"`
	// Held is the part of Taken that is only kept for tenants still to come; nil if there is none.
	Held []float64 `json:"held,omitzero"`
	// LinkLoad is the rate that crosses each link already, if links are limited.
	LinkLoad []float64 `json:"link_load,omitzero"`
	// Rented says of each node whether an earlier cell has paid its fixed cost.
	Rented []bool `json:"rented"`
	// Shared gives, by an operator's name and a node, the demand for each resource that runs
	// there already under the operator's share key.
	Shared map[string]map[int32][]float64 `json:"shared,omitempty"`
	// Barred is 1, by an operator's name and a node, where a rule across tenants now forbids it.
	Barred map[string][]float64 `json:"barred,omitempty"`
	// Surcharge is what a replica of a running operator pays on each node, on top of the prices.
	Surcharge map[string][]float64 `json:"surcharge,omitempty"`
	// Effort is the work, of about a millisecond a unit, after which a tenant that is alone takes the best
	// choice that it has found.
	Effort int `json:"effort"`
	// Pool numbers the sets of nodes that have the same learned prices. It is nil once the market
	// has seen enough bids to learn from.
	Pool []int32 `json:"pool,omitzero"`
}

// Apply returns an instance with the room, the prices and the fixed costs that are left. Its
// rules' expressions still see the cluster as it is. A nil Supply changes nothing.
func (s *Supply) Apply(in *instance.Instance) *instance.Instance {
	if s == nil {
		return in
	}
	left := *in
	left.Nodes, left.Operators = slices.Clone(in.Nodes), slices.Clone(in.Operators)
	left.Capacity, left.Price = slices.Clone(in.Capacity), slices.Clone(in.Price)
	for i, capacity := range in.Capacity {
		left.Capacity[i] = remainder(capacity, s.Taken[i])
		left.Price[i] += s.Price[i]
	}
	for node, rented := range s.Rented {
		if rented {
			left.Nodes[node].FixedCost = 0
		}
	}
	if s.LinkLoad != nil {
		left.Network = new(*in.Network)
		left.Network.Links = slices.Clone(in.Network.Links)
		for i, link := range in.Network.Links {
			left.Network.Links[i].Bandwidth = remainder(link.Bandwidth, s.LinkLoad[i])
		}
	}
	for id := range left.Operators {
		if running := s.Shared[in.OperatorName(int32(id))]; running != nil {
			left.Operators[id].Demand = addedDemand(in.Operators[id].Demand, running, len(in.Nodes))
		}
	}
	// To narrow a possibility set instead would change what a spread counts, and what a move costs.
	addResource(&left, "~barred", 0, 0, s.Barred)
	addResource(&left, "~surcharge", math.Inf(1), 1, s.Surcharge)
	return &left
}

// remainder returns what a load leaves of a limit, without the last digits, in which sums differ
// by their order. Nodes with equal loads thus stay equal.
func remainder(limit, load float64) float64 {
	const digits = 12
	if load == 0 || math.IsInf(limit, 1) {
		return limit
	} else if load >= limit {
		return 0
	}
	scale := math.Pow10(min(digits-int(math.Floor(math.Log10(limit))), 300))
	return math.Round((limit-load)*scale) / scale
}

// addedDemand returns what a replica adds to each node, beside those that it shares with.
func addedDemand(demand []instance.Figure, running map[int32][]float64, nodes int) []instance.Figure {
	added := make([]instance.Figure, len(demand))
	for r := range demand {
		values := make([]float64, nodes)
		for node := range values {
			values[node] = demand[r].On(int32(node))
		}
		for node, amounts := range running {
			values[node] = max(values[node]-amounts[r], 0)
		}
		added[r] = instance.DenseFigure(values)
	}
	return added
}

// addResource gives every node a capacity and a price for one more resource, and gives some operators,
// by name, a demand for it on each node.
func addResource(in *instance.Instance, name string, capacity, price float64, demands map[string][]float64) {
	if len(demands) == 0 {
		return
	}
	resources := len(in.Resources)
	widen := func(table []float64, entry float64) (wider []float64) {
		for node := range in.Nodes {
			wider = append(append(wider, table[node*resources:][:resources]...), entry)
		}
		return wider
	}
	in.Resources = append(slices.Clip(in.Resources), name)
	in.Capacity, in.Price = widen(in.Capacity, capacity), widen(in.Price, price)
	for id := range in.Operators {
		op, figure := &in.Operators[id], instance.Figure{}
		if demand := demands[in.OperatorName(int32(id))]; demand != nil {
			figure = instance.DenseFigure(demand)
		}
		op.Demand = append(slices.Clip(op.Demand), figure)
		if op.Growth != nil {
			op.Growth = new(*op.Growth)
			op.Growth.Load = append(slices.Clip(op.Growth.Load), 0)
			op.Growth.MaxLoad = append(slices.Clip(op.Growth.MaxLoad), math.Inf(1))
		}
	}
}
