package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// means are a contestant's results at one size. The cost is NaN unless it solved
// every problem.
type means struct {
	cost, cpu float64
	// overBound is the share by which the cost exceeds the best bound that any
	// contestant proved.
	overBound    float64
	runs, solved int
}

func (done results) at(solver string, nodes int) (m means) {
	bounds := 0.0
	for seed := range figureProblems {
		r, ok := done[trial{solver, nodes, seed}]
		if !ok {
			continue
		}
		best := 0.0
		for _, c := range contestants {
			best = max(best, done[trial{c.name, nodes, seed}].Bound)
		}
		m.runs, m.cost, m.cpu, bounds = m.runs+1, m.cost+r.Cost, m.cpu+r.CPU, bounds+best
		if r.Solved {
			m.solved++
		}
	}
	if m.solved < m.runs {
		m.cost = math.NaN()
	}
	m.overBound, m.cost, m.cpu = m.cost/bounds-1, m.cost/float64(m.runs), m.cpu/float64(m.runs)
	return m
}

func reportFigure1(b *bench, s *section, done results) error {
	s.textf("The experiment of the paper that [rounding](solvers.md#rounding) comes from. Each point is the mean over "+
		"`generate trees --nodes N` with seeds 0 to %d, on one thread. Time is CPU time, without reading the problem, "+
		"but with compiling it for berth's solvers.", figureProblems-1)
	s.textf("- `anneal`, `search` and `auto` have an effort of %g for each node. `rounding,anneal` is chang, then the fast schedule.\n"+
		"- GSL is the annealer [above](#trees-on-100-nodes). Its blind moves go to any node.\n"+
		"- `exact` and `highs` have `--time %v`. A cost is shown only where every problem got a plan. "+
		"`dpop` is absent, since every capacity spans all the operators.",
		effortPerTenNodes/10.0, figureTime)
	for _, c := range charts {
		s.textf("![%s](%s)", c.title, c.file)
		if b.record {
			if err := c.draw(done); err != nil {
				return err
			}
		}
	}
	figureTable(s, done)
	s.textf("### The paper's claims")
	s.textf("Rounding is with chang. The paper gives neither its annealer's moves nor its settings, so each claim is put to " +
		"three annealers. Their work was chosen here, which decides the claims on time, unless they are also cheaper.")
	annealingClaims(s, done)
	otherClaims(s, done)
	return nil
}

func figureTable(s *section, done results) {
	header, sizes := "Solver", []int{10, 50, 100}
	for _, nodes := range sizes {
		header += fmt.Sprintf(" | Cost, %d nodes | Time", nodes)
	}
	var rows [][]string
	for _, c := range contestants {
		row := []string{c.name}
		for _, nodes := range sizes {
			m := done.at(c.name, nodes)
			cost := fmt.Sprintf("%d of %d solved", m.solved, m.runs)
			if !math.IsNaN(m.cost) {
				cost = fmt.Sprintf("%s (+%.1f%%)", amount(m.cost), 100*m.overBound)
			}
			row = append(row, cost, fmt.Sprintf("%.3f s", m.cpu))
		}
		rows = append(rows, row)
	}
	s.textf("In brackets is the excess over the best lower bound that any solver proved.")
	s.table(header, rows)
}

const paperMethod = "rounding chang"

func verdict(held bool, format string, args ...any) string {
	word := "**Did not hold**"
	if held {
		word = "**Held**"
	}
	return word + ": " + fmt.Sprintf(format, args...)
}

// beats judges whether rounding has the lower measure at some sizes than each of
// some rivals, and quotes its ratio to the best of them.
func (done results) beats(measure func(means) float64, sizes []int, rivals ...string) string {
	var ratios []float64
	for _, nodes := range sizes {
		best := math.Inf(1)
		for _, rival := range rivals {
			best = min(best, measure(done.at(rival, nodes)))
		}
		ratios = append(ratios, measure(done.at(paperMethod, nodes))/best)
	}
	span := slices.Compact([]string{fmt.Sprintf("%.2f", slices.Min(ratios)), fmt.Sprintf("%.2f", slices.Max(ratios))})
	if slices.Min(ratios) < 1 && slices.Max(ratios) >= 1 {
		return "**Held in part**: " + strings.Join(span, " to ")
	}
	return verdict(slices.Max(ratios) < 1, "%s", strings.Join(span, " to "))
}

func meanCost(m means) float64 { return m.cost }
func meanCPU(m means) float64  { return m.cpu }

func annealingClaims(s *section, done results) {
	rows := [][]string{
		{"Rounding is much cheaper than the two fast schedules"},
		{"It is cheaper than the slow one above about 70 nodes"},
		{"It is faster than every schedule up to 50 nodes"},
		{"It is much faster than the slow one at 100 nodes"},
	}
	for _, schedules := range [][]string{
		{"GSL fast", "GSL medium", "GSL slow"}, {"anneal fast", "anneal medium", "anneal slow"}, {"GSL blind fast", "GSL blind slow"},
	} {
		last := len(schedules) - 1
		rows[0] = append(rows[0], done.beats(meanCost, figureSizes, schedules[:last]...))
		rows[1] = append(rows[1], done.beats(meanCost, []int{80, 90, 100}, schedules[last]))
		rows[2] = append(rows[2], done.beats(meanCPU, []int{10, 20, 30, 40, 50}, schedules...))
		rows[3] = append(rows[3], done.beats(meanCPU, []int{100}, schedules[last]))
	}
	s.table("Claim, and rounding's cost or time over the annealer's | GSL | anneal | GSL, blind moves", rows)
}

func otherClaims(s *section, done results) {
	at := func(solver string) means { return done.at(solver, 100) }
	chang, quadratic, tree := at(paperMethod), at("rounding quadratic"), at("rounding tree")
	fast, medium, slow, chained := at("GSL fast"), at("GSL medium"), at("GSL slow"), at("rounding,anneal")
	s.table("Claim | At 100 nodes", [][]string{
		{"Rounding is only a bit slower than the fast schedules", verdict(chang.cpu < 2*medium.cpu,
			"it takes %.0f times as long as GSL's medium one", chang.cpu/medium.cpu)},
		{"Slower annealing finds cheaper plans", verdict(slow.cost < medium.cost && medium.cost < fast.cost,
			"GSL reaches %s, %s and %s", amount(fast.cost), amount(medium.cost), amount(slow.cost))},
		{"Rounding gives fast annealing a good start", verdict(chained.cost < min(chang.cost, at("anneal fast").cost),
			"together they reach %s, against %s and %s alone", amount(chained.cost), amount(chang.cost), amount(at("anneal fast").cost))},
		{"Solving the quadratic relaxation is too slow", verdict(quadratic.cpu > chang.cpu,
			"Frank-Wolfe takes %s of chang's time, for %.2f times the cost", percent(quadratic.cpu/chang.cpu), quadratic.cost/chang.cost)},
		{"Another relaxation can take Chang's place", verdict(!math.IsNaN(tree.cost+quadratic.cost),
			"tree gives %.2f times the cost, in %s of the time", tree.cost/chang.cost, percent(tree.cpu/chang.cpu))},
	})
}
