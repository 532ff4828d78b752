package generate

import (
	"fmt"
	"math"

	"github.com/berth-placement/berth/model"
)

// largestQuery is the most replicas that any kind of query has: an aggregation
// of four feeds with a parallelism of eight.
const largestQuery = 4*3 + 2*8 + 1

// edgeQuery is a query under construction, with its planted placement. Its
// operators are added in topological order.
type edgeQuery struct {
	model.Query
	r     random
	first *feed // the query's other feeds are in the same region
	zone  *site

	stages   []*stage // by operator
	replicas int
	cost     float64 // of the planted placement, roughly
}

// stage is an operator as planted.
type stage struct {
	name  string
	hosts []*host // by replica, all in one site
	// rate is what the operator emits; ready is the most ms after which it does.
	rate, ready float64
}

func (s *stage) site() *site { return s.hosts[0].site }

// drawQuery makes a query of at most the given number of replicas.
func drawQuery(r random, c *cluster, index, most int) *edgeQuery {
	q := &edgeQuery{r: r, first: c.feeds[r.IntN(len(c.feeds))], zone: c.zones[r.IntN(len(c.zones))]}
	var kind string
	switch draw := r.Float64(); {
	case most < largestQuery:
		kind = "archive"
		q.archive(min(most, r.between(3, 6)))
	case draw < 0.45:
		kind = "alert"
		q.alert()
	case draw < 0.65:
		kind = "archive"
		q.archive(r.between(3, 6))
	case draw < 0.85:
		kind = "aggregate"
		q.aggregate()
	default:
		kind = "join"
		q.join()
	}
	q.Name = fmt.Sprint(kind, "-", index)
	return q
}

// alert watches one feed and answers at the edge or in the region, quickly.
func (q *edgeQuery) alert() {
	edge := q.first.origin.site
	last := q.decoded("", q.first)
	for i := range q.r.between(1, 3) {
		last = q.step(fmt.Sprint("detect", i), 1, q.above(last, regionTier), 0.6, last)
	}
	target := edge.region
	if last.site() == edge && q.r.IntN(2) == 0 {
		target = edge
	}
	q.limitLatency(q.pinned("notify", target.emptiest(), last))
}

// archive carries one feed to the cloud through a chain, with no deadline.
func (q *edgeQuery) archive(size int) {
	last := q.source("", q.first)
	for i := range size - 2 {
		last = q.step(fmt.Sprint("compact", i), 1, q.above(last, cloudTier), 0.8, last)
	}
	if size > 1 {
		q.store(last)
	}
}

// aggregate filters several feeds and shuffles them into parallel windows.
func (q *edgeQuery) aggregate() {
	var filters []*stage
	for i := range q.r.between(2, 4) {
		suffix := fmt.Sprint(i)
		decode := q.decoded(suffix, q.nearbyFeed())
		filters = append(filters, q.step("filter"+suffix, 1, q.above(decode, regionTier), 0.5, decode))
	}
	parallelism := q.r.between(2, 8)
	window := q.step("window", parallelism, q.regionOrCloud(), 0.3, filters...)
	rank := q.step("rank", parallelism, q.above(window, cloudTier), 0.5, window)
	q.Streams[len(q.Streams)-1].Partitioning = model.Forward
	if sink := q.store(rank); q.r.IntN(2) == 0 {
		q.limitLatency(sink)
	}
}

// join shuffles two feeds together and scores the result against rules that
// the cloud broadcasts.
func (q *edgeQuery) join() {
	left, right := q.decoded("0", q.first), q.decoded("1", q.nearbyFeed())
	rules := q.pinned("rules", q.zone.emptiest())
	rules.rate = q.r.amount(0.1, 0.5)
	join := q.step("join", q.r.between(2, 4), q.regionOrCloud(), 0.7, left, right)
	score := q.step("score", q.r.between(2, 4), q.above(join, cloudTier), 0.3, join)
	q.connect(rules, score, model.Broadcast)
	q.pinned("publish", q.first.origin.site.region.emptiest(), score)
}

func (q *edgeQuery) nearbyFeed() *feed {
	feeds := q.first.origin.site.region.feeds
	return feeds[q.r.IntN(len(feeds))]
}

func (q *edgeQuery) regionOrCloud() *site {
	if q.r.IntN(2) == 0 {
		return q.zone
	}
	return q.first.origin.site.region
}

