package instance

import "github.com/berth-placement/berth/model"

// shuffle is a stream in which each pair of replicas carries the product of its ends'
// parts: a shuffle or a broadcast with weights, or a stream to itself.
type shuffle struct {
	*StreamTerm
	// factor times the parts of a sender and a receiver is the rate between them.
	factor float64
}

func newShuffle(s *StreamTerm) shuffle {
	switch receivers := s.in.replicasOf[s.To]; {
	case s.Partitioning == model.Broadcast:
		return shuffle{s, s.Rate * float64(receivers.Len())}
	case s.From == s.To:
		// Only the pairs of different replicas share the rate.
		pairs := 0.0
		for replica := range receivers.All() {
			pairs += s.in.Part(replica) * (1 - s.in.Part(replica))
		}
		if pairs == 0 {
			return shuffle{s, 0}
		}
		return shuffle{s, s.Rate / pairs}
	}
	return shuffle{s, s.Rate}
}

// receiverShare is shareOf, except that a broadcast reaches all receivers alike.
func (s shuffle) receiverShare(replica int32) int64 {
	if s.Partitioning == model.Broadcast {
		return whole / int64(s.in.replicasOf[s.To].Len())
	}
	return s.in.shareOf(replica)
}

func (s shuffle) Evaluate(a Assignment, to Effects) {
	network := s.in.Network
	senders, receivers := s.in.distributionOf(s.From, a, s.in.shareOf), s.in.distributionOf(s.To, a, s.receiverShare)
	for _, x := range senders.cliques {
		for _, y := range receivers.cliques {
			if x.clique != y.clique {
				to.Carry(network.cliqueFlow(x.clique, y.clique, s.rate(x.share, y.share)), x.replicas*y.replicas)
			}
		}
	}
	for _, node := range senders.sortedNodes() {
		clique := network.CliqueOf[node]
		if place, found := findClique(receivers.cliques, clique); found {
			others := receivers.cliques[place].share - receivers.nodes[node].share
			to.Carry(network.cliqueFlow(clique, clique, s.rate(senders.nodes[node].share, others)), 0)
		}
	}
}

func (s shuffle) rate(senders, receivers int64) float64 {
	return s.factor * fraction(senders) * fraction(receivers)
}

func (s shuffle) arrive(t *Timer, a Assignment) {
	t.shuffle(s.in.replicasOf[s.From], s.in.replicasOf[s.To], a)
}

func (s shuffle) NewTracker() Tracker {
	return &shuffleTracker{s, newDistribution(), newDistribution()}
}

// shuffleTracker takes a step for each clique that the other end uses.
type shuffleTracker struct {
	shuffle
	senders, receivers *distribution
}

func (t *shuffleTracker) Account(_ Assignment, replica, node, sign int32, to Effects) {
	op, unit := t.in.OperatorOf[replica], int64(sign)
	if op == t.From {
		change := tally{unit, unit * t.in.shareOf(replica)}
		t.exchange(node, change, t.receivers, true, to)
		t.senders.add(t.in.Network, node, change)
	}
	if op == t.To {
		change := tally{unit, unit * t.receiverShare(replica)}
		t.exchange(node, change, t.senders, false, to)
		t.receivers.add(t.in.Network, node, change)
	}
}

// exchange reports the traffic between a change on a node and its peers on other nodes.
func (t *shuffleTracker) exchange(node int32, change tally, peers *distribution, outward bool, to Effects) {
	network := t.in.Network
	for _, there := range peers.cliques {
		source, target := network.CliqueOf[node], there.clique
		if source == target {
			there.share -= peers.nodes[node].share
		} else if !outward {
			source, target = target, source
		}
		to.Carry(network.cliqueFlow(source, target, t.rate(change.share, there.share)), change.replicas*there.replicas)
	}
}

func (t *shuffleTracker) Clone() Tracker {
	return &shuffleTracker{t.shuffle, t.senders.clone(), t.receivers.clone()}
}
