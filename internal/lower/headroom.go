package lower

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/model"
)

// The names of added resources. No user's resource is likely to have one.
const (
	statedSuffix = " (at the stated rates)"
	overMaxLoad  = "(over max_load)"
)

// Headroom takes an expanded problem, and returns one whose capacities hold at the stated
// rates exactly if the original's do when every load grows by a factor. Prices move to
// resources of their own, and so stay those of the stated loads. An operator for which hot
// is true, as its load is over its max_load, gets a demand that no node meets.
//
// Bandwidths are left to the caller, since expressions read them.
func Headroom(p *model.Problem, factor float64, hot func(query, operator int) bool) *model.Problem {
	priced := map[string]bool{}
	for _, node := range p.Nodes {
		for resource := range node.Price {
			priced[resource] = factor != 1 && resource != model.OperatorsResource
		}
	}
	anyHot := false
	lowered := *editQueries(p, anyOperator(func(*model.Operator) bool { return true }), func(q int, query *model.Query) {
		for i := range query.Operators {
			op := &query.Operators[i]
			op.Demand, op.Load = withStated(op.Demand, priced), withStated(op.Load, priced)
			for resource, load := range p.Queries[q].Operators[i].Load {
				op.Load[resource] = load * model.Quantity(factor)
			}
			if op.MaxLoad = nil; hot(q, i) {
				anyHot, op.Demand[overMaxLoad] = true, model.Figure{Value: 1}
			}
		}
	})
	lowered.Nodes = slices.Clone(p.Nodes)
	for i, node := range p.Nodes {
		lowered.Nodes[i].Price = withStated(node.Price, priced)
		maps.DeleteFunc(lowered.Nodes[i].Price, func(resource string, _ model.Quantity) bool { return priced[resource] })
	}
	if anyHot {
		lowered.Nodes[0].Capacity = withStated(p.Nodes[0].Capacity, nil)
		lowered.Nodes[0].Capacity[overMaxLoad] = 0
	}
	return &lowered
}

// withStated copies amounts, and gives each priced resource's to its stated twin too.
func withStated[T model.Figure | model.Quantity](amounts map[string]T, priced map[string]bool) map[string]T {
	both := make(map[string]T, len(amounts))
	for resource, amount := range amounts {
		if both[resource] = amount; priced[resource] {
			both[resource+statedSuffix] = amount
		}
	}
	return both
}
