package kube_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/model"
)

// live is a test on a real control plane.
type live struct {
	*testing.T
	*kubetest.Cluster
	workload *kubetest.Workload
	deploy   string
}

func TestControlPlane(t *testing.T) {
	for _, program := range kubetest.Programs {
		testenv.Program(t, program)
	}
	deploy, workload := filepath.Join(testenv.Root(t), "deploy"), kubetest.NewWorkload(9, 12, 1)
	cluster, err := kubetest.Start(t.Context(), t.TempDir(), deploy)
	must(t, err)
	t.Cleanup(cluster.Stop)
	must(t, kubetest.Create(t.Context(), cluster, workload.Nodes...))
	for _, c := range []struct {
		name string
		run  func(live)
	}{
		{"the scheduler follows the plan", live.follows},
		{"a standby finishes a killed leader's job", live.failOver},
		{"strands no pod", live.deadline},
		{"keeps the pod's own affinity", live.exactNode},
		{"ships a valid Deployment and few rights", live.manifests},
		{"rebalances within a budget", live.rebalance},
		{"swaps two pods", live.swap},
		{"evicts a pod that is stuck", live.stuck},
		{"binds what the stock scheduler binds", live.scenarios},
		{"an audit's saving comes true", live.saving},
	} {
		t.Run(c.name, func(t *testing.T) {
			must(t, cluster.DeletePods(t.Context()))
			c.run(live{t, cluster, workload, deploy})
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// client connects with the shipped service account. Requests that allow refuses
// are never sent.
func (l live) client(allow func(*http.Request) bool) *kube.Client {
	config, _, err := kube.Target{Kubeconfig: l.Berth}.Config()
	must(l, err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if allow != nil && !allow(r) {
				return nil, errors.New("cut off")
			}
			return next.RoundTrip(r)
		})
	})
	client, err := kube.NewClient(config, time.Minute)
	must(l, err)
	return client
}

// control runs a controller until stop is called or the test ends.
func (l live) control(adjust func(*kube.Controller)) (stop func()) {
	c := &kube.Controller{
		Client: l.client(nil), Log: slog.New(slog.NewTextHandler(l.Output(), nil)), Namespace: "berth-system",
		Term: 5 * time.Second, Settle: 100 * time.Millisecond, Deadline: time.Minute, Time: time.Minute,
	}
	if adjust != nil {
		adjust(c)
	}
	ctx, cancel := context.WithCancel(l.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			l.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	l.Cleanup(stop)
	return stop
}

func (l live) kubectl(args ...string) string {
	l.Helper()
	out, err := l.Kubectl(l.Context(), args...)
	must(l, err)
	return out
}

func (l live) create(pods ...*corev1.Pod) { must(l, kubetest.Create(l.Context(), l.Cluster, pods...)) }

func (l live) submit(hint kubetest.Hint) {
	for _, job := range l.workload.Jobs {
		l.create(job.Pods(hint)...)
	}
}

// settled returns the pods once each is bound.
func (l live) settled() []corev1.Pod {
	l.Helper()
	must(l, l.AwaitBound(l.Context(), false))
	pods, err := l.Pods(l.Context(), "")
	must(l, err)
	return pods
}

func (l live) awaitEvent(selector, text string) {
	l.Helper()
	must(l, kubetest.Await(l.Context(), func() error {
		if out := l.kubectl("get", "events", "--field-selector", selector); !strings.Contains(out, text) {
			return fmt.Errorf("no event says %q:\n%s", text, out)
		}
		return nil
	}))
}

func (l live) imported() *kube.Imported {
	snapshot, err := l.client(nil).Snapshot(l.Context())
	must(l, err)
	imported, err := kube.Import(snapshot, kube.Settings{SingleZone: true})
	must(l, err)
	return imported
}

// costNow evaluates the placement in force.
func (l live) costNow() float64 {
	imported := l.imported()
	plan, err := berth.Check(l.Context(), imported.Problem, imported.Current, model.Options{})
	must(l, err)
	return plan.Cost
}

// follows has the scheduler bind a whole workload, which must then cost what a plan for it does.
// The benchmarks compare that with the scheduler's own results, which vary with how it breaks ties.
func (l live) follows() {
	l.submit(kubetest.Gate)
	plan, err := berth.Place(l.Context(), l.imported().Problem, model.Options{Effort: 500})
	must(l, err)
	l.control(nil)
	got := l.workload.Measure(l.settled())
	if got != (kubetest.Outcome{CrossZone: got.CrossZone}) || got.CrossZone > 1.1*plan.Cost {
		l.Errorf("%+v, where a plan costs %v", got, plan.Cost)
	}
	if cost := l.costNow(); cost < got.CrossZone-1e-6 || cost > got.CrossZone+1e-6 {
		l.Errorf("the imported placement costs %v, but %v crosses zones", cost, got.CrossZone)
	}
	l.awaitEvent("reason=Planned,involvedObject.name=job-0-0", "planned for node")
}

func (l live) failOver() {
	const before = 2 // fewer than any job has
	var patches atomic.Int32
	dead := make(chan struct{})
	l.submit(kubetest.Gate)
	kill := l.control(func(c *kube.Controller) {
		c.Client = l.client(func(r *http.Request) bool {
			if r.Method == http.MethodPatch && patches.Add(1) == before+1 {
				close(dead)
			}
			return patches.Load() <= before // so it cannot even give up its lease
		})
	})
	select {
	case <-dead:
	case <-time.After(2 * time.Minute):
		l.Fatal("the first leader released no pod")
	}
	kill()
	start := time.Now()
	l.control(nil)
	if got := l.workload.Measure(l.settled()); got != (kubetest.Outcome{CrossZone: got.CrossZone}) {
		l.Errorf("%+v", got)
	}
	if waited := time.Since(start); waited < 5*time.Second {
		l.Errorf("the standby took over after %v, within the leader's term", waited)
	}
}

func (l live) deadline() {
	l.control(func(c *kube.Controller) { c.Deadline = 2 * time.Second })
	causes := map[string]string{
		"partial": "only 1 of its 2 pods", "slow": "found no placement", "typo": `"berth/streams"`,
		"jobless": "no annotation berth/job", "lost": `has zone "z"`,
	}
	jobless := kubetest.Pod("", "jobless", 100)
	jobless.Annotations = nil
	l.create(
		kubetest.Pod("partial", "partial", 100, kube.KeyPods, "2"),
		kubetest.Pod("slow", "slow", 100, kube.KeyMaxLatency, "1ms", kube.KeyLatency, "2ms"),
		kubetest.Pod("typo", "typo", 100, "berth/stream", "[]"),
		jobless,
		kubetest.Pod("lost", "lost", 100, kube.KeyEndpoints, "{broker: {zone: z}}"),
		kubetest.Pod("fine", "fine", 100),
	)
	for _, pod := range l.settled() {
		got, want := pod.Annotations[kube.KeyUnplanned], causes[pod.Name]
		if !strings.Contains(got, want) || want != "" && pod.Spec.Affinity != nil {
			l.Errorf("%s: unplanned because %q, want %q; affinity %v", pod.Name, got, want, pod.Spec.Affinity)
		}
	}
	l.awaitEvent("reason=Unplanned", "only 1 of its 2 pods")
}

func (l live) exactNode() {
	l.control(func(c *kube.Controller) { c.ExactNode = true })
	pod := kubetest.Pod("own", "own", 100, kube.KeyEndpoints, "{broker: {node: node-4}}", kube.KeyStreams, "[{from: broker, rate: 1}]")
	pod.Spec.Affinity = requireHosts([]string{"node-0"}, []string{"node-2", "node-7"})
	l.create(pod)
	if got := l.settled()[0]; got.Spec.NodeName != "node-7" || got.Annotations[kube.KeyNode] != "node-7" {
		l.Errorf("bound to %s with %v, want node-7: the one allowed node in the broker's zone", got.Spec.NodeName, got.Annotations)
	}
}

func (l live) manifests() {
	l.kubectl("create", "--dry-run=server", "--warnings-as-errors", "-f", filepath.Join(l.deploy, "controller.yaml"))
	for _, right := range []string{"get secrets", "delete pods", "create pods", "create pods --subresource=eviction", "patch nodes"} {
		args := append([]string{"auth", "can-i", "--as=system:serviceaccount:berth-system:berth"}, strings.Fields(right)...)
		if out, _ := l.Kubectl(l.Context(), args...); !strings.HasPrefix(out, "no") {
			l.Errorf("may berth %s? %q", right, out)
		}
	}
}

// rebalance starts the example job while only zone c is open, where it costs
// 160; it could cost 5.
func (l live) rebalance() {
	defer l.kubectl("delete", "deployments,replicasets,poddisruptionbudgets", "--all")
	// They stop first: one whose watch lags would replace what is deleted.
	stopControllers, err := l.StartControllers()
	must(l, err)
	defer stopControllers()
	l.kubectl("cordon", "-l", corev1.LabelTopologyZone+"!=c")
	l.kubectl("create", "-f", filepath.Join(l.deploy, "example-job.yaml"))
	l.allowEvictions()
	l.kubectl("create", "poddisruptionbudget", "filter", "--selector=app=filter", "--max-unavailable=1")
	markReady := func() {
		for _, pod := range l.settled() {
			must(l, l.MarkReady(l.Context(), &pod))
		}
	}
	var evictions, rounds atomic.Int32
	// costAfter runs rounds until the job costs no more than want, and three more.
	costAfter := func(moveCost model.Quantity, want float64, wantEvictions int32) {
		l.Helper()
		stop := l.control(func(c *kube.Controller) {
			c.Rebalance, c.MaxMoves, c.Settings = time.Millisecond, 2, kube.Settings{Move: moveCost, SingleZone: true}
			c.Client = l.client(func(r *http.Request) bool {
				if strings.HasSuffix(r.URL.Path, "/poddisruptionbudgets") {
					rounds.Add(1)
				} else if strings.HasSuffix(r.URL.Path, "/eviction") {
					evictions.Add(1)
				}
				return true
			})
		})
		defer stop()
		enough := int32(0)
		must(l, kubetest.Await(l.Context(), func() error {
			if pods, cost := l.settled(), l.costNow(); len(pods) != 3 || cost != want {
				return fmt.Errorf("%d pods cost %v, want %v", len(pods), cost, want)
			}
			if enough == 0 {
				enough = rounds.Load() + 3
			}
			if rounds.Load() < enough {
				return errors.New("too few rounds")
			}
			return nil
		}))
		if got := evictions.Swap(0); got != 2*wantEvictions { // each has a dry run
			l.Fatalf("%d eviction requests, want %d", got, 2*wantEvictions)
		}
	}
	costAfter(1, 160, 0)
	markReady()
	l.kubectl("uncordon", "-l", corev1.LabelTopologyZone+"!=c")
	costAfter(100, 160, 0) // no move repays its cost
	costAfter(1, 55, 2)    // the budget holds the second filter while the first is not ready
	markReady()
	costAfter(1, 5, 1)
	l.awaitEvent("reason=Rebalancing", "evicted for node")
}

func (l live) allowEvictions() {
	l.kubectl("apply", "--validate=false", "-f", filepath.Join(l.deploy, "rbac-rebalance.yaml"))
}

// stateful returns a pod of a StatefulSet whose part the test plays.
func stateful(name string, millicores int64, annotations ...string) *corev1.Pod {
	pod := kubetest.Pod(name, name, millicores, annotations...)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "set", UID: "set", Controller: new(true)}}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
	return pod
}

