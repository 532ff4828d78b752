package insert

import "slices"

const (
	// smallQuery is the most operators for which timing the whole query again
	// after each step is worth its cost.
	smallQuery = 48
	maxStamps  = 8
)

// guide estimates how much of a query's latency limit lies before and after each
// operator, as a function of its node. An operator with no node yet is taken to
// cost only its own time, and a forward stream is timed as a shuffle.
type guide struct {
	before, after side
	scratch       []stamp
}

// side holds stamps by operator, counted from the query's first.
type side struct {
	stamps []stamp
	// arriving are those that reach an operator, leaving those that it passes on.
	arriving, leaving [][2]int
}

// stamp says that a path of some ms ends on a node, or anywhere if that is none.
type stamp struct {
	node int32
	time float64
}

func (p *Planner) guided() bool { return p.query.HasLatencyLimit() && !p.Blind }

// time brings the guide up to date with the running replicas and the hints.
func (p *Planner) time() {
	if !p.guided() {
		return
	}
	order := p.query.Order
	for _, side := range [...]*side{&p.guide.before, &p.guide.after} {
		side.stamps, side.arriving, side.leaving = side.stamps[:0], sized(side.arriving, len(order)), sized(side.leaving, len(order))
	}
	for i, op := range order {
		p.stampOperator(&p.guide.before, op)
		p.stampOperator(&p.guide.after, order[len(order)-1-i])
	}
}

func (p *Planner) stampOperator(side *side, id int32) {
	op, first, backward := &p.in.Operators[id], p.query.Operators.First, side == &p.guide.after
	merged := p.guide.scratch[:0]
	for _, s := range p.in.StreamsOf(id) {
		if stream := &p.in.Streams[s]; (stream.From == id) == backward {
			span := side.leaving[stream.Other(id)-first]
			for _, st := range side.stamps[span[0]:span[1]] {
				merged = addStamp(merged, st)
			}
		}
	}
	side.arriving[id-first] = side.keep(merged)

	p.clusters = p.s.Clusters(p.clusters[:0], id)
	p.s.Work += 15 + int64(len(p.clusters)*(2+len(merged)))
	hinted := p.hint[id] != none && p.s.Running(id) < op.Replicas.Len()
	switch {
	case len(p.clusters) > 0 || hinted:
		merged = merged[:0]
		if hinted {
			merged = append(merged, stamp{p.hint[id], p.delay(side, id, p.hint[id]) + op.Latency})
		}
		for _, cluster := range p.clusters {
			merged = addStamp(merged, stamp{cluster.Node, p.delay(side, id, cluster.Node) + op.Latency})
		}
	case op.Optional:
		merged = merged[:0]
	case len(merged) == 0:
		merged = append(merged, stamp{none, op.Latency})
	default:
		for i := range merged {
			merged[i].time += op.Latency
		}
	}
	side.leaving[id-first], p.guide.scratch = side.keep(merged), merged
}

func (s *side) keep(stamps []stamp) [2]int {
	s.stamps = append(s.stamps, stamps...)
	return [2]int{len(s.stamps) - len(stamps), len(s.stamps)}
}

// addStamp keeps the latest stamp of each node, and the latest maxStamps of those.
func addStamp(stamps []stamp, st stamp) []stamp {
	i := slices.IndexFunc(stamps, func(other stamp) bool { return other.node == st.node })
	if i < 0 && len(stamps) < maxStamps {
		return append(stamps, st)
	}
	if i < 0 {
		i = 0
		for j := range stamps {
			if stamps[j].time < stamps[i].time {
				i = j
			}
		}
	}
	if st.time > stamps[i].time {
		stamps[i] = st
	}
	return stamps
}

// delay returns the ms on one side of an operator if it runs on a node.
func (p *Planner) delay(side *side, op, node int32) (longest float64) {
	span := side.arriving[op-p.query.Operators.First]
	for _, st := range side.stamps[span[0]:span[1]] {
		switch {
		case st.node == none:
		case side == &p.guide.before:
			st.time += p.in.Network.Latency(st.node, node)
		default:
			st.time += p.in.Network.Latency(node, st.node)
		}
		if st.time > longest {
			longest = st.time
		}
	}
	return longest
}
