package bound

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
)

// These limit a relaxation's time and memory.
const (
	maxNodeOptions   = 300_000    // beyond which a coarse relaxation pools the nodes of a site
	maxOptions       = 30_000_000 // in all
	maxStoredOptions = 4_000_000  // in one query, and in the lists that vertices cannot share
	maxEdges         = 4_000_000
)

// option is a location that a vertex may take.
type option struct {
	location int32
	// index is its position in the vertex's original list, whatever has been removed since.
	index int32
	// cost is what the vertex costs there beyond its baseCost, without prices and traffic.
	cost float64
}

// vertex is one replica or, merged, all the replicas of an operator.
//
// Merging keeps the bound valid. Draw one replica of each operator of a plan at random, with
// one index for operators that forward streams join. Put all of each operator where the drawn
// replica is. With capacity priced, that placement costs on average what the plan does, so
// the cheapest merged placement costs no more.
type vertex struct {
	op, query int32
	replicas  instance.Span
	count     float64 // of replicas
	sharers   float64 // the size of its largest share group, or 1
	// twin is the first of its twins, which may be itself, and twinCount counts those of a first
	// twin. weight is how many vertices it stands for in its subproblem, which may be none.
	twin              int32
	twinCount, weight float64
	// home is the location that a single replica counts as a move to leave, or None.
	home int32

	// options holds those that are left, and in its spare capacity those that were removed.
	options []option
	// sharedList says that other vertices use the same list, so it must be copied to change it.
	sharedList bool
	baseCost   float64
	// fixed says that the vertex is one replica with one option, in a query that must run.
	fixed bool
	// demand is that of one replica. load is the part of it that the subproblem pays for:
	// nothing if the vertex is fixed, and an equal part of what a share group still needs.
	demand, load amounts

	// chords are those of its edges that are outside the forest. rules are those of its query
	// that name it.
	edges, chords, rules []int32
	// parent and up are the vertex and the edge towards the root of its tree.
	parent, up int32
	children   []int32
	// rank is its position in its query's order. row and message are its offsets in values,
	// with an entry for each of its options, and in messages, with one for each of its parent's.
	rank, row, message int32

	// head is the least latency, by option index, up to the end of its own processing, and
	// tail that from there to the end of the query. Both are nil without a latency limit.
	head, tail []float64

	// multiplier is the first of its multipliers for the knapsacks. An isolated vertex, which
	// nothing but capacity constrains, has one. Any other has one for each option.
	multiplier int32
	isolated   bool
}

// amounts holds a figure for each resource, by option index. With a stride of 0 the figures
// are the same for all options.
type amounts struct {
	values []float64
	stride int32
}

func (a *amounts) at(o option, resources int) []float64 {
	return a.values[o.index*a.stride:][:resources]
}

type edge struct {
	from, to int32
	// rate is pairRate times the pairs of twins that the edge stands for.
	rate, pairRate float64
}

func (e *edge) other(v int32) int32 { return e.from + e.to - v }

// query is a subproblem.
type query struct {
	*instance.Query
	vertices, edges instance.Span
	algorithm       algorithm
	// order lists the vertices that have weight, depth first, parents before children.
	order []int32
	// subtrees are ranges of order that workers solve at once, and top is the rest of order.
	subtrees []instance.Span
	top      []int32
	// loss is the cost of rejecting the query.
	loss float64
	// mayRun and mayReject are the outcomes that are left.
	mayRun, mayReject bool
	// stale and changed say that options have changed: since head and tail were computed, and
	// since twins were found. dynamic says that the forest is then built anew.
	stale, changed, dynamic bool
	// ruleCost is the cost of the rules that are decided, plus the least cost of the others.
	ruleCost float64
	// free counts the vertices that are not fixed. solved says that there are none, and that
	// the last solution holds at any multipliers.
	free   int
	solved bool

	// The last solution has a value, which is the lesser of loss and running. running is a
	// lower bound on the cost of running the query, and chordsPaid says that it has every edge.
	value, running       float64
	rejected, chordsPaid bool
}

