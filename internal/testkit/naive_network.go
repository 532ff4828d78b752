package testkit

import (
	"cmp"
	"math"
	"slices"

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

// pair is a stream between two replicas.
type pair struct {
	from, to string
	rate     float64
}

func (n *naive) pairs(q *model.Query) (pairs []pair) {
	for _, s := range q.Streams {
		_, from := n.find(q, s.From)
		_, to := n.find(q, s.To)
		for i, sender := range replicaNames(q, from) {
			for j, receiver := range replicaNames(q, to) {
				rate := float64(s.Rate) / float64(from.Replicas())
				if s.Partitioning == "" || s.Partitioning == model.Shuffle {
					rate /= float64(to.Replicas())
				}
				if n.placement[sender] != "" && n.placement[receiver] != "" && (s.Partitioning != model.Forward || i == j) {
					pairs = append(pairs, pair{sender, receiver, rate})
				}
			}
		}
	}
	return pairs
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
	var walk func(replica string, latency float64)
	walk = func(replica string, latency float64) {
		latency += own[replica]
		n.limit(latency, float64(*q.MaxLatency))
		for _, p := range pairs {
			if p.from == replica {
				walk(p.to, latency+trips[p].latency)
			}
		}
	}
	for replica := range own {
		walk(replica, 0)
	}
}
