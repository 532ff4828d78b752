//go:build amd64 && !amd64.v3

package records

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

type maker func(*testing.T) *instance.Instance

// problems avoids testkit.Random, whose problems change whenever the model gains a field.
var problems = map[string]maker{
	"tiny":          mixed(3, 2, false),
	"small":         mixed(6, 4, false),
	"mixed":         mixed(40, 40, false),
	"moved":         mixed(40, 40, true),
	"edge":          edge(600, false),
	"large-edge":    edge(6000, false),
	"shrunk":        edge(600, true),
	"trees":         func(t *testing.T) *instance.Instance { return solvetest.Trees(t, 40, 1) },
	"small-trees":   func(t *testing.T) *instance.Instance { return solvetest.Trees(t, 6, 1) },
	"pipelines":     func(t *testing.T) *instance.Instance { return solvetest.Pipelines(t, 0, 20, 120) },
	"few-pipelines": func(t *testing.T) *instance.Instance { return solvetest.Pipelines(t, 0, 3, 14) },
	"bisection":     graph{operators: 900, nodes: 2, width: 30, capacity: 460}.make,
	"mesh":          graph{operators: 1600, nodes: 8, width: 40, capacity: 206}.make,
	"large-mesh":    graph{operators: 22500, nodes: 16, width: 150, capacity: 1450}.make,
	"mapping":       graph{operators: 900, nodes: 9, width: 30, capacity: 330, distances: true, weighted: true}.make,
	"qap":           graph{operators: 30, nodes: 30, capacity: 1, distances: true}.make,
	"sparse-qap":    graph{operators: 64, nodes: 70, width: 8, capacity: 1, distances: true}.make,
	"gqap":          graph{operators: 30, nodes: 8, capacity: 13, distances: true, weighted: true}.make,
	"gap":           graph{operators: 100, nodes: 12, width: -1, capacity: 24, weighted: true}.make,
}

type amounts = map[string]model.Quantity

func cpu(amount model.Quantity) map[string]model.Figure {
	return map[string]model.Figure{"cpu": {Value: amount}}
}

// dice draws whole amounts, the same in every run.
func dice() func(low, high int) model.Quantity {
	random := rand.New(rand.NewPCG(1, 2))
	return func(low, high int) model.Quantity { return model.Quantity(low + random.IntN(high-low+1)) }
}

// edge makes a problem of generate.Edge. If shrunk, it has an old plan that overloads some nodes.
func edge(operators int, shrunk bool) maker {
	return func(t *testing.T) *instance.Instance {
		problem, planted := solvetest.Edge(t, operators, 0.85)
		if !shrunk {
			return testkit.Case{Problem: problem}.Instance(t)
		}
		for i := 0; i < len(problem.Nodes); i += 5 {
			problem.Nodes[i].Capacity = amounts{"cpu": problem.Nodes[i].Capacity["cpu"] * 0.7, "memory": problem.Nodes[i].Capacity["memory"]}
		}
		return testkit.Case{Problem: problem, From: planted}.Instance(t)
	}
}

// mixed makes chains with prices, fixed costs, sharing, values, latency limits and rules.
// If moved, there is also a partial old plan and a limit on moves.
func mixed(nodes, queries int, moved bool) maker {
	return func(t *testing.T) *instance.Instance {
		draw := dice()
		p := &model.Problem{Network: &model.Network{WithinSite: &model.Hop{Cost: 1, Latency: new(model.Millis(1))}, Default: &model.Hop{Cost: 4, Latency: new(model.Millis(10))}}}
		old := &model.Plan{Placement: map[string]string{}}
		for i := range nodes {
			p.Nodes = append(p.Nodes, model.Node{
				Name: fmt.Sprint("n", i), Site: fmt.Sprint("s", i%3), FixedCost: draw(0, 9),
				Capacity: amounts{"cpu": draw(10, 16)}, Price: amounts{"cpu": draw(0, 2)},
			})
		}
		for i := range queries {
			q := model.Query{
				Name: fmt.Sprint("q", i),
				Operators: []model.Operator{
					{Name: "a", Pin: fmt.Sprint("n", i%nodes)},
					{Name: "b", Demand: cpu(2), Share: fmt.Sprint("key", i%5), MoveCost: 1},
					{Name: "c", Demand: cpu(draw(1, 4)), Parallelism: 2},
				},
				Streams: []model.Stream{{From: "a", To: "b", Rate: draw(1, 9)}, {From: "b", To: "c", Rate: draw(1, 9)}},
			}
			switch i % 4 {
			case 0:
				q.Value = new(draw(10, 60))
			case 1:
				q.Rules = []model.Rule{{Apart: []string{"c"}}}
			case 2:
				q.MaxLatency = new(model.Millis(12))
			case 3:
				q.Rules = []model.Rule{{Together: []string{"b", "c"}, By: "site"}}
			}
			p.Queries = append(p.Queries, q)
			old.Placement[q.Name+"/b"] = fmt.Sprint("n", draw(0, nodes-1))
		}
		if moved {
			return testkit.Case{Problem: p, From: old, MaxMoves: new(queries / 3)}.Instance(t)
		}
		return testkit.Case{Problem: p}.Instance(t)
	}
}

// graph describes one query on equal nodes.
type graph struct {
	operators, nodes int
	// width is that of a grid of streams. With 0 every pair has a stream, and with -1 none has.
	width    int
	capacity model.Quantity
	// distances gives each pair of nodes its own cost; weighted gives each operator its
	// own demand and costs.
	distances, weighted bool
}

func (g graph) make(t *testing.T) *instance.Instance {
	draw := dice()
	p := &model.Problem{}
	if g.distances {
		p.Network = &model.Network{}
	}
	for k := range g.nodes {
		p.Nodes = append(p.Nodes, model.Node{Name: fmt.Sprint(k), Capacity: amounts{"cpu": g.capacity}})
		for other := 0; g.distances && other < k; other++ {
			cost := draw(5, 9)
			p.Network.Links = append(p.Network.Links,
				model.Link{From: fmt.Sprint(k), To: fmt.Sprint(other), Cost: new(cost)},
				model.Link{From: fmt.Sprint(other), To: fmt.Sprint(k), Cost: new(cost + draw(0, 1))})
		}
	}
	q := model.Query{Name: "q"}
	for i := range g.operators {
		op := model.Operator{Name: fmt.Sprint(i), Demand: cpu(1)}
		if g.weighted {
			op.Demand = cpu(draw(1, 4))
			op.Cost.ByNode = amounts{}
			for _, node := range p.Nodes {
				op.Cost.ByNode[node.Name] = draw(0, 20)
			}
		}
		q.Operators = append(q.Operators, op)
		for _, from := range g.senders(i) {
			q.Streams = append(q.Streams, model.Stream{From: fmt.Sprint(from), To: op.Name, Rate: draw(1, 5)})
		}
	}
	p.Queries = []model.Query{q}
	return testkit.Case{Problem: p}.Instance(t)
}

func (g graph) senders(i int) (senders []int) {
	for from := 0; g.width == 0 && from < i; from++ {
		senders = append(senders, from)
	}
	if g.width > 0 && i%g.width > 0 {
		senders = append(senders, i-1)
	}
	if g.width > 0 && i >= g.width {
		senders = append(senders, i-g.width)
	}
	return senders
}
