// Package numbered names the equal nodes that a count gives: STEM-1, STEM-2 and so on.
package numbered

import (
	"strconv"
	"strings"
)

// Name returns the name with a number, which counts from 1.
func Name(stem string, number int) string { return stem + "-" + strconv.Itoa(number) }

// Split is the inverse of Name. The number is 0 for a name that Name does not give.
func Split(name string) (stem string, number int) {
	dash := strings.LastIndexByte(name, '-')
	digits := name[dash+1:]
	if dash < 0 || digits == "" || digits[0] < '1' || digits[0] > '9' {
		return name, 0
	}
	number, err := strconv.Atoi(digits)
	if err != nil {
		return name, 0
	}
	return name[:dash], number
}
