package demand

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// candidate is a node that a best plan may need.
type candidate struct {
	node int32
	// cost is that of one replica of each operator here, without a move; +Inf if it cannot run here. It
	// includes the least share of the node's fixed cost, which is that with the whole query here.
	cost []float64
	// room is what the node has of each resource, up to what the query could use.
	room []float64
	// twin is the last candidate before it that is the same in every way, or -1.
	twin int
	// home says that a replica runs here now.
	home bool
}

// candidates returns the nodes worth trying, in packing order. A plan uses no more nodes than it has
// replicas. So a node is left out if that many others are as good for the query in every way:
// one of those would be free to take its place.
func candidates(in *instance.Instance, scarce []int) (kept []candidate) {
	operators, resources := len(in.Operators), len(in.Resources)
	need := make([]float64, resources)
	for i := range in.Operators {
		op := &in.Operators[i]
		for r := 0; r < resources && len(op.Domain.Nodes) > 0; r++ {
			_, most := op.Demand[r].Range(op.Domain)
			need[r] += most * float64(op.Replicas.Len())
		}
	}
	byClique := map[int32][]int{}
	var c candidate
	for _, node := range packingOrder(in, need, scarce) {
		if c.cost == nil {
			c.cost, c.room = make([]float64, operators), make([]float64, resources)
		}
		if !c.describe(in, node, need) {
			continue
		}
		clique, better := in.Network.CliqueOf[node], 0
		for _, i := range byClique[clique] {
			if kept[i].dominates(in, &c) {
				if c.dominates(in, &kept[i]) {
					c.twin = i
				}
				better++
				if better == in.Replicas() {
					break
				}
			}
		}
		if better < in.Replicas() {
			byClique[clique] = append(byClique[clique], len(kept))
			kept = append(kept, c)
			c = candidate{}
		}
	}
	return kept
}

// packingOrder lists the nodes as a tenant takes them when they are equally good for it. A node that runs out
// of one scarce resource wastes the rest of the others. So first come those whose room the query would bring nearest
// to the proportions of the whole cluster's, and among equals the first, as in first fit.
func packingOrder(in *instance.Instance, need []float64, scarce []int) []int32 {
	resources := len(need)
	total := make([]float64, resources)
	for i, room := range in.Capacity {
		total[i%resources] += room
	}
	imbalance := func(room []float64, taken float64) float64 {
		least, most := math.Inf(1), 0.0
		for _, r := range scarce {
			if total[r] > 0 && !math.IsInf(total[r], 1) {
				share := (room[r] - taken*need[r]) / total[r]
				least, most = min(least, share), max(most, share)
			}
		}
		if least < 0 {
			return math.Inf(1)
		}
		return max(most-least, 0)
	}
	// The order is by a few classes of change, which takes no sort.
	const classes = 16
	var byClass [2*classes + 1][]int32
	own := imbalance(need, 0)
	for node := range int32(len(in.Nodes)) {
		room, class := in.Capacity[int(node)*resources:], classes
		if after := imbalance(room, 1); own > 0 && !math.IsInf(after, 1) {
			class += int(math.Round(classes * max(min((after-imbalance(room, 0))/own, 1), -1)))
		}
		byClass[class] = append(byClass[class], node)
	}
	return slices.Concat(byClass[:]...)
}

// describe sets the candidate to a node, and reports whether any operator can run there.
func (c *candidate) describe(in *instance.Instance, node int32, need []float64) (usable bool) {
	c.node, c.twin, c.home = node, -1, slices.Contains(in.Home, node)
	for i := range in.Operators {
		c.cost[i] = math.Inf(1)
		if op := &in.Operators[i]; op.Domain.Has(node) && in.FitsAlone(op, node) {
			c.cost[i] = op.Cost.On(node) - op.Utility.On(node) + in.PriceOn(op, node) + in.Nodes[node].FixedCost/float64(in.Replicas())
			usable = true
		}
	}
	for r := range c.room {
		c.room[r] = min(in.Capacity[int(node)*len(need)+r], need[r])
	}
	return usable
}

// dominates reports whether all that a plan puts on another node of the same clique could move
// to this one, if that is empty, at no greater cost.
func (c *candidate) dominates(in *instance.Instance, other *candidate) bool {
	if c.home || other.home || in.Nodes[c.node].FixedCost > in.Nodes[other.node].FixedCost {
		return false
	}
	for r, room := range c.room {
		if room < other.room[r] {
			return false
		}
	}
	for i, cost := range c.cost {
		if cost > other.cost[i] {
			return false
		}
		for _, demand := range in.Operators[i].Demand {
			if demand.On(c.node) > demand.On(other.node) {
				return false
			}
		}
	}
	for i := range in.Rules {
		// A rule that compares nodes themselves treats all alike. An expression may read anything.
		if rule := &in.Rules[i]; rule.Over() || rule.Groups < len(in.Nodes) && rule.Group[c.node] != rule.Group[other.node] {
			return false
		}
	}
	return true
}
