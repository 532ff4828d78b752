package generate

import (
	"fmt"
	"slices"

	"github.com/berth-placement/berth/model"
)

// The shape of a community. The paper gives the class size, the length of a
// query and the ratio of servers to tenants; the other figures are ours.
const (
	maxCommunityTenants = 200_000
	classTenants        = 10
	classServers        = 5
	classOperators      = 8
	longestQuery        = 5
	longerQuery         = 0.4  // the chance of one more operator
	foreignOperator     = 0.05 // that a query's operator is a neighbouring class's
	foreignServer       = 0.06 // that a neighbouring class's server can run an operator too
	operatorWorth       = 50   // the most that an operator adds to a value or a utility
)

// communities is a binary hierarchy of similarity classes: class c is the
// parent of 2c+1 and 2c+2.
type communities struct {
	random
	// servers lists, by class and kind of operator, the servers that can run it.
	servers [][classOperators][]string
}

// Communities returns a market like those on which M-DPOP was measured
// (Faltings, Parkes, Petcu and Shneidman, "Optimizing Streaming Applications with
// Self-Interested Users using M-DPOP", section 5.2). Each tenant has one query,
// mostly of its own class's operators, and a random utility for each
// combination of their servers. Equal operators on one server are shared.
func Communities(tenants int, seed uint64) (*model.Problem, error) {
	if err := checkRange("the number of tenants", tenants, 1, maxCommunityTenants); err != nil {
		return nil, err
	}
	classes := max(1, (tenants+classTenants/2)/classTenants)
	c := communities{newRandom(seed), make([][classOperators][]string, classes)}
	problem := &model.Problem{Version: model.Version}
	server := func(class, i int) string { return fmt.Sprintf("s%d-%d", class, i) }
	for class := range classes {
		for i := range classServers {
			capacity := map[string]model.Quantity{model.OperatorsResource: model.Quantity(c.between(1, 3))}
			problem.Nodes = append(problem.Nodes, model.Node{Name: server(class, i), Capacity: capacity})
		}
		for kind := range classOperators {
			able := &c.servers[class][kind]
			for _, i := range c.Perm(classServers)[:c.between(2, 3)] {
				*able = append(*able, server(class, i))
			}
			if other := c.nearbyClass(class, foreignServer); other != class {
				*able = append(*able, server(other, c.IntN(classServers)))
			}
		}
	}
	for tenant := range tenants {
		problem.Queries = append(problem.Queries, c.query(fmt.Sprint("a", tenant), tenant%classes))
	}
	return problem, nil
}

// nearbyClass returns, with some chance, a class next to this one, and else this one.
func (c communities) nearbyClass(class int, chance float64) int {
	if len(c.servers) == 1 || c.Float64() >= chance {
		return class
	}
	near := slices.DeleteFunc([]int{(class - 1) / 2, 2*class + 1, 2*class + 2}, func(other int) bool {
		return other == class || other >= len(c.servers)
	})
	return near[c.IntN(len(near))]
}

func (c communities) query(name string, class int) model.Query {
	length := 1
	for length < longestQuery && c.Float64() < longerQuery {
		length++
	}
	query := model.Query{Name: name, Value: new(model.Quantity(c.between(10, operatorWorth*length)))}
	rule := model.Rule{Table: []model.Row{{}}}
	for i, kind := range c.Perm(classOperators)[:length] {
		from := c.nearbyClass(class, foreignOperator)
		operator := model.Operator{Name: fmt.Sprint("g", i), Share: fmt.Sprintf("k%d-%d", from, kind)}
		able := c.servers[from][kind]
		for _, j := range c.Perm(len(able))[:min(c.between(2, 3), len(able))] {
			operator.Nodes = append(operator.Nodes, able[j])
		}
		var rows []model.Row
		for _, row := range rule.Table {
			for _, node := range operator.Nodes {
				rows = append(rows, model.Row{At: append(slices.Clip(row.At), model.Location(node))})
			}
		}
		query.Operators = append(query.Operators, operator)
		rule.Over, rule.Table = append(rule.Over, operator.Name), rows
	}
	for i := range rule.Table {
		rule.Table[i].Utility = model.Quantity(c.between(0, operatorWorth*length))
	}
	query.Rules = []model.Rule{rule}
	return query
}
