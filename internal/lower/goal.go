package lower

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/model"
)

// Require returns a problem in which each operator for which runs is true must run, and so must
// its query. A plan that runs them costs the same in both.
func Require(p *model.Problem, runs func(query, operator int) bool) *model.Problem {
	valued := anyOperator(func(op *model.Operator) bool { return op.Value != nil })
	return editQueries(p, func(query *model.Query) bool { return query.Value != nil || valued(query) }, func(q int, query *model.Query) {
		for i := range query.Operators {
			if runs(q, i) {
				query.Value, query.Operators[i].Value = nil, nil
			}
		}
	})
}

// peakSuffix names the resources that Peak adds.
const peakSuffix = " (up to the peak)"

// Peak takes an expanded problem, which is to be solved at some headroom above 0. It returns one
// in which no plan uses more than a share of any capacity at the stated rates. Each limited
// resource gets a twin, since expressions read the capacities, and the headroom needs them whole.
func Peak(p *model.Problem, share, headroom float64) *model.Problem {
	limited := map[string]bool{}
	for _, node := range p.Nodes {
		for resource := range node.Capacity {
			limited[resource] = true
		}
	}
	replicas := 0
	lowered := *editQueries(p, anyOperator(func(*model.Operator) bool { return true }), func(_ int, query *model.Query) {
		for i := range query.Operators {
			op := &query.Operators[i]
			replicas += op.Replicas()
			op.Demand = withTwins(op.Demand, limited, func(demand model.Figure) model.Figure { return demand })
			if limited[model.OperatorsResource] {
				op.Demand[model.OperatorsResource+peakSuffix] = model.Figure{Value: 1}
			}
			if op.Load != nil {
				op.Load = withTwins(op.Load, limited, func(load model.Quantity) model.Quantity { return load / model.Quantity(headroom) })
			}
		}
	})
	lowered.Nodes = slices.Clone(p.Nodes)
	for i, node := range p.Nodes {
		capacity := withTwins(node.Capacity, limited, func(capacity model.Quantity) model.Quantity { return capacity * model.Quantity(share) })
		if _, given := node.Capacity[model.OperatorsResource]; limited[model.OperatorsResource] && !given {
			capacity[model.OperatorsResource+peakSuffix] = model.Quantity(replicas)
		}
		lowered.Nodes[i].Capacity = capacity
	}
	return &lowered
}

// withTwins copies amounts, and gives the twin of each limited resource one that follows from its own.
func withTwins[T model.Figure | model.Quantity](amounts map[string]T, limited map[string]bool, twin func(T) T) map[string]T {
	both := make(map[string]T, 2*len(amounts))
	maps.Copy(both, amounts)
	for resource, amount := range amounts {
		if limited[resource] {
			both[resource+peakSuffix] = twin(amount)
		}
	}
	return both
}

// Prepaid takes an expanded problem, and returns one in which some nodes have no fixed cost.
func Prepaid(p *model.Problem, nodes []int32) *model.Problem {
	prepaid := *p
	prepaid.Nodes = slices.Clone(p.Nodes)
	for _, node := range nodes {
		prepaid.Nodes[node].FixedCost = 0
	}
	return &prepaid
}
