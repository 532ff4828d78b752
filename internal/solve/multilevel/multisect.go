package multilevel

import "slices"

// multisect solves p from the top of its hierarchy down: it shares the vertices among the root's zones,
// then those of each zone among that zone's children, and so on. divide solves each of these problems.
func (j *job) multisect(p problem, divide func(j *job, sub problem, depth int) []int32) []int32 {
	root := p.hierarchy().root
	l := p.newLayout(slices.Repeat([]int32{root.id}, int(p.order())))
	pieces := []piece{{upTo(p.order()), root.children}}
	for depth := 0; len(pieces) > 0; depth++ {
		if j.stopped() {
			return l.fill(pieces)
		}
		l.number(pieces)
		parts := make([][]int32, len(pieces))
		solve := func(j *job, i int) {
			sub := j.extract(l, pieces[i], !l.tree.exact)
			reserve(sub, pieces[i].zones)
			parts[i] = divide(j, sub, depth)
			for k, v := range pieces[i].vertices {
				l.where[v] = pieces[i].zones[parts[i][k]].id
			}
		}
		if l.tree.exact {
			j.each(len(pieces), solve)
		} else {
			// Each piece turns to face the pieces divided before it.
			for i := range pieces {
				solve(j, i)
			}
		}
		var next []piece
		for i, c := range pieces {
			for z, members := range buckets(parts[i], int32(len(c.zones))) {
				if len(members) > 0 && c.zones[z].children != nil {
					for k, m := range members {
						members[k] = c.vertices[m]
					}
					next = append(next, piece{members, c.zones[z].children})
				}
			}
		}
		pieces = next
	}
	return l.where
}

// reserve lowers the capacities of zones that will be divided further, so that those divisions have
// some slack too. If the load does not fit, it raises all capacities in proportion.
func reserve(sub problem, zones []*zone) {
	const most = 0.04 // of a zone's capacity
	kept := 0.4       // of the slack
	if sub.scarceResources() > 1 {
		kept = 0.75
	}
	for r, load := range sub.totalLoad() {
		slack := 1 - load/(sub.totalCapacity(r)+tolerance)
		for b, z := range zones {
			switch c := &sub.capacityOf(int32(b))[r]; {
			case slack < 0:
				*c *= 1 - slack
			case z.children != nil:
				*c *= 1 - min(kept*slack, most)
			}
		}
	}
}
