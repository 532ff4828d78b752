package counts

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// A stream's cost is kept in two parts. The first takes the counts by site, and charges all traffic
// within a site as if it went between two nodes. The second refunds what stays on each node.

func (l *layout) sitesOf(op int32) []int32 { return l.inSite[int(op)*len(l.Sites):][:len(l.Sites)] }

// changeSite moves replicas between sites, of which either may be none.
func (l *layout) changeSite(op, from, to, replicas int32, costed bool) {
	general := false
	for i := range l.ends[op] {
		switch e := &l.ends[op][i]; {
		case !costed && !l.routed:
		case e.pairing == aggregate.AllPairs && !l.routed:
			l.cost += float64(replicas) * e.rate * e.share * e.otherShare * (l.distance(e, to) - l.distance(e, from))
		default:
			l.carry(e.stream, -1)
			general = true
		}
	}
	if from != none {
		l.sitesOf(op)[from] -= replicas
	}
	if to != none {
		l.sitesOf(op)[to] += replicas
	}
	for i := 0; general && i < len(l.ends[op]); i++ {
		if e := &l.ends[op][i]; e.pairing != aggregate.AllPairs || l.routed {
			l.carry(e.stream, 1)
		}
	}
}

// distance returns the sum of the costs between a site and each replica at a stream's other end.
func (l *layout) distance(e *end, site int32) (sum float64) {
	if site == none {
		return 0
	}
	cell, stride := int(site), len(l.Sites)
	if e.sends {
		cell, stride = int(site)*len(l.Sites), 1
	}
	for _, replicas := range l.sitesOf(e.other) {
		sum += float64(replicas) * l.Cost[cell]
		cell += stride
	}
	*l.work += int64(6 + len(l.Sites))
	return sum
}

// carry adds a stream's traffic between sites to the cost and the links, or with a sign of -1 takes it off.
func (l *layout) carry(stream int32, sign float64) {
	s, network := &l.Streams[stream], l.In.Network
	stranded := 0.0
	l.flows(s, func(from, to int, part float64) {
		cost := l.Cost[from*len(l.Sites)+to]
		if math.IsInf(cost, 1) {
			stranded += part * float64(l.Operators[s.From].Replicas+l.Operators[s.To].Replicas)
			return
		}
		l.cost += sign * s.Rate * part * cost
		if from == to || !network.Limited {
			return
		}
		for link := range network.Route(l.Sites[from].Node, l.Sites[to].Node) {
			before := l.congestion(link)
			l.linkLoad[link] += sign * s.Rate * part
			l.charge(before, l.congestion(link))
		}
	})
	if sign > 0 {
		l.charge(0, stranded)
	} else {
		l.charge(stranded, 0)
	}
}

// congestion returns how far a link is over its bandwidth, in about replicas.
func (l *layout) congestion(link int32) float64 {
	// drift is the share of a replica's traffic that is put down to rounding in the link's running sum.
	const drift = 1e-9
	if over := (l.linkLoad[link] - l.In.Network.Links[link].Bandwidth) / l.meanRate; over > drift {
		return over
	}
	return 0
}

// flows calls visit with each part of a stream's rate that goes from a site to another, or stays in one.
func (l *layout) flows(s *aggregate.Stream, visit func(from, to int, part float64)) {
	senders, receivers := l.sitesOf(s.From), l.sitesOf(s.To)
	sending, receiving := int64(l.Operators[s.From].Replicas), int64(l.Operators[s.To].Replicas)
	pairs := float64(sending * receiving)
	*l.work += int64(20 + 3*len(senders)*len(senders))
	switch s.Pairing {
	case aggregate.Nearest:
		for to, replicas := range receivers {
			if from := l.nearest(senders, to); replicas > 0 && from >= 0 {
				visit(from, to, float64(replicas)/float64(receiving))
			}
		}
	case aggregate.Aligned:
		// Shares are in units of 1/pairs, in which they are whole.
		surplus := func(site int) int64 { return int64(senders[site])*receiving - int64(receivers[site])*sending }
		var left, wanted int64
		for site := range senders {
			if kept := min(int64(senders[site])*receiving, int64(receivers[site])*sending); kept > 0 {
				visit(site, site, float64(kept)/pairs)
			}
			left += max(0, surplus(site))
			wanted += max(0, -surplus(site))
		}
		for from := range senders {
			for to := 0; surplus(from) > 0 && to < len(receivers); to++ {
				if surplus(to) < 0 {
					visit(from, to, float64(surplus(from))*float64(-surplus(to))/float64(max(left, wanted))/pairs)
				}
			}
		}
	default:
		for from, a := range senders {
			for to := 0; a > 0 && to < len(receivers); to++ {
				b := receivers[to]
				if s.Pairing == aggregate.Self {
					pairs = float64(sending * (sending - 1))
					if from == to {
						b--
					}
				}
				if b > 0 {
					visit(from, to, float64(a)*float64(b)/pairs)
				}
			}
		}
	}
}

