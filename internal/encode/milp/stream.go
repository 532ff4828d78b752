package milp

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// A stream from one replica to some others is a small transportation problem:
// a unit for each receiver flows from the sender's node to that receiver's. It
// stays on one node, or in one site, or crosses between two site classes, so its
// size goes with the square of the classes and not of the nodes.

// layout groups an operator's choices by site class and by site.
type layout struct{ classes, sites []subset }

// subset is an operator's choices in one site class, site, or group of a rule.
type subset struct {
	id        int32
	node      int32 // one of its nodes
	positions []int // indices into Choices.Nodes
}

// partition splits some nodes by their ids, in ascending order.
func partition(nodes []int32, idOf []int32) []subset {
	var list []subset
	index := map[int32]int{}
	for k, node := range nodes {
		i, ok := index[idOf[node]]
		if !ok {
			i, index[idOf[node]] = len(list), len(list)
			list = append(list, subset{id: idOf[node], node: node})
		}
		list[i].positions = append(list[i].positions, k)
	}
	slices.SortFunc(list, func(a, b subset) int { return int(a.id - b.id) })
	return list
}

func find(list []subset, id int32) (int, bool) {
	return slices.BinarySearchFunc(list, id, func(c subset, id int32) int { return int(c.id - id) })
}

// count adds factor times the number of some replicas that are in a subset.
func (e *encoder) count(s sum, replicas instance.Span, c subset, factor float64) sum {
	for replica := range replicas.All() {
		for _, k := range c.positions {
			s = s.plus(e.Choices[replica].First+k, factor)
		}
	}
	return s
}

// traffic is what the streams have in common.
type traffic struct {
	*encoder
	layouts  []layout // by operator
	linkLoad []sum
	// finish is each replica's column, if its query limits latency. beforeHop is the same column,
	// or another for when it would finish without its operator's stream to itself.
	finish, beforeHop []int
}

func (e *encoder) streams() {
	in, network := e.in, e.in.Network
	t := traffic{e, make([]layout, len(in.Operators)), make([]sum, len(network.Links)), make([]int, in.Replicas()), make([]int, in.Replicas())}
	for op := range in.Operators {
		nodes := e.Choices[in.Operators[op].Replicas.First].Nodes
		t.layouts[op] = layout{partition(nodes, network.ClassOf), partition(nodes, network.SiteOf)}
	}
	var modelled []*instance.Stream
	entries := 0.0
	for id := range in.Streams {
		s := &in.Streams[id]
		switch limited := t.query(s).HasLatencyLimit() || network.Split; {
		case !limited && s.Rate == 0:
		case !limited && !network.Limited && e.options.Relaxed:
			e.Left = append(e.Left, int32(id))
		default:
			modelled, entries = append(modelled, s), entries+t.leastEntries(s)
		}
	}
	if !e.withinLimit(entries, "its streams") {
		return
	}
	t.addFinishTimes()
	for _, s := range modelled {
		t.stream(s)
	}
	for i := 0; i < len(in.StreamTerms) && !e.options.Relaxed; i++ {
		t.streamTerm(&in.StreamTerms[i])
	}
	for link, load := range t.linkLoad {
		if bandwidth := network.Links[link].Bandwidth; load != nil {
			e.addRow(load, math.Inf(-1), bandwidth, unitOf(bandwidth))
		}
	}
}

func (t *traffic) query(s *instance.Stream) *instance.Query {
	return &t.in.Queries[t.in.Operators[s.From].Query]
}

// leastEntries estimates a stream's coefficients from below.
func (t *traffic) leastEntries(s *instance.Stream) float64 {
	senders := t.in.Operators[s.From].Replicas
	receivers := t.in.Peers(s, senders.First)
	size := float64(receivers.Len()) * float64(len(t.Choices[receivers.First].Nodes))
	if !t.in.Network.Split {
		size += 2 * float64(len(t.layouts[s.From].classes)) * float64(len(t.layouts[s.To].classes))
	}
	return float64(senders.Len()) * size
}

