package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// nativeSeeds is how many runs a single problem gets; the median counts.
const nativeSeeds = 5

func runTrees(b *bench, s *section) error {
	s.textf("500 operators in one tree. A node holds about 11, and a cut stream costs more than an operator.")
	return placeAgainstBound(b, s, "trees/nodes-100.json", "1s", 38_915, 39_690)
}

func runPipelines(b *bench, s *section) error {
	s.textf("300 pipelines of five operators, each with a value and a latency limit, compete for edge nodes.")
	return placeAgainstBound(b, s, "edge/pipelines-300.json", "2s", 37_879, 38_630)
}

// placeAgainstBound compares plans for one file with a known lower bound.
func placeAgainstBound(b *bench, s *section, file, limit string, bound, goal float64) error {
	s.textf("`berth place %s --time %s --seed N`, against the known lower bound of %s:", file, limit, amount(bound))
	var rows [][]string
	var costs []float64
	for seed := range nativeSeeds {
		plan, used, err := b.plan("place", b.data(file), "--time", limit, "--seed", strconv.Itoa(seed))
		if err != nil {
			return err
		}
		if err := needUsable(plan); err != nil {
			return err
		}
		costs = append(costs, plan.Cost)
		rows = append(rows, []string{
			strconv.Itoa(seed), amount(plan.Cost), percent(plan.Cost/bound - 1), seconds(used.wall), mebibytes(used.peakBytes),
		})
	}
	s.table("Seed | Cost | Over the bound | Wall time | Peak memory", rows)
	slices.Sort(costs)
	median := costs[len(costs)/2]
	s.target("a cost of at most "+amount(goal), "a median of "+amount(median), median <= goal)
	return nil
}

// needUsable is an error for a plan without a feasible placement.
func needUsable(plan *model.Plan) error {
	if plan.Status.Usable() {
		return nil
	}
	return fmt.Errorf("the plan's status is %s", plan.Status)
}
