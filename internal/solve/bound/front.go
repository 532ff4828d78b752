package bound

const (
	// maxFront is the most labels in a front. A longer one is thinned.
	maxFront = 48
	// maxLabels bounds the memory of one query's fronts to 100 MB.
	maxLabels = 4 << 20
)

// label is a way to place a subtree: its cost, and the load of the piece that holds its root.
type label struct {
	load, cost float64
	// before is the label without the last child. child is that child's label, or None if the
	// child is at another location.
	before, child int32
}

// front is a Pareto front: a range of labels with rising load and falling cost.
type front struct{ first, end int32 }

// pieces is the scratch space of solvePieces.
type pieces struct {
	labels []label
	// inside and outside are indexed like Relaxation.values. They hold the front of a vertex's
	// subtree, and that of the rest of its tree.
	inside, outside []front
	merged, spare   []label
	// picked is, by rank, the label of a vertex that is in its parent's piece.
	picked []int32
}

func (p *pieces) of(f front) []label { return p.labels[f.first:f.end] }

// least returns the cost of a front's cheapest label.
func (p *pieces) least(f front) float64 {
	if f.first == f.end {
		return inf
	}
	return p.labels[f.end-1].cost
}

// singleton returns a front of one label, or of none if that does not fit.
func (p *pieces) singleton(load, cost, room float64) front {
	first := int32(len(p.labels))
	if cost == inf || load > room {
		return front{}
	}
	p.labels = append(p.labels, label{load, cost, none, none})
	return front{first, first + 1}
}

// join returns the front of a piece with one more neighbour, and the work done. The neighbour
// is either at another location, for the cost apart, or in the piece with one of its own labels.
func (p *pieces) join(piece, neighbour front, apart, room float64) (front, int) {
	for neighbour.first < neighbour.end && p.labels[neighbour.first].cost >= apart {
		neighbour.first++
	}
	if piece.end-piece.first == 1 && neighbour.end-neighbour.first < maxFront {
		return p.joinToOne(piece.first, neighbour, apart, room)
	}
	merged, others, work := p.merged[:0], p.of(neighbour), 12
	for i := piece.first; i < piece.end; i++ {
		// Merge the labels that extend label i into those found so far, by rising load.
		a, old, k, least := p.labels[i], merged, 0, inf
		merged = p.spare[:0]
		for j := -1; j < len(others); j++ {
			next := label{a.load, a.cost + apart, i, none}
			if j >= 0 {
				next = label{a.load + others[j].load, a.cost + others[j].cost, i, neighbour.first + int32(j)}
			}
			if next.load > room {
				break
			}
			for ; k < len(old) && (old[k].load < next.load || old[k].load == next.load && old[k].cost <= next.cost); k++ {
				if old[k].cost < least {
					merged, least = append(merged, old[k]), old[k].cost
				}
			}
			if next.cost < least {
				merged, least = append(merged, next), next.cost
			}
		}
		for ; k < len(old); k++ {
			if old[k].cost < least {
				merged = append(merged, old[k])
			}
		}
		p.spare = old
		work += 4 * (2 + len(old) + len(others))
	}
	p.merged = merged
	first := int32(len(p.labels))
	p.labels = append(p.labels, thin(merged)...)
	return front{first, int32(len(p.labels))}, work
}

// joinToOne is join for a piece with one label, which needs no merging.
func (p *pieces) joinToOne(piece int32, neighbour front, apart, room float64) (front, int) {
	a, labels := p.labels[piece], p.labels
	if apart < inf {
		labels = append(labels, label{a.load, a.cost + apart, piece, none})
	}
	for j := neighbour.first; j < neighbour.end && a.load+labels[j].load <= room; j++ {
		labels = append(labels, label{a.load + labels[j].load, a.cost + labels[j].cost, piece, j})
	}
	joined := front{int32(len(p.labels)), int32(len(labels))}
	p.labels = labels
	return joined, 12 + 4*int(joined.end-joined.first)
}

// thin replaces pairs of labels by one with the lesser load and the lesser cost, until they are
// few enough. That can only lower the bound.
func thin(labels []label) []label {
	for len(labels) > maxFront {
		kept := labels[:0]
		for i := 0; i < len(labels); i += 2 {
			l := labels[min(i+1, len(labels)-1)]
			l.load = labels[i].load
			kept = append(kept, l)
		}
		labels = kept
	}
	return labels
}
