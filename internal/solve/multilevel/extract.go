package multilevel

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

// A layout says where the vertices of a problem are while parts of it are being solved apart.
type layout struct {
	graph.Problem
	tree  *graph.Hierarchy
	where []int32 // by vertex, the id of its group; for a single bin that is the bin
	index []int32 // by vertex, its position in the list of the piece that holds it
}

// A piece is a set of vertices with the disjoint groups that they are to be shared among.
type piece struct {
	vertices []int32
	groups   []*graph.BinGroup
}

func newLayout(p graph.Problem, where []int32) *layout {
	return &layout{Problem: p, tree: p.Hierarchy(), where: where, index: make([]int32, p.Order())}
}

// number prepares disjoint pieces, which can then be extracted at the same time.
func (l *layout) number(pieces []piece) {
	for _, c := range pieces {
		for i, v := range c.vertices {
			l.index[v] = int32(i)
		}
	}
}

// piecesOf makes a piece of each region, ready to be extracted.
func (l *layout) piecesOf(regions []refine.Region) []piece {
	pieces := make([]piece, len(regions))
	for i, c := range regions {
		pieces[i].vertices = c.Vertices
		for _, b := range c.Bins {
			pieces[i].groups = append(pieces[i].groups, l.tree.Groups[b])
		}
	}
	l.number(pieces)
	return pieces
}

