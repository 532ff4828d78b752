// Package peers tells a heuristic which replicas exchange traffic, and so belong together.
//
// It adds to the instance's streams a stand-in for each stream that is a term. A stand-in only guides
// the choice of moves and nodes; what a placement costs is always for package state to say.
package peers

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Graph is the streams between operators. It is read only.
type Graph struct {
	// Streams starts with the instance's. Unlike theirs, a Forward stand-in may join operators of
	// different parallelism.
	Streams []instance.Stream

	in        *instance.Instance
	streamsOf [][]int32 // by operator; nil if there are no stand-ins
}

// New returns the graph of an instance. It takes no time unless some stream is a term.
func New(in *instance.Instance) Graph {
	g := Graph{Streams: slices.Clip(in.Streams), in: in}
	if len(in.StreamTerms) == 0 {
		return g
	}
	for i := range in.StreamTerms {
		if term := &in.StreamTerms[i]; term.From != term.To {
			g.Streams = append(g.Streams, standIn(in, term))
		}
	}
	g.streamsOf = make([][]int32, len(in.Operators))
	for i, s := range g.Streams {
		g.streamsOf[s.From] = append(g.streamsOf[s.From], int32(i))
		g.streamsOf[s.To] = append(g.streamsOf[s.To], int32(i))
	}
	return g
}

// standIn spreads a term's rate evenly over all pairs of replicas if it reaches them all. Any other
// partitioning is taken to pair blocks of replicas in order, which is one way to keep it local.
func standIn(in *instance.Instance, term *instance.StreamTerm) instance.Stream {
	senders, receivers := float64(in.Operators[term.From].Replicas.Len()), float64(in.Operators[term.To].Replicas.Len())
	s := instance.Stream{From: term.From, To: term.To}
	switch term.Partitioning {
	case model.Broadcast:
		s.Rate = term.Rate / senders
	case model.Shuffle:
		s.Rate = term.Rate / (senders * receivers)
	default:
		s.Rate, s.Forward = term.Rate/max(senders, receivers), true
	}
	return s
}

// StreamsOf returns the places in Streams of those that an operator sends or receives.
func (g *Graph) StreamsOf(op int32) []int32 {
	if g.streamsOf == nil {
		return g.in.StreamsOf(op)
	}
	return g.streamsOf[op]
}

// Peers returns the replicas that a replica is paired with by one of Streams.
func (g *Graph) Peers(s *instance.Stream, replica int32) instance.Span {
	if g.streamsOf == nil || !s.Forward {
		return g.in.Peers(s, replica)
	}
	op := g.in.OperatorOf[replica]
	own, other := g.in.Operators[op].Replicas, g.in.Operators[s.Other(op)].Replicas
	first, end := instance.RescalePeers(int(replica-own.First), own.Len(), other.Len(), op == s.From)
	return instance.Span{First: other.First + int32(first), End: other.First + int32(end)}
}
