package dcop

import (
	"errors"
	"fmt"
	"strings"
)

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
