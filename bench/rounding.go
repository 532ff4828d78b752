package main

import "github.com/berth-placement/berth/model"

func runRounding(b *bench, s *section) error {
	s.textf("`berth place trees/nodes-100.json --solver rounding --relaxation NAME`:")
	var rows [][]string
	for _, name := range []model.Relaxation{model.ChangRelaxation, model.QuadraticRelaxation, model.TreeRelaxation} {
		if !b.wants(string(name)) {
			continue
		}
		plan, used, err := b.plan("place", b.data("trees", "nodes-100.json"), "--solver", "rounding", "--relaxation", string(name))
		if err != nil {
			return err
		}
		if err := needUsable(plan); err != nil {
			return err
		}
		bound := "none"
		if plan.Bound != nil {
			bound = amount(*plan.Bound)
		}
		rows = append(rows, []string{string(name), amount(plan.Cost), bound, seconds(used.wall), seconds(used.cpu), mebibytes(used.peakBytes)})
	}
	s.table("Relaxation | Cost | Bound | Wall time | CPU time | Peak memory", rows)
	return nil
}
