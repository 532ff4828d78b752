package dcop

import (
	"context"
	"errors"
	"math/rand/v2"
)

// limits finds the hard relations that can prune a node's message.
type limits struct {
	problem *Problem
	of      [][]int // by variable, the hard relations over it
	handled []int   // by relation, the place in the order at which it is joined
	shared  []int   // by relation, scratch
}

// filteredCells is the size from which a message is worth filtering.
const filteredCells = 256

func newLimits(p *Problem, t *Tree) *limits {
	l := &limits{p, make([][]int, len(p.Domains)), make([]int, len(p.Relations)), make([]int, len(p.Relations))}
	for at, id := range t.Order {
		for _, i := range t.Nodes[id].Relations {
			l.handled[i] = at
			if p.Relations[i].span().hard {
				for _, v := range p.Relations[i].Scope() {
					l.of[v.ID] = append(l.of[v.ID], i)
				}
			}
		}
	}
	return l
}

// filters returns those that are joined at a place from first on, and have two
// variables, or their only one, in a node's join.
func (l *limits) filters(n *Node, first int) (filters []Relation) {
	if n.Separator.Cells() < filteredCells {
		return nil
	}
	frame := append(Scope{n.Variable}, n.Separator...)
	for _, v := range frame {
		for _, i := range l.of[v.ID] {
			r := l.problem.Relations[i]
			l.shared[i]++
			if l.shared[i] == min(2, len(r.Scope())) && l.handled[i] >= first {
				filters = append(filters, r)
			}
		}
	}
	for _, v := range frame {
		for _, i := range l.of[v.ID] {
			l.shared[i] = 0
		}
	}
	return filters
}

// sparseEstimate is what H-DPOP is expected to take, in bytes and cells of a dense join.
type sparseEstimate struct {
	memory, work float64
	// leafWork is the part of work in joins that receive no message. Their
	// samples see every limit, so this part has no bias.
	leafWork float64
}

// samplingError is a factor by which an unbiased sample is seldom too high.
const samplingError = 1000

// trial returns the work that H-DPOP may spend against an estimate that is too high.
func (f sparseEstimate) trial() float64 {
	if f.leafWork > samplingError*trialWork {
		return 0
	}
	return trialWork
}

// estimateSparse samples each join under the problem's own hard relations, so
// it errs on the high side.
func (s *solver) estimateSparse(ctx context.Context) (f sparseEstimate) {
	l, random := newLimits(s.problem, s.tree), rand.New(rand.NewPCG(1, 1))
	stats := s.tree.Stats()
	for id := range s.tree.Nodes {
		n := &s.tree.Nodes[id]
		tuples, checks := n.Separator.Cells(), n.work()*checkWork
		// Only the nodes that matter are sampled, and only while there is hope.
		if n.work() > min(stats.Work/1000, 1<<16) && f.work < samplingError*s.Work && ctx.Err() == nil {
			tuples, checks = newSparseJoin(Step{Variable: n.Variable, Separator: n.Separator}, l.filters(n, 0)).estimate(random)
			if len(n.Children) == 0 {
				f.leafWork += checks
			}
		}
		f.memory, f.work = min(f.memory+tuples*tupleBytes, manyCells), min(f.work+checks, manyCells)
	}
	return f
}

// runSparse is H-DPOP.
func (s *solver) runSparse(ctx context.Context, allowed float64) (*Result, error) {
	l, work := newLimits(s.problem, s.tree), newMeter(allowed)
	r := &Result{Variant: Hard}
	messages := make([]*Table, len(s.tree.Nodes))
	var held int64
	for at, id := range s.tree.Order {
		n, step := &s.tree.Nodes[id], s.tree.Step(s.problem, id, messages)
		message, err := newSparseJoin(step, l.filters(n, at+1)).run(ctx, max(s.Memory-held, tupleBytes), work, s.Threads)
		if large, ok := errors.AsType[*TooLargeError](err); ok && large.Memory > 0 {
			large.Memory, large.MemoryLimit = large.Memory+float64(held), s.Memory
		}
		if err != nil {
			return nil, err
		}
		messages[id] = message
		if n.Parent >= 0 {
			held += message.Bytes()
			r.Stats.record(float64(message.Len()), 1)
		}
		if held > s.Memory {
			return nil, &TooLargeError{Variant: Hard, Memory: float64(held), MemoryLimit: s.Memory, AtLeast: true}
		}
	}
	r.Stats.Work = float64(work.spent.Load())
	return s.finish(r, messages, nil)
}
