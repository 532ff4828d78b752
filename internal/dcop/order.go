package dcop

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// OrderOptions steer the search for an elimination order.
type OrderOptions struct {
	// Given, if not nil, is the order: nothing is searched.
	Given []int
	// Candidates are orders that compete with those of the heuristics.
	Candidates [][]int
	// Runs is how many times the tree's joins will be computed; 1 if 0. The
	// search stops once it has taken a fraction of their time.
	Runs float64
	// OneHeuristic ends the search after one heuristic, to compare forms of a problem.
	OneHeuristic bool
}

const (
	workPerStep   = 12      // the search takes one step for this much work of the joins
	searchSteps   = 1 << 27 // and at most this many, plus stepsEach for each variable
	maxIdleRounds = 200     // of reordering, with no gain of a thousandth
	stepsEach     = 1 << 14
	hopelessWork  = 1e20    // beyond this, no order will do
	graphEntries  = 1 << 25 // the most edge ends, with repeats, that a graph is built from
)

// Order returns a cheap elimination order, by the cells of its joins. It keeps
// the best of the candidates and of several greedy heuristics, then reorders
// the heaviest regions of that pseudo-tree. The result depends only on the
// domains, the scopes and the options. Time is near linear at a given width.
func Order(ctx context.Context, p *Problem, o OrderOptions) ([]int, error) {
	if o.Given != nil {
		_, err := ranks(o.Given, len(p.Domains))
		return o.Given, err
	}
	s := orderSearch{problem: p, options: o, work: math.Inf(1), random: rand.New(rand.NewPCG(1, 1))}
	for _, order := range o.Candidates {
		if err := s.consider(order); err != nil {
			return nil, err
		}
	}
	g, whole := newGraph(p)
	for h := heuristic(0); h < heuristics && ctx.Err() == nil; h++ {
		order, work, steps := g.eliminate(h, nil, s.work)
		s.steps += steps
		if order != nil {
			if err := s.consider(order); err != nil {
				return nil, err
			}
		}
		if !whole || work >= manyCells || !s.worthMore() {
			break
		}
	}
	for idle := 0; s.work < hopelessWork && s.worthMore() && idle < maxIdleRounds && ctx.Err() == nil; idle++ {
		before := s.work
		if err := s.consider(s.reorderRegions()); err != nil {
			return nil, err
		}
		if s.work < 0.999*before {
			idle = 0
		}
	}
	return s.order, ctx.Err()
}

// newGraph returns the problem's graph, and whether it has every relation: the
// edges of very wide ones may not fit.
func newGraph(p *Problem) (g *graph, whole bool) {
	g = &graph{sizes: p.Domains, neighbours: make([][]int32, len(p.Domains)), free: len(p.Domains)}
	whole = true
	var clique []int32
	entries := 0
	for _, r := range p.Relations {
		scope := r.Scope()
		if len(scope) > 8 {
			entries += len(scope) * len(scope)
			if entries > graphEntries || len(scope) > 8*hopelessWidth {
				whole = false
				continue
			}
		}
		clique = clique[:0]
		for _, v := range scope {
			clique = append(clique, int32(v.ID))
		}
		g.connect(clique)
	}
	g.tidy()
	return g, whole
}

type orderSearch struct {
	problem *Problem
	options OrderOptions
	random  *rand.Rand
	steps   int

	// The best so far. tree is nil if the order is too wide to have one.
	order []int
	tree  *Tree
	work  float64
}

func (s *orderSearch) worthMore() bool {
	return !s.options.OneHeuristic && s.steps < searchSteps+stepsEach*len(s.order) &&
		float64(s.steps)*workPerStep < s.work*max(s.options.Runs, 1)
}

// consider keeps an order that is no worse than the best.
func (s *orderSearch) consider(order []int) error {
	work := manyCells
	tree, err := NewTree(s.problem, order)
	if err == nil {
		work = tree.Stats().Work
	} else if _, wide := errors.AsType[*TooLargeError](err); !wide {
		return err
	}
	s.steps += 128*len(order) + 16*len(s.problem.Relations)
	if work <= s.work*(1+1e-12) {
		s.order, s.tree, s.work = order, tree, work
	}
	return nil
}

