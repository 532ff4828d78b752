package formats

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/format/text"
)

// wcspReader reads toulbar2's format: a name, the number of variables, the
// largest domain, the number of functions and the cost that is forbidden; the
// domains' sizes; then the functions.
type wcspReader struct {
	*text.Tokens
	problem *dcop.Problem
	top     int
	shared  []*dcop.Table
	seenIn  []int // by variable, the last function that had it, from 1
}

func readWCSP(file text.File) (*Instance, error) {
	r := &wcspReader{Tokens: file.Tokens(), problem: &dcop.Problem{}}
	r.Word("the problem's name, with which WCSP starts")
	variables := r.Int("the number of variables (after a name of one word)", 0, maxValues)
	r.Int("the largest domain size", 0, math.MaxInt)
	functions := r.Int("the number of functions", 0, math.MaxInt32)
	r.top = r.Int("the upper bound", 0, math.MaxInt)
	// Without Top, Validate refuses sums that could reach a higher bound.
	if top := dcop.Cost(r.top); top <= dcop.Limit {
		r.problem.Top = &top
	}
	for values := 0; len(r.problem.Domains) < variables && r.Err() == nil; {
		values += r.problem.AddVariable(r.Int("a domain's size", 1, maxValues)).Size
		if values > maxValues {
			r.Failf("the domains have more than the limit of %d values in all", maxValues)
		}
	}
	r.seenIn = make([]int, len(r.problem.Domains))
	for i := 0; i < functions && r.Err() == nil; i++ {
		if table := r.function(i + 1); r.Err() == nil {
			r.problem.Add(table)
		}
	}
	return &Instance{Problem: r.problem}, r.End()
}

// function reads an arity, a scope, a default cost, a number of tuples and the
// tuples with their costs. A negative arity makes the table a shared one, and
// a negative number of tuples names one of those, from -1, in place of the rest.
func (r *wcspReader) function(number int) *dcop.Table {
	variables := len(r.problem.Domains)
	arity := r.Int("a function's arity", -variables, variables)
	var scope dcop.Scope
	for len(scope) < max(arity, -arity) && r.Err() == nil {
		id := r.Int("a variable's number", 0, variables-1)
		if r.seenIn[id] == number {
			r.Failf("variable %d is in the scope twice", id)
		}
		scope = append(scope, r.problem.Variable(id))
		r.seenIn[id] = number
	}
	if ahead := *r.Tokens; string(ahead.Next()) == "-1" {
		r.Next()
		r.Failf("the keyword function %.40q is not supported; berth reads only tables of tuples", r.Word("a keyword"))
	}
	otherwise := r.cost("a default cost")
	tuples := r.Int("the number of tuples (negative for an earlier shared table)", -len(r.shared), math.MaxInt32)
	var table *dcop.Table
	if r.Err() != nil {
		return nil
	} else if tuples >= 0 {
		table = r.table(scope, otherwise, tuples)
	} else if table = r.shared[-tuples-1]; slices.EqualFunc(table.Scope(), scope, func(a, b dcop.Variable) bool { return a.Size == b.Size }) {
		table = table.Over(scope)
	} else {
		r.Failf("shared table %d has another arity or other domain sizes", -tuples)
	}
	if arity < 0 {
		r.shared = append(r.shared, table)
	}
	return table
}

func (r *wcspReader) table(scope dcop.Scope, otherwise dcop.Cost, tuples int) *dcop.Table {
	listing, err := dcop.NewListing(scope, otherwise)
	if err != nil {
		r.Failf("%v", err)
		return nil
	}
	tuple := make([]int, len(scope))
	for ; tuples > 0 && r.Err() == nil; tuples-- {
		for i, v := range scope {
			tuple[i] = r.Int("a tuple's value", 0, v.Size-1)
		}
		listing.Set(tuple, r.cost("a tuple's cost"))
	}
	return listing.Table()
}

func (r *wcspReader) cost(what string) dcop.Cost {
	cost := r.Int(what, 0, math.MaxInt)
	if cost >= r.top {
		return dcop.Forbidden
	} else if dcop.Cost(cost) >= dcop.Limit {
		r.Failf("%v", dcop.ErrOverflow)
	}
	return dcop.Cost(cost)
}
