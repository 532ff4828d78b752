package dcop

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
)

// relaxation is A-DPOP's UTIL phase (Petcu and Faltings, CP 2005). Where a
// message would be too large, the inputs are joined in parts, each without the
// dimensions that only the others have, as in mini-bucket elimination (Dechter
// and Rish, JACM 2003). A sum of minima is no more than the minimum of the sum,
// so every message is a lower bound.
type relaxation struct {
	buckets   []bucket // by variable
	constants []Relation
	stats     Stats
}

type bucket struct {
	inputs []Relation
	// wide are relations too large for any part. The bound has their least costs.
	wide  []Relation
	floor Cost
	parts []part
}

type part struct {
	step    Step
	message *Table // without costs until the part is joined
}

// relax lays out the joins for messages of at most bound cells.
func relax(p *Problem, order, rank []int, bound float64) *relaxation {
	x := &relaxation{buckets: make([]bucket, len(order))}
	deliver := func(r Relation) {
		id := lowest(r.Scope(), rank)
		if id < 0 {
			x.constants = append(x.constants, r)
		} else if b := &x.buckets[id]; r.Scope().Cells() > bound*float64(p.Domains[id]) {
			b.wide = append(b.wide, r)
		} else {
			b.inputs = append(b.inputs, r)
		}
	}
	for _, r := range p.Relations {
		deliver(r)
	}
	for _, id := range order {
		b := &x.buckets[id]
		b.split(p.Variable(id), bound)
		for i := range b.parts {
			step := b.parts[i].step
			slices.SortFunc(step.Separator, func(u, v Variable) int { return rank[u.ID] - rank[v.ID] })
			b.parts[i].message = &Table{scope: step.Separator}
			deliver(b.parts[i].message)
			cells := step.Separator.Cells()
			x.stats.Work += cells * float64(step.Variable.Size)
			x.stats.Width = max(x.stats.Width, len(step.Separator))
			if len(step.Separator) > 0 {
				x.stats.record(cells, 1)
			}
		}
	}
	return x
}

// split deals the inputs, the largest first, to the first part that has room.
func (b *bucket) split(v Variable, bound float64) {
	slices.SortStableFunc(b.inputs, func(r, s Relation) int { return cmp.Compare(s.Scope().Cells(), r.Scope().Cells()) })
	for _, r := range b.inputs {
		isNew := func(step *Step, u Variable) bool { return u != v && step.Separator.Index(u.ID) < 0 }
		i := slices.IndexFunc(b.parts, func(p part) bool {
			cells := p.step.Separator.Cells()
			for _, u := range r.Scope() {
				if isNew(&p.step, u) {
					cells *= float64(u.Size)
				}
			}
			return cells <= bound
		})
		if i < 0 {
			i = len(b.parts)
			b.parts = append(b.parts, part{step: Step{Variable: v}})
		}
		step := &b.parts[i].step
		step.Inputs = append(step.Inputs, r)
		for _, u := range r.Scope() {
			if isNew(step, u) {
				step.Separator = append(step.Separator, u)
			}
		}
	}
}

