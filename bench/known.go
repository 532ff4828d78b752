package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// known is an instance with a best known cost.
type known struct {
	file, size string
	best       float64
}

// readKnown reads the known.tsv of a set's folder, less what -only leaves out.
func readKnown(b *bench, folder string) ([]known, error) {
	path := b.data(folder, "known.tsv")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var instances []known
	for i, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		var k known
		if _, err := fmt.Sscan(line, &k.file, &k.size, &k.best); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+2, err)
		}
		if b.wants(k.file) {
			instances = append(instances, k)
		}
	}
	return instances, nil
}

// knownResult is a result on such an instance.
type knownResult struct {
	known
	cost float64
	// gap is the share by which the cost exceeds the best known: +Inf without a
	// plan, and never negative, so that no gain hides a loss in a mean.
	gap  float64
	used outcome
}

type knownResults []knownResult

// result sets a cost, which is +Inf without a plan, against the best known.
func (k known) result(cost float64, used outcome) knownResult {
	return knownResult{k, cost, max(0, cost-k.best) / max(1, k.best), used}
}

// placer solves a problem within a time limit, and returns the cost: +Inf without a plan.
type placer func(b *bench, problem, limit string) (float64, outcome, error)

// placeInTime is berth as a placer.
func placeInTime(b *bench, problem, limit string) (float64, outcome, error) {
	plan, used, err := b.plan("place", problem, "--time", limit)
	if err != nil || !plan.Status.Usable() {
		return math.Inf(1), used, err
	}
	return plan.Cost, used, nil
}

// placeKnown imports instances from the folder named after their importer, and
// places each within each limit. It returns the results by limit.
func placeKnown(b *bench, kind string, instances []known, place placer, limits ...string) ([]knownResults, error) {
	results := make([]knownResults, len(limits))
	for _, k := range instances {
		problem, err := b.problem("import", kind, b.data(kind, k.file))
		if err != nil {
			return nil, err
		}
		for i, limit := range limits {
			cost, used, err := place(b, problem, limit)
			if err != nil {
				return nil, err
			}
			results[i] = append(results[i], k.result(cost, used))
		}
	}
	return results, nil
}

// gapCurve gives the mean gap in per cent, but at least floor, against the mean wall time.
func gapCurve(name string, byLimit []knownResults, floor float64) curve {
	c := curve{name: name}
	for _, results := range byLimit {
		c.add(results.meanWall(), max(floor, 100*results.meanGap()))
	}
	return c
}

func (results knownResults) meanWall() time.Duration {
	return meanOf(results, func(r knownResult) time.Duration { return r.used.wall })
}

// matched counts the results at the best known cost.
func (results knownResults) matched() int {
	count := 0
	for _, r := range results {
		if r.gap < 1e-12 {
			count++
		}
	}
	return count
}

func (results knownResults) meanGap() float64 {
	return meanOf(results, func(r knownResult) float64 { return r.gap })
}

func (results knownResults) worstGap() float64 {
	worst := 0.0
	for _, r := range results {
		worst = max(worst, r.gap)
	}
	return worst
}

// limitTable gives a row to each time limit.
func limitTable(s *section, limits []string, byLimit []knownResults) {
	var rows [][]string
	for i, results := range byLimit {
		rows = append(rows, []string{
			limits[i], seconds(results.meanWall()), fmt.Sprintf("%d of %d", results.matched(), len(results)),
			finePercent(results.meanGap()), finePercent(results.worstGap()),
		})
	}
	s.table("`--time` | Mean wall time | At best known | Mean gap | Worst gap", rows)
}

// familyTable gives a row to the files whose names start with the same letters.
func (results knownResults) familyTable(s *section) {
	families := map[string]knownResults{}
	for _, r := range results {
		name := r.file[:strings.IndexAny(r.file+".", "0123456789.")]
		families[name] = append(families[name], r)
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(families)) {
		f := families[name]
		rows = append(rows, []string{name, strconv.Itoa(len(f)), strconv.Itoa(f.matched()), finePercent(f.meanGap()), finePercent(f.worstGap())})
	}
	s.table("Family | Instances | At best known | Mean gap | Worst gap", rows)
}
