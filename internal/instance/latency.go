package instance

import (
	"cmp"
	"maps"
	"slices"
)

// Timer finds longest paths. It reuses its memory, so each goroutine needs its own.
type Timer struct {
	in *Instance
	// Finish holds, for each running replica of the query last timed, the ms of
	// the longest path that ends with its own processing.
	Finish []float64
	before []int32 // the replica ahead of each on that path
	last   int32   // the end of the longest path of all

	// latest holds, by node, the sender there that finishes last, and arrival
	// the sender whose data reaches the node last. Both are None between uses.
	latest, arrival []int32
	nodes           []int32
}

// NewTimer returns a Timer.
func (in *Instance) NewTimer() *Timer {
	return &Timer{
		in: in, Finish: make([]float64, in.Replicas()), before: make([]int32, in.Replicas()),
		latest: slices.Repeat([]int32{None}, len(in.Nodes)), arrival: slices.Repeat([]int32{None}, len(in.Nodes)),
	}
}

// Latency returns the longest path, in ms, among a query's running replicas. The
// query's Order must not be nil.
func (t *Timer) Latency(q *Query, a Assignment) (longest float64) {
	in := t.in
	t.last = None
	for _, op := range q.Order {
		replicas := in.Operators[op].Replicas
		for r := replicas.First; r < replicas.End; r++ {
			t.Finish[r], t.before[r] = 0, None
		}
		for _, s := range in.StreamsOf(op) {
			if stream := &in.Streams[s]; stream.To == op {
				t.receive(stream, replicas, a)
			}
		}
		if q.StreamTerms.Len() > 0 {
			t.receiveTerms(op, a)
		}
		for r := replicas.First; r < replicas.End; r++ {
			t.Finish[r] += in.Operators[op].Latency
			if a[r] != None && t.Finish[r] >= longest {
				longest, t.last = t.Finish[r], r
			}
		}
	}
	return longest
}

// Path returns the replicas on the path that Latency last measured.
func (t *Timer) Path() (path []int32) {
	for r := t.last; r != None; r = t.before[r] {
		path = append(path, r)
	}
	slices.Reverse(path)
	return path
}

func (t *Timer) receive(s *Stream, receivers Span, a Assignment) {
	senders := t.in.Operators[s.From].Replicas
	switch {
	case s.Forward:
		for i := range int32(senders.Len()) {
			t.send(senders.First+i, receivers.First+i, a)
		}
	case min(senders.Len(), receivers.Len()) <= 2:
		for from := senders.First; from < senders.End; from++ {
			for to := receivers.First; to < receivers.End; to++ {
				t.send(from, to, a)
			}
		}
	default:
		t.shuffle(senders, receivers, a)
	}
}

// receiveTerms times the terms that enter an operator, and then one hop of any to itself.
func (t *Timer) receiveTerms(op int32, a Assignment) {
	var self *StreamTerm
	for _, i := range t.in.incidentTerms.of(op) {
		if s := &t.in.StreamTerms[i]; s.From == s.To {
			self = s
		} else if s.To == op {
			s.arrive(t, a)
		}
	}
	if self != nil {
		t.exchange(t.in.replicasOf[op], a)
	}
}

// exchange times one hop from every replica of an operator to every other. The hop is not
// on the Path, which names the replica that the data reached.
func (t *Timer) exchange(replicas Span, a Assignment) {
	latest := t.lastToFinish(replicas, a, func(node int32) int32 { return node })
	t.nodes = t.nodes[:0]
	for _, node := range slices.Sorted(maps.Keys(latest)) {
		t.latest[node], t.nodes = latest[node], append(t.nodes, node)
	}
	t.thin()
	var arrived []float64 // at each of t.nodes, before the hop
	var before []int32
	for _, node := range t.nodes {
		arrived, before = append(arrived, t.Finish[t.latest[node]]), append(before, t.before[t.latest[node]])
		t.latest[node] = None
	}
	for to := range replicas.All() {
		for i := 0; i < len(t.nodes) && a[to] != None; i++ {
			if at := arrived[i] + t.in.Network.Latency(t.nodes[i], a[to]); at > t.Finish[to] {
				t.Finish[to], t.before[to] = at, before[i]
			}
		}
	}
}

// lastToFinish returns the running replica that finishes last in each group of nodes.
func (t *Timer) lastToFinish(replicas Span, a Assignment, group func(node int32) int32) map[int32]int32 {
	last := map[int32]int32{}
	for replica := range replicas.All() {
		if a[replica] != None {
			t.keepLater(last, group(a[replica]), replica)
		}
	}
	return last
}

// keepLater makes a replica the entry for a key, unless that holds one that finishes no sooner.
func (t *Timer) keepLater(last map[int32]int32, key, replica int32) {
	if held, ok := last[key]; !ok || t.Finish[replica] > t.Finish[held] {
		last[key] = replica
	}
}

func (t *Timer) send(from, to int32, a Assignment) {
	if a[from] == None || a[to] == None {
		return
	}
	if at := t.Finish[from] + t.in.Network.Latency(a[from], a[to]); at >= t.Finish[to] {
		t.Finish[to], t.before[to] = at, from
	}
}

// shuffle visits pairs of a sending clique and a receiving node, instead of pairs of replicas.
func (t *Timer) shuffle(senders, receivers Span, a Assignment) {
	t.nodes = t.nodes[:0]
	for from := range senders.All() {
		switch node := a[from]; {
		case node == None:
		case t.latest[node] == None:
			t.latest[node], t.nodes = from, append(t.nodes, node)
		case t.Finish[from] > t.Finish[t.latest[node]]:
			t.latest[node] = from
		}
	}
	if len(t.nodes) == 0 {
		return
	}
	t.thin()
	for to := range receivers.All() {
		node := a[to]
		if node == None {
			continue
		}
		if t.arrival[node] == None {
			slowest := -1.0
			for _, from := range t.nodes {
				if at := t.Finish[t.latest[from]] + t.in.Network.Latency(from, node); at > slowest {
					slowest, t.arrival[node] = at, t.latest[from]
				}
			}
		}
		t.send(t.arrival[node], to, a)
	}
	for _, node := range t.nodes {
		t.latest[node] = None
	}
	for _, node := range a[receivers.First:receivers.End] {
		if node != None {
			t.arrival[node] = None
		}
	}
}

// thin keeps, of each clique's sending nodes, the two that finish last. The first is
// the clique's latest to reach any other node, and one of the two to reach the first.
func (t *Timer) thin() {
	const few = 16
	if len(t.nodes) <= few {
		return
	}
	clique := t.in.Network.CliqueOf
	slices.SortFunc(t.nodes, func(a, b int32) int {
		if clique[a] != clique[b] {
			return int(clique[a] - clique[b])
		}
		return cmp.Compare(t.Finish[t.latest[b]], t.Finish[t.latest[a]])
	})
	kept := t.nodes[:0]
	for _, node := range t.nodes {
		if len(kept) >= 2 && clique[kept[len(kept)-2]] == clique[node] {
			t.latest[node] = None
		} else {
			kept = append(kept, node)
		}
	}
	t.nodes = kept
}
