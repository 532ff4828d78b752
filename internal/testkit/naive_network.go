package testkit

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// trip is how traffic gets from one node to another.
type trip struct {
	cost, latency float64
	sites         []string // along the links crossed, if any are
}

func (n *naive) link(from, to string) *model.Link {
	for _, l := range n.Problem.Network.Links {
		if l.From == from && l.To == to || slices.Contains(l.Between, from) && slices.Contains(l.Between, to) {
			return &l
		}
	}
	return nil
}

func hopTrip(hop *model.Hop) (t trip) {
	if hop != nil {
		t.cost = float64(hop.Cost)
		if hop.Latency != nil {
			t.latency = float64(*hop.Latency)
		}
	}
	return t
}

// cross extends a trip over a link to a site.
func (n *naive) cross(t trip, link *model.Link, to string) trip {
	step := hopTrip(n.Problem.Network.Default)
	if link.Cost != nil {
		step.cost = float64(*link.Cost)
	}
	if link.Latency != nil {
		step.latency = float64(*link.Latency)
	}
	return trip{t.cost + step.cost, t.latency + step.latency, append(slices.Clone(t.sites), to)}
}

func (n *naive) trip(a, b *model.Node) trip {
	network, start := n.Problem.Network, trip{sites: []string{a.SiteName()}}
	switch {
	case a.Name == b.Name:
		return trip{}
	case network == nil:
		return trip{cost: 1}
	case a.SiteName() == b.SiteName():
		return hopTrip(network.WithinSite)
	case n.link(a.SiteName(), b.SiteName()) != nil:
		return n.cross(start, n.link(a.SiteName(), b.SiteName()), b.SiteName())
	case network.Default != nil:
		return hopTrip(network.Default)
	}
	return n.bestRoute(start, b.SiteName())
}

// bestRoute tries every way to continue a trip that visits no site twice.
func (n *naive) bestRoute(t trip, goal string) trip {
	here := t.sites[len(t.sites)-1]
	if here == goal {
		return t
	}
	sites := slices.Clone(n.Problem.Network.Sites)
	for _, node := range n.Problem.Nodes {
		sites = append(sites, node.SiteName())
	}
	slices.Sort(sites)
	best := trip{cost: math.Inf(1), latency: math.Inf(1)}
	for _, site := range slices.Compact(sites) {
		if link := n.link(here, site); link != nil && !slices.Contains(t.sites, site) {
			r := n.bestRoute(n.cross(t, link, site), goal)
			if cmp.Or(cmp.Compare(r.cost, best.cost), cmp.Compare(r.latency, best.latency), len(r.sites)-len(best.sites), slices.Compare(r.sites, best.sites)) < 0 {
				best = r
			}
		}
	}
	return best
}

func (n *naive) streams(q *model.Query) {
	pairs, trips := n.pairs(q), map[pair]trip{}
	for _, p := range pairs {
		t := n.trip(n.node(n.placement[p.from]), n.node(n.placement[p.to]))
		trips[p] = t
		n.require(!math.IsInf(t.cost, 1))
		n.Traffic += p.rate * t.cost
		for i := 1; i < len(t.sites); i++ {
			n.linkLoad[[2]string{t.sites[i-1], t.sites[i]}] += p.rate
		}
	}
	if q.MaxLatency == nil {
		return
	}
	own := map[string]float64{}
	for _, op := range q.Operators {
		for _, name := range replicaNames(q, &op) {
			if n.placement[name] != "" {
				own[name] = float64(op.Latency)
			}
		}
	}
	// A path may take one hop between the replicas of each operator.
	var walk func(replica string, latency float64, hopped bool)
	walk = func(replica string, latency float64, hopped bool) {
		n.require(within(latency+own[replica], float64(*q.MaxLatency)))
		operator, _, _ := strings.Cut(replica, "#")
		for _, p := range pairs {
			switch internal := strings.HasPrefix(p.to, operator+"#"); {
			case p.from != replica:
			case !internal:
				walk(p.to, latency+own[replica]+trips[p].latency, false)
			case !hopped:
				walk(p.to, latency+trips[p].latency, true)
			}
		}
	}
	for replica := range own {
		walk(replica, 0, false)
	}
}
