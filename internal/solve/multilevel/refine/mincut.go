package refine

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/flow"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// A flowRefiner replaces the border of two bins by a minimum cut through a corridor along it. While that
// cut overfills a bin, it pierces the cut: it fixes one more vertex to the other bin and augments the
// flow, as FlowCutter does (Hamann and Strasser, "Graph bisection with Pareto optimization", 2018). It
// moves thousands of vertices at once across plateaus and barriers.
type flowRefiner struct {
	*Refiner
	net      flow.Network
	end      int64    // the count of work at which it gives up
	pair     [2]int32 // the bins of the source and the sink
	corridor []int32  // by node, its vertex
	node     []int32  // by vertex, its node, or -1
	depth    []int32  // by node, its distance from the border, negative on the sink's side
	fill     []int32  // by node, where its next arc goes

	side    []int8 // by node: the side that reaches it in the residual network, or undecided
	queue   []int32
	outer   [2][]float64 // by side and resource, the load outside the corridor
	reached [2][]float64 // the same with the nodes that the side reaches
	fringe  [2][]int32   // by side, nodes just beyond those it reaches
}

// undecided marks a node that neither the source nor the sink reaches.
const undecided = -1

// refineByFlows tries each pair of neighbouring bins once, until it has done about the given work, and returns
// the fall in cost.
func (r *Refiner) refineByFlows(work int64) (gain float64) {
	c := flowRefiner{Refiner: r, net: flow.Network{Job: r.Job}, node: slices.Repeat([]int32{-1}, int(r.Order())), end: r.Work + work}
	for s := range 2 {
		c.outer[s], c.reached[s] = make([]float64, r.Resources), make([]float64, r.Resources)
	}
	members, sizes := r.byBin(r.boundary()), make([]int, r.Bins())
	for _, b := range r.Part {
		sizes[b]++
	}
	borders, order := r.borders(members), graph.UpTo(r.Bins())
	r.Shuffle(order)
	for _, a := range order {
		for _, n := range borders[a] {
			if a < n.bin && r.Distance(a, n.bin) > 0 && r.Work < c.end && !r.Stopped() {
				c.pair = [2]int32{a, n.bin}
				c.growCorridor(members, sizes)
				gain += c.findCut()
				for _, v := range c.corridor {
					c.node[v] = -1
				}
			}
		}
	}
	return gain
}

// A corridor takes at most this share of each bin, and reaches at most this many edges from the border.
const corridorShare, corridorDepth = 0.3, 8

// growCorridor collects vertices breadth first from the border, on each side.
func (c *flowRefiner) growCorridor(members [][]int32, sizes []int) {
	c.corridor, c.depth = c.corridor[:0], c.depth[:0]
	for s, a := range c.pair {
		first, b, sign := len(c.corridor), c.pair[1-s], int32(1-2*s)
		end := first + int(corridorShare*float64(sizes[a]))
		add := func(v, depth int32) {
			if len(c.corridor) < end && c.Part[v] == a && c.node[v] < 0 && c.Allows(v, b) {
				c.node[v], c.corridor, c.depth = int32(len(c.corridor)), append(c.corridor, v), append(c.depth, depth)
			}
		}
		for _, v := range members[a] {
			for _, e := range c.ArcsOf(v) {
				if c.Part[e.To] == b {
					add(v, sign)
				}
			}
			c.Work += int64(len(c.ArcsOf(v))) / 2
		}
		for i := first; i < len(c.corridor) && len(c.corridor) < end && c.depth[i]*sign < corridorDepth; i++ {
			for _, e := range c.ArcsOf(c.corridor[i]) {
				add(e.To, c.depth[i]+sign)
			}
		}
	}
}

// build makes the network of the corridor, and returns the capacity of the cut that the solution has now.
// Every cut's capacity is its cost less one constant.
func (c *flowRefiner) build() (now float64) {
	f, n, a, b := &c.net, int32(len(c.corridor)), c.pair[0], c.pair[1]
	f.Start, f.Terminal, c.fill = graph.Resized(f.Start, n+1), graph.Resized(f.Terminal, n), graph.Resized(c.fill, n)
	f.Start[0] = 0
	for s, bin := range c.pair {
		copy(c.outer[s], c.used[int(bin)*c.Resources:])
	}
	for u, v := range c.corridor {
		inner, saving := int32(0), c.UnaryCost(v, b)-c.UnaryCost(v, a) // what v saves in a
		for i, e := range c.ArcsOf(v) {
			other, netRate := c.Part[e.To], 0.0
			if c.NetRate != nil {
				netRate = float64(c.NetRate[int(c.Start[v])+i])
			}
			if c.node[e.To] >= 0 {
				inner++
				saving -= netRate * c.Asymmetry(a, b)
			} else {
				saving += float64(e.Weight)*(c.Distance(b, other)-c.Distance(a, other)) + netRate*(c.Asymmetry(b, other)-c.Asymmetry(a, other))
			}
		}
		c.fill[u], f.Start[u+1], f.Terminal[u] = f.Start[u], f.Start[u]+inner, saving
		if (saving > 0) != (c.Part[v] == a) {
			now += math.Abs(saving)
		}
		for r, x := range c.LoadOf(v) {
			c.outer[c.sideNow(int32(u))][r] -= x
		}
		c.Work += 3*int64(len(c.ArcsOf(v))) + 8
	}
	f.Arcs = graph.Resized(f.Arcs, f.Start[n])
	span := c.Distance(a, b)
	for u, v := range c.corridor {
		for _, e := range c.ArcsOf(v) {
			if w := c.node[e.To]; w > int32(u) {
				capacity := float64(e.Weight) * span
				f.Arcs[c.fill[u]], f.Arcs[c.fill[w]] = flow.Arc{To: w, Reverse: c.fill[w], Residual: capacity}, flow.Arc{To: int32(u), Reverse: c.fill[u], Residual: capacity}
				c.fill[u]++
				c.fill[w]++
				if c.Part[v] != c.Part[e.To] {
					now += capacity
				}
			}
		}
	}
	return now
}

