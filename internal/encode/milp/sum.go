package milp

import (
	"math"

	"github.com/berth-placement/berth/internal/lp"
)

// sum is a linear expression. It may repeat a column, and name Always.
type sum []lp.Term

func (s sum) plus(column int, value float64) sum {
	return append(s, lp.Term{Column: column, Value: value})
}

func (s sum) plusAll(other sum, factor float64) sum {
	for _, t := range other {
		s = s.plus(t.Column, factor*t.Value)
	}
	return s
}

func single(column int) sum { return sum{{Column: column, Value: 1}} }

// binary adds a column that is 0 or 1. Its note is made only if it is wanted.
func (e *encoder) binary(cost float64, note func() string) int {
	c := lp.Column{Cost: cost, Upper: 1, Integer: true}
	if e.options.Notes {
		c.Note = note()
	}
	return e.AddColumn(c)
}

// continuous adds a column from 0 to upper.
func (e *encoder) continuous(cost, upper float64) int {
	return e.AddColumn(lp.Column{Cost: cost, Upper: upper})
}

// charge adds to the cost of a column, which may be Always.
func (e *encoder) charge(column int, cost float64) {
	if column == Always {
		e.Offset += cost
	} else {
		e.Columns[column].Cost += cost
	}
}

func (e *encoder) atMost(s sum, limit float64)  { e.addRow(s, math.Inf(-1), limit, 1) }
func (e *encoder) atLeast(s sum, limit float64) { e.addRow(s, limit, math.Inf(1), 1) }
func (e *encoder) equal(s sum, value float64)   { e.addRow(s, value, value, 1) }

// unitOf returns the power of two that brings an amount between 1 and 2. Limits
// hold to a relative tolerance and solvers keep an absolute one, so rows of
// amounts are written in that unit. It causes no rounding.
func unitOf(amount float64) float64 {
	_, exponent := math.Frexp(amount)
	return math.Ldexp(1, max(exponent-1, -1000))
}

// addRow adds lower <= s <= upper, all divided by unit. It overwrites s.
func (e *encoder) addRow(s sum, lower, upper, unit float64) {
	if !e.withinLimit(float64(len(s)), "its limits and rules") {
		return
	}
	e.entries += len(s)
	e.position = append(e.position, make([]int32, len(e.Columns)-len(e.position))...)
	terms, constant := s[:0], 0.0
	for _, t := range s {
		switch {
		case t.Value == 0:
		case t.Column == Always:
			constant += t.Value
		case e.position[t.Column] > 0:
			terms[e.position[t.Column]-1].Value += t.Value / unit
		default:
			terms = terms.plus(t.Column, t.Value/unit)
			e.position[t.Column] = int32(len(terms))
		}
	}
	for _, t := range terms {
		e.position[t.Column] = 0
	}
	if len(terms) > 0 || constant < lower || constant > upper {
		e.Rows = append(e.Rows, lp.Row{Terms: terms, Lower: (lower - constant) / unit, Upper: (upper - constant) / unit})
	}
}
