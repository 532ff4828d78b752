package multilevel

import "slices"

// A layout says where the vertices of a problem are while parts of it are being solved apart.
type layout struct {
	problem
	tree  *hierarchy
	where []int32 // by vertex, the id of its zone; for a single bin that is the bin
	index []int32 // by vertex, its position in the list of the piece that holds it
}

// A piece is a set of vertices with the disjoint zones that they are to be shared among.
type piece struct {
	vertices []int32
	zones    []*zone
}

func (p problem) newLayout(where []int32) *layout {
	return &layout{problem: p, tree: p.hierarchy(), where: where, index: make([]int32, p.order())}
}

// number prepares disjoint pieces, which can then be extracted at the same time.
func (l *layout) number(pieces []piece) {
	for _, c := range pieces {
		for i, v := range c.vertices {
			l.index[v] = int32(i)
		}
	}
}

// current gives each vertex of a piece the position of its zone. The vertices must be in that order.
func (l *layout) current(c piece) []int32 {
	part, z := make([]int32, len(c.vertices)), int32(0)
	for i, v := range c.vertices {
		for c.zones[z].id != l.where[v] {
			z++
		}
		part[i] = z
	}
	return part
}

func (l *layout) holds(c piece, v int32) bool {
	i := int(l.index[v])
	return i < len(c.vertices) && c.vertices[i] == v
}

// extract makes a problem of a piece, with a bin for each zone. Edges that leave the piece become biases,
// unless the caller knows that they cost the same from all of its zones. If every zone is a single bin,
// then costs in the new problem differ from those in the whole by a constant.
func (j *job) extract(l *layout, c piece, outsideMatters bool) problem {
	sub := problem{target: &target{network: l.networkOf(c.zones)}}
	sub.graph = l.subgraph(c, sub.drifts != nil)
	l.poolZones(sub, c.zones)
	if l.domain != nil {
		l.narrowDomains(sub, c)
	}
	if l.biasStart != nil || outsideMatters {
		sums := newBiasSums(sub.graph, sub.bins())
		own, outside := l.ownBiases(c, sums), l.outsideBiases(c, sums)
		for _, v := range c.vertices {
			own(v)
			if outsideMatters {
				outside(v)
			}
			sums.endVertex()
		}
		sums.dropIfEmpty()
	}
	j.work += 2*sub.extent() + setupWork
	return sub
}

func (l *layout) subgraph(c piece, skewed bool) *graph {
	arcs := int32(0)
	for _, v := range c.vertices {
		arcs += l.degree(v)
	}
	g := &graph{
		start: make([]int32, 1, len(c.vertices)+1), arcs: make([]arc, 0, arcs),
		resources: l.resources, load: make([]float64, 0, len(c.vertices)*l.resources),
	}
	for _, v := range c.vertices {
		for i, e := range l.arcsOf(v) {
			if l.holds(c, e.to) {
				g.arcs = append(g.arcs, arc{l.index[e.to], e.weight})
				if skewed && l.skew != nil {
					g.skew = append(g.skew, l.skew[int(l.start[v])+i])
				}
			}
		}
		g.start = append(g.start, int32(len(g.arcs)))
		g.load = append(g.load, l.loadOf(v)...)
	}
	return g
}

// networkOf gives each zone a site, or all of them one if they are equally far apart.
func (l *layout) networkOf(zones []*zone) network {
	m := len(zones)
	first, _ := l.tree.separation(zones[0], zones[1])
	flat := network{site: make([]int32, m), sites: 1, distances: []float64{first}}
	if !slices.ContainsFunc(zones, func(z *zone) bool { return len(z.bins) > 1 || l.site[z.id] != l.site[zones[0].bins[0]] }) {
		return flat
	}
	n := network{site: upTo(int32(m)), sites: m, distances: make([]float64, m*m), drifts: make([]float64, m*m)}
	equal, symmetric := true, true
	for y := range zones {
		for z := range y {
			distance, drift := l.tree.separation(zones[y], zones[z])
			n.distances[y*m+z], n.distances[z*m+y] = distance, distance
			n.drifts[y*m+z], n.drifts[z*m+y] = drift, -drift
			equal, symmetric = equal && distance == first, symmetric && drift == 0
		}
	}
	if symmetric && equal {
		return flat
	}
	if symmetric {
		n.drifts = nil
	}
	return n
}

