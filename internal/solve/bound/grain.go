package bound

import "math"

// grainScale is the number of a grain's units in 1.
const grainScale = 1e6

// grain is the greatest common divisor of some numbers, in millionths. The zero
// value is that of no numbers.
type grain struct {
	units int64
	// broken says that some number is not a whole count of millionths.
	broken bool
}

func (g *grain) add(x float64) {
	if g.broken || x == 0 {
		return
	}
	scaled := math.Abs(x) * grainScale
	whole := math.Round(scaled)
	if whole > 1<<53 || math.Abs(scaled-whole) > 1e-15*whole {
		g.broken = true
		return
	}
	g.join(grain{units: int64(whole)})
}

func (g *grain) join(other grain) {
	g.broken = g.broken || other.broken
	for b := other.units; b != g.units; {
		if g.units == 0 {
			g.units = b
			return
		}
		g.units, b = b%g.units, g.units
	}
}

// times returns the grain of the products of g's numbers with other's.
func (g grain) times(other grain) (product grain) {
	if g == (grain{}) || other == (grain{}) {
		return product
	}
	product.broken = g.broken || other.broken
	product.add(float64(g.units) * float64(other.units) / (grainScale * grainScale))
	return product
}
