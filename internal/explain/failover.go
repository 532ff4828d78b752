package explain

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/failover"
)

// Failover is a plan's own answer to one of the losses that it must survive.
type Failover struct {
	failover.Loss
	// Moves gives the new node of each displaced replica, by name.
	Moves map[string]string
}

// Failovers returns one for each loss that takes a node of the plan.
func (x *Examination) Failovers() (failovers []Failover) {
	held := x.held()
	for _, loss := range failover.Losses(x.In, x.In.Problem.Survive) {
		if slices.ContainsFunc(loss.Nodes, func(node int32) bool { return held[node] }) {
			failovers = append(failovers, Failover{loss, x.Checked.Failover[loss.Name]})
		}
	}
	return failovers
}

// After returns the placement after a failover. A displaced replica that it gives no known
// node does not run.
func (x *Examination) After(f Failover) instance.Assignment {
	after := slices.Clone(x.At)
	for replica, node := range after {
		if _, lost := slices.BinarySearch(f.Nodes, node); lost {
			after[replica], _ = x.In.NodeIndex(f.Moves[x.In.ReplicaName(int32(replica))])
		}
	}
	return after
}
