// Package generate makes synthetic problems. The same parameters always give
// the same problem.
package generate

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/berth-placement/berth/model"
)

// random draws the figures of a problem.
type random struct{ *rand.Rand }

func newRandom(seed uint64) random { return random{rand.New(rand.NewPCG(seed, 0))} }

// between returns a whole number from low to high, both included.
func (r random) between(low, high int) int { return low + r.IntN(high-low+1) }

// amount returns a number from low to high, in hundredths.
func (r random) amount(low, high float64) float64 { return hundredths(low + r.Float64()*(high-low)) }

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }

// checkRange refuses a parameter that is not from low to high.
func checkRange[T int | float64](name string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return &model.InputError{Cause: fmt.Sprintf("%s must be from %v to %v, not %v", name, low, high, value)}
}
