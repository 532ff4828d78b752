package main

import (
	"fmt"
	"time"

	"github.com/berth-placement/berth/model"
)

func runRounding(b *bench, s *section) error {
	s.textf("`berth place trees/nodes-100.json --solver rounding --relaxation NAME`:")
	plans, uses := map[model.Relaxation]*model.Plan{}, map[model.Relaxation]outcome{}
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
		plans[name], uses[name] = plan, used
		rows = append(rows, []string{string(name), amount(plan.Cost), bound, seconds(used.wall), seconds(used.cpu), mebibytes(used.peakBytes)})
	}
	s.table("Relaxation | Cost | Bound | Wall time | CPU time | Peak memory", rows)
	if plan, used := plans[model.ChangRelaxation], uses[model.ChangRelaxation]; plan != nil {
		s.target("with chang, a cost under 50,000 in under 20 s and 500 MiB",
			fmt.Sprintf("%s in %s and %s", amount(plan.Cost), seconds(used.wall), mebibytes(used.peakBytes)),
			plan.Cost < 50_000 && used.wall < 20*time.Second && used.peakBytes < 500<<20)
	}
	if plan, used := plans[model.TreeRelaxation], uses[model.TreeRelaxation]; plan != nil {
		s.target("with tree, a cost under 40,500 in under 5 s", fmt.Sprintf("%s in %s", amount(plan.Cost), seconds(used.wall)),
			plan.Cost < 40_500 && used.wall < 5*time.Second)
	}
	return nil
}
