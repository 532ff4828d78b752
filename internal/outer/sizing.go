package outer

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve/failover"
	"github.com/berth-placement/berth/internal/solve/fluid"
	"github.com/berth-placement/berth/model"
)

// group is some operators that forward streams join, each with a max_parallelism. Its width is
// the parallelism that they have in common.
type group struct {
	// operators are indices in any instance of the problem, and names keys of a plan's Parallelism.
	operators []int32
	names     []string
	// The width is from least to most. inForce is that of the old plan, or 0.
	least, most, inForce int
}

// elasticGroups lists the groups of a problem. old may be nil.
func elasticGroups(problem *model.Problem, old *model.Plan) (groups []group) {
	if !lower.Elastic(problem) {
		return nil
	}
	var planned map[string]int
	if old != nil {
		planned = lower.PlannedParallelism(problem, old)
	}
	first := 0
	for q := range problem.Queries {
		query := &problem.Queries[q]
		for _, members := range lower.ForwardGroups(query) {
			g := group{least: query.Operators[members[0]].Replicas(), most: math.MaxInt}
			for _, i := range members {
				op := &query.Operators[i]
				g.most = min(g.most, max(op.Replicas(), op.MaxParallelism))
				if op.MaxParallelism == 0 {
					continue
				}
				name := query.Name + "/" + op.Name
				g.operators, g.names = append(g.operators, int32(first+i)), append(g.names, name)
				if old != nil && old.Placement[name]+old.Placement[name+"#0"] != "" {
					g.inForce = max(g.inForce, planned[name])
				}
			}
			if g.operators != nil {
				groups = append(groups, g)
			}
		}
		first += len(query.Operators)
	}
	return groups
}

// sizing is the problem at one width for each group.
type sizing struct {
	widths []int
	// in has the required headroom.
	in *instance.Instance
	// resized counts the groups whose width is not the one in force.
	resized int
	// failovers, once it is needed, finds those that carry failoverHeadroom.
	failovers        *failover.Planner
	failoverHeadroom float64
}

func (p *planner) leastWidths() (widths []int) {
	for _, g := range p.groups {
		widths = append(widths, g.least)
	}
	return widths
}

// widest returns each operator's greatest parallelism; nil if there is no choice.
func (p *planner) widest() []int {
	if len(p.groups) == 0 {
		return nil
	}
	widest := make([]int, len(p.least.in.Operators))
	for op := range widest {
		widest[op] = p.least.in.Operators[op].Replicas.Len()
	}
	for _, g := range p.groups {
		for _, op := range g.operators {
			widest[op] = g.most
		}
	}
	return widest
}

// replicas counts the replicas at some widths.
func (p *planner) replicas(widths []int) int {
	total := p.least.in.Replicas()
	for i, g := range p.groups {
		total += (widths[i] - g.least) * len(g.operators)
	}
	return total
}

func (p *planner) resized(widths []int) (count int) {
	for i, g := range p.groups {
		if g.inForce != 0 && g.inForce != widths[i] {
			count++
		}
	}
	return count
}

// size compiles the problem at some widths. If that fails, it records the error and returns the least sizing.
func (p *planner) size(widths []int) *sizing {
	if i := slices.IndexFunc(p.recent, func(z *sizing) bool { return slices.Equal(z.widths, widths) }); i >= 0 {
		return p.recent[i]
	}
	var chosen map[string]int
	if len(p.groups) > 0 {
		chosen = map[string]int{}
	}
	for i, g := range p.groups {
		for _, name := range g.names {
			chosen[name] = widths[i]
		}
	}
	in, err := instance.PrepareValid(lower.Parallelism(p.problem, chosen), p.options)
	if p.fail(err); err != nil {
		return p.least
	}
	in.ChosenParallelism = chosen
	const kept = 4
	z := &sizing{widths: slices.Clone(widths), in: in, resized: p.resized(widths)}
	p.recent = append([]*sizing{z}, p.recent[:min(len(p.recent), kept-1)]...)
	return z
}

// carry returns the assignment of a plan, which may be nil, for this sizing. New replicas have no node.
func (z *sizing) carry(c *candidate) instance.Assignment {
	if c == nil {
		return nil
	}
	a := z.in.Empty()
	for op := range z.in.Operators {
		from, to := c.in.Operators[op].Replicas, z.in.Operators[op].Replicas
		copy(a[to.First:to.End], c.assignment[from.First:from.End])
	}
	return a
}

// needed returns two choices of widths for a level. No plan has less than the floor. The start also
// lets the operators run that need not, where it can, and keeps what is in force if that is more.
func (p *planner) needed(level fluid.Level) (floor, start []int) {
	floor = p.raise(p.leastWidths(), level, true)
	start = slices.Clone(floor)
	for i, g := range p.groups {
		start[i] = max(start[i], min(g.inForce, g.most))
	}
	return floor, p.raise(start, level, false)
}

// raise widens groups until each replica is within its max_load and fits some node. A broadcast
// makes a load grow with the width, so that takes several rounds.
func (p *planner) raise(widths []int, level fluid.Level, mandatoryOnly bool) []int {
	const mostRounds = 40
	for round, changed := 0, len(p.groups) > 0; changed && round < mostRounds; round++ {
		changed = false
		in := p.size(widths).in
		largest := largestNodes{in: in}
		for i, g := range p.groups {
			for _, id := range g.operators {
				op := &in.Operators[id]
				mandatory := !op.Optional && !in.Queries[op.Query].Optional
				needed := max(fluid.Needed(op, level.Headroom), math.Ceil(largest.filled(op, level)))
				if needed > float64(widths[i]) && widths[i] < g.most && (mandatory || !mandatoryOnly && needed <= float64(g.most)) {
					widths[i], changed = int(min(needed, float64(g.most))), true
				}
			}
		}
	}
	return widths
}

// largestNodes finds the greatest capacity for each resource in a domain, once.
type largestNodes struct {
	in       *instance.Instance
	capacity map[*instance.Domain][]float64
}

func (l *largestNodes) of(domain *instance.Domain) []float64 {
	if l.capacity == nil {
		l.capacity = map[*instance.Domain][]float64{}
	}
	if l.capacity[domain] == nil {
		largest := make([]float64, len(l.in.Resources))
		for _, node := range domain.Nodes {
			for r := range largest {
				largest[r] = max(largest[r], l.in.Capacity[int(node)*len(largest)+r])
			}
		}
		l.capacity[domain] = largest
	}
	return l.capacity[domain]
}

// demanded returns the greatest share of the largest nodes that one replica takes at any rate.
func (l *largestNodes) demanded(op *instance.Operator) (share float64) {
	for r, capacity := range l.of(op.Domain) {
		if fixed, _ := fluid.Split(op, r); fixed > 0 {
			share = max(share, fixed/capacity)
		}
	}
	return share
}

// filled returns how many of the largest nodes an operator's load would fill at a level.
func (l *largestNodes) filled(op *instance.Operator, level fluid.Level) (nodes float64) {
	for r, capacity := range l.of(op.Domain) {
		fixed, load := fluid.Split(op, r)
		if load == 0 || math.IsInf(capacity, 1) {
			continue
		}
		capacity *= 1 + 2*instance.Tolerance
		if level.Headroom > 0 {
			nodes = max(nodes, level.Headroom*load/max(0, capacity-fixed))
		}
		if !math.IsInf(level.Peak, 1) {
			nodes = max(nodes, load/max(0, level.Peak*capacity-fixed))
		}
	}
	return nodes
}
