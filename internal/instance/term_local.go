package instance

import (
	"maps"
	"slices"
)

// local matches the two ends' shares in three rounds. On each node the smaller share stays
// there. Within each site the smaller of what the two ends have left stays in the site. The
// rest is shuffled: each pair of sites carries the product of what they have left, over all
// that is left. Only the pairs that carry something need a route, and count for latency.
type local struct{ *StreamTerm }

// negligible is the share up to which a difference is put down to the rounding of shares.
const negligible = whole >> 30

// balance is the share that senders have left in some place, and that receivers have.
type balance struct{ supply, demand int64 }

// left returns what remains once the smaller side is matched.
func (b balance) left() balance {
	switch surplus := b.supply - b.demand; {
	case surplus > negligible:
		return balance{supply: surplus}
	case surplus < -negligible:
		return balance{demand: -surplus}
	}
	return balance{}
}

func (b balance) matched() int64 { return min(b.supply, b.demand) }

// replacing returns a sum in which one balance has become another.
func (b balance) replacing(old, next balance) balance {
	return balance{b.supply - old.supply + next.supply, b.demand - old.demand + next.demand}
}

func (s local) Evaluate(a Assignment, to Effects) { s.tracking(a).report(1, to) }

func (s local) tracking(a Assignment) *localTracker {
	t := s.newTracker()
	for _, op := range s.Operators() {
		for replica := range s.in.replicasOf[op].All() {
			if a[replica] != None {
				t.update(replica, a[replica], 1)
			}
		}
	}
	return t
}

func (s local) arrive(t *Timer, a Assignment) {
	shares, network := s.tracking(a), s.in.Network
	onNode := t.lastToFinish(s.in.replicasOf[s.From], a, func(node int32) int32 { return node })
	// inSite and inClique hold the last to finish of the senders whose data leaves their
	// node, and their site.
	inSite, inClique := map[int32]int32{}, map[int32]int32{}
	for _, node := range slices.Sorted(maps.Keys(onNode)) {
		if site := network.SiteOf[node]; shares.nodes[node].left().supply > 0 {
			t.keepLater(inSite, site, onNode[node])
			if shares.sites[site].left().supply > 0 {
				t.keepLater(inClique, network.CliqueOf[node], onNode[node])
			}
		}
	}
	remote := slices.Sorted(maps.Values(inClique))
	for receiver := range s.in.replicasOf[s.To].All() {
		node := a[receiver]
		if sender, beside := onNode[node]; beside {
			t.send(sender, receiver, a)
		}
		if node == None || shares.nodes[node].left().demand == 0 {
			continue
		}
		if sender, near := inSite[network.SiteOf[node]]; near {
			t.send(sender, receiver, a)
		}
		if shares.sites[network.SiteOf[node]].left().demand > 0 {
			for _, sender := range remote {
				t.send(sender, receiver, a)
			}
		}
	}
}

func (s local) NewTracker() Tracker { return s.newTracker() }

func (s local) newTracker() *localTracker {
	return &localTracker{local: s, nodes: map[int32]balance{}, sites: map[int32]balance{}}
}

// localTracker takes a step for each pair of a clique with a supply and one with a demand.
type localTracker struct {
	local
	// nodes holds the shares, and sites the sums of what their nodes have left.
	nodes, sites map[int32]balance
	// withinSites is what sites match, and supply and demand what they have left, by clique.
	withinSites, supply, demand []cliqueTally
}

func (t *localTracker) Account(_ Assignment, replica, node, sign int32, to Effects) {
	t.report(-1, to)
	t.update(replica, node, int64(sign))
	t.report(1, to)
}

func (t *localTracker) update(replica, node int32, sign int64) {
	oldNode := t.nodes[node]
	newNode := oldNode
	if share := sign * t.in.shareOf(replica); t.in.OperatorOf[replica] == t.From {
		newNode.supply += share
	} else {
		newNode.demand += share
	}
	site, clique := t.in.Network.SiteOf[node], t.in.Network.CliqueOf[node]
	oldSite := t.sites[site]
	newSite := oldSite.replacing(oldNode.left(), newNode.left())
	setBalance(t.nodes, node, newNode)
	setBalance(t.sites, site, newSite)
	t.withinSites = addToClique(t.withinSites, clique, tally{share: newSite.matched() - oldSite.matched()})
	t.supply = addToClique(t.supply, clique, tally{share: newSite.left().supply - oldSite.left().supply})
	t.demand = addToClique(t.demand, clique, tally{share: newSite.left().demand - oldSite.left().demand})
}

func setBalance(balances map[int32]balance, place int32, b balance) {
	if b == (balance{}) {
		delete(balances, place)
	} else {
		balances[place] = b
	}
}

// report adds (sign 1) or takes away (sign -1) all the traffic.
func (t *localTracker) report(sign int64, to Effects) {
	network, rate := t.in.Network, float64(sign)*t.Rate
	for _, x := range t.withinSites {
		to.Carry(network.cliqueFlow(x.clique, x.clique, rate*fraction(x.share)), 0)
	}
	// The two totals differ only while some replicas do not run.
	total := fraction(max(totalShare(t.supply), totalShare(t.demand)))
	for _, x := range t.supply {
		for _, y := range t.demand {
			to.Carry(network.cliqueFlow(x.clique, y.clique, rate*fraction(x.share)*fraction(y.share)/total), sign)
		}
	}
}

func totalShare(list []cliqueTally) (total int64) {
	for _, t := range list {
		total += t.share
	}
	return total
}

func (t *localTracker) Clone() Tracker {
	return &localTracker{t.local, maps.Clone(t.nodes), maps.Clone(t.sites), slices.Clone(t.withinSites), slices.Clone(t.supply), slices.Clone(t.demand)}
}
