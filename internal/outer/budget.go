package outer

import (
	"context"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

const (
	// smallReplicas is the size up to which a solve may well end in a proof, and so get more of them.
	smallReplicas = 250
	// smallEffort is the least default effort: about half a second, as a single solve gets.
	smallEffort = 450
	// leastEffort is what a solve needs to prove a toy problem, however many solves there are.
	leastEffort = 20
	// closing is about the time for each replica that naming a plan and its failovers takes.
	closing = 600 * time.Nanosecond
)

// budget is a deadline, or else an effort. Loops hand parts of theirs to what they call.
type budget struct {
	deadline time.Time
	effort   int
	// byDefault says that this is the whole of an effort that the user left to berth.
	byDefault bool
}

func newBudget(started time.Time, options model.Options, replicas int) budget {
	b := budget{effort: options.Effort, byDefault: options.Effort == 0}
	if b.effort == 0 {
		b.effort = max(smallEffort, solve.DefaultEffort(replicas))
	}
	if options.Time > 0 {
		b.deadline = started.Add(options.Time - min(options.Time/3, closing*time.Duration(replicas)))
	}
	return b
}

func (b budget) timed() bool { return !b.deadline.IsZero() }

// part returns a share of the effort, or of the time that is left.
func (b budget) part(share float64) budget {
	b.byDefault = false
	b.effort = max(min(b.effort, leastEffort), int(share*float64(b.effort)))
	if now := time.Now(); b.timed() && b.deadline.After(now) {
		b.deadline = now.Add(time.Duration(share * float64(b.deadline.Sub(now))))
	}
	return b
}

// over reports whether the time is up, or ctx has ended.
func (b budget) over(ctx context.Context) bool {
	return ctx.Err() != nil || b.timed() && !time.Now().Before(b.deadline)
}

// start returns a context that ends at the deadline, and the effort to spend in it.
func (b budget) start(ctx context.Context) (_ context.Context, effort int, release context.CancelFunc) {
	if !b.timed() {
		return ctx, b.effort, func() {}
	}
	ctx, release = context.WithDeadline(ctx, b.deadline)
	return ctx, math.MaxInt32, release
}

// limit gives a solve's options the budget.
func (b budget) limit(options *model.Options) {
	if b.timed() {
		options.Time = max(time.Until(b.deadline), time.Nanosecond)
	} else if !b.byDefault {
		options.Effort = b.effort
	}
}
