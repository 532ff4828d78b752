package testkit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/model"
)

// Feature is a part of the model, with a way to give it to a random problem.
type Feature struct {
	Name string
	// Fields are those of the model that belong to the feature, as in "Operator.Share".
	Fields []string
	// Outer says that it takes several solves, which package outer makes and tests.
	Outer bool
	add   func(*generator, *Case)
}

// PlainFields are the fields that every method knows, and those that change no cost.
var PlainFields = []string{
	"Problem.Version", "Problem.Source", "Problem.Nodes", "Problem.Network", "Problem.Queries",
	"Node.Name", "Node.Site", "Node.Labels", "Node.Capacity",
	"Network.Sites", "Network.WithinSite", "Network.Default", "Network.Links", "Hop.Cost", "Hop.Latency",
	"Link.Between", "Link.From", "Link.To", "Link.Cost", "Link.Latency",
	"Query.Name", "Query.Tenant", "Query.Operators", "Query.Streams",
	"Operator.Name", "Operator.Parallelism", "Operator.Demand", "Operator.Cost", "Figure.Value", "Figure.ByNode",
	"Stream.From", "Stream.To", "Stream.Rate", "Stream.Inferred",
}

// Features lists all that the model has beyond PlainFields, in an order in which they can be added.
var Features = []Feature{
	{Name: "restrictions", Fields: []string{"Operator.Pin", "Operator.Nodes", "Operator.Require"}, add: toOperators((*generator).restrict)},
	{Name: "utility", Fields: []string{"Operator.Utility"}, add: toOperators(func(g *generator, op *model.Operator) { op.Utility = g.figure(-2, 5) })},
	{Name: "price", Fields: []string{"Node.Price"}, add: toNodes(func(g *generator, node *model.Node) {
		node.Price = map[string]model.Quantity{"cpu": g.amount(0, 2)}
	})},
	{Name: "fixed_cost", Fields: []string{"Node.FixedCost"}, add: toNodes(func(g *generator, node *model.Node) { node.FixedCost = g.amount(0, 6) })},
	{Name: "share", Fields: []string{"Operator.Share"}, add: toOperators(func(_ *generator, op *model.Operator) { op.Share = "k" })},
	{Name: "max_latency", Fields: []string{"Query.MaxLatency", "Operator.Latency"}, add: toQueries(func(g *generator, q *model.Query) {
		q.MaxLatency, q.Operators[0].Latency = g.millis(12), *g.millis(3)
	})},
	{Name: "bandwidth", Fields: []string{"Link.Bandwidth"}, add: func(g *generator, c *Case) {
		for i := 0; c.Problem.Network != nil && i < len(c.Problem.Network.Links); i++ {
			c.Problem.Network.Links[i].Bandwidth = new(g.amount(0, 3))
		}
	}},
	{Name: "query value", Fields: []string{"Query.Value"}, add: toQueries(func(g *generator, q *model.Query) { q.Value = new(g.amount(0, 20)) })},
	{Name: "operator value", Fields: []string{"Operator.Value"}, add: toOperators(func(g *generator, op *model.Operator) { op.Value = new(g.amount(0, 8)) })},
	{
		Name:   "group rules",
		Fields: []string{"Problem.Rules", "Query.Rules", "Rule.Apart", "Rule.Together", "Rule.Spread", "Rule.By", "Rule.MaxSkew", "Rule.Penalty"},
		add: toQueries(func(g *generator, q *model.Query) {
			rule := g.groupRule(operatorNames(q, q.Name+"/", math.MaxInt))
			if g.chance(0.3) {
				g.p.Rules = append(g.p.Rules, rule)
				return
			}
			rule = g.groupRule(operatorNames(q, "", math.MaxInt))
			rule.Penalty = maybe(g, 0.5, g.amount(0, 6))
			q.Rules = append(q.Rules, rule)
		}),
	},
	{
		Name:   "over rules",
		Fields: []string{"Rule.Over", "Rule.Must", "Rule.Utility", "Rule.Cost", "Rule.Table", "Rule.Otherwise", "Row.At", "Row.Utility", "Row.Cost"},
		add: toQueries(func(g *generator, q *model.Query) {
			if single := operatorNames(q, "", 1); len(single) > 0 {
				rule := g.overRule(single)
				if rule.Table != nil {
					rule.Table[0].Cost = g.amount(0, 2)
				}
				q.Rules = append(q.Rules, rule)
			}
		}),
	},
	{Name: "forward", Fields: []string{"Stream.Partitioning"}, add: partition(model.Forward)},
	{Name: "broadcast", add: partition(model.Broadcast)},
	{Name: "rescale", add: partition(model.Rescale)},
	{Name: "nearest", add: partition(model.Nearest)},
	{Name: "local", add: partition(model.Local)},
	{Name: "stream to itself", add: toQueries(func(g *generator, q *model.Query) {
		for _, op := range q.Operators {
			if op.Replicas() > 1 && g.chance(0.7) {
				q.Streams = append(q.Streams, model.Stream{From: op.Name, To: op.Name, Rate: g.amount(0, 6)})
			}
		}
	})},
	{Name: "skew_penalty", Fields: []string{"Rule.SkewPenalty"}, add: toQueries(func(g *generator, q *model.Query) {
		q.Rules = append(q.Rules, model.Rule{
			Spread: g.some(operatorNames(q, "", math.MaxInt), 3), By: pick(g, "", "zone", "site"),
			MaxSkew: maybe(g, 0.6, g.IntN(3)), SkewPenalty: new(g.amount(0, 3)),
		})
	})},
	{Name: "selectivity", Fields: []string{"Stream.Selectivity"}, add: toQueries((*generator).addSelectivities)},
	{Name: "load", Fields: []string{"Operator.Load"}, add: toOperators((*generator).load)},
	{Name: "load_per_rate", Fields: []string{"Operator.LoadPerRate"}, add: toQueries(func(g *generator, q *model.Query) {
		for i := range q.Operators {
			op := &q.Operators[i]
			if g.chance(0.6) && slices.ContainsFunc(q.Streams, func(s model.Stream) bool { return (s.From == op.Name) != (s.To == op.Name) }) {
				op.LoadPerRate = map[string]model.Quantity{"cpu": g.amount(0, 2) / 4}
			}
		}
	})},
	{Name: "max_load", Fields: []string{"Operator.MaxLoad"}, add: toOperators(func(g *generator, op *model.Operator) {
		g.load(op)
		op.MaxLoad = map[string]model.Quantity{"cpu": g.amount(1, 5)}
	})},
	{Name: "weights", Fields: []string{"Operator.Weights"}, add: toOperators(func(g *generator, op *model.Operator) {
		g.load(op)
		op.Weights = []model.Quantity{pick[model.Quantity](g, 1, 2, 5)}
		for len(op.Weights) < op.Replicas() {
			op.Weights = append(op.Weights, pick[model.Quantity](g, 0, 1, 1, 2))
		}
	})},
	{Name: "scale", add: func(g *generator, c *Case) {
		toOperators((*generator).load)(g, c)
		c.Scale = pick(g, 0.5, 1.5, 2)
	}},
	{Name: "headroom", add: func(g *generator, c *Case) {
		toOperators((*generator).load)(g, c)
		c.Headroom = pick(g, 0.5, 1.5, 2)
	}},
	{Name: "count", Fields: []string{"Node.Count"}, add: (*generator).count},
	{Name: "moves", Fields: []string{"Operator.MoveCost"}, add: func(g *generator, c *Case) {
		toOperators(func(g *generator, op *model.Operator) { op.MoveCost = g.amount(0, 4) })(g, c)
		c.From, c.MaxMoves = g.oldPlan(), maybe(g, 0.5, g.IntN(3))
	}},
	{Name: "max_parallelism", Fields: []string{"Operator.MaxParallelism"}, Outer: true},
	{Name: "survive", Fields: []string{"Problem.Survive", "Survival.By"}, Outer: true},
}

