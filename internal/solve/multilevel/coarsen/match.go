package coarsen

import (
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// matching groups vertices in pairs: along edges or, if that leaves most of them single, as siblings.
func (c *coarsener) matching() grouping {
	mate := graph.UpTo(c.Order()) // a vertex's own number while it is single
	c.visitAll(func(j *job.Job, b job.Block, visits []int32) []int32 { return c.matchNeighbours(j, b, visits, mate) })
	groups := pairs(mate)
	if groups.count() > c.Order()-c.Order()/6 {
		c.matchSiblings(mate)
		groups = pairs(mate)
	}
	return groups
}

// matchNeighbours pairs each vertex with the single neighbour of the best weight²/size, a rating that
// keeps groups round (Holtgrewe, Sanders and Schulz 2010).
func (c *coarsener) matchNeighbours(j *job.Job, b job.Block, visits, mate []int32) (deferred []int32) {
	deferred = visits[:0]
	for _, v := range visits {
		if mate[v] != v {
			continue
		}
		if !inBlock(b, c.ArcsOf(v)) {
			deferred = append(deferred, v)
			continue
		}
		best, bestRating, heaviest := v, float32(-1), float32(0)
		for _, e := range c.ArcsOf(v) {
			rating := e.Weight * e.Weight / c.size[e.To]
			if rating > heaviest {
				heaviest = rating
			}
			if rating > bestRating && mate[e.To] == e.To && c.size[v]+c.size[e.To] <= c.largest && c.alike(v, e.To) {
				best, bestRating = e.To, rating
			}
		}
		// A vertex whose good partners are taken waits for the next level.
		if best != v && (4*bestRating >= heaviest || j.Below(4) == 0) {
			mate[v], mate[best] = best, v
		}
	}
	return deferred
}

// matchSiblings is two-hop matching: it pairs single vertices that have the same heaviest neighbour, or
// none. Stars, isolated vertices and scattered pins would otherwise stop the coarsening.
func (c *coarsener) matchSiblings(mate []int32) {
	type key struct {
		hub, domain int32
		colour      int64
	}
	waiting := map[key]int32{}
	for v := range c.Order() {
		if mate[v] != v || c.size[v] > c.largest/2 {
			continue
		}
		f, heaviest := key{hub: -1, domain: c.DomainOf(v)}, float32(0)
		if c.colour != nil {
			f.colour = c.colour[v]
		}
		for _, e := range c.ArcsOf(v) {
			if e.Weight > heaviest {
				f.hub, heaviest = min(e.To, mate[e.To]), e.Weight
			}
		}
		if u, ok := waiting[f]; ok {
			mate[u], mate[v] = v, u
			delete(waiting, f)
		} else {
			waiting[f] = v
		}
	}
}

// pairs groups each vertex with its mate.
func pairs(mate []int32) grouping {
	s := grouping{make([]int32, 0, len(mate)), make([]int32, 1, len(mate)+1)}
	for v, u := range mate {
		if u < int32(v) {
			continue
		}
		s.members = append(s.members, int32(v))
		if u > int32(v) {
			s.members = append(s.members, u)
		}
		s.start = append(s.start, int32(len(s.members)))
	}
	return s
}
