// Package amount writes numbers in messages as a person would type them in a problem.
package amount

import (
	"math"
	"strconv"
)

// Number writes x to ten significant digits, or all of its whole part. It uses an exponent
// only for what would take a long run of zeros.
func Number(x float64) string {
	switch magnitude := math.Abs(x); {
	case magnitude == 0:
		return "0" // never -0
	case magnitude >= 1e9 && magnitude < 1e18:
		return strconv.FormatFloat(x, 'f', 0, 64)
	default:
		return strconv.FormatFloat(x, 'g', 10, 64)
	}
}

// Text writes an amount of a resource: with the suffix Gi or Mi if it is a whole number of
// those, and otherwise as Number does.
func Text(x float64) string {
	switch {
	case x < 1<<20 || x >= 1<<53:
		return Number(x)
	case math.Mod(x, 1<<30) == 0:
		return Number(x/(1<<30)) + "Gi"
	case math.Mod(x, 1<<20) == 0:
		return Number(x/(1<<20)) + "Mi"
	}
	return Number(x)
}
