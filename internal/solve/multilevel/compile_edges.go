package multilevel

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// sampledPeers is how many edges stand for a wide shuffle at each replica of its wider end.
const sampledPeers = 4

// isWide reports whether a stream has too many pairs of replicas to give each an edge.
func isWide(in *instance.Instance, s *instance.Stream) bool {
	from, to := in.Operators[s.From].Replicas.Len(), in.Operators[s.To].Replicas.Len()
	return !s.Forward && (min(from, to) > 64 || min(from, to) > 8 && from*to > 1<<18)
}

// An edge is traffic from one vertex to another.
type edge struct {
	from, to int32
	weight   float32
}

// appendEdges appends a stream's pairs of replicas or, for a wide shuffle, a sample of them.
func (c *compiler) appendEdges(edges []edge, s *instance.Stream, rateUnit float64) []edge {
	rate := s.Rate / rateUnit
	if !c.in.Replicated() {
		return append(edges, edge{s.From, s.To, float32(rate)})
	}
	from, to := c.in.Operators[s.From].Replicas, c.in.Operators[s.To].Replicas
	if !isWide(c.in, s) {
		for v := range from.All() {
			for u := range c.in.Peers(s, v).All() {
				edges = append(edges, edge{v, u, float32(rate)})
			}
		}
		return edges
	}
	narrow, wide := int32(min(from.Len(), to.Len())), int32(max(from.Len(), to.Len()))
	for i := range wide {
		for k := range sampledPeers {
			v, u := i, (i+1<<k-1)%narrow // the offsets are distinct, and less than narrow
			if from.Len() < to.Len() {
				v, u = u, v
			}
			edges = append(edges, edge{from.First + v, to.First + u, float32(rate * float64(narrow) / sampledPeers)})
		}
	}
	return edges
}

// addArcs sorts both ends of each edge into rows.
func (c *compiler) addArcs(rateUnit float64) {
	edges := make([]edge, 0, len(c.in.Streams))
	for i := range c.in.Streams {
		edges = c.appendEdges(edges, &c.in.Streams[i], rateUnit)
	}
	for _, e := range edges {
		c.start[e.from]++
		c.start[e.to]++
	}
	for v := range c.order() {
		c.start[v+1] += c.start[v]
	}
	c.arcs = make([]arc, 2*len(edges))
	if c.drifts != nil {
		c.skew = make([]float32, len(c.arcs))
	}
	for _, e := range slices.Backward(edges) {
		c.start[e.from]--
		c.start[e.to]--
		out, back := c.start[e.from], c.start[e.to]
		c.arcs[out], c.arcs[back] = arc{e.to, e.weight}, arc{e.from, e.weight}
		if c.skew != nil {
			c.skew[out], c.skew[back] = e.weight, -e.weight
		}
	}
	c.mergeArcs()
}

// mergeArcs joins parallel arcs, and drops those without weight.
func (g *graph) mergeArcs() {
	slot := make([]int32, g.order()) // one past where the arc to a vertex was last written
	end := int32(0)
	for v := range g.order() {
		from, first := g.start[v], end
		for i := from; i < g.start[v+1]; i++ {
			switch e := g.arcs[i]; {
			case e.weight == 0:
			case slot[e.to] > first:
				g.arcs[slot[e.to]-1].weight += e.weight
				if g.skew != nil {
					g.skew[slot[e.to]-1] += g.skew[i]
				}
			default:
				if g.arcs[end] = e; g.skew != nil {
					g.skew[end] = g.skew[i]
				}
				end++
				slot[e.to] = end
			}
		}
		g.start[v] = first
	}
	g.arcs, g.start[g.order()] = g.arcs[:end], end
}
