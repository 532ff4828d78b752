package explain

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Failover is a plan's own answer to one of the losses that it must survive.
type Failover struct {
	// Name is the loss's key in the plan, and Nodes are the lost ones, ascending.
	Name  string
	Nodes []int32
	// Moves gives the new node of each displaced replica, by name.
	Moves map[string]string
}

// Failovers returns those that the plan has, in the order of the problem's nodes.
func (x *Examination) Failovers() (failovers []Failover) {
	problem, place := x.In.Problem, map[string]int{}
	for _, survival := range problem.Survive {
		for i := range problem.Nodes {
			name := problem.Nodes[i].Name
			if survival.By != "" {
				name, _ = problem.Nodes[i].Label(survival.By)
			}
			if len(problem.Survive) > 1 {
				name = cmp.Or(survival.By, "node") + "=" + name
			}
			moves, planned := x.Given.Failover[name]
			if !planned {
				continue
			}
			if _, seen := place[name]; !seen {
				place[name], failovers = len(failovers), append(failovers, Failover{Name: name, Moves: moves})
			}
			failovers[place[name]].Nodes = append(failovers[place[name]].Nodes, int32(i))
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
