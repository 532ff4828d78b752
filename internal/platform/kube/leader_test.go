package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
)

// stage is a cluster for one round of a leader, whose API server only records patches.
type stage struct {
	*testing.T
	*Snapshot
	*leader
}

// newStage reads files of testdata, or YAML.
func newStage(t *testing.T, sources ...string) *stage {
	t.Helper()
	var files []text.File
	for _, source := range sources {
		file, err := text.File{Name: "text", Data: []byte(source)}, error(nil)
		if !strings.Contains(source, ":") {
			file, err = text.Open(nil, filepath.Join("testdata", source))
		}
		if files = append(files, file); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Read(files...)
	if err != nil {
		t.Fatal(err)
	}
	c := &Controller{Log: slog.New(slog.DiscardHandler), Deadline: time.Hour, Time: time.Hour, MaxMoves: 1}
	return &stage{t, s, newLeader(c, &mirror{released: map[types.UID]*corev1.Pod{}, departures: map[departure]time.Time{}})}
}

// gated, in place of a node, stands for a pod that has just been made.
const gated = ""

// replicas adds a pod of a Deployment's revision on each node, and returns them.
func (s *stage) replicas(deployment int, revision string, nodes ...string) (pods []*corev1.Pod) {
	d := s.Deployments[deployment]
	for _, node := range nodes {
		template := d.Spec.Template.DeepCopy()
		p := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		p.Namespace, p.Name = d.Namespace, fmt.Sprint(d.Name, "-", len(s.Pods))
		p.UID, p.CreationTimestamp = types.UID(p.Name), metav1.Now()
		p.Labels["pod-template-hash"] = revision
		p.OwnerReferences = []metav1.OwnerReference{{Kind: kindReplicaSet, Name: d.Name + "-" + revision, Controller: new(true)}}
		if node != gated {
			p.Spec.NodeName, p.Spec.SchedulingGates = node, nil
		}
		s.Pods, pods = append(s.Pods, p), append(pods, p)
	}
	return pods
}

func stored[T metav1.Object](t *testing.T, objects []T) cache.Store {
	store := cache.NewStore(func(object any) (string, error) { return object.(metav1.Object).GetName(), nil })
	for _, object := range objects {
		if err := store.Add(object); err != nil {
			t.Fatal(err)
		}
	}
	return store
}

func (s *stage) round() *round {
	s.nodes, s.pods, s.volumes = stored(s.T, s.Nodes), stored(s.T, s.Pods), stored(s.T, s.Volumes)
	r, err := s.newRound()
	if err != nil {
		s.Fatal(err)
	}
	return r
}

// admit runs a round, and returns the patch that lifted each pod's gate.
func (s *stage) admit() map[string]corev1.Pod {
	var mutex sync.Mutex
	patches := map[string]corev1.Pod{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var patch corev1.Pod
		if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
			s.Error(err)
		}
		mutex.Lock()
		defer mutex.Unlock()
		patches[path.Base(r.URL.Path)] = patch
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Pod"}`)
	}))
	defer server.Close()
	var err error
	if s.Client, err = NewClient(&rest.Config{Host: server.URL}, time.Hour); err != nil {
		s.Fatal(err)
	}
	s.round().admit(s.Context())
	return patches
}

// outcome counts the patches of a round by zone: "a!" requires it, "a" prefers it, and "-" has no plan.
func (s *stage) outcome() string {
	counts := map[string]int{}
	for _, patch := range s.admit() {
		key := "-"
		if n, planned, _ := s.nodes.GetByKey(patch.Annotations[KeyNode]); planned {
			key = zone(n.(*corev1.Node))
			if patch.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
				key += "!"
			}
		}
		counts[key]++
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[key], key))
	}
	return strings.Join(parts, " ")
}

type outcomeCase struct {
	prepare func(*stage)
	want    string
}

