package main

import (
	"encoding/json"
	"fmt"
	"strconv"
)

func runScale(b *bench, s *section) error {
	s.textf("`berth generate edge --operators N`, then `berth place` with no flags. The planted placement is the one that the " +
		"generator cuts the limits to fit; it is drawn without regard to cost. The plot adds runs with `--time` of a tenth and a " +
		"third of that solve's.")
	var rows [][]string
	var curves []curve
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
			rows = append(rows, []string{
				amount(float64(operators)), amount(float64(nodes)), syntax, costOf(plan), amount(planted),
				fmt.Sprintf("%.2f s", plan.Seconds), seconds(used.wall), mebibytes(used.peakBytes),
			})
		}
	}
	s.table("Operators | Nodes | File | Cost | Planted cost | Solving | Wall time | Peak memory", rows)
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
