package lower

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// maxDerived is the greatest rate or load that may be derived. It keeps every cost finite.
const maxDerived = 1e60

// resolveRates scales rates and loads, and derives those that follow from other rates.
func resolveRates(p *model.Problem, scale model.Quantity) (resolved *model.Problem, err error) {
	hasLoadPerRate := anyOperator(func(op *model.Operator) bool { return op.LoadPerRate != nil })
	needs := func(query *model.Query) bool {
		return scale != 1 || hasLoadPerRate(query) || slices.ContainsFunc(query.Streams, func(s model.Stream) bool { return s.Selectivity != nil })
	}
	resolved = editQueries(p, needs, func(index int, query *model.Query) {
		r := rates{problem: p, query: query, queryIndex: index, index: operatorIndex(query)}
		err = cmp.Or(err, r.resolveStreams(scale), r.resolveLoads(scale))
	})
	return resolved, err
}

// rates derives the rates and loads of one query, in place.
type rates struct {
	problem    *model.Problem
	query      *model.Query
	queryIndex int
	index      map[string]int
	// flows is indexed by operator. A stream to itself neither enters nor leaves one.
	flows []operatorFlow
}

type operatorFlow struct {
	entering, leaving model.Quantity
	// inputs counts the streams that enter, and unknown those whose rate is not yet derived.
	inputs, unknown int
	hasOutput       bool
	// selective lists the streams that leave with a selectivity.
	selective []int
}

// resolveStreams visits each operator once all the rates that enter it are known.
func (r *rates) resolveStreams(scale model.Quantity) error {
	streams := r.query.Streams
	r.flows = make([]operatorFlow, len(r.query.Operators))
	for i := range streams {
		stream := &streams[i]
		from, to := &r.flows[r.index[stream.From]], &r.flows[r.index[stream.To]]
		if from != to {
			from.hasOutput = true
			to.inputs++
			to.unknown++
		}
		if stream.Selectivity != nil {
			from.selective = append(from.selective, i)
		} else {
			r.setRate(stream, stream.Rate*scale)
		}
	}
	var ready []*operatorFlow
	for op := range r.flows {
		if r.flows[op].unknown == 0 {
			ready = append(ready, &r.flows[op])
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		for _, i := range ready[0].selective {
			stream := &streams[i]
			if ready[0].inputs == 0 {
				return r.streamFault(i, "no stream enters %q, so a selectivity has nothing to be a share of; give a rate", stream.From)
			}
			r.setRate(stream, *stream.Selectivity*ready[0].entering)
			if stream.Rate > maxDerived {
				return r.streamFault(i, "the rate that follows from this selectivity is past the limit of %g", maxDerived)
			}
			if to := &r.flows[r.index[stream.To]]; to != ready[0] && to.unknown == 0 {
				ready = append(ready, to)
			}
		}
	}
	return r.findCycle()
}

// findCycle returns a fault if a selectivity lies on a cycle of streams. Those of a cycle
// with a stated rate could be derived, but a change of rate would not go round it.
func (r *rates) findCycle() error {
	given := r.problem.Queries[r.queryIndex].Streams
	component := strongComponents(len(r.flows), given, r.index)
	for i, stream := range given {
		if from, to := r.index[stream.From], r.index[stream.To]; stream.Selectivity != nil && from != to && component[from] == component[to] {
			return r.streamFault(i, "the stream from %q to %q is on a cycle, so it needs a rate and not a selectivity", stream.From, stream.To)
		}
	}
	return nil
}

// strongComponents numbers the strongly connected components of a query's operators, by
// Kosaraju's method.
func strongComponents(operators int, streams []model.Stream, index map[string]int) []int {
	downstream, upstream := make([][]int, operators), make([][]int, operators)
	for _, stream := range streams {
		from, to := index[stream.From], index[stream.To]
		downstream[from] = append(downstream[from], to)
		upstream[to] = append(upstream[to], from)
	}
	var finished []int
	var visit func(edges [][]int, marks []int, op, mark int)
	visit = func(edges [][]int, marks []int, op, mark int) {
		if marks[op] != 0 {
			return
		}
		marks[op] = mark
		for _, next := range edges[op] {
			visit(edges, marks, next, mark)
		}
		finished = append(finished, op)
	}
	seen, component := make([]int, operators), make([]int, operators)
	for op := range operators {
		visit(downstream, seen, op, 1)
	}
	for _, op := range slices.Backward(finished[:operators]) {
		visit(upstream, component, op, op+1)
	}
	return component
}

func (r *rates) setRate(stream *model.Stream, rate model.Quantity) {
	stream.Rate, stream.Selectivity = rate, nil
	from, to := r.index[stream.From], r.index[stream.To]
	if from == to {
		return
	}
	r.flows[from].leaving += rate
	if stream.Partitioning == model.Broadcast {
		rate *= model.Quantity(r.query.Operators[to].Replicas())
	}
	r.flows[to].entering += rate
	r.flows[to].unknown--
}

func (r *rates) streamFault(stream int, format string, args ...any) error {
	return faultAt(r.problem, r.pointer().Item("streams", stream).Key("selectivity"), format, args...)
}

func (r *rates) pointer() pointer.Pointer { return pointer.Root.Item("queries", r.queryIndex) }

func (r *rates) resolveLoads(scale model.Quantity) error {
	for i, flow := range r.flows {
		op := &r.query.Operators[i]
		if len(op.Load)+len(op.LoadPerRate) == 0 {
			continue
		}
		if len(op.LoadPerRate) > 0 && flow.inputs == 0 && !flow.hasOutput {
			return faultAt(r.problem, r.pointer().Item("operators", i).Key("load_per_rate"), "no stream enters or leaves %q, so it has no rate; give a load", op.Name)
		}
		rate := flow.entering
		if flow.inputs == 0 {
			rate = flow.leaving
		}
		load := map[string]model.Quantity{}
		for resource, amount := range op.Load {
			load[resource] = amount * scale
		}
		for resource, amount := range op.LoadPerRate {
			load[resource] += amount * rate
		}
		op.Load, op.LoadPerRate = load, nil
	}
	return nil
}
