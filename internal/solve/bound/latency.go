package bound

import "slices"

// propagateLatency computes head and tail, and removes the options through which every path is
// too long.
func (r *Relaxation) propagateLatency(q *query) {
	q.stale = false
	for _, op := range q.Order {
		for id := range r.verticesOf[op].All() {
			r.leastLatency(id, true, q.MaxLatency)
		}
	}
	for _, op := range slices.Backward(q.Order) {
		for id := range r.verticesOf[op].All() {
			r.leastLatency(id, false, q.MaxLatency)
		}
	}
}

// leastLatency computes a vertex's head from those of its senders or, if not forward, its tail
// from those of its receivers. Each of them is taken to be at its best option.
func (r *Relaxation) leastLatency(id int32, forward bool, limit float64) {
	v := &r.vertices[id]
	if v.head == nil {
		v.head, v.tail = make([]float64, cap(v.options)), make([]float64, cap(v.options))
	}
	times, values := v.tail, r.values
	if forward {
		times = v.head
	}
	clear(times)
	for _, i := range v.edges {
		e := &r.edges[i]
		if (e.to == id) != forward {
			continue
		}
		other := &r.vertices[e.other(id)]
		for j, o := range other.options {
			values[j] = other.head[o.index]
			if !forward && o.location != r.nowhere {
				values[j] = other.tail[o.index] + r.in.Operators[other.op].Latency
			}
		}
		r.minPlus(arc{&r.latency, forward, 1, other.options, v.options}, values, r.spare)
		for j, o := range v.options {
			times[o.index] = max(times[o.index], r.spare[j])
		}
	}
	for _, o := range v.options {
		if o.location == r.nowhere {
			times[o.index] = 0
		} else if forward {
			times[o.index] += r.in.Operators[v.op].Latency
		}
	}
	r.keep(id, func(o option) bool {
		return forward && meets(v.head[o.index], limit) || !forward && meets(v.head[o.index]+v.tail[o.index], limit)
	})
}
