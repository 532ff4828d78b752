package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-placement/berth/internal/format/text"
)

// misplaced has a pod in zone b whose broker is in zone a.
const misplaced = `
- {kind: Node, metadata: {name: a1, labels: {topology.kubernetes.io/zone: a, host: a1, region: r, tier: spot}}, status: {allocatable: {pods: 9}}}
- {kind: Node, metadata: {name: a2, labels: {topology.kubernetes.io/zone: a, host: a2, region: r, tier: fixed}}, status: {allocatable: {pods: 0}}}
- {kind: Node, metadata: {name: b1, labels: {topology.kubernetes.io/zone: b, host: b1, region: r, tier: spot}}, status: {allocatable: {pods: 9}}}
- {kind: PersistentVolume, metadata: {name: shared}, spec: {claimRef: {namespace: default, name: bound}}}
- kind: Pod
  spec: {nodeName: b1, terminationGracePeriodSeconds: 7200, containers: [{name: c}]}
  metadata:
    name: p
    uid: old
    ownerReferences: [{kind: StatefulSet, uid: set, controller: true}]
    annotations: {berth/job: j, berth/node: b1, berth/endpoints: "{k: {zone: a}}", berth/streams: "[{from: k, rate: 9}]"}
`

// newLeader returns a leader of misplaced, with no client, and its pod.
func newLeader(t *testing.T) (*leader, *corev1.Pod) {
	t.Helper()
	s, err := Read(text.File{Name: "f", Data: []byte(misplaced)})
	if err != nil {
		t.Fatal(err)
	}
	s.Pods[0].CreationTimestamp = metav1.Now()
	return &leader{
		Controller: &Controller{Log: slog.New(slog.DiscardHandler), Deadline: time.Hour, Time: time.Hour, MaxMoves: 1},
		mirror:     &mirror{nodes: stored(t, s.Nodes), pods: stored(t, s.Pods), volumes: stored(t, s.Volumes), released: map[types.UID]*corev1.Pod{}},
		setbacks:   map[string]setback{},
	}, s.Pods[0]
}

func stored[T metav1.Object](t *testing.T, objects []T) cache.Store {
	store := cache.NewStore(cache.MetaNamespaceKeyFunc)
	for _, object := range objects {
		if err := store.Add(object); err != nil {
			t.Fatal(err)
		}
	}
	return store
}

func claiming(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	}
}

// released gates the pod, has it planned, and returns the patch that lifts the gate.
func released(t *testing.T, l *leader, pod *corev1.Pod) (patch corev1.Pod) {
	t.Helper()
	patches := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			body, _ := io.ReadAll(r.Body)
			patches <- body
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Pod"}`)
	}))
	defer server.Close()
	var err error
	if l.Client, err = NewClient(&rest.Config{Host: server.URL}, time.Hour); err != nil {
		t.Fatal(err)
	}
	pod.Spec.NodeName, pod.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: Gate}}
	if err := l.place(t.Context(), []string{"default.j"}); err != nil || len(patches) == 0 {
		t.Fatalf("the pod was not released: %v", err)
	}
	if err := json.Unmarshal(<-patches, &patch); err != nil {
		t.Fatal(err)
	}
	return patch
}

func TestAZoneThatCouldStrandAPodIsOnlyPreferred(t *testing.T) {
	spreading := func(spread corev1.TopologySpreadConstraint) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{spread} }
	}
	attracted := func(terms ...corev1.PodAffinityTerm) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
		}
	}
	inNamespaces := func(label string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: "x"}}}
	}
	for name, c := range map[string]struct {
		change   func(*corev1.Pod)
		required bool
	}{
		"plain":          {func(*corev1.Pod) {}, true},
		"bound claim":    {claiming("bound"), true},
		"pending claim":  {claiming("pending"), false},
		"resource claim": {func(pod *corev1.Pod) { pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }, false},
		"ephemeral volume": {func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
		}, false},
		"spread over zones":       {spreading(corev1.TopologySpreadConstraint{TopologyKey: corev1.LabelTopologyZone}), true},
		"spread over hosts":       {spreading(corev1.TopologySpreadConstraint{TopologyKey: "host"}), true},
		"spread over regions":     {spreading(corev1.TopologySpreadConstraint{TopologyKey: "region"}), true},
		"spread across zones":     {spreading(corev1.TopologySpreadConstraint{TopologyKey: "tier"}), false},
		"soft spread":             {spreading(corev1.TopologySpreadConstraint{TopologyKey: "tier", WhenUnsatisfiable: corev1.ScheduleAnyway}), true},
		"minDomains":              {spreading(corev1.TopologySpreadConstraint{MinDomains: new(int32(2))}), false},
		"node affinity ignored":   {spreading(corev1.TopologySpreadConstraint{NodeAffinityPolicy: new(corev1.NodeInclusionPolicyIgnore)}), false},
		"one affinity term":       {attracted(inNamespaces(corev1.LabelMetadataName)), true},
		"two affinity terms":      {attracted(corev1.PodAffinityTerm{}, corev1.PodAffinityTerm{}), false},
		"namespaces with a label": {attracted(inNamespaces("team")), false},
	} {
		l, pod := newLeader(t)
		c.change(pod)
		patch := released(t, l, pod)
		affinity := patch.Spec.Affinity.NodeAffinity
		if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil; required != c.required ||
			required != (patch.Annotations[keyNarrowed] != "") || patch.Annotations[KeyNode] != "a1" ||
			len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) == 0 {
			t.Errorf("%s: affinity %v with %v", name, affinity, patch.Annotations)
		}
	}
}

