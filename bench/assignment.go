package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

func runGQAP(b *bench, s *section) error {
	s.textf("The instances of Cordeau, Gaudioso, Laporte and Moccia: `berth import gqap`, then `berth place --time 1s`.")
	results, err := placeKnown(b, "gqap", "1s", "")
	if err != nil {
		return err
	}
	results.table(s)
	s.target("best known on 13 of 15, none over 1%",
		fmt.Sprintf("best known on %d of %d, the worst gap %s", results.matched(), len(results), percent(results.worstGap())),
		len(results)-results.matched() <= 2 && results.worstGap() <= 0.01)
	return nil
}

func runQAPLIB(b *bench, s *section) error {
	s.textf("QAPLIB (Burkard, Çela, Karisch and Rendl), by family: `berth import qaplib`, then `berth place --time 2s`.")
	results, err := placeKnown(b, "qaplib", "2s", "")
	if err != nil {
		return err
	}
	results.familyTable(s)
	s.target("a mean gap of at most 0.3%",
		fmt.Sprintf("%.3f%%, best known on %d of %d", 100*results.meanGap(), results.matched(), len(results)), results.meanGap() <= 0.003)
	return nil
}

func runGAP(b *bench, s *section) error {
	s.textf("Types C, D and E (Chu and Beasley; Yagiura et al.): `berth import gap`, then `berth place --time 5s`.")
	results, err := placeKnown(b, "gap", "5s", "cde")
	if err != nil {
		return err
	}
	results.table(s)
	s.target("all feasible, with a mean gap of at most 0.5%", fmt.Sprintf("a mean gap of %.3f%%", 100*results.meanGap()), results.meanGap() <= 0.005)
	return nil
}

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

// knownResult is berth's result on such an instance.
type knownResult struct {
	known
	cost string
	// gap is the share by which the cost exceeds the best known: +Inf without a
	// plan, and never negative, so that no gain hides a loss in a mean.
	gap  float64
	used outcome
}

type knownResults []knownResult

// placeKnown imports and places the files of the folder named after their
// importer: those whose first letter is in initials, or all if that is empty.
func placeKnown(b *bench, kind, limit, initials string) (knownResults, error) {
	instances, err := readKnown(b, kind)
	if err != nil {
		return nil, err
	}
	var results knownResults
	for _, k := range instances {
		if initials != "" && !strings.Contains(initials, k.file[:1]) {
			continue
		}
		problem, err := b.problem("import", kind, b.data(kind, k.file))
		if err != nil {
			return nil, err
		}
		plan, used, err := b.plan("place", problem, "--time", limit)
		if err != nil {
			return nil, err
		}
		gap := math.Inf(1)
		if plan.Status.Usable() {
			gap = max(0, plan.Cost-k.best) / max(1, k.best)
		}
		results = append(results, knownResult{k, costOf(plan), gap, used})
	}
	return results, nil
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
	sum := 0.0
	for _, r := range results {
		sum += r.gap
	}
	return sum / float64(len(results))
}

func (results knownResults) worstGap() float64 {
	worst := 0.0
	for _, r := range results {
		worst = max(worst, r.gap)
	}
	return worst
}

func (results knownResults) table(s *section) {
	var rows [][]string
	for _, r := range results {
		rows = append(rows, []string{r.file, r.size, amount(r.best), r.cost, percent(r.gap), seconds(r.used.wall), mebibytes(r.used.peakBytes)})
	}
	s.table("Instance | Size | Best known | berth | Gap | Wall time | Peak memory", rows)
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
		rows = append(rows, []string{name, strconv.Itoa(len(f)), strconv.Itoa(f.matched()), percent(f.meanGap()), percent(f.worstGap())})
	}
	s.table("Family | Instances | At best known | Mean gap | Worst gap", rows)
}
