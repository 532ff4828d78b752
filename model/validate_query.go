package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/internal/suggest"
)

func (v *validator) checkQueries() {
	queries := v.problem.Queries
	v.queries = make(names, len(queries))
	for i := 0; i < len(queries) && v.err == nil; i++ {
		v.declare(v.queries, "query", queries[i].Name, pointer.Root, "queries", i)
		v.checkQuery(pointer.Root.Item("queries", i), &queries[i])
	}
}

func (v *validator) checkQuery(at pointer.Pointer, query *Query) {
	if strings.Contains(query.Name, "/") {
		v.fail(at.Key("name"), "query name %q must not contain /", query.Name)
	}
	if len(query.Operators) == 0 {
		v.fail(at, "query %q has no operators", query.Name)
	}
	checkAmount(v, at, "value", query.Value, nonNegative)
	checkAmount(v, at, "max_latency", query.MaxLatency, nonNegative)

	operators := make(names, len(query.Operators))
	for i := 0; i < len(query.Operators) && v.err == nil; i++ {
		v.declare(operators, "operator", query.Operators[i].Name, at, "operators", i)
		v.checkOperator(at.Item("operators", i), &query.Operators[i])
	}
	for i := 0; i < len(query.Streams) && v.err == nil; i++ {
		v.checkStream(at.Item("streams", i), &query.Streams[i], query, operators)
	}
	for i := 0; i < len(query.Rules) && v.err == nil; i++ {
		v.checkRule(at.Item("rules", i), &query.Rules[i], query, operators)
	}
}

func (v *validator) checkOperator(at pointer.Pointer, op *Operator) {
	if strings.Contains(op.Name, "#") {
		v.fail(at.Key("name"), "operator name %q must not contain #", op.Name)
	}
	if op.Parallelism < 0 || op.Parallelism > maxParallelism {
		v.fail(at.Key("parallelism"), "parallelism %d is outside the limits of 1 to %d", op.Parallelism, maxParallelism)
	}
	if v.replicas += op.Replicas(); v.replicas > maxReplicas {
		v.fail(at, "operator %q takes the problem past the limit of %d replicas", op.Name, maxReplicas)
	}
	if op.Pin != "" {
		v.refer(v.nodes, "node", op.Pin, field(at, "pin"))
	}
	for i, node := range op.Nodes {
		v.refer(v.nodes, "node", node, item(at, "nodes", i))
	}
	for resource, demand := range sorted(op.Demand) {
		v.checkDemand(at, resource, demand)
	}
	v.checkFigure(field(at, "cost"), "cost", op.Cost, anySign)
	v.checkFigure(field(at, "utility"), "utility", op.Utility, anySign)
	checkAmount(v, at, "latency", &op.Latency, nonNegative)
	checkAmount(v, at, "move_cost", &op.MoveCost, nonNegative)
	checkAmount(v, at, "value", op.Value, nonNegative)
}

func (v *validator) checkDemand(op pointer.Pointer, resource string, demand Figure) {
	at := func() pointer.Pointer { return op.Key("demand").Key(resource) }
	if resource == Operators {
		v.fail(at(), "resource %q is built in: each replica uses one", Operators)
	}
	v.checkFigure(at, "demand", demand, nonNegative)
	if _, known := v.resources[resource]; !known && v.err == nil {
		v.fail(at(), "no node limits or prices resource %q%s", resource, suggest.Hint(resource, maps.Keys(v.resources)))
	}
}

func (v *validator) checkFigure(at func() pointer.Pointer, what string, figure Figure, allowed sign) {
	if fault := amountFault(float64(figure.Value), allowed); fault != "" {
		v.fail(at(), "%s %s", what, fault)
	}
	for node, amount := range sorted(figure.ByNode) {
		if node != OtherNodes {
			v.refer(v.nodes, "node", node, func() pointer.Pointer { return at().Key(node) })
		}
		if fault := amountFault(float64(amount), allowed); fault != "" {
			v.fail(at().Key(node), "%s on %q %s", what, node, fault)
		}
	}
}

func (v *validator) checkStream(at pointer.Pointer, stream *Stream, query *Query, operators names) {
	if stream.From == "" || stream.To == "" {
		v.fail(at, "a stream needs both from and to")
	}
	if !v.refer(operators, "operator", stream.From, field(at, "from")) || !v.refer(operators, "operator", stream.To, field(at, "to")) {
		return
	}
	if stream.From == stream.To {
		v.fail(at, "a stream leads from %q to itself", stream.From)
	}
	checkAmount(v, at, "rate", &stream.Rate, nonNegative)
	switch stream.Partitioning {
	case "", Shuffle, Broadcast:
	case Forward:
		from, to := query.Operators[operators[stream.From]].Replicas(), query.Operators[operators[stream.To]].Replicas()
		if from != to {
			v.fail(at, "a forward stream needs equal parallelism, but %q has %d and %q has %d", stream.From, from, stream.To, to)
		}
	default:
		known := slices.Values([]string{string(Shuffle), string(Forward), string(Broadcast)})
		v.fail(at.Key("partitioning"), "unknown partitioning %q (shuffle, forward or broadcast)%s",
			stream.Partitioning, suggest.Hint(string(stream.Partitioning), known))
	}
}
