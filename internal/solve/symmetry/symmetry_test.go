package symmetry

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/countstest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// withTwins returns a random case in which most nodes copy another, in its site or in a new one.
func withTwins(seed int) testkit.Case {
	if seed%3 == 0 {
		return countstest.Cluster(seed)
	}
	c := testkit.Extended(seed, testkit.Shape{Nodes: 6, Queries: 2, Replicas: 8, Parallelism: 4})
	nodes, random := c.Problem.Nodes, rand.New(rand.NewPCG(uint64(seed), 1))
	for i := 1; i < len(nodes); i++ {
		if twin := nodes[random.IntN(i)]; random.IntN(4) > 0 {
			twin.Name, twin.Site = nodes[i].Name, nodes[i].Site
			twin.Capacity = nodes[0].Capacity
			nodes[i] = twin
		}
	}
	if seed%2 == 0 {
		c.Problem.Network = &model.Network{Default: &model.Hop{Cost: 2, Latency: new(model.Millis(3))}}
	}
	return c
}

func randomAssignment(in *instance.Instance, random *rand.Rand) instance.Assignment {
	a := in.Empty()
	for replica := range a {
		if nodes := in.Operator(int32(replica)).Domain.Nodes; len(nodes) > 0 {
			a[replica] = nodes[random.IntN(len(nodes))]
		}
	}
	return a
}

func checkEquivalent(t *testing.T, c testkit.Case, in *instance.Instance, a, b instance.Assignment) {
	t.Helper()
	in = in.Replacing(nil, nil)
	if x, y := in.Evaluate(a), in.Evaluate(b); !testkit.Close(x.Cost, y.Cost) || len(x.Violations) != len(y.Violations) {
		t.Fatalf("%v costs %v with %v, but %v costs %v with %v\n%v", a, x.Cost, x.Violations, b, y.Cost, y.Violations, c)
	}
}

func TestSwapsWithinAClassChangeNothing(t *testing.T) {
	nodeSwaps, replicaSwaps := 0, 0
	for seed := range testkit.Count(600) {
		c := withTwins(seed)
		in := c.Instance(t)
		a := randomAssignment(in, rand.New(rand.NewPCG(uint64(seed), 2)))
		for _, class := range Nodes(in).Members() {
			for _, other := range class[1:] {
				to := indices(len(in.Nodes))
				to[class[0]], to[other] = other, class[0]
				checkEquivalent(t, c, in, a, rename(a, to))
				nodeSwaps++
			}
		}
		for _, class := range (&partition{of: newRows(in).loneClasses()}).classes().Members() {
			for _, other := range class[1:] {
				b := slices.Clone(a)
				b[class[0]], b[other] = b[other], b[class[0]]
				checkEquivalent(t, c, in, a, b)
				replicaSwaps++
			}
		}
	}
	if nodeSwaps == 0 || replicaSwaps == 0 {
		t.Errorf("%d swaps of nodes and %d of replicas were tried", nodeSwaps, replicaSwaps)
	}
}

func TestMatchIsEquivalentAndMovesNoMore(t *testing.T) {
	gains := 0
	for seed := range testkit.Count(600) {
		c, random := withTwins(seed), rand.New(rand.NewPCG(uint64(seed), 3))
		in := c.Instance(t)
		in.Home = randomAssignment(in, random)
		in.Home[random.IntN(len(in.Home))] = instance.None
		a := randomAssignment(in, random)
		b := Match(in, a)
		checkEquivalent(t, c, in, a, b)
		x, y := in.Evaluate(a), in.Evaluate(b)
		if y.Moves > x.Moves || y.Breakdown.Moves > x.Breakdown.Moves {
			t.Fatalf("seed %d: %d moves became %d\n%v", seed, x.Moves, y.Moves, c)
		}
		gains += x.Moves - y.Moves
	}
	if gains == 0 {
		t.Error("no move was saved")
	}
}

// zones returns sites of equal nodes, and a chain of operators that is spread over them.
func zones(t *testing.T, sites, nodes, operators, parallelism int, first model.Partitioning) *instance.Instance {
	p := &model.Problem{Network: &model.Network{Default: &model.Hop{Cost: 1}}, Queries: []model.Query{{Name: "q"}}}
	for i := range sites * nodes {
		p.Nodes = append(p.Nodes, model.Node{Name: fmt.Sprint("n", i), Site: fmt.Sprint("s", i/nodes)})
	}
	q := &p.Queries[0]
	for i := range operators {
		q.Operators = append(q.Operators, model.Operator{Name: fmt.Sprint("o", i), Parallelism: parallelism})
		if i > 0 {
			q.Streams = append(q.Streams, model.Stream{From: fmt.Sprint("o", i-1), To: fmt.Sprint("o", i), Rate: 1})
		}
	}
	q.Streams[0].Partitioning = first
	q.Rules = []model.Rule{{Spread: []string{"o0"}, By: "site"}, {Apart: []string{"o1"}}}
	return testkit.Case{Problem: p}.Instance(t)
}

func TestARenamedPlanHasNoMoves(t *testing.T) {
	for _, size := range []struct {
		nodes, parallelism int
		first              model.Partitioning
	}{{2, 3, model.Forward}, {20, 50, model.Forward}, {1000, 5000, model.Shuffle}} {
		const sites = 3
		in, random := zones(t, sites, size.nodes, 4, size.parallelism, size.first), rand.New(rand.NewPCG(1, 2))
		in.Home = randomAssignment(in, random)
		nodes, order := random.Perm(size.nodes), random.Perm(size.parallelism)
		a := in.Empty()
		for replica, node := range in.Home {
			site := (int(node)/size.nodes + 1) % sites
			a[replica-replica%size.parallelism+order[replica%size.parallelism]] = int32(site*size.nodes + nodes[int(node)%size.nodes])
		}
		if count, _ := moves(in, Match(in, a)); count != 0 {
			t.Errorf("%+v: %d moves are left", size, count)
		}
	}
}

func TestMatchFindsTheFewestMovesInOneSite(t *testing.T) {
	const nodes, operators, parallelism = 6, 5, 3
	in := zones(t, 1, nodes, operators, parallelism, model.Shuffle)
	for seed := range testkit.Count(50) {
		random := rand.New(rand.NewPCG(uint64(seed), 4))
		in.Home = randomAssignment(in, random)
		a, to, fewest := randomAssignment(in, random), indices(nodes), in.Replicas()
		var permute func(fixed int)
		permute = func(fixed int) {
			for i := fixed; i < nodes; i++ {
				to[fixed], to[i] = to[i], to[fixed]
				permute(fixed + 1)
				to[fixed], to[i] = to[i], to[fixed]
			}
			var surplus [operators * nodes]int
			for replica, node := range a {
				surplus[replica/parallelism*nodes+int(to[node])]++
				surplus[replica/parallelism*nodes+int(in.Home[replica])]--
			}
			count := 0
			for _, n := range surplus {
				count += max(0, n)
			}
			fewest = min(fewest, count)
		}
		permute(0)
		if count, _ := moves(in, Match(in, a)); count != fewest {
			t.Fatalf("seed %d: %d moves, but %d will do", seed, count, fewest)
		}
	}
}
