package factor

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
)

// Shape is what others must know of a Part to lay out a pseudo-tree. A tenant
// numbers its own variables from 0: its replicas in order, then its helpers.
type Shape struct {
	// Helpers is the number of Boolean helper variables.
	Helpers int `json:"helpers,omitzero"`
	// Scopes holds the variables of each relation.
	Scopes [][]int `json:"scopes"`
}

// Part is one tenant's side of the encoding. It is the same whatever other
// tenants the instance has.
type Part struct {
	Shape Shape
	// Worth is the sum of the tenant's values. Less the cost of its relations, it
	// is the tenant's share of welfare.
	Worth dcop.Cost
	// Rounding is complete once Relations has been called.
	Rounding Rounding

	scale Scale
	in    *instance.Instance
	sizes []int
	terms []term // one for each scope
}

// Sizes returns the number of values of each of the tenant's variables.
func (p *Part) Sizes() []int { return p.sizes }

// term is a relation yet to be built: a cost, or a test with its penalty.
type term struct {
	cost    func(b *budget, tuple []int) dcop.Cost
	holds   func(tuple []int) bool
	penalty dcop.Cost
}

// Parts returns the Part of each tenant. It reads Scale and Memory of the options.
func Parts(ctx context.Context, in *instance.Instance, o Options) ([]*Part, error) {
	if err := Support.Refuse("the encoding as a DCOP", in); err != nil {
		return nil, err
	}
	b := newBudget(ctx, o, nil)
	nodes := choices(in, b)
	if b.err != nil {
		return nil, b.err
	}
	parts, local := make([]*Part, len(in.Tenants)), make([]int, in.Replicas())
	for t := range parts {
		parts[t] = &Part{in: in, scale: b.scale}
	}
	for replica, op := range in.OperatorOf {
		part := parts[in.Queries[in.Operators[op].Query].Tenant]
		local[replica] = len(part.sizes)
		part.sizes = append(part.sizes, len(nodes[op]))
	}
	timers := &sync.Pool{New: func() any { return &scratchTimer{in.NewTimer(), in.Empty()} }}
	writer := func(tenant int32) partWriter {
		b.rounded = &parts[tenant].Rounding
		return partWriter{parts[tenant], b, nodes, local, timers}
	}
	for q := range in.Queries {
		writer(in.Queries[q].Tenant).addQuery(&in.Queries[q])
	}
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.Query == instance.None && RuleTenant(in, rule) != instance.None {
			writer(RuleTenant(in, rule)).addGroupRule(rule)
		}
	}
	return parts, b.err
}

// RuleTenant returns the tenant of all of a rule's operators, or None if they
// have several.
func RuleTenant(in *instance.Instance, rule *instance.Rule) int32 {
	tenantOf := func(op int32) int32 { return in.Queries[in.Operators[op].Query].Tenant }
	tenant := tenantOf(rule.Operators[0])
	if slices.ContainsFunc(rule.Operators, func(op int32) bool { return tenantOf(op) != tenant }) {
		return instance.None
	}
	return tenant
}

// Relations builds a relation for each scope of the Shape, given the ID of each
// of the tenant's variables.
func (p *Part) Relations(ctx context.Context, ids []int) ([]dcop.Relation, error) {
	b := newBudget(ctx, Options{Scale: p.scale}, &p.Rounding)
	relations := make([]dcop.Relation, len(p.terms))
	for i, t := range p.terms {
		scope := make(dcop.Scope, len(p.Shape.Scopes[i]))
		for j, v := range p.Shape.Scopes[i] {
			scope[j] = dcop.Variable{ID: ids[v], Size: p.sizes[v]}
		}
		relations[i] = t.relation(b, scope)
		if b.err != nil {
			return nil, b.err
		}
	}
	return relations, p.in.Fault()
}

// testedCells is the most tuples for which a test is stored as a table.
const testedCells = 1 << 10

func (t term) relation(b *budget, scope dcop.Scope) dcop.Relation {
	if t.holds == nil {
		cells := 0
		return dcop.Tabulate(scope, func(tuple []int) dcop.Cost {
			cells++
			if b.err != nil || cells%testedCells == 0 && !b.spend(0) {
				return 0
			}
			return t.cost(b, tuple)
		})
	}
	test := dcop.NewPredicate(scope, t.penalty, t.holds)
	if scope.Cells() <= testedCells {
		return dcop.Tabulate(scope, test.At)
	}
	return test
}

