package explain_test

import (
	"testing"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// query is a question with all that it is about.
type query struct {
	berth.Question
	Problem *model.Problem
	Options model.Options
}

func TestPaymentsAreLeftOutOnceTheyAreStale(t *testing.T) {
	worth := func(index int, value model.Quantity) func(*query) {
		return func(q *query) { q.Problem.Queries[index].Value = &value }
	}
	for want, change := range map[string]func(*query){
		"":                                    func(q *query) { q.Options.From = nil },
		"the plan breaks a limit":             func(q *query) { q.Plan.Placement["low/x"] = "n" },
		"the plan costs 17, not 8 as it says": func(q *query) { delete(q.Plan.Placement, "high/x") },
		"the plan costs 9, not 8 as it says":  worth(2, 6),
		"the plan's welfare is 18, not 15 as it says": worth(0, 12),
		"the plan is worth 10 to high, not 9 as it says": func(q *query) {
			worth(0, 10)(q)
			worth(1, 8)(q)
		},
		"the plan has no account for the tenant new":        func(q *query) { q.Problem.Queries[2].Tenant = "new" },
		"the plan has an account for a tenant that is gone": func(q *query) { q.Problem.Queries[2].Tenant = "high" },
		"the plan's moves do not lead to its placement":     func(q *query) { q.Plan.Moves[0].To = "old" },
	} {
		bid := func(name string, value model.Quantity) model.Query {
			return model.Query{Name: name, Value: &value, Operators: []model.Operator{{Name: "x", MoveCost: 2}}}
		}
		q := query{
			Problem: &model.Problem{
				Nodes: []model.Node{
					{Name: "n", Capacity: map[string]model.Quantity{model.OperatorsResource: 2}, FixedCost: 1},
					{Name: "old", FixedCost: 100},
				},
				Queries: []model.Query{bid("high", 9), bid("peer", 9), bid("low", 5)},
			},
			Options: model.Options{From: &model.Plan{Placement: map[string]string{"peer/x": "old"}}, Effort: 1, Threads: 1},
		}
		var err error
		if q.Plan, err = berth.Market(t.Context(), q.Problem, q.Options); err != nil {
			t.Fatal(err)
		}
		change(&q)
		answer, err := berth.Explain(t.Context(), q.Problem, q.Question, q.Options)
		if err != nil {
			t.Fatal(err)
		}
		if answer.StalePayments != want || (answer.Payments == nil) != (want != "") {
			t.Errorf("payments %v are stale as %q, want %q", answer.Payments, answer.StalePayments, want)
		}
	}
}

func TestAMarketsOwnPlanIsNotStale(t *testing.T) {
	cleared := 0
	for seed := range 150 {
		c := testkit.Tiny(seed)
		for i := range c.Problem.Queries {
			query := &c.Problem.Queries[i]
			query.Value = new(model.Quantity(100+i) / 3)
			for s := range query.Streams {
				query.Streams[s].Rate /= 7 // so that terms are rounded
			}
		}
		c.MaxMoves = nil
		plan, err := berth.Market(t.Context(), c.Problem, model.Options{From: c.From, Effort: 1, Threads: 1, Market: model.MarketOptions{Cells: 1 + seed%2}})
		if err != nil {
			continue // a market does not take every problem
		}
		cleared++
		if x, err := explain.Examine(c.Problem, plan, model.Options{}); err != nil || x.Stale() != "" {
			t.Fatalf("seed %d: %+v, %v", seed, x, err)
		}
	}
	if cleared < 75 {
		t.Errorf("only %d markets cleared", cleared)
	}
}
