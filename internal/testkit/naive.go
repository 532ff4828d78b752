package testkit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/model"
)

// Naive costs a placement straight from the problem's text, pair by pair and
// path by path, sharing no code with the evaluator. The breakdown has a meaning
// only if the placement is feasible.
func Naive(c Case, placement map[string]string) (breakdown model.Breakdown, feasible bool) {
	n := judge(c, placement, cmp.Or(c.Headroom, 1))
	return n.Breakdown, !n.broken && !n.overloaded
}

// judge costs a placement, and tests its limits with every rate and load grown by a factor.
func judge(c Case, placement map[string]string, factor float64) *naive {
	c.Problem = uncounted(c.Problem)
	n := &naive{Case: c, placement: placement, factor: factor, linkLoad: map[[2]string]float64{}, use: map[use]amounts{}}
	for _, q := range c.Problem.Queries {
		n.query(&q)
	}
	for _, rule := range c.Problem.Rules {
		n.groupRule(nil, rule)
	}
	n.hosting()
	for ends, load := range n.linkLoad {
		if link := n.link(ends[0], ends[1]); link.Bandwidth != nil {
			n.limit(factor*load, float64(*link.Bandwidth))
		}
	}
	if c.MaxMoves != nil {
		n.require(n.moves <= *c.MaxMoves)
	}
	return n
}

type naive struct {
	Case
	model.Breakdown
	placement map[string]string
	factor    float64
	// overloaded is for the limits that growth breaks, and broken for the rest.
	broken, overloaded bool
	peak               float64
	moves              int
	linkLoad           map[[2]string]float64
	use                map[use]amounts
}

// amounts is a use at the stated rates, and when they have grown.
type amounts struct{ stated, grown float64 }

// use names a running thing, one replica or all that share it, and a resource.
type use struct{ node, thing, resource string }

func (n *naive) require(holds bool)          { n.broken = n.broken || !holds }
func (n *naive) limit(amount, limit float64) { n.overloaded = n.overloaded || !within(amount, limit) }

func within(amount, limit float64) bool { return amount <= limit*(1+1e-9) }

func replicaNames(q *model.Query, op *model.Operator) (names []string) {
	if op.Replicas() == 1 {
		return []string{q.Name + "/" + op.Name}
	}
	for i := range op.Replicas() {
		names = append(names, fmt.Sprintf("%s/%s#%d", q.Name, op.Name, i))
	}
	return names
}

// node returns nil if there is no such node.
func (n *naive) node(name string) *model.Node {
	for i := range n.Problem.Nodes {
		if n.Problem.Nodes[i].Name == name {
			return &n.Problem.Nodes[i]
		}
	}
	return nil
}

// running returns the nodes of an operator's running replicas.
func (n *naive) running(q *model.Query, op *model.Operator) (nodes []*model.Node) {
	for _, name := range replicaNames(q, op) {
		if node := n.node(n.placement[name]); node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func allowed(op *model.Operator, node *model.Node) bool {
	for label, values := range op.Require {
		if value, ok := node.Label(label); !ok || !slices.Contains(values, value) {
			return false
		}
	}
	return (op.Pin == "" || op.Pin == node.Name) && (op.Nodes == nil || slices.Contains(op.Nodes, node.Name))
}

func on(f model.Figure, node *model.Node) float64 {
	value, _ := f.On(node.Name)
	return float64(value)
}

func (n *naive) query(q *model.Query) {
	runs := slices.ContainsFunc(q.Operators, func(op model.Operator) bool { return len(n.running(q, &op)) > 0 })
	for _, op := range q.Operators {
		switch running := len(n.running(q, &op)); {
		case running == op.Replicas():
			n.operator(q, &op)
		case running == 0 && op.Value != nil:
			n.Lost += float64(*op.Value)
		default:
			n.require(!runs)
		}
	}
	if !runs {
		if n.require(q.Value != nil); q.Value != nil {
			n.Lost += float64(*q.Value)
		}
		return
	}
	if n.broken {
		return
	}
	n.streams(q)
	for _, rule := range q.Rules {
		if rule.Over != nil {
			n.overRule(q, rule)
		} else {
			n.groupRule(q, rule)
		}
	}
}

func (n *naive) operator(q *model.Query, op *model.Operator) {
	for i, name := range replicaNames(q, op) {
		node := n.node(n.placement[name])
		n.require(allowed(op, node))
		n.Operators += on(op.Cost, node)
		n.Utilities -= on(op.Utility, node)
		if n.From != nil {
			if old := n.node(n.From.Placement[name]); old != nil && old != node && allowed(op, old) {
				n.moves++
				n.Moves += float64(op.MoveCost)
			}
		}
		thing := name
		if op.Share != "" {
			thing = fmt.Sprint("#", op.Share, "#", i)
		}
		n.use[use{node.Name, thing, model.OperatorsResource}] = amounts{1, 1}
		for _, resource := range slices.Concat(slices.Collect(maps.Keys(op.Demand)), slices.Collect(maps.Keys(op.Load)), slices.Collect(maps.Keys(op.LoadPerRate))) {
			key, demand, load := use{node.Name, thing, resource}, on(op.Demand[resource], node), part(op, i)*n.load(q, op, resource)
			n.use[key] = amounts{max(n.use[key].stated, demand+load), max(n.use[key].grown, demand+n.factor*load)}
			if limit, given := op.MaxLoad[resource]; given {
				n.limit(n.factor*load, float64(limit))
			}
		}
	}
}

func (n *naive) capacity(node *model.Node, resource string) float64 {
	if capacity, ok := node.Capacity[resource]; ok {
		return float64(capacity)
	}
	for _, other := range n.Problem.Nodes {
		if _, ok := other.Capacity[resource]; ok && resource != model.OperatorsResource {
			return 0
		}
	}
	return math.Inf(1)
}

func (n *naive) hosting() {
	for _, node := range n.Problem.Nodes {
		loads := map[string]amounts{}
		for key, amount := range n.use {
			if key.node == node.Name {
				loads[key.resource] = amounts{loads[key.resource].stated + amount.stated, loads[key.resource].grown + amount.grown}
			}
		}
		if len(loads) > 0 {
			n.Fixed += float64(node.FixedCost)
		}
		for resource, load := range loads {
			capacity := n.capacity(&node, resource)
			n.Prices += load.stated * float64(node.Price[resource])
			n.peak = max(n.peak, ratio(load.stated, capacity))
			n.limit(load.grown, capacity)
		}
	}
}
