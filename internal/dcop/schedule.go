package dcop

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// schedule says which messages a dense run stores whole. In MB-DPOP (Petcu and
// Faltings, IJCAI 2007) the others form clusters, each under a root whose own
// message is small enough. A cluster is solved once for each tuple over its cut
// variables, which leaves every message in it small.
type schedule struct {
	clusters map[int]*cluster // by root; empty in plain DPOP
	scratch  float64          // cells that the largest cluster takes
	cells    float64          // scratch and the stored messages
	work     float64
}

type cluster struct {
	// nodes are in the order of elimination, so the root is last.
	nodes []*Node
	// cut has the variable on which most work depends first, to change seldom.
	cut Scope
	// levels has, for each node, the length of the prefix of cut that its
	// message depends on. It is computed again only when that changes.
	levels []int
}

// stepWork is the time to set up a join, in cells.
const stepWork = 2000

// freshCellWork is the time to obtain a cell's memory and write it out of the
// cache, in cells of a join.
const freshCellWork = 10

// time estimates a run, in cells of a join.
func (plan *schedule) time() float64 { return plan.work + freshCellWork*plan.cells }

// planBounded returns the fastest schedule among those that take at most
// room cells and bound each message by a power of two. It is nil if none fits.
func planBounded(t *Tree, room float64) (best *schedule) {
	worse := 0
	largest := min(room, max(t.Stats().LargestMessage, 1))
	for bound := math.Exp2(math.Ceil(math.Log2(largest))); bound >= 1 && worse < 4; bound /= 2 {
		if plan := newSchedule(t, bound); plan.cells <= room && (best == nil || plan.time() < best.time()) {
			best, worse = plan, 0
		} else if best != nil {
			worse++
		}
	}
	return best
}

func newSchedule(t *Tree, bound float64) *schedule {
	plan := &schedule{clusters: map[int]*cluster{}}
	root := make([]int, len(t.Nodes))
	for _, id := range slices.Backward(t.Order) {
		root[id] = id
		if t.Nodes[id].Separator.Cells() > bound {
			root[id] = root[t.Nodes[id].Parent]
			plan.clusters[root[id]] = &cluster{}
		}
	}
	for _, id := range t.Order {
		n, c := &t.Nodes[id], plan.clusters[root[id]]
		if root[id] == id && n.Parent >= 0 {
			plan.cells += n.Separator.Cells()
		}
		if c == nil {
			plan.work += n.work()
			continue
		}
		c.nodes = append(c.nodes, n)
		if root[id] == id {
			cells, work := c.chooseCut(bound)
			plan.scratch, plan.work = max(plan.scratch, cells), min(plan.work+work, manyCells)
		}
	}
	plan.cells += plan.scratch
	return plan
}

// chooseCut cuts, again and again, the variable that occurs in the most work of
// messages above the bound. It returns the cluster's memory and work.
func (c *cluster) chooseCut(bound float64) (cells, work float64) {
	isCut := map[int]bool{}
	sizes := func(n *Node) (message, join float64) {
		message = 1
		for _, v := range n.Separator {
			if !isCut[v.ID] {
				message = min(message*float64(v.Size), manyCells)
			}
		}
		if isCut[n.Variable.ID] {
			return message, message
		}
		return message, message * float64(n.Variable.Size)
	}
	for c.cut.Cells() < hopelessWork {
		scores := map[Variable]float64{}
		for _, n := range c.nodes {
			if message, join := sizes(n); message > bound {
				for _, v := range n.Separator {
					if !isCut[v.ID] && v.Size > 1 {
						scores[v] += join
					}
				}
			}
		}
		if len(scores) == 0 {
			break
		}
		next := slices.MaxFunc(slices.Collect(maps.Keys(scores)), func(a, b Variable) int {
			return cmp.Or(cmp.Compare(scores[a], scores[b]), a.ID-b.ID)
		})
		isCut[next.ID] = true
		c.cut = append(c.cut, next)
	}

	dependentWork := map[Variable]float64{}
	for _, v := range c.cut {
		for i, level := range c.levelsOf(Scope{v}) {
			_, join := sizes(c.nodes[i])
			dependentWork[v] += float64(level) * join
		}
	}
	slices.SortStableFunc(c.cut, func(a, b Variable) int { return cmp.Compare(dependentWork[b], dependentWork[a]) })
	c.levels = c.levelsOf(c.cut)
	for i, n := range c.nodes {
		message, join := sizes(n)
		cells, work = cells+message, work+min((join+stepWork)*c.cut[:c.levels[i]].Cells(), manyCells)
	}
	return cells, work
}

// levelsOf returns the nodes' levels under a cut.
func (c *cluster) levelsOf(cut Scope) []int {
	levels := make([]int, len(c.nodes))
	inherited := map[int]int{} // by ID, the highest level of a child
	for i, n := range c.nodes {
		level := max(inherited[n.Variable.ID], cut.Index(n.Variable.ID)+1)
		for _, v := range n.Separator {
			level = max(level, cut.Index(v.ID)+1)
		}
		levels[i], inherited[n.Parent] = level, max(inherited[n.Parent], level)
	}
	return levels
}
