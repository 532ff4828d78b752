package rounding

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/encode/milp"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/model"
)

// polytope is the linear relaxation of package milp's program, without the cost of the streams
// that no limit depends on. chang and quadratic differ in how they add that cost.
type polytope struct {
	in        *instance.Instance
	program   *milp.Program
	solver    *lp.Solver
	left      [][]*instance.Stream // by operator, the streams whose cost is left out
	replicaOf []int32              // each column's replica, or None
	fractions [][]fraction
}

const (
	// rowsPerReplica is about how many of Chang's rows a replica comes to need.
	rowsPerReplica = 6
	// maxRows keeps the hundreds of solves to a matter of minutes, and
	// maxFlowRows does so where streams are flows, which take far more steps.
	maxRows, maxFlowRows = 20_000, 5_000
	// flowFeatures make the encoding model streams as flows.
	flowFeatures = instance.LatencyLimits | instance.Bandwidths | instance.MissingRoutes
)

// checkRows refuses a program that would take the simplex too long.
func checkRows(in *instance.Instance, rows int) error {
	with, limit := "", maxRows
	if features := in.Features() & flowFeatures; features != 0 {
		with, limit = fmt.Sprintf(" with %v", features), maxFlowRows
	}
	if rows <= limit {
		return nil
	}
	return &model.InputError{Cause: fmt.Sprintf("the problem is too large for rounding%s: its linear program has %d rows, "+
		"past the limit of %d; try --relaxation tree, or the solver auto", with, rows, limit)}
}

func newPolytope(ctx context.Context, in *instance.Instance) (*polytope, error) {
	program, err := milp.Encode(ctx, in, milp.Options{Relaxed: true})
	if err != nil {
		return nil, err
	}
	if err := checkRows(in, len(program.Rows)); err != nil {
		return nil, err
	}
	p := &polytope{
		in: in, program: program, left: make([][]*instance.Stream, len(in.Operators)),
		replicaOf: slices.Repeat([]int32{instance.None}, len(program.Columns)), fractions: make([][]fraction, in.Replicas()),
	}
	entries := 0.0
	for _, id := range program.Left {
		s := &in.Streams[id]
		for _, op := range [2]int32{s.From, s.To} {
			replicas := in.Operators[op].Replicas
			peers := in.Peers(s, replicas.First)
			entries += float64(replicas.Len()) * float64(peers.Len()) * float64(len(program.Choices[peers.First].Nodes))
			p.left[op] = append(p.left[op], s)
		}
	}
	if rowsPerReplica*entries > milp.MaxEntries {
		return nil, &model.InputError{Cause: fmt.Sprintf("the problem is too large for rounding: its streams would take about "+
			"%.0f coefficients, past the limit of %d; use the solver auto", rowsPerReplica*entries, milp.MaxEntries)}
	}
	for replica, c := range program.Choices {
		for k := range c.Nodes {
			// The replica's own row implies the bound, and the simplex takes
			// fewer steps if it has none to flip to.
			p.replicaOf[c.First+k], program.Columns[c.First+k].Upper = int32(replica), math.Inf(1)
		}
	}
	p.solver = lp.NewSolver(&program.Problem)
	program.Rows = nil
	return p, nil
}

func (p *polytope) Fix(replica, node int32) {
	c := p.program.Choices[replica]
	for k, choice := range c.Nodes {
		part := 0.0
		if choice == node {
			part = 1
		}
		p.solver.SetBounds(c.First+k, part, part)
	}
}

func (p *polytope) Release(replica int32) {
	c := p.program.Choices[replica]
	for k := range c.Nodes {
		p.solver.SetBounds(c.First+k, 0, math.Inf(1))
	}
}

func (p *polytope) Fractions(replica int32) []fraction { return p.fractions[replica] }

// readFractions sets fractions from the values of the columns that are not 0.
func (p *polytope) readFractions(values iter.Seq2[int, float64]) {
	for replica := range p.fractions {
		p.fractions[replica] = p.fractions[replica][:0]
	}
	for j, part := range values {
		if j < len(p.replicaOf) && p.replicaOf[j] != instance.None && part > negligible {
			c := p.program.Choices[p.replicaOf[j]]
			p.fractions[p.replicaOf[j]] = append(p.fractions[p.replicaOf[j]], fraction{Node: c.Nodes[j-c.First], Part: part})
		}
	}
	for replica, fractions := range p.fractions {
		if p.program.Runs[p.in.OperatorOf[replica]] == milp.Always {
			continue
		}
		rest := 1.0
		for _, f := range fractions {
			rest -= f.Part
		}
		if rest > 10*negligible {
			p.fractions[replica] = append(fractions, fraction{Node: instance.None, Part: rest})
		}
	}
}

// pairCost returns the cost of a stream between a replica of op on one node and
// a peer on another.
func (p *polytope) pairCost(s *instance.Stream, op, node, peerNode int32) float64 {
	if s.From == op {
		return s.Rate * p.in.Network.Cost(node, peerNode)
	}
	return s.Rate * p.in.Network.Cost(peerNode, node)
}

// trafficOn returns the cost of a replica's left-out streams if it is wholly on a
// node, and its peers are as in fractions.
func (p *polytope) trafficOn(replica, node int32) float64 {
	op, cost := p.in.OperatorOf[replica], 0.0
	for _, s := range p.left[op] {
		peers := p.in.Peers(s, replica)
		for _, fractions := range p.fractions[peers.First:peers.End] {
			for _, f := range fractions {
				if f.Node != instance.None {
					cost += f.Part * p.pairCost(s, op, node, f.Node)
				}
			}
		}
	}
	return cost
}

// solved turns the outcome of the simplex into that of relaxation.Solve.
func solved(status lp.Status, err error) (bool, error) {
	if status == lp.Unbounded {
		return false, fmt.Errorf("%w: a bounded program came out unbounded", lp.ErrNumerical)
	}
	return status == lp.Optimal, err
}
