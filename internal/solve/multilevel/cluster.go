package multilevel

import "slices"

// clusterSize is how many average vertices of its level a cluster may hold.
const clusterSize = 8

// clusters groups vertices by one round of label propagation (Meyerhenke, Sanders and Schulz 2014): each in
// turn joins the cluster with room to which it has the most weight. One such step does the work of two
// matchings, and follows the dense parts of an irregular graph better.
func (c *coarsener) clusters() grouping {
	n := c.order()
	label, size, pull := upTo(n), slices.Clone(c.size), make([]float32, n)
	largest := min(c.largest, clusterSize/float32(n))
	c.visitAll(func(_ *job, b block, visits []int32) (seam []int32) {
		seam = visits[:0]
		for _, v := range visits {
			arcs, best := c.arcsOf(v), label[v]
			if !b.holdsAll(arcs) {
				seam = append(seam, v)
				continue
			}
			for _, e := range arcs {
				pull[label[e.to]] += e.weight
			}
			size[best] -= c.size[v]
			most := pull[best]
			for _, e := range arcs {
				l := label[e.to]
				if w := pull[l]; (w > most || w == most && size[l] < size[best]) && size[l]+c.size[v] <= largest && c.alike(v, e.to) {
					best, most = l, w
				}
				pull[l] = 0
			}
			label[v] = best
			size[best] += c.size[v]
		}
		return seam
	})
	c.work += c.extent() / 2
	return groupBy(label)
}
