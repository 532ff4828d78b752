package berth_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// clicks is a source at the edge whose filter either stays beside it or, being too
// large, follows the sink to the cloud.
func clicks() *model.Problem {
	return &model.Problem{
		Nodes: []model.Node{
			{Name: "edge", Capacity: map[string]model.Quantity{"cpu": 2}},
			{Name: "cloud", Capacity: map[string]model.Quantity{"cpu": 64}},
		},
		Queries: []model.Query{{
			Name: "clicks",
			Operators: []model.Operator{
				{Name: "read", Pin: "edge"},
				{Name: "filter", Demand: map[string]model.Figure{"cpu": {Value: 1}}},
				{Name: "store", Pin: "cloud"},
			},
			Streams: []model.Stream{{From: "read", To: "filter", Rate: 100}, {From: "filter", To: "store", Rate: 5}},
		}},
	}
}

func ExampleLoad() {
	problem, err := berth.Load("examples/multi-zone.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := berth.Place(context.Background(), problem, model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Status.Usable())
	// Output: true
}

func ExampleRead() {
	_, err := berth.Read("request", strings.NewReader("nodes:\n  - {name: a, capcity: {cpu: 4}}"))
	fmt.Println(err)
	// Output: request:2: unknown field "capcity" in a node; did you mean "capacity"?
}

// A problem and its plan can be kept anywhere, and checked later.
func ExampleWritePlan() {
	plan, err := berth.Place(context.Background(), clicks(), model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var problemText, planText bytes.Buffer
	if err := errors.Join(berth.WriteProblem(&problemText, clicks(), berth.YAML), berth.WritePlan(&planText, plan, berth.JSON)); err != nil {
		log.Fatal(err)
	}

	problem, problemErr := berth.Read("problem", &problemText)
	stored, planErr := berth.ReadPlan("plan", &planText)
	if err := errors.Join(problemErr, planErr); err != nil {
		log.Fatal(err)
	}
	checked, err := berth.Check(context.Background(), problem, stored, model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(checked.Status, checked.Cost)
	// Output: feasible 5
}

func ExamplePlace() {
	plan, err := berth.Place(context.Background(), clicks(), model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Placement["clicks/filter"], plan.Cost)
	// Output: edge 5
}

func ExampleCheck() {
	plan := &model.Plan{Placement: map[string]string{"clicks/read": "edge", "clicks/filter": "cloud", "clicks/store": "edge"}}
	checked, err := berth.Check(context.Background(), clicks(), plan, model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(checked.Status, checked.Cost, checked.Violations[0].Subject)
	// Output: violated 105 clicks/store
}

// lastNode is a solver that puts every operator without a pin on the last node.
type lastNode struct{}

func (lastNode) Name() string { return "last-node" }

func (lastNode) Solve(_ context.Context, problem *model.Problem, _ *model.Plan, _ model.Options) (*model.Plan, error) {
	placement := map[string]string{}
	for _, query := range problem.Queries {
		for _, op := range query.Operators {
			node := op.Pin
			if node == "" {
				node = problem.Nodes[len(problem.Nodes)-1].Name
			}
			for i := range op.Replicas() {
				placement[query.ReplicaName(&op, i)] = node
			}
		}
	}
	return &model.Plan{Placement: placement}, nil
}

// A solver of your own runs alone, or in a chain with berth's.
func ExamplePlace_solver() {
	for _, chain := range []string{"last-node", "last-node,search"} {
		plan, err := berth.Place(context.Background(), clicks(), model.Options{Solver: chain, Solvers: []model.Solver{lastNode{}}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(plan.Solver, plan.Cost)
	}
	// Output:
	// last-node 100
	// last-node,search 5
}

// cpuPerRate is an estimator that derives demands from the rates coming in.
type cpuPerRate model.Quantity

func (factor cpuPerRate) Estimate(_ context.Context, problem *model.Problem) error {
	for _, query := range problem.Queries {
		incoming := map[string]model.Quantity{}
		for _, stream := range query.Streams {
			incoming[stream.To] += stream.Rate
		}
		for i, op := range query.Operators {
			query.Operators[i].Demand = map[string]model.Figure{"cpu": {Value: model.Quantity(factor) * incoming[op.Name]}}
		}
	}
	return nil
}

// An estimator fills in figures for whichever solver runs.
func ExamplePlace_estimator() {
	plan, err := berth.Place(context.Background(), clicks(), model.Options{Estimator: cpuPerRate(0.05)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Placement["clicks/filter"], plan.Cost)
	// Output: cloud 100
}