// poolZones gives each bin of sub the capacity of its zone, and the mean price of that capacity.
func (l *layout) poolZones(sub problem, zones []*zone) {
	sub.capacity = make([]float64, len(zones)*l.resources)
	for i, z := range zones {
		for _, b := range z.bins {
			addTo(sub.capacityOf(int32(i)), l.capacityOf(b))
		}
	}
	if l.price == nil {
		return
	}
	sub.price = make([]float64, len(sub.capacity))
	for at := range sub.price {
		bins, r := zones[at/l.resources].bins, at%l.resources
		for _, b := range bins {
			share := (l.capacityOf(b)[r] + tolerance) / (sub.capacity[at] + float64(len(bins))*tolerance)
			sub.price[at] += share * l.price[int(b)*l.resources+r]
		}
	}
	if slices.Equal(sub.price[l.resources:], sub.price[:len(sub.price)-l.resources]) {
		sub.price = nil
	}
}

// narrowDomains lets a vertex use the zones in which it may use any bin. Each has at least one.
func (l *layout) narrowDomains(sub problem, c piece) {
	narrowed := map[int32]int32{0: 0}
	sets := newDomainTable(sub.bins())
	domain := make([]int32, len(c.vertices))
	for i, v := range c.vertices {
		id, ok := narrowed[l.domain[v]]
		if !ok {
			set := newBitset(sub.bins())
			for k, z := range c.zones {
				if slices.ContainsFunc(z.bins, l.domains[l.domain[v]].has) {
					set.add(int32(k))
				}
			}
			id = sets.intern(set)
			narrowed[l.domain[v]] = id
		}
		domain[i] = id
	}
	if len(sets.sets) > 1 {
		sub.domain, sub.domains = domain, sets.sets
	}
}

// ownBiases returns a function that adds, for each zone, a vertex's least bias among the zone's bins.
func (l *layout) ownBiases(c piece, sums *biasSums) func(v int32) {
	if l.biasStart == nil {
		return func(int32) {}
	}
	zoneOf := positions(c.zones, l.bins())
	least, count := make([]float64, len(c.zones)), make([]int, len(c.zones))
	return func(v int32) {
		for _, b := range l.biasesOf(v) {
			if z := zoneOf[b.bin]; z >= 0 {
				if count[z]++; count[z] == 1 || b.cost < least[z] {
					least[z] = b.cost
				}
			}
		}
		for _, b := range l.biasesOf(v) {
			if z := zoneOf[b.bin]; z >= 0 && count[z] > 0 {
				if least[z] < 0 || count[z] == len(c.zones[z].bins) {
					sums.add(z, least[z])
				}
				count[z] = 0
			}
		}
	}
}

// outsideBiases returns a function that adds, for each zone, what a vertex's edges out of the piece cost
// from there.
func (l *layout) outsideBiases(c piece, sums *biasSums) func(v int32) {
	type route struct{ distance, drift float64 }
	known := map[int32][]route{} // by outside zone; empty if it is equally far from all zones
	routesTo := func(id int32) []route {
		routes, ok := known[id]
		if !ok {
			routes = make([]route, len(c.zones))
			for i, z := range c.zones {
				routes[i].distance, routes[i].drift = l.tree.separation(z, l.tree.zones[id])
			}
			if slices.Equal(routes[1:], routes[:len(routes)-1]) {
				routes = nil
			}
			known[id] = routes
		}
		return routes
	}
	return func(v int32) {
		for i, e := range l.arcsOf(v) {
			if l.holds(c, e.to) {
				continue
			}
			skew := 0.0
			if l.skew != nil {
				skew = float64(l.skew[int(l.start[v])+i])
			}
			for z, r := range routesTo(l.where[e.to]) {
				sums.add(int32(z), float64(e.weight)*r.distance+skew*r.drift)
			}
		}
	}
}
