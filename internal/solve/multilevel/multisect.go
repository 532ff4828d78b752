package multilevel

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// multisect solves p from the top of its hierarchy down: it shares the vertices among the root's groups,
// then those of each group among that group's children, and so on. divide solves each of these problems.
func multisect(j *job.Job, p graph.Problem, divide func(j *job.Job, sub graph.Problem, depth int) []int32) []int32 {
	root := p.Hierarchy().Root
	l := newLayout(p, slices.Repeat([]int32{root.ID}, int(p.Order())))
	pieces := []piece{{graph.UpTo(p.Order()), root.Children}}
	for depth := 0; len(pieces) > 0; depth++ {
		if j.Stopped() {
			return l.fill(pieces)
		}
		l.number(pieces)
		parts := make([][]int32, len(pieces))
		solve := func(j *job.Job, i int) {
			sub := extract(j, l, pieces[i], !l.tree.Exact)
			reserve(sub, pieces[i].groups)
			parts[i] = divide(j, sub, depth)
			for k, v := range pieces[i].vertices {
				l.where[v] = pieces[i].groups[parts[i][k]].ID
			}
		}
		if l.tree.Exact {
			j.Each(len(pieces), solve)
		} else {
			// Each piece must see where the pieces before it went, to put its parts near theirs.
			for i := range pieces {
				solve(j, i)
			}
		}
		var next []piece
		for i, c := range pieces {
			for z, members := range graph.Buckets(parts[i], int32(len(c.groups))) {
				if len(members) > 0 && c.groups[z].Children != nil {
					for k, m := range members {
						members[k] = c.vertices[m]
					}
					next = append(next, piece{members, c.groups[z].Children})
				}
			}
		}
		pieces = next
	}
	return l.where
}

// reserve lowers the capacities of groups that will be divided further, so that those divisions have
// some slack too. If the load does not fit, it raises all capacities in proportion.
func reserve(sub graph.Problem, groups []*graph.BinGroup) {
	const most = 0.04 // of a group's capacity
	kept := 0.4       // of the slack
	if sub.ScarceResources() > 1 {
		kept = 0.75
	}
	for r, load := range sub.TotalLoad() {
		slack := 1 - load/(sub.TotalCapacity(r)+graph.Tolerance)
		for b, z := range groups {
			switch c := &sub.CapacityOf(int32(b))[r]; {
			case slack < 0:
				*c *= 1 - slack
			case z.Children != nil:
				*c *= 1 - min(kept*slack, most)
			}
		}
	}
}