// current gives each vertex of a piece the position of its group. The vertices must be in that order.
func (l *layout) current(c piece) []int32 {
	part, z := make([]int32, len(c.vertices)), int32(0)
	for i, v := range c.vertices {
		for c.groups[z].ID != l.where[v] {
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

// extract makes a problem of a piece, with a bin for each group. Edges that leave the piece become biases,
// unless the caller knows that they cost the same from all of its groups. If every group is a single bin,
// then costs in the new problem differ from those in the whole by a constant.
func extract(j *job.Job, l *layout, c piece, outsideMatters bool) graph.Problem {
	sub := graph.Problem{Target: &graph.Target{Network: l.networkOf(c.groups)}}
	sub.Graph = l.subgraph(c, sub.Asymmetries != nil)
	l.poolGroups(sub, c.groups)
	if l.Domain != nil {
		l.narrowDomains(sub, c)
	}
	if l.BiasStart != nil || outsideMatters {
		sums := graph.NewBiasSums(sub.Graph, sub.Bins())
		own, outside := l.ownBiases(c, sums), l.outsideBiases(c, sums)
		for _, v := range c.vertices {
			own(v)
			if outsideMatters {
				outside(v)
			}
			sums.EndVertex()
		}
		sums.DropIfEmpty()
	}
	j.Work += 2*sub.PassWork() + job.SetupWork
	return sub
}

func (l *layout) subgraph(c piece, directed bool) *graph.Graph {
	arcs := int32(0)
	for _, v := range c.vertices {
		arcs += l.Degree(v)
	}
	g := &graph.Graph{
		Start: make([]int32, 1, len(c.vertices)+1), Arcs: make([]graph.Arc, 0, arcs),
		Resources: l.Resources, Load: make([]float64, 0, len(c.vertices)*l.Resources),
	}
	for _, v := range c.vertices {
		for i, e := range l.ArcsOf(v) {
			if l.holds(c, e.To) {
				g.Arcs = append(g.Arcs, graph.Arc{To: l.index[e.To], Weight: e.Weight})
				if directed && l.NetRate != nil {
					g.NetRate = append(g.NetRate, l.NetRate[int(l.Start[v])+i])
				}
			}
		}
		g.Start = append(g.Start, int32(len(g.Arcs)))
		g.Load = append(g.Load, l.LoadOf(v)...)
	}
	return g
}

// networkOf gives each group a site, or all of them one if they are equally far apart.
func (l *layout) networkOf(groups []*graph.BinGroup) graph.Network {
	m := len(groups)
	first, _ := l.tree.Separation(groups[0], groups[1])
	flat := graph.Network{Site: make([]int32, m), Sites: 1, Distances: []float64{first}}
	if !slices.ContainsFunc(groups, func(z *graph.BinGroup) bool { return len(z.Bins) > 1 || l.Site[z.ID] != l.Site[groups[0].Bins[0]] }) {
		return flat
	}
	n := graph.Network{Site: graph.UpTo(int32(m)), Sites: m, Distances: make([]float64, m*m), Asymmetries: make([]float64, m*m)}
	equal, symmetric := true, true
	for y := range groups {
		for z := range y {
			distance, asymmetry := l.tree.Separation(groups[y], groups[z])
			n.Distances[y*m+z], n.Distances[z*m+y] = distance, distance
			n.Asymmetries[y*m+z], n.Asymmetries[z*m+y] = asymmetry, -asymmetry
			equal, symmetric = equal && distance == first, symmetric && asymmetry == 0
		}
	}
	if symmetric && equal {
		return flat
	}
	if symmetric {
		n.Asymmetries = nil
	}
	return n
}

// poolGroups gives each bin of sub the capacity of its group, and the mean price of that capacity.
func (l *layout) poolGroups(sub graph.Problem, groups []*graph.BinGroup) {
	sub.Capacity = make([]float64, len(groups)*l.Resources)
	for i, z := range groups {
		for _, b := range z.Bins {
			graph.AddTo(sub.CapacityOf(int32(i)), l.CapacityOf(b))
		}
	}
	if l.Price == nil {
		return
	}
	sub.Price = make([]float64, len(sub.Capacity))
	for at := range sub.Price {
		bins, r := groups[at/l.Resources].Bins, at%l.Resources
		for _, b := range bins {
			share := (l.CapacityOf(b)[r] + graph.Tolerance) / (sub.Capacity[at] + float64(len(bins))*graph.Tolerance)
			sub.Price[at] += share * l.Price[int(b)*l.Resources+r]
		}
	}
	if slices.Equal(sub.Price[l.Resources:], sub.Price[:len(sub.Price)-l.Resources]) {
		sub.Price = nil
	}
}

// narrowDomains lets a vertex use the groups in which it may use any bin. Each has at least one.
func (l *layout) narrowDomains(sub graph.Problem, c piece) {
	narrowed := map[int32]int32{0: 0}
	sets := graph.NewDomainTable(sub.Bins())
	domain := make([]int32, len(c.vertices))
	for i, v := range c.vertices {
		id, ok := narrowed[l.Domain[v]]
		if !ok {
			set := graph.NewBitset(sub.Bins())
			for k, z := range c.groups {
				if slices.ContainsFunc(z.Bins, l.Domains[l.Domain[v]].Has) {
					set.Add(int32(k))
				}
			}
			id = sets.Intern(set)
			narrowed[l.Domain[v]] = id
		}
		domain[i] = id
	}
	if len(sets.Sets) > 1 {
		sub.Domain, sub.Domains = domain, sets.Sets
	}
}

// ownBiases returns a function that adds, for each group, a vertex's least bias among the group's bins.
func (l *layout) ownBiases(c piece, sums *graph.BiasSums) func(v int32) {
	if l.BiasStart == nil {
		return func(int32) {}
	}
	groupOf := graph.Positions(c.groups, l.Bins())
	least, count := make([]float64, len(c.groups)), make([]int, len(c.groups))
	return func(v int32) {
		for _, b := range l.BiasesOf(v) {
			if z := groupOf[b.Bin]; z >= 0 {
				if count[z]++; count[z] == 1 || b.Cost < least[z] {
					least[z] = b.Cost
				}
			}
		}
		for _, b := range l.BiasesOf(v) {
			if z := groupOf[b.Bin]; z >= 0 && count[z] > 0 {
				if least[z] < 0 || count[z] == len(c.groups[z].Bins) {
					sums.Add(z, least[z])
				}
				count[z] = 0
			}
		}
	}
}

// outsideBiases returns a function that adds, for each group, what a vertex's edges out of the piece cost
// from there.
func (l *layout) outsideBiases(c piece, sums *graph.BiasSums) func(v int32) {
	type route struct{ distance, asymmetry float64 }
	known := map[int32][]route{} // by outside group; empty if it is equally far from all groups
	routesTo := func(id int32) []route {
		routes, ok := known[id]
		if !ok {
			routes = make([]route, len(c.groups))
			for i, z := range c.groups {
				routes[i].distance, routes[i].asymmetry = l.tree.Separation(z, l.tree.Groups[id])
			}
			if slices.Equal(routes[1:], routes[:len(routes)-1]) {
				routes = nil
			}
			known[id] = routes
		}
		return routes
	}
	return func(v int32) {
		for i, e := range l.ArcsOf(v) {
			if l.holds(c, e.To) {
				continue
			}
			netRate := 0.0
			if l.NetRate != nil {
				netRate = float64(l.NetRate[int(l.Start[v])+i])
			}
			for z, r := range routesTo(l.where[e.To]) {
				sums.Add(int32(z), float64(e.Weight)*r.distance+netRate*r.asymmetry)
			}
		}
	}
}
