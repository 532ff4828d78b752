package instance

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// maxLinkedSites bounds the tables over pairs of classes to about 400 MB.
const maxLinkedSites = 4096

// Network gives the cost, latency and route between any two nodes.
//
// Tables are kept by site class. Each site that a link names is a class, and the last
// class holds all other sites, which differ only in name.
type Network struct {
	// Sites are named in order of their first node, then those without nodes.
	Sites []string
	// SiteOf and ClassOf are indexed by node.
	SiteOf, ClassOf []int32
	SiteClasses     int
	// CliqueOf numbers sets of nodes that are equally far from each other, and alike to
	// every other node, so that a wide shuffle can be costed by set. A clique is a site,
	// or all the sites of one node that only the default reaches.
	CliqueOf []int32
	Cliques  int
	// Loners is the clique of several sites, or None.
	Loners int32

	// WithinCost and WithinLatency hold between two nodes of one site.
	WithinCost, WithinLatency float64
	// ClassCost and ClassLatency hold between two different sites, at index
	// from*SiteClasses + to. Both are +Inf where no route leads. A linked class's entry
	// for itself is the figure within a site.
	ClassCost, ClassLatency []float64
	// LatencyKnown is false if some latency is missing, and counted as 0. Nothing
	// in such a problem depends on latency.
	LatencyKnown bool

	// Links has one entry for each direction.
	Links []Link
	// Limited says that some link has a bandwidth; Split, that two nodes cannot
	// exchange a stream.
	Limited, Split bool

	// direct and last give, by pair of classes, the link between them and the last
	// link of the cheapest route; None where there is none.
	direct, last []int32
	// members holds two different nodes of each clique, or its only node twice.
	members        [][2]int32
	missingLatency pointer.Pointer
}

// Link is one direction of a link.
type Link struct {
	From, To      int32 // sites
	Cost, Latency float64
	Bandwidth     float64 // +Inf if unlimited
	// Index is the link's place in the problem's list.
	Index int

	fromClass, toClass int32
}

// Cost returns the cost per unit of rate from node a to node b: +Inf if they
// cannot exchange a stream, even one of rate 0.
func (n *Network) Cost(a, b int32) float64 {
	if n.SiteOf[a] != n.SiteOf[b] {
		return n.ClassCost[int(n.ClassOf[a])*n.SiteClasses+int(n.ClassOf[b])]
	}
	if a == b {
		return 0
	}
	return n.WithinCost
}

// CliqueCost returns the cost per unit of rate between a node and the others of its clique.
func (n *Network) CliqueCost(node int32) float64 {
	if n.CliqueOf[node] == n.Loners {
		return n.ClassCost[len(n.ClassCost)-1]
	}
	return n.WithinCost
}

// cliqueFlow returns a flow between two cliques, or two nodes of one, by nodes that stand for them.
func (n *Network) cliqueFlow(from, to int32, rate float64) Flow {
	return Flow{n.members[from][0], n.members[to][1], rate}
}

// Latency returns the ms from node a to node b: +Inf if there is no route.
func (n *Network) Latency(a, b int32) float64 {
	if n.SiteOf[a] != n.SiteOf[b] {
		return n.ClassLatency[int(n.ClassOf[a])*n.SiteClasses+int(n.ClassOf[b])]
	}
	if a == b {
		return 0
	}
	return n.WithinLatency
}

// Route yields the links that traffic from node a to node b crosses, last first.
func (n *Network) Route(a, b int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		row, to := int(n.ClassOf[a])*n.SiteClasses, n.ClassOf[b]
		if link := n.direct[row+int(to)]; link != None {
			yield(link)
			return
		}
		if n.last == nil {
			return
		}
		for link := n.last[row+int(to)]; link != None && yield(link); {
			link = n.last[row+int(n.Links[link].fromClass)]
		}
	}
}

// Hops returns 0 on one node, otherwise the links crossed and at least 1;
// math.MaxInt32 if there is no route.
func (n *Network) Hops(a, b int32) int {
	if a == b {
		return 0
	}
	if math.IsInf(n.Cost(a, b), 1) {
		return math.MaxInt32
	}
	hops := 0
	for range n.Route(a, b) {
		hops++
	}
	return max(hops, 1)
}

// Bandwidth returns the least bandwidth on the route: +Inf if nothing limits
// it, and 0 if there is no route.
func (n *Network) Bandwidth(a, b int32) float64 {
	if math.IsInf(n.Cost(a, b), 1) {
		return 0
	}
	least := math.Inf(1)
	for link := range n.Route(a, b) {
		least = min(least, n.Links[link].Bandwidth)
	}
	return least
}

// LinkName returns "site->site".
func (n *Network) LinkName(link int32) string {
	return n.Sites[n.Links[link].From] + "->" + n.Sites[n.Links[link].To]
}

func compileNetwork(p *model.Problem) (*Network, error) {
	spec := p.Network
	if spec == nil {
		unit := &model.Hop{Cost: 1, Latency: new(model.Millis(0))}
		spec = &model.Network{WithinSite: unit, Default: unit}
	}
	n := &Network{}
	classSites := n.addLinks(spec, n.addSites(p.Nodes, spec.Sites))
	if len(classSites) > maxLinkedSites {
		return nil, Errorf(p, pointer.Root.Key("network").Key("links"),
			"links join %d sites, past the limit of %d; give nodes that are close together one site", len(classSites), maxLinkedSites)
	}
	n.fillTables(spec)
	if spec.Default == nil {
		n.addRoutes(classSites)
	}
	n.inspect(spec)
	n.addCliques(spec.Default != nil)
	return n, nil
}

