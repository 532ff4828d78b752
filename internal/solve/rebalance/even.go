package rebalance

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Even returns an assignment with more even load, or nil if it finds none. It has no more
// cost, moves or peak than the task's, and no less headroom. Evenness is the sum, over resources,
// of the mean square of the share in use. It gives up early where few plans cost the same.
func Even(ctx context.Context, t Task) instance.Assignment {
	in := t.Instance
	if _, limited := in.Peak(t.Evaluation); !limited || len(in.Nodes) < 2 || in.Replicas() == 0 {
		return nil
	}
	headroom := in.Headroom(t.Assignment, t.Evaluation).Factor
	x := newSearcher(ctx, t, headroom)
	totals := make([]float64, x.resources)
	for cell, capacity := range in.Capacity {
		if !math.IsInf(capacity, 1) {
			totals[cell%x.resources] += capacity
		}
	}
	squares := func(node int32, l line) (sum float64) {
		for r, capacity := range x.capacity(node) {
			if use := l.fixed[r] + l.growing[r]; capacity > 0 && totals[r] > 0 {
				sum += use / capacity * use / totals[r]
			}
		}
		return sum
	}
	peaks := make([]float64, len(in.Nodes))
	for node := range int32(len(peaks)) {
		peaks[node] = x.peak(node, x.line(node))
	}
	helps := func(c *change) bool {
		const leastGain = 1e-6
		before := squares(c.from, x.line(c.from)) + squares(c.to, x.line(c.to))
		return squares(c.from, c.left)+squares(c.to, c.arrived) < before*(1-leastGain) &&
			max(x.peak(c.from, c.left), x.peak(c.to, c.arrived)) <= max(peaks[c.from], peaks[c.to])*(1+rounding) &&
			max(x.strain(c.from, c.left), x.strain(c.to, c.arrived)) <= (1+rounding)/headroom
	}
	// It stops after so many proposals in a row that fail: enough to draw each move of a small problem many times.
	const drawsPerMove, mostFailures = 12, 2000
	patience, changed := min(drawsPerMove*in.Replicas()*len(in.Nodes), mostFailures), false
	for c, failures := x.newChange(), 0; failures < patience && !x.spent(); failures++ {
		if x.propose(c, x.heavier(peaks), peaks) && helps(c) && x.tryFree(c) {
			x.s.Forget()
			peaks[c.from], peaks[c.to] = x.peak(c.from, c.left), x.peak(c.to, c.arrived)
			failures, changed = 0, true
		}
	}
	if !changed {
		return nil
	}
	return slices.Clone(x.s.Node)
}