// checkOutcomes runs a round for each case, on a fresh stage with the Deployments burst, batch and urgent.
func checkOutcomes(t *testing.T, cases map[string]outcomeCase) {
	t.Helper()
	for name, c := range cases {
		s := newStage(t, "pool-nodes.yaml", "burst.yaml", "batch.yaml", "urgent.yaml")
		c.prepare(s)
		if got := s.outcome(); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestNoPodWaitsForNothing(t *testing.T) {
	spread := func(when corev1.UnsatisfiableConstraintAction) func(*stage) {
		return func(s *stage) {
			s.Deployments[0].Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: when, LabelSelector: s.Deployments[0].Spec.Selector,
			}}
		}
	}
	hard, soft := spread(corev1.DoNotSchedule), spread(corev1.ScheduleAnyway)
	sized := func(s *stage) { s.Deployments[0].Spec.Template.Annotations[KeyPods] = "8" }
	// The pods of burst are drawn to zone b. Each zone has room for four.
	checkOutcomes(t, map[string]outcomeCase{
		"a new job waits for its pods": {func(s *stage) { sized(s); s.replicas(0, "1", gated) }, ""},
		"a running job does not":       {func(s *stage) { sized(s); s.replicas(0, "1", "xa", gated) }, "1b!"},
		"nor one that has just run": {func(s *stage) {
			sized(s)
			s.nodes = stored(s.T, s.Nodes)
			s.noteDeparture(s.replicas(0, "1", "xb")[0])
			s.Pods = nil
			s.replicas(0, "2", gated)
		}, "1b!"},
		"13 where 12 fit": {func(s *stage) {
			s.replicas(0, "1", append([]string{"xb", "xb"}, slices.Repeat([]string{gated}, 11)...)...)
		}, "1- 4a 2b 4c"},
		"no host gets every pod": {func(s *stage) { s.Nodes = s.Nodes[:4]; s.replicas(0, "1", "xb", gated) }, "1a!"},
		"a running pod's wish to be apart": {func(s *stage) {
			s.replicas(1, "1", "yb")[0].Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
					Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: s.Deployments[0].Spec.Selector},
				}},
			}}
			s.Nodes[4].Spec.Unschedulable = true
			s.replicas(0, "1", gated)
		}, "1a!"},
		"one that must preempt": {func(s *stage) {
			s.replicas(1, "1", slices.Repeat([]string{"ya", "yb", "yc"}, 4)...)
			s.replicas(2, "1", gated)[0].Annotations[KeyPods] = "2"
		}, "1-"},
		"the last room of a zone is only preferred": {func(s *stage) {
			s.FillZones = true
			s.replicas(1, "1", "xb", "xb", "xb")
			s.replicas(0, "1", gated)
		}, "1b"},
		"so is room that a stranger may take": {func(s *stage) {
			s.replicas(0, "1", gated, gated)[1].Spec.SchedulingGates = nil
		}, "1b"},
		"an uneven hard spread": {func(s *stage) { hard(s); s.replicas(0, "1", "xa", "xa", "xa", "xb", "xb", "xb", gated) }, "1c"},
		"a hard spread beside a cordoned zone": {func(s *stage) {
			hard(s)
			s.Nodes[4].Spec.Unschedulable = true
			s.replicas(0, "1", gated, gated, gated, gated)
		}, "2- 1a 1b"},
		"a soft spread counts the pods that run": {func(s *stage) { soft(s); s.replicas(0, "1", "xb", "xb", "xa", gated) }, "1c!"},
		"and first those that will last": {func(s *stage) {
			soft(s)
			s.replicas(0, "1", "xc", "xc")
			s.replicas(0, "2", "xa", "xb", gated)
		}, "1c!"},
		"a rollout keeps two zones": {func(s *stage) {
			second := s.Nodes[2].DeepCopy()
			second.Name = "xb2"
			s.Nodes = append(s.Nodes[:4], second)
			s.replicas(0, "1", "xa")
			s.replicas(0, "2", "xb", gated)
		}, "1a!"},
		"another controller's gate": {func(s *stage) {
			for _, p := range s.replicas(0, "1", gated, gated, gated, gated) {
				p.Spec.SchedulingGates = append(p.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: "kueue.x-k8s.io/admission"})
			}
			s.replicas(0, "1", gated)
		}, "1b!"},
		"measured traffic needs no annotation": {func(s *stage) {
			s.Deployments[0].Spec.Template.Annotations = nil
			s.replicas(1, "1", "yc")
			s.replicas(0, "1", gated)
			s.measured.Store(&[]traffic.Flow{{From: "burst", To: "batch", Rate: 1}})
		}, "1c!"},
	})
}

func TestNoPreferenceHidesAPodFromKarpenter(t *testing.T) {
	for karpenter, want := range map[bool]string{false: "kubernetes.io/hostname topology.kubernetes.io/zone ", true: "topology.kubernetes.io/zone "} {
		s := newStage(t, "pool-nodes.yaml", "burst.yaml")
		if karpenter {
			s.Nodes[0].Labels["karpenter.sh/nodepool"] = "default"
		}
		name, got := s.replicas(0, "1", gated)[0].Name, ""
		for _, term := range s.admit()[name].Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			for _, requirement := range append(term.Preference.MatchFields, term.Preference.MatchExpressions...) {
				got += requirement.Key + " "
			}
		}
		if got != want {
			t.Errorf("with Karpenter %t it prefers by %s", karpenter, got)
		}
	}
}

