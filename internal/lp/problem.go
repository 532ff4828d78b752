// Package lp solves sparse linear programs, and writes mixed-integer ones in the LP and MPS
// formats. It knows nothing of placement.
//
// The method is the bounded dual simplex, with steepest-edge pricing (Forrest and Goldfarb, 1992)
// and a bound-flipping ratio test, on LU factors that are updated after Forrest and Tomlin (1972).
// Each optimum and each proof of infeasibility is checked against the matrix itself.
package lp

// Problem is
//
//	minimise   Offset + sum of Cost[j] x[j]
//	subject to Lower[i] <= sum of Terms[i] <= Upper[i]   for each row
//	           Lower[j] <= x[j] <= Upper[j]              for each column.
//
// A side that does not bind is infinite; every other number is finite.
type Problem struct {
	Offset  float64
	Columns []Column
	Rows    []Row
}

// Column is a variable.
type Column struct {
	// Note says what the variable stands for. The writers put it in a comment,
	// so it may hold any text.
	Note         string
	Cost         float64
	Lower, Upper float64
	// Integer is for the writers; the simplex ignores it.
	Integer bool
}

// Row is a linear constraint. It names a column at most once.
type Row struct {
	Terms        []Term
	Lower, Upper float64
}

// Term is a column with its coefficient.
type Term struct {
	Column int
	Value  float64
}

// AddColumn appends a column and returns its index.
func (p *Problem) AddColumn(c Column) int {
	p.Columns = append(p.Columns, c)
	return len(p.Columns) - 1
}
