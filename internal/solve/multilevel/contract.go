package multilevel

// A level is one graph of a multilevel hierarchy.
type level struct {
	*graph
	parent []int32 // by vertex of the next finer level, its vertex here; nil if there is none
}

// lift carries labels, on which joined vertices agree, from the next finer level to l.
func lift[T int32 | int64](l level, fine []T) []T {
	if fine == nil || l.parent == nil {
		return fine
	}
	coarse := make([]T, l.order())
	for v, c := range l.parent {
		coarse[c] = fine[v]
	}
	return coarse
}

// project carries labels from this level to the next finer one.
func (l level) project(coarse []int32) []int32 {
	if l.parent == nil {
		return coarse
	}
	fine := make([]int32, len(l.parent))
	for v, c := range l.parent {
		fine[v] = coarse[c]
	}
	return fine
}

// A grouping lists the vertices of a graph so that those which make one of a coarser graph are adjacent.
type grouping struct {
	members []int32
	start   []int32 // group c is members[start[c]:start[c+1]]
}

// groupBy groups the vertices that have one label, which is a vertex. The groups are in order of label.
func groupBy(label []int32) grouping {
	s := grouping{make([]int32, len(label)), make([]int32, len(label)+1)}
	next := make([]int32, len(label))
	for _, l := range label {
		next[l]++
	}
	count := 0
	for l, size := range next {
		next[l] = s.start[count]
		s.start[count+1] = s.start[count] + size
		count += int(min(size, 1))
	}
	for v, l := range label {
		s.members[next[l]] = int32(v)
		next[l]++
	}
	s.start = s.start[:count+1]
	return s
}

func (s grouping) count() int32 { return int32(len(s.start) - 1) }

func (s grouping) group(c int32) []int32 { return s.members[s.start[c]:s.start[c+1]] }

// contract makes a level with a vertex for each group of g's.
func (j *job) contract(g *graph, groups grouping, bins int32) level {
	n := groups.count()
	coarse := &graph{start: make([]int32, n+1), resources: g.resources, load: make([]float64, int(n)*g.resources)}
	l := level{graph: coarse, parent: make([]int32, g.order())}
	room := int32(0)
	for c := range n {
		l.start[c] = room
		for _, v := range groups.group(c) {
			l.parent[v] = c
			room += g.degree(v)
		}
	}
	l.domain = lift(l, g.domain)
	l.joinArcs(j, g, groups)
	if g.biasStart != nil {
		sums := newBiasSums(coarse, bins)
		for c := range n {
			for _, v := range groups.group(c) {
				for _, b := range g.biasesOf(v) {
					sums.add(b.bin, b.cost)
				}
			}
			sums.endVertex()
		}
	}
	j.work += 2 * g.extent()
	return l
}

// joinArcs fills the level's arcs and loads from those of the finer graph g. On entry each start leaves
// room for all arcs of the groups before it, so that blocks can be joined at the same time.
func (l level) joinArcs(j *job, g *graph, groups grouping) {
	l.arcs = make([]arc, len(g.arcs))
	if g.skew != nil {
		l.skew = make([]float32, len(l.arcs))
	}
	type written struct {
		block
		arcsEnd int32
	}
	blocks := make([]written, j.tasksFor(2*g.extent()))
	j.eachBlock(l.order(), len(blocks), func(_ *job, i int, b block) {
		blocks[i] = written{b, l.joinBlock(g, groups, b)}
	})
	end := int32(0)
	for _, b := range blocks {
		if b.first == b.end {
			continue
		}
		from := l.start[b.first]
		if from > end {
			copy(l.arcs[end:], l.arcs[from:b.arcsEnd])
			if g.skew != nil {
				copy(l.skew[end:], l.skew[from:b.arcsEnd])
			}
			for v := b.first; v < b.end; v++ {
				l.start[v] -= from - end
			}
		}
		end += b.arcsEnd - from
	}
	l.arcs, l.start[l.order()] = l.arcs[:end], end
}

// joinBlock returns the end of the arcs that it wrote.
func (l level) joinBlock(g *graph, groups grouping, b block) (end int32) {
	if b.first == b.end {
		return 0
	}
	arcs, parent := l.arcs, l.parent
	slot := make([]int32, l.order()) // one past where the arc to a vertex was last written
	end = l.start[b.first]
	for c := b.first; c < b.end; c++ {
		first := end
		l.start[c] = first
		for _, v := range groups.group(c) {
			addTo(l.loadOf(c), g.loadOf(v))
			for i, e := range g.arcsOf(v) {
				to := parent[e.to]
				if to == c {
					continue
				}
				at := slot[to] - 1
				if at < first {
					at = end
					end++
				}
				slot[to] = at + 1
				arcs[at] = arc{to, arcs[at].weight + e.weight}
				if g.skew != nil {
					l.skew[at] += g.skew[int(g.start[v])+i]
				}
			}
		}
	}
	return end
}
