package state

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testkit"
)

func TestScoreEqualsEvaluate(t *testing.T) {
	shapes := []testkit.Shape{testkit.TinyShape, testkit.TinyShape, {Nodes: 6, Queries: 2, Replicas: 60, Parallelism: 2 * wide}}
	feasible := 0
	for seed := range testkit.Count(900) {
		c := testkit.Extended(seed, shapes[seed%len(shapes)])
		c.Headroom = 0 // a state sees it only once it is lowered
		in, random := c.Instance(t), rand.New(rand.NewPCG(uint64(seed), 0))
		if in.Features().Has(instance.HotReplicas) {
			continue
		}
		s := New(NewTables(in))
		spare := New(s.Tables)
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
			if step%7 == 0 {
				spare.Copy(s)
				s, spare = spare, s
			} else if random.IntN(5) == 0 {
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

func TestLoadUncheckedIsLoadUpToAConstant(t *testing.T) {
	for seed := range testkit.Count(300) {
		in := testkit.Extended(seed, testkit.Shape{Nodes: 6, Queries: 3, Replicas: 60, Parallelism: 1 + seed%(2*wide)}).Instance(t)
		random, a := rand.New(rand.NewPCG(uint64(seed), 0)), in.Empty()
		draw := func(replica int32) int32 {
			if nodes := in.Operator(replica).Domain.Nodes; len(nodes) > 0 && random.IntN(40) > 0 {
				return nodes[random.IntN(len(nodes))]
			}
			return none
		}
		for replica := range a {
			a[replica] = draw(int32(replica))
		}
		quick, slow := New(NewTables(in)), New(NewTables(in))
		quick.LoadUnchecked(a, in.Load(a))
		quick.Invalidate()
		slow.Load(a)
		first, _ := quick.Score()
		firstWanted, _ := slow.Score()
		for range 20 {
			replica := random.Int32N(int32(len(a)))
			node := draw(replica)
			quick.Set(replica, node)
			slow.Set(replica, node)
			cost, excess := quick.Score()
			wantCost, wantExcess := slow.Score()
			if math.Abs(cost-first-wantCost+firstWanted) > 1e-6 || math.Abs(excess-wantExcess) > 1e-6 || quick.Moves != slow.Moves {
				t.Fatalf("seed %d: the cost rose by %v to an excess of %v, want %v and %v", seed, cost-first, excess, wantCost-firstWanted, wantExcess)
			}
		}
	}
}
