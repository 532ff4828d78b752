package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

const (
	repairOperators = 100_000
	repairRepeats   = 5
)

// loss is a problem after a mishap.
type loss struct {
	name    string
	problem *model.Problem
}

// repairRun is the median of some repairs, and the last one's plan.
type repairRun struct {
	first, solving, call time.Duration
	plan                 *model.Plan
}

func runRepair(b *bench, s *section) error {
	s.textf("`berth generate edge --operators %d` is placed, a node is deleted, and `berth.Place` is called with the old plan as `From`. "+
		"A node to which sources are pinned cannot be deleted, and gets a capacity of 0 instead. First plan and Solving (the plan's `seconds`) "+
		"count from the start of the solve. Whole call adds validating and compiling the problem, and matching the old plan's names. "+
		"Times are the medians of %d runs.", repairOperators, repairRepeats)
	path, err := b.problem("generate", "edge", "--operators", strconv.Itoa(repairOperators))
	if err != nil {
		return err
	}
	problem, err := berth.Load(path)
	if err != nil {
		return err
	}
	old, _, err := b.plan("place", path)
	if err != nil {
		return err
	}
	losses := chooseLosses(problem, old)
	var rows [][]string
	for i, l := range losses {
		for _, c := range []struct {
			flags   string
			options model.Options
		}{
			{"", model.Options{}},
			{"`--max-moves 0`", model.Options{MaxMoves: new(0)}},
			{"`--effort 1`", model.Options{Effort: 1}},
			{"`--time 100ms`", model.Options{Time: 100 * time.Millisecond}},
		} {
			if !b.wants(l.name) || i > 0 && c.flags != "" {
				continue
			}
			c.options.From = old
			r, err := repair(b.ctx, l.problem, c.options)
			if err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			rows = append(rows, []string{
				l.name, c.flags, milliseconds(r.first), milliseconds(r.solving), milliseconds(r.call),
				strconv.Itoa(len(r.plan.ForcedMoves)), strconv.Itoa(len(r.plan.Moves)), fmt.Sprintf("%+.3f%%", 100*(r.plan.Cost/old.Cost-1)),
			})
		}
	}
	s.table("Lost | Flags | First plan | Solving | Whole call | Forced moves | Other moves | Cost", rows)
	return plotRepair(b, s, losses[0].problem, old)
}

// chooseLosses takes the busiest node that nothing is pinned to, then the busiest of each
// tier, then ten of the first kind.
func chooseLosses(problem *model.Problem, old *model.Plan) []loss {
	hosted, pinned := map[string]int{}, map[string]bool{}
	for _, node := range old.Placement {
		hosted[node]++
	}
	for _, query := range problem.Queries {
		for _, op := range query.Operators {
			pinned[op.Pin] = true
		}
	}
	busiest := slices.SortedFunc(maps.Keys(hosted), func(a, b string) int { return cmp.Or(hosted[b]-hosted[a], cmp.Compare(a, b)) })
	free := slices.DeleteFunc(slices.Clone(busiest), func(node string) bool { return pinned[node] })
	lose := func(name string, nodes ...string) loss {
		after := *problem
		after.Nodes = nil
		for _, node := range problem.Nodes {
			if slices.Contains(nodes, node.Name) {
				node.Capacity = nil
				if !pinned[node.Name] {
					continue
				}
			}
			after.Nodes = append(after.Nodes, node)
		}
		return loss{name, &after}
	}
	losses := []loss{lose(free[0]+", the busiest without a pin", free[0])}
	for _, tier := range []string{"cloud", "region", "edge"} {
		node := busiest[slices.IndexFunc(busiest, func(node string) bool { return strings.HasPrefix(node, tier) })]
		losses = append(losses, lose(node+", the busiest of its tier", node))
	}
	return append(losses, lose("the ten busiest without a pin", free[:min(10, len(free))]...))
}

func repair(ctx context.Context, problem *model.Problem, options model.Options) (r repairRun, err error) {
	var firsts, solvings, calls []time.Duration
	for i := range repairRepeats {
		options.Progress = func(p model.Progress) {
			if len(firsts) == i && !math.IsInf(p.Cost, 1) {
				firsts = append(firsts, p.Elapsed)
			}
		}
		runtime.GC()
		start := time.Now()
		if r.plan, err = berth.Place(ctx, problem, options); err != nil {
			return r, err
		}
		calls, solvings = append(calls, time.Since(start)), append(solvings, time.Duration(r.plan.Seconds*float64(time.Second)))
		if err := needUsable(r.plan); err != nil {
			return r, err
		}
	}
	r.first, r.solving, r.call = median(firsts), median(solvings), median(calls)
	return r, nil
}

// plotRepair sets more and more time from the old plan against starting afresh.
func plotRepair(b *bench, s *section, problem *model.Problem, old *model.Plan) error {
	curves := []curve{{name: "from the old plan"}, {name: "afresh"}}
	for i, from := range []*model.Plan{old, nil} {
		for _, limit := range []time.Duration{100, 300, 1000, 3000} {
			if !b.wants("plot") {
				continue
			}
			start := time.Now()
			plan, err := berth.Place(b.ctx, problem, model.Options{From: from, Time: limit * time.Millisecond})
			if err != nil {
				return err
			}
			if plan.Status.Usable() {
				curves[i].add(time.Since(start), plan.Cost)
			}
		}
	}
	return b.plot(s, costPlot{file: "plots/repair.png", measure: "Cost without the node", curves: curves})
}
