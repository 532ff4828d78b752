package multilevel

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func nodeName(i int) string { return fmt.Sprint("n", i) }

func amount(x float64) model.Figure { return model.Figure{Value: model.Quantity(x)} }

// mesh is a grid of operators that demand 1 cpu, with streams of rate 1, on equal nodes.
func mesh(width, height, nodes int, capacity float64) *model.Problem {
	p, q := &model.Problem{}, model.Query{Name: "q"}
	for i := range nodes {
		p.Nodes = append(p.Nodes, model.Node{Name: nodeName(i), Capacity: map[string]model.Quantity{"cpu": model.Quantity(capacity)}})
	}
	for i := range width * height {
		q.Operators = append(q.Operators, model.Operator{Name: fmt.Sprint(i), Demand: map[string]model.Figure{"cpu": amount(1)}})
		if i%width > 0 {
			q.Streams = append(q.Streams, model.Stream{From: fmt.Sprint(i - 1), To: fmt.Sprint(i), Rate: 1})
		}
		if i >= width {
			q.Streams = append(q.Streams, model.Stream{From: fmt.Sprint(i - width), To: fmt.Sprint(i), Rate: 1})
		}
	}
	p.Queries = []model.Query{q}
	return p
}

// shuffleOperators leaves no trace of the graph's shape in the order of its operators.
func shuffleOperators(p *model.Problem) {
	ops := p.Queries[0].Operators
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(ops), func(i, k int) { ops[i], ops[k] = ops[k], ops[i] })
}

// connect gives each ordered pair of nodes a link.
func connect(p *model.Problem, cost func(a, b int) float64) {
	p.Network = &model.Network{}
	for a := range p.Nodes {
		for b := range p.Nodes {
			if a != b {
				p.Network.Links = append(p.Network.Links, model.Link{From: nodeName(a), To: nodeName(b), Cost: new(model.Quantity(cost(a, b)))})
			}
		}
	}
}

// motley is a small mesh with a random choice of all that the engine models. Its amounts are multiples
// of 1/4, which single precision holds exactly.
func motley(seed, width, height, nodes int) testkit.Case {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	quarters := func(most int) float64 { return float64(random.IntN(4*most+1)) / 4 }
	uses := func() bool { return random.IntN(2) == 0 }
	anyNode := func() string { return nodeName(random.IntN(nodes)) }
	c := testkit.Case{Problem: mesh(width, height, nodes, 0)}
	p, q := c.Problem, &c.Problem.Queries[0]
	memory, prices, costs, limits, moves := uses(), uses(), uses(), uses(), uses()
	if moves {
		c.From = &model.Plan{Placement: map[string]string{}}
	}
	for i := range q.Operators {
		op := &q.Operators[i]
		op.Demand["cpu"] = amount(0.5 + quarters(1))
		if memory {
			op.Demand["memory"] = amount(quarters(2))
		}
		if costs && uses() {
			op.Cost.ByNode = map[string]model.Quantity{"*": 1, anyNode(): model.Quantity(quarters(4))}
			op.Utility.ByNode = map[string]model.Quantity{"*": 0, anyNode(): model.Quantity(quarters(2))}
		}
		if limits && random.IntN(8) == 0 {
			op.Nodes = []string{anyNode(), anyNode()}[:1+random.IntN(2)]
		}
		if moves && uses() {
			op.MoveCost, c.From.Placement["q/"+op.Name] = model.Quantity(quarters(3)), anyNode()
		}
	}
	for i := range q.Streams {
		q.Streams[i].Rate = model.Quantity(quarters(3))
	}
	q.Operators[0].Parallelism, q.Streams[0].Partitioning = 2, model.Broadcast
	q.Streams = append(q.Streams, model.Stream{From: "1", To: "0", Rate: 1})
	even := float64(width*height+2) / float64(nodes)
	for i := range p.Nodes {
		p.Nodes[i].Capacity["cpu"] = model.Quantity(even * (1 + quarters(1)))
		if memory {
			p.Nodes[i].Capacity["memory"] = model.Quantity(even * (1 + quarters(1)))
		}
		if prices {
			p.Nodes[i].Price = map[string]model.Quantity{"cpu": model.Quantity(quarters(1))}
		}
	}
	switch random.IntN(4) {
	case 0:
		connect(p, func(int, int) float64 { return quarters(4) })
	case 1:
		connect(p, func(a, b int) float64 { return float64(max(a-b, b-a)) })
	case 2:
		p.Network = &model.Network{WithinSite: &model.Hop{Cost: model.Quantity(quarters(1))}, Default: &model.Hop{Cost: 5}}
		for i := range p.Nodes {
			p.Nodes[i].Site = fmt.Sprint("s", random.IntN(3))
		}
	}
	return c
}

// addResource gives every node a capacity, and each operator a demand, of one more resource.
func addResource(p *model.Problem, name string, capacity func(node int) float64, demand func(op int) float64) {
	for i := range p.Nodes {
		p.Nodes[i].Capacity = maps.Clone(p.Nodes[i].Capacity)
		p.Nodes[i].Capacity[name] = model.Quantity(capacity(i))
	}
	for i := range p.Queries[0].Operators {
		p.Queries[0].Operators[i].Demand[name] = amount(demand(i))
	}
}

func instanceOf(t testing.TB, p *model.Problem) *instance.Instance {
	return testkit.Case{Problem: p}.Instance(t)
}

func compiled(in *instance.Instance) *compiler {
	c, _ := (&job{crew: newCrew(1), width: 1}).compile(in)
	return c
}

// place returns the best plan and its cost; nil and +Inf if there is none.
func place(t testing.TB, in *instance.Instance, options model.Options) (instance.Assignment, float64) {
	t.Helper()
	return solvetest.Run(t, Solve, in, options).Best()
}
