package factor

import (
	"fmt"
	"math"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/model"
)

// Scale is the number of integer cost units in an amount of 1. It is a power of ten, so
// that amounts as people type them are whole units.
type Scale float64

// Millionths is the scale of a ledger and of a WCSP file.
const Millionths Scale = 1e6

// ScaleFor returns the finest scale at which a positive amount is at most so many units.
func ScaleFor(amount, units float64) Scale {
	const finest = 300 // a float64 holds powers of ten up to 308
	return Scale(math.Pow10(min(int(math.Floor(math.Log10(units)-math.Log10(amount))), finest)))
}

// Amount converts from integer units.
func (s Scale) Amount(c dcop.Cost) float64 { return float64(c) / float64(s) }

// Units rounds an amount to integer units, and reports whether it is in range.
func (s Scale) Units(amount float64) (dcop.Cost, bool) {
	if units := math.Round(amount * float64(s)); math.Abs(units) < float64(dcop.Limit) {
		return dcop.Cost(units), true
	}
	return 0, false
}

// ErrOverflow refuses amounts whose sums could pass the range of a dcop.Cost.
var ErrOverflow = &model.InputError{Cause: fmt.Sprintf(
	"the values and costs are too large to be added exactly in units of 10^-6 (about %.2g in all); divide them by a common factor",
	Millionths.Amount(dcop.Limit))}

// Rounding records what a Scale has done to some amounts.
type Rounding struct {
	// Largest is the greatest magnitude among them.
	Largest float64
	// Error is the most by which one has changed, and Amount is that one.
	Error, Amount float64
	// Negative says that one of them is a gain.
	Negative bool
}

// Note records an amount that is rounded to a scale.
func (r *Rounding) Note(amount float64, s Scale) {
	const floatError = 4e-16 // of an amount that was typed, multiplied once or twice, and scaled
	units := amount * float64(s)
	own := Rounding{Largest: math.Abs(amount), Amount: amount, Negative: amount < 0}
	if change := math.Abs(units - math.Round(units)); change > floatError*math.Abs(units) {
		own.Error = change / float64(s)
	}
	r.add(own)
}

func (r *Rounding) add(other Rounding) {
	r.Largest = max(r.Largest, other.Largest)
	r.Negative = r.Negative || other.Negative
	if other.Error > r.Error {
		r.Error, r.Amount = other.Error, other.Amount
	}
}

// negligible is the share of the largest amount by which rounding may change another. It
// lets a third be rounded to millionths beside any amount of half a cent or more.
const negligible = 1e-4

// Check returns a *model.InputError if rounding is not negligible beside an amount.
func (r *Rounding) Check(beside float64) error {
	if beside == 0 || r.Error <= negligible*beside {
		return nil
	}
	return &model.InputError{Cause: fmt.Sprintf(
		"the amount %.6g is too small to be counted in whole units, and rounding it could change the result; "+
			"multiply all values and costs by a common factor, such as %.0e", math.Abs(r.Amount), float64(ScaleFor(beside, 100)))}
}