func (c *flowRefiner) sideNow(u int32) int8 {
	if c.depth[u] > 0 {
		return 0
	}
	return 1
}

// findCut adopts a cheaper cut that fits, if it finds one, and returns the gain.
func (c *flowRefiner) findCut() float64 {
	now, sent := c.build(), 0.0
	for pierces := 1; ; pierces += 1 + pierces/2 {
		if sent += c.net.Maximize(); sent >= now-flow.Epsilon || c.Work > c.end || c.Stopped() {
			return 0
		}
		c.findSides()
		for {
			if rest := c.fitting(); rest != undecided {
				c.apply(rest)
				return now - sent
			}
			s := c.lighter()
			if u := c.pick(s, undecided); u >= 0 { // the cut stays a minimum
				c.pierce(s, u)
				c.reach(s, u)
				continue
			}
			count := 0
			for ; count < pierces; count++ {
				u := c.pick(s, 1-s)
				if u < 0 {
					break
				}
				sent += c.pierce(s, u)
				c.side[u] = s
			}
			if count == 0 {
				return 0
			}
			break
		}
	}
}

// unbounded is the terminal capacity of a node that has been fixed to a side. It is beyond any flow.
const unbounded = 1e30

// pierce fixes node u to side s, and returns the flow that this sends straight to the other side.
func (c *flowRefiner) pierce(s int8, u int32) float64 {
	sign := float64(1 - 2*s)
	sent := max(-sign*c.net.Terminal[u], 0)
	c.net.Terminal[u] = sign * unbounded
	return sent
}

// findSides marks what each side reaches.
func (c *flowRefiner) findSides() {
	c.side = graph.Resized(c.side, c.net.Order())
	for u := range c.side {
		c.side[u] = undecided
	}
	for s := range int8(2) {
		copy(c.reached[s], c.outer[s])
		c.fringe[s] = c.fringe[s][:0]
		for u, t := range c.net.Terminal {
			if t*float64(1-2*s) > flow.Epsilon && c.side[u] == undecided {
				c.reach(s, int32(u))
			}
		}
	}
}

// overload is by how much side s would exceed its limits with all that the other side does not reach.
// A bin that is overfull already may stay so.
func (c *flowRefiner) overload(s int8) float64 {
	worst := math.Inf(-1)
	for r := range c.Resources {
		own, other := int(c.pair[s])*c.Resources+r, int(c.pair[1-s])*c.Resources+r
		worst = max(worst, c.used[own]+c.used[other]-c.reached[1-s][r]-max(c.limit[own], c.used[own]))
	}
	return worst
}

// fitting returns a side that can take all undecided nodes while both fit, or undecided.
func (c *flowRefiner) fitting() int8 {
	for s := range int8(2) {
		fits := c.overload(s) <= 0
		for r, x := range c.reached[1-s] {
			at := int(c.pair[1-s])*c.Resources + r
			fits = fits && x <= max(c.limit[at], c.used[at])
		}
		if fits {
			return s
		}
	}
	return undecided
}

// lighter is the side that must grow the more before the other fits.
func (c *flowRefiner) lighter() int8 {
	if c.overload(1) > c.overload(0) {
		return 0
	}
	return 1
}

// pick returns the node in the fringe of s that is now on a given side and lies deepest in what is now
// the bin of s; -1 if there is none.
func (c *flowRefiner) pick(s, side int8) int32 {
	best, sign, kept := int32(-1), int32(1-2*s), c.fringe[s][:0]
	for _, u := range c.fringe[s] {
		if c.side[u] == s {
			continue
		}
		kept = append(kept, u)
		if c.side[u] == side && math.Abs(c.net.Terminal[u]) < unbounded/2 && (best < 0 || c.depth[u]*sign > c.depth[best]*sign) {
			best = u
		}
	}
	c.fringe[s] = kept
	c.Work += int64(len(kept)) / 4
	return best
}

// apply moves the corridor's vertices to their sides, and the undecided ones to rest.
func (c *flowRefiner) apply(rest int8) {
	for u, v := range c.corridor {
		s := c.side[u]
		if s == undecided {
			s = rest
		}
		if c.Part[v] != c.pair[s] {
			c.move(v, c.pair[s])
		}
	}
}

// reach gives side s the undecided nodes that it reaches from u.
func (c *flowRefiner) reach(s int8, u int32) {
	f := &c.net
	c.side[u], c.queue = s, append(c.queue[:0], u)
	for i := 0; i < len(c.queue); i++ {
		graph.AddTo(c.reached[s], c.LoadOf(c.corridor[c.queue[i]]))
		arcs := f.ArcsOf(c.queue[i])
		for _, p := range arcs {
			if c.side[p.To] == s {
				continue
			}
			if s == 1 {
				p.Residual = f.Arcs[p.Reverse].Residual
			}
			if p.Residual > flow.Epsilon && c.side[p.To] == undecided {
				c.side[p.To], c.queue = s, append(c.queue, p.To)
			} else {
				c.fringe[s] = append(c.fringe[s], p.To)
			}
		}
		c.Work += int64(len(arcs))
	}
}