// addFinishTimes gives each replica of a query with a latency limit the time at which
// it finishes, in units of that limit.
func (t *traffic) addFinishTimes() {
	for q := range t.in.Queries {
		query := &t.in.Queries[q]
		if !query.HasLatencyLimit() {
			continue
		}
		unit, terms := unitOf(query.MaxLatency), t.in.StreamTerms[query.StreamTerms.First:query.StreamTerms.End]
		for replica := range query.Replicas.All() {
			t.finish[replica] = t.continuous(0, query.MaxLatency/unit)
			t.beforeHop[replica] = t.finish[replica]
			if op := t.in.OperatorOf[replica]; slices.ContainsFunc(terms, func(s instance.StreamTerm) bool { return s.From == op && s.To == op }) {
				t.beforeHop[replica] = t.continuous(0, query.MaxLatency/unit)
				t.atMost(single(t.beforeHop[replica]).plus(t.finish[replica], -1), 0)
			}
			if own := t.in.Operator(replica).Latency; own > 0 {
				t.addRow(sum{}.plus(t.beforeHop[replica], unit).plus(t.Runs[t.in.OperatorOf[replica]], -own), 0, math.Inf(1), unit)
			}
		}
	}
}

func (t *traffic) stream(s *instance.Stream) {
	query := t.query(s)
	for sender := range t.in.Operators[s.From].Replicas.All() {
		if t.stopped() {
			return
		}
		receivers := t.in.Peers(s, sender)
		if !query.HasLatencyLimit() {
			t.transport(s, sender, receivers)
			continue
		}
		// A longest path tells the receivers apart.
		for receiver := range receivers.All() {
			t.pair(s, sender, receiver)
		}
	}
}

// pair models a stream between two replicas, and the time that it takes.
func (t *traffic) pair(s *instance.Stream, sender, receiver int32) {
	query := t.query(s)
	delay := t.transport(s, sender, instance.Span{First: receiver, End: receiver + 1})
	if !query.HasLatencyLimit() {
		return
	}
	unit, receives := unitOf(query.MaxLatency), t.Runs[s.To]
	if s.From == s.To {
		delay = delay.plus(t.beforeHop[sender], unit).plus(t.finish[receiver], -unit)
	} else {
		delay = delay.plus(t.finish[sender], unit).plus(receives, t.in.Operators[s.To].Latency).plus(t.beforeHop[receiver], -unit)
	}
	if receives != t.Runs[s.From] {
		delay = delay.plus(Always, -query.MaxLatency).plus(receives, query.MaxLatency)
	}
	t.addRow(delay, math.Inf(-1), 0, unit)
}

// flow is one transportation problem under construction.
type flow struct {
	*traffic
	rate, units      float64
	maxLatency       float64
	from, to         layout
	sender, receiver instance.Span
	out, in          []sum // by position in from.classes and to.classes
	delay            sum
}

// transport models a stream from a sender to some receivers, and returns the sum
// of their latencies if the query limits it.
func (t *traffic) transport(s *instance.Stream, sender int32, receivers instance.Span) sum {
	f := flow{
		traffic: t, rate: s.Rate, units: float64(receivers.Len()), maxLatency: t.query(s).MaxLatency,
		from: t.layouts[s.From], to: t.layouts[s.To],
		sender: instance.Span{First: sender, End: sender + 1}, receiver: receivers,
	}
	f.out, f.in = make([]sum, len(f.from.classes)), make([]sum, len(f.to.classes))
	for _, site := range f.from.sites {
		if k, shared := find(f.to.sites, site.id); shared {
			f.withinSite(site, f.to.sites[k])
		}
	}
	f.betweenSites()

	// If one end may run without the other, the flow is there only when both do.
	sends, receives, least := t.Runs[s.From], t.Runs[s.To], 0.0
	if sends != receives {
		least = math.Inf(-1)
		total := sum{}.plus(sends, -f.units).plus(receives, -f.units)
		for _, out := range f.out {
			total = append(total, out...)
		}
		t.atLeast(total, -f.units)
	}
	for i, class := range f.from.classes {
		t.addRow(t.count(f.out[i], f.sender, class, -f.units), least, 0, 1)
	}
	for k, class := range f.to.classes {
		t.addRow(t.count(f.in[k], receivers, class, -1), least, 0, 1)
	}
	return f.delay
}

