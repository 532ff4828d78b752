package kube

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// maxPairs limits the pairs of operators that one query's streams and rules may join.
const maxPairs = 1_000_000

func (q *query) countPairs(pairs int) error {
	if q.pairs += pairs; q.pairs > maxPairs {
		return fmt.Errorf("job %s: its streams and rules join more pairs of pods than the limit of %d", q.Name, maxPairs)
	}
	return nil
}

// partsOf returns the operators that stand for an end in a query.
func (b *builder) partsOf(q *query, e *end) []*operator {
	parts, known := q.parts[e]
	if !known {
		for i, at := range e.fixed {
			parts = append(parts, b.standIn(q, e.name, strconv.Itoa(i), b.nodeAt(at)))
		}
		parts = append(parts, b.operatorsOf(e.pods)...)
		q.parts[e] = parts
	}
	return parts
}

// nodeAt returns the problem's node for a place. One without capacity stands for the
// machines of a zone that are outside the cluster.
func (b *builder) nodeAt(at place) string {
	if at.host != nil {
		return at.host.Name
	}
	name := "zone:" + at.zone
	if !b.outposts[name] {
		b.outposts[name] = true
		b.problem.Nodes = append(b.problem.Nodes, model.Node{Name: name, Site: at.zone})
	}
	return name
}

func replicas(operators []*operator) (n float64) {
	for _, op := range operators {
		n += float64(op.Replicas())
	}
	return n
}

// addStreams splits a flow over the pairs of its operators.
func (b *builder) addStreams(f *flow, whole bool) error {
	q := b.queryOf[f.job]
	from, to := b.partsOf(q, f.from), b.partsOf(q, f.to)
	if len(from) == 0 || len(to) == 0 {
		return nil
	}
	add := func(from, to *operator, rate float64, partitioning model.Partitioning) {
		if whole || q.MaxLatency != nil || from.allowed != nil || to.allowed != nil {
			q.Streams = append(q.Streams, model.Stream{From: from.Name, To: to.Name, Rate: model.Quantity(rate), Partitioning: partitioning})
		}
	}
	senders, receivers := replicas(from), replicas(to)
	if f.partitioning == model.Forward { // the sides differ in size during a rolling update; the smaller then wraps round
		n := max(len(from), len(to))
		for i := range n {
			add(from[i%len(from)], to[i%len(to)], f.rate/float64(n), "")
		}
		return nil
	}
	if f.routedClose() {
		if f.from.workload == f.to.workload {
			return nil
		}
		if server := b.serverOf(q, f.to, to); server != nil {
			for _, client := range from {
				add(server, client, f.rate*float64(client.Replicas())/senders, model.Nearest)
			}
			return nil
		}
	}
	if err := q.countPairs(len(from) * len(to)); err != nil {
		return err
	}
	mesh := f.from == f.to
	switch {
	case f.partitioning == model.Broadcast:
		receivers = 1
	case mesh:
		receivers-- // no pod sends to itself
	}
	for i, sender := range from {
		for j, receiver := range to {
			pairs := sender.Replicas() * receiver.Replicas()
			switch {
			case sender == receiver:
				pairs -= sender.Replicas()
			case mesh && q.MaxLatency != nil && i < j: // both directions would make a cycle
				pairs *= 2
			case mesh && q.MaxLatency != nil:
				pairs = 0
			}
			if pairs > 0 {
				add(sender, receiver, f.rate*float64(pairs)/(senders*receivers), "")
			}
		}
	}
	return nil
}

// holdSplitServers keeps the running pods of a workload in place if a Service routes to its
// closest pod, and they are not all alike. The nearest can be chosen only among the replicas
// of one operator.
func (b *builder) holdSplitServers(flows []*flow) {
	seen := map[*end]bool{}
	for _, f := range flows {
		if seen[f.to] || !f.routedClose() {
			continue
		}
		seen[f.to] = true
		pods := where(f.to.pods, b.present)
		if len(pods) < 2 {
			continue
		}
		if first := b.likenessOf(pods[0]); slices.ContainsFunc(pods, func(p *pod) bool { return b.likenessOf(p) != first }) {
			for _, p := range where(pods, (*pod).located) {
				delete(b.isFree, p)
			}
		}
	}
}

// serverOf returns one operator that is in every zone where an end is; nil if its pods
// differ and none has a node yet.
func (b *builder) serverOf(q *query, e *end, parts []*operator) *operator {
	if len(parts) == 1 {
		return parts[0]
	}
	var hosts []string
	zones := map[string]bool{}
	for _, op := range parts {
		if n := b.node[op.Pin]; n != nil && !zones[n.zone] {
			zones[n.zone] = true
			hosts = append(hosts, n.Name)
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return b.standIn(q, e.name, "zones", hosts...)
}
