package generate

import (
	"fmt"
	"math"

	"github.com/berth-placement/berth/model"
)

// The proportions of a large problem.
const (
	replicasPerNode = 48
	replicasPerFeed = 15 // so that most feeds have several readers, which share their decoder
)

// tier is a level of the cluster, from the sensors up.
type tier int

const (
	edgeTier tier = iota
	regionTier
	cloudTier
)

var tiers = [...]struct {
	name     string
	share    float64 // of all nodes
	cpuPrice float64
	spare    float64 // capacity beyond what the load asks for, as a factor
}{
	edgeTier:   {"edge", 0.60, 6, 1},
	regionTier: {"region", 0.28, 4, 1},
	cloudTier:  {"cloud", 0.12, 2, 1.5},
}

var withinSite = hop{cost: 0.02, latency: 0.25}

// hop is the cost per unit of rate, and the latency in ms, of a route.
type hop struct{ cost, latency float64 }

func (h hop) plus(other hop) hop { return hop{h.cost + other.cost, h.latency + other.latency} }

// usage is in cores and GiB.
type usage struct{ cpu, memory float64 }

// site is a group of equal nodes.
type site struct {
	name string
	tier tier
	// region is the site itself in the region tier, and nil in the cloud.
	region *site
	// uplink leads from an edge site to its region, or from a region to any
	// cloud zone.
	uplink hop
	nodes  []*host
	feeds  []*feed // of a region: those of its edge sites
	next   int     // the node at which emptiest resumes

	sent, received float64 // rates of the planted placement
}

type host struct {
	name string
	site *site
	used usage // by the planted placement
}

// feed is a sensor's stream. Every query that reads it decodes it alike, so
// they can share that operator.
type feed struct {
	name    string
	origin  *host
	rate    float64
	decode  usage
	decoder *host // in the planted placement; nil until a query needs it
}

type cluster struct {
	edges, regions, zones []*site
	feeds                 []*feed
}

// newCluster sizes a cluster for a number of replicas: replicasPerNode when they
// are many, with sites growing as the square root of the nodes.
func newCluster(r random, replicas int) *cluster {
	nodes := max(float64(replicas)/replicasPerNode, 2*math.Sqrt(float64(replicas)))
	regions := max(2, int(math.Sqrt(nodes)/4))
	edgesPerRegion := min(8, max(2, int(nodes*tiers[edgeTier].share/3)/regions))
	const zones = 3

	newSite := func(t tier, index, sites int, uplink hop) *site {
		s := &site{name: fmt.Sprint(tiers[t].name, "-", index), tier: t, uplink: uplink}
		for i := range int(math.Ceil(nodes * tiers[t].share / float64(sites))) {
			s.nodes = append(s.nodes, &host{name: fmt.Sprint(s.name, "-", i), site: s})
		}
		return s
	}
	c := &cluster{}
	for i := range zones {
		c.zones = append(c.zones, newSite(cloudTier, i, zones, hop{}))
	}
	for i := range regions {
		region := newSite(regionTier, i, regions, hop{r.amount(0.6, 0.9), float64(r.between(20, 45))})
		region.region = region
		c.regions = append(c.regions, region)
		for range edgesPerRegion {
			edge := newSite(edgeTier, len(c.edges), regions*edgesPerRegion, hop{r.amount(0.2, 0.5), float64(r.between(3, 9))})
			edge.region = region
			c.edges = append(c.edges, edge)
		}
	}
	for i := range max(1, replicas/replicasPerFeed) {
		edge := c.edges[i%len(c.edges)]
		f := &feed{
			name:   fmt.Sprint("feed-", i),
			origin: edge.nodes[r.IntN(len(edge.nodes))],
			rate:   float64(r.between(5, 40)),
			decode: usage{r.amount(0.3, 1.2), r.amount(0.25, 1)},
		}
		c.feeds, edge.region.feeds = append(c.feeds, f), append(edge.region.feeds, f)
	}
	return c
}

// emptiest returns the least loaded of the site's next few nodes.
func (s *site) emptiest() *host {
	best := s.nodes[s.next]
	const few = 16 // enough to even out the load, at a constant cost for each replica
	for range min(len(s.nodes), few) {
		s.next = (s.next + 1) % len(s.nodes)
		if h := s.nodes[s.next]; h.used.cpu+h.used.memory/2 < best.used.cpu+best.used.memory/2 {
			best = h
		}
	}
	return best
}

// route returns the cheapest route between two sites that one query's planted
// placement may use: those of one region, and one cloud zone.
func route(a, b *site) hop {
	if a == b {
		return withinSite
	}
	var total hop
	for _, s := range []*site{a, b} {
		if s.tier == edgeTier {
			total = total.plus(s.uplink)
		}
		if s.region != nil && a.region != b.region {
			total = total.plus(s.region.uplink)
		}
	}
	return total
}

// nodes gives each site's nodes the capacity, in whole cores and GiB, at which
// the fullest has the given load.
func (c *cluster) nodes(load float64) []model.Node {
	var nodes []model.Node
	for _, sites := range [][]*site{c.edges, c.regions, c.zones} {
		for _, s := range sites {
			most, t := usage{1, 1}, tiers[s.tier]
			for _, h := range s.nodes {
				most = usage{max(most.cpu, h.used.cpu), max(most.memory, h.used.memory)}
			}
			capacity := func(used float64) model.Quantity { return model.Quantity(math.Ceil(used * t.spare / load)) }
			for _, h := range s.nodes {
				nodes = append(nodes, model.Node{
					Name: h.name, Site: s.name,
					Labels:   map[string]string{"tier": t.name},
					Capacity: map[string]model.Quantity{"cpu": capacity(most.cpu), "memory": capacity(most.memory)},
					Price:    map[string]model.Quantity{"cpu": model.Quantity(t.cpuPrice)},
				})
			}
		}
	}
	return nodes
}

// network links each edge site to its region, each region to the next and to
// every zone, and the zones to each other. A link between regions costs more
// than two uplinks differ, so it is never on the way to the cloud.
func (c *cluster) network(options EdgeOptions) *model.Network {
	network := &model.Network{
		WithinSite: &model.Hop{Cost: model.Quantity(withinSite.cost), Latency: new(model.Millis(withinSite.latency))},
	}
	link := func(a, b *site, h hop) *model.Link {
		network.Links = append(network.Links, model.Link{
			Between: []string{a.name, b.name}, Cost: new(model.Quantity(h.cost)), Latency: new(model.Millis(h.latency)),
		})
		return &network.Links[len(network.Links)-1]
	}
	for _, edge := range c.edges {
		if uplink := link(edge, edge.region, edge.uplink); options.Bandwidth {
			uplink.Bandwidth = new(model.Quantity(math.Ceil(max(edge.sent, edge.received, 1) / options.Load)))
		}
	}
	for i, region := range c.regions {
		if i > 0 {
			link(c.regions[i-1], region, hop{0.5, 12})
		}
		for _, zone := range c.zones {
			link(region, zone, region.uplink)
		}
	}
	for i, zone := range c.zones {
		for _, other := range c.zones[:i] {
			link(other, zone, hop{0.1, 1.5})
		}
	}
	return network
}
