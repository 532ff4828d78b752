package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Choice puts a replica on a node, or with None stops its operator. It needs a
// fine relaxation.
type Choice struct {
	Replica, Node int32
	// Reject makes it the choice to reject the replica's whole query.
	Reject bool
}

// Take removes the options that disagree with a choice. Propagate must follow.
func (r *Relaxation) Take(c Choice) {
	v := &r.vertices[c.Replica]
	switch {
	case c.Reject || c.Node == none && !r.in.Operators[v.op].Optional:
		r.allow(v.query, false, true)
	case c.Node == none:
		for id := range r.verticesOf[v.op].All() {
			r.keep(id, func(o option) bool { return o.place == r.off })
		}
	default:
		r.keep(c.Replica, func(o option) bool { return o.place == c.Node })
		r.Refuse(Choice{Replica: c.Replica, Node: none})
	}
}

// Refuse removes the options that agree with a choice. Propagate must follow.
func (r *Relaxation) Refuse(c Choice) {
	v := &r.vertices[c.Replica]
	if !c.Reject && c.Node != none {
		r.keep(c.Replica, func(o option) bool { return o.place != c.Node })
		return
	}
	if r.allow(v.query, true, false); !c.Reject && r.in.Operators[v.op].Optional {
		for id := range r.verticesOf[v.op].All() {
			r.keep(id, func(o option) bool { return o.place != r.off })
		}
	}
}

// Confine removes the nodes on which none of some plans has a replica. Propagate must follow.
func (r *Relaxation) Confine(plans []instance.Assignment) {
	for id := range int32(len(r.vertices)) {
		r.keep(id, func(o option) bool {
			return o.place == r.off || slices.ContainsFunc(plans, func(plan instance.Assignment) bool { return plan[id] == o.place })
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
			options := r.vertices[id].options
			r.work += 3 + len(options)/2
			if !slices.ContainsFunc(options, func(o option) bool { return o.place == at[id] }) {
				return false
			}
		}
	}
	return true
}

func (r *Relaxation) rejects(q *query, at []int32) bool {
	return !slices.ContainsFunc(at[q.vertices.First:q.vertices.End], func(place int32) bool { return place != r.off })
}

// Share is the part of a replica that a mix of solutions puts on a node, or None.
type Share struct {
	Node int32
	Part float64
}

// Shares appends to a buffer where the fractional placement puts a replica.
func (a *Ascent) Shares(buffer []Share, replica int32) []Share {
	first := len(buffer)
	for _, p := range a.planes {
		if p.weight == 0 {
			continue
		}
		node := a.r.nodeOf[p.at[replica]]
		if i := slices.IndexFunc(buffer[first:], func(s Share) bool { return s.Node == node }); i >= 0 {
			buffer[first+i].Part += p.weight
		} else {
			buffer = append(buffer, Share{node, p.weight})
		}
	}
	a.r.work += 4 * len(a.planes)
	return buffer
}

// Candidate is a choice that is still open, and the part of the fractional
// placement that takes it.
type Candidate struct {
	Choice
	Part float64
}

// Candidates appends the likeliest open choice of each replica, or of its query
// while that may be rejected. If there is none, the options left are one plan.
func (a *Ascent) Candidates(candidates []Candidate) []Candidate {
	r := a.r
	var shares []Share
	for i := range r.queries {
		q := &r.queries[i]
		if !q.mayRun {
			continue
		}
		if q.mayReject {
			c := Candidate{Choice: Choice{q.vertices.First, none, true}}
			for _, p := range a.planes {
				if r.rejects(q, p.at) {
					c.Part += p.weight
				}
			}
			candidates = append(candidates, c)
		}
		for id := range q.vertices.All() {
			options := r.vertices[id].options
			if len(options) < 2 {
				continue
			}
			c := Candidate{Choice: Choice{Replica: id, Node: r.nodeOf[options[0].place]}}
			r.locate(options)
			shares = a.Shares(shares[:0], id)
			for _, s := range shares {
				place := s.Node
				if place == none {
					place = r.off
				}
				if s.Part > c.Part && r.find(options, place) >= 0 {
					c.Node, c.Part = s.Node, s.Part
				}
			}
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// Remainder returns the plan that takes the first option left to every replica.
func (r *Relaxation) Remainder() instance.Assignment {
	a := r.in.Empty()
	for id := range r.vertices {
		if v := &r.vertices[id]; r.queries[v.query].mayRun {
			a[id] = r.nodeOf[v.options[0].place]
		}
	}
	return a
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
