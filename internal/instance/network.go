package instance

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// maxLinkedSites bounds the tables over pairs of zones to about 400 MB.
const maxLinkedSites = 4096

// Network gives the cost, latency and route between any two nodes.
//
// Tables are kept by zone. Each site that a link names is a zone, and the last
// zone holds all other sites, which differ only in name.
type Network struct {
	// Sites are named in order of their first node, then those without nodes.
	Sites []string
	// SiteOf and ZoneOf are indexed by node.
	SiteOf, ZoneOf []int32
	Zones          int
	// CliqueOf numbers sets of nodes that are equally far from each other, and alike to
	// every other node, so that a wide shuffle can be costed by set. A clique is a site,
	// or all the sites of one node that only the default reaches.
	CliqueOf []int32
	Cliques  int

	// WithinCost and WithinLatency hold between two nodes of one site.
	WithinCost, WithinLatency float64
	// ZoneCost and ZoneLatency hold between two different sites, at index
	// from*Zones + to. Both are +Inf where no route leads. A linked zone's entry
	// for itself is the figure within a site.
	ZoneCost, ZoneLatency []float64
	// LatencyKnown is false if some latency is missing, and counted as 0. Nothing
	// in such a problem depends on latency.
	LatencyKnown bool

	// Links has one entry for each direction.
	Links []Link
	// Limited says that some link has a bandwidth; Split, that two nodes cannot
	// exchange a stream.
	Limited, Split bool

	// direct and last give, by pair of zones, the link between them and the last
	// link of the cheapest route; None where there is none.
	direct, last   []int32
	loners         int32 // the clique of several sites, or None
	missingLatency pointer.Pointer
}

// Link is one direction of a link.
type Link struct {
	From, To      int32 // sites
	Cost, Latency float64
	Bandwidth     float64 // +Inf if unlimited
	// Index is the link's place in the problem's list.
	Index int

	fromZone, toZone int32
}

// Cost returns the cost per unit of rate from node a to node b: +Inf if they
// cannot exchange a stream, even one of rate 0.
func (n *Network) Cost(a, b int32) float64 {
	if n.SiteOf[a] != n.SiteOf[b] {
		return n.ZoneCost[int(n.ZoneOf[a])*n.Zones+int(n.ZoneOf[b])]
	}
	if a == b {
		return 0
	}
	return n.WithinCost
}

// CliqueCost returns the cost per unit of rate between a node and the others of its clique.
func (n *Network) CliqueCost(node int32) float64 {
	if n.CliqueOf[node] == n.loners {
		return n.ZoneCost[len(n.ZoneCost)-1]
	}
	return n.WithinCost
}

// Latency returns the ms from node a to node b: +Inf if there is no route.
func (n *Network) Latency(a, b int32) float64 {
	if n.SiteOf[a] != n.SiteOf[b] {
		return n.ZoneLatency[int(n.ZoneOf[a])*n.Zones+int(n.ZoneOf[b])]
	}
	if a == b {
		return 0
	}
	return n.WithinLatency
}

// Route yields the links that traffic from node a to node b crosses, last first.
func (n *Network) Route(a, b int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		row, to := int(n.ZoneOf[a])*n.Zones, n.ZoneOf[b]
		if link := n.direct[row+int(to)]; link != None {
			yield(link)
			return
		}
		if n.last == nil {
			return
		}
		for link := n.last[row+int(to)]; link != None && yield(link); {
			link = n.last[row+int(n.Links[link].fromZone)]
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
	zoneSites := n.addLinks(spec, n.addSites(p.Nodes, spec.Sites))
	if len(zoneSites) > maxLinkedSites {
		return nil, Errorf(p, pointer.Root.Key("network").Key("links"),
			"links join %d sites, past the limit of %d; give nodes that are close together one site", len(zoneSites), maxLinkedSites)
	}
	n.fillTables(spec)
	if spec.Default == nil {
		n.addRoutes(zoneSites)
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
	n.CliqueOf, n.loners = slices.Clone(n.SiteOf), None
	for node, site := range n.SiteOf {
		if hasDefault && size[site] == 1 && int(n.ZoneOf[node]) == n.Zones-1 {
			if n.loners == None {
				n.loners = site
			}
			n.CliqueOf[node] = n.loners
		}
	}
	n.Cliques = len(distinct(slices.Clone(n.CliqueOf)))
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

// addLinks compiles the links and zones, and returns the site of each linked zone.
func (n *Network) addLinks(spec *model.Network, sites *names.Index) (zoneSites []int32) {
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

	zoneOfSite := make([]int32, len(n.Sites))
	for site := range linked {
		if linked[site] {
			zoneOfSite[site], zoneSites = int32(len(zoneSites)), append(zoneSites, int32(site))
		}
	}
	n.Zones = len(zoneSites) + 1
	n.ZoneOf = make([]int32, len(n.SiteOf))
	for node, site := range n.SiteOf {
		n.ZoneOf[node] = int32(len(zoneSites))
		if linked[site] {
			n.ZoneOf[node] = zoneOfSite[site]
		}
	}
	for i := range n.Links {
		link := &n.Links[i]
		link.fromZone, link.toZone = zoneOfSite[link.From], zoneOfSite[link.To]
	}
	return zoneSites
}

func (n *Network) fillTables(spec *model.Network) {
	if spec.WithinSite != nil {
		n.WithinCost, n.WithinLatency = float64(spec.WithinSite.Cost), valueOr(spec.WithinSite.Latency, 0)
	}
	cost, latency := math.Inf(1), math.Inf(1)
	if spec.Default != nil {
		cost, latency = float64(spec.Default.Cost), valueOr(spec.Default.Latency, 0)
	}
	cells := n.Zones * n.Zones
	n.ZoneCost, n.ZoneLatency = slices.Repeat([]float64{cost}, cells), slices.Repeat([]float64{latency}, cells)
	n.direct = slices.Repeat([]int32{None}, cells)
	for zone := range n.Zones - 1 {
		cell := zone*n.Zones + zone
		n.ZoneCost[cell], n.ZoneLatency[cell] = n.WithinCost, n.WithinLatency
	}
	for i, link := range n.Links {
		cell := int(link.fromZone)*n.Zones + int(link.toZone)
		n.ZoneCost[cell], n.ZoneLatency[cell], n.direct[cell] = link.Cost, link.Latency, int32(i)
	}
}

// inspect looks at the pairs of sites that have nodes, to set Split and LatencyKnown.
func (n *Network) inspect(spec *model.Network) {
	sitesIn, seen := make([]int, n.Zones), make([]bool, len(n.Sites))
	for node, site := range n.SiteOf {
		if !seen[site] {
			seen[site] = true
			sitesIn[n.ZoneOf[node]]++
		}
	}
	usesDefault := false
	for cell, cost := range n.ZoneCost {
		from, to := cell/n.Zones, cell%n.Zones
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
