package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

func runScale(b *bench, s *section) error {
	s.textf("`berth generate edge --operators N`, then `berth place` with no flags. The planted placement is the one that the " +
		"generator cuts the limits to fit; it is drawn without regard to cost. The plot adds runs with `--time` of a tenth and a " +
		"third of that solve's.")
	var rows [][]string
	var curves []curve
	results := map[string]outcome{}
	for _, operators := range []int{10_000, 100_000, 1_000_000} {
		var nodes int
		var planted float64
		for _, syntax := range []string{"json", "yaml"} {
			name := fmt.Sprint(operators, ".", syntax)
			if !b.wants(name) {
				continue
			}
			problem, plantedPath := b.scratch("problem."+syntax), b.scratch("planted.json")
			if _, err := b.berth("generate", "edge", "--operators", strconv.Itoa(operators), "-o", problem, "--planted", plantedPath); err != nil {
				return err
			}
			plan, used, err := b.plan("place", problem)
			if err != nil {
				return err
			}
			plan.Placement = nil // so that it does not count in a later child's peak memory
			if nodes == 0 {
				if nodes, planted, err = describePlanted(b, problem, plantedPath); err != nil {
					return err
				}
				c, err := shorterRuns(b, problem, plan.Seconds, planted)
				if err != nil {
					return err
				}
				c.name = amount(float64(operators))
				c.add(used.wall, plan.Cost/planted)
				curves = append(curves, c)
			}
			results[name] = used
			rows = append(rows, []string{
				amount(float64(operators)), amount(float64(nodes)), syntax, costOf(plan), amount(planted),
				fmt.Sprintf("%.2f s", plan.Seconds), seconds(used.wall), mebibytes(used.peakBytes),
			})
		}
	}
	s.table("Operators | Nodes | File | Cost | Planted cost | Solving | Wall time | Peak memory", rows)
	judgeScale(s, results)
	return b.plot(s, costPlot{file: "plots/scale.png", measure: "Cost over the planted one", curves: curves})
}

// describePlanted returns a problem's number of nodes, and the cost of a plan for it.
func describePlanted(b *bench, problem, planted string) (nodes int, cost float64, err error) {
	used, err := b.berth("check", problem, "--json")
	if err != nil {
		return 0, 0, err
	}
	var size struct{ Nodes int }
	if err := json.Unmarshal(used.stdout, &size); err != nil {
		return 0, 0, err
	}
	plan, _, err := b.plan("check", problem, "--plan", planted)
	if err != nil {
		return 0, 0, err
	}
	return size.Nodes, plan.Cost, nil
}

// shorterRuns gives the cost, over a reference, in a tenth and a third of some seconds.
func shorterRuns(b *bench, problem string, solving, reference float64) (c curve, err error) {
	for _, divisor := range []float64{10, 3} {
		cost, used, err := placeInTime(b, problem, fmt.Sprintf("%.3fs", solving/divisor))
		if err != nil {
			return c, err
		}
		c.add(used.wall, cost/reference)
	}
	return c, nil
}

// judgeScale states the targets, given the runs by their problem's size and syntax.
func judgeScale(s *section, results map[string]outcome) {
	within := func(name, what string, limit time.Duration, gibibytes int64) {
		if used, ok := results[name]; ok {
			s.target(fmt.Sprintf("a feasible plan for %s within %.0f s and %d GiB", what, limit.Seconds(), gibibytes),
				seconds(used.wall)+" and "+mebibytes(used.peakBytes), used.exit == 0 && used.wall <= limit && used.peakBytes <= gibibytes<<30)
		}
	}
	within("100000.json", "100,000 operators", 10*time.Second, 1)
	within("100000.yaml", "the same in YAML", 10*time.Second, 1)
	within("1000000.json", "1,000,000 operators", time.Minute, 4)
	within("1000000.yaml", "the same in YAML", time.Minute, 4)
	if small, large := results["10000.json"].wall, results["100000.json"].wall; small > 0 && large > 0 {
		share := small.Seconds() / large.Seconds()
		s.target("10,000 operators in about a tenth of the time of 100,000 (0.05 to 0.2)", fmt.Sprintf("%.2f of it", share), share >= 0.05 && share <= 0.2)
	}
}