// newCoarse returns the relaxation that gives the best bound for its time: replicas are merged,
// and nodes are pooled if they are many. It is nil if the instance is too large or ctx has ended.
func newCoarse(ctx context.Context, s *Presolve, threads int) *Relaxation {
	return compile(ctx, s, coarseLocations(s.in), true, threads)
}

func coarseLocations(in *instance.Instance) locations {
	l := newLocations(len(in.Nodes), nil)
	if l.countOptions(in) > maxNodeOptions {
		l = newLocations(len(in.Nodes), in.Network.SiteOf)
	}
	if l.countOptions(in) > maxOptions {
		l = newLocations(len(in.Nodes), in.Network.ClassOf)
	}
	return l
}

// Pooled reports whether Prove pools some nodes, and so sets no prices.
func Pooled(in *instance.Instance) bool { return !coarseLocations(in).unpooled }

// NewFine returns a relaxation with a vertex for each replica and a location for each node, as
// branching needs. It is nil if the instance is too large or ctx has ended.
func NewFine(ctx context.Context, s *Presolve, threads int) *Relaxation {
	edges := 0.0
	for i := range s.in.Streams {
		edges += pairs(s.in, &s.in.Streams[i])
	}
	if edges > maxEdges {
		return nil
	}
	return compile(ctx, s, newLocations(len(s.in.Nodes), nil), false, threads)
}

func compile(ctx context.Context, s *Presolve, l locations, merge bool, threads int) *Relaxation {
	in := s.in
	if ctx.Err() != nil || l.countOptions(in) > maxOptions {
		return nil
	}
	common := &shared{Presolve: s, locations: l, features: in.Features(), resources: len(in.Resources), ctx: ctx}
	if len(in.Streams) > 0 && !common.addTables(in.Network, common.features.Has(instance.LatencyLimits)) {
		return nil
	}
	r := common.newWorker()
	if !r.addVertices(merge) {
		return nil
	}
	r.addQueries(merge)
	r.addRules()
	if !r.addForests() {
		return nil
	}
	r.addPool(threads)
	r.addCapacity()
	r.addMultipliers()
	r.Propagate()
	r.trail = nil
	if ctx.Err() != nil {
		return nil
	}
	return r
}

// addVertices reports false if their options are too many, or the context has ended.
func (r *Relaxation) addVertices(merge bool) bool {
	in, byDomain, stored := r.in, map[int32][]option{}, 0
	r.vertices = make([]vertex, 0, len(in.Operators))
	r.verticesOf = make([]instance.Span, len(in.Operators))
	for id := range int32(len(in.Operators)) {
		op, first := &in.Operators[id], int32(len(r.vertices))
		if byDomain[op.Domain.ID] == nil {
			byDomain[op.Domain.ID] = r.listOptions(op.Domain)
		}
		for replica := op.Replicas.First; replica < op.Replicas.End; {
			replicas := instance.Span{First: replica, End: replica + 1}
			if merge {
				replicas = op.Replicas
			}
			v := r.newVertex(id, replicas, byDomain[op.Domain.ID])
			r.optionCount += len(v.options)
			if !v.sharedList {
				stored += len(v.options)
			}
			if r.optionCount > maxOptions || stored > maxStoredOptions || !v.sharedList && r.ctx.Err() != nil {
				return false
			}
			r.vertices, replica = append(r.vertices, v), replicas.End
		}
		r.verticesOf[id] = instance.Span{First: first, End: int32(len(r.vertices))}
	}
	r.work += 200*len(r.vertices) + 20*stored
	r.at, r.chosen = make([]int32, len(r.vertices)), make([]int32, len(r.vertices))
	return true
}

// listOptions returns an option for each location that has a node of a domain.
func (r *Relaxation) listOptions(d *instance.Domain) []option {
	options := make([]option, 0, min(len(d.Nodes), int(r.nowhere)))
	for _, node := range d.Nodes {
		if location := r.locationOf[node]; r.find(options, location) < 0 {
			r.position[location] = int32(len(options))
			options = append(options, option{location: location, index: int32(len(options))})
		}
	}
	return slices.Clip(options)
}

