package multilevel

import (
	"math"
	"slices"
)

// A recutter replaces the border of two bins by a minimum cut through a band along it. While that cut
// overfills a bin, it ties one more vertex to the other bin and augments the flow, as FlowCutter does
// (Hamann and Strasser 2018). It moves thousands of vertices at once across plateaus and barriers.
type recutter struct {
	*refiner
	net   flowNetwork
	end   int64    // the count of work at which it gives up
	pair  [2]int32 // the bins of the source and the sink
	band  []int32  // by node, its vertex
	node  []int32  // by vertex, its node, or -1
	depth []int32  // by node, its distance from the border, negative on the sink's side
	fill  []int32  // by node, where its next pipe goes

	side   []int8       // by node: the side that reaches it in the residual network, or open
	outer  [2][]float64 // by side and resource, the load outside the band
	held   [2][]float64 // the same with the nodes that the side reaches
	fringe [2][]int32   // by side, nodes just beyond those it reaches
}

const open = -1

// recutAll tries each pair of neighbouring bins once, until it has done about the given work, and returns
// the fall in cost.
func (r *refiner) recutAll(work int64) (gain float64) {
	c := recutter{refiner: r, net: flowNetwork{job: r.job}, node: slices.Repeat([]int32{-1}, int(r.order())), end: r.work + work}
	for s := range 2 {
		c.outer[s], c.held[s] = make([]float64, r.resources), make([]float64, r.resources)
	}
	members, sizes := r.byBin(r.boundary()), make([]int, r.bins())
	for _, b := range r.part {
		sizes[b]++
	}
	borders, order := r.borders(members), upTo(r.bins())
	r.shuffle(order)
	for _, a := range order {
		for _, n := range borders[a] {
			if a < n.bin && r.distance(a, n.bin) > 0 && r.work < c.end && !r.stopped() {
				c.pair = [2]int32{a, n.bin}
				c.growBand(members, sizes)
				gain += c.recut()
				for _, v := range c.band {
					c.node[v] = -1
				}
			}
		}
	}
	return gain
}

// A band takes at most this share of each bin, and reaches at most this many edges from the border.
const bandShare, bandDepth = 0.3, 8

// growBand collects vertices breadth first from the border, on each side.
func (c *recutter) growBand(members [][]int32, sizes []int) {
	c.band, c.depth = c.band[:0], c.depth[:0]
	for s, a := range c.pair {
		first, b, sign := len(c.band), c.pair[1-s], int32(1-2*s)
		end := first + int(bandShare*float64(sizes[a]))
		add := func(v, depth int32) {
			if len(c.band) < end && c.part[v] == a && c.node[v] < 0 && c.allows(v, b) {
				c.node[v], c.band, c.depth = int32(len(c.band)), append(c.band, v), append(c.depth, depth)
			}
		}
		for _, v := range members[a] {
			for _, e := range c.arcsOf(v) {
				if c.part[e.to] == b {
					add(v, sign)
				}
			}
			c.work += int64(len(c.arcsOf(v))) / 2
		}
		for i := first; i < len(c.band) && len(c.band) < end && c.depth[i]*sign < bandDepth; i++ {
			for _, e := range c.arcsOf(c.band[i]) {
				add(e.to, c.depth[i]+sign)
			}
		}
	}
}

// build makes the network of the band, and returns the capacity of the cut that the solution has now.
// Every cut's capacity is its cost less one constant.
func (c *recutter) build() (now float64) {
	f, n, a, b := &c.net, int32(len(c.band)), c.pair[0], c.pair[1]
	f.start, f.terminal, c.fill = resized(f.start, n+1), resized(f.terminal, n), resized(c.fill, n)
	f.start[0] = 0
	for s, bin := range c.pair {
		copy(c.outer[s], c.used[int(bin)*c.resources:])
	}
	for u, v := range c.band {
		inner, saving := int32(0), c.rent(v, b)-c.rent(v, a) // what v saves in a
		for i, e := range c.arcsOf(v) {
			other, skew := c.part[e.to], 0.0
			if c.skew != nil {
				skew = float64(c.skew[int(c.start[v])+i])
			}
			if c.node[e.to] >= 0 {
				inner++
				saving -= skew * c.drift(a, b)
			} else {
				saving += float64(e.weight)*(c.distance(b, other)-c.distance(a, other)) + skew*(c.drift(b, other)-c.drift(a, other))
			}
		}
		c.fill[u], f.start[u+1], f.terminal[u] = f.start[u], f.start[u]+inner, saving
		if (saving > 0) != (c.part[v] == a) {
			now += math.Abs(saving)
		}
		for r, x := range c.loadOf(v) {
			c.outer[c.sideNow(int32(u))][r] -= x
		}
		c.work += 3*int64(len(c.arcsOf(v))) + 8
	}
	f.pipes = resized(f.pipes, f.start[n])
	span := c.distance(a, b)
	for u, v := range c.band {
		for _, e := range c.arcsOf(v) {
			if w := c.node[e.to]; w > int32(u) {
				capacity := float64(e.weight) * span
				f.pipes[c.fill[u]], f.pipes[c.fill[w]] = pipe{w, c.fill[w], capacity}, pipe{int32(u), c.fill[u], capacity}
				c.fill[u]++
				c.fill[w]++
				if c.part[v] != c.part[e.to] {
					now += capacity
				}
			}
		}
	}
	return now
}

