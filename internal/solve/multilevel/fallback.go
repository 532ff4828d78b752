package multilevel

import "github.com/berth-placement/berth/internal/solve/multilevel/graph"

// fill shares the vertices of each piece among all bins of its groups in one pass, for when no time is
// left, and returns the layout's bins. Each bin takes its share of the load breadth first, so that it
// holds a patch of the graph. The last bin of a piece takes what remains, whether or not that fits.
func (l *layout) fill(pieces []piece) []int32 {
	for _, c := range pieces {
		var bins []int32
		for _, z := range c.groups {
			bins = z.AppendBins(bins)
		}
		f := filler{layout: l, open: l.where[c.vertices[0]], waiting: c.vertices}
		f.fill(bins)
	}
	return l.where
}

// A filler fills the bins of one piece.
type filler struct {
	*layout
	open    int32   // the group of the vertices that have no bin yet
	waiting []int32 // holds all of those, and others
	queue   []int32
}

func (f *filler) fill(bins []int32) {
	vertices := f.waiting
	load, capacity, room := make([]float64, f.Resources), make([]float64, f.Resources), make([]float64, f.Resources)
	for _, v := range vertices {
		graph.AddTo(load, f.LoadOf(v))
	}
	for _, b := range bins {
		graph.AddTo(capacity, f.CapacityOf(b))
	}
	for _, b := range bins {
		for r, c := range f.CapacityOf(b) {
			room[r] += c * load[r] / (capacity[r] + graph.Tolerance)
		}
		f.fillBin(b, room)
	}
	for _, v := range vertices {
		if f.where[v] == f.open {
			f.where[v] = f.FirstAllowed(v, bins[len(bins)-1])
		}
	}
}

// fillBin gives bin b vertices until they use up the room in a resource, and takes their load from room.
func (f *filler) fillBin(b int32, room []float64) {
	full := false
	take := func(v int32) {
		if full || f.where[v] != f.open || !f.Allows(v, b) {
			return
		}
		for r, x := range f.LoadOf(v) {
			full = full || x > 0 && x/2 > room[r]
		}
		if !full {
			for r, x := range f.LoadOf(v) {
				room[r] -= x
			}
			f.where[v], f.queue = b, append(f.queue, v)
		}
	}
	for len(f.waiting) > 0 && !full {
		f.queue = f.queue[:0]
		take(f.waiting[0])
		if !full {
			f.waiting = f.waiting[1:]
		}
		for i := 0; i < len(f.queue) && !full; i++ {
			for _, e := range f.ArcsOf(f.queue[i]) {
				take(e.To)
			}
		}
	}
}
