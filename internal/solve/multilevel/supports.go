package multilevel

import (
	"math"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// Support lists the features that Solve models. WarmStart takes any instance.
var Support = instance.Support{Exact: instance.Restrictions | instance.Parallelism | instance.Prices | instance.MoveCosts}

// Supports reports whether the engine models all of an instance, and the instance has its shape: mostly
// large, sparse, connected graphs, of which a node holds many replicas. It takes linear time.
func Supports(in *instance.Instance) bool {
	const (
		large        = 200 // replicas in a connected graph
		crowd        = 8   // replicas that a node holds
		crowdOfTrees = 32  // the same if there are hardly any cycles, for then the tree DP does well
		dense        = 128 // mean edges for each replica
	)
	n := in.Replicas()
	if n < large || len(in.Nodes) < 2 || !Support.Models(in) {
		return false
	}
	edges, exact := graph.CountEdges(in)
	least := float64(crowd)
	if edges < n+n/10 {
		least = crowdOfTrees
	}
	if !exact || edges > dense*n {
		return false
	}
	return replicasPerNode(in) >= least && 2*replicasInLargeGraphs(in, large) >= n
}

// replicasPerNode is how many average replicas an average node holds; 0 if a demand depends on the node.
func replicasPerNode(in *instance.Instance) float64 {
	fewest := math.Inf(1)
	for r := range in.Resources {
		demand, capacity, nodes := 0.0, 0.0, 0.0
		for i := range in.Operators {
			op := &in.Operators[i]
			amount, uniform := op.Demand[r].Uniform()
			if !uniform {
				return 0
			}
			demand += amount * float64(op.Replicas.Len())
		}
		for node := range in.Nodes {
			if c := in.Capacity[node*len(in.Resources)+r]; c > 0 {
				capacity, nodes = capacity+c, nodes+1
			}
		}
		if demand > 0 && nodes > 0 {
			fewest = min(fewest, capacity/nodes/demand*float64(in.Replicas()))
		}
	}
	return fewest
}

// replicasInLargeGraphs counts the replicas in connected components of at least a size.
func replicasInLargeGraphs(in *instance.Instance, size int) (count int) {
	sets := disjoint.New(len(in.Operators))
	for i := range in.Streams {
		sets.Join(in.Streams[i].From, in.Streams[i].To)
	}
	shuffled, replicas := make([]bool, len(sets)), make([]int32, len(sets))
	for i := 0; i < len(in.Streams) && in.Replicated(); i++ {
		if s := &in.Streams[i]; !s.Forward {
			shuffled[sets.Find(s.From)] = true
		}
	}
	for _, op := range in.OperatorOf {
		replicas[sets.Find(op)]++
	}
	for op, n := range replicas {
		// Forward streams alone leave a component for each index.
		if int(n) >= size && (shuffled[op] || int(n)/in.Operators[op].Replicas.Len() >= size) {
			count += int(n)
		}
	}
	return count
}
