package testkit

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/model"
)

// pair is a stream between two replicas.
type pair struct {
	from, to string
	rate     float64
}

// end is a running replica at one end of a stream.
type end struct {
	name  string
	index int
	part  float64
	node  *model.Node
}

func (n *naive) ends(q *model.Query, name string) (ends []end) {
	op := operatorOf(q, name)
	for i, replica := range replicaNames(q, op) {
		if node := n.node(n.placement[replica]); node != nil {
			ends = append(ends, end{replica, i, part(op, i), node})
		}
	}
	return ends
}

// pairs returns the connections of a query whose operators run whole or not at all.
func (n *naive) pairs(q *model.Query) (pairs []pair) {
	for _, s := range q.Streams {
		senders, receivers := n.ends(q, s.From), n.ends(q, s.To)
		for _, x := range senders {
			for _, y := range receivers {
				if share, connected := n.share(s, senders, receivers, x, y); connected {
					pairs = append(pairs, pair{x.name, y.name, share * n.rate(q, s)})
				}
			}
		}
	}
	return pairs
}

// share returns the part of a stream's rate that goes from x to y, and whether they are connected.
func (n *naive) share(s model.Stream, senders, receivers []end, x, y end) (float64, bool) {
	switch {
	case s.From == s.To:
		others := 0.0
		for _, e := range senders {
			others += e.part * (1 - e.part)
		}
		return ratio(x.part*y.part, others), x.index != y.index
	case s.Partitioning == model.Forward:
		return x.part, x.index == y.index
	case s.Partitioning == model.Broadcast:
		return x.part, true
	case s.Partitioning == model.Rescale:
		paired := func(y end) bool { return rescalePairs(x.index, y.index, len(senders), len(receivers)) }
		block := keep(receivers, paired)
		if total(block) == 0 {
			return x.part / float64(len(block)), paired(y)
		}
		return x.part * y.part / total(block), paired(y)
	case s.Partitioning == model.Nearest:
		nearest := n.nearest(senders, y)
		return y.part / float64(len(nearest)), slices.Contains(nearest, x)
	case s.Partitioning == model.Local:
		share := localShare(senders, receivers, x.node, y.node)
		return share * ratio(x.part, total(onNode(senders, x.node))) * ratio(y.part, total(onNode(receivers, y.node))), x.node == y.node || share > 1e-12
	}
	return x.part * y.part, true
}

// rescalePairs follows Flink: each replica of the narrower end has a block of the wider one.
func rescalePairs(sender, receiver, senders, receivers int) bool {
	if senders >= receivers {
		return receiver*senders/receivers <= sender && sender < (receiver+1)*senders/receivers
	}
	return (sender*receivers+senders-1)/senders <= receiver && receiver < ((sender+1)*receivers+senders-1)/senders
}

// nearest returns the senders that serve a receiver. They are all equally far from it.
func (n *naive) nearest(senders []end, y end) []end {
	if beside := onNode(senders, y.node); len(beside) > 0 {
		return beside
	}
	rank := func(x end) int {
		if n.siteRank(x.node) == n.siteRank(y.node) {
			return -1
		}
		return n.siteRank(x.node)
	}
	order := func(a, b end) int {
		from, other := n.trip(a.node, y.node), n.trip(b.node, y.node)
		return cmp.Or(cmp.Compare(from.cost, other.cost), cmp.Compare(from.latency, other.latency), rank(a)-rank(b))
	}
	best := slices.MinFunc(senders, order)
	return keep(senders, func(x end) bool { return order(x, best) == 0 })
}

// siteRank orders sites by their first node. Sites of one node that no link names rank as the first such.
func (n *naive) siteRank(node *model.Node) int {
	network := n.Problem.Network
	alone := func(a *model.Node) bool {
		if slices.ContainsFunc(n.Problem.Nodes, func(b model.Node) bool { return b.Name != a.Name && b.SiteName() == a.SiteName() }) {
			return false
		}
		return network == nil || network.Default != nil && !slices.Contains((&model.Network{Links: network.Links}).SiteNames(), a.SiteName())
	}
	return slices.IndexFunc(n.Problem.Nodes, func(other model.Node) bool {
		return other.SiteName() == node.SiteName() || alone(node) && alone(&other)
	})
}

// localShare returns the part of a local stream that goes from one node to another.
func localShare(senders, receivers []end, from, to *model.Node) float64 {
	surplus := map[*model.Node]float64{}
	for _, x := range senders {
		surplus[x.node] += x.part
	}
	for _, y := range receivers {
		surplus[y.node] -= y.part
	}
	if from == to {
		return min(total(onNode(senders, from)), total(onNode(receivers, to)))
	}
	supply, demand, crossing := map[string]float64{}, map[string]float64{}, 0.0
	for node, amount := range surplus {
		supply[node.SiteName()] += max(0, amount)
		demand[node.SiteName()] += max(0, -amount)
	}
	for site := range supply {
		crossing += max(0, supply[site]-demand[site])
	}
	a, b := from.SiteName(), to.SiteName()
	ofSites := ratio(max(0, surplus[from]), supply[a]) * ratio(max(0, -surplus[to]), demand[b])
	if a == b {
		return ofSites * min(supply[a], demand[a])
	}
	return ofSites * ratio(max(0, supply[a]-demand[a])*max(0, demand[b]-supply[b]), crossing)
}

func keep(ends []end, wanted func(end) bool) []end {
	return slices.DeleteFunc(slices.Clone(ends), func(e end) bool { return !wanted(e) })
}

func onNode(ends []end, node *model.Node) []end {
	return keep(ends, func(e end) bool { return e.node == node })
}

func total(ends []end) (sum float64) {
	for _, e := range ends {
		sum += e.part
	}
	return sum
}

// ratio is a / b, and 0 if b is 0 but for rounding.
func ratio(a, b float64) float64 {
	if b < 1e-12 {
		return 0
	}
	return a / b
}
