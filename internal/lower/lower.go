// Package lower rewrites a valid problem as an equivalent one that uses fewer features, so
// that the methods need to know only the core of the model. No function changes its
// argument: a result shares with it all that did not change.
//
// [Expand] and [Parallelism] spell out what the user abbreviated or left open. Their result
// is what the evaluator judges. [TrimCounts], [Headroom] and [SplitWeights] serve solvers
// alone: a plan for their result is evaluated again on the problem that went in.
package lower

import (
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// Expand gives each counted node an entry of its own, multiplies every rate and load by
// scale, and turns selectivities into rates and loads per rate into loads. Its errors are
// *model.InputError.
func Expand(p *model.Problem, scale float64) (*model.Problem, error) {
	p, err := resolveRates(p, model.Quantity(scale))
	if err != nil {
		return nil, err
	}
	return expandCounts(p), nil
}

// editQueries returns a problem in which edit has changed the queries that need it. edit
// gets a query with lists of its own, whose items still share their maps and lists.
func editQueries(p *model.Problem, needs func(*model.Query) bool, edit func(index int, query *model.Query)) *model.Problem {
	edited := p
	for i := range p.Queries {
		if !needs(&p.Queries[i]) {
			continue
		}
		if edited == p {
			edited = new(*p)
			edited.Queries = slices.Clone(p.Queries)
		}
		query := &edited.Queries[i]
		query.Operators = slices.Clone(query.Operators)
		query.Streams = slices.Clone(query.Streams)
		query.Rules = slices.Clone(query.Rules)
		edit(i, query)
	}
	return edited
}

// anyOperator returns a test of whether some operator of a query passes a test.
func anyOperator(test func(*model.Operator) bool) func(*model.Query) bool {
	return func(query *model.Query) bool {
		for i := range query.Operators {
			if test(&query.Operators[i]) {
				return true
			}
		}
		return false
	}
}

// operatorIndex gives the place of each of a query's operators, by name.
func operatorIndex(query *model.Query) map[string]int {
	index := make(map[string]int, len(query.Operators))
	for i := range query.Operators {
		index[query.Operators[i].Name] = i
	}
	return index
}

// replaceNames returns a list in which each name that has replacements stands as those.
// Nil stays nil.
func replaceNames(names []string, replacements map[string][]string) []string {
	replaced := slices.Clip(names[:0])
	for _, name := range names {
		if several, ok := replacements[name]; ok {
			replaced = append(replaced, several...)
		} else {
			replaced = append(replaced, name)
		}
	}
	return replaced
}

// ForwardGroups partitions a query's operators, by their places, into the sets that
// forward streams join. The operators of a set have equal parallelism.
func ForwardGroups(query *model.Query) (groups [][]int) {
	index := operatorIndex(query)
	neighbours := make([][]int, len(query.Operators))
	for _, stream := range query.Streams {
		if from, to := index[stream.From], index[stream.To]; stream.Partitioning == model.Forward {
			neighbours[from] = append(neighbours[from], to)
			neighbours[to] = append(neighbours[to], from)
		}
	}
	seen := make([]bool, len(query.Operators))
	for first := range query.Operators {
		if seen[first] {
			continue
		}
		seen[first] = true
		group := []int{first}
		for i := 0; i < len(group); i++ {
			for _, next := range neighbours[group[i]] {
				if !seen[next] {
					seen[next] = true
					group = append(group, next)
				}
			}
		}
		groups = append(groups, group)
	}
	return groups
}

// faultAt describes a fault at a place in a problem.
func faultAt(p *model.Problem, at pointer.Pointer, format string, args ...any) error {
	return &model.InputError{Position: p.Locate(string(at)), Cause: fmt.Sprintf(format, args...)}
}

// PlanErrorf describes a fault at an entry of one of a plan's maps, such as its placement.
func PlanErrorf(plan *model.Plan, field, key, format string, args ...any) error {
	err := &model.InputError{Cause: fmt.Sprintf(format, args...)}
	if plan.Source != nil {
		err.Position = plan.Source.Locate(string(pointer.Root.Key(field).Key(key)))
	}
	return err
}
