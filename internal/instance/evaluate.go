package instance

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/model"
)

// Evaluation is what an assignment costs and which limits it breaks. Its numbers
// are finite: what cannot be costed is a violation.
type Evaluation struct {
	Cost      float64
	Breakdown model.Breakdown
	// QueryCost is each query's share of Cost: every term but prices and fixed costs.
	QueryCost []float64
	// Load is indexed like Instance.Capacity. It and LinkLoad are those of the stated rates.
	Load []float64
	// LinkLoad is the rate over each link; nil unless Network.Limited.
	LinkLoad   []float64
	Moves      int
	Violations []model.Violation
}

// Feasible reports whether every limit holds.
func (e *Evaluation) Feasible() bool { return len(e.Violations) == 0 }

// Runs reports whether any of some replicas runs.
func (a Assignment) Runs(replicas Span) bool {
	return slices.ContainsFunc(a[replicas.First:replicas.End], func(node int32) bool { return node != None })
}

// Evaluate costs an assignment from scratch. It is the reference for every
// solver, and every plan passes through it.
func (in *Instance) Evaluate(a Assignment) *Evaluation {
	e := evaluator{in: in, a: a, Evaluation: &Evaluation{QueryCost: make([]float64, len(in.Queries))}}
	if in.Network.Limited {
		e.LinkLoad = make([]float64, len(in.Network.Links))
	}
	e.effects = &effects{network: in.Network, linkLoad: e.LinkLoad}
	parallel.Both(len(a) >= parallelGrain, func() { e.Load = in.Load(a) }, func() {
		for q := range in.Queries {
			e.query(int32(q))
		}
	})
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.Query == None {
			e.rule(rule)
		}
	}
	e.hosting()
	for link, load := range e.LinkLoad {
		if limit := in.Network.Links[link].Bandwidth; !Within(in.MinHeadroom*load, limit) {
			e.violate(model.ViolatesBandwidth, in.Network.LinkName(int32(link)), limit, in.MinHeadroom*load)
		}
	}
	if e.Moves > in.MaxMoves {
		e.violate(model.ViolatesMoves, "max-moves", float64(in.MaxMoves), float64(e.Moves))
	}
	e.Cost = e.Breakdown.Total()
	return e.Evaluation
}

type evaluator struct {
	*Evaluation
	in      *Instance
	a       Assignment
	timer   *Timer
	effects *effects
}

func (e *evaluator) violate(kind model.ViolationKind, subject string, limit, actual float64) {
	e.Violations = append(e.Violations, model.Violation{Kind: kind, Subject: subject, Limit: limit, Actual: actual})
}

func (e *evaluator) charge(q int32, term *float64, amount float64) {
	*term += amount
	e.QueryCost[q] += amount
}

func (e *evaluator) query(q int32) {
	in, query := e.in, &e.in.Queries[q]
	if !e.a.Runs(query.Replicas) {
		e.charge(q, &e.Breakdown.Lost, query.Value)
		for op := range query.Operators.All() {
			e.charge(q, &e.Breakdown.Lost, in.Operators[op].Value)
		}
		if !query.Optional {
			e.violate(model.ViolatesUnplaced, query.Name, float64(query.Replicas.Len()), 0)
		}
		return
	}
	for op := range query.Operators.All() {
		e.operator(op)
	}
	routed := e.traffic(q)
	for rule := range query.Rules.All() {
		e.rule(&in.Rules[rule])
	}
	if query.HasLatencyLimit() && routed {
		if e.timer == nil {
			e.timer = in.NewTimer()
		}
		if latency := e.timer.Latency(query, e.a); !Within(latency, query.MaxLatency) {
			e.violate(model.ViolatesLatency, query.Name, query.MaxLatency, latency)
		}
	}
}

