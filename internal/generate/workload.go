package generate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

const maxWorkloadQueries = 100_000

// workload is a set of queries under construction on a given network, which has
// one node at each site.
type workload struct {
	r       random
	network *instance.Network
	nodes   []model.Node
	used    []float64 // cores of the planted placement, by node
	planted map[string]string
}

// Workload returns a problem of pipelines between pinned ends on a network, with
// a node at each site, and a planted placement. Capacities, at the given load,
// and latency limits are cut to fit that placement; bandwidths are not.
func Workload(network *model.Network, queries int, load float64, seed uint64) (*model.Problem, *model.Plan, error) {
	if err := cmp.Or(checkRange("the number of queries", queries, 1, maxWorkloadQueries), checkRange("the load", load, 0.01, 10)); err != nil {
		return nil, nil, err
	}
	problem := &model.Problem{Version: model.Version, Network: network}
	for _, site := range network.SiteNames() {
		problem.Nodes = append(problem.Nodes, model.Node{Name: site})
	}
	if problem.Nodes == nil {
		return nil, nil, &model.InputError{Cause: "the network names no site; give it links or sites"}
	}
	in, err := instance.Compile(problem)
	if err != nil {
		return nil, nil, err
	}
	w := &workload{r: newRandom(seed), network: in.Network, nodes: problem.Nodes, used: make([]float64, len(problem.Nodes)), planted: map[string]string{}}
	for i := range queries {
		problem.Queries = append(problem.Queries, w.pipeline(fmt.Sprint("pipeline-", i)))
	}
	mean := 0.0
	for _, used := range w.used {
		mean += used / float64(len(w.used))
	}
	for i := range w.nodes {
		w.nodes[i].Capacity = map[string]model.Quantity{"cpu": model.Quantity(math.Ceil(max(w.used[i], mean) / load))}
	}
	return problem, &model.Plan{Version: model.Version, Placement: w.planted}, nil
}

// pipeline draws a source, two to five steps that shrink or swell the stream, and a sink.
func (w *workload) pipeline(name string) model.Query {
	path := w.path(w.r.between(2, 5))
	q := model.Query{Name: name}
	rate, latency := float64(w.r.between(5, 40)), 0.0
	for i, node := range path {
		operator := model.Operator{Name: "read", Pin: w.nodes[node].Name}
		if i == len(path)-1 {
			operator.Name = "write"
		} else if i > 0 {
			cores := w.r.amount(0.1, 1)
			operator = model.Operator{Name: fmt.Sprint("step", i), Latency: 0.5, Demand: map[string]model.Figure{"cpu": {Value: model.Quantity(cores)}}}
			w.used[node] += cores
		}
		if i > 0 {
			q.Streams = append(q.Streams, model.Stream{From: q.Operators[i-1].Name, To: operator.Name, Rate: model.Quantity(rate)})
			rate = max(0.1, hundredths(rate*w.r.amount(0.2, 1.6)))
			latency += w.network.Latency(path[i-1], node) + float64(operator.Latency)
		}
		q.Operators = append(q.Operators, operator)
		w.planted[name+"/"+operator.Name] = w.nodes[node].Name
	}
	if w.network.LatencyKnown {
		q.MaxLatency = new(model.Millis(math.Ceil(10*latency*w.r.amount(1.05, 1.3)) / 10))
	}
	return q
}

// path returns the nodes of a source, its steps and a sink that it can reach. A
// step takes the least loaded of a few nodes that are roughly on the way.
func (w *workload) path(steps int) []int32 {
	const detour, choices = 1.2, 3
	latency := w.network.Latency
	among := func(fits func(int32) bool) (nodes []int32) {
		for node := range int32(len(w.nodes)) {
			if fits(node) {
				nodes = append(nodes, node)
			}
		}
		return nodes
	}
	here := w.r.Int32N(int32(len(w.nodes)))
	reachable := among(func(node int32) bool { return !math.IsInf(latency(here, node), 1) })
	sink, path := reachable[w.r.IntN(len(reachable))], []int32{here}
	for range steps {
		onTheWay := among(func(node int32) bool { return latency(here, node)+latency(node, sink) <= detour*latency(here, sink) })
		next := onTheWay[w.r.IntN(len(onTheWay))]
		for range choices - 1 {
			if other := onTheWay[w.r.IntN(len(onTheWay))]; w.used[other] < w.used[next] {
				next = other
			}
		}
		here, path = next, append(path, next)
	}
	return append(path, sink)
}