// arc adds a way from class from.classes[i] to class to.classes[k], unless no plan
// could use it.
func (f *flow) arc(i, k int, cost, latency float64) (int, bool) {
	if math.IsInf(cost, 1) || !instance.Within(latency, f.maxLatency) {
		return 0, false
	}
	column := f.continuous(f.rate*cost, f.units)
	f.out[i], f.in[k] = f.out[i].plus(column, 1), f.in[k].plus(column, 1)
	if !math.IsInf(f.maxLatency, 1) {
		f.delay = f.delay.plus(column, latency)
	}
	return column, true
}

// withinSite adds the ways that stay in a site where both ends have choices.
func (f *flow) withinSite(from, to subset) {
	network := f.encoder.in.Network
	class := network.ClassOf[from.node]
	i, _ := find(f.from.classes, class)
	k, _ := find(f.to.classes, class)
	senders, receivers := f.Choices[f.sender.First], f.Choices[f.receiver.First]
	// In a class of one site, the class's own rows bound what stays in the site.
	bounded := len(f.from.classes[i].positions) == len(from.positions) && len(f.to.classes[k].positions) == len(to.positions)
	oneNode := len(from.positions) == 1 && len(to.positions) == 1 && from.node == to.node
	free := network.WithinCost == 0 && network.WithinLatency == 0

	var local sum
	if oneNode || free {
		column, _ := f.arc(i, k, 0, 0)
		local = single(column)
	} else {
		for _, position := range from.positions {
			there, shared := receivers.Column(senders.Nodes[position])
			if !shared {
				continue
			}
			column, _ := f.arc(i, k, 0, 0)
			local = local.plus(column, 1)
			f.atMost(single(column).plus(senders.First+position, -f.units), 0)
			f.atMost(f.count(single(column), f.receiver, subset{positions: []int{there - receivers.First}}, -1), 0)
		}
		if column, ok := f.arc(i, k, network.WithinCost, network.WithinLatency); ok {
			local = local.plus(column, 1)
		}
	}
	if !bounded {
		f.atMost(f.count(slices.Clone(local), f.sender, from, -f.units), 0)
		f.atMost(f.count(slices.Clone(local), f.receiver, to, -1), 0)
	}
	// Where leaving the site would be the better way, staying must be forced.
	cell := int(class)*network.SiteClasses + int(class)
	if network.ClassCost[cell] < network.WithinCost || network.ClassLatency[cell] < network.WithinLatency {
		f.atLeast(f.count(f.count(local, f.receiver, to, -1), f.sender, from, -f.units), -f.units)
	}
}

// betweenSites adds the ways from one site to another.
func (f *flow) betweenSites() {
	network := f.encoder.in.Network
	for i, from := range f.from.classes {
		if !f.withinLimit(2*float64(i*len(f.to.classes)), "its streams") {
			return
		}
		for k, to := range f.to.classes {
			// Only the last class has more than one site.
			if from.id == to.id && int(from.id) != network.SiteClasses-1 {
				continue
			}
			cell := int(from.id)*network.SiteClasses + int(to.id)
			if network.Limited && !instance.Within(f.rate, network.Bandwidth(from.node, to.node)) && from.id != to.id {
				continue
			}
			column, ok := f.arc(i, k, network.ClassCost[cell], network.ClassLatency[cell])
			if !ok || !network.Limited || f.rate == 0 {
				continue
			}
			for link := range network.Route(from.node, to.node) {
				if !math.IsInf(network.Links[link].Bandwidth, 1) {
					f.linkLoad[link] = f.linkLoad[link].plus(column, f.rate)
				}
			}
		}
	}
}
