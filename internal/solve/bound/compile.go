package bound

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
)

// Limits on a relaxation's size, in cells: pairs of a vertex and a place.
const (
	nodeCells  = 300_000    // for a bound, up to which places are nodes
	totalCells = 30_000_000 // in all
	keptCells  = 4_000_000  // in one query, and in lists that vertices cannot share
	maxEdges   = 4_000_000
)

// option is a place that a vertex may take.
type option struct {
	place int32
	// index is its position in the vertex's first list of options.
	index int32
	own   float64
}

// vertex is a replica, or all the replicas of an operator. They may be merged
// because, with capacity priced, a random replica of each operator costs on
// average what the plan does, and keeps every limit that the plan keeps. Operators
// that forward streams join draw the same index, and all others draw on their own.
type vertex struct {
	op, query int32
	replicas  instance.Span
	count     float64 // of replicas
	sharers   float64
	// home is the place that a single replica counts as a move to leave, or None.
	home int32

	// options holds those that are left, then in its spare capacity those removed.
	options []option
	// borrowed says that other vertices use the same list.
	borrowed bool
	// base is a cost of every option.
	base float64
	// demand is that of one replica. load is what is left to charge for: nothing
	// if the vertex is fixed, and an equal part of what a share group still needs.
	demand, load amounts
	fixed        bool

	edges []int32
	// parent and up are the vertex and the edge towards the root of the forest.
	parent, up int32
	children   []int32
	// chords are its edges outside the forest, and rules those of its query on it.
	chords, rules []int32
	// rank is its position in its query's order. row and message are offsets into
	// work space with a cell for each of its own, and of its parent's, options.
	rank, row, message int32

	// head is the least ms, by option index, to the end of its own processing, and
	// tail from there to the end of the query. Both are nil without a limit.
	head, tail []float64

	// slot is where its multipliers for packing begin. A lone vertex, on which
	// nothing but capacity bears, has one; any other has one for each option.
	slot int32
	lone bool
}

// amounts holds a figure for each resource, by option index; with a stride of
// 0, the same for all.
type amounts struct {
	values []float64
	stride int32
}

func (a *amounts) at(o option, resources int) []float64 {
	return a.values[o.index*a.stride:][:resources]
}

type edge struct {
	from, to int32
	rate     float64
}

func (e *edge) other(v int32) int32 { return e.from + e.to - v }

// query is a subproblem.
type query struct {
	*instance.Query
	vertices, edges instance.Span
	// order lists the vertices, parents first.
	order []int32
	// If it has limbs, trunk is the rest of order.
	limbs []limb
	trunk []int32
	loss  float64
	// mayRun and mayReject are the outcomes that are left.
	mayRun, mayReject bool
	// stale says that options have changed since head and tail were found.
	stale bool
	// constant is the cost of the rules that are decided, and the least of the others.
	constant float64
	method   method
	// free counts the vertices that are not fixed. settled says that there are none,
	// and that the last solution holds at any multipliers.
	free    int
	settled bool

	// The last solution: its value, a lower bound on that of running, and whether
	// every edge was paid for.
	value, running  float64
	rejected, whole bool
}

// newCoarse returns the relaxation that gives the best bound for its time, or nil if
// the instance is too large or ctx has ended.
func newCoarse(ctx context.Context, s *Presolve, threads int) *Relaxation {
	return compile(ctx, s, coarsePlaces(s.in), true, threads)
}

func coarsePlaces(in *instance.Instance) places {
	p := newPlaces(len(in.Nodes), nil)
	if cells(in, &p) > nodeCells {
		p = newPlaces(len(in.Nodes), in.Network.SiteOf)
	}
	if cells(in, &p) > totalCells {
		p = newPlaces(len(in.Nodes), in.Network.ClassOf)
	}
	return p
}

// Pooled reports whether Prove pools some nodes, and so sets no prices.
func Pooled(in *instance.Instance) bool { return !coarsePlaces(in).single }

// NewFine is newCoarse with a vertex for each replica and a place for each node, as
// choices need.
func NewFine(ctx context.Context, s *Presolve, threads int) *Relaxation {
	edges := 0.0
	for i := range s.in.Streams {
		edges += pairs(s.in, &s.in.Streams[i])
	}
	if edges > maxEdges {
		return nil
	}
	return compile(ctx, s, newPlaces(len(s.in.Nodes), nil), false, threads)
}

func cells(in *instance.Instance, p *places) (total int) {
	for i := range in.Operators {
		total += min(len(in.Operators[i].Domain.Nodes), int(p.off))
	}
	return total
}

func compile(ctx context.Context, s *Presolve, p places, merge bool, threads int) *Relaxation {
	in := s.in
	if ctx.Err() != nil || cells(in, &p) > totalCells {
		return nil
	}
	r := &Relaxation{relaxed: &relaxed{Presolve: s, places: p, features: in.Features(), resources: len(in.Resources), ctx: ctx}}
	if len(in.Streams) > 0 && !r.connect(in.Network, r.features.Has(instance.LatencyLimits)) {
		return nil
	}
	r.position, r.byZone = parallel.Scratch[int32](int(r.off+1)), parallel.Scratch[float64](2*r.zones)
	if !r.addVertices(merge) {
		return nil
	}
	r.addEdges(merge)
	r.addRules()
	if !r.addForests() {
		return nil
	}
	r.addCrew(threads)
	r.addCapacity()
	r.addMultipliers()
	r.Propagate()
	if r.trail = nil; ctx.Err() != nil {
		return nil
	}
	return r
}

