package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
)

const (
	// batchCells is about the least that is worth handing to another thread.
	batchCells = 1000
	// A pass has at most about maxBatches, for at most maxHands threads.
	maxBatches, maxHands = 64, 8
)

// crew shares a pass among threads: by batches of queries, and within a query that
// outweighs the rest by limbs of its forest. The division depends on the instance
// alone, so that results and counted work are the same on any number of threads.
type crew struct {
	threads int
	// batches are runs of queries. They leave out the giants, which have limbs.
	batches []instance.Span
	giants  []int32
	// hands has work space for each thread, and growers for each limb of a giant.
	hands, growers []*Relaxation
}

// limb is a subtree of a query's forest, as a run of the query's order.
type limb = instance.Span

func (r *Relaxation) addCrew(threads int) {
	c, cells := &r.crew, 0
	c.threads, c.hands = min(threads, maxHands), []*Relaxation{r}
	for i := range int32(len(r.queries)) {
		q, own := &r.queries[i], 0
		for id := range q.vertices.All() {
			own += len(r.vertices[id].options)
		}
		if q.method != byEnumeration && own > 10*batchCells && 4*own > r.cells {
			r.divide(q)
			c.giants, cells = append(c.giants, i), 0
			continue
		}
		if cells == 0 {
			c.batches = append(c.batches, instance.Span{First: i})
		}
		c.batches[len(c.batches)-1].End = i + 1
		if cells += 1 + own; cells > max(batchCells, r.cells/maxBatches) {
			cells = 0
		}
	}
}

// divide cuts a query's forest into limbs, the largest first, and a trunk.
func (r *Relaxation) divide(q *query) {
	const fewest = 8 // limbs, if they could be all of the forest
	sizes := make([]int32, len(q.order))
	for rank, id := range slices.Backward(q.order) {
		if sizes[rank]++; r.vertices[id].parent != none {
			sizes[r.vertices[r.vertices[id].parent].rank] += sizes[rank]
		}
	}
	for rank := int32(0); int(rank) < len(q.order); {
		if size := int(sizes[rank]); size*fewest <= len(q.order) && size*maxBatches >= len(q.order) {
			q.limbs, rank = append(q.limbs, limb{First: rank, End: rank + sizes[rank]}), rank+sizes[rank]
		} else {
			q.trunk, rank = append(q.trunk, q.order[rank]), rank+1
		}
	}
	slices.SortStableFunc(q.limbs, func(a, b limb) int { return b.Len() - a.Len() })
}

// helper returns the same relaxation with the work space that every step needs.
func (r *Relaxation) helper() *Relaxation {
	return &Relaxation{relaxed: r.relaxed, position: parallel.Scratch[int32](len(r.position)), byZone: parallel.Scratch[float64](len(r.byZone))}
}

// gather takes over the work and the trails of some helpers. Changes to different
// queries can be undone in any order.
func (r *Relaxation) gather(helpers []*Relaxation) {
	for _, h := range helpers {
		r.work, r.ended, r.trail = r.work+h.work, r.ended || h.ended, append(r.trail, h.trail...)
		h.work, h.checked, h.trail = 0, h.checked-h.work, nil
	}
}

// eachQuery calls do for the queries, with a hand that no other call is using. Once do
// returns false, or the context ends, it may skip later ones.
func (r *Relaxation) eachQuery(do func(hand *Relaxation, id int32) bool) {
	c := &r.crew
	for _, id := range c.giants {
		do(r, id)
	}
	for len(c.hands) < min(c.threads, len(c.batches)) {
		hand := r.helper()
		hand.equip(len(r.values), len(r.messages), len(r.enumerator.finish))
		c.hands = append(c.hands, hand)
	}
	parallel.For(c.threads, len(c.batches), func(worker, i int) {
		hand := c.hands[worker]
		for id := range c.batches[i].All() {
			if hand.interrupted() || !do(hand, id) {
				return
			}
		}
	})
	r.gather(c.hands[1:])
}

// eachLimb calls grow for the vertices of every limb of a query, and reports whether
// all calls succeeded. A grower writes to r's rows, but has labels of its own.
func (r *Relaxation) eachLimb(q *query, grow func(grower *Relaxation, vertices []int32) bool) bool {
	c := &r.crew
	for len(c.growers) < len(q.limbs) {
		c.growers = append(c.growers, r.helper())
	}
	var failed [maxBatches]bool
	parallel.For(c.threads, len(q.limbs), func(_, i int) {
		g := c.growers[i]
		g.values, g.messages, g.pieces.inside = r.values, r.messages, r.pieces.inside
		failed[i] = !grow(g, q.order[q.limbs[i].First:q.limbs[i].End])
	})
	r.gather(c.growers)
	return !slices.Contains(failed[:], true)
}
