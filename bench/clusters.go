package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/berth-placement/berth/model"
)

// readTable reads the known.tsv of a folder as rows by column title, less what -only leaves out.
func readTable(b *bench, folder string) (rows []map[string]string, err error) {
	file, err := os.Open(b.data(folder, "known.tsv"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	records, err := reader.ReadAll()
	for i := 1; i < len(records); i++ {
		row := map[string]string{}
		for j, title := range records[0] {
			row[title] = records[i][j]
		}
		if b.wants(row["file"]) {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// provedPlan runs berth place, and fails unless that gives a plan and a bound.
func (b *bench) provedPlan(args ...string) (*model.Plan, outcome, error) {
	plan, used, err := b.plan(append([]string{"place"}, args...)...)
	if err == nil && (!plan.Status.Usable() || plan.Bound == nil) {
		err = fmt.Errorf("%s: the plan's status is %s, and it has no bound", args[0], plan.Status)
	}
	return plan, used, err
}

func hundredths(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }

func runClusters(b *bench, s *section) error {
	s.textf("`data/clusters` has chains of shuffles on a few kinds of node in three zones. Each cell gives the cost, the proved gap and the wall time.")
	files, err := readTable(b, "clusters")
	if err != nil {
		return err
	}
	var rows [][]string
	for _, file := range files {
		row := []string{file["file"], file["replicas"]}
		for _, flags := range [][]string{nil, {"--time", "10s"}} {
			plan, used, err := b.provedPlan(append([]string{b.data("clusters", file["file"])}, flags...)...)
			if err != nil {
				return err
			}
			row = append(row, fmt.Sprintf("%s, %s, %s", hundredths(plan.Cost), percent(*plan.Gap), seconds(used.wall)))
		}
		rows = append(rows, row)
	}
	s.table("Problem | Replicas | `berth place` | With `--time 10s`", rows)
	if err := largeClusters(b, s); err != nil {
		return err
	}
	return tightClusters(b, s)
}

func largeClusters(b *bench, s *section) error {
	s.textf("The same shapes from `berth generate cluster --replicas 100000`, with no flags:")
	var rows [][]string
	for _, shape := range []string{"rented", "spread", "catalogue", "keyby", "brokers"} {
		if !b.wants(shape + "-100000") {
			continue
		}
		problem, err := b.problem("generate", "cluster", "--shape", shape, "--replicas", "100000")
		if err != nil {
			return err
		}
		plan, used, err := b.provedPlan(problem)
		if err != nil {
			return err
		}
		rows = append(rows, []string{shape, hundredths(plan.Cost), finePercent(*plan.Gap), seconds(used.wall), mebibytes(used.peakBytes)})
	}
	s.table("Shape | Cost | Proved gap | Wall time | Peak memory", rows)
	return nil
}

func tightClusters(b *bench, s *section) error {
	const seeds = 10
	s.textf("`berth generate cluster --shape tight` plants a packing of three resources, with seeds 0 to %d. "+
		"`berth place --time 10s --gap 1` ends at its first plan.", seeds-1)
	var rows [][]string
	for _, c := range [][2]string{{"24", "0.95"}, {"100", "0.95"}, {"1000", "0.95"}, {"10000", "0.95"}, {"24", "0.98"}} {
		if !b.wants("tight-" + c[0]) {
			continue
		}
		plans, walls := 0, []time.Duration{}
		for seed := range seeds {
			problem, err := b.problem("generate", "cluster", "--shape", "tight", "--replicas", c[0], "--load", c[1], "--seed", strconv.Itoa(seed))
			if err != nil {
				return err
			}
			plan, used, err := b.plan("place", problem, "--time", "10s", "--gap", "1")
			if err != nil {
				return err
			}
			if walls = append(walls, used.wall); plan.Status.Usable() {
				plans++
			}
		}
		rows = append(rows, []string{c[0], c[1], fmt.Sprintf("%d of %d", plans, seeds), seconds(median(walls)), seconds(slices.Max(walls))})
	}
	s.table("Replicas | `--load` | Plans | Median wall time | Longest", rows)
	return nil
}
