package instance

import (
	"cmp"
	"slices"
)

// nearest has each receiver take its part from the sender that is cheapest to reach. One on
// its own node comes first. Other ties go to the lower latency, then to the receiver's clique,
// and then to the clique that the problem names first. Of several senders that are still equal,
// the last to finish sets the latency.
type nearest struct{ *StreamTerm }

// source returns the clique that serves the receivers of a clique that share no node with a sender.
func (s nearest) source(senders *distribution, clique int32) int32 {
	network := s.in.Network
	rank := func(x cliqueTally) int {
		if x.clique == clique {
			return 0
		}
		return 1
	}
	return slices.MinFunc(senders.cliques, func(x, y cliqueTally) int {
		a, b := network.cliqueFlow(x.clique, clique, 0), network.cliqueFlow(y.clique, clique, 0)
		return cmp.Or(cmp.Compare(network.Cost(a.From, a.To), network.Cost(b.From, b.To)),
			cmp.Compare(network.Latency(a.From, a.To), network.Latency(b.From, b.To)), rank(x)-rank(y))
	}).clique
}

func (s nearest) Evaluate(a Assignment, to Effects) {
	t := s.newTracker()
	for _, op := range s.Operators() {
		for replica := range s.in.replicasOf[op].All() {
			if a[replica] != None {
				t.update(replica, a[replica], 1)
			}
		}
	}
	t.report(1, to)
}

func (s nearest) arrive(t *Timer, a Assignment) {
	senders := s.in.distributionOf(s.From, a, s.in.shareOf)
	if len(senders.nodes) == 0 {
		return
	}
	cliqueOf := s.in.Network.CliqueOf
	onNode := t.lastToFinish(s.in.replicasOf[s.From], a, func(node int32) int32 { return node })
	inClique := t.lastToFinish(s.in.replicasOf[s.From], a, func(node int32) int32 { return cliqueOf[node] })
	for receiver := range s.in.replicasOf[s.To].All() {
		if sender, beside := onNode[a[receiver]]; beside {
			t.send(sender, receiver, a)
		} else if a[receiver] != None {
			t.send(inClique[s.source(senders, cliqueOf[a[receiver]])], receiver, a)
		}
	}
}

func (s nearest) NewTracker() Tracker { return s.newTracker() }

func (s nearest) newTracker() *nearestTracker {
	return &nearestTracker{nearest: s, senders: newDistribution(), receivers: newDistribution()}
}

// nearestTracker takes a step for each pair of a sending and a receiving clique.
type nearestTracker struct {
	nearest
	senders, receivers *distribution
	// remote tallies the receivers that share no node with a sender.
	remote []cliqueTally
}

func (t *nearestTracker) Account(_ Assignment, replica, node, sign int32, to Effects) {
	t.report(-1, to)
	t.update(replica, node, int64(sign))
	t.report(1, to)
}

func (t *nearestTracker) update(replica, node int32, sign int64) {
	end := t.receivers
	if t.in.OperatorOf[replica] == t.From {
		end = t.senders
	}
	t.countRemote(node, -1)
	end.add(t.in.Network, node, tally{sign, sign * t.in.shareOf(replica)})
	t.countRemote(node, 1)
}

func (t *nearestTracker) countRemote(node int32, sign int64) {
	if here := t.receivers.nodes[node]; here.replicas > 0 && t.senders.nodes[node].replicas == 0 {
		t.remote = addToClique(t.remote, t.in.Network.CliqueOf[node], tally{sign * here.replicas, sign * here.share})
	}
}

// report adds (sign 1) or takes away (sign -1) all the traffic.
func (t *nearestTracker) report(sign int64, to Effects) {
	if len(t.senders.cliques) == 0 {
		return
	}
	for _, y := range t.remote {
		to.Carry(t.in.Network.cliqueFlow(t.source(t.senders, y.clique), y.clique, t.Rate*fraction(sign*y.share)), sign*y.replicas)
	}
}

func (t *nearestTracker) Clone() Tracker {
	return &nearestTracker{t.nearest, t.senders.clone(), t.receivers.clone(), slices.Clone(t.remote)}
}
