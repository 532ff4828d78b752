package multilevel

// A border is the cost of the traffic between a bin and one of its neighbours.
type border struct {
	bin  int32
	cost float64
}

// borders lists the neighbours of each bin, given the vertices of its boundary.
func (r *refiner) borders(members [][]int32) [][]border {
	all, slot := make([][]border, r.bins()), make([]int, r.bins())
	for a := range r.bins() {
		var list []border
		for _, v := range members[a] {
			for _, e := range r.arcsOf(v) {
				if b := r.part[e.to]; b != a {
					if slot[b] >= len(list) || list[slot[b]].bin != b {
						slot[b], list = len(list), append(list, border{bin: b})
					}
					list[slot[b]].cost += float64(e.weight) * (r.distance(a, b) + tolerance)
				}
			}
			r.work += int64(r.degree(v))
		}
		all[a] = list
	}
	return all
}

// regions cuts the bins in use into random, disjoint groups of up to size bins that share much traffic.
// A group also gets an idle bin if there is one, so that the choice of bins can change, and a group that
// is overfull or alone gets the bins that it lacks from anywhere.
func (r *refiner) regions(size int) []piece {
	members := buckets(r.part, r.bins())
	g := r.newGrouper(r.borders(r.byBin(r.boundary())))
	r.work += 2 * int64(r.order())
	order := upTo(r.bins())
	r.shuffle(order)
	var idle, busy []int32
	for _, b := range order {
		if len(members[b]) == 0 {
			idle = append(idle, b)
		} else {
			busy = append(busy, b)
		}
	}
	var pieces []piece
	for _, seed := range busy {
		if g.taken[seed] {
			continue
		}
		bins := g.grow(seed, size)
		if len(idle) > 0 {
			bins = append(bins, g.recruit(&idle, members[seed]))
		}
		for i := 0; i < len(busy) && (len(bins) == 1 || len(bins) < size && r.excessOf(seed) > 0); i++ {
			if b := busy[i]; !g.taken[b] {
				g.taken[b], bins = true, append(bins, b)
			}
		}
		if len(bins) > 1 {
			var c piece
			for _, b := range bins {
				c.vertices, c.zones = append(c.vertices, members[b]...), append(c.zones, r.hierarchy().zones[b])
			}
			pieces = append(pieces, c)
		}
	}
	return pieces
}

// A grouper hands out groups of neighbouring bins.
type grouper struct {
	*refiner
	borders  [][]border
	taken    []bool
	frontier heap
}

func (r *refiner) newGrouper(borders [][]border) *grouper {
	return &grouper{refiner: r, borders: borders, taken: make([]bool, r.bins()), frontier: heap{place: make([]int32, r.bins())}}
}

// grow takes free bins around seed, mostly those with the costliest borders to the ones taken.
func (g *grouper) grow(seed int32, size int) (bins []int32) {
	for g.frontier.set(seed, 0); len(bins) < size && !g.frontier.empty(); {
		a := g.frontier.pop().vertex
		g.taken[a], bins = true, append(bins, a)
		for _, n := range g.borders[a] {
			if !g.taken[n.bin] {
				pull := n.cost * g.between(0.1, 1)
				if g.frontier.has(n.bin) {
					pull += g.frontier.of(n.bin)
				}
				g.frontier.set(n.bin, pull)
			}
		}
	}
	g.frontier.clear()
	return bins
}

// recruit removes from idle the best of a few bins as a new home for one of the vertices: the one with
// the least rent, or failing that the nearest.
func (g *grouper) recruit(idle *[]int32, vertices []int32) int32 {
	list, v := *idle, vertices[g.below(int32(len(vertices)))]
	merit := func(b int32) score {
		s := score{cost: g.rent(v, b) + g.distance(g.part[v], b)*g.between(0, 0.5)}
		if !g.allows(v, b) || !g.fits(v, b) {
			s.excess = 1
		}
		return s
	}
	best := merit(list[0])
	for range 1 << g.below(7) {
		i := g.below(int32(len(list)))
		if s := merit(list[i]); s.better(best) {
			best, list[0], list[i] = s, list[i], list[0]
		}
	}
	*idle = list[1:]
	return list[0]
}

// adopt gives the vertices of a piece the zones, which are single bins, that part names. It takes the
// change back if that worsens the true score, and returns by how much the cost fell.
func (r *refiner) adopt(c piece, part []int32) (gain float64) {
	excess := func() (sum float64) {
		for _, z := range c.zones {
			sum += r.excessOf(z.id)
		}
		return sum
	}
	before := score{excess: excess()}
	r.trail = r.trail[:0]
	for i, v := range c.vertices {
		if b := c.zones[part[i]].id; b != r.part[v] {
			r.gather(v)
			gain += r.costAt(v, r.part[v]) - r.costAt(v, b)
			r.try(v, b)
		}
	}
	if before.better(score{excess(), -gain}) {
		r.rewind(0)
		return 0
	}
	return gain
}
