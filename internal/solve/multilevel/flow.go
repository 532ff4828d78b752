package multilevel

// A flowNetwork holds a flow that can be augmented again after its terminals change. Its buffers are reused.
type flowNetwork struct {
	*job
	start    []int32 // node u has pipes[start[u]:start[u+1]]
	pipes    []pipe
	terminal []float64 // by node, what it can still take from the source or, if negative, give to the sink

	label, cursor, queue []int32
}

// A pipe is one direction of an edge.
type pipe struct {
	to, twin int32
	free     float64 // the capacity left
}

// flowSlop is a capacity too small to matter.
const flowSlop = 1e-9

func (f *flowNetwork) order() int32 { return int32(len(f.terminal)) }

func (f *flowNetwork) pipesOf(u int32) []pipe { return f.pipes[f.start[u]:f.start[u+1]] }

// saturate augments the flow until it is a maximum, by the shortest augmenting paths with distance
// labels (Ahuja and Orlin 1991), and returns by how much it grew.
func (f *flowNetwork) saturate() (flow float64) {
	n := f.order()
	for again := true; again && !f.stopped(); {
		f.relabelAll()
		again = false
		relabels := n / 2
		for u := int32(0); u < n; u++ {
			for f.terminal[u] > flowSlop && f.label[u] < n {
				if relabels <= 0 {
					again = true
					break
				}
				flow += f.augment(u, &relabels)
			}
		}
	}
	return flow
}

// relabelAll sets each label to the node's distance from the sink, or to the order if there is no path.
func (f *flowNetwork) relabelAll() {
	n := f.order()
	f.label, f.cursor, f.queue = resized(f.label, n), resized(f.cursor, n), f.queue[:0]
	for u := range n {
		f.label[u], f.cursor[u] = n, f.start[u]
		if f.terminal[u] < -flowSlop {
			f.label[u], f.queue = 0, append(f.queue, u)
		}
	}
	for i := 0; i < len(f.queue); i++ {
		u := f.queue[i]
		for _, p := range f.pipesOf(u) {
			if f.label[p.to] == n && f.pipes[p.twin].free > flowSlop {
				f.label[p.to], f.queue = f.label[u]+1, append(f.queue, p.to)
			}
		}
	}
	f.work += int64(len(f.pipes))/2 + int64(n)
}

// augment sends flow along one path from a node to the sink, unless it runs out of relabels first.
func (f *flowNetwork) augment(from int32, relabels *int32) float64 {
	n, path, u := f.order(), f.queue[:0], from
	for f.terminal[u] >= -flowSlop {
		at, end := f.cursor[u], f.start[u+1]
		for at < end && (f.pipes[at].free <= flowSlop || f.label[f.pipes[at].to] != f.label[u]-1) {
			at++
		}
		f.work += 2
		if f.cursor[u] = at; at < end {
			path, u = append(path, at), f.pipes[at].to
			continue
		}
		least := n - 1
		for _, p := range f.pipesOf(u) {
			if p.free > flowSlop {
				least = min(least, f.label[p.to])
			}
		}
		f.label[u], f.cursor[u] = least+1, f.start[u]
		f.work += int64(end - f.start[u])
		if *relabels--; *relabels <= 0 || len(path) == 0 && f.label[u] == n {
			return 0
		}
		if last := len(path) - 1; last >= 0 {
			path, u = path[:last], f.pipes[f.pipes[path[last]].twin].to
		}
	}
	flow := min(f.terminal[from], -f.terminal[u])
	for _, at := range path {
		flow = min(flow, f.pipes[at].free)
	}
	for _, at := range path {
		f.pipes[at].free -= flow
		f.pipes[f.pipes[at].twin].free += flow
	}
	f.terminal[from] -= flow
	f.terminal[u] += flow
	f.queue = path
	return flow
}
