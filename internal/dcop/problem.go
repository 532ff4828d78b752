// Package dcop solves distributed constraint optimisation problems: it minimises
// f1(x) + ... + fm(x), where each x[i] has a finite domain and each relation f reads a
// few of the variables.
//
// The method is DPOP (Petcu and Faltings, IJCAI 2005), which is variable elimination
// along a pseudo-tree. A variable's separator is the ancestors that share a relation
// with its subtree. Its UTIL message gives, for each tuple over the separator, the
// least cost of the subtree. Then the VALUE phase assigns the variables from the roots
// down. Time and memory are exponential in the largest separator. The variants store
// only feasible tuples (H-DPOP, sparse.go), condition on some variables (MB-DPOP,
// schedule.go), send valuations on request (O-DPOP, open.go), or approximate
// (A-DPOP, approximate.go).
//
// Solve runs the whole algorithm in one process. Its parts serve agents that
// each hold a piece of a problem: Order and NewTree lay out the pseudo-tree
// from scopes alone, Step.Util computes one variable's UTIL message, and
// Step.Best its part of the VALUE phase.
package dcop

import (
	"errors"
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/dcop/internal/rows"
)

// Cost is an amount in integer units, which may be negative. Add costs with
// its method Plus, which saturates.
type Cost = rows.Cost

const (
	// Forbidden is the cost of what a hard limit rules out.
	Forbidden = rows.Forbidden
	// Limit is above the magnitude of every other cost, and of every sum.
	Limit = rows.Limit
)

// Unset stands in a tuple or an assignment for a variable without a value.
const Unset = -1

// Variable takes the values 0 to Size-1.
type Variable struct{ ID, Size int }

// Scope is a list of distinct variables. A tuple holds a value for each.
type Scope []Variable

// manyCells is where counts of cells stop growing, so that their sums stay finite.
const manyCells = 1e300

// Cells returns the number of tuples over the scope.
func (s Scope) Cells() float64 {
	cells := 1.0
	for _, v := range s {
		cells = min(cells*float64(v.Size), manyCells)
	}
	return cells
}

// Index returns the position of the variable with an ID, or -1.
func (s Scope) Index(id int) int {
	for i, v := range s {
		if v.ID == id {
			return i
		}
	}
	return -1
}

// Pick appends to tuple the scope's values in an assignment indexed by ID.
func (s Scope) Pick(tuple, assignment []int) []int {
	for _, v := range s {
		tuple = append(tuple, assignment[v.ID])
	}
	return tuple
}

// Next steps tuple to its successor, the last variable fastest. After the last
// tuple it returns false and leaves zeros.
func (s Scope) Next(tuple []int) bool { return s.advance(tuple) >= 0 }

// advance is Next, but returns the first position that changed, or -1.
func (s Scope) advance(tuple []int) int {
	for i := len(s) - 1; i >= 0; i-- {
		tuple[i]++
		if tuple[i] < s[i].Size {
			return i
		}
		tuple[i] = 0
	}
	return -1
}

// seek sets tuple to the one that n calls of Next reach from zeros.
func (s Scope) seek(tuple []int, n int) {
	for i := len(s) - 1; i >= 0; i-- {
		n, tuple[i] = n/s[i].Size, n%s[i].Size
	}
}

// free returns the variables to which value gives Unset.
func (s Scope) free(value func(id int) int) Scope {
	return slices.DeleteFunc(slices.Clone(s), func(v Variable) bool { return value(v.ID) != Unset })
}

// Relation gives a cost to each tuple over its scope: a *Table, a *Knapsack or
// a *Predicate. It never changes, so goroutines and problems may share it.
type Relation interface {
	Scope() Scope
	// At returns the cost of a tuple in the order of Scope.
	At(tuple []int) Cost
	// Fix returns the relation over the variables to which value gives Unset,
	// with the others at the values given.
	Fix(value func(id int) int) Relation

	span() span
}

// span encloses a relation's finite costs. If it has none, both ends are 0.
type span struct {
	least, most Cost
	hard        bool // some tuple may be Forbidden
}

// Range returns a relation's least and greatest finite cost; zeros if it has none.
func Range(r Relation) (least, most Cost) {
	s := r.span()
	return s.least, s.most
}

// Problem asks for the assignment with the least sum of relations.
type Problem struct {
	// Domains holds each variable's size, by ID.
	Domains []int
	// Relations may repeat a scope. One with an empty scope is a constant.
	Relations []Relation
	// Top, if set, forbids every assignment that costs as much or more.
	Top *Cost
}

// AddVariable adds a variable with the values 0 to size-1.
func (p *Problem) AddVariable(size int) Variable {
	p.Domains = append(p.Domains, size)
	return p.Variable(len(p.Domains) - 1)
}

// Variable returns the variable with an ID.
func (p *Problem) Variable(id int) Variable { return Variable{id, p.Domains[id]} }

// Add adds relations.
func (p *Problem) Add(relations ...Relation) { p.Relations = append(p.Relations, relations...) }

// Evaluate returns the cost of a value for each variable, or Forbidden.
func (p *Problem) Evaluate(assignment []int) Cost {
	var total Cost
	var tuple []int
	for _, r := range p.Relations {
		tuple = r.Scope().Pick(tuple[:0], assignment)
		total = total.Plus(r.At(tuple))
	}
	if total >= p.top() {
		return Forbidden
	}
	return total
}

// top returns the least total that is forbidden.
func (p *Problem) top() Cost {
	if p.Top == nil {
		return Limit
	}
	return min(*p.Top, Limit)
}

// ErrOverflow says that sums of a problem's costs could reach Limit.
var ErrOverflow = errors.New("the costs are too large to be added exactly in 61 bits")

// Validate checks the scopes, and that saturation cannot change the optimum.
func (p *Problem) Validate() error {
	if id := slices.IndexFunc(p.Domains, func(size int) bool { return size < 1 }); id >= 0 {
		return fmt.Errorf("variable %d has no values", id)
	}
	var gains, losses Cost
	seenIn := make([]int, len(p.Domains))
	for i, r := range p.Relations {
		for _, v := range r.Scope() {
			if v.ID < 0 || v.ID >= len(p.Domains) || v.Size != p.Domains[v.ID] || seenIn[v.ID] == i+1 {
				return fmt.Errorf("relation %d: variable %d is unknown, repeated or of another size", i, v.ID)
			}
			seenIn[v.ID] = i + 1
		}
		s := r.span()
		if s.least <= -Limit || s.most >= Limit {
			return ErrOverflow
		}
		gains, losses = gains.Plus(max(-s.least, 0)), losses.Plus(max(s.most, 0))
	}
	// A sum that saturates is harmless if no gain can bring it back under Top.
	harmless := p.Top != nil && *p.Top <= Limit-gains
	if gains == Forbidden || losses == Forbidden && !harmless {
		return ErrOverflow
	}
	return nil
}