func (n *Network) addCliques(hasDefault bool) {
	size := make([]int32, len(n.Sites))
	for _, site := range n.SiteOf {
		size[site]++
	}
	n.CliqueOf, n.Loners = slices.Clone(n.SiteOf), None
	for node, site := range n.SiteOf {
		if hasDefault && size[site] == 1 && int(n.ClassOf[node]) == n.SiteClasses-1 {
			if n.Loners == None {
				n.Loners = site
			}
			n.CliqueOf[node] = n.Loners
		}
	}
	n.members = slices.Repeat([][2]int32{{None, None}}, len(n.Sites))
	for node, clique := range n.CliqueOf {
		if n.members[clique][0] == None {
			n.members[clique][0] = int32(node)
			n.Cliques++
		}
		n.members[clique][1] = int32(node)
	}
}

func (n *Network) addSites(nodes []model.Node, extra []string) *names.Index {
	sites := new(names.Index)
	n.SiteOf = make([]int32, len(nodes))
	for i := range nodes {
		n.SiteOf[i], _ = sites.Add(nodes[i].SiteName())
	}
	for _, name := range extra {
		sites.Add(name)
	}
	n.Sites = sites.List()
	return sites
}

// addLinks compiles the links and classes, and returns the site of each linked class.
func (n *Network) addLinks(spec *model.Network, sites *names.Index) (classSites []int32) {
	linked := make([]bool, len(n.Sites))
	n.Links = make([]Link, 0, 2*len(spec.Links))
	for i, l := range spec.Links {
		link := Link{Index: i, Bandwidth: valueOr(l.Bandwidth, math.Inf(1))}
		var fallback model.Hop
		if spec.Default != nil {
			fallback = *spec.Default
		}
		link.Cost = valueOr(l.Cost, float64(fallback.Cost))
		link.Latency = valueOr(l.Latency, valueOr(fallback.Latency, 0))
		if l.Latency == nil && fallback.Latency == nil && n.missingLatency == "" {
			n.missingLatency = pointer.Root.Key("network").Item("links", i)
		}
		n.Limited = n.Limited || l.Bandwidth != nil
		if l.Between != nil {
			link.From, link.To = sites.Find(l.Between[0]), sites.Find(l.Between[1])
			n.Links = append(n.Links, link)
			link.From, link.To = link.To, link.From
		} else {
			link.From, link.To = sites.Find(l.From), sites.Find(l.To)
		}
		n.Links = append(n.Links, link)
		linked[link.From], linked[link.To] = true, true
	}

	classOfSite := make([]int32, len(n.Sites))
	for site := range linked {
		if linked[site] {
			classOfSite[site], classSites = int32(len(classSites)), append(classSites, int32(site))
		}
	}
	n.SiteClasses = len(classSites) + 1
	n.ClassOf = make([]int32, len(n.SiteOf))
	for node, site := range n.SiteOf {
		n.ClassOf[node] = int32(len(classSites))
		if linked[site] {
			n.ClassOf[node] = classOfSite[site]
		}
	}
	for i := range n.Links {
		link := &n.Links[i]
		link.fromClass, link.toClass = classOfSite[link.From], classOfSite[link.To]
	}
	return classSites
}

func (n *Network) fillTables(spec *model.Network) {
	if spec.WithinSite != nil {
		n.WithinCost, n.WithinLatency = float64(spec.WithinSite.Cost), valueOr(spec.WithinSite.Latency, 0)
	}
	cost, latency := math.Inf(1), math.Inf(1)
	if spec.Default != nil {
		cost, latency = float64(spec.Default.Cost), valueOr(spec.Default.Latency, 0)
	}
	cells := n.SiteClasses * n.SiteClasses
	n.ClassCost, n.ClassLatency = slices.Repeat([]float64{cost}, cells), slices.Repeat([]float64{latency}, cells)
	n.direct = slices.Repeat([]int32{None}, cells)
	for class := range n.SiteClasses - 1 {
		cell := class*n.SiteClasses + class
		n.ClassCost[cell], n.ClassLatency[cell] = n.WithinCost, n.WithinLatency
	}
	for i, link := range n.Links {
		cell := int(link.fromClass)*n.SiteClasses + int(link.toClass)
		n.ClassCost[cell], n.ClassLatency[cell], n.direct[cell] = link.Cost, link.Latency, int32(i)
	}
}

// inspect looks at the pairs of sites that have nodes, to set Split and LatencyKnown.
func (n *Network) inspect(spec *model.Network) {
	sitesIn, seen := make([]int, n.SiteClasses), make([]bool, len(n.Sites))
	for node, site := range n.SiteOf {
		if !seen[site] {
			seen[site] = true
			sitesIn[n.ClassOf[node]]++
		}
	}
	usesDefault := false
	for cell, cost := range n.ClassCost {
		from, to := cell/n.SiteClasses, cell%n.SiteClasses
		if sitesIn[from] > 0 && sitesIn[to] > 0 && (from != to || sitesIn[from] > 1) {
			n.Split = n.Split || math.IsInf(cost, 1)
			usesDefault = usesDefault || n.direct[cell] == None
		}
	}
	if usesDefault && spec.Default != nil && spec.Default.Latency == nil && n.missingLatency == "" {
		n.missingLatency = pointer.Root.Key("network").Key("default")
	}
	n.LatencyKnown = n.missingLatency == ""
}
