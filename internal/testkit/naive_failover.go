package testkit

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/model"
)

// NaiveLosses returns the nodes of each loss that a problem must survive, by its name in a plan.
func NaiveLosses(p *model.Problem) map[string][]string {
	losses := map[string][]string{}
	for _, item := range p.Survive {
		for _, node := range uncounted(p).Nodes {
			name := node.Name
			if item.By != "" {
				name, _ = node.Label(item.By)
			}
			if item.By != "" && len(p.Survive) > 1 {
				name = item.By + "=" + name
			}
			losses[name] = append(losses[name], node.Name)
		}
	}
	return losses
}

// NaiveFailover reports whether a placement survives the loss of some nodes by some moves, with
// every rate and load grown by a factor. It does not ask who pays for the nodes. Streams that are
// rescale, local or to their own sender must have no excused replica.
func NaiveFailover(c Case, placement map[string]string, lost []string, moves map[string]string, factor float64) bool {
	c.Problem, c.From = uncounted(c.Problem), nil
	n := &naive{Case: c, placement: maps.Clone(placement), factor: factor, linkLoad: map[[2]string]float64{}, use: map[use]amounts{}}
	for replica, node := range moves {
		n.require(slices.Contains(lost, placement[replica]) && !slices.Contains(lost, node))
		n.placement[replica] = node
	}
	// The replicas that are excused still stand on their lost nodes, whose use is then forgotten.
	for _, q := range c.Problem.Queries {
		for i := range q.Operators {
			op := &q.Operators[i]
			if len(n.running(&q, op)) > 0 {
				n.operator(&q, op)
			}
			var left []string
			for _, node := range c.Problem.Nodes {
				if allowed(op, &node) && !slices.Contains(lost, node.Name) {
					left = append(left, node.Name)
				}
			}
			op.Nodes = append([]string{}, left...)
		}
	}
	maps.DeleteFunc(n.use, func(key use, _ amounts) bool { return slices.Contains(lost, key.node) })
	maps.DeleteFunc(n.placement, func(_, node string) bool { return slices.Contains(lost, node) })
	n.hosting()
	for _, q := range c.Problem.Queries {
		n.streams(&q)
		for _, rule := range q.Rules {
			if rule.Over != nil {
				n.overRule(&q, rule)
			} else {
				n.groupRule(&q, rule)
			}
		}
		for i := range q.Operators {
			for _, replica := range replicaNames(&q, &q.Operators[i]) {
				if placement[replica] != "" && n.placement[replica] == "" {
					n.require(n.barred(&q, &q.Operators[i], replica))
				}
			}
		}
	}
	for _, rule := range c.Problem.Rules {
		n.groupRule(nil, rule)
	}
	for ends, load := range n.linkLoad {
		if link := n.link(ends[0], ends[1]); link.Bandwidth != nil {
			n.limit(factor*load, float64(*link.Bandwidth))
		}
	}
	return !n.broken && !n.overloaded
}

// barred reports whether a replica would break a hard apart on each of its operator's nodes.
func (n *naive) barred(q *model.Query, op *model.Operator, replica string) bool {
	for _, node := range op.Nodes {
		trial := &naive{Case: n.Case, placement: maps.Clone(n.placement)}
		trial.placement[replica] = node
		for _, rule := range q.Rules {
			if rule.Apart != nil {
				trial.groupRule(q, rule)
			}
		}
		for _, rule := range n.Problem.Rules {
			if rule.Apart != nil {
				trial.groupRule(nil, rule)
			}
		}
		if !trial.broken {
			return false
		}
	}
	return true
}
