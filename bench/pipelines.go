package main

import (
	"slices"
	"time"
)

func runPipelines(b *bench, s *section) error {
	const seeds = 5
	s.textf("In `edge/pipelines-300.json`, 300 pipelines of five operators, each with a value and a latency limit, compete for "+
		"edge nodes. berth's figures are the medians of `berth place --time T` with seeds 0 to %d. HiGHS and SCIP solve the "+
		"program that `berth export mps` writes.", seeds-1)
	problem := b.data("edge", "pipelines-300.json")
	var rows [][]string
	var costs []float64
	var walls []time.Duration
	curves := []curve{{name: "berth"}}
	for _, limit := range []string{"100ms", "500ms", "1950ms"} {
		var err error
		if costs, walls, err = b.placeBySeed(seeds, problem, "--time", limit); err != nil {
			return err
		}
		curves[0].add(median(walls), median(costs))
		rows = append(rows, []string{"berth", limit, timedCost(median(costs), median(walls))})
	}
	for _, peer := range []milpPeer{highs, scip} {
		c := curve{name: peer.name}
		for _, limit := range []string{"10s", "60s"} {
			cost, used, err := peer.place(b, problem, limit)
			if err != nil {
				return err
			}
			c.add(used.wall, cost)
			rows = append(rows, []string{peer.name, limit, timedCost(cost, used.wall)})
		}
		curves = append(curves, c)
	}
	s.table("Solver | Limit | Cost and wall time", rows)
	s.textf("In its longest runs, berth's cost is from %s to %s over the seeds.", amount(slices.Min(costs)), amount(slices.Max(costs)))
	return b.plot(s, costPlot{file: "plots/pipelines.png", measure: "Cost", curves: curves})
}
