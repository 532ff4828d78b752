package kube

import (
	"math"
	"slices"
)

// This file is a model of the scheduler's filters: whether it would bind a pod to a node,
// given where the other pods are.

// moveTo gives a pod another host, or none, and keeps the room on nodes and the counts
// of relations up to date.
func (p *pod) moveTo(host *node) {
	p.occupy(-1)
	p.host = host
	p.occupy(+1)
}

func (p *pod) occupy(sign int) {
	if p.host == nil {
		return
	}
	p.host.take(p, sign)
	for _, r := range p.carries {
		r.count(r.ownersIn, p, sign)
	}
	for _, r := range p.selectedBy {
		r.count(r.selectedIn, p, sign)
	}
}

// take uses up the resources of so many such pods.
func (n *node) take(p *pod, count int) {
	for _, r := range p.requests {
		if r.resource < len(n.free) {
			n.free[r.resource] -= int64(count) * r.amount
		}
	}
}

// hasRoom reports whether a node has the resources for one more such pod.
func (n *node) hasRoom(p *pod) bool {
	for _, r := range p.requests {
		if r.resource >= len(n.free) || n.free[r.resource] < r.amount {
			return false
		}
	}
	return true
}

// accepts returns the test of whether the scheduler would bind a pod, which has no host,
// to one of its eligible nodes. The test holds until a pod moves.
func accepts(p *pod) func(*node) bool {
	var tests []func(*node) bool
	for _, r := range p.carries {
		if !r.soft {
			tests = append(tests, r.test(p))
		}
	}
	for _, r := range p.selectedBy {
		if !r.soft && r.kind == repels {
			tests = append(tests, func(n *node) bool { return r.at(r.ownersIn, n) == 0 })
		}
	}
	return func(n *node) bool {
		return n.hasRoom(p) && !slices.ContainsFunc(tests, func(test func(*node) bool) bool { return !test(n) })
	}
}

// test returns the condition that a hard relation puts on the node of one of its owners.
func (r *relation) test(owner *pod) func(*node) bool {
	switch r.kind {
	case repels:
		return func(n *node) bool { return r.at(r.selectedIn, n) == 0 }
	case attracts:
		first := len(r.selectedIn) == 0 && r.selects(owner) // of pods that attract each other
		return func(n *node) bool { return r.covers(n) && (first || r.at(r.selectedIn, n) > 0) }
	}
	// Only the domain that receives the pod is tested, however uneven the others are.
	most := r.least() + r.skew
	if r.selects(owner) {
		most--
	}
	return func(n *node) bool { return r.covers(n) && r.at(r.selectedIn, n) <= most }
}

// least returns the count against which the scheduler measures a spread's skew.
func (r *relation) least() int {
	domains := len(r.scope.by(r.label))
	if len(r.selectedIn) < domains || domains < r.minDomains || domains == 0 {
		return 0
	}
	least := math.MaxInt
	for _, count := range r.selectedIn {
		least = min(least, count)
	}
	return least
}

// placeGreedily gives hosts to as many of some pods as the scheduler's filters allow,
// taking them in order, and returns the rest. Each goes to the node of least rank.
func (c *cluster) placeGreedily(pods []*pod, by ranking) (left []*pod) {
	for { // a pod may become placeable by another that it is attracted to
		left = nil
		for _, p := range pods {
			accepted, rankOf := accepts(p), by(p)
			var best *node
			var least rank
			for _, n := range c.eligible(p).nodes {
				if !accepted(n) {
					continue
				}
				if r := rankOf(n); best == nil || slices.Compare(r[:], least[:]) < 0 {
					best, least = n, r
				}
			}
			if p.moveTo(best); best == nil {
				left = append(left, p)
			}
		}
		if len(left) == len(pods) {
			return left
		}
		pods = left
	}
}
