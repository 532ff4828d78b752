// Package suggest finds the name that a user probably meant.
package suggest

import (
	"fmt"
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxLength keeps the quadratic edit distance cheap; longer names get no hint.
const maxLength = 256

// Hint returns `; did you mean "x"?` for the known name nearest to name, or ""
// if none is near. The order of known does not matter.
func Hint(name string, known iter.Seq[string]) string {
	if len(name) > maxLength {
		return ""
	}
	name = strings.ToLower(name)
	best, bestDistance := "", max(2, len(name)/2)+1
	for candidate := range known {
		if len(candidate) > maxLength {
			continue
		}
		d := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if d < bestDistance || d == bestDistance && candidate < best {
			best, bestDistance = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
