package instance

import (
	"slices"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/model"
)

// addStreams compiles the streams, and orders the operators along them. It reads
// nothing that addOperators writes, so that the two can run at once.
func (in *Instance) addStreams() error {
	var operators names.Index
	var replicas []int32           // of each of a query's operators
	var senders, receivers []int32 // of each of its streams
	for q := range in.Queries {
		query, spec := &in.Queries[q], &in.Problem.Queries[q]
		indexOperators(&operators, spec)
		replicas = slices.Grow(replicas[:0], len(spec.Operators))
		for i := range spec.Operators {
			replicas = append(replicas, int32(spec.Operators[i].Replicas()))
		}
		senders = names.FindAll(&operators, senders, spec.Streams, func(s *model.Stream) string { return s.From })
		receivers = names.FindAll(&operators, receivers, spec.Streams, func(s *model.Stream) string { return s.To })
		for i := range spec.Streams {
			s, from, to := &spec.Streams[i], senders[i], receivers[i]
			pairs := int(replicas[from])
			if s.Partitioning != model.Forward && s.Partitioning != model.Broadcast {
				pairs *= int(replicas[to])
			}
			in.Streams[int(query.Streams.First)+i] = Stream{
				From: query.Operators.First + from, To: query.Operators.First + to,
				Rate: float64(s.Rate) / float64(pairs), Forward: s.Partitioning == model.Forward,
			}
		}
	}
	in.incident = incidentStreams(len(in.Operators), in.Streams)
	return in.orderOperators()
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

// orderOperators sorts each query's operators along its streams.
func (in *Instance) orderOperators() error {
	waiting, order := make([]int32, len(in.Operators)), make([]int32, 0, len(in.Operators))
	for q := range in.Queries {
		query, first := &in.Queries[q], len(order)
		// Where the problem's own order will do, nothing waits and nothing is released.
		streams := in.Streams[query.Streams.First:query.Streams.End]
		ordered := !slices.ContainsFunc(streams, func(s Stream) bool { return s.From > s.To })
		for i := 0; i < len(streams) && !ordered; i++ {
			waiting[streams[i].To]++
		}
		for op := range query.Operators.All() {
			if waiting[op] == 0 {
				order = append(order, op)
			}
		}
		for i := first; i < len(order) && !ordered; i++ {
			for _, s := range in.StreamsOf(order[i]) {
				if to := in.Streams[s].To; to != order[i] {
					if waiting[to]--; waiting[to] == 0 {
						order = append(order, to)
					}
				}
			}
		}
		if len(order)-first == query.Operators.Len() {
			query.Order = slices.Clip(order[first:])
		} else if query.HasLatencyLimit() {
			name := in.Problem.Queries[q].Operators[in.onCycle(query, waiting)-query.Operators.First].Name
			return Errorf(in.Problem, QueryPointer(int32(q)).Key("max_latency"),
				"query %q has a max_latency, but its streams form a cycle through %q", query.Name, name)
		}
	}
	return nil
}

// onCycle walks upstream among the operators still waiting until one repeats.
func (in *Instance) onCycle(query *Query, waiting []int32) int32 {
	op := query.Operators.First
	for waiting[op] == 0 {
		op++
	}
	for seen := map[int32]bool{}; !seen[op]; {
		seen[op] = true
		for _, s := range in.StreamsOf(op) {
			if from := in.Streams[s].From; from != op && waiting[from] > 0 {
				op = from
				break
			}
		}
	}
	return op
}