// The scheduler binds a pod where the count of its like, less the least count in any domain
// that it takes into account, stays within maxSkew. Held to zone a, the pod has only a1 and a2.
func TestASpreadBesideAClosedNodeIsOnlyPreferred(t *testing.T) {
	crowd := []string{"a1", "a1", "b1"} // a third pod on a1 is within 2 of b1, but not of a2
	for name, c := range map[string]struct {
		peers    []string
		change   func(pod *corev1.Pod, a2 *corev1.Node)
		required bool
	}{
		"tainted":  {crowd, func(*corev1.Pod, *corev1.Node) {}, false},
		"cordoned": {crowd, func(_ *corev1.Pod, a2 *corev1.Node) { a2.Spec = corev1.NodeSpec{Unschedulable: true} }, false},
		"taints honoured": {crowd, func(pod *corev1.Pod, _ *corev1.Node) {
			pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		}, true},
		"not selected":       {crowd, func(pod *corev1.Pod, _ *corev1.Node) { pod.Spec.NodeSelector = map[string]string{"tier": "spot"} }, true},
		"in another zone":    {crowd, func(_ *corev1.Pod, a2 *corev1.Node) { a2.Labels[corev1.LabelTopologyZone] = "c" }, true},
		"too few to crowd":   {crowd[1:], func(*corev1.Pod, *corev1.Node) {}, true},
		"closed, with a pod": {append([]string{"a2"}, crowd...), func(*corev1.Pod, *corev1.Node) {}, true},
	} {
		l, pod := newLeader(t)
		pod.Labels = map[string]string{"app": "x"}
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: "host", MaxSkew: 2, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		}}
		pods, a2 := []*corev1.Pod{pod}, newCluster(l.snapshot()).node["a2"]
		for i, node := range c.peers {
			pods = append(pods, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("peer-", i), Namespace: pod.Namespace, Labels: pod.Labels}, Spec: corev1.PodSpec{NodeName: node},
			})
		}
		l.pods, a2.Spec.Taints = stored(t, pods), []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
		c.change(pod, a2)
		if moves, _, err := l.findMoves(t.Context(), newCluster(l.snapshot()), nil); err != nil || (len(moves) == 1) != c.required {
			t.Errorf("%s: %d moves; %v", name, len(moves), err)
		}
		patch := released(t, l, pod)
		affinity := patch.Spec.Affinity.NodeAffinity
		if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil; required != c.required || patch.Annotations[KeyNode] != "a1" {
			t.Errorf("%s: affinity %v with %v", name, affinity, patch.Annotations)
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
		return func(pod *corev1.Pod) { pod.Annotations[key] = value }
	}
	for name, c := range map[string]struct {
		change  func(*corev1.Pod)
		budgets []*policyv1.PodDisruptionBudget
		moves   int
	}{
		"plain":          {moves: 1},
		"open budget":    {budgets: []*policyv1.PodDisruptionBudget{budget(1)}, moves: 1},
		"spent budget":   {budgets: []*policyv1.PodDisruptionBudget{budget(0)}},
		"two budgets":    {budgets: []*policyv1.PodDisruptionBudget{budget(1), budget(1)}},
		"dear move":      {change: annotated(KeyMoveCost, "9")},
		"not safe":       {change: annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")},
		"do not disrupt": {change: annotated("karpenter.sh/do-not-disrupt", "true")},
		"unknown volume": {change: claiming("pending")},
	} {
		l, pod := newLeader(t)
		if c.change != nil {
			c.change(pod)
		}
		if moves, _, err := l.findMoves(t.Context(), newCluster(l.snapshot()), c.budgets); err != nil || len(moves) != c.moves {
			t.Errorf("%s: %d moves, want %d; %v", name, len(moves), c.moves, err)
		}
	}
}

func TestAReplacementIsSteeredAfterALongGracePeriod(t *testing.T) {
	for age, want := range map[time.Duration]string{0: "b1", 45 * time.Minute: "a1"} {
		l, pod := newLeader(t)
		l.intend(move{&member{Pod: pod.DeepCopy()}, "b1"})
		if left := time.Until(l.intents[0].expires); left < 2*time.Hour {
			t.Errorf("the intent expires in %v, before the evicted pod has to end", left)
		}
		pod.UID, pod.CreationTimestamp = "new", metav1.NewTime(time.Now().Add(-age))
		if got := released(t, l, pod).Annotations[KeyNode]; got != want {
			t.Errorf("at the age of %v it is planned for %s, want %s", age, got, want)
		}
	}
}
