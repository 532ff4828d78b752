package instance

import (
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/model"
)

// StreamTerm is a stream whose pairs of replicas do not all exchange one rate: one to
// itself, one with weights at an end, or one that is rescale, nearest or local. It is not
// among Instance.Streams. Each partitioning has a file, term_NAME.go.
type StreamTerm struct {
	From, To int32
	// Index is the stream's place among those that the problem gives its query.
	Index int32
	// Rate is the total over all replicas.
	Rate float64
	// Partitioning is never empty. A stream to itself is a shuffle.
	Partitioning model.Partitioning

	partitioner
	in *Instance
}

// partitioner is how one kind of stream is split.
type partitioner interface {
	Evaluate(a Assignment, to Effects)
	NewTracker() Tracker
	// arrive has a timer take the stream into account, once it has timed the senders.
	arrive(t *Timer, a Assignment)
}

func (in *Instance) addStreamTerms() {
	for i := range in.StreamTerms {
		s := &in.StreamTerms[i]
		s.in = in
		switch s.Partitioning {
		case model.Nearest:
			s.partitioner = nearest{s}
		case model.Local:
			s.partitioner = local{s}
		case model.Forward, model.Rescale:
			s.partitioner = rescale{s}
		default:
			s.partitioner = newShuffle(s)
		}
		in.addTerm(s)
	}
}

// Feature implements Term.
func (s *StreamTerm) Feature() Features {
	switch {
	case s.From == s.To:
		return SelfStreams
	case s.Partitioning == model.Rescale:
		return RescaleStreams
	case s.Partitioning == model.Nearest:
		return NearestStreams
	case s.Partitioning == model.Local:
		return LocalStreams
	}
	return Weights
}

// Operators implements Term.
func (s *StreamTerm) Operators() []int32 { return slices.Compact([]int32{s.From, s.To}) }

// whole is an operator's whole stream in units of share. Shares are integers, so that sums
// of them do not drift as replicas come and go.
const whole = 1 << 50

// shareOf returns a replica's part of its operator's streams, in units of 1/whole.
func (in *Instance) shareOf(replica int32) int64 { return int64(math.Round(in.Part(replica) * whole)) }

// fraction turns a share into a number from 0 to 1.
func fraction(share int64) float64 { return float64(share) / whole }

// tally is some running replicas, and the sum of their shares.
type tally struct{ replicas, share int64 }

// cliqueTally is a tally of one clique.
type cliqueTally struct {
	clique int32
	tally
}

// distribution tallies one end of a stream by node and by clique. Empty tallies are removed.
type distribution struct {
	nodes   map[int32]tally
	cliques []cliqueTally // ascending
}

// distributionOf tallies an operator's running replicas.
func (in *Instance) distributionOf(op int32, a Assignment, share func(replica int32) int64) *distribution {
	d := newDistribution()
	for replica := range in.replicasOf[op].All() {
		if node := a[replica]; node != None {
			d.add(in.Network, node, tally{1, share(replica)})
		}
	}
	return d
}

func newDistribution() *distribution { return &distribution{nodes: map[int32]tally{}} }

// add takes a tally with negative figures for replicas that stop.
func (d *distribution) add(network *Network, node int32, change tally) {
	if sum := d.nodes[node].plus(change); sum.replicas == 0 {
		delete(d.nodes, node)
	} else {
		d.nodes[node] = sum
	}
	d.cliques = addToClique(d.cliques, network.CliqueOf[node], change)
}

func (t tally) plus(change tally) tally {
	return tally{t.replicas + change.replicas, t.share + change.share}
}

// findClique returns the place that a clique has, or would have, in an ascending list.
func findClique(list []cliqueTally, clique int32) (place int, found bool) {
	return slices.BinarySearchFunc(list, clique, func(t cliqueTally, clique int32) int { return int(t.clique - clique) })
}

func addToClique(list []cliqueTally, clique int32, change tally) []cliqueTally {
	place, found := findClique(list, clique)
	if !found {
		list = slices.Insert(list, place, cliqueTally{clique: clique})
	}
	if list[place].tally = list[place].plus(change); list[place].tally == (tally{}) {
		list = slices.Delete(list, place, place+1)
	}
	return list
}

// sortedNodes lists the nodes in use, so that sums do not depend on the order of a map.
func (d *distribution) sortedNodes() []int32 { return slices.Sorted(maps.Keys(d.nodes)) }

func (d *distribution) clone() *distribution {
	return &distribution{nodes: maps.Clone(d.nodes), cliques: slices.Clone(d.cliques)}
}
