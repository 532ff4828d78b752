package relax

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// query is one query's subproblem. Its operators are numbered from 0.
type query struct {
	*instance.Query
	streams []int32
	size    float64
	// block is the query's own block; 0 if it shares one.
	block int
	// branchable is false if narrowing a box would make the cost of an aligned stream too high.
	branchable bool

	limits []limits
	// forest lists streams so that a child comes before its parent. Each of the others is folded
	// into the cost of one end, as if the other end were always at its best.
	forest []edge
	folded []int32
	flows  []flow

	// What follows depends on the branches, of which last is the query's latest.
	last    *branch
	choices []choices
	// mustRun says that a branch rules out rejecting the query; impossible, that nothing is left.
	mustRun, impossible bool
}

// choices lists the vertices that an operator may take. The vertex of zeros drops it.
type choices struct {
	shares []float64 // at index choice*zones + zone
	costs  []float64 // apart from the replicas' own and the forest's
	// coarse says that the vertices are those of a wider box, so that branching gains nothing.
	coarse bool
}

// edge is a stream of the forest.
type edge struct {
	stream        int32
	child, parent int
	// table is the stream's cost at index parent's choice * child's choices + child's choice.
	table []float64
}

// flow prices an aligned stream, whose cost is convex in the counts and so need not be least at
// a vertex. A row for each site charges for the share that the sender has there beyond the receiver's.
type flow struct {
	from, to, firstRow int
}

func (r *relaxation) prepare(q *query) {
	m, narrowed := r.m, false
	for op := range q.Operators.All() {
		l, narrows := r.ruleLimits(op)
		q.limits = append(q.limits, l)
		narrowed = narrowed || narrows
	}
	var paired, aligned []int32
	for _, id := range q.streams {
		switch s := &m.Streams[id]; {
		case s.Pairing == aggregate.AllPairs:
			paired = append(paired, id)
		case s.Pairing == aggregate.Aligned && !s.Uneven && len(m.Sites) > 1:
			aligned = append(aligned, id)
		}
	}
	// While every box is open, an aligned stream costs no less than a mix of whole operators would.
	switch q.branchable = true; {
	case len(aligned) == 0:
	case (narrowed || r.outgrowsEveryPool(q)) && r.addFlows(q, aligned):
	case !narrowed:
		paired, q.branchable = append(paired, aligned...), false
	}
	for j := range q.limits {
		if q.branchable {
			q.limits[j].hard = q.limits[j].hard.meet(r.capacityBox(q.Operators.First + int32(j)))
		}
	}
	r.addForest(q, paired)
	r.compile(q, nil)
}

func (r *relaxation) outgrowsEveryPool(q *query) bool {
	for p, pool := range r.m.Pools {
		load := make([]float64, r.m.Resources)
		for op := range q.Operators.All() {
			o := &r.m.Operators[op]
			if len(o.Pools) == 0 {
				continue
			}
			where := o.Pools[0]
			if o.Allows(int32(p)) {
				where = int32(p)
			}
			for resource, demand := range r.m.Demand(op, where) {
				load[resource] += demand * float64(o.Replicas)
			}
		}
		if aggregate.Fits(load, pool.Capacity) {
			return false
		}
	}
	return true
}

// addFlows gives aligned streams their rows, and reports whether there was room for them.
func (r *relaxation) addFlows(q *query, streams []int32) bool {
	m, sites := r.m, int32(len(r.m.Sites))
	if q.block == 0 || len(r.rows)-(slices.Max(r.rowOf)+1)+len(streams)*int(sites) > mostFlowRows {
		return false
	}
	for _, id := range streams {
		s := &m.Streams[id]
		if m.In.Operators[s.From].Optional || m.In.Operators[s.To].Optional {
			continue
		}
		q.flows = append(q.flows, flow{int(s.From - q.Operators.First), int(s.To - q.Operators.First), len(r.rows)})
		for from := range sites {
			leaving := r.forbidding()
			for to := range sites {
				if cost := r.costBetween(from, to); to != from && !math.IsInf(cost, 1) {
					leaving = min(leaving, s.Rate*cost)
				}
			}
			r.rows = append(r.rows, row{scale: 1, ceiling: leaving, soft: true})
		}
	}
	return true
}

