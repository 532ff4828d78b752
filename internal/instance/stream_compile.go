package instance

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/model"
)

// addStreams compiles the streams, and orders the operators along them. It reads
// nothing that addOperators writes, so that the two can run at once.
func (in *Instance) addStreams() error {
	var operators names.Index
	var senders, receivers []int32 // of each of a query's streams
	var ends []streamEnd           // of each of its operators
	total := 0
	for q := range in.Queries {
		total += len(in.Problem.Queries[q].Streams)
	}
	in.Streams = make([]Stream, 0, total)
	for q := range in.Queries {
		query, spec := &in.Queries[q], &in.Problem.Queries[q]
		indexOperators(&operators, spec)
		senders = names.FindAll(&operators, senders, spec.Streams, func(s *model.Stream) string { return s.From })
		receivers = names.FindAll(&operators, receivers, spec.Streams, func(s *model.Stream) string { return s.To })
		query.Streams.First, query.StreamTerms.First = int32(len(in.Streams)), int32(len(in.StreamTerms))
		ends = ends[:0]
		for i := range spec.Operators {
			ends = append(ends, streamEnd{int32(spec.Operators[i].Replicas()), lower.Weighted(&spec.Operators[i])})
		}
		for i := range spec.Streams {
			in.addStream(&spec.Streams[i], int32(i), query.Operators.First, senders[i], receivers[i], ends)
		}
		query.Streams.End, query.StreamTerms.End = int32(len(in.Streams)), int32(len(in.StreamTerms))
	}
	in.incident = incidentStreams(len(in.Operators), in.Streams)
	if len(in.StreamTerms) == 0 {
		return in.orderOperators(in.Streams, in.incident)
	}
	var termEdges []Stream
	for _, s := range in.StreamTerms {
		termEdges = append(termEdges, Stream{From: s.From, To: s.To})
	}
	in.incidentTerms = incidentStreams(len(in.Operators), termEdges)
	edges := slices.DeleteFunc(slices.Concat(in.Streams, termEdges), func(s Stream) bool { return s.From == s.To })
	return in.orderOperators(edges, incidentStreams(len(in.Operators), edges))
}

// streamEnd is what a stream needs to know of an operator.
type streamEnd struct {
	replicas int32
	weighted bool
}

// addStream compiles a query's stream, between the operators at two places in the query,
// to a stream of the core where one is equivalent, and otherwise to a term.
func (in *Instance) addStream(spec *model.Stream, index, firstOperator, from, to int32, ends []streamEnd) {
	sender, receiver := ends[from], ends[to]
	partitioning := cmp.Or(spec.Partitioning, model.Shuffle)
	switch {
	case partitioning == model.Rescale && sender.replicas == receiver.replicas:
		partitioning = model.Forward
	case partitioning == model.Rescale && min(sender.replicas, receiver.replicas) == 1,
		partitioning == model.Nearest && sender.replicas == 1,
		partitioning == model.Local && min(sender.replicas, receiver.replicas) == 1 && !sender.weighted && !receiver.weighted:
		partitioning = model.Shuffle
	}
	pairs := float64(sender.replicas)
	if partitioning == model.Shuffle {
		pairs *= float64(receiver.replicas)
	}
	even := partitioning == model.Shuffle && !receiver.weighted || partitioning == model.Forward || partitioning == model.Broadcast
	if from, to = firstOperator+from, firstOperator+to; even && !sender.weighted && from != to {
		in.Streams = append(in.Streams, Stream{From: from, To: to, Index: index, Rate: float64(spec.Rate) / pairs, Forward: partitioning == model.Forward})
	} else {
		in.StreamTerms = append(in.StreamTerms, StreamTerm{From: from, To: to, Index: index, Rate: float64(spec.Rate), Partitioning: partitioning})
	}
}

// adjacency lists the streams at each operator, in compressed rows.
type adjacency struct{ start, items []int32 }

func (a adjacency) of(i int32) []int32 { return a.items[a.start[i]:a.start[i+1]] }

func incidentStreams(operators int, streams []Stream) adjacency {
	a := adjacency{start: make([]int32, operators+2), items: make([]int32, 2*len(streams))}
	for _, s := range streams {
		a.start[s.From+2]++
		a.start[s.To+2]++
	}
	for i := 2; i < len(a.start); i++ {
		a.start[i] += a.start[i-1]
	}
	for i, s := range streams {
		for _, op := range [2]int32{s.From, s.To} {
			a.items[a.start[op+1]] = int32(i)
			a.start[op+1]++
		}
	}
	return a
}

// orderOperators sorts each query's operators along some edges.
func (in *Instance) orderOperators(edges []Stream, incident adjacency) error {
	waiting, order := make([]int32, len(in.Operators)), make([]int32, 0, len(in.Operators))
	backward := make([]bool, len(in.Operators)) // whether an edge enters from a later operator
	for _, edge := range edges {
		waiting[edge.To]++
		backward[edge.To] = backward[edge.To] || edge.From > edge.To
	}
	for q := range in.Queries {
		query, first := &in.Queries[q], len(order)
		// Where the problem's own order will do, nothing waits and nothing is released.
		ordered := !slices.Contains(backward[query.Operators.First:query.Operators.End], true)
		for op := range query.Operators.All() {
			if ordered || waiting[op] == 0 {
				order = append(order, op)
			}
		}
		for i := first; i < len(order) && !ordered; i++ {
			for _, edge := range incident.of(order[i]) {
				if to := edges[edge].To; to != order[i] {
					if waiting[to]--; waiting[to] == 0 {
						order = append(order, to)
					}
				}
			}
		}
		if len(order)-first == query.Operators.Len() {
			query.Order = slices.Clip(order[first:])
		} else if query.HasLatencyLimit() {
			name := in.Problem.Queries[q].Operators[onCycle(query, edges, incident, waiting)-query.Operators.First].Name
			return Errorf(in.Problem, QueryPointer(int32(q)).Key("max_latency"),
				"query %q has a max_latency, but its streams form a cycle through %q", query.Name, name)
		}
	}
	return nil
}

// onCycle walks upstream among the operators still waiting until one repeats.
func onCycle(query *Query, edges []Stream, incident adjacency, waiting []int32) int32 {
	op := query.Operators.First
	for waiting[op] == 0 {
		op++
	}
	for seen := map[int32]bool{}; !seen[op]; {
		seen[op] = true
		for _, edge := range incident.of(op) {
			if from := edges[edge].From; from != op && waiting[from] > 0 {
				op = from
				break
			}
		}
	}
	return op
}
