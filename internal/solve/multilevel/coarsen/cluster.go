package coarsen

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// clusterSize is how many average vertices of its level a cluster may hold.
const clusterSize = 8

// clusters groups vertices by one round of label propagation (Meyerhenke, Sanders and Schulz 2014): each in
// turn joins the cluster with room to which it has the most weight. One such step does the work of two
// matchings, and follows the dense parts of an irregular graph better.
func (c *coarsener) clusters() grouping {
	n := c.Order()
	label, size, pull := graph.UpTo(n), slices.Clone(c.size), make([]float32, n)
	largest := min(c.largest, clusterSize/float32(n))
	c.visitAll(func(_ *job.Job, b job.Block, visits []int32) (deferred []int32) {
		deferred = visits[:0]
		for _, v := range visits {
			arcs, best := c.ArcsOf(v), label[v]
			if !inBlock(b, arcs) {
				deferred = append(deferred, v)
				continue
			}
			for _, e := range arcs {
				pull[label[e.To]] += e.Weight
			}
			size[best] -= c.size[v]
			most := pull[best]
			for _, e := range arcs {
				l := label[e.To]
				if w := pull[l]; (w > most || w == most && size[l] < size[best]) && size[l]+c.size[v] <= largest && c.alike(v, e.To) {
					best, most = l, w
				}
				pull[l] = 0
			}
			label[v] = best
			size[best] += c.size[v]
		}
		return deferred
	})
	c.Work += c.PassWork() / 2
	return groupBy(label)
}