// Plain returns a random tiny problem with wide operators, and with PlainFields alone.
func Plain(seed int) Case {
	g := newGenerator(seed, Shape{Nodes: 4, Queries: 2, Replicas: 6, Parallelism: 3}, &model.Problem{})
	g.addNodes()
	g.addNetwork()
	for i := range g.p.Nodes {
		node := &g.p.Nodes[i]
		node.Price, node.FixedCost, node.Capacity = nil, 0, map[string]model.Quantity{"cpu": g.amount(2, 10)}
	}
	for i := 0; g.p.Network != nil && i < len(g.p.Network.Links); i++ {
		g.p.Network.Links[i].Bandwidth = nil
	}
	for q, widths := range pick(g, [][]int{{2, 3}}, [][]int{{3, 2, 1}}, [][]int{{1, 2, 2}}, [][]int{{2, 2}, {1, 1}}, [][]int{{1, 1, 1}, {2}}) {
		query := model.Query{Name: fmt.Sprint("q", q)}
		for i, width := range widths {
			op := model.Operator{Name: fmt.Sprint("o", i), Parallelism: width, Demand: map[string]model.Figure{"cpu": g.figure(0, 2)}, Cost: g.figure(0, 4)}
			if query.Operators = append(query.Operators, op); i > 0 {
				query.Streams = append(query.Streams, model.Stream{From: query.Operators[i-1].Name, To: op.Name, Rate: g.amount(0, 6)})
			}
		}
		g.p.Queries = append(g.p.Queries, query)
	}
	return Case{Problem: g.p}
}