// bytes returns the memory of the relation over a number of tuples.
func (t term) bytes(arity int, cells float64) float64 {
	if t.holds != nil && cells > testedCells {
		cells = 0
	}
	return overhead + 32*float64(arity) + 8*cells
}

// partWriter adds to a Part.
type partWriter struct {
	*Part
	*budget
	nodes  [][]int32  // by operator and value
	local  []int      // each replica's number among its tenant's variables
	timers *sync.Pool // of *scratchTimer
}

// add reports whether there was room for the term.
func (w partWriter) add(t term, scope ...int) bool {
	cells := 1.0
	for _, v := range scope {
		cells = min(cells*float64(w.sizes[v]), math.MaxFloat64)
	}
	if !w.spend(t.bytes(len(scope), cells)) {
		return false
	}
	w.Shape.Scopes = append(w.Shape.Scopes, scope)
	w.terms = append(w.terms, t)
	return true
}

func (w partWriter) require(holds func(tuple []int) bool, scope ...int) {
	w.add(term{holds: holds, penalty: dcop.Forbidden}, scope...)
}

// indicator is a variable that tells whether something runs.
type indicator struct {
	variable int
	// idle is the value for not running: 0, or dcop.Unset if there is none.
	idle int
}

func (w partWriter) indicatorOf(replica int32) indicator {
	if w.nodes[w.in.OperatorOf[replica]][0] == instance.None {
		return indicator{w.local[replica], 0}
	}
	return indicator{w.local[replica], dcop.Unset}
}

func (w partWriter) addQuery(q *instance.Query) {
	runs := w.addRunning(q)
	value := w.total(q.Value)
	w.Worth = w.Worth.Plus(value)
	w.add(term{cost: func(_ *budget, tuple []int) dcop.Cost {
		if tuple[0] != runs.idle {
			return 0
		}
		return value.Plus(forbiddenUnless(q.Optional))
	}}, runs.variable)
	for op := range q.Operators.All() {
		w.addOperator(op, q)
	}
	for s := range q.Streams.All() {
		w.addStream(&w.in.Streams[s])
	}
	for i := range q.Rules.All() {
		if rule := &w.in.Rules[i]; rule.Over() {
			w.addOverRule(rule, runs)
		} else {
			w.addGroupRule(rule)
		}
	}
	if q.HasLatencyLimit() {
		w.addLatency(q)
	}
}

func (w partWriter) addOperator(id int32, q *instance.Query) {
	in, op, nodes := w.in, &w.in.Operators[id], w.nodes[id]
	w.Worth = w.Worth.Plus(w.total(op.Value))
	for replica := range op.Replicas.All() {
		w.add(term{cost: func(b *budget, tuple []int) dcop.Cost {
			switch node := nodes[tuple[0]]; {
			case in.IsMove(replica, node):
				return b.total(op.Cost.On(node), -op.Utility.On(node), op.MoveCost)
			case node != instance.None:
				return b.total(op.Cost.On(node), -op.Utility.On(node))
			case !op.Optional && !q.Optional:
				return dcop.Forbidden
			case replica == op.Replicas.First:
				return b.total(op.Value)
			}
			return 0
		}}, w.local[replica])
	}
}

func (w partWriter) addStream(s *instance.Stream) {
	network, from, to := w.in.Network, w.nodes[s.From], w.nodes[s.To]
	amount := func(a, b int32) float64 {
		if a == instance.None || b == instance.None {
			return 0
		}
		unit := network.Cost(a, b)
		if math.IsInf(unit, 1) {
			return unit
		}
		return min(unit*s.Rate, math.MaxFloat64)
	}
	free := !slices.ContainsFunc(from, func(a int32) bool {
		return slices.ContainsFunc(to, func(b int32) bool { return amount(a, b) != 0 })
	})
	if free {
		return
	}
	t := term{cost: func(b *budget, tuple []int) dcop.Cost { return b.units(amount(from[tuple[0]], to[tuple[1]])) }}
	for sender, receiver := range w.in.Pairs(s) {
		if !w.add(t, w.local[sender], w.local[receiver]) {
			return
		}
	}
}
