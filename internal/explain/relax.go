package explain

import (
	"maps"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/model"
)

// unlimited is the largest amount that a problem may hold.
const unlimited model.Quantity = 1e30

// relaxation is a problem without its costs, and with only some of its requirements. Each
// part starts as a copy of the user's, so a field that is not named here keeps its effect.
type relaxation struct {
	in     *instance.Instance
	tables *state.Tables
	kept   map[requirementID]bool
}

func (r relaxation) keeps(kind RequirementKind, index int32, key string) bool {
	return r.kept[requirementID{kind, index, key}]
}

// relax returns a problem that is feasible exactly if some requirements can hold together.
func relax(tables *state.Tables, options model.Options, requirements []Requirement) (*model.Problem, model.Options) {
	in := tables.In
	r := relaxation{in, tables, make(map[requirementID]bool, len(requirements))}
	for _, kept := range requirements {
		r.kept[kept.id] = true
	}
	p := new(*in.Problem)
	p.Nodes, p.Network, p.Queries, p.Rules = r.nodes(), r.network(), nil, nil
	p.Source = nil // parts are left out, so its lines no longer match
	// A query that need not run can still help a rule across queries to hold.
	named := map[int32]bool{}
	first := int32(len(in.Rules) - len(in.Problem.Rules))
	for i, rule := range in.Problem.Rules {
		if id := first + int32(i); r.keeps(HardRule, id, "") {
			p.Rules = append(p.Rules, rule)
			for _, op := range in.Rules[id].Operators {
				named[in.Operators[op].Query] = true
			}
		}
	}
	for q := range int32(len(in.Queries)) {
		if named[q] || r.keeps(MustRun, q, "") {
			p.Queries = append(p.Queries, r.query(q))
		}
	}
	p.Survive = nil
	for i, survival := range in.Problem.Survive {
		if r.keeps(Survival, int32(i), "") {
			p.Survive = append(p.Survive, survival)
		}
	}
	if !r.keeps(MaxMoves, 0, "") {
		options.From, options.MaxMoves = nil, nil
	}
	if !r.keeps(Headroom, 0, "") {
		options.Headroom = min(options.Headroom, 1)
	}
	if in.MinHeadroom > 0 {
		options.Goal = model.CostGoal
	}
	options.Solver, options.Solvers, options.Progress = "", nil, nil
	options.Scale = 0 // the instance's problem is scaled already
	return p, options
}

func (r relaxation) nodes() []model.Node {
	in, nodes := r.in, slices.Clone(r.in.Problem.Nodes)
	for i := range nodes {
		nodes[i].Price, nodes[i].FixedCost, nodes[i].Capacity = nil, 0, map[string]model.Quantity{}
		for j, resource := range in.Resources {
			nodes[i].Capacity[resource] = unlimited
			if r.keeps(Capacity, int32(i), resource) {
				nodes[i].Capacity[resource] = model.Quantity(in.Capacity[i*len(in.Resources)+j])
			}
		}
	}
	return nodes
}

// network keeps the links' costs, as they decide the routes.
func (r relaxation) network() *model.Network {
	if !r.in.Network.Limited {
		return r.in.Problem.Network
	}
	network := *r.in.Problem.Network
	network.Links = slices.Clone(network.Links)
	for i := range network.Links {
		if !r.keeps(Bandwidth, int32(i), "") {
			network.Links[i].Bandwidth = nil
		}
	}
	return &network
}

func (r relaxation) query(q int32) model.Query {
	query, spec := &r.in.Queries[q], &r.in.Problem.Queries[q]
	relaxed := *spec
	relaxed.Value, relaxed.Operators, relaxed.Streams, relaxed.Rules = nil, nil, nil, nil
	if !r.keeps(MustRun, q, "") {
		relaxed.Value = new(model.Quantity(0))
	}
	if !r.keeps(MaxLatency, q, "") {
		relaxed.MaxLatency = nil
	}
	for op := range query.Operators.All() {
		relaxed.Operators = append(relaxed.Operators, r.operator(op))
	}
	for i, stream := range spec.Streams {
		if !r.in.Network.Split || r.keeps(Route, q, strconv.Itoa(i)) {
			relaxed.Streams = append(relaxed.Streams, stream)
		}
	}
	for i, rule := range spec.Rules {
		if r.keeps(HardRule, query.Rules.First+int32(i), "") {
			relaxed.Rules = append(relaxed.Rules, rule)
		}
	}
	return relaxed
}

func (r relaxation) operator(id int32) model.Operator {
	spec := r.in.OperatorSpec(id)
	op := *spec
	op.Cost, op.Utility, op.MoveCost = model.Figure{}, model.Figure{}, 0
	if op.Value != nil {
		op.Value = new(model.Quantity(0))
	}
	if !r.keeps(Pin, id, "") {
		op.Pin = ""
	}
	if !r.keeps(NodeList, id, "") {
		op.Nodes = nil
	}
	op.Require, op.MaxLoad = maps.Clone(op.Require), maps.Clone(op.MaxLoad)
	maps.DeleteFunc(op.MaxLoad, func(resource string, _ model.Quantity) bool { return !r.keeps(MaxLoad, id, resource) })
	maps.DeleteFunc(op.Require, func(label string, _ model.Values) bool { return !r.keeps(Label, id, label) })
	if op.Pin != spec.Pin || len(op.Require) < len(spec.Require) || spec.Nodes != nil && op.Nodes == nil {
		op.Nodes = r.described(id, op.Nodes)
	}
	return op
}

// described narrows a list of nodes, or nil for all, to those for which the problem
// gives an operator's demands and the labels of its rules.
func (r relaxation) described(op int32, names []string) []string {
	spec, nodes, list := r.in.OperatorSpec(op), r.in.Problem.Nodes, []string{}
	var rules []*instance.Rule
	for _, i := range r.tables.RulesOf(op) {
		if rule := &r.in.Rules[i]; !rule.Over() && r.keeps(HardRule, i, "") {
			rules = append(rules, rule)
		}
	}
	for i := range nodes {
		known := !slices.ContainsFunc(rules, func(rule *instance.Rule) bool { return rule.Group[i] == instance.None })
		for _, demand := range spec.Demand {
			_, covered := demand.On(nodes[i].Name)
			known = known && covered
		}
		if known && (names == nil || slices.Contains(names, nodes[i].Name)) {
			list = append(list, nodes[i].Name)
		}
	}
	if len(list) == len(nodes) {
		return nil
	}
	return list
}
