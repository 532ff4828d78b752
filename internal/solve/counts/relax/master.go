package relax

import (
	"math"
	"slices"
)

// column is one solution of a block's subproblem.
type column struct {
	block int
	cost  float64
	usage []float64 // by row
	// values is what branching needs of the solution: the nodes of each kind, or the share of each
	// operator in each zone. It is nil in a block that is never branched on.
	values []float64
}

// master is the restricted master problem: to mix the columns of each block, with weights that sum
// to 1, at least cost, so that no row's usage is above 0. A row may be exceeded at its ceiling price,
// so there is always a solution. It is solved by the revised primal simplex method with a dense
// inverse, which suits its few rows. Its errors can weaken the bound but not falsify it, because
// the bound is computed afresh from the prices.
type master struct {
	rows    []row
	size    int // rows and blocks
	columns []*column
	// basis holds, by position, a column's index, or slackOf or excessOf a row.
	basis          []int
	inverse        []float64
	weights, duals []float64
	entering       []float64
	work           *int64
}

// row is a constraint that couples blocks.
type row struct {
	// scale brings its usages near 1, and ceiling is its highest price.
	scale, ceiling float64
	// soft says that a plan may exceed the row, and then pays at least the ceiling.
	soft bool
}

func slackOf(row int) int  { return -1 - 2*row }
func excessOf(row int) int { return -2 - 2*row }

func newMaster(rows []row, blocks int, work *int64) *master {
	n := len(rows) + blocks
	return &master{
		rows: rows, size: n, basis: make([]int, n), inverse: make([]float64, n*n),
		weights: make([]float64, n), duals: make([]float64, n), entering: make([]float64, n), work: work,
	}
}

// reset starts from columns, of which the first are one for each block in order.
func (m *master) reset(columns []*column) {
	// perturbation separates ties in the ratio test, so that the simplex does not cycle.
	const perturbation = 1e-12
	n, rows := m.size, len(m.rows)
	m.columns = columns
	clear(m.inverse)
	for b := range n - rows {
		m.basis[rows+b], m.weights[rows+b], m.inverse[(rows+b)*(n+1)] = b, 1, 1
	}
	for i, row := range m.rows {
		room := perturbation * (1 + math.Sqrt(float64(i)))
		for _, c := range columns[:n-rows] {
			room -= c.usage[i] * row.scale
		}
		sign := 1.0
		if m.basis[i] = slackOf(i); room < 0 {
			m.basis[i], sign = excessOf(i), -1
		}
		m.weights[i], m.inverse[i*(n+1)] = sign*room, sign
		for b, c := range columns[:n-rows] {
			m.inverse[i*n+rows+b] = -sign * c.usage[i] * row.scale
		}
	}
}

func (m *master) costOf(variable int) float64 {
	if variable >= 0 {
		return m.columns[variable].cost
	}
	if i := (-1 - variable) / 2; variable == excessOf(i) {
		return m.rows[i].ceiling / m.rows[i].scale
	}
	return 0
}

// solve pivots until no reduced cost is below -tolerance, and returns the cost.
func (m *master) solve(tolerance float64) (cost float64) {
	// pivotsPerRow is far more than a solve takes, unless rounding errors make it cycle.
	const pivotsPerRow = 20
	for range pivotsPerRow * m.size {
		m.computeDuals()
		variable, found := m.chooseEntering(tolerance)
		if !found || !m.pivot(variable) {
			break
		}
	}
	for position, variable := range m.basis {
		cost += m.weights[position] * m.costOf(variable)
	}
	return cost
}

func (m *master) computeDuals() {
	clear(m.duals)
	for position, variable := range m.basis {
		if cost := m.costOf(variable); cost != 0 {
			for i, x := range m.inverse[position*m.size:][:m.size] {
				m.duals[i] += cost * x
			}
		}
	}
	*m.work += int64(2*m.size*m.size + 2*len(m.columns)*(len(m.rows)+4))
}

func (m *master) reducedCost(c *column) float64 {
	cost := c.cost - m.duals[len(m.rows)+c.block]
	for i, usage := range c.usage {
		cost -= m.duals[i] * m.rows[i].scale * usage
	}
	return cost
}

func (m *master) chooseEntering(tolerance float64) (variable int, found bool) {
	least := -tolerance
	consider := func(candidate int, reduced float64) {
		if reduced < least && !slices.Contains(m.basis, candidate) {
			variable, least, found = candidate, reduced, true
		}
	}
	for i := range m.rows {
		consider(slackOf(i), -m.duals[i])
		consider(excessOf(i), m.costOf(excessOf(i))+m.duals[i])
	}
	for j, c := range m.columns {
		consider(j, m.reducedCost(c))
	}
	return variable, found
}

// pivot brings a variable into the basis, and reports whether one could leave for it.
func (m *master) pivot(variable int) bool {
	const smallestPivot = 1e-10
	n, leaving, step := m.size, -1, math.Inf(1)
	for position := range n {
		x := m.timesColumn(m.inverse[position*n:][:n], variable)
		if m.entering[position] = x; x > smallestPivot && m.weights[position]/x < step {
			leaving, step = position, m.weights[position]/x
		}
	}
	if leaving < 0 {
		return false
	}
	pivotRow := m.inverse[leaving*n:][:n]
	for i := range pivotRow {
		pivotRow[i] /= m.entering[leaving]
	}
	for position, x := range m.entering {
		if position == leaving || x == 0 {
			continue
		}
		m.weights[position] = max(0, m.weights[position]-step*x)
		line := m.inverse[position*n:][:n]
		for i, y := range pivotRow {
			line[i] -= x * y
		}
	}
	m.basis[leaving], m.weights[leaving] = variable, step
	return true
}

// timesColumn returns the product of a row of the inverse and a variable's column.
func (m *master) timesColumn(line []float64, variable int) float64 {
	if variable < 0 {
		i := (-1 - variable) / 2
		if variable == excessOf(i) {
			return -line[i]
		}
		return line[i]
	}
	c := m.columns[variable]
	sum := line[len(m.rows)+c.block]
	for i, usage := range c.usage {
		sum += line[i] * m.rows[i].scale * usage
	}
	return sum
}

// add takes the columns whose reduced cost is below -tolerance, and reports whether there were any.
func (m *master) add(columns []*column, tolerance float64) bool {
	before := len(m.columns)
	for _, c := range columns {
		if m.reducedCost(c) < -2*tolerance {
			m.columns = append(m.columns, c)
		}
	}
	return len(m.columns) > before
}

// exceeds reports whether the solution exceeds a row that no plan may.
func (m *master) exceeds() bool {
	for i, row := range m.rows {
		if !row.soft && slices.Contains(m.basis, excessOf(i)) {
			return true
		}
	}
	return false
}

// prices writes the price of each row, which is from 0 to its ceiling.
func (m *master) prices(prices []float64) {
	for i, row := range m.rows {
		prices[i] = min(max(0, -m.duals[i]*row.scale), row.ceiling)
		if math.IsNaN(prices[i]) {
			prices[i] = 0
		}
	}
}

// weighted is a column with its weight in a solution.
type weighted struct {
	*column
	weight float64
}

// solution returns the columns of the basis.
func (m *master) solution() (mix []weighted) {
	for position, variable := range m.basis {
		if variable >= 0 {
			mix = append(mix, weighted{m.columns[variable], m.weights[position]})
		}
	}
	return mix
}
