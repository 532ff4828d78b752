package aggregate

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
)

// roundingError is the relative error that is put down to writing decimal amounts in binary.
const roundingError = 1e-12

// normalise restates each resource in units of its largest node. Capacities shrink to what
// replicas can use of them, and demands are rounded down to a binary fraction in which every sum
// of them is exact, so that a load does not drift as replicas come and go. No plan is lost.
func (m *Model) normalise() {
	for r := range m.Resources {
		total, grain := m.totalAndGrain(r)
		largest := 0.0
		for k := range m.Kinds {
			capacity := &m.Kinds[k].Capacity[r]
			*capacity = min(*capacity, total) * (1 + instance.Tolerance)
			if grain > 0 {
				*capacity = grain * math.Floor(*capacity/grain*(1+2*roundingError))
			}
			largest = max(largest, *capacity)
		}
		if largest == 0 {
			continue
		}
		for k := range m.Kinds {
			kind := &m.Kinds[k]
			kind.Capacity[r] *= (1 + 4*roundingError) / largest
			m.Pools[kind.Pool].Capacity[r] += kind.Capacity[r] * float64(len(kind.Nodes))
		}
		const mantissaBits = 52
		_, exponent := math.Frexp(total / largest)
		unit := math.Ldexp(1, exponent-mantissaBits)
		for cell := r; cell < len(m.demands); cell += m.Resources {
			m.demands[cell] = unit * math.Floor(m.demands[cell]/largest/unit)
			o := &m.Operators[cell/m.operatorStride]
			o.Size = max(o.Size, m.demands[cell])
		}
	}
}

// totalAndGrain returns the most that all replicas can demand of a resource, and an amount of
// which each demand is a whole multiple, or 0.
func (m *Model) totalAndGrain(r int) (total, grain float64) {
	for op := range m.Operators {
		most := 0.0
		for cell := op*m.operatorStride + r; cell < (op+1)*m.operatorStride; cell += m.Resources {
			most = max(most, m.demands[cell])
			grain = commonDivisor(grain, m.demands[cell])
		}
		total += most * float64(m.Operators[op].Replicas)
	}
	for cell := r; cell < len(m.demands) && grain > 0; cell += m.Resources {
		if multiple := m.demands[cell] / grain; math.Abs(multiple-math.Round(multiple)) > roundingError*multiple {
			return total, 0
		}
	}
	return total, grain
}

// commonDivisor is Euclid's algorithm on amounts that may carry rounding errors.
func commonDivisor(a, b float64) float64 {
	const negligible = 1e-9
	largest := max(a, b)
	for b > negligible*largest {
		a, b = b, math.Abs(math.Remainder(a, b))
	}
	if a == 0 {
		return 0
	}
	return largest / math.Round(largest/a)
}
