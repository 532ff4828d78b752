package topology

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// blanks are the ways to write that there is no entry.
var blanks = []string{"", "-", "--", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", `\n`}

// millisIn gives the ms in each unit of time.
var millisIn = map[string]float64{
	"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "μs": 1e-3, "usec": 1e-3, "microseconds": 1e-3,
	"ms": 1, "msec": 1, "milliseconds": 1, "s": 1e3, "sec": 1e3, "seconds": 1e3,
}

// These are compiled on first use, not whenever the program starts.
var (
	// grouped matches digits in threes, where the mark could also be a decimal one.
	grouped   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[1-9]\d{0,2}([ ']\d{3})*([.,]\d{3})*$`) })
	cellParts = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([$€£]?) ?(\+?[\d.,][\d.,' ]*?(?:e[-+]?\d+)?) ?([$€£]|\pL*)$`)
	})
)

// startsAsFigure reports whether a cell is meant as a figure, even if it is a faulty one.
func startsAsFigure(cell string) bool {
	cell = strings.TrimLeft(cell, "$€£+-<>~., ")
	return cell != "" && '0' <= cell[0] && cell[0] <= '9'
}

// decimalMark returns "." or ",", whichever some cell uses where it cannot part
// thousands; "" if none does.
func decimalMark(cells []string) string {
	for _, cell := range cells {
		parts := cellParts().FindStringSubmatch(fold(cell))
		if parts == nil {
			continue
		}
		digits := parts[2]
		if i := strings.LastIndexAny(digits, ".,"); i >= 0 && (!grouped().MatchString(digits) || strings.Contains(digits, ".") && strings.Contains(digits, ",")) {
			return digits[i : i+1]
		}
	}
	return ""
}

// notation says how a table writes its figures.
type notation struct {
	// mark is the decimal mark; "" if the table does not show which.
	mark string
	// semicolons says that cells are parted as where a point groups thousands.
	semicolons bool
	// unit is the ms in a bare number; 0 in a table of prices.
	unit float64
}

func (n notation) parse(cell string) (figure, error) {
	cell = fold(cell)
	if slices.Contains(blanks, cell) {
		return figure{}, nil
	}
	parts := cellParts().FindStringSubmatch(cell)
	if parts == nil {
		return figure{}, errors.New("is not a number from 0 up; leave a missing entry blank")
	}
	digits, sign, scale := parts[2], parts[1]+parts[3], n.unit
	switch {
	case n.unit == 0 && slices.Contains([]string{"", "$", "€", "£", "usd", "eur"}, sign):
		scale = 1
	case n.unit == 0:
		return figure{}, errors.New("is not a price")
	case sign != "":
		scale = millisIn[sign]
		if scale == 0 {
			return figure{}, errors.New("is not a latency; give a table of prices with --prices")
		}
	}
	mark := n.mark
	if mark == "" {
		if strings.Contains(digits, ",") || n.semicolons && strings.Contains(digits, ".") {
			return figure{}, errors.New("may have a decimal mark or thousands; choose with --decimal point or --decimal comma")
		}
		mark = "."
	}
	whole, fraction, _ := strings.Cut(digits, mark)
	if strings.ContainsAny(whole, ".,' ") {
		if !grouped().MatchString(whole) {
			return figure{}, errors.New("does not have the decimal mark " + strconv.Quote(mark) + " of the table's other numbers")
		}
		whole = strings.NewReplacer(".", "", ",", "", "'", "", " ", "").Replace(whole)
	}
	if fraction != "" {
		whole += "." + fraction
	}
	value, err := strconv.ParseFloat(whole, 64)
	if err != nil || math.IsInf(value*scale, 0) {
		return figure{}, errors.New("is not a number")
	}
	return known(value * scale), nil
}
