package outer

import (
	"context"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

const (
	// Up to toyReplicas a short solve most often ends in a proof, and up to smallReplicas a longer one may.
	toyReplicas, smallReplicas = 16, 250
	// smallEffort is the least default effort of a single solve: about half a second.
	smallEffort = 450
	// The loops of one plan get so many times a single solve's default effort, and those of a frontier.
	planSolves, frontierSolves = 2, 7
	// closing is about the time for each replica that naming a plan and its failovers takes.
	closing = 600 * time.Nanosecond
)

// budget ends at a deadline, or else when so much effort has been spent. Loops hand parts of
// theirs to what they call, and what a part leaves is theirs again.
type budget struct {
	// last is the deadline of the whole, of which this may be a part.
	deadline, last time.Time
	end            int
	// spent is shared by a budget and its parts. It counts work and not time, so that a result can be reproduced.
	spent *int
	// byDefault says that this is the whole of an effort that the user left to berth.
	byDefault bool
}

// newBudget gives the options' time or effort, or else the default effort of some solves.
func newBudget(started time.Time, options model.Options, replicas, solves int) budget {
	b := budget{end: options.Effort, spent: new(0), byDefault: options.Effort == 0}
	if b.byDefault {
		b.end = solves * max(smallEffort, solve.DefaultEffort(replicas))
	}
	if options.Time > 0 {
		b.deadline = started.Add(options.Time - min(options.Time/3, closing*time.Duration(replicas)))
		b.last = b.deadline
	}
	return b
}

func (b budget) timed() bool { return !b.deadline.IsZero() }

// effort returns what is left, and at least 1.
func (b budget) effort() int { return max(1, b.end-*b.spent) }

func (b budget) charge(effort int) { *b.spent += effort }

// part returns a share of what is left.
func (b budget) part(share float64) budget {
	b.byDefault = false
	if b.timed() {
		b.deadline = b.deadline.Add(-time.Duration((1 - share) * float64(max(0, time.Until(b.deadline)))))
	} else {
		b.end = min(b.end, *b.spent+int(math.Ceil(share*float64(b.effort()))))
	}
	return b
}

// setUp is about the time for each replica that a solve takes before it heeds a deadline, or has a plan.
const setUp = 15 * time.Microsecond

// fitsSolve reports whether the whole has time left for a solve of some replicas.
func (b budget) fitsSolve(replicas int) bool {
	return !b.timed() || time.Until(b.last) > setUp*time.Duration(replicas)
}

// forFirstPlan returns a budget with the time that a first plan of some replicas takes, as far as the whole allows.
func (b budget) forFirstPlan(replicas int) budget {
	if b.timed() {
		b.deadline = time.Now().Add(max(time.Until(b.deadline), min(setUp*time.Duration(replicas), time.Until(b.last))))
	}
	return b
}

// late reports whether the time is up, or ctx has ended.
func (b budget) late(ctx context.Context) bool {
	return ctx.Err() != nil || b.timed() && !time.Now().Before(b.deadline)
}

// over is late, but also true once the effort is spent.
func (b budget) over(ctx context.Context) bool { return b.late(ctx) || !b.timed() && *b.spent >= b.end }

// start returns a context that ends at the deadline, and the effort to spend in it.
func (b budget) start(ctx context.Context) (_ context.Context, effort int, release context.CancelFunc) {
	if !b.timed() {
		return ctx, b.effort(), func() {}
	}
	ctx, release = context.WithDeadline(ctx, b.deadline)
	return ctx, math.MaxInt32, release
}

// limit gives a solve's options the budget.
func (b budget) limit(options *model.Options) {
	if b.timed() {
		options.Time = max(time.Until(b.deadline), time.Nanosecond)
	} else if !b.byDefault {
		options.Effort = b.effort()
	}
}
