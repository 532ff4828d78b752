package state

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// wide is the parallelism from which an operator's replicas are counted by clique,
// so that a shuffle costs a step for each clique instead of each replica.
const wide = 12

// replicaCounts counts a wide operator's running replicas.
type replicaCounts struct {
	cliques []CliqueCount
	nodes   map[int32]int32
}

// CliqueCount is some replicas in one clique, of which Node is one node.
type CliqueCount struct{ Node, Count int32 }

func (c *replicaCounts) add(network *instance.Network, node, sign int32) {
	if c.nodes[node] += sign; c.nodes[node] == 0 {
		delete(c.nodes, node)
	}
	clique := network.CliqueOf[node]
	i := slices.IndexFunc(c.cliques, func(count CliqueCount) bool { return network.CliqueOf[count.Node] == clique })
	if i < 0 {
		c.cliques = append(c.cliques, CliqueCount{node, 1})
	} else if c.cliques[i].Count += sign; c.cliques[i].Count == 0 {
		c.cliques = slices.Delete(c.cliques, i, i+1)
	}
}

// CliqueCounts appends an operator's running replicas: by clique if it is wide,
// otherwise one by one.
func (s *State) CliqueCounts(list []CliqueCount, op int32) []CliqueCount {
	if c := s.wideCounts[op]; c != nil {
		return append(list, c.cliques...)
	}
	replicas := s.In.Operators[op].Replicas
	for _, node := range s.Node[replicas.First:replicas.End] {
		if node != none {
			list = append(list, CliqueCount{node, 1})
		}
	}
	return list
}

func (s *State) accountTraffic(replica, op, node, sign int32) {
	in := s.In
	for _, i := range in.StreamsOf(op) {
		stream := &in.Streams[i]
		other := stream.Other(op)
		if s.running[other] == 0 {
			continue
		}
		if c := s.wideCounts[other]; c != nil && !stream.Forward {
			for _, count := range c.cliques {
				if in.Network.CliqueOf[count.Node] == in.Network.CliqueOf[node] {
					s.cost += float64(sign*(count.Count-c.nodes[node])) * stream.Rate * in.Network.CliqueCost(node)
				} else {
					s.accountFlow(stream, op, node, count.Node, sign*count.Count)
				}
			}
			continue
		}
		peers := in.Peers(stream, replica)
		for _, there := range s.Node[peers.First:peers.End] {
			if there != none && there != node {
				s.accountFlow(stream, op, node, there, sign)
			}
		}
	}
}

// accountFlow adds a number of pairs, or removes them, between op's end of a
// stream on one node and the other end on another.
func (s *State) accountFlow(stream *instance.Stream, op, here, there, pairs int32) {
	if stream.To == op {
		here, there = there, here
	}
	s.carry(s.In.Operators[op].Query, instance.Flow{From: here, To: there, Rate: stream.Rate * float64(pairs)}, int64(pairs))
}

// carry adds the traffic of some of a query's connections, or with negative figures removes it.
func (s *State) carry(q int32, flow instance.Flow, connections int64) {
	network := s.In.Network
	s.Work += 3
	unit := network.Cost(flow.From, flow.To)
	if math.IsInf(unit, 1) {
		s.queries[q].stranded += connections
		return
	}
	s.cost += unit * flow.Rate
	if s.linkLoad == nil {
		return
	}
	for link := range network.Route(flow.From, flow.To) {
		s.linkLoad[link] += flow.Rate
		s.faults.set(s.firstLimit[OverloadedLink]+link, s.linkExcess(link, 0))
	}
}

func (s *State) linkExcess(link int32, added float64) float64 {
	return overflow(s.linkLoad[link]+added, loosen(s.In.Network.Links[link].Bandwidth, s.perRate), s.perRate)
}

// Congestion returns the excess that a new flow would add to the links on its route.
func (s *State) Congestion(from, to int32, rate float64) (excess float64) {
	if s.linkLoad == nil {
		return 0
	}
	s.Work += 4
	for link := range s.In.Network.Route(from, to) {
		excess += s.linkExcess(link, rate) - s.Excess(OverloadedLink, link)
	}
	return excess
}

// InsertionCost is what placing something would add, on each of some nodes.
type InsertionCost struct {
	Nodes        []int32
	Cost, Excess []float64
}

// AddTrafficCosts adds, times a weight, the traffic between a replica that is not
// running and its running peers.
func (s *State) AddTrafficCosts(q *InsertionCost, replica int32, weight float64) {
	in := s.In
	op := in.OperatorOf[replica]
	for _, i := range in.StreamsOf(op) {
		stream := &in.Streams[i]
		other, rate, outward := stream.Other(op), weight*stream.Rate, stream.From == op
		if s.running[other] == 0 {
			continue
		}
		if c := s.wideCounts[other]; c != nil && !stream.Forward {
			s.addWideCosts(q, c, rate, outward)
			continue
		}
		peers := in.Peers(stream, replica)
		for r := peers.First; r < peers.End; {
			there, count := s.Node[r], 0.0
			for ; r < peers.End && s.Node[r] == there; r++ {
				count++
			}
			if there != none {
				s.AddFlowCosts(q, there, count*rate, outward)
			}
		}
	}
}

func (s *State) addWideCosts(q *InsertionCost, c *replicaCounts, rate float64, outward bool) {
	network := s.In.Network
	for _, count := range c.cliques {
		s.AddFlowCosts(q, count.Node, rate*float64(count.Count), outward)
		if k := slices.Index(q.Nodes, count.Node); k >= 0 {
			q.Cost[k] += rate * network.CliqueCost(count.Node) * float64(count.Count) // the node only stands for its clique
		}
	}
	for k, node := range q.Nodes {
		if within := rate * network.CliqueCost(node); within > 0 {
			s.Work += 5
			q.Cost[k] -= within * float64(c.nodes[node])
		}
	}
}

// AddFlowCosts adds a flow to a node if outward, otherwise from it.
func (s *State) AddFlowCosts(q *InsertionCost, there int32, rate float64, outward bool) {
	network := s.In.Network
	s.Work += int64(len(q.Nodes))
	for k, node := range q.Nodes {
		from, to := there, node
		if outward {
			from, to = node, there
		}
		unit := network.Cost(from, to)
		if unit > math.MaxFloat64 {
			q.Excess[k]++
			continue
		}
		q.Cost[k] += unit * rate
		if s.linkLoad != nil {
			q.Excess[k] += s.Congestion(from, to, rate)
		}
	}
}