// addForest takes the heaviest streams that form no cycle. A stream to an operator that has only
// one zone loses nothing by being folded.
func (r *relaxation) addForest(q *query, streams []int32) {
	m, first := r.m, q.Operators.First
	slices.SortStableFunc(streams, func(a, b int32) int { return cmp.Compare(m.Streams[b].Rate, m.Streams[a].Rate) })
	fixed := func(op int32) bool { return len(m.Operators[op].Pools) == 1 && !m.In.Operators[op].Optional }
	joined, incident := disjoint.New(q.Operators.Len()), make([][]int32, q.Operators.Len())
	for _, id := range streams {
		s := &m.Streams[id]
		if fixed(s.From) || fixed(s.To) || !joined.Join(s.From-first, s.To-first) {
			q.folded = append(q.folded, id)
			continue
		}
		incident[s.From-first] = append(incident[s.From-first], id)
		incident[s.To-first] = append(incident[s.To-first], id)
	}
	reached := make([]bool, len(incident))
	expand := func(parent int) {
		reached[parent] = true
		for _, id := range incident[parent] {
			if child := int(m.Streams[id].Other(first+int32(parent)) - first); !reached[child] {
				q.forest = append(q.forest, edge{stream: id, child: child, parent: parent})
			}
		}
	}
	for root, next := 0, 0; root < len(incident); root++ {
		if reached[root] {
			continue
		}
		for expand(root); next < len(q.forest); next++ {
			expand(q.forest[next].child)
		}
	}
	slices.Reverse(q.forest)
}

// compile lists the choices and their costs under a query's branches, which end with last.
func (r *relaxation) compile(q *query, last *branch) {
	m, first := r.m, q.Operators.First
	q.last, q.mustRun, q.impossible = last, !q.Optional, false
	if q.choices == nil {
		q.choices = make([]choices, q.Operators.Len())
	}
	for j := range q.choices {
		needed := r.listChoices(q, j)
		q.mustRun = q.mustRun || needed
		q.impossible = q.impossible || len(q.choices[j].costs) == 0
	}
	if q.impossible {
		return
	}
	for _, id := range q.streams {
		if s := &m.Streams[id]; s.Pairing == aggregate.Self {
			c := &q.choices[s.From-first]
			for i := range c.costs {
				c.costs[i] += r.selfCost(s, r.sharesOf(q, int(s.From-first), int32(i)))
			}
		}
	}
	for _, id := range q.folded {
		s := &m.Streams[id]
		kept, other := s.From, s.To
		if len(q.choices[kept-first].costs) < len(q.choices[other-first].costs) {
			kept, other = other, kept
		}
		r.scratch.table = r.appendTable(r.scratch.table[:0], q, s, kept)
		for i, n := 0, len(q.choices[other-first].costs); i < len(q.choices[kept-first].costs); i++ {
			q.choices[kept-first].costs[i] += slices.Min(r.scratch.table[i*n:][:n])
		}
	}
	for i := range q.forest {
		e := &q.forest[i]
		e.table = r.appendTable(e.table[:0], q, &m.Streams[e.stream], first+int32(e.parent))
	}
}

// listChoices lists an operator's vertices, and reports whether a branch needs it to run.
func (r *relaxation) listChoices(q *query, j int) (needed bool) {
	op, l, c := q.Operators.First+int32(j), &q.limits[j], &q.choices[j]
	hard := slices.Clone(l.hard)
	for b := q.last; b != nil; b = b.parent {
		if b.on == replicasInZone && b.subject == op {
			hard[b.zone] = hard[b.zone].meet(b.span)
			needed = needed || b.span.low > 0
		}
	}
	*c = choices{shares: c.shares[:0], costs: c.costs[:0]}
	add := func(b box, cost float64) {
		var exact bool
		c.shares, exact = b.appendVertices(c.shares, r.m.Operators[op].Replicas, r.vertices)
		c.coarse = c.coarse || !exact
		for len(c.costs)*len(b) < len(c.shares) {
			c.costs = append(c.costs, cost)
		}
	}
	penalty := 0.0
	for _, soft := range l.soft {
		add(hard.meet(soft.box), penalty)
		penalty = soft.penalty
	}
	add(hard, penalty)
	if spec := &r.m.In.Operators[op]; spec.Optional && !needed {
		c.shares = append(c.shares, make([]float64, len(hard))...)
		c.costs = append(c.costs, spec.Value)
	}
	const workPerOperator, workPerShare = 200, 10
	r.work += workPerOperator + workPerShare*int64(len(c.shares))
	return needed
}

func (r *relaxation) sharesOf(q *query, j int, choice int32) []float64 {
	zones := len(r.siteOfZone)
	return q.choices[j].shares[int(choice)*zones:][:zones]
}

// selfCost bounds the cost of a stream within one operator by a function that is concave in its
// shares: every pair of zones is taken to be as close as the closest.
func (r *relaxation) selfCost(s *aggregate.Stream, shares []float64) float64 {
	o, closest := &r.m.Operators[s.From], math.Inf(1)
	for _, a := range o.Pools {
		for _, b := range o.Pools {
			if r.zoneOf[a] != r.zoneOf[b] {
				closest = min(closest, r.m.Cost[int(r.m.Pools[a].Site)*len(r.m.Sites)+int(r.m.Pools[b].Site)])
			}
		}
	}
	sum, squares := 0.0, 0.0
	for _, share := range shares {
		sum += share
		squares += share * share
	}
	if math.IsInf(closest, 1) {
		return 0
	}
	return s.Rate * closest * (sum*sum - squares) * float64(o.Replicas) / float64(o.Replicas-1)
}

