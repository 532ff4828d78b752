package lower

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Elastic reports whether berth chooses the parallelism of some operator.
func Elastic(p *model.Problem) bool {
	return slices.ContainsFunc(p.Queries, func(query model.Query) bool { return hasElastic(&query) })
}

var hasElastic = anyOperator(func(op *model.Operator) bool { return op.MaxParallelism > 0 })

// Parallelism fixes the parallelism of every operator that has a max_parallelism: at its
// entry in chosen, by "query/operator", or else at its least.
func Parallelism(p *model.Problem, chosen map[string]int) *model.Problem {
	return editQueries(p, hasElastic, func(_ int, query *model.Query) {
		for i := range query.Operators {
			if op := &query.Operators[i]; op.MaxParallelism > 0 {
				op.Parallelism = cmp.Or(chosen[query.Name+"/"+op.Name], op.Parallelism)
				op.MaxParallelism = 0
			}
		}
	})
}

// PlannedParallelism returns the parallelism that a plan gives each operator that has a
// max_parallelism: the one that it states, or else as many replicas as it places.
func PlannedParallelism(p *model.Problem, plan *model.Plan) (planned map[string]int) {
	for _, query := range p.Queries {
		for i := range query.Operators {
			op := &query.Operators[i]
			if op.MaxParallelism == 0 {
				continue
			}
			name := query.Name + "/" + op.Name
			replicas, stated := plan.Parallelism[name]
			if !stated {
				for plan.Placement[name+"#"+strconv.Itoa(replicas)] != "" {
					replicas++
				}
				replicas = max(replicas, op.Replicas())
			}
			if planned == nil {
				planned = map[string]int{}
			}
			planned[name] = replicas
		}
	}
	return planned
}

// CheckParallelism returns a *model.InputError if a plan gives an operator a parallelism
// that the problem does not allow.
func CheckParallelism(p *model.Problem, plan *model.Plan) error {
	chosen := map[string]int{}
	maps.Copy(chosen, plan.Parallelism)
	maps.Copy(chosen, PlannedParallelism(p, plan))
	if len(chosen) == 0 {
		return nil
	}
	operators := map[string]*model.Operator{}
	for _, query := range p.Queries {
		for i := range query.Operators {
			operators[query.Name+"/"+query.Operators[i].Name] = &query.Operators[i]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		op := operators[name]
		if op == nil {
			return PlanErrorf(plan, "parallelism", name, "the plan gives a parallelism to unknown operator %q%s", name, suggest.Hint(name, maps.Keys(operators)))
		}
		if most := max(op.Replicas(), op.MaxParallelism); chosen[name] < op.Replicas() || chosen[name] > most {
			return PlanErrorf(plan, "parallelism", name, "the plan gives %q a parallelism of %d, outside its range of %d to %d", name, chosen[name], op.Replicas(), most)
		}
	}
	for _, query := range p.Queries {
		for _, stream := range query.Streams {
			from, to := query.Name+"/"+stream.From, query.Name+"/"+stream.To
			senders, receivers := cmp.Or(chosen[from], operators[from].Replicas()), cmp.Or(chosen[to], operators[to].Replicas())
			if stream.Partitioning == model.Forward && senders != receivers {
				return PlanErrorf(plan, "parallelism", to, "a forward stream needs equal parallelism, but the plan gives %q %d and %q %d", from, senders, to, receivers)
			}
		}
	}
	return nil
}
