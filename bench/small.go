package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// smallCount is how many problems each family has, and smallReplicas the most in one.
const smallCount, smallReplicas = 500, 15

var smallFamilies = []struct {
	name string
	draw func(seed int) testkit.Case
}{
	{"mixed", mixedCase},
	{"rented", rentedCase},
}

// mixedCase draws on every feature of one solve, except the partitionings that HiGHS cannot be given.
func mixedCase(seed int) testkit.Case {
	c := testkit.Extended(seed, testkit.Shape{Nodes: 7, Queries: 4, Replicas: smallReplicas, Parallelism: 4})
	for _, q := range c.Problem.Queries {
		for i, s := range q.Streams {
			if s.Partitioning == model.Nearest || s.Partitioning == model.Local {
				q.Streams[i].Partitioning = model.Shuffle
			}
		}
	}
	return c
}

// runSmall holds the default solver against the optimum, and fails if a proof of either is refuted.
func runSmall(b *bench, s *section) error {
	s.textf("`berth place` with no flags, on random problems of up to %d replicas, against `--solver highs`. "+
		"The mixed problems draw on every feature of the model but `count`, `max_parallelism`, `survive`, and the partitionings "+
		"`nearest` and `local`. The rented ones have like nodes with a fixed cost, and heavy shuffles. "+
		"A problem without a plan counts as equal if berth finds none.", smallReplicas)
	var rows [][]string
	for _, family := range smallFamilies {
		var count, feasible, equal, proofs int
		var worst float64
		var cpu, mostCPU, peerCPU time.Duration
		for seed := range smallCount {
			name := fmt.Sprint(family.name, "-", seed)
			if !b.wants(name) {
				continue
			}
			args, err := b.placeArgs(family.draw(seed))
			if err != nil {
				return err
			}
			plan, used, err := b.plan(args...)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			peer, peerUsed, err := b.plan(append(args, "--solver", "highs")...)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			const precision = 1e-6 // of HiGHS
			cost, optimum := usableCost(plan), usableCost(peer)
			bound, _ := proved(plan)
			if plan.Status == model.Infeasible {
				bound = math.Inf(1)
			}
			if excess(bound, optimum) > precision || excess(optimum, cost) > precision {
				return fmt.Errorf("%s: berth gives the cost %v and the bound %v, but HiGHS the optimum %v", name, cost, bound, optimum)
			}
			count++
			if peer.Status.Usable() {
				feasible++
			}
			if over := excess(cost, optimum); over <= precision {
				equal++
			} else {
				worst = max(worst, over)
				fmt.Fprintf(os.Stderr, "%s: cost %v, optimum %v\n", name, cost, optimum)
			}
			if plan.Status == peer.Status {
				proofs++
			}
			cpu, mostCPU, peerCPU = cpu+used.cpu, max(mostCPU, used.cpu), peerCPU+peerUsed.cpu
		}
		if n := time.Duration(count); n > 0 {
			rows = append(rows, []string{
				family.name, strconv.Itoa(count), strconv.Itoa(feasible), strconv.Itoa(equal), percent(worst), strconv.Itoa(proofs),
				milliseconds(cpu / n), milliseconds(mostCPU), milliseconds(peerCPU / n),
			})
		}
	}
	s.table("Family | Problems | With a plan | Equal to HiGHS | Most over | Proved | Mean CPU time | Most CPU time | Mean of HiGHS", rows)
	return nil
}

// usableCost returns +Inf for a plan that is not usable.
func usableCost(plan *model.Plan) float64 {
	if !plan.Status.Usable() {
		return math.Inf(1)
	}
	return plan.Cost
}

// excess returns by what share of b the amount a is above it, or 0.
func excess(a, b float64) float64 {
	if a <= b || a-b < 1e-12 {
		return 0
	}
	return (a - b) / math.Abs(b)
}

// placeArgs writes a case to files, and returns the arguments that place it.
func (b *bench) placeArgs(c testkit.Case) ([]string, error) {
	problem, old := b.scratch("problem.json"), b.scratch("old.json")
	args := []string{"place", problem}
	if c.Scale != 0 {
		args = append(args, "--scale", fmt.Sprint(c.Scale))
	}
	if c.Headroom != 0 {
		args = append(args, "--headroom", fmt.Sprint(c.Headroom))
	}
	if c.MaxMoves != nil {
		args = append(args, "--max-moves", strconv.Itoa(*c.MaxMoves))
	}
	if c.From != nil {
		// Otherwise an old plan that is within 1% of the best would be kept, by design.
		args = append(args, "--from", old, "--min-saving", "0")
		if err := format.WriteFile(old, func(w io.Writer) error { return format.WritePlan(w, c.From, format.JSON) }); err != nil {
			return nil, err
		}
	}
	return slices.Clip(args), format.WriteFile(problem, func(w io.Writer) error { return format.WriteProblem(w, c.Problem, format.JSON) })
}
