package main

import (
	"slices"
	"strings"
)

// leastGap, in per cent, stands for any smaller gap on a logarithmic scale.
const leastGap = 0.0001

// againstKnown places a whole set within each limit, reports that, and returns the
// results of the last.
func againstKnown(b *bench, s *section, kind string, limits ...string) (knownResults, error) {
	instances, err := readKnown(b, kind)
	if err != nil {
		return nil, err
	}
	byLimit, err := placeKnown(b, kind, instances, placeInTime, limits...)
	if err != nil {
		return nil, err
	}
	limitTable(s, limits, byLimit)
	return byLimit[len(limits)-1], b.plot(s, costPlot{
		file: "plots/" + kind + ".png", measure: "Mean gap to the best known cost, in %", curves: []curve{gapCurve("berth", byLimit, 0)},
	})
}

func runGQAP(b *bench, s *section) error {
	s.textf("The instances of Cordeau, Gaudioso, Laporte and Moccia, of 20 to 50 tasks on 6 to 20 nodes: " +
		"`berth import gqap`, then `berth place --time T`, beside the best known costs.")
	_, err := againstKnown(b, s, "gqap", "10ms", "30ms", "100ms", "300ms", "1s")
	return err
}

func runQAPLIB(b *bench, s *section) error {
	s.textf("QAPLIB (Burkard, Çela, Karisch and Rendl): `berth import qaplib`, then `berth place --time T`, beside the best known costs.")
	results, err := againstKnown(b, s, "qaplib", "100ms", "1s", "10s")
	if err != nil {
		return err
	}
	s.textf("By family, at 10 s:")
	results.familyTable(s)
	return nil
}

func runGAP(b *bench, s *section) error {
	s.textf("Types C, D and E (Chu and Beasley; Yagiura et al.), from 100 tasks on 5 nodes to 1,600 on 40: `berth import gap`, " +
		"then `berth place --time T`, beside HiGHS with the same limit on the program that `berth export mps` writes.")
	instances, err := readKnown(b, "gap")
	if err != nil {
		return err
	}
	instances = slices.DeleteFunc(instances, func(k known) bool { return !strings.Contains("cde", k.file[:1]) })
	limits := []string{"100ms", "1s", "10s"}
	ours, err := placeKnown(b, "gap", instances, placeInTime, limits...)
	if err != nil {
		return err
	}
	theirs, err := placeKnown(b, "gap", instances, highs.place, limits[1:]...)
	if err != nil {
		return err
	}
	berth, peer := ours[len(ours)-1], theirs[len(theirs)-1]
	var rows [][]string
	var cheaper, sooner []string
	for i, r := range berth {
		rows = append(rows, []string{r.file, amount(r.best), timedCost(r.cost, r.used.wall), timedCost(peer[i].cost, peer[i].used.wall)})
		if peer[i].cost < r.cost {
			cheaper = append(cheaper, r.file)
		} else if peer[i].cost == r.cost && peer[i].used.wall < r.used.wall*9/10 {
			sooner = append(sooner, r.file)
		}
	}
	s.table("Instance | Best known | berth, 10 s | HiGHS, 10 s", rows)
	s.textf("The mean gap is %.4f%% for berth and %.4f%% for HiGHS.", 100*berth.meanGap(), 100*peer.meanGap())
	s.textf("HiGHS is cheaper on %s. It stops sooner, with a proof, on %s.", listed(cheaper), listed(sooner))
	return b.plot(s, costPlot{
		file: "plots/gap.png", measure: "Mean gap to the best known cost, in %", logarithmic: true,
		curves: []curve{gapCurve("berth", ours, leastGap), gapCurve("HiGHS", theirs, leastGap)},
	})
}
