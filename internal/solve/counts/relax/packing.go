package relax

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// packingWeights returns a weight for each operator, such that the replicas on any one node weigh
// at most 1 together. It acts as one more resource, which sees what volumes do not: that replicas
// are large, or must be apart. It is nil unless it asks for more nodes than the volumes do.
func packingWeights(m *aggregate.Model) []float64 {
	items := newItems(m)
	most := 0.0
	for r := range m.Resources {
		most = max(most, items.total(func(size []float64) float64 { return size[r] }))
	}
	var best []float64
	consider := func(weights []float64) {
		total := 0.0
		for op, weight := range weights {
			total += weight * float64(m.Operators[op].Replicas)
		}
		if total > most {
			best, most = weights, total
		}
	}
	consider(items.dualFeasible())
	consider(items.conflictClique(m))
	consider(widestLimitByNode(m))
	return best
}

// items groups the operators by their least demand in any pool, as a share of the largest node.
type items struct {
	sizes  [][]float64
	counts []float64 // of replicas
	of     []int     // by operator
}

func newItems(m *aggregate.Model) items {
	// shrink keeps a full node's load below 1, although capacities carry a tolerance.
	const shrink = 1 - 1e-10
	sizes, order := make([][]float64, len(m.Operators)), make([]int, len(m.Operators))
	space := make([]float64, len(m.Operators)*m.Resources)
	for op := range m.Operators {
		sizes[op], order[op] = space[op*m.Resources:][:m.Resources], op
		for i, pool := range m.Operators[op].Pools {
			for r, demand := range m.Demand(int32(op), pool) {
				if i == 0 || demand*shrink < sizes[op][r] {
					sizes[op][r] = demand * shrink
				}
			}
		}
	}
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(sizes[a], sizes[b]) })
	it := items{of: make([]int, len(order))}
	for i, op := range order {
		if i == 0 || !slices.Equal(sizes[op], sizes[order[i-1]]) {
			it.sizes, it.counts = append(it.sizes, sizes[op]), append(it.counts, 0)
		}
		it.of[op] = len(it.sizes) - 1
		it.counts[it.of[op]] += float64(m.Operators[op].Replicas)
	}
	return it
}

func (it items) total(weight func(size []float64) float64) (total float64) {
	for i, size := range it.sizes {
		total += weight(size) * it.counts[i]
	}
	return total
}

func (it items) byOperator(weight func(item int) float64) []float64 {
	weights := make([]float64, len(it.of))
	for op, item := range it.of {
		weights[op] = weight(item)
	}
	return weights
}

// dualFeasible returns the heaviest weights that some dual feasible functions give on any one
// resource (Fekete and Schepers, "New classes of fast lower bounds for bin packing problems", 2001).
func (it items) dualFeasible() []float64 {
	const mostPerNode, thresholds = 20, 20
	var functions []func(x float64) float64
	for k := 1.0; k <= mostPerNode; k++ {
		// A node holds at most k units of just over 1/(k+1), as its load is below 1.
		functions = append(functions, func(x float64) float64 { return math.Floor(x*(k+1)) / k })
	}
	for i := 1.0; i <= thresholds; i++ {
		small := i / thresholds / 2
		functions = append(functions, func(x float64) float64 {
			switch {
			case x > 1-small:
				return 1
			case x < small:
				return 0
			}
			return x
		})
	}
	best, most := func([]float64) float64 { return 0 }, 0.0
	for r := range it.sizes[0] {
		for _, f := range functions {
			weight := func(size []float64) float64 { return f(size[r]) }
			if total := it.total(weight); total > most {
				best, most = weight, total
			}
		}
	}
	return it.byOperator(func(item int) float64 { return best(it.sizes[item]) })
}

// conflictClique gives a weight of 1 to many replicas of which no two fit on one node. It builds
// the set greedily, and then swaps members for as long as a tabu search finds that promising.
func (it items) conflictClique(m *aggregate.Model) []float64 {
	// mostItems bounds the table of pairs, and stepsPerItem the search.
	const mostItems, stepsPerItem, tenure = 1024, 4, 7
	conflict := func(a, b int) bool {
		for r, size := range it.sizes[a] {
			if size+it.sizes[b][r] > 1 {
				return true
			}
		}
		return false
	}
	// An item that fits twice on a node counts once, and only if it is an operator's one replica.
	weight, single := make([]float64, len(it.sizes)), make([]int, len(it.sizes))
	for op, item := range it.of {
		if conflict(item, item) {
			weight[item] = it.counts[item]
		} else if m.Operators[op].Replicas == 1 {
			weight[item], single[item] = 1, op
		}
	}
	var large []int
	for item, size := range it.sizes {
		if weight[item] > 0 && len(size) > 0 && slices.Max(size) > 1.0/4 {
			large = append(large, item)
		}
	}
	slices.SortStableFunc(large, func(a, b int) int { return cmp.Compare(slices.Max(it.sizes[b]), slices.Max(it.sizes[a])) })
	large = large[:min(len(large), mostItems)]
	if len(large) == 0 || !conflict(large[0], large[0]) {
		return nil
	}
	fitsWith := make([][]int, len(large))
	for i, a := range large {
		for j, b := range large[:i] {
			if !conflict(a, b) {
				fitsWith[i], fitsWith[j] = append(fitsWith[i], j), append(fitsWith[j], i)
			}
		}
	}
	// blocked is the weight of the members that must leave for an item to enter.
	member, blocked, tabuUntil := make([]bool, len(large)), make([]float64, len(large)), make([]int, len(large))
	total, most, best := 0.0, 0.0, member
	toggle := func(i int, sign float64) {
		member[i] = sign > 0
		total += sign * weight[large[i]]
		for _, j := range fitsWith[i] {
			blocked[j] += sign * weight[large[i]]
		}
	}
	for step := range stepsPerItem * len(large) {
		entering, gain := -1, math.Inf(-1)
		for i, item := range large {
			if member[i] || tabuUntil[i] > step {
				continue
			}
			if g := weight[item] - blocked[i]; g > gain || g == gain && tabuUntil[i] < tabuUntil[entering] {
				entering, gain = i, g
			}
		}
		if entering < 0 {
			continue
		}
		for _, j := range fitsWith[entering] {
			if member[j] {
				toggle(j, -1)
				tabuUntil[j] = step + tenure
			}
		}
		if toggle(entering, 1); total > most {
			best, most = slices.Clone(member), total
		}
	}
	weights, chosen := make([]float64, len(it.of)), make([]bool, len(it.sizes))
	for i, item := range large {
		chosen[item] = best[i]
	}
	for op, item := range it.of {
		if chosen[item] && (conflict(item, item) || single[item] == op) {
			weights[op] = 1
		}
	}
	return weights
}

// widestLimitByNode weighs the replicas of the hard rule that needs the most nodes.
func widestLimitByNode(m *aggregate.Model) []float64 {
	var widest *aggregate.Rule
	nodes, weight := 0.0, 0.0
	for i := range m.Rules {
		rule := &m.Rules[i]
		if !rule.Hard() || rule.Kind == instance.Together {
			continue
		}
		if _, most := rule.Range(); most > 0 && float64(rule.Replicas)/float64(most) > nodes {
			widest, nodes, weight = rule, float64(rule.Replicas)/float64(most), 1/float64(most)
		}
	}
	if widest == nil {
		return nil
	}
	weights := make([]float64, len(m.Operators))
	for _, op := range widest.Operators {
		weights[op] = weight
	}
	return weights
}
