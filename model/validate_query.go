package model

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/suggest"
)

func (v *validator) checkQueries() {
	queries := v.problem.Queries
	var declared names.Index
	declared.Reset(len(queries))
	each(v, "queries", queries, func(query *Query) {
		if v.declare(&declared, "query", query.Name); v.thorough {
			v.checkQuery(query)
		}
	})
	if v.thorough || v.err != nil {
		return
	}
	// To learn only whether there is a fault, each core can take some queries.
	const grain = 512
	var mutex sync.Mutex
	parallel.Spans(len(queries), grain, func(first, end int) {
		part := validator{problem: v.problem, nodes: v.nodes, resources: v.resources}
		each(&part, "queries", queries[first:end], part.checkQuery)
		mutex.Lock()
		defer mutex.Unlock()
		v.err = cmp.Or(v.err, part.err)
		v.addReplicas(part.replicas, "")
	})
}

func (v *validator) addReplicas(n int, operator string) {
	if v.replicas += n; v.replicas > maxReplicas {
		v.fail(here, "operator %q takes the problem past the limit of %d replicas", operator, maxReplicas)
	}
}

func (v *validator) checkQuery(query *Query) {
	if strings.Contains(query.Name, "/") {
		v.fail(here.Key("name"), "query name %q must not contain /", query.Name)
	}
	if len(query.Operators) == 0 {
		v.fail(here, "query %q has no operators", query.Name)
	}
	checkAmount(v, "value", query.Value, nonNegative)
	checkAmount(v, "max_latency", query.MaxLatency, nonNegative)

	v.operators.Reset(len(query.Operators))
	each(v, "operators", query.Operators, v.checkOperator)
	v.checkStreams(query)
	each(v, "rules", query.Rules, func(rule *Rule) { v.checkRule(rule, query) })
}

func (v *validator) checkOperator(op *Operator) {
	v.declare(&v.operators, "operator", op.Name)
	if strings.Contains(op.Name, "#") {
		v.fail(here.Key("name"), "operator name %q must not contain #", op.Name)
	}
	if op.Parallelism < 0 || op.Parallelism > maxParallelism {
		v.fail(here.Key("parallelism"), "parallelism %d is outside the limits of 1 to %d", op.Parallelism, maxParallelism)
	}
	v.addReplicas(op.Replicas(), op.Name)
	if op.Pin != "" {
		v.refer(&v.nodes, "node", op.Pin, "pin")
	}
	if len(op.Nodes) > 0 {
		each(v, "nodes", op.Nodes, func(node *string) { v.refer(&v.nodes, "node", *node, "") })
	}
	if len(op.Demand) > 0 {
		v.inside("demand", func() { eachEntry(v, op.Demand, v.checkDemand) })
	}
	v.checkFigure("cost", "cost", op.Cost, anySign)
	v.checkFigure("utility", "utility", op.Utility, anySign)
	checkAmount(v, "latency", &op.Latency, nonNegative)
	checkAmount(v, "move_cost", &op.MoveCost, nonNegative)
	checkAmount(v, "value", op.Value, nonNegative)
}

func (v *validator) checkDemand(resource string, demand Figure) {
	if resource == OperatorsResource {
		v.fail(here.Key(resource), "resource %q is built in: each replica uses one", OperatorsResource)
	}
	v.checkFigure(resource, "demand", demand, nonNegative)
	if v.resources.Find(resource) < 0 {
		v.fail(here.Key(resource), "no node limits or prices resource %q%s", resource, v.hint(resource, &v.resources))
	}
}

// checkFigure checks the figure under key; what names it in a fault.
func (v *validator) checkFigure(key, what string, figure Figure, least float64) {
	if !inRange(figure.Value, least) {
		v.fail(here.Key(key), "%s %s", what, amountFault(figure.Value))
	}
	if figure.ByNode == nil {
		return
	}
	v.inside(key, func() {
		eachEntry(v, figure.ByNode, func(node string, amount Quantity) {
			if node != OtherNodes {
				v.refer(&v.nodes, "node", node, node)
			}
			if !inRange(amount, least) {
				v.fail(here.Key(node), "%s on %q %s", what, node, amountFault(amount))
			}
		})
	})
}

func (v *validator) checkStreams(query *Query) {
	streams := query.Streams
	v.senders = names.FindAll(&v.operators, v.senders, streams, func(s *Stream) string { return s.From })
	v.receivers = names.FindAll(&v.operators, v.receivers, streams, func(s *Stream) string { return s.To })
	each(v, "streams", streams, func(stream *Stream) {
		v.checkStream(stream, query, v.senders[v.index()], v.receivers[v.index()])
	})
}

func (v *validator) checkStream(stream *Stream, query *Query, from, to int32) {
	if stream.From == "" || stream.To == "" {
		v.fail(here, "a stream needs both from and to")
	}
	if from < 0 || to < 0 {
		v.refer(&v.operators, "operator", stream.From, "from")
		v.refer(&v.operators, "operator", stream.To, "to")
		return
	}
	if from == to {
		v.fail(here, "a stream leads from %q to itself", stream.From)
	}
	checkAmount(v, "rate", &stream.Rate, nonNegative)
	switch stream.Partitioning {
	case "", Shuffle, Broadcast:
	case Forward:
		if senders, receivers := query.Operators[from].Replicas(), query.Operators[to].Replicas(); senders != receivers {
			v.fail(here, "a forward stream needs equal parallelism, but %q has %d and %q has %d", stream.From, senders, stream.To, receivers)
		}
	default:
		known := slices.Values([]string{string(Shuffle), string(Forward), string(Broadcast)})
		v.fail(here.Key("partitioning"), "unknown partitioning %q (shuffle, forward or broadcast)%s",
			stream.Partitioning, suggest.Hint(string(stream.Partitioning), known))
	}
}
