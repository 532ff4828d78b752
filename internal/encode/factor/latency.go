package factor

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// maxPaths is the most paths into which a latency limit is split. Beyond it one
// relation covers the query.
const maxPaths = 512

// stop is a replica on a route, with the places on the route of those that feed it.
type stop struct {
	replica int32
	senders []int
}

// addLatency limits each path from a source to a sink, unless no placement
// could make it too long.
func (w partWriter) addLatency(q *instance.Query) {
	graph := w.replicaGraph(q)
	paths, feeds, total := make([]float64, len(graph)), make([]bool, len(graph)), 0.0
	for i, s := range graph {
		for _, sender := range s.senders {
			paths[i], feeds[sender] = paths[i]+paths[sender], true
		}
		paths[i] = max(paths[i], 1)
	}
	for i := range graph {
		if !feeds[i] {
			total += paths[i]
		}
	}
	worst := map[[2]int32]float64{}
	if total > maxPaths {
		w.limitRoute(graph, q.MaxLatency, worst)
		return
	}
	var extend func(reversed []int)
	extend = func(reversed []int) {
		senders := graph[reversed[len(reversed)-1]].senders
		for _, sender := range senders {
			extend(append(reversed, sender))
		}
		if len(senders) > 0 {
			return
		}
		path := make([]stop, len(reversed))
		for i := range path {
			if path[i].replica = graph[reversed[len(path)-1-i]].replica; i > 0 {
				path[i].senders = []int{i - 1}
			}
		}
		w.limitRoute(path, q.MaxLatency, worst)
	}
	for i := range graph {
		if !feeds[i] {
			extend([]int{i})
		}
	}
}

// replicaGraph lists a query's replicas so that streams lead forward.
func (w partWriter) replicaGraph(q *instance.Query) (graph []stop) {
	in, place := w.in, make([]int, q.Replicas.Len())
	for _, op := range q.Order {
		for replica := range in.Operators[op].Replicas.All() {
			var senders []int
			for _, id := range in.StreamsOf(op) {
				if s := &in.Streams[id]; s.To == op {
					for sender := range in.Peers(s, replica).All() {
						senders = append(senders, place[sender-q.Replicas.First])
					}
				}
			}
			if !w.spend(8 * float64(len(senders))) {
				return nil
			}
			slices.Sort(senders)
			place[replica-q.Replicas.First], graph = len(graph), append(graph, stop{replica, slices.Compact(senders)})
		}
	}
	return graph
}

// limitRoute adds the limit over some stops. worst remembers the slowest hop
// between two operators.
func (w partWriter) limitRoute(route []stop, limit float64, worst map[[2]int32]float64) {
	in, choices := w.in, w.nodes
	slowest := longest(in, route, func(int) bool { return true }, func(from, to int) float64 {
		pair := [2]int32{in.OperatorOf[route[from].replica], in.OperatorOf[route[to].replica]}
		if _, known := worst[pair]; !known {
			worst[pair] = slowestHop(in.Network, choices[pair[0]], choices[pair[1]])
		}
		return worst[pair]
	})
	if instance.Within(slowest, limit) {
		return
	}
	scope := make([]int, len(route))
	for i, s := range route {
		scope[i] = w.local[s.replica]
	}
	w.require(func(tuple []int) bool {
		node := func(i int) int32 { return choices[in.OperatorOf[route[i].replica]][tuple[i]] }
		runs := func(i int) bool { return node(i) != instance.None }
		hop := func(from, to int) float64 { return in.Network.Latency(node(from), node(to)) }
		return instance.Within(longest(in, route, runs, hop), limit)
	}, scope...)
}

// longest returns the ms of the longest path among the stops that run. It adds
// in the evaluator's order, and so rounds alike.
func longest(in *instance.Instance, route []stop, runs func(int) bool, hop func(from, to int) float64) (most float64) {
	finish := make([]float64, 0, 16)
	for i, s := range route {
		at := 0.0
		if runs(i) {
			for _, sender := range s.senders {
				if runs(sender) {
					at = max(at, finish[sender]+hop(sender, i))
				}
			}
			at += in.Operator(s.replica).Latency
		}
		finish, most = append(finish, at), max(most, at)
	}
	return most
}

// slowestHop leaves out pairs without a route, which the stream itself forbids.
func slowestHop(network *instance.Network, from, to []int32) (most float64) {
	for _, a := range running(from) {
		for _, b := range running(to) {
			if latency := network.Latency(a, b); !math.IsInf(latency, 1) {
				most = max(most, latency)
			}
		}
	}
	return most
}

// running returns an operator's choices without None.
func running(choices []int32) []int32 {
	if choices[0] == instance.None {
		return choices[1:]
	}
	return choices
}
