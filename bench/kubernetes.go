package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
)

// kubeBench submits workloads to a real control plane.
type kubeBench struct {
	*bench
	cluster *kubetest.Cluster
}

// startKube starts a control plane with its files in a new folder. The caller must stop it.
func startKube(b *bench, folder string) (kubeBench, error) {
	if err := os.Mkdir(b.scratch(folder), 0o700); err != nil {
		return kubeBench{}, err
	}
	cluster, err := kubetest.Start(b.ctx, b.scratch(folder), "deploy")
	return kubeBench{b, cluster}, err
}

const (
	kubeNodes, kubeJobs, kubeSeeds = 30, 40, 5
	// kubeBaselines is how many of a seed's outcomes come before berth's.
	kubeBaselines = 3
)

func runKubernetes(b *bench, s *section) error {
	s.textf("Real etcd, kube-apiserver and kube-scheduler, with %d nodes of 8 cores in 3 zones. %d jobs fill 85%% of the cores. "+
		"Each is a chain of 4 to 8 pods from a broker to a store, in zones drawn at random; its input rate is log-normal, and each pod "+
		"multiplies it by 1/3 to 2. The figures are the rates that cross zones, from where the scheduler bound the pods; an unbound "+
		"pod adds none.", kubeNodes, kubeJobs)
	s.textf("*Affinity* prefers the zone of the job's other pods; *and endpoint* also prefers that of its busier endpoint. " +
		"`berth kube` runs at its defaults, with the shipped RBAC. *Together*, it finds all jobs waiting; with seed 1 it also gets SIGKILL while a job " +
		"is partly released, and is restarted. *One by one*, each job is bound before the next is submitted, and nothing is moved. The pods have no owner, so the zones keep no reserve.")
	results := make([][]kubetest.Outcome, kubeSeeds+1)
	var group errgroup.Group
	group.SetLimit(2) // the controller's solves are timed, but it mostly waits
	for seed := 1; seed <= kubeSeeds; seed++ {
		if b.wants(strconv.Itoa(seed)) {
			group.Go(func() (err error) {
				results[seed], err = runKubeSeed(b, seed)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var rows [][]string
	faults, stock, affinity, guided := 0, 1.0, 1.0, 1.0
	for seed, outcomes := range results {
		if outcomes == nil {
			continue
		}
		row := []string{strconv.Itoa(seed)}
		for i, o := range outcomes {
			cell, clean := amount(o.CrossZone), o == kubetest.Outcome{CrossZone: o.CrossZone}
			if !clean {
				cell += fmt.Sprintf(" (%d unbound, %d unplanned, %d overfull)", o.Unbound, o.Unplanned, o.Overfull)
			}
			if row = append(row, cell); i < kubeBaselines {
				continue
			}
			if !clean {
				faults++
			}
			below := func(baseline int) float64 { return 1 - o.CrossZone/outcomes[baseline].CrossZone }
			stock, affinity, guided = min(stock, below(0)), min(affinity, below(1)), min(guided, below(2))
		}
		rows = append(rows, row)
	}
	s.table("Seed | Stock scheduler | Affinity | Affinity and endpoint | berth, together | berth, one by one", rows)
	s.textf("In its worst run berth had %s less traffic than the stock scheduler, %s less than affinity, and %s less than affinity "+
		"and endpoint. In %d of its runs a pod was unbound or unplanned, or a node overfull.", percent(stock), percent(affinity), percent(guided), faults)
	return nil
}

// runKubeSeed places one workload in each way, on a control plane of its own.
func runKubeSeed(b *bench, seed int) (outcomes []kubetest.Outcome, err error) {
	k, err := startKube(b, fmt.Sprint("kubernetes-", seed))
	if err != nil {
		return nil, err
	}
	defer k.cluster.Stop()
	w := kubetest.NewWorkload(kubeNodes, kubeJobs, uint64(seed))
	if err := kubetest.Create(b.ctx, k.cluster, w.Nodes...); err != nil {
		return nil, err
	}
	together := k.together
	if seed == 1 {
		together = k.killed
	}
	for _, way := range []func(*kubetest.Workload) error{k.stock(kubetest.None), k.stock(kubetest.NearJob), k.stock(kubetest.NearEndpoint), together, k.oneByOne} {
		o, err := k.measure(w, way)
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w", seed, err)
		}
		outcomes = append(outcomes, o)
		fmt.Fprintf(os.Stderr, "seed %d: %+v\n", seed, o)
	}
	return outcomes, nil
}

func (k kubeBench) measure(w *kubetest.Workload, way func(*kubetest.Workload) error) (kubetest.Outcome, error) {
	if err := errors.Join(k.cluster.DeletePods(k.ctx), way(w)); err != nil {
		return kubetest.Outcome{}, err
	}
	pods, err := k.cluster.Pods(k.ctx, "")
	return w.Measure(pods), err
}

func (k kubeBench) submit(hint kubetest.Hint, jobs ...kubetest.Job) error {
	for _, job := range jobs {
		if err := kubetest.Create(k.ctx, k.cluster, job.Pods(hint)...); err != nil {
			return err
		}
	}
	return nil
}

func (k kubeBench) stock(hint kubetest.Hint) func(*kubetest.Workload) error {
	return func(w *kubetest.Workload) error {
		if err := k.submit(hint, w.Jobs...); err != nil {
			return err
		}
		return k.cluster.AwaitBound(k.ctx, true)
	}
}

// controlled runs the controller during work, and then sends it a signal.
func (k kubeBench) controlled(signal os.Signal, work func() error) error {
	cmd := exec.CommandContext(k.ctx, k.scratch("berth"), "kube", "--kubeconfig", k.cluster.Berth)
	if err := cmd.Start(); err != nil {
		return err
	}
	err := errors.Join(work(), cmd.Process.Signal(signal))
	if exit := cmd.Wait(); signal != os.Kill {
		err = errors.Join(err, exit)
	}
	return err
}

func (k kubeBench) finish() error {
	return k.controlled(os.Interrupt, func() error { return k.cluster.AwaitBound(k.ctx, true) })
}

func (k kubeBench) together(w *kubetest.Workload) error {
	if err := k.submit(kubetest.Gate, w.Jobs...); err != nil {
		return err
	}
	return k.finish()
}

func (k kubeBench) oneByOne(w *kubetest.Workload) error {
	return k.controlled(os.Interrupt, func() error {
		for _, job := range w.Jobs {
			if err := errors.Join(k.submit(kubetest.Gate, job), k.cluster.AwaitBound(k.ctx, true)); err != nil {
				return err
			}
		}
		return nil
	})
}

// killed kills the controller after its first release, again and again until
// that leaves some job partly gated, and then lets another finish.
func (k kubeBench) killed(w *kubetest.Workload) error {
	if err := k.submit(kubetest.Gate, w.Jobs...); err != nil {
		return err
	}
	for {
		pods, err := k.cluster.Pods(k.ctx, "")
		if err != nil {
			return err
		}
		next := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return kube.Gated(&pod) })
		if next < 0 {
			return errors.New("no kill came in the middle of a job")
		}
		if partlyGated(pods) {
			return k.finish()
		}
		if err := k.controlled(os.Kill, func() error {
			return kubetest.Await(k.ctx, func() error {
				now, err := k.cluster.Pods(k.ctx, "metadata.name="+pods[next].Name)
				if err == nil && kube.Gated(&now[0]) {
					err = errors.New("the controller released no pod")
				}
				return err
			})
		}); err != nil {
			return err
		}
	}
}

func partlyGated(pods []corev1.Pod) bool {
	gated := map[string]bool{}
	for _, pod := range pods {
		job := pod.Annotations[kube.KeyJob]
		if other, seen := gated[job]; seen && other != kube.Gated(&pod) {
			return true
		}
		gated[job] = kube.Gated(&pod)
	}
	return false
}
