package lp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

// Tolerances apply after scaling, which brings each row's largest coefficient,
// and the typical cost, near 1.
const (
	primalTolerance   = 1e-8 // how far a variable may pass a bound
	dualTolerance     = 1e-8 // how far a reduced cost may have the wrong sign
	pivotTolerance    = 1e-9 // the least magnitude of a simplex pivot
	residualTolerance = 1e-7 // relative error allowed in the equations of an optimum
)

// ErrNumerical means that rounding errors kept the simplex from an answer that
// passes its checks.
var ErrNumerical = errors.New("numerical failure in the linear program")

// Status is the outcome of a solve.
type Status int

// The outcomes of a solve. Unsolved goes with an error.
const (
	Unsolved Status = iota
	Optimal
	Infeasible
	Unbounded
)

func (s Status) String() string {
	return [...]string{"unsolved", "optimal", "infeasible", "unbounded"}[s]
}

// The ways in which a variable may leave its value.
const (
	stays  int8 = 0  // basic or fixed
	rises  int8 = 1  // at its lower bound
	falls  int8 = -1 // at its upper bound
	either int8 = 2  // free
)

// Solver holds a linear program with a basis, from which each Solve starts, so
// that solving again after a change of bounds, costs or rows takes few steps.
//
// Each row has a slack variable, numbered among the columns, that makes the
// system A x = 0 with bounds on x alone.
type Solver struct {
	offset    float64
	costScale float64 // 0 until the first Solve
	columns   []vector
	rows      []vector // over the active variables, indexed by slot
	slack     []int32  // of each row
	lazy      []bool   // whether separate added each row

	// By variable.
	given        []float64 // the cost as given
	cost         []float64 // scaled, and shifted during the dual simplex
	lower, upper []float64
	x, reduced   []float64 // for a basic variable, x is as of the last optimum
	move         []int8
	position     []int32 // in basis, or -1
	slot         []int32 // in active, or -1 if hidden: nonbasic at 0

	active          []int32 // the variables that the simplex works on; see sift.go
	hidingThreshold float64 // the reduced cost above which columns were last hidden

	basis      []basic
	factors    factors
	eliminator eliminator
	factored   bool // factors match basis
	priced     bool // reduced matches basis and cost
	shifted    bool // cost differs from given
	random     *rand.Rand
	iterations int

	// Work space.
	rho, entering, scratch, duals []float64 // by row
	dense                         []float64 // by slot; zero between uses
	pivotRow                      vector    // by variable
	candidates                    []candidate
	groups                        []int
}

// basic is a variable in the basis, with what each step reads of it.
type basic struct {
	variable        int32
	x, lower, upper float64
	weight          float64 // the squared norm of its row of B⁻¹
}

// violation returns how far b is outside its bounds, or a number that is not
// positive.
func (b *basic) violation() float64 {
	if below := b.lower - b.x; below > 0 {
		return below
	}
	return b.x - b.upper
}

func (s *Solver) newBasic(j int32, weight float64) basic {
	return basic{j, s.x[j], s.lower[j], s.upper[j], weight}
}

// NewSolver returns a solver for p, whose columns keep their indices.
func NewSolver(p *Problem) *Solver {
	s := &Solver{offset: p.Offset, random: rand.New(rand.NewPCG(1, 1))}
	for _, c := range p.Columns {
		s.AddColumn(c)
	}
	for _, r := range p.Rows {
		s.AddRow(r)
	}
	return s
}

// AddColumn adds a variable for later rows to use, and returns its index, which
// need not follow the last one.
func (s *Solver) AddColumn(c Column) int {
	s.columns = append(s.columns, vector{})
	s.given, s.cost = append(s.given, c.Cost), append(s.cost, c.Cost*s.costScale)
	s.lower, s.upper = append(s.lower, c.Lower), append(s.upper, c.Upper)
	s.x, s.reduced = append(s.x, 0), append(s.reduced, c.Cost*s.costScale)
	s.move, s.position = append(s.move, stays), append(s.position, -1)
	s.slot, s.dense = append(s.slot, -1), append(s.dense, 0)
	j := int32(len(s.x) - 1)
	s.show(j)
	s.setNonbasic(j, false)
	return int(j)
}

// AddRow adds a constraint. It does not keep r.Terms.
func (s *Solver) AddRow(r Row) {
	largest := 0.0
	for _, t := range r.Terms {
		largest = max(largest, math.Abs(t.Value))
	}
	scale, i := inversePowerOfTwo(largest), int32(len(s.rows))
	slack := int32(s.AddColumn(Column{Lower: -r.Upper * scale, Upper: -r.Lower * scale}))
	var row, inBasis vector
	for _, t := range r.Terms {
		if t.Value == 0 {
			continue
		}
		if s.slot[t.Column] < 0 && len(s.columns[t.Column].index) == 0 {
			s.show(int32(t.Column))
			s.reduced[t.Column] = s.cost[t.Column]
		}
		s.columns[t.Column].push(i, t.Value*scale)
		if slot := s.slot[t.Column]; slot >= 0 {
			row.push(slot, t.Value*scale)
		}
		if p := s.position[t.Column]; p >= 0 {
			inBasis.push(p, t.Value*scale)
		}
	}
	row.push(s.slot[slack], 1)
	s.columns[slack].push(i, 1)
	s.rows, s.slack, s.lazy = append(s.rows, row), append(s.slack, slack), append(s.lazy, false)
	s.basis = append(s.basis, s.newBasic(slack, 1))
	s.position[slack], s.move[slack] = i, stays
	s.resizeWorkSpace()
	if s.factored {
		s.factors.extend(inBasis)
	}
}

