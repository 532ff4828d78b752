package solve_test

import (
	"math"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestAFalseProofIsWithdrawn(t *testing.T) {
	in := testkit.Plain(1).Instance(t)
	best, cost := testkit.BruteForce(in)
	for _, bound := range []float64{cost * 1.001, math.Inf(1)} {
		_, run := solve.Start(t.Context(), in, model.Options{})
		run.Offer(best)
		run.Raise(bound)
		plan := run.Plan()
		if run.Result().Fault == nil || run.Settled() || plan.Status != model.Feasible || plan.Bound != nil || plan.Gap != nil ||
			len(plan.Notes) != 1 || !strings.HasPrefix(plan.Notes[0], solve.InternalError) {
			t.Errorf("a bound of %v for a cost of %v gave %+v", bound, cost, plan)
		}
		run.Stop()
	}
}

func TestTinyAmountsAreNoProof(t *testing.T) {
	in := testkit.Case{Problem: &model.Problem{
		Nodes:   []model.Node{{Name: "a", FixedCost: 3e-13}, {Name: "b", FixedCost: 2e-13}},
		Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "x"}}}},
	}}.Instance(t)
	_, run := solve.Start(t.Context(), in, model.Options{})
	defer run.Stop()
	run.Raise(2e-13)
	for node, want := range []model.Status{model.Feasible, model.Optimal} {
		run.Offer(instance.Assignment{int32(node)})
		if got := run.Plan().Status; got != want || run.Settled() != (want == model.Optimal) {
			t.Errorf("on node %d: got %v, settled %v; want %v", node, got, run.Settled(), want)
		}
	}
}
