package insert

import "slices"

const (
	// smallQuery is the most operators for which timing the whole query again
	// after each step is worth its cost.
	smallQuery = 48
	// maxArrivals bounds the time to propagate paths through a wide operator.
	maxArrivals = 8
)

// pathEstimate estimates the longest path before and after each operator, as a function of its node, while
// only some of a query is placed. An operator with no node yet is taken to cost only its own time, and a
// forward stream is timed as a shuffle. It only steers the choice of nodes: the state's score has the
// exact longest path.
type pathEstimate struct {
	before, after side
	scratch       []arrival
}

// side holds the arrivals of one direction by operator, counted from the query's first.
type side struct {
	arrivals []arrival
	// arriving are those that reach an operator, leaving those that it passes on.
	arriving, leaving [][2]int
}

// arrival says that a path of some ms ends on a node, or anywhere if that is none.
type arrival struct {
	node int32
	time float64
}

func (p *Planner) limitsLatency() bool { return p.query.HasLatencyLimit() && !p.IgnoreLatency }

// estimatePaths brings p.paths up to date with the running replicas and the tentative nodes.
func (p *Planner) estimatePaths() {
	if !p.limitsLatency() {
		return
	}
	order := p.query.Order
	for _, side := range [...]*side{&p.paths.before, &p.paths.after} {
		side.arrivals, side.arriving, side.leaving = side.arrivals[:0], sized(side.arriving, len(order)), sized(side.leaving, len(order))
	}
	for i, op := range order {
		p.propagate(&p.paths.before, op)
		p.propagate(&p.paths.after, order[len(order)-1-i])
	}
}

func (p *Planner) propagate(side *side, id int32) {
	op, first, backward := &p.in.Operators[id], p.query.Operators.First, side == &p.paths.after
	merged := p.paths.scratch[:0]
	for _, s := range p.StreamsOf(id) {
		if stream := &p.Streams[s]; (stream.From == id) == backward {
			span := side.leaving[stream.Other(id)-first]
			for _, a := range side.arrivals[span[0]:span[1]] {
				merged = addArrival(merged, a)
			}
		}
	}
	side.arriving[id-first] = side.keep(merged)

	p.clusters = p.s.CliqueCounts(p.clusters[:0], id)
	p.s.Work += 15 + int64(len(p.clusters)*(2+len(merged)))
	isTentative := p.tentative[id] != none && p.s.Running(id) < op.Replicas.Len()
	switch {
	case len(p.clusters) > 0 || isTentative:
		merged = merged[:0]
		if isTentative {
			merged = append(merged, arrival{p.tentative[id], p.delay(side, id, p.tentative[id]) + op.Latency})
		}
		for _, cluster := range p.clusters {
			merged = addArrival(merged, arrival{cluster.Node, p.delay(side, id, cluster.Node) + op.Latency})
		}
	case op.Optional:
		merged = merged[:0]
	case len(merged) == 0:
		merged = append(merged, arrival{none, op.Latency})
	default:
		for i := range merged {
			merged[i].time += op.Latency
		}
	}
	side.leaving[id-first], p.paths.scratch = side.keep(merged), merged
}

func (s *side) keep(arrivals []arrival) [2]int {
	s.arrivals = append(s.arrivals, arrivals...)
	return [2]int{len(s.arrivals) - len(arrivals), len(s.arrivals)}
}

// addArrival keeps the latest arrival of each node, and the latest maxArrivals of those.
func addArrival(arrivals []arrival, a arrival) []arrival {
	i := slices.IndexFunc(arrivals, func(other arrival) bool { return other.node == a.node })
	if i < 0 && len(arrivals) < maxArrivals {
		return append(arrivals, a)
	}
	if i < 0 {
		i = 0
		for j := range arrivals {
			if arrivals[j].time < arrivals[i].time {
				i = j
			}
		}
	}
	if a.time > arrivals[i].time {
		arrivals[i] = a
	}
	return arrivals
}

// delay returns the ms on one side of an operator if it runs on a node.
func (p *Planner) delay(side *side, op, node int32) (longest float64) {
	span := side.arriving[op-p.query.Operators.First]
	for _, a := range side.arrivals[span[0]:span[1]] {
		switch {
		case a.node == none:
		case side == &p.paths.before:
			a.time += p.in.Network.Latency(a.node, node)
		default:
			a.time += p.in.Network.Latency(node, a.node)
		}
		if a.time > longest {
			longest = a.time
		}
	}
	return longest
}