func (s *Solver) resizeWorkSpace() {
	for _, v := range []*[]float64{&s.rho, &s.entering, &s.scratch, &s.duals} {
		*v = slices.Grow(*v, 1)[:len(s.rows)]
	}
}

// inversePowerOfTwo returns about 1/x, as a factor that causes no rounding.
func inversePowerOfTwo(x float64) float64 {
	if x == 0 {
		return 1
	}
	_, exponent := math.Frexp(x)
	return math.Ldexp(1, min(1-exponent, 1000))
}

// SetBounds changes the bounds of a column.
func (s *Solver) SetBounds(column int, lower, upper float64) {
	j := int32(column)
	// The reduced costs of fixed variables are not kept up.
	s.priced = s.priced && (lower == upper || s.lower[j] != s.upper[j])
	s.lower[j], s.upper[j] = lower, upper
	if p := s.position[j]; p >= 0 {
		s.basis[p].lower, s.basis[p].upper = lower, upper
		return
	}
	s.setNonbasic(j, s.move[j] == falls)
	if s.slot[j] < 0 && s.x[j] != 0 {
		s.show(j)
		s.priced = s.priced && lower == upper
	}
}

// SetCost changes the cost of a column.
func (s *Solver) SetCost(column int, cost float64) {
	s.reduced[column] += cost*s.costScale - s.cost[column]
	s.given[column], s.cost[column], s.priced = cost, cost*s.costScale, false
}

// setNonbasic puts a nonbasic variable at a bound: the upper if asked, and finite.
func (s *Solver) setNonbasic(j int32, atUpper bool) {
	lower, upper := s.lower[j], s.upper[j]
	switch {
	case lower == upper:
		s.x[j], s.move[j] = lower, stays
	case !math.IsInf(upper, 1) && (atUpper || math.IsInf(lower, -1)):
		s.x[j], s.move[j] = upper, falls
	case !math.IsInf(lower, -1):
		s.x[j], s.move[j] = lower, rises
	default:
		s.x[j], s.move[j] = 0, either
	}
}

// Value returns a column's value at the optimum that Solve last found.
func (s *Solver) Value(column int) float64 { return s.x[column] }

// Nonzeros yields the columns that are not 0 at that optimum, with their values.
// It may also yield indices that AddColumn never returned.
func (s *Solver) Nonzeros() iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		for _, j := range s.active {
			if x := s.x[j]; x != 0 && !yield(int(j), x) {
				return
			}
		}
	}
}

// Solve optimises from the present basis. The error is ctx's or wraps
// ErrNumerical; the solver can go on after the former.
func (s *Solver) Solve(ctx context.Context) (Status, error) {
	return s.SolveLazily(ctx, func() bool { return false })
}

// SolveLazily solves a program whose rows are too many to list. At each optimum
// it calls separate, which adds some of the rows that the optimum breaks and
// reports whether there were any. The rows given so far must bound the program.
// A later solve may forget a row that separate added, if it no longer binds.
func (s *Solver) SolveLazily(ctx context.Context, separate func() bool) (Status, error) {
	for j, lower := range s.lower {
		if lower > s.upper[j] {
			return Infeasible, nil
		}
	}
	s.scaleCosts()
	s.shrink()
	const attempts = 20
	for failed := 0; failed < attempts; {
		if status, err := s.solveActive(ctx); status != Optimal {
			return status, err
		}
		listed := len(s.rows)
		if separate() {
			for i := listed; i < len(s.rows); i++ {
				s.lazy[i] = true
			}
			continue
		}
		if !s.verified() {
			failed, s.factored = failed+1, false
		} else if !s.showImproving() {
			return Optimal, nil
		}
	}
	return Unsolved, fmt.Errorf("%w: no solution passed the checks in %d attempts", ErrNumerical, attempts)
}

// solveActive optimises over the columns that are not hidden. The dual simplex
// runs on costs shifted to make the basis dual feasible, which ends in a
// feasible point or a proof that there is none. The primal simplex then takes
// out the shifts, usually in few steps.
func (s *Solver) solveActive(ctx context.Context) (Status, error) {
	limit := s.iterations + 10_000 + 50*(len(s.x)+len(s.rows))
	status, err := s.dual(ctx, limit)
	if s.shifted {
		for _, j := range s.active {
			s.cost[j] = s.given[j] * s.costScale
		}
		s.shifted, s.priced = false, false
	}
	if status == Optimal {
		status, err = s.primal(ctx, limit)
	}
	for _, b := range s.basis {
		s.x[b.variable] = b.x
	}
	return status, err
}

// scaleCosts brings the geometric mean of the first solve's costs near 1.
func (s *Solver) scaleCosts() {
	if s.costScale != 0 {
		return
	}
	logs, count := 0.0, 0.0
	for _, c := range s.given {
		if c != 0 {
			logs, count = logs+math.Log(math.Abs(c)), count+1
		}
	}
	s.costScale = inversePowerOfTwo(math.Exp(logs / max(count, 1)))
	for j, c := range s.given {
		s.cost[j] = c * s.costScale
	}
}

// interrupted says why the next step must not be taken, if there is a reason.
func (s *Solver) interrupted(ctx context.Context, limit int) error {
	s.iterations++
	if s.iterations > limit {
		return fmt.Errorf("%w: the simplex makes no progress", ErrNumerical)
	}
	return ctx.Err()
}
