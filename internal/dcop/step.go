package dcop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Step is the work of one variable of a pseudo-tree.
type Step struct {
	Variable Variable
	// Separator is the scope of the message. Any order is right; that of
	// elimination, which a Tree gives, is the fastest.
	Separator Scope
	// Inputs are the variable's relations and its children's messages. They
	// mention only Variable and Separator, and need not mention all of them.
	Inputs []Relation
}

// StepOptions steer Step.Util. The zero value gives a dense table.
type StepOptions struct {
	// Sparse asks for H-DPOP's message, which lists only tuples that are not
	// Forbidden.
	Sparse bool
	// Filters are relations handled elsewhere, over any variables. A sparse
	// message may leave out what they forbid; their costs are not added.
	Filters []Relation
	// Memory bounds the message, in bytes; DefaultMemory if 0.
	Memory int64
	// Work bounds the search for a sparse message, in cells of a dense join; no
	// bound if 0. The work of a dense one is known beforehand.
	Work float64
	// Threads is the number of cores that a large table may use; all if 0.
	Threads int
}

// Util returns the UTIL message: for each tuple over the separator, the least
// sum of the inputs over the variable's values. The joined table is never
// stored. A message beyond the memory allowed gives a *TooLargeError before it
// is allocated. The result does not depend on Threads.
func (s Step) Util(ctx context.Context, o StepOptions) (*Table, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	memory := cmp.Or(o.Memory, DefaultMemory)
	if o.Sparse {
		return newSparseJoin(s, o.Filters).run(ctx, memory, newMeter(cmp.Or(o.Work, manyCells)), o.Threads)
	}
	cells := s.Separator.Cells()
	if cells*cellBytes > float64(memory) {
		return nil, &TooLargeError{Variant: Plain, Memory: cells * cellBytes, MemoryLimit: memory}
	}
	message := &Table{scope: s.Separator, costs: allocate(int(cells))}
	if err := joinDense(ctx, message.costs, s, nil, o.Threads); err != nil {
		return nil, err
	}
	return message, nil
}

func (s Step) check() error {
	for _, r := range s.Inputs {
		for _, v := range r.Scope() {
			if v != s.Variable && !slices.Contains(s.Separator, v) {
				return fmt.Errorf("an input of variable %d has variable %d of size %d, which its separator lacks",
					s.Variable.ID, v.ID, v.Size)
			}
		}
	}
	return nil
}

// Best returns the variable's cheapest value, the lowest among equals, given a
// tuple over the separator; and the sum of the inputs there, which is that
// tuple's cost in the UTIL message.
func (s Step) Best(separator []int) (value int, cost Cost) {
	sums := make([]Cost, s.Variable.Size)
	addCosts(sums, s.Variable.ID, s.Inputs, func(id int) int { return separator[s.Separator.Index(id)] })
	cost = slices.Min(sums)
	return slices.Index(sums, cost), cost
}

// addCosts adds to sums[x] the relations' costs with one variable at x and the
// others at the values given.
func addCosts(sums []Cost, id int, relations []Relation, value func(id int) int) {
	tuple := make([]int, 0, 8)
	for _, r := range relations {
		tuple = tuple[:0]
		own := -1
		for i, v := range r.Scope() {
			if v.ID == id {
				own = i
				tuple = append(tuple, 0)
			} else {
				tuple = append(tuple, value(v.ID))
			}
		}
		for x := range sums {
			if own >= 0 {
				tuple[own] = x
			}
			sums[x] = sums[x].Plus(r.At(tuple))
		}
	}
}
