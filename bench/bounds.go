package main

import (
	"fmt"
	"math"

	"github.com/berth-placement/berth/model"
)

// proved returns a plan's bound and gap; -Inf and +Inf if it has none.
func proved(plan *model.Plan) (bound, gap float64) {
	bound, gap = math.Inf(-1), math.Inf(1)
	if plan.Bound != nil {
		bound = *plan.Bound
	}
	if plan.Gap != nil {
		gap = *plan.Gap
	}
	return bound, gap
}

func runBounds(b *bench, s *section) error {
	s.textf("`berth place --time T`, with the default solver. The gap is the one that the plan states.")
	var rows [][]string
	for _, c := range []struct {
		name     string
		generate []string // nil for a file
		limit    string
	}{
		{"trees/nodes-100.json", nil, "2s"},
		{"trees/nodes-100.json", nil, "20s"},
		{"edge/pipelines-300.json", nil, "5s"},
		{"generate edge --operators 10000", []string{"generate", "edge", "--operators", "10000"}, "10s"},
	} {
		if !b.wants(c.name) {
			continue
		}
		problem, err := b.fileOrProblem(c.name, c.generate)
		if err != nil {
			return err
		}
		plan, used, err := b.plan("place", problem, "--time", c.limit)
		if err != nil {
			return err
		}
		bound, gap := proved(plan)
		rows = append(rows, []string{"`" + c.name + "`", c.limit, costOf(plan), amount(bound), percent(gap), mebibytes(used.peakBytes)})
	}
	s.table("Problem | Time | Cost | Bound | Gap | Peak memory", rows)
	return runKnownBounds(b, s)
}

// runKnownBounds holds the bounds against the best known costs of public sets, and fails on a false one.
func runKnownBounds(b *bench, s *section) error {
	s.textf("How far the bound of `berth place --time 0.5s` (0.05s on QAPLIB) lies below the best known cost.")
	var rows [][]string
	for _, set := range []struct{ kind, limit string }{{"gap", "0.5s"}, {"gqap", "0.5s"}, {"qaplib", "0.05s"}} {
		instances, err := readKnown(b, set.kind)
		if err != nil {
			return err
		}
		sum, worst := 0.0, 0.0
		for _, k := range instances {
			problem, err := b.problem("import", set.kind, b.data(set.kind, k.file))
			if err != nil {
				return err
			}
			plan, _, err := b.plan("place", problem, "--time", set.limit)
			if err != nil {
				return err
			}
			// berth withholds a bound that its own plan refutes, so a missing one is a failure too.
			bound, _ := proved(plan)
			if bound > k.best || math.IsInf(bound, -1) {
				return fmt.Errorf("%s: the bound is %v, and the best known cost %v", k.file, bound, k.best)
			}
			short := (k.best - bound) / max(1, k.best)
			sum, worst = sum+short, max(worst, short)
		}
		if len(instances) > 0 {
			rows = append(rows, []string{set.kind, fmt.Sprint(len(instances)), percent(sum / float64(len(instances))), percent(worst)})
		}
	}
	s.table("Set | Instances | Mean | Worst", rows)
	return nil
}

func runExact(b *bench, s *section) error {
	s.textf("`berth place --solver NAME --time 60s`. The solver `highs` runs HiGHS on the MILP that `berth export` writes.")
	var rows [][]string
	for _, c := range [][2]string{
		{"trees/nodes-20.json", "exact"}, {"trees/nodes-20.json", "highs"}, {"trees/nodes-50.json", "exact"},
		{"market/tenants-400.json", "exact"}, {"market/tenants-400.json", "highs"},
	} {
		if !b.wants(c[0] + " " + c[1]) {
			continue
		}
		plan, used, err := b.plan("place", b.data(c[0]), "--solver", c[1], "--time", "60s")
		if err != nil {
			return err
		}
		bound, _ := proved(plan)
		rows = append(rows, []string{"`" + c[0] + "`", c[1], string(plan.Status), costOf(plan), amount(bound), seconds(used.wall)})
	}
	s.table("Problem | Solver | Status | Cost | Bound | Wall time", rows)
	return nil
}
