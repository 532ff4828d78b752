package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A graphColumn is one contestant's results, case by case.
type graphColumn []graphResult

func columnOf(rows []graphRow, pick func(graphRow) graphResult) (column graphColumn) {
	for _, row := range rows {
		column = append(column, pick(row))
	}
	return column
}

// means returns the geometric means of the costs, the times in seconds and the peaks of memory.
func (c graphColumn) means() (cost, wall, peak float64) {
	var costs, walls, peaks []float64
	for _, r := range c {
		costs, walls, peaks = append(costs, r.cost), append(walls, r.wall.Seconds()), append(peaks, float64(r.peakBytes))
	}
	return geometricMean(costs), geometricMean(walls), geometricMean(peaks)
}

// over returns the ratios of the means to those of another column.
func (c graphColumn) over(other graphColumn) (cost, wall, peak float64) {
	cost, wall, peak = c.means()
	theirCost, theirWall, theirPeak := other.means()
	return cost / theirCost, wall / theirWall, peak / theirPeak
}

// compare says in words how the geometric means stand to those of another column.
func (c graphColumn) compare(other graphColumn) string {
	var shares []float64
	for i, r := range c {
		shares = append(shares, r.cpu.Seconds()/other[i].cpu.Seconds())
	}
	cost, wall, _ := c.over(other)
	return fmt.Sprintf("%.3f times the cost in %.2f times the wall time and %.2f times the CPU time", cost, wall, geometricMean(shares))
}

func (r graphResult) String() string {
	if r.wall == 0 {
		return "not run"
	}
	cost := amount(r.cost)
	if r.overfull {
		cost += `\*`
	}
	return fmt.Sprintf("%s (%s; %s)", cost, milliseconds(r.wall), milliseconds(r.cpu))
}

func reportGraphs(b *bench, s *section, rows []graphRow) error {
	s.textf("Graphs from Walshaw's archive at 3%% imbalance, cut into 16 or 64 parts or mapped onto a 4:4:4 hierarchy with "+
		"distances 1:10:100. The peers are `gpmetis -ufactor=30` (the best cost of %d seeds, the time of one), "+
		"`scotch_gmap -Cd -b0.03`, and KaHIP's `kaffpa` or `global_multisection` with `--preconfiguration=strong`. "+
		"`berth place` gets the `--time` that keeps its whole process within twice Scotch's time, or within KaHIP's and %s. "+
		"KaHIP takes a minute or more on a graph of over 1 MiB, so there it runs for 64 parts only. "+
		"Each program reads its own format: `gcv` and `berth import metis` are not timed. "+
		"Cells give cost, wall time and CPU time, for Scotch and berth beside it the medians of %[1]d runs. "+
		"`berth check` costs the peers' results; an asterisk marks one that overfills a part.", graphRepeats, longestGraphRun)
	var cells [][]string
	for _, r := range rows {
		cells = append(cells, []string{r.name, r.metis.String(), r.scotch.String(), r.quick.String(), r.kahip.String(), r.long.String()})
	}
	s.table("Graph (parts) | METIS | Scotch | berth beside Scotch | KaHIP strong | berth beside KaHIP", cells)

	metis := columnOf(rows, func(r graphRow) graphResult { return r.metis })
	scotch := columnOf(rows, func(r graphRow) graphResult { return r.scotch })
	onePass := columnOf(rows, func(r graphRow) graphResult { return r.onePass })
	quick := columnOf(rows, func(r graphRow) graphResult { return r.quick })
	complete := slices.DeleteFunc(slices.Clone(rows), func(r graphRow) bool { return !r.withKaHIP })
	kahip := columnOf(complete, func(r graphRow) graphResult { return r.kahip })
	long := columnOf(complete, func(r graphRow) graphResult { return r.long })

	s.textf("In geometric means, berth beside Scotch has %s. Beside KaHIP strong it has %s.", quick.compare(scotch), long.compare(kahip))
	s.textf("Against Scotch, `--effort 1` gives %s. Where a peer still wins:", onePass.compare(scotch))
	s.textf("- METIS, against `--effort 1`: %s.\n- Scotch, against `--effort 1`: %s.\n- KaHIP strong: %s.",
		peerWins(rows, metis, onePass), peerWins(rows, scotch, onePass), peerWins(complete, kahip, long))
	return plotGraphs(b, s, complete)
}

func plotGraphs(b *bench, s *section, rows []graphRow) error {
	scotch := columnOf(rows, func(r graphRow) graphResult { return r.scotch })
	curves := []curve{{name: "berth"}, {name: "Scotch"}, {name: "METIS"}, {name: "KaHIP strong"}}
	mark := func(c *curve, pick func(graphRow) graphResult) {
		column := columnOf(rows, pick)
		cost, _, _ := column.over(scotch)
		_, wall, _ := column.means()
		c.add(time.Duration(wall*float64(time.Second)), cost)
	}
	mark(&curves[0], func(r graphRow) graphResult { return r.onePass })
	mark(&curves[0], func(r graphRow) graphResult { return r.quick })
	mark(&curves[0], func(r graphRow) graphResult { return r.plain })
	mark(&curves[0], func(r graphRow) graphResult { return r.long })
	mark(&curves[1], func(r graphRow) graphResult { return r.scotch })
	mark(&curves[2], func(r graphRow) graphResult { return r.metis })
	mark(&curves[3], func(r graphRow) graphResult { return r.kahip })
	s.textf("The plot shows geometric means over the cases that all ran. " +
		"berth's points are `--effort 1`, beside Scotch, without flags, and beside KaHIP.")
	return b.plot(s, costPlot{file: "plots/graphs.png", measure: "Cost over Scotch's", curves: curves})
}

// peerWins says in what a peer's results are better than berth's.
func peerWins(rows []graphRow, theirs, ours graphColumn) string {
	var wins, cheaper []string
	_, wall, peak := theirs.over(ours)
	if wall < 1 {
		wins = append(wins, fmt.Sprintf("%.2f of the time", wall))
	}
	if peak < 1 {
		wins = append(wins, fmt.Sprintf("at most %.2f of the memory", peak)) // a child's peak is at least its parent's size
	}
	for i, row := range rows {
		if theirs[i].cost < ours[i].cost {
			cheaper = append(cheaper, fmt.Sprintf("%s by %.1f%%", row.name, 100*(1-theirs[i].cost/ours[i].cost)))
		}
	}
	if len(cheaper) > 0 {
		wins = append(wins, "a lower cost on "+listed(cheaper))
	}
	if len(wins) == 0 {
		return "nowhere"
	}
	return strings.Join(wins, "; ")
}
