package bound

import "slices"

// applyLatency finds head and tail, and removes the options on no path that is
// short enough.
func (r *Relaxation) applyLatency(q *query) {
	q.stale = false
	for _, op := range q.Order {
		for id := range r.verticesOf[op].All() {
			r.time(id, true, q.MaxLatency)
		}
	}
	for _, op := range slices.Backward(q.Order) {
		for id := range r.verticesOf[op].All() {
			r.time(id, false, q.MaxLatency)
		}
	}
}

// time finds a vertex's head from its senders', or its tail from its receivers'.
func (r *Relaxation) time(id int32, forward bool, limit float64) {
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
			if values[j] = other.head[o.index]; !forward && o.place != r.off {
				values[j] = other.tail[o.index] + r.in.Operators[other.op].Latency
			}
		}
		r.reach(transfer{&r.latency, forward, 1, other.options, v.options}, values, r.spare)
		for j, o := range v.options {
			times[o.index] = max(times[o.index], r.spare[j])
		}
	}
	for _, o := range v.options {
		if o.place == r.off {
			times[o.index] = 0
		} else if forward {
			times[o.index] += r.in.Operators[v.op].Latency
		}
	}
	r.keep(id, func(o option) bool {
		return forward && meets(v.head[o.index], limit) || !forward && meets(v.head[o.index]+v.tail[o.index], limit)
	})
}