// newVertex gives each option the least cost and demands among its location's nodes.
func (r *Relaxation) newVertex(id int32, replicas instance.Span, options []option) vertex {
	in, op := r.in, &r.in.Operators[id]
	v := vertex{
		op: id, query: op.Query, replicas: replicas, count: float64(replicas.Len()), sharers: sharers(in, replicas),
		twin: int32(len(r.vertices)), twinCount: 1, weight: 1, home: none, options: options, sharedList: true, demand: r.demandOf(op, options), parent: none, up: none,
	}
	homes := in.Home[replicas.First:replicas.End]
	if len(homes) == 1 && homes[0] != none {
		v.home = r.locationOf[homes[0]]
	}
	cost, uniformCost := op.Cost.Uniform()
	utility, uniformUtility := op.Utility.Uniform()
	paysToMove := op.MoveCost > 0 && !slices.Contains(homes, none)
	if uniformCost && uniformUtility && !paysToMove && !op.Optional {
		v.baseCost = v.count * (cost - utility)
		return v
	}
	v.options, v.sharedList = append(make([]option, 0, len(options)+1), options...), false
	for i := range v.options {
		v.options[i].cost = inf
	}
	r.index(options)
	for _, node := range op.Domain.Nodes {
		cost := op.Cost.On(node) - op.Utility.On(node)
		if paysToMove && !slices.Contains(homes, node) {
			cost += op.MoveCost
		}
		o := &v.options[r.position[r.locationOf[node]]]
		o.cost = min(o.cost, v.count*cost)
	}
	if op.Optional {
		v.options = append(v.options, option{r.nowhere, int32(len(options)), op.Value * v.count / float64(op.Replicas.Len())})
	}
	v.options = slices.Clip(v.options)
	return v
}

func (r *Relaxation) demandOf(op *instance.Operator, options []option) amounts {
	a := amounts{values: make([]float64, r.resources)}
	for k, figure := range op.Demand {
		demand, uniform := figure.Uniform()
		a.values[k] = demand
		if !uniform {
			a.stride = int32(r.resources)
		}
	}
	if a.stride == 0 {
		return a
	}
	a.values = make([]float64, (len(options)+1)*r.resources) // the last row is for nowhere
	fill(a.values[:len(options)*r.resources], inf)
	r.index(options)
	for _, node := range op.Domain.Nodes {
		row := a.at(options[r.position[r.locationOf[node]]], r.resources)
		for k, figure := range op.Demand {
			row[k] = min(row[k], figure.On(node))
		}
	}
	return a
}

// addQueries makes the queries and their edges.
func (r *Relaxation) addQueries(merge bool) {
	in := r.in
	r.queries = make([]query, len(in.Queries))
	aligned := aligned(in)
	for i := range r.queries {
		q := &r.queries[i]
		*q = query{Query: &in.Queries[i], loss: loss(in, &in.Queries[i]), mayRun: true, mayReject: in.Queries[i].Optional, stale: true, changed: true}
		if q.Operators.Len() > 0 {
			q.vertices = instance.Span{First: r.verticesOf[q.Operators.First].First, End: r.verticesOf[q.Operators.End-1].End}
		}
		q.edges.First = int32(len(r.edges))
		for _, stream := range in.Streams[q.Streams.First:q.Streams.End] {
			if merge {
				// Between operators that draw one index, only pairs of equal index are ever drawn.
				stream.Forward = aligned.Find(stream.From) == aligned.Find(stream.To)
				r.addEdge(stream.From, stream.To, stream.Rate*pairs(in, &stream))
				continue
			}
			for from, to := range in.Pairs(&stream) {
				r.addEdge(from, to, stream.Rate)
			}
		}
		q.edges.End = int32(len(r.edges))
	}
}

// aligned returns the sets of operators that forward streams join, index by index.
func aligned(in *instance.Instance) disjoint.Sets {
	sets := disjoint.New(len(in.Operators))
	for _, stream := range in.Streams {
		if stream.Forward {
			sets.Join(stream.From, stream.To)
		}
	}
	return sets
}

func (r *Relaxation) addEdge(from, to int32, rate float64) {
	for _, v := range [2]int32{from, to} {
		r.vertices[v].edges = append(r.vertices[v].edges, int32(len(r.edges)))
	}
	r.edges = append(r.edges, edge{from, to, rate, rate})
}