// zoneCosts returns, in scratch space, a matrix by sending and receiving zone whose bilinear form
// in the two ends' shares is at most a stream's cost.
func (r *relaxation) zoneCosts(q *query, s *aggregate.Stream) []float64 {
	m, costs := r.m, r.scratch.zoneCosts[:0]
	// Traffic within a site is paid for, less the most that can stay on its nodes, if that is little.
	const little = 0.75
	onNode, refund := 1.0, 0.0
	if s.Pairing == aggregate.AllPairs {
		for site := range m.Sites {
			refund = max(refund, m.Within(int32(site)))
		}
		if refund > 0 {
			onNode = min(r.shareOnOneNode(s.From), r.shareOnOneNode(s.To), r.jointShareOnOneNode(s))
		}
	}
	paysWithin := onNode < little || onNode < 1 && len(m.Sites) == 1
	slack := q.MaxLatency*(1+2*instance.Tolerance) - m.In.Operators[s.From].Latency - m.In.Operators[s.To].Latency
	for _, from := range r.siteOfZone {
		for _, to := range r.siteOfZone {
			cell := int(from)*len(m.Sites) + int(to)
			switch {
			case from != to && (math.IsInf(m.Cost[cell], 1) || s.Pairing == aggregate.AllPairs && m.Latency[cell] > slack):
				costs = append(costs, r.forbidding())
			case paysWithin:
				costs = append(costs, s.Rate*(m.Cost[cell]-refund*onNode))
			default:
				costs = append(costs, s.Rate*r.costBetween(from, to))
			}
		}
	}
	r.scratch.zoneCosts = costs
	return costs
}

// shareOnOneNode returns the greatest share of an operator that one node can host.
func (r *relaxation) shareOnOneNode(op int32) float64 {
	o, most := &r.m.Operators[op], int32(0)
	for _, pool := range o.Pools {
		for _, k := range r.m.Pools[pool].Kinds {
			most = max(most, aggregate.Copies(r.m.Demand(op, pool), r.m.Kinds[k].Capacity, o.Replicas))
		}
	}
	for _, i := range o.Rules {
		if rule := &r.m.Rules[i]; rule.Hard() {
			_, limit := rule.Range()
			most = min(most, limit)
		}
	}
	return float64(most) / float64(o.Replicas)
}

// jointShareOnOneNode returns the greatest share of both ends of a stream together that one node can
// host. By the Cauchy-Schwarz inequality, no greater share of their pairs can be on one node.
func (r *relaxation) jointShareOnOneNode(s *aggregate.Stream) (share float64) {
	m, from, to := r.m, &r.m.Operators[s.From], &r.m.Operators[s.To]
	// With demands that differ by pool, the inequality holds for the least of them.
	total := make([]float64, m.Resources)
	for _, op := range []int32{s.From, s.To} {
		for resource := range total {
			least := math.MaxFloat64
			for _, pool := range m.Operators[op].Pools {
				least = min(least, m.Demand(op, pool)[resource]*float64(m.Operators[op].Replicas))
			}
			total[resource] += least
		}
	}
	share = 1
	for resource, demand := range total {
		largest, shared := 0.0, false
		for _, kind := range m.Kinds {
			if from.Allows(kind.Pool) && to.Allows(kind.Pool) {
				largest, shared = max(largest, kind.Capacity[resource]), true
			}
		}
		if !shared {
			return 0
		}
		if demand > largest {
			share = min(share, largest/demand)
		}
	}
	return share
}

// appendTable appends a stream's cost for each choice of one end, and within that of the other.
func (r *relaxation) appendTable(table []float64, q *query, s *aggregate.Stream, outer int32) []float64 {
	costs, zones := r.zoneCosts(q, s), len(r.siteOfZone)
	ours, theirs := q.choices[outer-q.Operators.First].shares, q.choices[s.Other(outer)-q.Operators.First].shares
	outerStride, innerStride := zones, 1
	if outer == s.To {
		outerStride, innerStride = 1, zones
	}
	toward := resize(&r.scratch.byZone, zones)
	table = slices.Grow(table, len(ours)/zones*(len(theirs)/zones))
	for a := range slices.Chunk(ours, zones) {
		clear(toward)
		for zone, share := range a {
			for other := 0; share > 0 && other < zones; other++ {
				toward[other] += share * costs[zone*outerStride+other*innerStride]
			}
		}
		for b := range slices.Chunk(theirs, zones) {
			table = append(table, dot(toward, b))
		}
	}
	r.work += int64(100 + 2*len(table)*(zones+4))
	return table
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
