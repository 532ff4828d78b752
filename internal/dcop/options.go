package dcop

import (
	"errors"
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
	Approximate   = model.ApproximateDPOP
)

// ParseVariant reads a variant's name in any letter case. The ending "-dpop"
// may be left out, and an empty name is Auto.
func ParseVariant(name string) (Variant, error) {
	short := func(s string) string { return strings.TrimRight(strings.TrimSuffix(s, "dpop"), "-_") }
	if name == "" {
		return Auto, nil
	}
	for _, v := range []Variant{Auto, Plain, Hard, MemoryBounded, Approximate} {
		if short(strings.ToLower(name)) == short(string(v)) {
			return v, nil
		}
	}
	return "", fmt.Errorf("unknown variant %q; choose auto, dpop, h-dpop, mb-dpop or a-dpop", name)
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

// TooLargeError refuses a job, with what it would need. Memory or Work is 0 if
// it is within its limit.
type TooLargeError struct {
	Variant Variant
	// Memory is in bytes.
	Memory      float64
	MemoryLimit int64
	// Work is in cells of joins.
	Work, WorkLimit float64
	// AtLeast says that counting stopped early.
	AtLeast bool
	// BoundedWork, unless 0, is the work of MB-DPOP within MemoryLimit.
	BoundedWork float64
}

func (e *TooLargeError) Error() string {
	var needs []string
	atLeast := ""
	if e.AtLeast || e.Memory >= manyCells {
		atLeast = "at least "
	}
	if e.Memory > 0 {
		need := atLeast + formatBytes(e.Memory) + " of memory"
		if e.MemoryLimit > 0 {
			need += " (the limit is " + formatBytes(float64(e.MemoryLimit)) + ")"
		}
		needs = append(needs, need)
	}
	if e.Work > 0 {
		needs = append(needs, fmt.Sprintf("%s%.3g cells of work (the limit is %.3g)", atLeast, e.Work, e.WorkLimit))
	}
	message := string(e.Variant) + " would need " + strings.Join(needs, " and ")
	if e.BoundedWork > 0 {
		message += fmt.Sprintf("; within that memory, %s would need %.3g cells of work", MemoryBounded, e.BoundedWork)
		if e.Work == 0 {
			message += fmt.Sprintf(" (the limit is %.3g)", e.WorkLimit)
		}
	}
	return message
}

// OutOfReach reports whether no machine's limits would do.
func (e *TooLargeError) OutOfReach() bool { return max(e.Memory, e.Work) >= hopelessWork }

// Advise adds, to a refusal by Solve, the flags that could help. It returns any
// other error as it is.
func Advise(err error) error {
	large, ok := errors.AsType[*TooLargeError](err)
	if !ok {
		return err
	}
	if large.OutOfReach() {
		return fmt.Errorf("%w; try --variant %s for a result with a proved gap", err, Approximate)
	}
	flags := "--memory or --work"
	if large.Memory == 0 || large.Work > 0 && large.BoundedWork > 0 {
		flags = "--work"
	} else if large.Work == 0 && large.BoundedWork == 0 {
		flags = "--memory"
	}
	return fmt.Errorf("%w; raise %s, or try --variant %s for a result with a proved gap", err, flags, Approximate)
}

func formatBytes(n float64) string {
	scaled := n
	for _, unit := range []string{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"} {
		if scaled < 1024 {
			return fmt.Sprintf("%.4g %s", scaled, unit)
		}
		scaled /= 1024
	}
	return fmt.Sprintf("%.3g bytes", n)
}
