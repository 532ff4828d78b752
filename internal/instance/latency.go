package instance

import (
	"cmp"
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
