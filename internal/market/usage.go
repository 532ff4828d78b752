package market

import (
	"maps"

	"github.com/berth-placement/berth/internal/instance"
)

// usage is what the cells so far have taken of the cluster.
type usage struct {
	in    *instance.Instance
	nodes instance.Assignment
	// load is indexed like Instance.Capacity. So are bought, which counts a shared replica's demand
	// for each of its tenants, and paid, which is the learned prices of that.
	load, bought, paid []float64
	linkLoad           []float64
	// rented and hosting are by node.
	rented  []bool
	hosting []float64
	// shared gives, by share group and node, the largest demand there for each resource.
	shared []map[int32][]float64
	// groups gives, by rule across queries, the groups of nodes that its replicas are in.
	groups map[int]map[int32]bool
}

func newUsage(in *instance.Instance) *usage {
	table := func() []float64 { return make([]float64, len(in.Capacity)) }
	u := &usage{
		in: in, nodes: in.Empty(), load: table(), bought: table(), paid: table(), rented: make([]bool, len(in.Nodes)),
		hosting: make([]float64, len(in.Nodes)), shared: make([]map[int32][]float64, len(in.Shares)), groups: map[int]map[int32]bool{},
	}
	if in.Network.Limited {
		u.linkLoad = make([]float64, len(in.Network.Links))
	}
	return u
}

// add runs some replicas on their nodes, and returns the hosting costs that they add.
func (u *usage) add(replicas []int32, nodes instance.Assignment, rulesOf map[int32][]int) (hosting float64) {
	in, resources := u.in, len(u.in.Resources)
	for i, node := range nodes {
		if node == instance.None {
			continue
		}
		replica, cost := replicas[i], 0.0
		if !u.rented[node] {
			u.rented[node], cost = true, in.Nodes[node].FixedCost
		}
		running := u.runningOn(in.ShareOf[replica], node)
		for r, figure := range in.Operator(replica).Demand {
			added := max(figure.On(node)-running[r], 0)
			running[r] += added
			u.load[int(node)*resources+r] += added
			cost += added * in.Price[int(node)*resources+r]
		}
		for _, rule := range rulesOf[in.OperatorOf[replica]] {
			if u.groups[rule] == nil {
				u.groups[rule] = map[int32]bool{}
			}
			u.groups[rule][in.Rules[rule].Group[node]] = true
		}
		u.nodes[replica] = node
		u.hosting[node] += cost
		hosting += cost
	}
	return hosting
}

// runningOn returns the demand that a share group, or None, has on a node, for the caller to raise.
func (u *usage) runningOn(group, node int32) []float64 {
	if group == instance.None {
		return make([]float64, len(u.in.Resources))
	}
	if u.shared[group] == nil {
		u.shared[group] = map[int32][]float64{}
	}
	if u.shared[group][node] == nil {
		u.shared[group][node] = make([]float64, len(u.in.Resources))
	}
	return u.shared[group][node]
}

// sharedWith returns, by node, the demand that every replica of an operator would find running there.
func (u *usage) sharedWith(op int32) map[int32][]float64 {
	var common map[int32][]float64
	for replica := range u.in.Operators[op].Replicas.All() {
		group := u.in.ShareOf[replica]
		if group == instance.None || u.shared[group] == nil {
			return nil
		}
		if common == nil {
			common = maps.Clone(u.shared[group])
		}
		for node, amounts := range common {
			running, least := u.shared[group][node], make([]float64, len(amounts))
			for r := range running {
				least[r] = min(amounts[r], running[r])
			}
			common[node] = least
		}
	}
	return common
}

// barred returns 1 for each node on which one more replica would break one of some rules across
// queries; nil if no replica of those rules runs.
func (u *usage) barred(rules []int) (barred []float64) {
	for _, id := range rules {
		rule, taken := &u.in.Rules[id], u.groups[id]
		if len(taken) > 0 && barred == nil {
			barred = make([]float64, len(u.in.Nodes))
		}
		for node := 0; len(taken) > 0 && node < len(barred); node++ {
			if taken[rule.Group[node]] == (rule.Kind == instance.Apart) {
				barred[node] = 1
			}
		}
	}
	return barred
}