// above returns the site of input or, at times, the one above it, up to a tier.
func (q *edgeQuery) above(input *stage, highest tier) *site {
	switch s := input.site(); {
	case s.tier >= highest || q.r.Float64() < 0.7:
		return s
	case s.tier == edgeTier:
		return s.region
	}
	return q.zone
}

func (q *edgeQuery) source(suffix string, f *feed) *stage {
	s := q.pinned("read"+suffix, f.origin)
	s.rate = f.rate
	return s
}

// decoded reads a feed through its shared decoder.
func (q *edgeQuery) decoded(suffix string, f *feed) *stage {
	source := q.source(suffix, f)
	if f.decoder == nil {
		f.decoder = f.origin.site.emptiest()
		q.occupy(f.decoder, f.decode)
	}
	operator := model.Operator{Name: "decode" + suffix, Demand: demand(f.decode), Latency: 1, Share: f.name}
	s := q.add(operator, []*host{f.decoder}, source)
	s.rate = hundredths(f.rate * 0.8)
	return s
}

// pinned adds a source or a sink, which takes no resources.
func (q *edgeQuery) pinned(name string, h *host, inputs ...*stage) *stage {
	return q.add(model.Operator{Name: name, Pin: h.name}, []*host{h}, inputs...)
}

// store adds a sink that may run anywhere in the cloud.
func (q *edgeQuery) store(input *stage) *stage {
	s := q.step("store", 1, q.zone, 0, input)
	q.Operators[len(q.Operators)-1].Require = map[string]model.Values{"tier": {tiers[cloudTier].name}}
	return s
}

// step adds an operator that may run anywhere and passes on about the given
// share of its input.
func (q *edgeQuery) step(name string, parallelism int, at *site, selectivity float64, inputs ...*stage) *stage {
	need := usage{q.r.amount(0.1, 1), q.r.amount(0.1, 2)}
	operator := model.Operator{Name: name, Demand: demand(need), Latency: model.Millis(q.r.between(1, 6)) / 2}
	if parallelism > 1 {
		operator.Parallelism = parallelism
	}
	hosts := make([]*host, parallelism)
	for i := range hosts {
		hosts[i] = at.emptiest()
		q.occupy(hosts[i], need)
	}
	s := q.add(operator, hosts, inputs...)
	for _, input := range inputs {
		s.rate += input.rate
	}
	s.rate = max(0.1, hundredths(s.rate*selectivity*q.r.amount(0.5, 1.5)))
	return s
}

func demand(u usage) map[string]model.Figure {
	return map[string]model.Figure{"cpu": {Value: model.Quantity(u.cpu)}, "memory": {Value: model.Quantity(u.memory)}}
}

func (q *edgeQuery) occupy(h *host, need usage) {
	h.used = usage{h.used.cpu + need.cpu, h.used.memory + need.memory}
	q.cost += need.cpu * tiers[h.site.tier].cpuPrice
}

func (q *edgeQuery) add(operator model.Operator, hosts []*host, inputs ...*stage) *stage {
	s := &stage{name: operator.Name, hosts: hosts}
	q.Operators, q.stages = append(q.Operators, operator), append(q.stages, s)
	q.replicas += len(hosts)
	for _, input := range inputs {
		q.connect(input, s, "")
		s.ready = max(s.ready, input.ready+route(input.site(), s.site()).latency)
	}
	s.ready += float64(operator.Latency)
	return s
}

func (q *edgeQuery) connect(from, to *stage, partitioning model.Partitioning) {
	q.Streams = append(q.Streams, model.Stream{From: from.name, To: to.name, Rate: model.Quantity(from.rate), Partitioning: partitioning})
	rate := from.rate
	if partitioning == model.Broadcast {
		rate *= float64(len(to.hosts))
	}
	q.cost += rate * route(from.site(), to.site()).cost
	if from.site() != to.site() {
		from.site().sent += rate
		to.site().received += rate
	}
}

// limitLatency allows the query a little more than its planted placement takes.
func (q *edgeQuery) limitLatency(sink *stage) {
	q.MaxLatency = new(model.Millis(math.Ceil(sink.ready * q.r.amount(1.05, 1.5))))
}

// plant adds the query's planted placement to a plan's.
func (q *edgeQuery) plant(placement map[string]string) {
	for _, s := range q.stages {
		operator := model.Operator{Name: s.name, Parallelism: len(s.hosts)}
		for i, h := range s.hosts {
			placement[q.ReplicaName(&operator, i)] = h.name
		}
	}
}
