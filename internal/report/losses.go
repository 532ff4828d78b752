package report

import (
	"slices"

	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/instance"
)

// lossWork bounds the replicas and capacities that are summed for all losses together, which
// is about a fifth of a second. Beyond it only the losses that move the most are drawn.
const lossWork = 20_000_000

// lossView is one loss that the plan survives, and its failover.
type lossView struct {
	Name    string   `json:"name"`
	Nodes   []int32  `json:"nodes"`
	Changes []change `json:"changes"`
	// Loads has the load, by resource, of each node that takes something over.
	Loads []nodeLoad `json:"loads"`
}

type nodeLoad struct {
	Node int32     `json:"node"`
	Load []float64 `json:"load"`
}

func (v *view) addLosses(x *explain.Examination) {
	const leastDrawn = 10
	in, failovers := x.In, x.Failovers()
	slices.SortStableFunc(failovers, func(a, b explain.Failover) int { return len(b.Moves) - len(a.Moves) })
	drawn := min(len(failovers), max(leastDrawn, lossWork/(1+in.Replicas()+len(in.Capacity))))
	v.MoreLosses = len(failovers) - drawn
	for _, failover := range failovers[:drawn] {
		after, changes := x.After(failover), changeSet{}
		var takers []int32
		for replica, node := range after {
			switch old := x.At[replica]; node {
			case old:
			case instance.None:
				changes.add(stops, in.ReplicaName(int32(replica)), in.Nodes[old].Name, "")
			default:
				changes.add(moves, in.ReplicaName(int32(replica)), in.Nodes[old].Name, in.Nodes[node].Name)
				takers = append(takers, node)
			}
		}
		loss, load := lossView{Name: failover.Name, Nodes: failover.Nodes, Changes: changes.sorted()}, in.Load(after)
		slices.Sort(takers)
		for _, node := range slices.Compact(takers) {
			loss.Loads = append(loss.Loads, nodeLoad{node, slices.Clone(ofNode(in, load, int(node)))})
		}
		v.Losses = append(v.Losses, loss)
	}
}
