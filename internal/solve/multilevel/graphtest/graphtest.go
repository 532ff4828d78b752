// Package graphtest makes meshes for the tests of the multilevel engine.
package graphtest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// NodeName returns the name of a mesh's node.
func NodeName(i int) string { return fmt.Sprint("n", i) }

func amount(x float64) model.Figure { return model.Figure{Value: model.Quantity(x)} }

// Mesh is a grid of operators that demand 1 cpu, with streams of rate 1, on equal nodes.
func Mesh(width, height, nodes int, capacity float64) *model.Problem {
	p, q := &model.Problem{}, model.Query{Name: "q"}
	for i := range nodes {
		p.Nodes = append(p.Nodes, model.Node{Name: NodeName(i), Capacity: map[string]model.Quantity{"cpu": model.Quantity(capacity)}})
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

// ShuffleOperators leaves no trace of the graph's shape in the order of its operators.
func ShuffleOperators(p *model.Problem) {
	ops := p.Queries[0].Operators
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(ops), func(i, k int) { ops[i], ops[k] = ops[k], ops[i] })
}

// Connect gives each ordered pair of nodes a link.
func Connect(p *model.Problem, cost func(a, b int) float64) {
	p.Network = &model.Network{}
	for a := range p.Nodes {
		for b := range p.Nodes {
			if a != b {
				p.Network.Links = append(p.Network.Links, model.Link{From: NodeName(a), To: NodeName(b), Cost: new(model.Quantity(cost(a, b)))})
			}
		}
	}
}

// MixedMesh is a small mesh with a random choice of all that the engine models. Its amounts are multiples
// of 1/4, which single precision holds exactly.
func MixedMesh(seed, width, height, nodes int) testkit.Case {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	quarters := func(most int) float64 { return float64(random.IntN(4*most+1)) / 4 }
	uses := func() bool { return random.IntN(2) == 0 }
	anyNode := func() string { return NodeName(random.IntN(nodes)) }
	c := testkit.Case{Problem: Mesh(width, height, nodes, 0)}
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
		Connect(p, func(int, int) float64 { return quarters(4) })
	case 1:
		Connect(p, func(a, b int) float64 { return float64(max(a-b, b-a)) })
	case 2:
		p.Network = &model.Network{WithinSite: &model.Hop{Cost: model.Quantity(quarters(1))}, Default: &model.Hop{Cost: 5}}
		for i := range p.Nodes {
			p.Nodes[i].Site = fmt.Sprint("s", random.IntN(3))
		}
	}
	return c
}

// AddResource gives every node a capacity, and each operator a demand, of one more resource.
func AddResource(p *model.Problem, name string, capacity func(node int) float64, demand func(op int) float64) {
	for i := range p.Nodes {
		p.Nodes[i].Capacity = maps.Clone(p.Nodes[i].Capacity)
		p.Nodes[i].Capacity[name] = model.Quantity(capacity(i))
	}
	for i := range p.Queries[0].Operators {
		p.Queries[0].Operators[i].Demand[name] = amount(demand(i))
	}
}

// InstanceOf compiles a problem.
func InstanceOf(t testing.TB, p *model.Problem) *instance.Instance {
	return testkit.Case{Problem: p}.Instance(t)
}

// CompileAlone compiles an instance on one thread.
func CompileAlone(in *instance.Instance) *graph.Compiled {
	c, _ := graph.Compile(job.New(1, 1, 0), in)
	return c
}

// EachProblem runs a check on random problems, each with a random solution.
func EachProblem(t *testing.T, nodes int, check func(j *job.Job, c *graph.Compiled, part []int32)) {
	for seed := range testkit.Count(60) {
		c := CompileAlone(MixedMesh(seed, 9, 8, nodes).Instance(t))
		j := job.New(1, 1, uint64(seed))
		check(j, c, RandomPart(j, c.Problem))
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// EachLargeProblem runs a check on random problems that are large enough to be split among threads.
func EachLargeProblem(t *testing.T, check func(j *job.Job, p graph.Problem)) {
	for seed := range testkit.Count(4) {
		c := MixedMesh(seed, 120, 100, 32)
		ShuffleOperators(c.Problem)
		j := job.New(3, 3, uint64(seed))
		check(j, CompileAlone(c.Instance(t)).Problem)
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// RandomPart gives each vertex a random bin that it may use.
func RandomPart(j *job.Job, p graph.Problem) []int32 {
	part := make([]int32, p.Order())
	for v := range p.Order() {
		part[v] = p.FirstAllowed(v, j.Below(p.Bins()))
	}
	return part
}

// WantClose fails the test unless two figures differ by rounding only.
func WantClose(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-7 {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
