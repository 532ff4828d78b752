package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Choice is a decision to branch on, in a fine relaxation. It puts a replica on a node or,
// with a Node of None, stops its operator. With a Replica of None, it pays a node's fixed cost.
type Choice struct {
	Replica, Node int32
	// Reject makes it the choice to reject the replica's whole query.
	Reject bool
}

// Take removes the options that disagree with a choice. Propagate must follow.
func (r *Relaxation) Take(c Choice) {
	if c.Replica == none {
		r.paid[c.Node] = true
		r.trail = append(r.trail, change{vertex: none, query: none, options: c.Node})
		return
	}
	v := &r.vertices[c.Replica]
	switch {
	case c.Reject || c.Node == none && !r.in.Operators[v.op].Optional:
		r.allow(v.query, false, true)
	case c.Node == none:
		for id := range r.verticesOf[v.op].All() {
			r.keep(id, func(o option) bool { return o.location == r.nowhere })
		}
	default:
		r.keep(c.Replica, func(o option) bool { return o.location == c.Node })
		r.Forbid(Choice{Replica: c.Replica, Node: none})
	}
}

// Forbid removes the options that agree with a choice. Not to pay for a node is to leave it
// empty. Propagate must follow.
func (r *Relaxation) Forbid(c Choice) {
	elsewhere := func(o option) bool { return o.location != c.Node }
	switch {
	case c.Replica == none:
		for id := range int32(len(r.vertices)) {
			r.keep(id, elsewhere)
		}
	case c.Node != none:
		r.keep(c.Replica, elsewhere)
	default:
		v := &r.vertices[c.Replica]
		r.allow(v.query, true, false)
		if !c.Reject && r.in.Operators[v.op].Optional {
			for id := range r.verticesOf[v.op].All() {
				r.keep(id, func(o option) bool { return o.location != r.nowhere })
			}
		}
	}
}

// RestrictTo leaves each replica only the nodes that some plans give it. Propagate must follow.
func (r *Relaxation) RestrictTo(plans []instance.Assignment) {
	for id := range int32(len(r.vertices)) {
		r.keep(id, func(o option) bool {
			return o.location == r.nowhere || slices.ContainsFunc(plans, func(plan instance.Assignment) bool { return plan[id] == o.location })
		})
	}
}

// allows reports whether a solution takes only options that are left.
func (r *Relaxation) allows(at []int32) bool {
	for i := range r.queries {
		q := &r.queries[i]
		if q.mayReject && r.rejects(q, at) {
			continue
		}
		if !q.mayRun {
			return false
		}
		for id := range q.vertices.All() {
			v := &r.vertices[id]
			r.work += 3 + len(v.options)/2
			if v.positionOf(at[id]) < 0 {
				return false
			}
		}
	}
	return true
}

// positionOf returns the position of a location among the options that are left, or -1.
func (v *vertex) positionOf(location int32) int {
	return slices.IndexFunc(v.options, func(o option) bool { return o.location == location })
}

// rejects reports whether a solution runs no vertex of a query.
func (r *Relaxation) rejects(q *query, at []int32) bool {
	return !slices.ContainsFunc(at[q.vertices.First:q.vertices.End], func(location int32) bool { return location != r.nowhere })
}

// Fraction is the part of a replica, above 0 and up to 1, that is on a node, or on None.
type Fraction struct {
	Node int32
	Part float64
}

// Fractions overwrites a buffer with where the fractional placement puts a replica.
func (a *Ascent) Fractions(buffer []Fraction, replica int32) []Fraction {
	buffer = buffer[:0]
	for _, p := range a.planes {
		if p.weight == 0 {
			continue
		}
		node := a.r.nodeOf[p.at[replica]]
		if i := slices.IndexFunc(buffer, func(f Fraction) bool { return f.Node == node }); i >= 0 {
			buffer[i].Part += p.weight
		} else {
			buffer = append(buffer, Fraction{node, p.weight})
		}
	}
	a.r.work += 4 * len(a.planes)
	return buffer
}

// Candidate is a choice that is still open, and the part of the fractional placement that takes it.
type Candidate struct {
	Choice
	Part float64
}

// Candidates appends the rejection of each query that is undecided, and the likeliest option of
// each replica that has several. If there is no candidate, the options left are one plan.
func (a *Ascent) Candidates(candidates []Candidate) []Candidate {
	r := a.r
	var fractions []Fraction
	for i := range r.queries {
		q := &r.queries[i]
		if !q.mayRun {
			continue
		}
		if q.mayReject {
			c := Candidate{Choice: Choice{Replica: q.vertices.First, Node: none, Reject: true}}
			for _, p := range a.planes {
				if r.rejects(q, p.at) {
					c.Part += p.weight
				}
			}
			candidates = append(candidates, c)
		}
		for id := range q.vertices.All() {
			options := r.vertices[id].options
			if len(options) < 2 || r.vertices[id].twin != id {
				continue
			}
			c := Candidate{Choice: Choice{Replica: id, Node: r.nodeOf[options[0].location]}}
			fractions = a.Fractions(fractions, id)
			for _, f := range fractions {
				if f.Part > c.Part && slices.ContainsFunc(options, func(o option) bool { return r.nodeOf[o.location] == f.Node }) {
					c.Node, c.Part = f.Node, f.Part
				}
			}
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// NodeCandidates returns a choice for each node, or first twin, whose fixed cost the fractional
// placement may avoid. Its part is the weight of the solutions that use the node or a twin.
func (a *Ascent) NodeCandidates() (candidates []Candidate) {
	r := a.r
	if !r.features.Has(instance.FixedCosts) {
		return nil
	}
	counted, parts := make([]int, len(r.nodeOf)), make([]float64, len(r.nodeOf))
	for i, p := range a.planes {
		for _, location := range p.at {
			location = r.firstTwin(location)
			if counted[location] <= i {
				counted[location] = i + 1
				parts[location] += p.weight
			}
		}
	}
	r.work += 2 * len(a.planes) * len(r.at)
	for node, part := range parts[:r.nowhere] {
		if part > 0 && !r.inUse[node] && r.in.Nodes[node].FixedCost > 0 {
			candidates = append(candidates, Candidate{Choice{Replica: none, Node: int32(node)}, part})
		}
	}
	return candidates
}

// FirstOptions returns the plan that gives every replica the first option that it has left.
func (r *Relaxation) FirstOptions() instance.Assignment {
	a := r.in.Empty()
	for id := range r.vertices {
		if v := &r.vertices[id]; r.queries[v.query].mayRun {
			a[id] = r.nodeOf[v.options[0].location]
		}
	}
	return a
}

// Decided reports whether some operators are fixed, so that every plan has them as FirstOptions does.
func (r *Relaxation) Decided(operators []int32) bool {
	for _, op := range operators {
		for id := range r.verticesOf[op].All() {
			if !r.vertices[id].fixed {
				return false
			}
		}
	}
	return true
}

// Options counts the options that are left to the queries that may run.
func (r *Relaxation) Options() (count int) {
	for id := range r.vertices {
		if v := &r.vertices[id]; r.queries[v.query].mayRun {
			count += len(v.options)
		}
	}
	return count
}