// With returns a copy of a case that has some features too, in their order.
func (c Case) With(seed int, features ...Feature) Case {
	c.Problem = c.Problem.Clone()
	g := newGenerator(^seed, TinyShape, c.Problem)
	for _, node := range c.Problem.Nodes {
		g.nodes = append(g.nodes, node.Name)
	}
	for _, feature := range features {
		feature.add(g, &c)
	}
	return c
}

// Mixed returns a plain problem with a random quarter of the features that one solve can handle.
func Mixed(seed int) Case { return Plain(seed).With(seed, someFeatures(seed, Features)...) }

// Extended is Random, with a random quarter of the features that Random leaves out.
func Extended(seed int, shape Shape) Case {
	first := slices.IndexFunc(Features, func(f Feature) bool { return f.Name == "rescale" })
	last := slices.IndexFunc(Features, func(f Feature) bool { return f.Name == "headroom" })
	return Random(seed, shape).With(seed, someFeatures(seed, Features[first:last+1])...)
}

func someFeatures(seed int, features []Feature) []Feature {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	return slices.DeleteFunc(slices.Clone(features), func(f Feature) bool { return f.Outer || random.IntN(4) > 0 })
}

func toNodes(add func(*generator, *model.Node)) func(*generator, *Case) {
	return func(g *generator, c *Case) {
		for i := range c.Problem.Nodes {
			add(g, &c.Problem.Nodes[i])
		}
	}
}

func toQueries(add func(*generator, *model.Query)) func(*generator, *Case) {
	return func(g *generator, c *Case) {
		for i := range c.Problem.Queries {
			add(g, &c.Problem.Queries[i])
		}
	}
}

// toOperators changes about half of the operators.
func toOperators(add func(*generator, *model.Operator)) func(*generator, *Case) {
	return toQueries(func(g *generator, q *model.Query) {
		for i := range q.Operators {
			if g.chance(0.5) {
				add(g, &q.Operators[i])
			}
		}
	})
}

// partition gives a partitioning to most of the streams that can take it.
func partition(partitioning model.Partitioning) func(*generator, *Case) {
	return toQueries(func(g *generator, q *model.Query) {
		for i := range q.Streams {
			s := &q.Streams[i]
			if g.chance(0.7) && (partitioning != model.Forward || operatorOf(q, s.From).Replicas() == operatorOf(q, s.To).Replicas()) {
				s.Partitioning = partitioning
			}
		}
	})
}

func operatorOf(q *model.Query, name string) *model.Operator {
	return &q.Operators[slices.IndexFunc(q.Operators, func(op model.Operator) bool { return op.Name == name })]
}

// operatorNames lists, each after a prefix, the operators of at most some parallelism.
func operatorNames(q *model.Query, prefix string, parallelism int) (names []string) {
	for _, op := range q.Operators {
		if op.Replicas() <= parallelism {
			names = append(names, prefix+op.Name)
		}
	}
	return names
}

func (g *generator) restrict(op *model.Operator) {
	switch g.IntN(3) {
	case 0:
		op.Pin = pick(g, g.nodes...)
	case 1:
		op.Nodes = g.some(g.nodes, len(g.nodes))
	default:
		op.Require = map[string]model.Values{"zone": g.some([]string{"a", "b", "c"}, 3)}
	}
}

func (g *generator) load(op *model.Operator) {
	op.Load = map[string]model.Quantity{"cpu": g.amount(0, 3)}
}

// addSelectivities replaces the rates of streams whose senders receive something, and that lie on no cycle.
func (g *generator) addSelectivities(q *model.Query) {
	var reaches func(from, to string, steps int) bool
	reaches = func(from, to string, steps int) bool {
		return from == to || steps > 0 && slices.ContainsFunc(q.Streams, func(s model.Stream) bool { return s.From == from && reaches(s.To, to, steps-1) })
	}
	for i := range q.Streams {
		s := &q.Streams[i]
		receives := slices.ContainsFunc(q.Streams, func(in model.Stream) bool { return in.To == s.From && in.From != in.To })
		if receives && (s.From == s.To || !reaches(s.To, s.From, len(q.Operators))) {
			s.Rate, s.Selectivity = 0, new(g.amount(0, 2))
		}
	}
}

// count turns the first node into two, and the last into one or none.
func (g *generator) count(c *Case) {
	counted := map[string]bool{}
	for _, i := range []int{len(g.nodes) - 1, 0} {
		g.p.Nodes[i].Count, counted[g.nodes[i]] = new(g.IntN(2)), true
	}
	g.p.Nodes[0].Count, g.nodes[0] = new(2), g.nodes[0]+"-2"
	toQueries(func(_ *generator, q *model.Query) {
		for i := range q.Operators {
			if op := &q.Operators[i]; counted[op.Pin] {
				op.Pin = g.nodes[0]
			}
		}
		q.Rules = slices.DeleteFunc(q.Rules, func(rule model.Rule) bool { return rule.Table != nil })
	})(g, c)
}