func (c *recutter) sideNow(u int32) int8 {
	if c.depth[u] > 0 {
		return 0
	}
	return 1
}

// recut adopts a cheaper cut that fits, if it finds one, and returns the gain.
func (c *recutter) recut() float64 {
	now, flow := c.build(), 0.0
	for pierces := 1; ; pierces += 1 + pierces/2 {
		if flow += c.net.saturate(); flow >= now-flowSlop || c.work > c.end || c.stopped() {
			return 0
		}
		c.findSides()
		for {
			if rest := c.fitting(); rest != open {
				c.apply(rest)
				return now - flow
			}
			s := c.lighter()
			if u := c.pick(s, open); u >= 0 { // the cut stays a minimum
				c.tie(s, u)
				c.spread(s, u)
				continue
			}
			count := 0
			for ; count < pierces; count++ {
				u := c.pick(s, 1-s)
				if u < 0 {
					break
				}
				flow += c.tie(s, u)
				c.side[u] = s
			}
			if count == 0 {
				return 0
			}
			break
		}
	}
}

// tied is the terminal capacity of a node that has been tied to a side. It is beyond any flow.
const tied = 1e30

// tie binds node u to side s, and returns the flow that this sends straight to the other side.
func (c *recutter) tie(s int8, u int32) float64 {
	sign := float64(1 - 2*s)
	flow := max(-sign*c.net.terminal[u], 0)
	c.net.terminal[u] = sign * tied
	return flow
}

// findSides marks what each side reaches.
func (c *recutter) findSides() {
	c.side = resized(c.side, c.net.order())
	for u := range c.side {
		c.side[u] = open
	}
	for s := range int8(2) {
		copy(c.held[s], c.outer[s])
		c.fringe[s] = c.fringe[s][:0]
		for u, t := range c.net.terminal {
			if t*float64(1-2*s) > flowSlop && c.side[u] == open {
				c.spread(s, int32(u))
			}
		}
	}
}

// spread gives side s the open nodes that it reaches from u.
func (c *recutter) spread(s int8, u int32) {
	f := &c.net
	c.side[u], f.queue = s, append(f.queue[:0], u)
	for i := 0; i < len(f.queue); i++ {
		addTo(c.held[s], c.loadOf(c.band[f.queue[i]]))
		pipes := f.pipesOf(f.queue[i])
		for _, p := range pipes {
			if c.side[p.to] == s {
				continue
			}
			if s == 1 {
				p.free = f.pipes[p.twin].free
			}
			if p.free > flowSlop && c.side[p.to] == open {
				c.side[p.to], f.queue = s, append(f.queue, p.to)
			} else {
				c.fringe[s] = append(c.fringe[s], p.to)
			}
		}
		c.work += int64(len(pipes))
	}
}

// strain is by how much side s would exceed its limits with all that the other side does not reach.
// A bin that is overfull already may stay so.
func (c *recutter) strain(s int8) float64 {
	worst := math.Inf(-1)
	for r := range c.resources {
		own, other := int(c.pair[s])*c.resources+r, int(c.pair[1-s])*c.resources+r
		worst = max(worst, c.used[own]+c.used[other]-c.held[1-s][r]-max(c.limit[own], c.used[own]))
	}
	return worst
}

// fitting returns a side that can take all open nodes while both fit, or open.
func (c *recutter) fitting() int8 {
	for s := range int8(2) {
		fits := c.strain(s) <= 0
		for r, x := range c.held[1-s] {
			at := int(c.pair[1-s])*c.resources + r
			fits = fits && x <= max(c.limit[at], c.used[at])
		}
		if fits {
			return s
		}
	}
	return open
}

// lighter is the side that must grow the more before the other fits.
func (c *recutter) lighter() int8 {
	if c.strain(1) > c.strain(0) {
		return 0
	}
	return 1
}

// pick returns the node in the fringe of s that is now on a given side and lies deepest in what is now
// the bin of s; -1 if there is none.
func (c *recutter) pick(s, side int8) int32 {
	best, sign, kept := int32(-1), int32(1-2*s), c.fringe[s][:0]
	for _, u := range c.fringe[s] {
		if c.side[u] == s {
			continue
		}
		kept = append(kept, u)
		if c.side[u] == side && math.Abs(c.net.terminal[u]) < tied/2 && (best < 0 || c.depth[u]*sign > c.depth[best]*sign) {
			best = u
		}
	}
	c.fringe[s] = kept
	c.work += int64(len(kept)) / 4
	return best
}

// apply moves the band's vertices to their sides, and the open ones to rest.
func (c *recutter) apply(rest int8) {
	for u, v := range c.band {
		s := c.side[u]
		if s == open {
			s = rest
		}
		if c.part[v] != c.pair[s] {
			c.move(v, c.pair[s])
		}
	}
}
