package main

import (
	"fmt"
	"strconv"
	"time"
)

func runScale(b *bench, s *section) error {
	s.textf("`berth generate edge --operators N`, then `berth place` with no flags. Wall time and memory include reading " +
		"the problem and writing the plan. The planted placement is the one that the generator cuts the limits to fit; " +
		"it is drawn without regard to cost. " +
		"The default effort is the same from 250 to 29,000 operators, so 10,000 get more work for each than 100,000.")
	var rows [][]string
	results := map[string]outcome{}
	for _, c := range []struct {
		operators int
		syntax    string
	}{{10_000, "json"}, {100_000, "json"}, {100_000, "yaml"}, {1_000_000, "json"}} {
		name := fmt.Sprint(c.operators, ".", c.syntax)
		if !b.wants(name) {
			continue
		}
		problem, planted := b.scratch(name), b.scratch("planted.json")
		if _, err := b.berth("generate", "edge", "--operators", strconv.Itoa(c.operators), "-o", problem, "--planted", planted); err != nil {
			return err
		}
		plan, used, err := b.plan("place", problem)
		if err != nil {
			return err
		}
		reference, _, err := b.plan("check", problem, "--plan", planted)
		if err != nil {
			return err
		}
		results[name] = used
		rows = append(rows, []string{
			amount(float64(c.operators)), c.syntax, costOf(plan), costOf(reference),
			fmt.Sprintf("%.2f s", plan.Seconds), seconds(used.wall), mebibytes(used.peakBytes),
		})
	}
	s.table("Operators | File | Cost | Planted cost | Solving | Wall time | Peak memory", rows)

	within := func(name, what string, limit time.Duration, gibibytes int64) {
		if used, ok := results[name]; ok {
			s.target(fmt.Sprintf("a feasible plan for %s within %.0f s and %d GiB", what, limit.Seconds(), gibibytes),
				seconds(used.wall)+" and "+mebibytes(used.peakBytes), used.exit == 0 && used.wall <= limit && used.peakBytes <= gibibytes<<30)
		}
	}
	within("100000.json", "100,000 operators", 10*time.Second, 1)
	within("100000.yaml", "the same in YAML", 10*time.Second, 1)
	within("1000000.json", "1,000,000 operators", time.Minute, 4)
	if small, large := results["10000.json"].wall, results["100000.json"].wall; small > 0 && large > 0 {
		share := small.Seconds() / large.Seconds()
		s.target("10,000 operators in about a tenth of the time of 100,000 (0.05 to 0.2)", fmt.Sprintf("%.2f of it", share), share >= 0.05 && share <= 0.2)
	}
	return nil
}
