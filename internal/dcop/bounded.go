package dcop

import (
	"context"
	"slices"
)

// denseRun carries out a schedule: plain DPOP, or MB-DPOP if it has clusters.
type denseRun struct {
	*solver
	messages []*Table
	scratch  []Cost // the messages of the cluster at hand
	stats    Stats
}

func (s *solver) runDense(ctx context.Context, plan *schedule) (*Result, error) {
	d := &denseRun{solver: s, messages: make([]*Table, len(s.tree.Nodes)), scratch: allocate(int(plan.scratch))}
	inCluster := make([]bool, len(s.tree.Nodes))
	for _, c := range plan.clusters {
		for _, n := range c.nodes {
			inCluster[n.Variable.ID] = true
		}
	}
	given := slices.Repeat([]int{Unset}, len(s.tree.Nodes))
	for _, id := range s.tree.Order {
		var err error
		if c := plan.clusters[id]; c != nil {
			err = d.util(ctx, c, given)
		} else if n := &s.tree.Nodes[id]; !inCluster[id] {
			options := StepOptions{Memory: max(s.Memory, cellBytes), Threads: s.Threads}
			d.messages[id], err = s.tree.Step(s.problem, id, d.messages).Util(ctx, options)
			d.count(n, n.Separator.Cells(), 1)
		}
		if err != nil {
			return nil, err
		}
	}
	r := &Result{Variant: Plain, Stats: d.stats}
	r.Stats.Work = plan.work
	if len(plan.clusters) > 0 || s.Variant == MemoryBounded {
		r.Variant = MemoryBounded
	}
	return s.finish(r, d.messages, func(id int, assignment []int) error {
		if c := plan.clusters[id]; c != nil {
			return d.value(ctx, c, assignment)
		}
		return nil
	})
}

func (d *denseRun) count(n *Node, size, times float64) {
	if n.Parent >= 0 {
		d.stats.record(size, times)
	}
}

// noVariable is the variable of a step that joins and eliminates nothing.
var noVariable = Variable{ID: -1, Size: 1}

// pass is a cluster's steps over the variables that have no given value.
type pass struct {
	steps   []Step
	results []*Table
	given   []int
	threads int
}

// newPass gives the cut's variables their first values and lays out the steps.
func (d *denseRun) newPass(c *cluster, cut Scope, given []int) *pass {
	for _, v := range cut {
		given[v.ID] = 0
	}
	p, free := &pass{given: given, threads: d.Threads}, d.scratch
	for _, n := range c.nodes {
		step := d.tree.Step(d.problem, n.Variable.ID, d.messages)
		step.Separator = n.Separator.free(func(id int) int { return given[id] })
		if given[n.Variable.ID] != Unset {
			step.Variable = noVariable
		}
		cells := int(step.Separator.Cells())
		result := &Table{scope: step.Separator, costs: free[:cells:cells]}
		free, d.messages[n.Variable.ID] = free[cells:], result
		p.steps = append(p.steps, step)
		p.results = append(p.results, result)
	}
	return p
}

// run computes, with the cut at tuple, the messages above a level, and returns the root's.
func (p *pass) run(ctx context.Context, cut Scope, tuple, levels []int, changed int) (*Table, error) {
	for i, v := range cut {
		p.given[v.ID] = tuple[i]
	}
	for i, step := range p.steps {
		if levels[i] > changed {
			if err := joinDense(ctx, p.results[i].costs, step, p.given, p.threads); err != nil {
				return nil, err
			}
		}
	}
	return p.results[len(p.results)-1], nil
}

// each calls visit with the root's message for each tuple over the cut.
func (p *pass) each(ctx context.Context, cut Scope, levels []int, visit func(tuple []int, message *Table)) error {
	tuple := make([]int, len(cut))
	for changed := -1; ; {
		message, err := p.run(ctx, cut, tuple, levels, changed)
		if err != nil {
			return err
		}
		visit(tuple, message)
		changed = cut.advance(tuple)
		if changed < 0 {
			return nil
		}
	}
}

// util computes the whole message of a cluster's root.
func (d *denseRun) util(ctx context.Context, c *cluster, given []int) error {
	root := c.nodes[len(c.nodes)-1]
	whole := NewTable(root.Separator, slices.Repeat([]Cost{Forbidden}, int(root.Separator.Cells())))
	p := d.newPass(c, c.cut, given)
	err := p.each(ctx, c.cut, c.levels, func(_ []int, part *Table) { lower(whole.costs, whole.scope, given, part.costs) })
	for _, v := range c.cut {
		given[v.ID] = Unset
	}
	for i, n := range c.nodes[:len(c.nodes)-1] {
		d.count(n, float64(p.results[i].Len()), c.cut[:c.levels[i]].Cells())
	}
	d.count(root, float64(whole.Len()), 1)
	d.messages[root.Variable.ID] = whole
	return err
}

// lower takes the minimum of part and the cells of whole that agree with given.
// It returns what is left of part.
func lower(whole []Cost, scope Scope, given []int, part []Cost) []Cost {
	if !slices.ContainsFunc(scope, func(v Variable) bool { return given[v.ID] != Unset }) {
		for i, cost := range part[:len(whole)] {
			whole[i] = min(whole[i], cost)
		}
		return part[len(whole):]
	}
	stride := len(whole) / scope[0].Size
	for value := range scope[0].Size {
		if fixed := given[scope[0].ID]; fixed == Unset || fixed == value {
			part = lower(whole[value*stride:][:stride], scope[1:], given, part)
		}
	}
	return part
}

// value finds the best tuple over the cut variables inside a cluster, now that
// those above have values, and leaves the cluster's messages as they are for it.
func (d *denseRun) value(ctx context.Context, c *cluster, assignment []int) error {
	cut := c.cut.free(func(id int) int { return assignment[id] })
	p, levels := d.newPass(c, cut, assignment), c.levelsOf(cut)
	best, least := make([]int, len(cut)), Forbidden
	if err := p.each(ctx, cut, levels, func(tuple []int, message *Table) {
		if message.costs[0] < least {
			least = message.costs[0]
			copy(best, tuple)
		}
	}); err != nil {
		return err
	}
	if _, err := p.run(ctx, cut, best, levels, -1); err != nil {
		return err
	}
	// The next cluster reuses the scratch memory, so decide this one now.
	for _, step := range slices.Backward(p.steps) {
		if step.Variable != noVariable {
			sums := make([]Cost, step.Variable.Size)
			addCosts(sums, step.Variable.ID, step.Inputs, func(id int) int { return assignment[id] })
			assignment[step.Variable.ID] = slices.Index(sums, slices.Min(sums))
		}
	}
	return nil
}