// reorderRegions grows disjoint regions of the tree around its heaviest nodes
// and tries other orders in each. That changes no message outside a region, so
// the gains of all regions add up, however large the tree.
func (s *orderSearch) reorderRegions() []int {
	nodes := s.tree.Nodes
	works := make([]float64, len(nodes))
	for id := range nodes {
		works[id] = nodes[id].work()
	}
	// A node is worth a region if it has its share of the work.
	least := min(s.work/float64(len(nodes))*2, slices.Max(works))
	seeds := slices.DeleteFunc(slices.Clone(s.order), func(id int) bool { return works[id] < least })
	slices.SortStableFunc(seeds, func(a, b int) int { return cmp.Compare(works[b], works[a]) })

	claimed, moved := make([]bool, len(nodes)), make([]bool, len(nodes))
	replacement := map[int][]int{} // by the region's top node
	for _, seed := range seeds {
		if claimed[seed] || !s.worthMore() {
			continue
		}
		region, top := s.grow(seed, int(12*math.Exp2(5*s.random.Float64())), works, claimed)
		if order := s.reorder(region, works); order != nil {
			replacement[top] = order
			for _, id := range region {
				moved[id] = true
			}
		}
	}
	order := make([]int, 0, len(nodes))
	for _, id := range s.order {
		if moved[id] {
			order = append(order, replacement[id]...)
		} else {
			order = append(order, id)
		}
	}
	return order
}

// grow claims a connected part of the tree, heavy nodes first.
func (s *orderSearch) grow(seed, size int, works []float64, claimed []bool) (region []int, top int) {
	top = seed
	for edge := []int{seed}; len(edge) > 0 && len(region) < size; {
		best := 0
		for i, id := range edge {
			if works[id] > works[edge[best]] {
				best = i
			}
		}
		id := edge[best]
		s.steps += len(edge)
		edge = slices.Delete(edge, best, best+1)
		claimed[id] = true
		region = append(region, id)
		if id == s.tree.Nodes[top].Parent {
			top = id
		}
		n := &s.tree.Nodes[id]
		for _, next := range append(slices.Clip(n.Children), n.Parent) {
			if next >= 0 && !claimed[next] {
				edge = append(edge, next)
			}
		}
	}
	return region, top
}

// reorder returns an order of a region that is no worse than its own, or nil.
func (s *orderSearch) reorder(region []int, works []float64) []int {
	g := &graph{free: len(region)}
	local := make(map[int]int32, 2*len(region))
	vertexOf := func(v Variable) int32 {
		at, ok := local[v.ID]
		if !ok {
			at, local[v.ID] = int32(len(g.sizes)), int32(len(g.sizes))
			g.sizes = append(g.sizes, v.Size)
			g.neighbours = append(g.neighbours, nil)
		}
		return at
	}
	bound := 0.0
	for _, id := range region {
		vertexOf(s.problem.Variable(id))
		bound += works[id]
	}
	var clique []int32
	connect := func(scope Scope) {
		clique = clique[:0]
		for _, v := range scope {
			clique = append(clique, vertexOf(v))
		}
		g.connect(clique)
		s.steps += 16 * len(scope) * len(scope)
	}
	for _, id := range region {
		n := &s.tree.Nodes[id]
		for _, i := range n.Relations {
			connect(s.problem.Relations[i].Scope())
		}
		for _, child := range n.Children {
			if _, inside := local[child]; !inside {
				connect(s.tree.Nodes[child].Separator)
			}
		}
	}
	g.tidy()
	var best []int
	for range 2 {
		order, work, steps := g.eliminate(heuristic(s.random.IntN(int(heuristics))), s.random, bound*(1+1e-9))
		s.steps += steps
		if order != nil && work < manyCells {
			best, bound = order, work
		}
	}
	for i, v := range best {
		best[i] = region[v]
	}
	return best
}
