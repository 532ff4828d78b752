package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-placement/berth/model"
)

const (
	threadsEffort  = "3000"
	threadsRepeats = 5
)

func runThreads(b *bench, s *section) error {
	s.textf("`berth place --effort %s --threads N`, on a problem for each engine. The placement is the same at any number of threads; "+
		"the run fails if it is not. Times are the medians of %d runs. Cores that share hardware slow each other, so the last column gives "+
		"the machine's limit: the share that perfect division would give, going by two one-thread runs at once.", threadsEffort, threadsRepeats)
	var rows [][]string
	var shares, limits []float64
	for _, c := range []struct {
		name    string
		command []string // nil for a file
	}{
		{"trees/nodes-100.json", nil},
		{"edge/pipelines-300.json", nil},
		{"edge, 10,000 operators", []string{"generate", "edge", "--operators", "10000"}},
		{"edge, 100,000 operators", []string{"generate", "edge", "--operators", "100000"}},
		{"graphs/4elt, 64 parts", []string{"import", "metis", b.data("graphs", "4elt.graph"), "--parts", "64"}},
		{"qaplib/sko100a", []string{"import", "qaplib", b.data("qaplib", "sko100a.dat")}},
		{"gap/d20400", []string{"import", "gap", b.data("gap", "d20400")}},
		{"gqap/50-10-95", []string{"import", "gqap", b.data("gqap", "50-10-95.txt")}},
	} {
		if !b.wants(c.name) {
			continue
		}
		problem, err := b.fileOrProblem(c.name, c.command)
		if err != nil {
			return err
		}
		r, err := compareThreads(b, problem)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		share, limit := r.two.Seconds()/r.one.Seconds(), r.divided.Seconds()/r.one.Seconds()
		shares, limits = append(shares, share), append(limits, limit)
		rows = append(rows, []string{c.name, costOf(r.plan), seconds(r.one), seconds(r.two), fmt.Sprintf("%.2f", share), fmt.Sprintf("%.2f", limit)})
	}
	s.table("Problem | Cost | One thread | Two threads | Share | Machine's limit", rows)
	s.textf("In geometric mean the share is %.2f, where the machine's limit is %.2f.", geometricMean(shares), geometricMean(limits))
	return plotThreads(b, s)
}

// threadsRun is the plan of a problem, and the median times that it takes.
type threadsRun struct {
	plan              *model.Plan
	one, two, divided time.Duration
}

func compareThreads(b *bench, problem string) (r threadsRun, err error) {
	place := func(threads int) (*model.Plan, outcome, error) {
		return b.plan("place", problem, "--effort", threadsEffort, "--threads", strconv.Itoa(threads))
	}
	var walls [2][]time.Duration
	var divided []time.Duration
	for range threadsRepeats {
		for i := range walls {
			plan, used, err := place(i + 1)
			if err != nil {
				return r, err
			}
			r.plan = cmp.Or(r.plan, plan)
			if !maps.Equal(r.plan.Placement, plan.Placement) {
				return r, errors.New("two runs gave different placements")
			}
			walls[i] = append(walls[i], used.wall)
		}
		var pair [2]outcome
		var group errgroup.Group
		for i := range pair {
			group.Go(func() (err error) { _, pair[i], err = place(1); return err })
		}
		if err := group.Wait(); err != nil {
			return r, err
		}
		// The two cores' speeds add up.
		divided = append(divided, time.Duration(1/(1/float64(pair[0].wall)+1/float64(pair[1].wall))))
	}
	r.one, r.two, r.divided = median(walls[0]), median(walls[1]), median(divided)
	return r, nil
}

func plotThreads(b *bench, s *section) error {
	if !b.wants("plot") {
		return nil
	}
	s.textf("The plot gives the medians of `berth place --time T --threads N` with three seeds, on 10,000 operators.")
	problem, err := b.problem("generate", "edge", "--operators", "10000")
	if err != nil {
		return err
	}
	curves := []curve{{name: "one thread"}, {name: "two threads"}}
	for i := range curves {
		for _, limit := range []string{"250ms", "500ms", "1s", "2s"} {
			costs, walls, err := b.placeBySeed(3, problem, "--time", limit, "--threads", strconv.Itoa(i+1))
			if err != nil {
				return err
			}
			curves[i].add(median(walls), median(costs))
		}
	}
	return b.plot(s, costPlot{file: "plots/threads.png", measure: "Cost", curves: curves})
}