func (l live) awaitEmpty() {
	l.Helper()
	must(l, kubetest.Await(l.Context(), func() error {
		pods, err := l.Pods(l.Context(), "")
		if len(pods) > 0 {
			return fmt.Errorf("pod %s was not evicted", pods[0].Name)
		}
		return err
	}))
}

// swap has two pods, each of which fills a node, want node-0. The one that has
// it wants it less, and is replaced first: only the round's plan keeps it away.
func (l live) swap() {
	l.allowEvictions()
	l.control(func(c *kube.Controller) { c.Rebalance, c.MaxMoves = time.Millisecond, 2 })
	for range 2 { // the pods, and then their replacements
		for i, name := range []string{"light", "heavy"} {
			pod := stateful(name, 7000, kube.KeyEndpoints, "{broker: {zone: a}}", kube.KeyStreams, fmt.Sprintf("[{from: broker, rate: %d}]", 1+9*i))
			pod.Spec.Affinity = requireHosts([]string{"node-0", "node-1"})
			l.create(pod)
			if i == 0 {
				l.settled()
			}
		}
		if pods := l.settled(); len(pods) == 2 && pods[0].Name == "heavy" && pods[0].Spec.NodeName == "node-0" {
			return
		}
		l.awaitEmpty()
	}
	l.Error("the pods went back to their old nodes")
}

// stuck submits a pod as if berth had narrowed it. The scheduler refuses it, as its
// claim does not exist.
func (l live) stuck() {
	l.allowEvictions()
	pod := stateful("stuck", 100, kube.KeyNode, "node-0", "berth/narrowed", "zone")
	pod.Spec.SchedulingGates = nil
	pod.Spec.Volumes = []corev1.Volume{{Name: "state", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "absent"},
	}}}
	l.create(pod)
	stop := l.control(func(c *kube.Controller) { c.Deadline = time.Second })
	l.awaitEvent("reason=Stuck", "no room")
	stop()
	l.control(func(c *kube.Controller) { c.Rebalance, c.MaxMoves, c.Deadline = time.Millisecond, 1, time.Second })
	l.awaitEmpty()
}
