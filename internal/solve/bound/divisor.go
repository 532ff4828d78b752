package bound

import "math"

// millionths is the number of a divisor's units in 1.
const millionths = 1e6

// divisor is the greatest common divisor of some numbers. The zero value is that of no numbers.
type divisor struct {
	units int64
	// unknown says that some number is not a whole count of millionths.
	unknown bool
}

// value returns 0 if the divisor is unknown.
func (d divisor) value() float64 {
	if d.unknown {
		return 0
	}
	return float64(d.units) / millionths
}

func (d *divisor) add(x float64) {
	if d.unknown || x == 0 {
		return
	}
	scaled := math.Abs(x) * millionths
	whole := math.Round(scaled)
	d.unknown = whole > 1<<53 || math.Abs(scaled-whole) > 1e-15*whole
	if !d.unknown {
		d.join(divisor{units: int64(whole)})
	}
}

// join is Euclid's algorithm.
func (d *divisor) join(other divisor) {
	d.unknown = d.unknown || other.unknown
	for b := other.units; b != 0 && b != d.units; {
		d.units, b = b, d.units%b
	}
}

// times returns a divisor of the products of d's numbers with other's.
func (d divisor) times(other divisor) (product divisor) {
	if d == (divisor{}) || other == (divisor{}) {
		return product
	}
	product.unknown = d.unknown || other.unknown
	product.add(float64(d.units) * float64(other.units) / (millionths * millionths))
	return product
}