func (e *evaluator) operator(id int32) {
	in, op, running := e.in, &e.in.Operators[id], 0
	for replica := range op.Replicas.All() {
		node := e.a[replica]
		if node == None {
			continue
		}
		running++
		if !op.Domain.Has(node) {
			e.violate(model.ViolatesNodes, in.ReplicaName(replica), 0, 1)
		}
		e.charge(op.Query, &e.Breakdown.Operators, op.Cost.On(node))
		e.charge(op.Query, &e.Breakdown.Utilities, -op.Utility.On(node))
		if in.IsMove(replica, node) {
			e.Moves++
			e.charge(op.Query, &e.Breakdown.Moves, op.MoveCost)
		}
	}
	if replica, r := in.HotReplica(op); r != None && running > 0 {
		e.violate(model.ViolatesMaxLoad, in.ReplicaName(replica)+"/"+in.Resources[r], op.Growth.MaxLoad[r], in.MinHeadroom*in.LoadOf(replica, int(r)))
	}
	if running == 0 && op.Optional {
		e.charge(op.Query, &e.Breakdown.Lost, op.Value)
	} else if running < op.Replicas.Len() {
		e.violate(model.ViolatesUnplaced, in.OperatorName(id), float64(op.Replicas.Len()), float64(running))
	}
}

// traffic charges a query's streams and terms, and reports whether all traffic has a route.
func (e *evaluator) traffic(q int32) (routed bool) {
	in := e.in
	routed = true
	settle := func(from, to int32) {
		e.charge(q, &e.Breakdown.Traffic, e.effects.traffic)
		e.charge(q, &e.Breakdown.Penalties, e.effects.penalties)
		if e.effects.stranded > 0 {
			routed = false
			e.violate(model.ViolatesRoute, in.OperatorName(from)+"->"+in.Operators[to].Name, 0, float64(e.effects.stranded))
		}
		e.effects.traffic, e.effects.penalties, e.effects.stranded = 0, 0, 0
	}
	for i := range in.Queries[q].Streams.All() {
		s := &in.Streams[i]
		in.cliqueFlows(s, e.a, func(flow Flow) bool {
			e.effects.Carry(flow, 1)
			return true
		})
		settle(s.From, s.To)
	}
	for _, term := range in.QueryTerms(q) {
		term.Evaluate(e.a, e.effects)
		operators := term.Operators()
		settle(operators[0], operators[len(operators)-1])
	}
	return routed
}

// effects sums what one stream or term adds.
type effects struct {
	network            *Network
	linkLoad           []float64
	traffic, penalties float64
	stranded           int64
}

func (e *effects) Penalize(cost float64) { e.penalties += cost }

func (e *effects) Carry(flow Flow, connections int64) {
	unit := e.network.Cost(flow.From, flow.To)
	if math.IsInf(unit, 1) {
		e.stranded += connections
		return
	}
	e.traffic += unit * flow.Rate
	if e.network.Limited {
		for link := range e.network.Route(flow.From, flow.To) {
			e.linkLoad[link] += flow.Rate
		}
	}
}

func (e *evaluator) rule(rule *Rule) {
	switch cost := e.in.RuleCost(rule, e.a); {
	case cost == 0:
	case math.IsInf(cost, 1):
		actual, limit := 1, 0
		if !rule.Over() {
			actual, limit = e.in.Measure(rule, e.a)
		}
		e.violate(model.ViolatesRule, e.in.RuleName(rule), float64(limit), float64(actual))
	case rule.Kind <= Must:
		e.charge(rule.Query, &e.Breakdown.Penalties, cost)
	default:
		e.charge(rule.Query, &e.Breakdown.Utilities, cost)
	}
}

// hosting charges and checks the load of each node.
func (e *evaluator) hosting() {
	in, resources := e.in, len(e.in.Resources)
	used := make([]bool, len(in.Nodes))
	for _, node := range e.a {
		if node != None {
			used[node] = true
		}
	}
	required := e.Load
	if in.MinHeadroom != 1 {
		required = in.LoadAt(e.a, in.MinHeadroom)
	}
	for node := range in.Nodes {
		if used[node] {
			e.Breakdown.Fixed += in.Nodes[node].FixedCost
		}
		for r, resource := range in.Resources {
			cell := node*resources + r
			e.Breakdown.Prices += in.Price[cell] * e.Load[cell]
			if !Within(required[cell], in.Capacity[cell]) {
				e.violate(model.ViolatesCapacity, in.Nodes[node].Name+"/"+resource, in.Capacity[cell], required[cell])
			}
		}
	}
}
