package graph

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// sampledPeers is how many edges stand for a wide shuffle at each replica of its wider end.
const sampledPeers = 4

// isWide reports whether a stream has too many pairs of replicas to give each an edge: over 64 replicas at
// both ends, or over 8 at both ends and 262,144 pairs.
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
func (c *Compiled) appendEdges(edges []edge, s *instance.Stream, rateUnit float64) []edge {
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
func (c *Compiled) addArcs(rateUnit float64) {
	edges := make([]edge, 0, len(c.in.Streams))
	for i := range c.in.Streams {
		edges = c.appendEdges(edges, &c.in.Streams[i], rateUnit)
	}
	for _, e := range edges {
		c.Start[e.from]++
		c.Start[e.to]++
	}
	for v := range c.Order() {
		c.Start[v+1] += c.Start[v]
	}
	c.Arcs = make([]Arc, 2*len(edges))
	if c.Asymmetries != nil {
		c.NetRate = make([]float32, len(c.Arcs))
	}
	for _, e := range slices.Backward(edges) {
		c.Start[e.from]--
		c.Start[e.to]--
		out, back := c.Start[e.from], c.Start[e.to]
		c.Arcs[out], c.Arcs[back] = Arc{e.to, e.weight}, Arc{e.from, e.weight}
		if c.NetRate != nil {
			c.NetRate[out], c.NetRate[back] = e.weight, -e.weight
		}
	}
	c.mergeArcs()
}

// mergeArcs joins parallel arcs, and drops those without weight.
func (g *Graph) mergeArcs() {
	slot := make([]int32, g.Order()) // one past where the arc to a vertex was last written
	end := int32(0)
	for v := range g.Order() {
		from, first := g.Start[v], end
		for i := from; i < g.Start[v+1]; i++ {
			switch e := g.Arcs[i]; {
			case e.Weight == 0:
			case slot[e.To] > first:
				g.Arcs[slot[e.To]-1].Weight += e.Weight
				if g.NetRate != nil {
					g.NetRate[slot[e.To]-1] += g.NetRate[i]
				}
			default:
				g.Arcs[end] = e
				if g.NetRate != nil {
					g.NetRate[end] = g.NetRate[i]
				}
				end++
				slot[e.To] = end
			}
		}
		g.Start[v] = first
	}
	g.Arcs, g.Start[g.Order()] = g.Arcs[:end], end
}

// CountEdges counts the pairs of communicating replicas, unless exact is false: Compile would then have
// to sample a wide shuffle, pool sites that differ, or drop biases.
func CountEdges(in *instance.Instance) (edges int, exact bool) {
	_, exact = siteClasses(in.Network)
	if !in.Replicated() {
		return len(in.Streams), exact
	}
	for i := range in.Streams {
		s := &in.Streams[i]
		if isWide(in, s) {
			return 0, false
		}
		from := in.Operators[s.From].Replicas
		edges += from.Len() * in.Peers(s, from.First).Len()
	}
	return edges, exact && !tooManyBiases(in)
}
