package coarsen

import (
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// A Level is one graph of a multilevel hierarchy.
type Level struct {
	*graph.Graph
	parent []int32 // by vertex of the next finer level, its vertex here; nil if there is none
}

// Lift carries labels, on which joined vertices agree, from the next finer level to l.
func Lift[T int32 | int64](l Level, fine []T) []T {
	if fine == nil || l.parent == nil {
		return fine
	}
	coarse := make([]T, l.Order())
	for v, c := range l.parent {
		coarse[c] = fine[v]
	}
	return coarse
}

// Project carries labels from this level to the next finer one.
func (l Level) Project(coarse []int32) []int32 {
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
func contract(j *job.Job, g *graph.Graph, groups grouping, bins int32) Level {
	n := groups.count()
	coarse := &graph.Graph{Start: make([]int32, n+1), Resources: g.Resources, Load: make([]float64, int(n)*g.Resources)}
	l := Level{Graph: coarse, parent: make([]int32, g.Order())}
	room := int32(0)
	for c := range n {
		l.Start[c] = room
		for _, v := range groups.group(c) {
			l.parent[v] = c
			room += g.Degree(v)
		}
	}
	l.Domain = Lift(l, g.Domain)
	l.joinArcs(j, g, groups)
	if g.BiasStart != nil {
		sums := graph.NewBiasSums(coarse, bins)
		for c := range n {
			for _, v := range groups.group(c) {
				for _, b := range g.BiasesOf(v) {
					sums.Add(b.Bin, b.Cost)
				}
			}
			sums.EndVertex()
		}
	}
	j.Work += 2 * g.PassWork()
	return l
}

// joinArcs fills the level's arcs and loads from those of the finer graph g. On entry each start leaves
// room for all arcs of the groups before it, so that blocks can be joined at the same time.
func (l Level) joinArcs(j *job.Job, g *graph.Graph, groups grouping) {
	l.Arcs = make([]graph.Arc, len(g.Arcs))
	if g.NetRate != nil {
		l.NetRate = make([]float32, len(l.Arcs))
	}
	type written struct {
		job.Block
		arcsEnd int32
	}
	blocks := make([]written, j.TasksFor(2*g.PassWork()))
	j.EachBlock(l.Order(), len(blocks), func(_ *job.Job, i int, b job.Block) {
		blocks[i] = written{b, l.joinBlock(g, groups, b)}
	})
	end := int32(0)
	for _, b := range blocks {
		if b.First == b.End {
			continue
		}
		from := l.Start[b.First]
		if from > end {
			copy(l.Arcs[end:], l.Arcs[from:b.arcsEnd])
			if g.NetRate != nil {
				copy(l.NetRate[end:], l.NetRate[from:b.arcsEnd])
			}
			for v := b.First; v < b.End; v++ {
				l.Start[v] -= from - end
			}
		}
		end += b.arcsEnd - from
	}
	l.Arcs, l.Start[l.Order()] = l.Arcs[:end], end
}

// joinBlock returns the end of the arcs that it wrote.
func (l Level) joinBlock(g *graph.Graph, groups grouping, b job.Block) (end int32) {
	if b.First == b.End {
		return 0
	}
	arcs, parent := l.Arcs, l.parent
	slot := make([]int32, l.Order()) // one past where the arc to a vertex was last written
	end = l.Start[b.First]
	for c := b.First; c < b.End; c++ {
		first := end
		l.Start[c] = first
		for _, v := range groups.group(c) {
			graph.AddTo(l.LoadOf(c), g.LoadOf(v))
			for i, e := range g.ArcsOf(v) {
				to := parent[e.To]
				if to == c {
					continue
				}
				at := slot[to] - 1
				if at < first {
					at = end
					end++
				}
				slot[to] = at + 1
				arcs[at] = graph.Arc{To: to, Weight: arcs[at].Weight + e.Weight}
				if g.NetRate != nil {
					l.NetRate[at] += g.NetRate[int(g.Start[v])+i]
				}
			}
		}
	}
	return end
}
