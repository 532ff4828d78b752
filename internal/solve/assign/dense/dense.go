// Package dense writes an instance out as full matrices over replicas and nodes,
// for the engines that treat it as a classic assignment problem. Their Supports
// functions must bound the sizes first.
package dense

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Support lists the features that the matrices express in full.
var Support = instance.Support{Exact: instance.Restrictions | instance.Parallelism | instance.Prices | instance.MoveCosts}

// Costs returns what each replica costs on each node, by replica: +Inf where it
// may not run or does not fit alone. ok is false if some replica has no node.
func Costs(in *instance.Instance) (costs []float64, ok bool) {
	nodes := len(in.Nodes)
	costs = slices.Repeat([]float64{math.Inf(1)}, in.Replicas()*nodes)
	for replica := range int32(in.Replicas()) {
		op, usable := in.Operator(replica), false
		for _, node := range op.Domain.Nodes {
			if in.FitsAlone(op, node) {
				costs[int(replica)*nodes+int(node)] = in.OwnCost(replica, node) + in.PriceOn(op, node)
				usable = true
			}
		}
		if !usable {
			return nil, false
		}
	}
	return costs, true
}

// Flows returns the rate from each replica to each other, in a square of a size
// that is at least their number.
func Flows(in *instance.Instance, size int) []float64 {
	flows := make([]float64, size*size)
	for s := range in.Streams {
		stream := &in.Streams[s]
		for from, to := range in.Pairs(stream) {
			flows[int(from)*size+int(to)] += stream.Rate
		}
	}
	return flows
}

// Degree returns the mean number of replicas that one sends to or hears from.
func Degree(in *instance.Instance) float64 {
	pairs := 0.0
	for s := range in.Streams {
		senders := in.Operators[in.Streams[s].From].Replicas
		pairs += float64(senders.Len()) * float64(in.Peers(&in.Streams[s], senders.First).Len())
	}
	return 2 * pairs / float64(in.Replicas())
}

// Distances returns the cost of a unit of rate from each node to each other. It
// is all 0 if there is no stream, so it is finite without MissingRoutes.
func Distances(in *instance.Instance) []float64 {
	nodes := len(in.Nodes)
	distances := make([]float64, nodes*nodes)
	if len(in.Streams) > 0 {
		for cell := range distances {
			distances[cell] = in.Network.Cost(int32(cell/nodes), int32(cell%nodes))
		}
	}
	return distances
}

// Scarce returns the resources of which some node could run out.
func Scarce(in *instance.Instance) (resources []int) {
	for r := range in.Resources {
		for node := range int32(len(in.Nodes)) {
			if Capacity(in, node, r) < MostLoad(in, node, r) {
				resources = append(resources, r)
				break
			}
		}
	}
	return resources
}

// MostLoad returns a node's load if it runs every replica that it may.
func MostLoad(in *instance.Instance, node int32, resource int) (load float64) {
	for i := range in.Operators {
		if op := &in.Operators[i]; op.Domain.Has(node) {
			load += float64(op.Replicas.Len()) * op.Demand[resource].On(node)
		}
	}
	return load
}

// Capacity returns the load that a node can bear: its capacity and nearly all
// the tolerance. The rest is a margin for sums that round differently.
func Capacity(in *instance.Instance, node int32, resource int) float64 {
	return in.Capacity[int(node)*len(in.Resources)+resource] * (1 + 0.99*instance.Tolerance)
}
