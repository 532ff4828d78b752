package model

import (
	"cmp"
	"strings"
	"sync"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/parallel"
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
	v.addReplicas(max(op.Replicas(), min(op.MaxParallelism, maxParallelism)), op.Name)
	v.checkLoad(op)
	if op.Pin != "" {
		v.referNode(op.Pin, "pin")
	}
	if len(op.Nodes) > 0 {
		each(v, "nodes", op.Nodes, func(node *string) { v.referNodes(*node, "") })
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

// checkLoad checks an operator's load, and the fields that divide it among replicas.
func (v *validator) checkLoad(op *Operator) {
	for _, field := range [...]struct {
		key     string
		amounts map[string]Quantity
	}{{"load", op.Load}, {"load_per_rate", op.LoadPerRate}, {"max_load", op.MaxLoad}} {
		if len(field.amounts) > 0 {
			v.inside(field.key, func() {
				eachEntry(v, field.amounts, func(resource string, amount Quantity) { v.checkUse(field.key, resource, Figure{Value: amount}) })
			})
		}
	}
	switch {
	case op.MaxParallelism == 0:
	case op.MaxParallelism < op.Replicas():
		v.fail(here.Key("max_parallelism"), "max_parallelism %d is under the parallelism of %d", op.MaxParallelism, op.Replicas())
	case op.MaxParallelism > maxParallelism:
		v.fail(here.Key("max_parallelism"), "max_parallelism %d is past the limit of %d", op.MaxParallelism, maxParallelism)
	case op.Weights != nil:
		v.fail(here.Key("weights"), "weights need a fixed parallelism, so they cannot go with max_parallelism")
	}
	if op.Weights == nil {
		return
	}
	if len(op.Weights) != op.Replicas() {
		v.fail(here.Key("weights"), "operator %q has a parallelism of %d, but %d weights", op.Name, op.Replicas(), len(op.Weights))
	}
	total := Quantity(0)
	each(v, "weights", op.Weights, func(weight *Quantity) {
		if total += *weight; !inRange(*weight, nonNegative) {
			v.fail(here, "a weight %s", amountFault(*weight))
		}
	})
	if total == 0 {
		v.fail(here.Key("weights"), "the weights of operator %q are all 0", op.Name)
	}
}

func (v *validator) checkDemand(resource string, demand Figure) {
	v.checkUse("demand", resource, demand)
}

// checkUse checks an amount of a resource; what names it in a fault.
func (v *validator) checkUse(what, resource string, amount Figure) {
	if resource == OperatorsResource {
		v.fail(here.Key(resource), "resource %q is built in: each replica uses one", OperatorsResource)
	}
	v.checkFigure(resource, what, amount, nonNegative)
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
				v.referNodes(node, node)
			}
			if !inRange(amount, least) {
				v.fail(here.Key(node), "%s on %q %s", what, node, amountFault(amount))
			}
		})
	})
}
