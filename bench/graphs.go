package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/model"
)

// graphTarget is a machine onto which graphs are mapped.
type graphTarget struct {
	name   string
	parts  int
	flags  []string // of berth import metis
	scotch string   // as a Scotch target file; a tree's link costs add up
	kahip  []string // the program and its flags
}

var graphTargets = []graphTarget{
	{"16", 16, []string{"--parts", "16"}, "cmplt 16", []string{"kaffpa", "--k=16"}},
	{"64", 64, []string{"--parts", "64"}, "cmplt 64", []string{"kaffpa", "--k=64"}},
	{
		"4:4:4", 64, []string{"--hierarchy", "4:4:4", "--distances", "1:10:100"}, "tleaf 3 4 90 4 9 4 1",
		[]string{"global_multisection", "--hierarchy_parameter_string=4:4:4", "--distance_parameter_string=1:10:100"},
	},
}

// graphCase is one graph on one target.
type graphCase struct {
	name    string
	graph   string // a copy of the METIS file, since METIS writes beside it
	problem string // the same, imported
	large   bool   // whether KaHIP takes a minute or more for a target
	target  graphTarget
}

// graphResult is what one contestant made of one case.
type graphResult struct {
	cost      float64
	overfull  bool
	wall, cpu time.Duration
	peakBytes int64
}

func resultOf(plan *model.Plan, used outcome) graphResult {
	return graphResult{plan.Cost, !plan.Status.Usable(), used.wall, used.cpu, used.peakBytes}
}

// graphRow holds every contestant's result on one case.
type graphRow struct {
	name                 string
	metis, scotch, kahip graphResult
	// berth's: in one pass, in twice Scotch's time, without flags, and in KaHIP's time
	onePass, quick, plain, long graphResult
	withKaHIP                   bool // whether kahip and long were run
}

const (
	graphRepeats = 5
	// longestGraphRun keeps the set short where KaHIP takes long.
	longestGraphRun = 10 * time.Second
)

func runGraphs(b *bench, s *section) error {
	var rows []graphRow
	err := eachGraphCase(b, func(c graphCase) error {
		row, err := measureGraph(b, c)
		rows = append(rows, row)
		return err
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return reportGraphs(b, s, rows)
}

func measureGraph(b *bench, c graphCase) (row graphRow, err error) {
	row.name = c.name + " (" + c.target.name + ")"
	if row.metis, err = runMETIS(b, c); err != nil {
		return row, err
	}
	if row.scotch, err = runScotch(b, c); err != nil {
		return row, err
	}
	var outside []time.Duration // the time spent outside the solve
	row.onePass, err = medianRun(func(seed int) (graphResult, error) {
		r, solving, err := placeGraph(b, c, "--effort", "1", "--seed", strconv.Itoa(seed))
		outside = append(outside, r.wall-solving)
		return r, err
	})
	if err != nil {
		return row, err
	}
	// within gives the solve what is left of a wall time, less a margin for noise.
	within := func(wall time.Duration, seed int) (graphResult, error) {
		solving := max(wall*9/10-median(outside), time.Millisecond).Round(time.Millisecond)
		r, _, err := placeGraph(b, c, "--time", solving.String(), "--seed", strconv.Itoa(seed))
		return r, err
	}
	if row.quick, err = medianRun(func(seed int) (graphResult, error) { return within(2*row.scotch.wall, seed) }); err != nil {
		return row, err
	}
	if row.plain, _, err = placeGraph(b, c); err != nil {
		return row, err
	}
	row.withKaHIP = !c.large || c.target.name == "64"
	if !row.withKaHIP {
		return row, nil
	}
	if row.kahip, err = runKaHIP(b, c); err != nil {
		return row, err
	}
	row.long, err = within(min(row.kahip.wall, longestGraphRun), 1)
	return row, err
}

// placeGraph also returns the time that the solve took.
func placeGraph(b *bench, c graphCase, flags ...string) (graphResult, time.Duration, error) {
	plan, used, err := b.plan(append([]string{"place", c.problem}, flags...)...)
	if err != nil {
		return graphResult{}, 0, err
	}
	return resultOf(plan, used), time.Duration(plan.Seconds * float64(time.Second)), needUsable(plan)
}

// medianRun repeats a run with seeds from 1, and returns the result of the median cost with the median times.
func medianRun(run func(seed int) (graphResult, error)) (graphResult, error) {
	results := make([]graphResult, graphRepeats)
	var walls, cpus []time.Duration
	for i := range results {
		r, err := run(i + 1)
		if err != nil {
			return r, err
		}
		results[i] = r
		walls, cpus = append(walls, r.wall), append(cpus, r.cpu)
	}
	slices.SortFunc(results, func(a, b graphResult) int { return cmp.Compare(a.cost, b.cost) })
	middle := results[graphRepeats/2]
	middle.wall, middle.cpu = median(walls), median(cpus)
	return middle, nil
}

// eachGraphCase imports every graph for every target, and visits it.
func eachGraphCase(b *bench, visit func(graphCase) error) error {
	entries, err := os.ReadDir(b.data("graphs"))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".graph" || !b.wants(entry.Name()) {
			continue
		}
		c := graphCase{name: strings.TrimSuffix(entry.Name(), ".graph"), graph: b.scratch(entry.Name())}
		data, err := os.ReadFile(b.data("graphs", entry.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(c.graph, data, 0o600); err != nil {
			return err
		}
		c.large = len(data) > 1<<20
		for _, c.target = range graphTargets {
			if c.problem, err = b.problem(append([]string{"import", "metis", c.graph}, c.target.flags...)...); err != nil {
				return err
			}
			if err := visit(c); err != nil {
				return fmt.Errorf("%s, %s: %w", c.name, c.target.name, err)
			}
		}
	}
	return nil
}
