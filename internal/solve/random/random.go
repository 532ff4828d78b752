// Package random places replicas at random within every limit, whatever that costs. It draws a node for
// each replica, and then anneals the excess over the limits down to 0, mostly by moving replicas that have
// a part in a broken limit. It is the baseline of other solvers, and the source of their random moves.
package random

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
)

// Support is the whole model, since every move is judged by package state.
var Support = instance.Support{Exact: instance.Core | instance.Terms}

// Solve is a solve.Method. It offers the first feasible plan that it meets.
func Solve(ctx context.Context, run *solve.Run) error {
	w := NewWalk(run.Instance, run.Random(0))
	w.Scatter()
	w.Repair(ctx, RepairWork(run))
	run.Offer(w.Node)
	return nil
}

// RepairWork returns how much work a run allows Repair.
func RepairWork(run *solve.Run) int64 {
	if run.Timed() {
		return 1 << 60
	}
	return int64(min(run.Options.Effort, 1<<40)) * WorkPerEffort
}

// Scatter places every replica, in random order.
func (w *Walk) Scatter() {
	for _, replica := range w.Random.Perm(w.In.Replicas()) {
		w.Place(int32(replica))
	}
	w.Forget()
}

// Place puts a replica that is not running on a random node with room, or on a
// full one if a few tries find no other.
func (w *Walk) Place(replica int32) {
	const tries = 64
	op, node := w.In.Operator(replica), none
	for try := 0; try < tries && len(op.Domain.Nodes) > 0; try++ {
		if node = w.pick(op.Domain.Nodes); w.Overload(replica, op, node) == 0 {
			break
		}
	}
	w.Set(replica, node)
}

// Repair moves the replicas that break limits until none does, or until it has
// done some work or ctx ends. It looks only at the excess over the limits, and
// lets that rise a little so as to leave dead ends.
func (w *Walk) Repair(ctx context.Context, work int64) {
	// Problems differ in what they need, so it cools again and again, each time
	// from another peak temperature.
	peaks, period := [...]float64{0.05, 0.2, 0.8}, 256+64*w.In.Replicas()
	w.Forget()
	_, excess := w.Score()
	for step, limit := 0, w.Work+work; excess > 0 && w.Work < limit; step++ {
		if step%256 == 0 && ctx.Err() != nil {
			return
		}
		if step%4 == 0 {
			w.Move(int32(w.Random.IntN(w.In.Replicas())))
		} else {
			w.Move(w.Culprit())
		}
		peak, left := peaks[step/period%len(peaks)], 1-float64(step%period)/float64(period)
		if _, after := w.Score(); after > excess+peak*left*left*w.Random.ExpFloat64() {
			w.Rollback(0)
		}
		w.Forget()
		_, excess = w.Score()
	}
}
