// Package flow finds maximum flows by the shortest augmenting path method with distance labels (Ahuja
// and Orlin, "Distance-directed augmenting path algorithms for maximum flow and parametric maximum flow
// problems", 1991). The source and the sink are implicit: each node has a capacity from one or to the
// other. Those may be raised between calls, and the flow found so far is kept.
package flow

import (
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// Network is a residual network in compressed rows. The caller fills it in, and may reuse it.
type Network struct {
	*job.Job
	Start    []int32 // node u has Arcs[Start[u]:Start[u+1]]
	Arcs     []Arc
	Terminal []float64 // by node, what it can still take from the source or, if negative, give to the sink

	label, cursor, queue []int32
}

// Arc is one direction of an edge. Reverse is the index of the other.
type Arc struct {
	To, Reverse int32
	Residual    float64 // the capacity left
}

// Epsilon is a capacity too small to matter.
const Epsilon = 1e-9

// Order returns the number of nodes.
func (f *Network) Order() int32 { return int32(len(f.Terminal)) }

// ArcsOf returns the arcs that leave a node.
func (f *Network) ArcsOf(u int32) []Arc { return f.Arcs[f.Start[u]:f.Start[u+1]] }

// Maximize augments the flow until it is a maximum or the job stops, and returns by how much it grew. All
// labels are recomputed after every Order/2 relabellings (global relabelling).
func (f *Network) Maximize() (sent float64) {
	n := f.Order()
	for again := true; again && !f.Stopped(); {
		f.relabelAll()
		again = false
		relabels := n / 2
		for u := int32(0); u < n; u++ {
			for f.Terminal[u] > Epsilon && f.label[u] < n {
				if relabels <= 0 {
					again = true
					break
				}
				sent += f.augment(u, &relabels)
			}
		}
	}
	return sent
}

// relabelAll sets each label to the node's distance from the sink, or to the order if there is no path.
func (f *Network) relabelAll() {
	n := f.Order()
	f.label, f.cursor, f.queue = graph.Resized(f.label, n), graph.Resized(f.cursor, n), f.queue[:0]
	for u := range n {
		f.label[u], f.cursor[u] = n, f.Start[u]
		if f.Terminal[u] < -Epsilon {
			f.label[u], f.queue = 0, append(f.queue, u)
		}
	}
	for i := 0; i < len(f.queue); i++ {
		u := f.queue[i]
		for _, p := range f.ArcsOf(u) {
			if f.label[p.To] == n && f.Arcs[p.Reverse].Residual > Epsilon {
				f.label[p.To], f.queue = f.label[u]+1, append(f.queue, p.To)
			}
		}
	}
	f.Work += int64(len(f.Arcs))/2 + int64(n)
}

// augment sends flow along one path from a node to the sink, unless it runs out of relabels first.
func (f *Network) augment(from int32, relabels *int32) float64 {
	n, path, u := f.Order(), f.queue[:0], from
	for f.Terminal[u] >= -Epsilon {
		at, end := f.cursor[u], f.Start[u+1]
		for at < end && (f.Arcs[at].Residual <= Epsilon || f.label[f.Arcs[at].To] != f.label[u]-1) {
			at++
		}
		f.Work += 2
		f.cursor[u] = at
		if at < end {
			path, u = append(path, at), f.Arcs[at].To
			continue
		}
		least := n - 1
		for _, p := range f.ArcsOf(u) {
			if p.Residual > Epsilon {
				least = min(least, f.label[p.To])
			}
		}
		f.label[u], f.cursor[u] = least+1, f.Start[u]
		f.Work += int64(end - f.Start[u])
		if *relabels--; *relabels <= 0 || len(path) == 0 && f.label[u] == n {
			return 0
		}
		if last := len(path) - 1; last >= 0 {
			path, u = path[:last], f.Arcs[f.Arcs[path[last]].Reverse].To
		}
	}
	sent := min(f.Terminal[from], -f.Terminal[u])
	for _, at := range path {
		sent = min(sent, f.Arcs[at].Residual)
	}
	for _, at := range path {
		f.Arcs[at].Residual -= sent
		f.Arcs[f.Arcs[at].Reverse].Residual += sent
	}
	f.Terminal[from] -= sent
	f.Terminal[u] += sent
	f.queue = path
	return sent
}
