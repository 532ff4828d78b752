package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/model"
)

// graphTarget is a machine onto which graphs are mapped.
type graphTarget struct {
	name   string
	parts  int
	flags  []string // of berth import metis
	scotch string   // as a Scotch target file; a tree's link costs add up
}

var graphTargets = []graphTarget{
	{"64 parts", 64, []string{"--parts", "64"}, "cmplt 64"},
	{"4:4:4", 64, []string{"--hierarchy", "4:4:4", "--distances", "1:10:100"}, "tleaf 3 4 90 4 9 4 1"},
}

// graphCase is one graph on one target.
type graphCase struct {
	name    string
	graph   string // a copy of the METIS file, since METIS writes beside it
	problem string // the same, imported
	target  graphTarget
}

// graphPeer is a program that maps graphs.
type graphPeer struct {
	name string
	run  func(*bench, graphCase) (*model.Plan, outcome, error)
}

var graphPeers = []graphPeer{{"Scotch", runScotch}, {"METIS", runMETIS}}

func runGraphs(b *bench, s *section) error {
	s.textf("Graphs from Walshaw's archive at 3%% imbalance, cut into 64 parts or mapped onto a 4:4:4 hierarchy with " +
		"distances 1:10:100: `berth import metis`, then `berth place --time 2s`. Scotch is `scotch_gmap -Cd -b0.03`. METIS is " +
		"the best of five seeds of `gpmetis -ufactor=30`, with the time of one. `berth check` costs the peers' " +
		"results; an asterisk marks one that overfills a part. Each cell gives cost, wall time and peak memory.")
	var rows [][]string
	ratios := make([][]float64, len(graphPeers))
	err := eachGraphCase(b, graphTargets, func(c graphCase) error {
		ours, used, err := b.plan("place", c.problem, "--time", "2s")
		if err != nil {
			return err
		}
		if err := needUsable(ours); err != nil {
			return err
		}
		row := []string{c.name, c.target.name, graphCell(ours, used)}
		for i, peer := range graphPeers {
			theirs, used, err := peer.run(b, c)
			if err != nil {
				return err
			}
			row, ratios[i] = append(row, graphCell(theirs, used)), append(ratios[i], ours.Cost/theirs.Cost)
		}
		rows = append(rows, row)
		return nil
	})
	if err != nil {
		return err
	}
	header := "Graph | Target | berth"
	for _, peer := range graphPeers {
		header += " | " + peer.name
	}
	s.table(header, rows)
	for i, peer := range graphPeers {
		ratio := geometricMean(ratios[i])
		s.target("a cost no higher than "+peer.name+"'s, in geometric mean", fmt.Sprintf("%.3f times it", ratio), ratio <= 1)
	}
	return nil
}

func graphCell(plan *model.Plan, used outcome) string {
	cost := amount(plan.Cost)
	if !plan.Status.Usable() {
		cost += `\*`
	}
	return fmt.Sprintf("%s (%s, %s)", cost, seconds(used.wall), mebibytes(used.peakBytes))
}

// eachGraphCase imports every graph for every target, and visits it.
func eachGraphCase(b *bench, targets []graphTarget, visit func(graphCase) error) error {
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
		for _, c.target = range targets {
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

func runScotch(b *bench, c graphCase) (*model.Plan, outcome, error) {
	graph, target, mapping := b.scratch("graph.grf"), b.scratch("target.tgt"), b.scratch("scotch.map")
	if err := os.WriteFile(target, []byte(c.target.scotch+"\n"), 0o600); err != nil {
		return nil, outcome{}, err
	}
	if _, err := b.run("gcv", "-ic", c.graph, graph); err != nil {
		return nil, outcome{}, err
	}
	used, err := b.run("scotch_gmap", "-Cd", "-b0.03", graph, target, mapping)
	if err != nil {
		return nil, used, err
	}
	numbers, err := readNumbers(mapping) // a count, then pairs of a vertex from 1 and a part from 0
	if err != nil {
		return nil, used, err
	}
	parts := make([]int, len(numbers)/2)
	for i := 1; i+1 < len(numbers); i += 2 {
		parts[numbers[i]-1] = numbers[i+1]
	}
	plan, err := checkParts(b, c, parts)
	return plan, used, err
}

func runMETIS(b *bench, c graphCase) (best *model.Plan, bestUsed outcome, err error) {
	for seed := 1; seed <= 5; seed++ {
		used, err := b.run("gpmetis", "-ufactor=30", fmt.Sprint("-seed=", seed), c.graph, strconv.Itoa(c.target.parts))
		if err != nil {
			return nil, used, err
		}
		parts, err := readNumbers(fmt.Sprint(c.graph, ".part.", c.target.parts))
		if err != nil {
			return nil, used, err
		}
		plan, err := checkParts(b, c, parts)
		if err != nil {
			return nil, used, err
		}
		if best == nil || plan.Cost < best.Cost {
			best, bestUsed = plan, used
		}
	}
	return best, bestUsed, nil
}

// checkParts costs a part, from 0, for each vertex.
func checkParts(b *bench, c graphCase, parts []int) (*model.Plan, error) {
	placement := make(map[string]string, len(parts))
	for vertex, part := range parts {
		placement[fmt.Sprint("main/", vertex+1)] = strconv.Itoa(part + 1)
	}
	plan, err := b.check(c.problem, placement)
	if err == nil {
		plan.Placement = nil // so that it does not count in a later child's peak memory
	}
	return plan, err
}

func readNumbers(path string) ([]int, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var numbers []int
	for word := range strings.FieldsSeq(string(data)) {
		n, err := strconv.Atoi(word)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}
