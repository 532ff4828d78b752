package demand

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// searchSupport is what the search proves its plans for. Rules and bandwidths only add to what
// it counts, and the evaluator judges each whole plan. With other features it finds plans all the same.
var searchSupport = instance.Support{Exact: instance.Restrictions | instance.Parallelism | instance.Prices | instance.FixedCosts |
	instance.LatencyLimits | instance.Bandwidths | instance.MissingRoutes | instance.OptionalQueries | instance.GroupRules | instance.MoveCosts}

// search places an instance of one query by depth-first branch and bound, operator by operator
// along a spanning forest of its streams. The bound on the operators still to place is dynamic
// programming on that forest, with each replica given its node to itself.
type search struct {
	in         *instance.Instance
	candidates []candidate
	// order lists the operators, each after its parent in the forest.
	order     []int32
	operators []operatorState
	timer     *instance.Timer

	a instance.Assignment
	// at gives each placed replica's candidate. hosted counts each candidate's replicas, and load
	// is indexed by candidate and resource.
	at, hosted []int
	load       []float64

	// work is what is left, in look-ups of a cost.
	work int
	best instance.Assignment
	// cutoff is the cost of best, and open the least bound of a branch that was left for lack of work.
	cutoff, open float64
}

type operatorState struct {
	// parent is None at a root. stream joins the two.
	parent int32
	stream *instance.Stream
	// subtree is, by candidate, the least cost of the operators below with all of this one there.
	// message is the least cost of this one and those, with all of the parent there; of a root, in message[0].
	subtree, message []float64
	// alike says that any two replicas can trade places.
	alike bool
}

// option is a candidate for a replica, with what it adds to the bound.
type option struct {
	candidate int
	cost      float64
}

// tie is the relative difference in cost below which the plan found first stands.
const tie = 1e-10

// bestPlan looks, with some work, for the cheapest plan in which the instance's one query runs and
// that costs less than cutoff. It returns nil if it finds none. Under searchSupport, no plan that
// runs the query costs less than bound. Of equal plans it takes one that packs the scarce resources well.
func bestPlan(in *instance.Instance, scarce []int, cutoff float64, work int) (best instance.Assignment, bound float64) {
	s := &search{in: in, candidates: candidates(in, scarce), a: in.Empty(), work: work, cutoff: cutoff, open: math.Inf(1)}
	s.at, s.hosted = make([]int, in.Replicas()), make([]int, len(s.candidates))
	s.load = make([]float64, len(s.candidates)*len(in.Resources))
	if in.Queries[0].HasLatencyLimit() {
		s.timer = in.NewTimer()
	}
	if len(s.candidates) > 0 {
		s.spanForest()
		s.placeOperator(0, s.sendMessages())
	}
	return s.best, min(s.cutoff, s.open)
}

// spanForest takes next the operator with the most traffic to one already taken (Prim's method).
// Each tree starts from the operator with the fewest nodes.
func (s *search) spanForest() {
	in := s.in
	s.operators = make([]operatorState, len(in.Operators))
	taken := make([]bool, len(in.Operators))
	for len(s.order) < len(in.Operators) {
		next := instance.None
		for op := range int32(len(taken)) {
			if !taken[op] && (next == instance.None || s.before(op, next)) {
				next = op
			}
		}
		taken[next] = true
		s.order = append(s.order, next)
		o, replicas := &s.operators[next], in.Operators[next].Replicas
		o.parent, o.subtree = instance.None, make([]float64, len(s.candidates))
		if o.stream != nil {
			o.parent = o.stream.Other(next)
		}
		o.alike = !in.Home.Runs(replicas)
		for _, id := range in.StreamsOf(next) {
			stream := &in.Streams[id]
			o.alike = o.alike && !stream.Forward
			if other := stream.Other(next); !taken[other] && s.totalRate(stream) > s.totalRate(s.operators[other].stream) {
				s.operators[other].stream = stream
			}
		}
	}
}

func (s *search) before(a, b int32) bool {
	nodes := func(op int32) int { return len(s.in.Operators[op].Domain.Nodes) }
	return cmp.Or(cmp.Compare(s.totalRate(s.operators[b].stream), s.totalRate(s.operators[a].stream)), nodes(a)-nodes(b)) < 0
}

// totalRate returns a stream's rate over all pairs of replicas, or -1 for nil.
func (s *search) totalRate(stream *instance.Stream) float64 {
	if stream == nil {
		return -1
	}
	senders := s.in.Operators[stream.From].Replicas
	return stream.Rate * float64(senders.Len()) * float64(s.in.Peers(stream, senders.First).Len())
}

// traffic returns the cost of a rate along a stream, between op on one node and its peer on another.
func (s *search) traffic(stream *instance.Stream, rate float64, op, here, there int32) float64 {
	if stream.From != op {
		here, there = there, here
	}
	unit := s.in.Network.Cost(here, there)
	if math.IsInf(unit, 1) {
		return unit
	}
	return rate * unit
}

