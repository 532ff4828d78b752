package qap

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/solve/kernel"
)

// problem is an instance of the problem that the package comment states. The matrices are n by n, by rows.
// Flow and distance are finite with a zero diagonal; linear is +Inf where an item may not go.
type problem struct {
	n                      int
	flow, distance, linear []float64

	// The search reads float32 copies, with rows padded to width and scaled by
	// powers of two so that nothing overflows. Small integers stay exact.
	width  int
	scale  float64 // a table's unit, in cost
	terms  []term
	base   []float32 // linear, less each row's least
	joint  []float32 // twice the symmetric flow; NaN between equivalent items, whose swap is idle
	kind   []int32   // the first of each item's equivalent items
	active int       // the items from here on are all equivalent items

	symmetries [][]int32 // see findSymmetries
}

// term is one product in the cost over unordered pairs: that of the symmetric
// parts of flow and distance or, if neither vanishes, of the antisymmetric ones.
type term struct{ flow, distance []float32 }

var never = float32(math.NaN())

func newProblem(n int, flow, distance, linear []float64) *problem {
	p := &problem{n: n, flow: flow, distance: distance, linear: linear, width: kernel.Padded(n)}
	distanceUnit := magnitude(distance)
	p.scale = max(magnitude(flow)*distanceUnit, magnitude(linear))
	for _, sign := range []float64{1, -1} {
		f, anyFlow := p.fold(flow, sign, p.scale/distanceUnit)
		d, anyDistance := p.fold(distance, sign, 2*distanceUnit)
		if sign > 0 || anyFlow && anyDistance {
			p.terms = append(p.terms, term{f, d})
		}
	}
	p.base = make([]float32, n*p.width)
	for i := range n {
		row := linear[i*n:][:n]
		least := min(slices.Min(row), math.MaxFloat64)
		for k, c := range row {
			p.base[i*p.width+k] = float32((c - least) / p.scale)
		}
	}
	p.findEquivalents()
	p.symmetries = p.findSymmetries()
	return p
}

// magnitude is a power of two near the largest finite value.
func magnitude(values []float64) float64 {
	top := 0x1p-400
	for _, v := range values {
		if !math.IsInf(v, 0) {
			top = max(top, math.Abs(v))
		}
	}
	return math.Ldexp(1, math.Ilogb(top))
}

// fold returns (m + sign * its transpose) / unit, and whether any of it is not 0.
func (p *problem) fold(m []float64, sign, unit float64) (folded []float32, nonzero bool) {
	folded = make([]float32, p.n*p.width)
	for i := range p.n {
		for j := range p.n {
			v := m[i*p.n+j] + sign*m[j*p.n+i]
			folded[i*p.width+j] = float32(v / unit)
			nonzero = nonzero || v != 0
		}
	}
	return folded, nonzero
}

// findEquivalents groups the items that can trade places at no cost, such as replicas
// and the fillers of empty nodes. Their swaps would swamp the search.
func (p *problem) findEquivalents() {
	n := p.n
	p.kind = make([]int32, n)
	for i := range n {
		p.kind[i] = int32(i)
		for j := range i {
			if p.kind[j] == int32(j) && p.equivalent(i, j) {
				p.kind[i] = int32(j)
				break
			}
		}
	}
	p.joint = make([]float32, n*p.width)
	for i := range n {
		for j := range n {
			p.joint[i*p.width+j] = 2 * p.terms[0].flow[i*p.width+j]
			if p.kind[i] == p.kind[j] {
				p.joint[i*p.width+j] = never
			}
		}
		if p.kind[i] != p.kind[n-1] {
			p.active = i + 1
		}
	}
}

func (p *problem) hasEquivalents() bool {
	for i, kind := range p.kind {
		if kind != int32(i) {
			return true
		}
	}
	return false
}

func (p *problem) equivalent(i, j int) bool {
	n, f := p.n, p.flow
	for k := range n {
		if k != i && k != j && (f[i*n+k] != f[j*n+k] || f[k*n+i] != f[k*n+j]) {
			return false
		}
	}
	return f[i*n+j] == f[j*n+i] && slices.Equal(p.linear[i*n:][:n], p.linear[j*n:][:n])
}

func (p *problem) allowed(item int, node int32) bool {
	return !math.IsInf(p.linear[item*p.n+int(node)], 1)
}

// cost evaluates a permutation in full precision.
func (p *problem) cost(at []int32) float64 {
	sum := 0.0
	for i, k := range at {
		distance := p.distance[int(k)*p.n:][:p.n]
		row := p.linear[i*p.n+int(k)]
		for j, f := range p.flow[i*p.n:][:len(at)] {
			row += f * distance[at[j]]
		}
		sum += row
	}
	return sum
}