// nearest returns the site with a sender that is cheapest to reach a site from, or -1 if none has
// one. It takes a site to be no farther from itself than from any other.
func (l *layout) nearest(senders []int32, to int) int {
	if senders[to] > 0 {
		return to
	}
	best := -1
	for from, replicas := range senders {
		ours, theirs := from*len(senders)+to, best*len(senders)+to
		if replicas > 0 && (best < 0 || l.Cost[ours] < l.Cost[theirs] || l.Cost[ours] == l.Cost[theirs] && l.Latency[ours] < l.Latency[theirs]) {
			best = from
		}
	}
	return best
}

// savingOnNode returns how much more traffic cost a node keeps to itself when an operator's count there changes.
func (l *layout) savingOnNode(op, node, before, after int32) float64 {
	within := l.Within(l.bins[node].site)
	if within == 0 {
		return 0
	}
	saving, was, is := 0.0, float64(before), float64(after)
	for i := range l.ends[op] {
		e := &l.ends[op][i]
		if e.pairing == aggregate.Self {
			saving += e.rate * (is*(is-1) - was*(was-1)) * e.share * e.share / (1 - e.share)
			continue
		}
		others := l.count(e.other, node)
		if others == 0 {
			continue
		}
		switch theirs := float64(others) * e.otherShare; {
		case e.pairing == aggregate.AllPairs:
			saving += e.rate * (is - was) * e.share * theirs
		case e.pairing == aggregate.Aligned:
			saving += e.rate * (min(is*e.share, theirs) - min(was*e.share, theirs))
		case e.sends:
			saving += e.rate * float64(min(after, 1)-min(before, 1)) * theirs
		default:
			saving += e.rate * (is - was) * e.share
		}
	}
	*l.work += int64(12 * len(l.ends[op]))
	return saving * within
}

// latencyState holds how late each query is. It is brought up to date only when it is read.
type latencyState struct {
	limited  bool
	lateness []float64
	stale    []int32
	isStale  []bool
	finish   []float64 // by operator
}

func (l *layout) clearLatency() {
	queries := l.In.Queries
	if l.latency.lateness == nil {
		l.latency = latencyState{lateness: make([]float64, len(queries)), isStale: make([]bool, len(queries)), finish: make([]float64, len(l.Operators))}
		for i := range queries {
			l.latency.limited = l.latency.limited || queries[i].HasLatencyLimit()
		}
	}
	clear(l.latency.lateness)
}

func (l *layout) touchLatency(op int32) {
	if q := l.In.Operators[op].Query; !l.latency.isStale[q] && l.In.Queries[q].HasLatencyLimit() {
		l.latency.isStale[q] = true
		l.latency.stale = append(l.latency.stale, q)
	}
}

func (l *layout) updateLatency() {
	for _, q := range l.latency.stale {
		lateness := l.lateness(q)
		l.charge(l.latency.lateness[q], lateness)
		l.latency.lateness[q], l.latency.isStale[q] = lateness, false
	}
	l.latency.stale = l.latency.stale[:0]
}

// lateness is 0 if a query is sure to meet its latency limit, and otherwise grows to its number of
// replicas. Counts do not say which replicas lie on one path, so each stream takes its slowest hop.
func (l *layout) lateness(q int32) float64 {
	query, finish, longest := &l.In.Queries[q], l.latency.finish, 0.0
	for _, op := range query.Order {
		if l.placed[op] == 0 {
			continue
		}
		start, own := 0.0, l.In.Operators[op].Latency
		for _, e := range l.ends[op] {
			if e.other == op {
				own += l.slowestHop(&l.Streams[e.stream])
			} else if !e.sends && l.placed[e.other] > 0 {
				start = max(start, finish[e.other]+l.slowestHop(&l.Streams[e.stream]))
			}
		}
		finish[op] = start + own
		longest = max(longest, finish[op])
	}
	if instance.Within(longest, query.MaxLatency) {
		return 0
	}
	return (1 - query.MaxLatency/longest) * float64(query.Replicas.Len())
}

func (l *layout) slowestHop(s *aggregate.Stream) (slowest float64) {
	if from, to := l.places[s.From], l.places[s.To]; l.byNode && len(from) == 1 && len(to) == 1 && from[0].bin == to[0].bin {
		return 0
	}
	l.flows(s, func(from, to int, _ float64) { slowest = max(slowest, l.Latency[from*len(l.Sites)+to]) })
	return slowest
}
