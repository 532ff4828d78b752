package testkit

import (
	"maps"
	"math"
	"slices"

	"github.com/expr-lang/expr"

	"github.com/berth-placement/berth/model"
)

// find takes a name within a query, or "query/operator" if within is nil.
func (n *naive) find(within *model.Query, name string) (*model.Query, *model.Operator) {
	if within != nil {
		name = within.Name + "/" + name
	}
	for _, q := range n.Problem.Queries {
		for _, op := range q.Operators {
			if q.Name+"/"+op.Name == name {
				return &q, &op
			}
		}
	}
	panic("testkit: no operator " + name)
}

func (n *naive) enforce(rule model.Rule, holds bool) {
	if rule.Penalty == nil {
		n.require(holds)
	} else if !holds {
		n.Penalties += float64(*rule.Penalty)
	}
}

func (n *naive) groupRule(within *model.Query, rule model.Rule) {
	group := func(node *model.Node) string {
		if rule.By == "" {
			return node.Name
		}
		value, _ := node.Label(rule.By)
		return value
	}
	counts, total := map[string]int{}, 0
	for _, name := range slices.Concat(rule.Apart, rule.Together, rule.Spread) {
		q, op := n.find(within, name)
		for _, node := range n.running(q, op) {
			counts[group(node)]++
			total++
		}
		for _, node := range n.Problem.Nodes {
			if allowed(op, &node) {
				counts[group(&node)] += 0
			}
		}
	}
	if total == 0 {
		return
	}
	values := slices.Collect(maps.Values(counts))
	skew := 1
	if rule.MaxSkew != nil {
		skew = *rule.MaxSkew
	}
	switch most := slices.Max(values); {
	case rule.Apart != nil:
		n.enforce(rule, most == 1)
	case rule.Together != nil:
		n.enforce(rule, most == total)
	case rule.SkewPenalty != nil:
		for i, a := range values {
			for _, b := range values[:i] {
				n.Penalties += float64(*rule.SkewPenalty) * float64(max(0, max(a-b, b-a)-skew))
			}
		}
		if rule.Penalty != nil {
			n.enforce(rule, most-slices.Min(values) <= skew)
		}
	default:
		n.enforce(rule, most-slices.Min(values) <= skew)
	}
}

func (n *naive) overRule(q *model.Query, rule model.Rule) {
	var at []model.Location
	for _, name := range rule.Over {
		at = append(at, model.Location(n.placement[q.Name+"/"+name]))
	}
	for _, row := range rule.Table {
		if slices.Equal(row.At, at) {
			n.Utilities += float64(row.Cost - row.Utility)
			return
		}
	}
	switch {
	case slices.Contains(at, model.Dropped):
	case rule.Table != nil:
		n.Utilities -= float64(rule.Otherwise)
	case rule.Must != "":
		n.enforce(rule, n.run("("+rule.Must+") ? 1 : 0", rule.Over, at) == 1)
	case rule.Cost != "":
		n.Utilities += n.run(rule.Cost, rule.Over, at)
	default:
		n.Utilities -= n.run(rule.Utility, rule.Over, at)
	}
}

type view struct {
	Name     string             `expr:"name"`
	Site     string             `expr:"site"`
	Labels   map[string]string  `expr:"labels"`
	Capacity map[string]float64 `expr:"capacity"`
}

func (n *naive) run(source model.Expression, names []string, at []model.Location) float64 {
	views := map[string]view{}
	between := func(a, b view) trip { return n.trip(n.node(a.Name), n.node(b.Name)) }
	env := map[string]any{
		"op":        views,
		"cost":      func(a, b view) float64 { return between(a, b).cost },
		"latency":   func(a, b view) float64 { return between(a, b).latency },
		"bandwidth": func(a, b view) float64 { return n.bandwidth(between(a, b)) },
		"hops": func(a, b view) float64 {
			if a.Name == b.Name {
				return 0
			}
			t := between(a, b)
			if math.IsInf(t.cost, 1) {
				return t.cost
			}
			return float64(max(1, len(t.sites)-1))
		},
	}
	for i, name := range names {
		node := n.node(string(at[i]))
		views[name] = view{node.Name, node.SiteName(), node.Labels, map[string]float64{"cpu": n.capacity(node, "cpu")}}
		env[name] = views[name]
	}
	result, err := expr.Eval("float("+string(source)+")", env)
	if err != nil {
		panic(err)
	}
	return result.(float64)
}

func (n *naive) bandwidth(t trip) float64 {
	if math.IsInf(t.cost, 1) {
		return 0
	}
	least := math.Inf(1)
	for i := 1; i < len(t.sites); i++ {
		if link := n.link(t.sites[i-1], t.sites[i]); link.Bandwidth != nil {
			least = min(least, float64(*link.Bandwidth))
		}
	}
	return least
}
