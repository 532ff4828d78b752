package counts

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"time"
)

// clock measures a worker's progress in nanoseconds: real ones in a run with a deadline, and
// otherwise those that its work is reckoned to take, which are the same on every machine.
type clock struct {
	ctx context.Context
	// started is zero unless the run has a deadline.
	started time.Time
	work    int64
	// reading is the time as of a work of readAt.
	reading, readAt int64
}

// never is the time once the run has ended.
const never = math.MaxInt64 / 2

func (c *clock) now() int64 {
	const interval = 20_000 // the work between two looks at the real time, which cost about 50
	if c.work-c.readAt >= interval {
		c.read()
	}
	return c.reading + c.work - c.readAt
}

func (c *clock) read() int64 {
	switch c.readAt = c.work; {
	case c.ctx.Err() != nil:
		c.reading = never
	case c.started.IsZero():
		c.reading = c.work
	default:
		c.reading = int64(time.Since(c.started))
	}
	return c.reading
}

// part returns the time at which a share of what is left until some time will have passed.
func (c *clock) part(share float64, until int64) int64 {
	now := c.now()
	return min(until, now+int64(share*float64(until-now)))
}

// random draws from a generator without the cost of an interface.
type random struct{ source rand.PCG }

// below returns a number from 0 up to n.
func (r *random) below(n int) int {
	high, _ := bits.Mul64(r.source.Uint64(), uint64(n))
	return int(high)
}

// uniform returns a number from 0 up to 1.
func (r *random) uniform() float64 { return float64(r.source.Uint64()>>11) / (1 << 53) }

func (r *random) chance(p float64) bool { return r.uniform() < p }

// either is a fair coin, for a choice between two ways of which each suits some instances.
func (r *random) either() bool { return r.source.Uint64()&1 == 0 }

func pick[T any](r *random, items []T) T { return items[r.below(len(items))] }

// luby returns term i, from 1, of the sequence 1 1 2 1 1 2 4 and so on, which is within a
// logarithm of the best schedule of restarts (Luby, Sinclair and Zuckerman, 1993).
func luby(i int) int {
	for {
		half := 1 << (bits.Len(uint(i)) - 1)
		if i == 2*half-1 {
			return half
		}
		i -= half - 1
	}
}
