package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/testenv/browser"
	"github.com/berth-placement/berth/model"
)

func runReport(b *bench, s *section) error {
	s.textf("`berth report` on a plan for `berth generate edge --operators N`, opened from disk in Debian's headless " +
		"`chromium`. Opening runs from the navigation to the first frame after the page is built.")
	tab, stop := browser.Start(b.ctx, "chromium")
	defer stop()
	var rows [][]string
	for _, operators := range []int{10_000, 100_000} {
		problem, err := b.problem("generate", "edge", "--operators", fmt.Sprint(operators))
		if err != nil {
			return err
		}
		plan, page := b.scratch("plan.json"), b.scratch("report.html")
		if _, err := b.berth("place", problem, "--effort", "100", "-o", plan); err != nil {
			return err
		}
		written, err := b.berth("report", problem, "--plan", plan, "-o", page)
		if err != nil {
			return err
		}
		file, err := os.Stat(page)
		if err != nil {
			return err
		}
		if err := chromedp.Do(tab, chromedp.Navigate("file://"+page)); err != nil {
			return err
		}
		const painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
		millis, err := chromedp.Run(tab, chromedp.Evaluate[float64](painted, chromedp.EvalAwaitPromise))
		if err != nil {
			return err
		}
		opened := time.Duration(millis * float64(time.Millisecond))
		rows = append(rows, []string{amount(float64(operators)), seconds(written.wall), mebibytes(file.Size()), seconds(opened)})
	}
	s.table("Operators | Writing | Size | Opening", rows)
	return measureGrowthOfViews(b, s)
}

// measureGrowthOfViews times the commands that read a plan, at one size and at ten times that.
func measureGrowthOfViews(b *bench, s *section) error {
	s.textf("CPU time at two sizes, for a plan that deals the replicas out over the nodes in turn. A node has room for 250 replicas, and gets 200.")
	var rows [][]string
	for _, c := range []struct {
		name                 string
		queries, parallelism int
		sites, spread        bool
	}{
		{name: "A shuffle of parallelism 10,000 and 100,000, in four sites", queries: 1, parallelism: 10_000, sites: true},
		{name: "The same, with no sites", queries: 1, parallelism: 10_000},
		{name: "1,000 and 10,000 queries, each spread over four sites", queries: 1000, parallelism: 4, sites: true, spread: true},
	} {
		cells := map[string][]string{}
		commands := []string{"report", "explain", "export dot"}
		for range 2 {
			problem, plan := b.scratch("problem.json"), b.scratch("plan.json")
			if err := writeShuffles(problem, plan, c.queries, c.parallelism, c.sites, c.spread); err != nil {
				return err
			}
			for _, command := range commands {
				used, err := b.berth(append(strings.Fields(command), problem, "--plan", plan)...)
				if err != nil {
					return err
				}
				cells[command] = append(cells[command], seconds(used.cpu))
			}
			if c.spread {
				c.queries *= 10
			} else {
				c.parallelism *= 10
			}
		}
		row := []string{c.name}
		for _, command := range commands {
			row = append(row, strings.Join(cells[command], " and "))
		}
		rows = append(rows, row)
	}
	s.table("Problem | `report` | `explain` | `export dot`", rows)
	return nil
}

// writeShuffles writes a problem in which each query is one shuffle, and a plan for it.
func writeShuffles(problemPath, planPath string, queries, parallelism int, sites, spread bool) error {
	const perNode, room, siteCount = 200, 250, 4
	problem, plan := &model.Problem{}, &model.Plan{Placement: map[string]string{}}
	for i := range 2 * queries * parallelism / perNode {
		node := model.Node{Name: fmt.Sprint("n", i), Capacity: map[string]model.Quantity{model.OperatorsResource: room}}
		if sites {
			node.Site = fmt.Sprint("site", i%siteCount)
		}
		problem.Nodes = append(problem.Nodes, node)
	}
	for q := range queries {
		query := model.Query{
			Name:      fmt.Sprint("q", q),
			Operators: []model.Operator{{Name: "map", Parallelism: parallelism}, {Name: "reduce", Parallelism: parallelism}},
			Streams:   []model.Stream{{From: "map", To: "reduce", Rate: 1000}},
		}
		if spread {
			query.Rules = []model.Rule{{Spread: []string{"map"}, By: "site"}}
		}
		for i := range 2 * parallelism {
			plan.Placement[query.ReplicaName(&query.Operators[i/parallelism], i%parallelism)] = problem.Nodes[len(plan.Placement)%len(problem.Nodes)].Name
		}
		problem.Queries = append(problem.Queries, query)
	}
	return cmp.Or(
		format.WriteFile(problemPath, func(w io.Writer) error { return format.WriteProblem(w, problem, format.JSON) }),
		format.WriteFile(planPath, func(w io.Writer) error { return format.WritePlan(w, plan, format.JSON) }))
}
