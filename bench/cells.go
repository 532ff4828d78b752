package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

// cellOrders is how many orders each market is cleared in.
const cellOrders = 5

func runCells(b *bench, s *section) error {
	s.textf("`berth market FILE --cells each --seed N`, for N from 0 to %d. Figures are means, but for memory, which is the greatest. "+
		"Times are of the whole process, and include the bound. `edge-200` is `berth generate edge --queries 200 --valued 1`. "+
		"In `any-node-20000`, each of 20,000 tenants has a chain of one to three operators that may use any of 1,000 nodes in three sites, "+
		"and together they want about twice the cluster's CPU and memory. No run has a deficit, and nobody pays over its value.", cellOrders-1)
	var rows [][]string
	for _, market := range []struct {
		name string
		path func() (string, error)
	}{
		{"pipelines-300", func() (string, error) { return b.data("edge", "pipelines-300.json"), nil }},
		{"edge-200", func() (string, error) { return b.problem("generate", "edge", "--queries", "200", "--valued", "1") }},
		{"tenants-200", func() (string, error) { return b.data("clusters", "tenants-200.json"), nil }},
		{"any-node-20000", func() (string, error) {
			path := b.scratch("any-node.json")
			return path, format.WriteFile(path, func(w io.Writer) error { return format.WriteProblem(w, anyNodeMarket(20_000, 1000), format.JSON) })
		}},
	} {
		if !b.wants(market.name) {
			continue
		}
		path, err := market.path()
		if err != nil {
			return err
		}
		row, err := clearInTurn(b, path)
		if err != nil {
			return fmt.Errorf("%s: %w", market.name, err)
		}
		rows = append(rows, append([]string{market.name}, row...))
	}
	s.table("Market | Welfare | Bound | Share | Worst order | Regret over welfare | Wall time | CPU time | Memory", rows)
	return nil
}

// clearInTurn returns the figures of one market over the orders.
func clearInTurn(b *bench, path string) ([]string, error) {
	var welfare, bound, regret float64
	var total outcome
	worst := 1.0
	for seed := range cellOrders {
		plan, used, err := b.plan("market", path, "--cells", "each", "--seed", strconv.Itoa(seed))
		if err != nil {
			return nil, err
		}
		if plan.Cells.Share == nil || *plan.Surplus < 0 {
			return nil, errors.New("the market has no bound, or a deficit")
		}
		for tenant, a := range plan.Tenants {
			if a.Payment > a.Value {
				return nil, fmt.Errorf("%s pays over its value", tenant)
			}
		}
		welfare += plan.Welfare / cellOrders
		bound += *plan.Cells.WelfareBound / cellOrders
		regret += plan.Cells.Regret / cellOrders
		worst = min(worst, *plan.Cells.Share)
		total.wall += used.wall / time.Duration(cellOrders)
		total.cpu += used.cpu / time.Duration(cellOrders)
		total.peakBytes = max(total.peakBytes, used.peakBytes)
	}
	return []string{amount(welfare), amount(bound), percent(welfare / bound), percent(worst), finePercent(regret / welfare),
		seconds(total.wall), seconds(total.cpu), mebibytes(total.peakBytes)}, nil
}

// anyNodeMarket returns tenants that may all use every node, and want about twice the CPU and memory that there is.
func anyNodeMarket(tenants, nodes int) *model.Problem {
	const meanCPU, meanMemory = 3.75, 7.5 // of a tenant
	random := rand.New(rand.NewPCG(1, 0))
	draw := func(amounts ...model.Quantity) model.Quantity { return amounts[random.IntN(len(amounts))] }
	p := &model.Problem{Network: &model.Network{WithinSite: &model.Hop{Cost: 0.002}, Default: &model.Hop{Cost: 0.02}}}
	room := func(mean float64) model.Quantity {
		return model.Quantity(int(mean * float64(tenants) / float64(2*nodes)))
	}
	for i := range nodes {
		p.Nodes = append(p.Nodes, model.Node{
			Name: fmt.Sprint("n", i), Site: fmt.Sprint("site", i%3), Capacity: map[string]model.Quantity{"cpu": room(meanCPU), "memory": room(meanMemory)},
		})
	}
	for i := range tenants {
		q := model.Query{Name: fmt.Sprint("t", i), Value: new(model.Quantity(20 + random.IntN(380)))}
		for j := range 1 + random.IntN(3) {
			name := fmt.Sprint("o", j)
			q.Operators = append(q.Operators, model.Operator{Name: name, Demand: map[string]model.Figure{"cpu": {Value: draw(0.5, 1, 2, 4)}, "memory": {Value: draw(1, 2, 4, 8)}}})
			if j > 0 {
				q.Streams = append(q.Streams, model.Stream{From: q.Operators[j-1].Name, To: name, Rate: draw(10, 50, 200, 1000)})
			}
		}
		p.Queries = append(p.Queries, q)
	}
	return p
}
