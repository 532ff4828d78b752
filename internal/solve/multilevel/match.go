package multilevel

// matching groups vertices in pairs: along edges or, if that leaves most of them single, as siblings.
func (c *coarsener) matching() grouping {
	mate := upTo(c.order()) // a vertex's own number while it is single
	c.visitAll(func(j *job, b block, visits []int32) []int32 { return c.matchNeighbours(j, b, visits, mate) })
	groups := couples(mate)
	if groups.count() > c.order()-c.order()/6 {
		c.matchSiblings(mate)
		groups = couples(mate)
	}
	return groups
}

// matchNeighbours pairs each vertex with the single neighbour of the best weight²/size, a rating that
// keeps groups round (Holtgrewe, Sanders and Schulz 2010).
func (c *coarsener) matchNeighbours(j *job, b block, visits, mate []int32) (seam []int32) {
	seam = visits[:0]
	for _, v := range visits {
		if mate[v] != v {
			continue
		}
		if !b.holdsAll(c.arcsOf(v)) {
			seam = append(seam, v)
			continue
		}
		best, bestRating, heaviest := v, float32(-1), float32(0)
		for _, e := range c.arcsOf(v) {
			rating := e.weight * e.weight / c.size[e.to]
			if rating > heaviest {
				heaviest = rating
			}
			if rating > bestRating && mate[e.to] == e.to && c.size[v]+c.size[e.to] <= c.largest && c.alike(v, e.to) {
				best, bestRating = e.to, rating
			}
		}
		// A vertex whose good partners are taken waits for the next level.
		if best != v && (4*bestRating >= heaviest || j.below(4) == 0) {
			mate[v], mate[best] = best, v
		}
	}
	return seam
}

// matchSiblings pairs single vertices that have the same heaviest neighbour, or none. Stars, loose
// vertices and scattered pins would otherwise stop the coarsening.
func (c *coarsener) matchSiblings(mate []int32) {
	type family struct {
		hub, domain int32
		colour      int64
	}
	waiting := map[family]int32{}
	for v := range c.order() {
		if mate[v] != v || c.size[v] > c.largest/2 {
			continue
		}
		f, heaviest := family{hub: -1, domain: c.domainOf(v)}, float32(0)
		if c.colour != nil {
			f.colour = c.colour[v]
		}
		for _, e := range c.arcsOf(v) {
			if e.weight > heaviest {
				f.hub, heaviest = min(e.to, mate[e.to]), e.weight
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

// couples groups each vertex with its mate.
func couples(mate []int32) grouping {
	s := grouping{make([]int32, 0, len(mate)), make([]int32, 1, len(mate)+1)}
	for v, u := range mate {
		if u < int32(v) {
			continue
		}
		if s.members = append(s.members, int32(v)); u > int32(v) {
			s.members = append(s.members, u)
		}
		s.start = append(s.start, int32(len(s.members)))
	}
	return s
}
