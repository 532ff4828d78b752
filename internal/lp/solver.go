package lp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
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
// that solving again after SetBounds, AddColumn or AddRow takes few steps.
//
// Each row has a slack variable, numbered among the columns, that makes the
// system A x = 0 with bounds on x alone.
type Solver struct {
	offset    float64
	costScale float64 // 0 until the first Solve
	columns   []vector
	rows      []vector // without the columns marked in hidden
	slack     []int32  // of each row

	// By variable.
	given        []float64 // the cost as given
	cost         []float64 // scaled, and shifted while shifted is set
	lower, upper []float64
	x, reduced   []float64
	move         []int8
	position     []int32   // in basis, or -1
	weight       []float64 // if basic, the squared norm of its row of B⁻¹
	hidden       []bool    // fixed, and left out of rows to speed up pricing

	basis      []int32
	factors    factors
	eliminator eliminator
	factored   bool // factors match basis
	shifted    bool
	exposed    bool // a hidden column is no longer fixed
	newlyFixed int  // columns fixed since rows was last built
	random     *rand.Rand
	iterations int

	// Work space: by row, then by variable.
	rho, entering, scratch, duals []float64
	dense                         []float64 // zero between uses
	pivotRow                      vector
	candidates                    []candidate
	groups                        []int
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
	s.given, s.cost = append(s.given, c.Cost), append(s.cost, 0)
	s.lower, s.upper = append(s.lower, c.Lower), append(s.upper, c.Upper)
	s.x, s.reduced = append(s.x, 0), append(s.reduced, 0)
	s.move, s.position = append(s.move, stays), append(s.position, -1)
	s.weight, s.hidden = append(s.weight, 1), append(s.hidden, false)
	s.dense = append(s.dense, 0)
	j := len(s.x) - 1
	s.rest(int32(j), false)
	return j
}

// AddRow adds a constraint. It does not keep r.Terms.
func (s *Solver) AddRow(r Row) {
	largest := 0.0
	for _, t := range r.Terms {
		largest = max(largest, math.Abs(t.Value))
	}
	scale, i := inversePowerOfTwo(largest), int32(len(s.rows))
	slack := int32(s.AddColumn(Column{Lower: -r.Upper * scale, Upper: -r.Lower * scale}))
	row := vector{make([]int32, 0, len(r.Terms)+1), make([]float64, 0, len(r.Terms)+1)}
	for _, t := range r.Terms {
		if t.Value == 0 {
			continue
		}
		s.columns[t.Column].push(i, t.Value*scale)
		if !s.hidden[t.Column] {
			row.push(int32(t.Column), t.Value*scale)
		}
	}
	row.push(slack, 1)
	s.columns[slack].push(i, 1)
	s.rows, s.slack, s.basis = append(s.rows, row), append(s.slack, slack), append(s.basis, slack)
	s.position[slack], s.move[slack] = i, stays
	s.rho, s.entering = append(s.rho, 0), append(s.entering, 0)
	s.scratch, s.duals = append(s.scratch, 0), append(s.duals, 0)
	s.factored = false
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
	if lower == upper && s.lower[column] != s.upper[column] {
		s.newlyFixed++
	}
	s.exposed = s.exposed || s.hidden[column] && lower != upper
	s.lower[column], s.upper[column] = lower, upper
	if s.position[column] < 0 {
		s.rest(int32(column), s.move[column] == falls)
	}
}

// rest puts a nonbasic variable at a bound: the upper if asked, and finite.
func (s *Solver) rest(j int32, atUpper bool) {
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

// Objective returns the cost of the optimum that Solve last found.
func (s *Solver) Objective() float64 {
	sum := s.offset
	for j, c := range s.given {
		sum += c * s.x[j]
	}
	return sum
}

// Iterations counts the simplex steps of all solves so far.
func (s *Solver) Iterations() int { return s.iterations }

// Solve optimises from the present basis. The error is ctx's or wraps
// ErrNumerical; the solver can go on after the former.
//
// The dual simplex runs on costs shifted to make the basis dual feasible, which
// ends in a feasible point or a proof that there is none. The primal simplex
// then takes out the shifts, usually in no step at all.
func (s *Solver) Solve(ctx context.Context) (Status, error) {
	for j, lower := range s.lower {
		if lower > s.upper[j] {
			return Infeasible, nil
		}
	}
	s.prepare()
	limit := s.iterations + 10_000 + 50*(len(s.x)+len(s.rows))
	const attempts = 20
	for range attempts {
		if status, err := s.dual(ctx, limit); status != Optimal {
			return status, err
		}
		s.restoreCosts()
		s.computeDuals()
		if status, err := s.primal(ctx, limit); status != Optimal {
			return status, err
		}
		if s.verified() {
			return Optimal, nil
		}
		s.factored = false
	}
	return Unsolved, fmt.Errorf("%w: no solution passed the checks in %d attempts", ErrNumerical, attempts)
}

// SolveLazily solves a program whose rows are too many to list. At each optimum
// it calls separate, which adds some of the rows that the optimum breaks and
// reports whether there were any. The rows given so far must bound the program.
func (s *Solver) SolveLazily(ctx context.Context, separate func() bool) (Status, error) {
	for {
		if status, err := s.Solve(ctx); status != Optimal || !separate() {
			return status, err
		}
	}
}

// prepare scales the costs and brings rows up to date with the fixed columns.
func (s *Solver) prepare() {
	if s.costScale == 0 {
		logs, count := 0.0, 0.0
		for _, c := range s.given {
			if c != 0 {
				logs, count = logs+math.Log(math.Abs(c)), count+1
			}
		}
		s.costScale = inversePowerOfTwo(math.Exp(logs / max(count, 1)))
	}
	s.restoreCosts()
	if !s.exposed && s.newlyFixed*32 <= len(s.x) {
		return
	}
	s.rows = emptied(s.rows, len(s.rows))
	for j := range s.columns {
		if s.hidden[j] = s.lower[j] == s.upper[j]; s.hidden[j] {
			continue
		}
		for k, i := range s.columns[j].index {
			s.rows[i].push(int32(j), s.columns[j].value[k])
		}
	}
	s.exposed, s.newlyFixed = false, 0
}

func (s *Solver) restoreCosts() {
	for j, c := range s.given {
		s.cost[j] = c * s.costScale
	}
	s.shifted = false
}

// interrupted says why the next step must not be taken, if there is a reason.
func (s *Solver) interrupted(ctx context.Context, limit int) error {
	if s.iterations++; s.iterations > limit {
		return fmt.Errorf("%w: the simplex makes no progress", ErrNumerical)
	}
	return ctx.Err()
}
