package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
)

const (
	kubeScenarios = 200
	// kubePlanes is how many control planes share the scenarios. Each mostly waits.
	kubePlanes = 3
	// kubeReplays is how often the stock scheduler plays a scenario again, at most, if berth did worse.
	kubeReplays = 10
)

// scenarioPlays is a scenario's plays: with the stock scheduler alone, and with berth.
type scenarioPlays struct {
	stock, berth *kubetest.Play
	// unsteady says that the stock scheduler's second play was worse than its first, and
	// alwaysWorse that berth's was worse than all of the stock scheduler's.
	unsteady, alwaysWorse bool
}

func worse(c kubetest.Comparison) bool { return len(c.Unbound)+len(c.Uneven) > 0 }

func runKubeScenarios(b *bench, s *section) error {
	s.textf("Real etcd, kube-apiserver, kube-scheduler and kube-controller-manager. Each seeded scenario has three zones of one to three " +
		"nodes, of which one zone may be full from the start, and two or three Deployments that a broker draws to a zone. Two in three " +
		"have a hard or soft spread or anti-affinity. Three events follow: scale-ups, which may exceed the room, rollouts, drains, new " +
		"nodes and Deployments of high priority. All pods are of one size, so that counts of them compare. Each scenario is played " +
		"with the stock scheduler alone, and then with `berth kube` at its defaults. The delay compares the k-th binding of each event. " +
		"The scheduler breaks ties at random, so that its own plays of a scenario may differ.")
	results := make([]scenarioPlays, kubeScenarios+1)
	var group errgroup.Group
	for plane := range kubePlanes {
		var seeds []int
		for seed := 1 + plane; seed <= kubeScenarios; seed += kubePlanes {
			if b.wants(strconv.Itoa(seed)) {
				seeds = append(seeds, seed)
			}
		}
		if len(seeds) > 0 {
			group.Go(func() error { return playScenarios(b, seeds, results) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var unbound, uneven, broken, alwaysWorse, unsteady []string
	var delays []time.Duration
	var stock, berth kubetest.Play
	for seed, r := range results {
		if r.berth == nil {
			continue
		}
		c := r.berth.Against(r.stock)
		for list, faults := range map[*[]string][]string{&unbound: c.Unbound, &uneven: c.Uneven, &broken: r.berth.Broken} {
			if len(faults) > 0 {
				*list = append(*list, strconv.Itoa(seed))
			}
		}
		if r.alwaysWorse {
			alwaysWorse = append(alwaysWorse, strconv.Itoa(seed))
		}
		if r.unsteady {
			unsteady = append(unsteady, strconv.Itoa(seed))
		}
		delays = append(delays, c.Delay)
		stock.Pods, stock.Remote = stock.Pods+r.stock.Pods, stock.Remote+r.stock.Remote
		berth.Pods, berth.Remote = berth.Pods+r.berth.Pods, berth.Remote+r.berth.Remote
	}
	if len(delays) == 0 {
		return nil
	}
	slices.Sort(delays)
	remote := func(p kubetest.Play) string { return percent(float64(p.Remote) / float64(p.Pods)) }
	s.table(fmt.Sprintf("With berth, in %d scenarios | Result", len(delays)), [][]string{
		{"Seeds in which a hard constraint was broken", listed(broken)},
		{"Seeds in which some event ended with fewer pods bound", listed(unbound)},
		{"Seeds in which a soft spread ended more uneven", listed(uneven)},
		{fmt.Sprintf("Of those, seeds in which berth also did worse than each of %d more plays of the stock scheduler", kubeReplays), listed(alwaysWorse)},
		{"For comparison, seeds in which the stock scheduler's second play did worse than its first", listed(unsteady)},
		{"A scenario's longest delay: median, and most", seconds(delays[len(delays)/2]) + ", " + seconds(delays[len(delays)-1])},
		{"Pods outside their broker's zone", remote(berth) + ", against " + remote(stock)},
	})
	return nil
}

// playScenarios plays some seeds on a control plane of their own.
func playScenarios(b *bench, seeds []int, results []scenarioPlays) error {
	k, err := startKube(b, fmt.Sprint("scenarios-", seeds[0]))
	if err != nil {
		return err
	}
	defer k.cluster.Stop()
	if _, err := k.cluster.StartControllers(); err != nil {
		return err
	}
	return k.controlled(os.Interrupt, func() error {
		for _, seed := range seeds {
			r := &results[seed]
			if err := r.play(k, kubetest.NewScenario(uint64(seed))); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			fmt.Fprintf(os.Stderr, "seed %d: %+v %q\n", seed, r.berth.Against(r.stock), r.berth.Broken)
		}
		return nil
	})
}

func (r *scenarioPlays) play(k kubeBench, scenario *kubetest.Scenario) (err error) {
	if r.stock, err = scenario.Play(k.ctx, k.cluster, "stock", false, nil); err != nil {
		return err
	}
	if r.berth, err = scenario.Play(k.ctx, k.cluster, "berth", true, r.stock); err != nil {
		return err
	}
	r.alwaysWorse = worse(r.berth.Against(r.stock))
	for replay := 0; replay == 0 || r.alwaysWorse && replay < kubeReplays; replay++ {
		again, err := scenario.Play(k.ctx, k.cluster, fmt.Sprint("replay", replay), false, r.stock)
		if err != nil {
			return err
		}
		r.unsteady = r.unsteady || replay == 0 && worse(again.Against(r.stock))
		r.alwaysWorse = r.alwaysWorse && worse(r.berth.Against(again))
	}
	return nil
}