// sendMessages fills in each subtree and message, from the leaves up, and returns the sum at the roots.
func (s *search) sendMessages() (bound float64) {
	for _, op := range slices.Backward(s.order) {
		o, replicas := &s.operators[op], float64(s.in.Operators[op].Replicas.Len())
		whole := func(c int) float64 { return replicas*s.candidates[c].cost[op] + o.subtree[c] }
		// The best node of each clique is the only one that a parent elsewhere could want.
		var shortlist []option
		least, placeOf := math.Inf(1), map[int32]int{}
		for c := range s.candidates {
			if cost := whole(c); !math.IsInf(cost, 1) {
				clique := s.in.Network.CliqueOf[s.candidates[c].node]
				if at, known := placeOf[clique]; !known {
					placeOf[clique] = len(shortlist)
					shortlist = append(shortlist, option{c, cost})
				} else if cost < shortlist[at].cost {
					shortlist[at] = option{c, cost}
				}
				least = min(least, cost)
			}
		}
		if o.parent == instance.None {
			o.message = []float64{least}
			bound += least
			continue
		}
		slices.SortFunc(shortlist, func(a, b option) int { return cmp.Compare(a.cost, b.cost) })
		o.message = make([]float64, len(s.candidates))
		rate := s.totalRate(o.stream)
		for c, parent := range s.candidates {
			cost := whole(c)
			for i := 0; i < len(shortlist) && shortlist[i].cost < cost && !math.IsInf(parent.cost[o.parent], 1); i++ {
				cost = min(cost, shortlist[i].cost+s.traffic(o.stream, rate, op, s.candidates[shortlist[i].candidate].node, parent.node))
			}
			o.message[c] = cost
			s.operators[o.parent].subtree[c] += cost
		}
	}
	return bound
}

// hopeless reports whether a branch need not, or cannot, be explored.
func (s *search) hopeless(bound float64) bool {
	if math.IsInf(bound, 1) || !math.IsInf(s.cutoff, 1) && bound >= s.cutoff-tie*math.Abs(s.cutoff) {
		return true
	}
	if s.work < 0 {
		s.open = min(s.open, bound)
	}
	return s.work < 0
}

// placeOperator places the operators from a place in the order on. bound is the cost of what is
// placed, plus the messages of the subtrees that are not.
func (s *search) placeOperator(step int, bound float64) {
	if s.hopeless(bound) {
		return
	}
	if step == len(s.order) {
		s.work -= len(s.in.Capacity) + evaluationWork*len(s.a)
		if e := s.in.Evaluate(s.a); e.Feasible() && e.Cost < s.cutoff {
			s.best, s.cutoff = slices.Clone(s.a), e.Cost
		}
		return
	}
	op := s.order[step]
	o, replicas := &s.operators[op], s.in.Operators[op].Replicas
	// The operator's message gives way to the best option of each replica.
	if o.parent == instance.None {
		bound -= o.message[0]
	} else {
		parents := s.in.Operators[o.parent].Replicas
		for parent := range parents.All() {
			bound -= o.message[s.at[parent]] / float64(parents.Len())
		}
	}
	options := make([][]option, replicas.Len())
	for i := range options {
		if o.alike && i > 0 {
			options[i] = options[0]
		} else if options[i] = s.options(replicas.First + int32(i)); len(options[i]) == 0 {
			return
		}
		bound += slices.MinFunc(options[i], func(a, b option) int { return cmp.Compare(a.cost, b.cost) }).cost
	}
	if s.hopeless(bound) {
		return
	}
	for i := range options {
		if o.alike && i > 0 {
			options[i] = options[0]
		} else {
			options[i] = s.rank(replicas.First+int32(i), options[i], s.cutoff-bound)
		}
	}
	s.placeReplica(step, replicas.First, options, 0, bound)
}

// evaluationWork is the time to evaluate a replica, or to check its limits, in look-ups of a cost.
const evaluationWork = 10

// options returns the candidates that have room for a replica.
func (s *search) options(replica int32) []option {
	in, op := s.in, s.in.OperatorOf[replica]
	share := 1 / float64(in.Operators[op].Replicas.Len())
	options := make([]option, 0, len(s.candidates))
	for c := range s.candidates {
		node, cost := s.candidates[c].node, s.candidates[c].cost[op]+share*s.operators[op].subtree[c]
		if math.IsInf(cost, 1) || !s.fits(op, c) {
			continue
		}
		if in.IsMove(replica, node) {
			cost += in.Operators[op].MoveCost
		}
		for _, id := range in.StreamsOf(op) {
			stream := &in.Streams[id]
			peers := in.Peers(stream, replica)
			for peer := peers.First; peer < peers.End && s.a[peer] != instance.None; peer++ {
				cost += s.traffic(stream, stream.Rate, op, node, s.a[peer])
				s.work--
			}
		}
		if !math.IsInf(cost, 1) {
			options = append(options, option{c, cost})
		}
	}
	s.work -= len(s.candidates)
	return options
}

