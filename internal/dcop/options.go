package dcop

import (
	"fmt"
	"strings"

	"github.com/berth-placement/berth/model"
)

// Variant names a form of DPOP.
type Variant = model.Variant

// The variants, by shorter names.
const (
	Auto          = model.AutoDPOP
	Plain         = model.PlainDPOP
	Hard          = model.HardDPOP
	MemoryBounded = model.BoundedDPOP
	Open          = model.OpenDPOP
	Approximate   = model.ApproximateDPOP
)

// ParseVariant reads a variant's name in any letter case. The ending "-dpop"
// may be left out, and an empty name is Auto.
func ParseVariant(name string) (Variant, error) {
	short := func(s string) string { return strings.TrimRight(strings.TrimSuffix(s, "dpop"), "-_") }
	if name == "" {
		return Auto, nil
	}
	for _, v := range []Variant{Auto, Plain, Hard, MemoryBounded, Open, Approximate} {
		if short(strings.ToLower(name)) == short(string(v)) {
			return v, nil
		}
	}
	return "", fmt.Errorf("unknown variant %q; choose auto, dpop, h-dpop, mb-dpop, o-dpop or a-dpop", name)
}

const (
	// DefaultMemory is in bytes.
	DefaultMemory = 2 << 30
	// DefaultWork is in cells of joins: a minute or two of one core.
	DefaultWork = 1e11
)

// Options steer Solve. The zero value asks for the defaults.
type Options struct {
	Variant Variant
	// Memory bounds the messages held at one time, in bytes.
	Memory int64
	// Work bounds the cells of all joins.
	Work float64
	// Threads is the number of cores to use; all if 0. It changes no result.
	Threads int
	Order   OrderOptions
}

// OptionsOf returns what a user's options ask of DPOP.
func OptionsOf(o model.Options) Options {
	return Options{Variant: o.Variant, Memory: o.Memory, Work: o.Work, Threads: o.Threads}
}
