package factor

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// maxPaths is the most paths into which a latency limit is split. Beyond it one
// relation covers the query.
const maxPaths = 512

// vertex is a replica in a query's graph, with the places there of those that feed it.
type vertex struct {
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
	if total > maxPaths {
		w.limitLatency(q, slices.Collect(q.Replicas.All()))
		return
	}
	slowest := map[[2]int32]float64{} // by pair of operators
	// extend follows a path back from a sink. most is the longest that the path could take.
	var extend func(at int, path []int32, most float64)
	extend = func(at int, path []int32, most float64) {
		to := w.in.OperatorOf[graph[at].replica]
		path = append(slices.Clip(path), graph[at].replica)
		most += w.in.Operators[to].Latency
		for _, sender := range graph[at].senders {
			pair := [2]int32{w.in.OperatorOf[graph[sender].replica], to}
			if _, known := slowest[pair]; !known {
				slowest[pair] = slowestHop(w.in.Network, w.nodes[pair[0]], w.nodes[to])
			}
			extend(sender, path, most+slowest[pair])
		}
		if len(graph[at].senders) == 0 && most > q.MaxLatency {
			slices.Reverse(path)
			w.limitLatency(q, path)
		}
	}
	for i := range graph {
		if !feeds[i] {
			extend(i, nil, 0)
		}
	}
}

// replicaGraph lists a query's replicas so that streams lead forward.
func (w partWriter) replicaGraph(q *instance.Query) (graph []vertex) {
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
			place[replica-q.Replicas.First] = len(graph)
			graph = append(graph, vertex{replica, slices.Compact(senders)})
		}
	}
	return graph
}

// scratchTimer is one goroutine's timer, with an assignment in which nothing runs between uses.
type scratchTimer struct {
	*instance.Timer
	nodes instance.Assignment
}

// limitLatency adds a query's limit over some of its replicas, which the evaluator's timer sees alone.
func (w partWriter) limitLatency(q *instance.Query, replicas []int32) {
	in, choices, timers := w.in, w.nodes, w.timers
	scope := make([]int, len(replicas))
	for i, replica := range replicas {
		scope[i] = w.local[replica]
	}
	w.require(func(tuple []int) bool {
		t := timers.Get().(*scratchTimer)
		defer timers.Put(t)
		for i, replica := range replicas {
			t.nodes[replica] = choices[in.OperatorOf[replica]][tuple[i]]
		}
		latency := t.Latency(q, t.nodes)
		for _, replica := range replicas {
			t.nodes[replica] = instance.None
		}
		return instance.Within(latency, q.MaxLatency)
	}, scope...)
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