// approximate is A-DPOP, with the largest messages that the limits allow.
func (s *solver) approximate(ctx context.Context, order []int) (*Result, error) {
	rank, err := ranks(order, len(order))
	if err != nil {
		return nil, err
	}
	var x *relaxation // with messages of one cell, if no others fit
	most := int(math.Log2(float64(max(s.Memory/cellBytes, 1))))
	sort.Search(most, func(bits int) bool {
		wider := relax(s.problem, order, rank, math.Exp2(float64(bits+1)))
		fits := wider.stats.TotalSize*cellBytes <= float64(s.Memory) && wider.stats.Work <= s.Work
		if fits {
			x = wider
		}
		return !fits || ctx.Err() != nil
	})
	if x == nil {
		x = relax(s.problem, order, rank, 1)
	}
	r := &Result{Variant: Approximate, Stats: x.stats}
	for _, id := range order {
		b := &x.buckets[id]
		for _, p := range b.parts {
			p.message.costs = allocate(int(p.step.Separator.Cells()))
			if err := joinDense(ctx, p.message.costs, p.step, nil, s.Threads); err != nil {
				return nil, err
			}
		}
		for _, wide := range b.wide {
			b.floor = b.floor.Plus(wide.span().least)
		}
		r.Bound = r.Bound.Plus(b.floor)
	}
	for _, c := range x.constants {
		r.Bound = r.Bound.Plus(c.At(nil))
	}
	d := newDescent(ctx, s.problem, x, order)
	d.budget = min(s.Work/lookUpWork, descentLookUps) + 4*d.onePass()
	if r.Bound < d.cost && d.descend(len(order)-1, r.Bound) {
		r.Bound = d.cost
	}
	r.Assignment = d.best
	return r, nil
}

const (
	descentLookUps = 1 << 24 // a fraction of a second
	lookUpWork     = 40
	scanPerLookUp  = 16 // values searched for the next best in the time of a look-up
)

// descent is A-DPOP's VALUE phase. Each variable takes the value with the least
// bound. As that may lead to a dead end or a poor assignment, it then goes back
// to try others, for a limited number of look-ups.
type descent struct {
	ctx       context.Context
	problem   *Problem
	buckets   []bucket
	order     []int
	knapsacks [][]Relation // by variable, the wide ones over it
	values    []int
	budget    float64

	best []int
	cost Cost // of best, or the problem's top
}

func newDescent(ctx context.Context, p *Problem, x *relaxation, order []int) *descent {
	d := &descent{ctx: ctx, problem: p, buckets: x.buckets, order: order, cost: p.top()}
	d.knapsacks, d.values = make([][]Relation, len(order)), slices.Repeat([]int{Unset}, len(order))
	for _, b := range x.buckets {
		for _, r := range b.wide {
			if _, ok := r.(*Knapsack); ok {
				for _, v := range r.Scope() {
					d.knapsacks[v.ID] = append(d.knapsacks[v.ID], r)
				}
			}
		}
	}
	return d
}

func (d *descent) lookUps(id int) float64 {
	b := &d.buckets[id]
	return float64(d.problem.Domains[id] * (1 + len(b.inputs) + len(b.wide) + len(d.knapsacks[id])))
}

func (d *descent) onePass() (lookUps float64) {
	for id := range d.buckets {
		lookUps += d.lookUps(id)
	}
	return lookUps
}

// descend tries the values of the variables from a place in the order down,
// given a bound on all that agrees with those above. It reports whether it has
// ruled out everything better than best.
func (d *descent) descend(at int, bound Cost) bool {
	if at < 0 {
		d.best = append([]int{}, d.values...)
		d.cost = bound
		return true
	}
	id := d.order[at]
	d.budget -= d.lookUps(id)
	if d.budget < 0 || d.ctx.Err() != nil {
		return false
	}
	// The bound gives up its estimate of this variable for the true inputs.
	b := &d.buckets[id]
	bound -= b.floor
	for _, p := range b.parts {
		bound -= p.message.At(p.message.scope.Pick(make([]int, 0, 32), d.values))
	}
	bounds := slices.Repeat([]Cost{bound}, d.problem.Domains[id])
	for _, relations := range [][]Relation{b.inputs, b.wide, d.knapsacks[id]} {
		addCosts(bounds, id, relations, func(id int) int { return d.values[id] })
	}
	for least := slices.Min(bounds); least < d.cost; least = slices.Min(bounds) {
		d.values[id] = slices.Index(bounds, least)
		bounds[d.values[id]] = Forbidden
		d.budget -= float64(len(bounds) / scanPerLookUp)
		if !d.descend(at-1, least) {
			return false
		}
	}
	d.values[id] = Unset
	return true
}