func (r *Relaxation) addVertices(merge bool) bool {
	in, lists, total, kept := r.in, map[int32][]option{}, 0, 0
	r.vertices = make([]vertex, 0, len(in.Operators))
	r.verticesOf = make([]instance.Span, len(in.Operators))
	for id := range int32(len(in.Operators)) {
		op, first := &in.Operators[id], int32(len(r.vertices))
		if lists[op.Domain.ID] == nil {
			lists[op.Domain.ID] = r.listPlaces(op.Domain)
		}
		for replica := op.Replicas.First; replica < op.Replicas.End; {
			replicas := instance.Span{First: replica, End: replica + 1}
			if merge {
				replicas = op.Replicas
			}
			v := r.newVertex(id, replicas, lists[op.Domain.ID])
			if total += len(v.options); !v.borrowed {
				kept += len(v.options)
			}
			if total > totalCells || kept > keptCells || !v.borrowed && r.ctx.Err() != nil {
				return false
			}
			r.vertices, replica = append(r.vertices, v), replicas.End
		}
		r.verticesOf[id] = instance.Span{First: first, End: int32(len(r.vertices))}
	}
	r.cells, r.work = total, r.work+200*len(r.vertices)+20*kept
	r.at, r.chosen = make([]int32, len(r.vertices)), make([]int32, len(r.vertices))
	return true
}

func (r *Relaxation) listPlaces(d *instance.Domain) []option {
	options := make([]option, 0, min(len(d.Nodes), int(r.off)))
	for _, node := range d.Nodes {
		if place := r.placeOf[node]; r.find(options, place) < 0 {
			r.position[place] = int32(len(options))
			options = append(options, option{place: place, index: int32(len(options))})
		}
	}
	return slices.Clip(options)
}

// newVertex gives each option the least cost and demands of its place's nodes.
func (r *Relaxation) newVertex(id int32, replicas instance.Span, options []option) vertex {
	in, op := r.in, &r.in.Operators[id]
	v := vertex{
		op: id, query: op.Query, replicas: replicas, count: float64(replicas.Len()), sharers: sharers(in, replicas),
		home: none, options: options, borrowed: true, parent: none, up: none,
	}
	homes := in.Home[replicas.First:replicas.End]
	if len(homes) == 1 && homes[0] != none {
		v.home = r.placeOf[homes[0]]
	}
	v.demand = r.demandOf(op, options)
	cost, uniformCost := op.Cost.Uniform()
	utility, uniformUtility := op.Utility.Uniform()
	moves := op.MoveCost > 0 && !slices.Contains(homes, none)
	if uniformCost && uniformUtility && !moves && !op.Optional {
		v.base = v.count * (cost - utility)
		return v
	}
	v.options, v.borrowed = append(make([]option, 0, len(options)+1), options...), false
	for i := range v.options {
		v.options[i].own = inf
	}
	r.locate(options)
	for _, node := range op.Domain.Nodes {
		own := op.Cost.On(node) - op.Utility.On(node)
		if moves && !slices.Contains(homes, node) {
			own += op.MoveCost
		}
		o := &v.options[r.position[r.placeOf[node]]]
		o.own = min(o.own, v.count*own)
	}
	if op.Optional {
		v.options = append(v.options, option{r.off, int32(len(options)), op.Value * v.count / float64(op.Replicas.Len())})
	}
	v.options = slices.Clip(v.options)
	return v
}

func (r *Relaxation) demandOf(op *instance.Operator, options []option) amounts {
	a := amounts{values: make([]float64, r.resources)}
	for k, figure := range op.Demand {
		var uniform bool
		if a.values[k], uniform = figure.Uniform(); !uniform {
			a.stride = int32(r.resources)
		}
	}
	if a.stride == 0 {
		return a
	}
	a.values = make([]float64, (len(options)+1)*r.resources) // the last row is for off
	fill(a.values[:len(options)*r.resources], inf)
	r.locate(options)
	for _, node := range op.Domain.Nodes {
		row := a.at(options[r.position[r.placeOf[node]]], r.resources)
		for k, figure := range op.Demand {
			row[k] = min(row[k], figure.On(node))
		}
	}
	return a
}

// addEdges also makes the queries.
func (r *Relaxation) addEdges(merge bool) {
	in := r.in
	r.queries = make([]query, len(in.Queries))
	aligned := disjoint.New(len(in.Operators))
	for _, stream := range in.Streams {
		if stream.Forward {
			aligned.Join(stream.From, stream.To)
		}
	}
	for i := range r.queries {
		q := &r.queries[i]
		*q = query{Query: &in.Queries[i], loss: loss(in, &in.Queries[i]), mayRun: true, mayReject: in.Queries[i].Optional, stale: true}
		if q.Operators.Len() > 0 {
			q.vertices = instance.Span{First: r.verticesOf[q.Operators.First].First, End: r.verticesOf[q.Operators.End-1].End}
		}
		q.edges.First = int32(len(r.edges))
		for s := range q.Streams.All() {
			stream := &in.Streams[s]
			if merge {
				// Operators that draw one index stand only for the pairs of equal index.
				drawn := *stream
				drawn.Forward = aligned.Find(stream.From) == aligned.Find(stream.To)
				r.addEdge(edge{stream.From, stream.To, stream.Rate * pairs(in, &drawn)})
				continue
			}
			for from, to := range in.Pairs(stream) {
				r.addEdge(edge{from, to, stream.Rate})
			}
		}
		q.edges.End = int32(len(r.edges))
	}
}

func (r *Relaxation) addEdge(e edge) {
	for _, v := range [2]int32{e.from, e.to} {
		r.vertices[v].edges = append(r.vertices[v].edges, int32(len(r.edges)))
	}
	r.edges = append(r.edges, e)
}
