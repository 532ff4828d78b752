package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/model"
)

const toulbar2Seconds = 5

// knownDCOP is a benchmark file with its optimum, or "infeasible".
type knownDCOP struct{ file, optimum string }

func knownDCOPs(b *bench) (known []knownDCOP, err error) {
	table, err := os.ReadFile(b.data("dcop", "known.tsv"))
	if err != nil {
		return nil, err
	}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		if fields := strings.Fields(line); b.wants(fields[0]) {
			known = append(known, knownDCOP{fields[0], fields[len(fields)-1]})
		}
	}
	return known, nil
}

func runOpenDPOP(b *bench, s *section) error {
	files, err := knownDCOPs(b)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, known := range files {
		row := []string{known.file, known.optimum}
		for _, variant := range []string{"o-dpop", "dpop"} {
			answer, stats, run, err := solveDCOP(b, known, "--variant", variant, "--memory", "256Mi")
			switch {
			case err != nil:
				return err
			case run.exit < 2:
				row = append(row, amount(stats.TotalSize), seconds(run.wall))
			default:
				answer, _, _ = strings.Cut(answer, ":")
				row = append(row, answer, "")
			}
		}
		rows = append(rows, row)
	}
	s.textf("`berth dcop FILE --memory 256Mi` with `--variant o-dpop`, and with `--variant dpop`. Every run that ends gives the known optimum. " +
		"A valuation is one tuple with its cost. O-DPOP first removes the variables that hard limits decide, and DPOP does not.")
	s.table("File | Optimum | Valuations, O-DPOP | Time | Valuations, DPOP | Time", rows)
	return nil
}

func runDCOP(b *bench, s *section) error {
	files, err := knownDCOPs(b)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, known := range files {
		answer, stats, run, err := solveDCOP(b, known, "--memory", "2Gi")
		if err != nil {
			return err
		}
		peer, err := runToulbar2(b, b.data("dcop", known.file), known.optimum)
		if err != nil {
			return err
		}
		rows = append(rows, []string{known.file, known.optimum, answer, string(stats.Variant), amount(stats.LargestMessage), seconds(run.wall), mebibytes(run.peakBytes), peer})
	}
	s.textf("`berth dcop FILE --memory 2Gi` on every core, beside `toulbar2 FILE -timer=%d` on one. Times are those of the "+
		"whole process. toulbar2 is run on the WCSP files only. The files come from the toulbar2 team, F. Bistaffa's "+
		"collection, FRODO, F. Fioretto and DCOPSolver.", toulbar2Seconds)
	s.table("File | Optimum | berth | Variant | Largest message | Time | Memory | toulbar2", rows)
	return nil
}

// solveDCOP returns berth's cost, or what it said instead. A wrong cost is an error.
func solveDCOP(b *bench, known knownDCOP, flags ...string) (string, model.Stats, outcome, error) {
	var answer struct {
		Status string
		Cost   json.Number
		Stats  model.Stats
	}
	run, err := b.berth(append([]string{"dcop", b.data("dcop", known.file), "--json"}, flags...)...)
	switch run.exit {
	case 0, 1:
		if err = json.Unmarshal(run.stdout, &answer); err == nil && cmp.Or(answer.Cost.String(), answer.Status) != known.optimum {
			err = fmt.Errorf("%s: berth gives %s %s, and the optimum is %s", known.file, answer.Status, answer.Cost, known.optimum)
		}
	case 2:
		answer.Status, err = "not read", nil
	case 3:
		if need := regexp.MustCompile(`need (.*?) of (memory|work)`).FindStringSubmatch(err.Error()); need != nil {
			answer.Status, err = "refused: "+need[1], nil
		}
	}
	return cmp.Or(answer.Cost.String(), answer.Status), answer.Stats, run, err
}

// runToulbar2 returns its time to prove the optimum known.
func runToulbar2(b *bench, path, known string) (string, error) {
	if !strings.HasSuffix(path, ".wcsp") {
		return "", nil
	}
	run, err := b.run("toulbar2", path, fmt.Sprint("-timer=", toulbar2Seconds))
	switch match := regexp.MustCompile(`Optimum: (\d+)`).FindSubmatch(run.stdout); {
	case match == nil && run.wall >= toulbar2Seconds*time.Second:
		return fmt.Sprintf("no proof in %d s", toulbar2Seconds), nil
	case match == nil || string(match[1]) != known:
		return "", cmp.Or(err, fmt.Errorf("toulbar2 does not find %s in %s", known, path))
	}
	return seconds(run.wall), nil
}

func runKernel(b *bench, s *section) error {
	var rows [][]string
	for _, shape := range []struct{ size, width int }{{2, 23}, {3, 14}, {4, 11}, {10, 6}, {44, 4}} {
		step := kernelStep(shape.size, shape.width)
		cells := step.Separator.Cells() * float64(shape.size)
		row := []string{strconv.Itoa(shape.size), strconv.Itoa(shape.width), amount(cells)}
		for _, threads := range []int{1, 0} {
			best := time.Hour
			for range 5 {
				start := time.Now()
				if _, err := step.Util(b.ctx, dcop.StepOptions{Threads: threads}); err != nil {
					return err
				}
				best = min(best, time.Since(start))
			}
			rate := cells / best.Seconds() / 1e6
			if row = append(row, amount(rate)); threads == 0 {
				row = append(row, amount(rate/float64(shape.size)))
			}
		}
		rows = append(rows, row)
	}
	s.textf("One variable's UTIL step, with the allocation of its message; the best of five runs. It joins two " +
		"children's messages, each of which lacks one variable of the separator, with a binary relation to every variable " +
		"of the separator. Rates are millions of cells a second: cells of the joined table, and in the last column of the message.")
	s.table("Domain | Width | Joined cells | One core | Every core | Message cells, every core", rows)
	return nil
}

func kernelStep(size, width int) dcop.Step {
	random := rand.New(rand.NewPCG(1, 1))
	step := dcop.Step{Variable: dcop.Variable{Size: size}}
	add := func(others dcop.Scope) {
		scope := append(dcop.Scope{step.Variable}, others...)
		step.Inputs = append(step.Inputs, dcop.Tabulate(scope, func([]int) dcop.Cost { return dcop.Cost(random.IntN(1000)) }))
	}
	for id := 1; id <= width; id++ {
		step.Separator = append(step.Separator, dcop.Variable{ID: id, Size: size})
		add(step.Separator[id-1:])
	}
	add(step.Separator[1:])
	add(step.Separator[:width-1])
	return step
}
