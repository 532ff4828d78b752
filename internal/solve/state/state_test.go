package state

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/testkit"
)

func TestScoreEqualsEvaluate(t *testing.T) {
	shapes := []testkit.Shape{testkit.TinyShape, testkit.TinyShape, {Nodes: 6, Queries: 2, Replicas: 60, Parallelism: 2 * wide}}
	feasible := 0
	for seed := range testkit.Count(900) {
		c := testkit.Random(seed, shapes[seed%len(shapes)])
		in, random := c.Instance(t), rand.New(rand.NewPCG(uint64(seed), 0))
		s := New(NewTables(in))
		for step := range 40 {
			before, keep := slices.Clone(s.Node), len(s.Changes())
			op := &in.Operators[random.IntN(len(in.Operators))]
			stop := len(op.Domain.Nodes) == 0 || random.IntN(6) == 0
			for replica := range op.Replicas.All() {
				if stop {
					s.Set(replica, none)
				} else if random.IntN(30) > 0 {
					s.Set(replica, op.Domain.Nodes[random.IntN(len(op.Domain.Nodes))])
				}
			}
			if random.IntN(5) == 0 {
				if s.Rollback(keep); !slices.Equal(s.Node, before) {
					t.Fatalf("seed %d: rolled back to %v, want %v", seed, s.Node, before)
				}
			}
			cost, excess := s.Score()
			want := in.Evaluate(s.Node)
			if !testkit.Close(cost, want.Cost) || (excess == 0) != want.Feasible() {
				t.Fatalf("seed %d, step %d: cost %v and excess %v for %v, want %+v\n%v", seed, step, cost, excess, s.Node, want, c)
			}
			if excess == 0 {
				feasible++
			}
		}
	}
	if feasible == 0 {
		t.Error("no feasible assignment was tried")
	}
}