// rank sorts the options that are within some slack of the cheapest. Among equals a replica's home comes first, and
// then the candidates in order.
func (s *search) rank(replica int32, options []option, slack float64) []option {
	in, least := s.in, slices.MinFunc(options, func(a, b option) int { return cmp.Compare(a.cost, b.cost) }).cost
	options = slices.DeleteFunc(options, func(o option) bool { return o.cost-least > slack })
	s.work -= evaluationWork * len(options)
	rank := func(o option) int {
		if s.candidates[o.candidate].node == in.Home[replica] {
			return -1
		}
		return o.candidate
	}
	slices.SortFunc(options, func(a, b option) int { return cmp.Or(cmp.Compare(a.cost, b.cost), rank(a)-rank(b)) })
	return options
}

// placeReplica places the replicas of one operator that have the options given. Those that are
// alike take their options in order, so the first of them starts at from.
func (s *search) placeReplica(step int, replica int32, options [][]option, from int, bound float64) {
	if len(options) == 0 {
		s.placeOperator(step+1, bound)
		return
	}
	op, own := s.order[step], options[0]
	alike := s.operators[op].alike
	for i := from; i < len(own); i++ {
		c, extra := own[i].candidate, own[i].cost-own[0].cost
		next, followers := 0, 0.0
		if alike {
			next, followers = i, float64(len(options)-1)
		}
		if s.hopeless(bound + extra*(1+followers)) {
			return
		}
		s.work--
		twin := s.candidates[c].twin
		if !s.fits(op, c) || twin >= 0 && s.hosted[twin] == 0 {
			continue
		}
		s.set(replica, c, 1)
		if !s.hopeless(bound+extra+s.fixedCostsLeft()) && s.withinLimits() {
			s.placeReplica(step, replica+1, options[1:], next, bound+extra)
		}
		s.set(replica, c, -1)
	}
}

// fixedCostsLeft returns the part of the fixed costs of the nodes in use that no replica's share can cover.
func (s *search) fixedCostsLeft() float64 {
	left, greatest, unplaced := 0.0, 0.0, len(s.a)
	for replica, node := range s.a {
		if node != instance.None {
			cost := s.in.Nodes[node].FixedCost
			left += cost * (1/float64(s.hosted[s.at[replica]]) - 1/float64(len(s.a)))
			greatest = max(greatest, cost)
			unplaced--
		}
	}
	return max(left-greatest*float64(unplaced)/float64(len(s.a)), 0)
}

// fits reports whether a candidate has room for one more replica of an operator.
func (s *search) fits(op int32, c int) bool {
	in, node := s.in, s.candidates[c].node
	resources := len(in.Resources)
	for r, demand := range in.Operators[op].Demand {
		if !instance.Within(s.load[c*resources+r]+demand.On(node), in.Capacity[int(node)*resources+r]) {
			return false
		}
	}
	return true
}

// set puts a replica on a candidate if sign is 1, and takes it off if sign is -1.
func (s *search) set(replica int32, c, sign int) {
	node := s.candidates[c].node
	s.hosted[c] += sign
	for r, demand := range s.in.Operator(replica).Demand {
		load := &s.load[c*len(s.in.Resources)+r]
		*load += float64(sign) * demand.On(node)
		if s.hosted[c] == 0 {
			*load = 0
		}
	}
	s.a[replica], s.at[replica] = node, c
	if sign < 0 {
		s.a[replica] = instance.None
	}
}

// withinLimits reports false if the replicas placed so far break the latency limit or a hard rule,
// wherever the others go.
func (s *search) withinLimits() bool {
	in := s.in
	for i := range in.Rules {
		rule := &in.Rules[i]
		if !rule.Hard() || rule.Over() {
			continue
		}
		s.work -= evaluationWork * len(s.a)
		if rule.Kind == instance.Spread {
			if !s.canSpread(rule) {
				return false
			}
		} else if actual, limit := in.Measure(rule, s.a); actual > limit {
			return false
		}
	}
	if s.timer == nil {
		return true
	}
	s.work -= evaluationWork * len(s.a)
	return instance.Within(s.timer.Latency(&in.Queries[0], s.a), in.Queries[0].MaxLatency)
}

// canSpread reports whether enough replicas are left to bring every group close to the fullest.
func (s *search) canSpread(rule *instance.Rule) bool {
	counts, most, left := map[int32]int{}, 0, 0
	for _, op := range rule.Operators {
		for replica := range s.in.Operators[op].Replicas.All() {
			if node := s.a[replica]; node == instance.None {
				left++
			} else {
				counts[rule.Group[node]]++
				most = max(most, counts[rule.Group[node]])
			}
		}
	}
	least := max(most-rule.MaxSkew, 0)
	left -= least * (len(rule.Counted) - len(counts))
	for _, count := range counts {
		left -= max(least-count, 0)
	}
	return left >= 0
}
