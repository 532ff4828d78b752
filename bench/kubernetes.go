package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-placement/berth/internal/engine/kube"
	"github.com/berth-placement/berth/internal/engine/kube/kubetest"
)

// kubeBench submits workloads to a real control plane.
type kubeBench struct {
	*bench
	cluster *kubetest.Cluster
}

func runKubernetes(b *bench, s *section) error {
	const nodes, jobs, seeds = 30, 40, 5
	s.textf("Real etcd, kube-apiserver and kube-scheduler, with %d nodes of 8 cores in 3 zones. %d jobs fill 85%% of the cores. "+
		"Each is a chain of 4 to 8 pods from a broker to a store, in zones drawn at random; its input rate is log-normal, and each pod "+
		"multiplies it by 1/3 to 2. The figures are the rates that cross zones, from where the scheduler bound the pods.", nodes, jobs)
	s.textf("*Affinity* prefers the zone of the job's other pods; *and endpoint* also prefers that of its busier endpoint. " +
		"`berth kube` runs with the shipped RBAC. *Together*, it finds all jobs waiting; *one by one*, each job is bound before the next " +
		"is submitted, and nothing is moved. *Killed* is together, with SIGKILL once a job is partly released, and a restart.")
	dir := b.scratch("kubernetes")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	cluster, err := kubetest.Start(b.ctx, dir, "deploy")
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := kubetest.Create(b.ctx, cluster, kubetest.NewWorkload(nodes, jobs, 0).Nodes...); err != nil {
		return err
	}
	k := kubeBench{b, cluster}
	const baselines = 3
	ways := []func(*kubetest.Workload) error{k.stock(kubetest.None), k.stock(kubetest.NearJob), k.stock(kubetest.NearEndpoint), k.together, k.oneByOne, k.killed}
	var rows [][]string
	faults, belowStock, belowAffinity := 0, 1.0, 1.0
	for seed := range uint64(seeds) {
		w, row := kubetest.NewWorkload(nodes, jobs, seed+1), []string{strconv.FormatUint(seed+1, 10)}
		if !b.wants(row[0]) {
			continue
		}
		var traffic []float64
		for i, way := range ways {
			o, err := k.measure(w, way)
			if err != nil {
				return err
			}
			cell := amount(o.CrossZone)
			if o != (kubetest.Outcome{CrossZone: o.CrossZone}) {
				cell += fmt.Sprintf(" (%d unbound, %d unplanned, %d overfull)", o.Unbound, o.Unplanned, o.Overfull)
				if i >= baselines {
					faults++
				}
			}
			traffic, row = append(traffic, o.CrossZone), append(row, cell)
		}
		worst := slices.Max(traffic[baselines:])
		belowStock, belowAffinity = min(belowStock, 1-worst/traffic[0]), min(belowAffinity, 1-worst/slices.Min(traffic[1:baselines]))
		rows = append(rows, row)
		fmt.Fprintln(os.Stderr, row)
	}
	s.table("Seed | Stock scheduler | Affinity | Affinity and endpoint | berth, together | berth, one by one | berth, killed", rows)
	s.target("with berth every pod is planned and bound and no node is overfull, also after a kill", fmt.Sprintf("%d runs with a fault", faults), faults == 0)
	s.target("50% less traffic than the stock scheduler", percent(belowStock)+" in berth's worst run", belowStock >= 0.5)
	s.target("20% less than the better preferred affinity", percent(belowAffinity)+" in berth's worst run", belowAffinity >= 0.2)
	return nil
}

func (k kubeBench) measure(w *kubetest.Workload, way func(*kubetest.Workload) error) (kubetest.Outcome, error) {
	if err := way(w); err != nil {
		return kubetest.Outcome{}, err
	}
	pods, err := k.cluster.Pods(k.ctx, "")
	return w.Measure(pods), errors.Join(err, k.cluster.DeletePods(k.ctx))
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
	cmd := exec.CommandContext(k.ctx, k.scratch("berth"), "kube", "--kubeconfig", k.cluster.Berth, "--settle", "20ms", "--lease-duration", "3s")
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
