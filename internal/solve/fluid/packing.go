package fluid

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Possible reports whether a level passes the tests that need no linear program. If it does
// not, no plan meets it. It leaves losses out.
func (x *Relaxation) Possible(level Level) bool {
	views := level.views()
	for _, c := range x.regions[0].classes {
		if !x.hottestFits(c, level, views) {
			return false
		}
	}
	for i := range x.regions {
		for _, v := range views {
			for r := range x.in.Resources {
				if !x.packs(&x.regions[i], level, v, r) {
					return false
				}
			}
		}
	}
	return true
}

// hottestFits reports whether the busiest replica of a class is within its max_load, and has a node.
func (x *Relaxation) hottestFits(c *class, level Level, views []view) bool {
	_, part := c.parts()
	if g := c.op.Growth; g != nil {
		for r, limit := range g.MaxLoad {
			if !instance.Within(level.Headroom*part*g.Load[r], limit) {
				return false
			}
		}
	}
	for k := range x.kinds {
		if x.fits(c, part, k, views) {
			return true
		}
	}
	return false
}

// item is some replicas, each of which takes at least some amount.
type item struct{ size, count float64 }

// Counting is for problems with few different replicas, or few large ones.
const mostItems, mostCountingSteps = 4096, 20_000

// packs tests one resource of a region. For each size, the replicas of at least that size need
// as many places for one, and as much room on the nodes that have such a place.
func (x *Relaxation) packs(region *region, level Level, v view, r int) bool {
	var items []item
	volume, room := 0.0, 0.0
	for _, c := range region.classes {
		replicas, load := c.replicas(level), v.factor*c.load[r]
		volume += c.copies * (replicas*c.fixed[r] + load)
		switch {
		case len(items) >= mostItems:
		case c.op.Weighted():
			for _, part := range c.op.Growth.Parts[:min(len(c.op.Growth.Parts), mostItems)] {
				items = append(items, item{c.fixed[r] + part*load, 1})
			}
		default:
			items = append(items, item{c.fixed[r] + load/float64(c.widest), c.copies * replicas})
		}
	}
	for _, k := range region.kinds {
		room += float64(len(x.kinds[k].nodes)) * v.room(x.kinds[k].capacity[r])
	}
	if volume > room {
		return false
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(b.size, a.size) })
	count, volume := 0.0, 0.0
	for i, next := range items {
		if next.size <= 0 || i*len(region.kinds) > mostCountingSteps {
			break
		}
		count += next.count
		volume += next.count * next.size
		places, room := 0.0, 0.0
		for _, k := range region.kinds {
			if each := v.room(x.kinds[k].capacity[r]); each >= next.size {
				nodes := float64(len(x.kinds[k].nodes))
				places += nodes * math.Floor(each/next.size)
				room += nodes * each
			}
		}
		if count > places || volume > room {
			return false
		}
	}
	return true
}