// misplaced has a pod in zone b whose broker is in zone a.
const misplaced = `
- {kind: Node, metadata: {name: a1, labels: {topology.kubernetes.io/zone: a}}, status: {allocatable: {pods: 9}}}
- {kind: Node, metadata: {name: b1, labels: {topology.kubernetes.io/zone: b}}, status: {allocatable: {pods: 9}}}
- {kind: PersistentVolume, metadata: {name: shared}, spec: {claimRef: {namespace: default, name: bound}}}
- kind: Pod
  spec: {nodeName: b1, terminationGracePeriodSeconds: 7200, containers: [{name: c}]}
  metadata:
    name: p
    uid: old
    ownerReferences: [{kind: StatefulSet, name: set, uid: set, controller: true}]
    annotations: {berth/job: j, berth/node: b1, berth/endpoints: "{k: {zone: a}}", berth/streams: "[{from: k, rate: 9}]"}
`

func regate(p *corev1.Pod) {
	p.Spec.NodeName, p.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: Gate}}
}

func claiming(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	}
}

func TestAZoneThatCouldStrandAPodIsOnlyPreferred(t *testing.T) {
	spreading := func(when corev1.UnsatisfiableConstraintAction) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: when}}
		}
	}
	attracted := func(terms ...corev1.PodAffinityTerm) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
		}
	}
	inNamespaces := func(label string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: "x"}}}
	}
	for name, c := range map[string]struct {
		change func(*corev1.Pod)
		want   string
	}{
		"plain":          {func(*corev1.Pod) {}, "1a!"},
		"bound claim":    {claiming("bound"), "1a!"},
		"pending claim":  {claiming("pending"), "1a"},
		"resource claim": {func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }, "1a"},
		"ephemeral volume": {func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
		}, "1a"},
		"hard spread":             {spreading(corev1.DoNotSchedule), "1a"},
		"soft spread":             {spreading(corev1.ScheduleAnyway), "1a!"},
		"one affinity term":       {attracted(inNamespaces(corev1.LabelMetadataName)), "1a!"},
		"two affinity terms":      {attracted(corev1.PodAffinityTerm{}, corev1.PodAffinityTerm{}), "1a"},
		"namespaces with a label": {attracted(inNamespaces("team")), "1a"},
	} {
		s := newStage(t, misplaced)
		c.change(s.Pods[0])
		regate(s.Pods[0])
		if got := s.outcome(); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyPodsThatMayGoAreMoved(t *testing.T) {
	budget := func(allowed int32) *policyv1.PodDisruptionBudget {
		return &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		}
	}
	annotated := func(key, value string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Annotations[key] = value
			p.Status.StartTime = &metav1.Time{Time: time.Now().Add(-2 * time.Hour)}
		}
	}
	for name, c := range map[string]struct {
		change  func(*corev1.Pod)
		budgets []*policyv1.PodDisruptionBudget
		moves   int
	}{
		"plain":           {moves: 1},
		"open budget":     {budgets: []*policyv1.PodDisruptionBudget{budget(1)}, moves: 1},
		"spent budget":    {budgets: []*policyv1.PodDisruptionBudget{budget(0)}},
		"two budgets":     {budgets: []*policyv1.PodDisruptionBudget{budget(1), budget(1)}},
		"dear move":       {change: annotated(KeyMoveCost, "9")},
		"not safe":        {change: annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")},
		"do not disrupt":  {change: annotated("karpenter.sh/do-not-disrupt", "true")},
		"not for a while": {change: annotated("karpenter.sh/do-not-disrupt", "3h")},
		"the while is up": {change: annotated("karpenter.sh/do-not-disrupt", "1h30m"), moves: 1},
		"data on the node": {change: func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		}},
		"unknown volume": {change: claiming("pending")},
	} {
		s := newStage(t, misplaced)
		if c.change != nil {
			c.change(s.Pods[0])
		}
		if moves, _, err := s.round().findMoves(t.Context(), c.budgets); err != nil || len(moves) != c.moves {
			t.Errorf("%s: %d moves, want %d; %v", name, len(moves), c.moves, err)
		}
	}
}

func TestAReplacementIsSteeredAfterALongGracePeriod(t *testing.T) {
	s := newStage(t, misplaced)
	s.intend(move{&pod{Pod: s.Pods[0].DeepCopy()}, "b1"})
	if left := time.Until(s.intents[0].expires); left < 2*time.Hour {
		t.Errorf("the intent expires in %v, before the evicted pod has to end", left)
	}
	s.Pods[0].UID = "new"
	regate(s.Pods[0])
	if got := s.outcome(); got != "1b!" || len(s.intents) > 0 {
		t.Errorf("planned as %q, with %d intents left", got, len(s.intents))
	}
}
