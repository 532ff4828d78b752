// Package milp writes an instance as a mixed-integer linear program whose
// optimum is the cost of the best plan. docs/milp.md gives the formulation.
//
// The integer columns say where each replica runs, what runs at all, and which
// soft rules are broken. All others are forced, or pushed by their cost, to the
// right value once those are whole.
package milp

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/model"
)

// Support is what the program models. The partitionings nearest and local are not linear.
var Support = instance.Support{Exact: instance.Core | instance.SkewPenalties | instance.Weights | instance.SelfStreams | instance.RescaleStreams}

// Limits past which an instance is refused; docs/milp.md states them.
const (
	MaxEntries    = 12_000_000 // coefficients in all rows
	maxRuleTuples = 1_000_000  // combinations of nodes for one expression
)

// Options vary the encoding.
type Options struct {
	// Notes labels the columns, for a reader of the exported file.
	Notes bool
	// Relaxed leaves out the streams that only add to the cost, which Program.Left lists for the
	// caller to model. It also leaves out the streams that are terms, and admits any term.
	Relaxed bool
}

// Program is an encoded instance.
type Program struct {
	lp.Problem
	// Choices lists, for each replica, the nodes that it may use and fits on.
	Choices []Choices
	// Runs gives each operator the column that is 1 if it runs, or Always.
	Runs []int
	// Left lists the streams that Options.Relaxed left out.
	Left []int32
}

// Always stands for the constant 1 where a column is expected.
const Always = -1

// Choices are the nodes of one replica. Column First+k is 1 if it is on Nodes[k].
type Choices struct {
	First int
	Nodes []int32 // ascending
}

// Column returns the column for a node, if the node is a choice.
func (c Choices) Column(node int32) (int, bool) {
	k, found := slices.BinarySearch(c.Nodes, node)
	return c.First + k, found
}

// Encode builds the program. Its error is ctx's, or a *model.InputError that
// names a feature beyond Support, what is too large, or the expression that failed.
func Encode(ctx context.Context, in *instance.Instance, options Options) (*Program, error) {
	support := Support
	if options.Relaxed {
		support.Relaxed = instance.Terms
	}
	if err := support.Refuse("a linear program", in); err != nil {
		return nil, err
	}
	e := &encoder{Program: &Program{}, ctx: ctx, in: in, options: options}
	for _, part := range []func(){e.checkSize, e.admission, e.placement, e.hosting, e.moves, e.streams, e.rules} {
		part()
		if e.stopped() {
			return nil, e.err
		}
	}
	if err := in.Fault(); err != nil {
		return nil, err
	}
	return e.Program, nil
}

// Assignment reads a solution whose integer columns are near whole numbers.
func (p *Program) Assignment(values []float64) instance.Assignment {
	a := make(instance.Assignment, len(p.Choices))
	for replica, c := range p.Choices {
		a[replica] = instance.None
		for k, node := range c.Nodes {
			if values[c.First+k] > 0.5 {
				a[replica] = node
			}
		}
	}
	return a
}

// Values returns the value that an assignment gives to each choice's column.
func (p *Program) Values(a instance.Assignment) map[int]float64 {
	values := map[int]float64{}
	for replica, c := range p.Choices {
		for k, node := range c.Nodes {
			values[c.First+k] = 0
			if node == a[replica] {
				values[c.First+k] = 1
			}
		}
	}
	return values
}

// Exclude adds a row that rules out one assignment and no other.
func (p *Program) Exclude(a instance.Assignment) {
	row := lp.Row{Lower: math.Inf(-1), Upper: -1}
	for replica, c := range p.Choices {
		for k, node := range c.Nodes {
			if node == a[replica] {
				row.Terms, row.Upper = append(row.Terms, lp.Term{Column: c.First + k, Value: 1}), row.Upper+1
			} else if a[replica] == instance.None {
				row.Terms = append(row.Terms, lp.Term{Column: c.First + k, Value: -1})
			}
		}
	}
	p.Rows = append(p.Rows, row)
}

type encoder struct {
	*Program
	ctx     context.Context
	in      *instance.Instance
	options Options
	err     error

	queryRuns []int // like Runs, by query
	entries   int
	position  []int32 // 1 + each column's position in the row being added, else 0
}

// stopped reports whether the encoding has failed or been cancelled.
func (e *encoder) stopped() bool {
	if e.err == nil {
		e.err = e.ctx.Err()
	}
	return e.err != nil
}

// withinLimit reports whether some more entries stay within MaxEntries.
func (e *encoder) withinLimit(entries float64, what string) bool {
	if e.err == nil && float64(e.entries)+entries > MaxEntries {
		e.err = &model.InputError{Cause: fmt.Sprintf("the problem is too large for a linear program: %s take it past "+
			"the limit of %d coefficients; narrow the operators' nodes, or use the solver auto", what, MaxEntries)}
	}
	return e.err == nil
}

// checkSize refuses, before any memory is spent, what is sure to be too large.
func (e *encoder) checkSize() {
	choices := 0.0
	for i := range e.in.Operators {
		op := &e.in.Operators[i]
		choices += float64(op.Replicas.Len()) * float64(len(op.Domain.Nodes))
	}
	e.withinLimit(choices*float64(1+len(e.in.Resources)), "its operators and nodes")
}
