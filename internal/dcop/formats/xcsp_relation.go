package formats

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/dcop"
)

// cost reads a cost, or the negative of a utility.
func (r *xcspReader) cost(word string) (dcop.Cost, error) {
	word = strings.TrimSpace(word)
	sign := dcop.Cost(1)
	if r.Maximize {
		sign = -1
	}
	if whole, err := strconv.ParseInt(word, 10, 61); err == nil && r.decimals == 0 {
		return sign * dcop.Cost(whole), nil
	}
	amount, err := strconv.ParseFloat(word, 64)
	units := float64(sign) * amount * math.Pow10(r.decimals)
	switch {
	case err != nil || math.IsNaN(amount):
		return 0, fmt.Errorf("%.40q is neither a number nor infinity", word)
	case math.IsInf(amount, int(sign)):
		return dcop.Forbidden, nil
	case math.IsInf(amount, 0):
		return 0, fmt.Errorf("%s would be an endless gain; check the attribute maximize", word)
	case math.Abs(units) > 1<<53:
		return 0, dcop.ErrOverflow
	case r.decimals == 0 && units != math.Round(units):
		return 0, fmt.Errorf("write %.40q with a decimal point", word)
	}
	return dcop.Cost(math.Round(units)), nil
}

// costsOf returns the cost of a relation's tuples until a prefix sets another,
// and that of the tuples that it leaves out.
func (r *xcspReader) costsOf(e element) (listed, otherwise dcop.Cost, err error) {
	switch strings.ToLower(e.Semantics) {
	case "supports":
		return 0, dcop.Forbidden, nil
	case "conflicts":
		return dcop.Forbidden, 0, nil
	case "soft":
		otherwise, err = r.cost(e.Default)
		if e.Default == "" {
			return 0, 0, nil
		}
		return 0, otherwise, err
	}
	return 0, 0, fmt.Errorf("semantics must be supports, conflicts or soft, not %.40q", e.Semantics)
}

// table reads tuples between bars. They hold values, not indices, and a cost
// before a colon holds for the tuples after it too. As relations are shared, a
// tuple outside the domains is no fault.
func (r *xcspReader) table(e element, scope dcop.Scope) (*dcop.Table, error) {
	line := e.line
	fault := func(err error) error { return r.file.Errorf(line, "relation %.40q: %v", e.Name, err) }
	cost, otherwise, err := r.costsOf(e)
	if err != nil {
		return nil, fault(err)
	}
	listing, err := dcop.NewListing(scope, otherwise)
	if err != nil {
		return nil, fault(err)
	}
	priced, tuple, next := !strings.EqualFold(e.Semantics, "soft"), make([]int, len(scope)), e.line
	for row := range strings.SplitSeq(e.Text, "|") {
		line = next + strings.Count(strings.TrimSuffix(row, strings.TrimLeft(row, " \t\n")), "\n")
		next += strings.Count(row, "\n")
		if prefix, rest, ok := strings.Cut(row, ":"); ok {
			if cost, err = r.cost(prefix); err != nil {
				return nil, fault(err)
			}
			row, priced = rest, true
		} else if strings.TrimSpace(row) == "" {
			continue
		}
		if !priced {
			return nil, fault(fmt.Errorf("the tuple %.40q has no cost before it", strings.TrimSpace(row)))
		}
		if inside, err := r.indices(tuple, scope, strings.Fields(row)); err != nil {
			return nil, fault(err)
		} else if inside {
			listing.Set(tuple, cost)
		}
	}
	return listing.Table(), nil
}

// indices fills tuple, and reports whether each value is in its domain.
func (r *xcspReader) indices(tuple []int, scope dcop.Scope, words []string) (bool, error) {
	if len(words) != len(scope) {
		return false, fmt.Errorf("a tuple has %d values, but a constraint gives it %d variables", len(words), len(scope))
	}
	inside := true
	for i, word := range words {
		value, err := strconv.Atoi(word)
		if err != nil {
			return false, fmt.Errorf("the value %.40q is not a whole number", word)
		}
		index, found := slices.BinarySearch(r.values[scope[i].ID], value)
		tuple[i], inside = index, inside && found
	}
	return inside, nil
}
