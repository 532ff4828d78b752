package kube_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/model"
)

func importFiles(files ...text.File) (*kube.Imported, error) {
	snapshot, err := kube.Read(files...)
	if err != nil {
		return nil, err
	}
	return kube.Import(snapshot, kube.Settings{})
}

func TestSavedClusters(t *testing.T) {
	for names, want := range map[string]string{
		"kubectl-nodes.json":                   "6 nodes, 3 sites, 6 open, 24 cores",
		"kubectl-nodes.json kubectl-pods.json": "6 nodes, 3 sites, 6 open, 6 cores",
		"kubectl-pods.json":                    "there are no nodes",
		"openshift-aws-nodes.json":             "6 nodes, 2 sites, 3 open, 21 cores",
		"popeye-nodes.yaml":                    "5 nodes, 1 sites, 3 open, 20.1 cores",
		"troubleshoot-nodes.json":              "7 nodes, 1 sites, 7 open, 24 cores",
	} {
		var files []text.File
		for name := range strings.FieldsSeq(names) {
			file, err := text.Open(nil, filepath.Join(testenv.Data(t, "kubernetes"), name))
			must(t, err)
			files = append(files, file)
		}
		imported, err := importFiles(files...)
		got := fmt.Sprint(err)
		if err == nil {
			sites, open, cores := map[string]bool{}, 0, model.Quantity(0)
			for _, node := range imported.Problem.Nodes {
				if sites[node.Site], cores = true, cores+node.Capacity["cpu"]; node.Labels["berth/schedulable"] == "true" {
					open++
				}
			}
			got = fmt.Sprintf("%d nodes, %d sites, %d open, %v cores", len(imported.Problem.Nodes), len(sites), open, cores)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", names, got, want)
		}
	}
}

const savedNode = "kind: Node\nmetadata: {name: n1}\nstatus: {allocatable: {cpu: 2, pods: 9}}\n"

func savedPod(annotation string) string {
	return savedNode + "---\nkind: Pod\nspec: {containers: [{name: c}]}\nmetadata:\n  name: p\n  annotations:\n    berth/job: j\n    " + annotation
}

var faults = map[string]string{
	"":                              "the file is empty",
	"NAME STATUS\nn1 Ready":         "not a Kubernetes object",
	"nodes: [{name: a}]":            "not a Kubernetes object",
	savedNode + "---\n" + savedNode: `duplicate Node "n1"`,
	"{\"items\": [\n\n}":            "f:3",
	"kind: Node\nmetadata: {name: n1}\nstatus: {allocatable: {cpu: lots}}":                                         `Node "n1": /status/allocatable/cpu: quantities`,
	`{"metadata": {"continue": "x"}, "items": []}`:                                                                 "one page",
	savedNode + "---\n\nkind: [":                                                                                   "f:5: in the document that starts here",
	"[\n{\"kind\": \"Node\", \"metadata\": {\"name\": \"a\"}},\n{\"kind\": \"Pod\"}]":                              "f:3: item 2: this Pod has no name",
	savedNode + "---\nkind: Deployment\nmetadata: {name: d}\nspec: {replicas: 2000000000}":                         "replicas must be from 0 to 100000",
	savedNode + "---\nkind: FlinkDeployment\nmetadata: {name: d}\nspec: {taskManager: {resource: {memory: lots}}}": "is not a size",
}

// Each of these costs its own job, and no other.
var badAnnotations = map[string]string{
	savedPod("berth/stream: '[]'"):                  `did you mean "berth/streams"`,
	savedPod("berth/streams: '[{to: q, rate: 1}]'"): "no endpoint, operator or workload",
	savedPod("berth/pods: '2'"):                     "only 1 of its 2 pods",
	savedPod("berth/max-latency: 1ms\n    berth/streams: '[{to: q, rate: 1}, {from: q, rate: 1}]'"): "form a cycle",
	savedPod("berth/streams: '[{to: q}]'"):                                                          "needs a rate",
	savedPod("berth/streams: '[{to: q, rat: 1}]'"):                                                  `unknown field "rat"`,
	savedPod("berth/pods: many"):                                                                    "not a number of pods",
	savedPod("berth/max-latency: -1ms"):                                                             "must not be negative",
	savedPod("berth/endpoints: '{k: {}}'"):                                                          "exactly one of",
	savedPod("berth/endpoints: '{k: {selector: a=b}}'"):                                             "no pod matches",
}

func TestFaultsNameTheirCause(t *testing.T) {
	for data, want := range faults {
		_, err := importFiles(text.File{Name: "f", Data: []byte(data)})
		if _, ok := errors.AsType[*model.InputError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", data, err, want)
		}
	}
}

func TestABadAnnotationCostsOnlyItsJob(t *testing.T) {
	const sound = "\n---\nkind: Pod\nspec: {containers: [{name: c}]}\nmetadata: {name: sound, annotations: {berth/job: k}}"
	for data, want := range badAnnotations {
		imported, err := importFiles(text.File{Name: "f", Data: []byte(data + sound)})
		must(t, err)
		warnings, queries := strings.Join(imported.Warnings, "\n"), imported.Problem.Queries
		if len(queries) != 1 || queries[0].Name != "default.k" || !strings.Contains(warnings, "job default.j is left out") || !strings.Contains(warnings, want) {
			t.Errorf("%q: %d queries and %s, want %s", data, len(queries), warnings, want)
		}
	}
}

func FuzzImport(f *testing.F) {
	for data := range faults {
		f.Add([]byte(data))
	}
	for data := range badAnnotations {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := importFiles(text.File{Name: "f", Data: data}); err != nil {
			if _, ok := errors.AsType[*model.InputError](err); !ok {
				t.Fatal(err)
			}
		}
	})
}

// requireHosts has a term for each list of nodes.
func requireHosts(terms ...[]string) *corev1.Affinity {
	selector := &corev1.NodeSelector{}
	for _, hosts := range terms {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: hosts}},
		})
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}}
}

// TestConstraintsSteerThePlan places two pods that a broker draws to zone a. The
// node of each zone has its name, and another job's pod runs on b.
func TestConstraintsSteerThePlan(t *testing.T) {
	term := func(job string) []corev1.PodAffinityTerm {
		return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"job": job}}}}
	}
	light := func(job string) []corev1.WeightedPodAffinityTerm {
		return []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term(job)[0]}}
	}
	repel := func(job string) *corev1.Affinity {
		return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term(job)}}
	}
	spread := func(when corev1.UnsatisfiableConstraintAction) []corev1.TopologySpreadConstraint {
		return []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: when, LabelSelector: term("j")[0].LabelSelector}}
	}
	type scene struct {
		*kube.Snapshot
		a     *corev1.Node
		other *corev1.Pod
		pod   *corev1.PodSpec
	}
	taint := []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
	for _, c := range []struct {
		name, want string
		change     func(scene)
	}{
		{"nothing", "aa", func(scene) {}},
		{"selector", "bb", func(s scene) { s.pod.NodeSelector = map[string]string{corev1.LabelHostname: "b"} }},
		{"node affinity", "bb", func(s scene) { s.pod.Affinity = requireHosts([]string{"x"}, []string{"b"}) }},
		{"taint", "bb", func(s scene) { s.a.Spec.Taints = taint }},
		{"toleration", "aa", func(s scene) {
			s.a.Spec.Taints, s.pod.Tolerations = taint, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}},
		{"cordon", "bb", func(s scene) { s.a.Spec.Unschedulable = true }},
		{"not ready", "bb", func(s scene) {
			s.a.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "Unknown"}}
		}},
		{"a neighbour's requests", "ab", func(s scene) { s.other.Spec.NodeName = "a" }},
		{"a reservation", "ab", func(s scene) { s.other.Spec.NodeName, s.other.Annotations[kube.KeyNode] = "", "a" }},
		{"a finished neighbour", "aa", func(s scene) { s.other.Spec.NodeName, s.other.Status.Phase = "a", corev1.PodSucceeded }},
		{"init container", "ab", func(s scene) { s.pod.InitContainers = kubetest.Pod("", "", 1500).Spec.Containers }},
		{"a resource that no node has", "", func(s scene) { s.pod.Containers[0].Resources.Requests["x.io/gpu"] = resource.MustParse("1") }},
		{"spread", "ab", func(s scene) { s.pod.TopologySpreadConstraints = spread(corev1.DoNotSchedule) }},
		{"soft spread", "ab", func(s scene) { s.pod.TopologySpreadConstraints = spread(corev1.ScheduleAnyway) }},
		{"spread counts strangers", "aa", func(s scene) {
			s.pod.TopologySpreadConstraints, s.other.Labels["job"] = spread(corev1.DoNotSchedule), "j"
		}},
		{"anti-affinity", "ab", func(s scene) { s.pod.Affinity = repel("j") }},
		{"preferred anti-affinity", "ab", func(s scene) {
			s.pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: light("j")}}
		}},
		{"preferred distance from a neighbour", "bb", func(s scene) {
			s.other.Spec.NodeName, s.other.Spec.Containers[0].Resources.Requests = "a", nil
			s.pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: light("")}}
		}},
		{"preferred pod affinity", "bb", func(s scene) {
			s.pod.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: light("")}}
		}},
		{"a reservation behind another gate", "aa", func(s scene) {
			s.other.Spec.NodeName, s.other.Annotations[kube.KeyNode] = "", "a"
			s.other.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
		}},
		{"a neighbour's anti-affinity", "bb", func(s scene) { s.other.Spec.NodeName, s.other.Spec.Affinity = "a", repel("j") }},
		{"pod affinity", "bb", func(s scene) {
			s.pod.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term("")}}
		}},
		{"host port", "ab", func(s scene) { s.pod.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }},
		{"a volume's zone label", "bb", func(s scene) {
			s.pod.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "state"}}}}
			s.Volumes = []*corev1.PersistentVolume{{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelFailureDomainBetaZone: "c__b"}},
				Spec:       corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: "default", Name: "state"}},
			}}
		}},
		{"volume", "bb", func(s scene) {
			s.pod.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "state"}}}}
			s.Volumes = []*corev1.PersistentVolume{{Spec: corev1.PersistentVolumeSpec{
				ClaimRef:     &corev1.ObjectReference{Namespace: "default", Name: "state"},
				NodeAffinity: &corev1.VolumeNodeAffinity{Required: requireHosts([]string{"b"}).NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution},
			}}}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			first, other := kubetest.Pod("j", "p0", 1000, kube.KeyOperator, "read",
				kube.KeyEndpoints, "{broker: {zone: a}}", kube.KeyStreams, "[{from: broker, rate: 8}]"), kubetest.Pod("", "other", 500)
			other.Spec.NodeName, other.Spec.SchedulingGates, other.Annotations = "b", nil, map[string]string{}
			s := &kube.Snapshot{Nodes: []*corev1.Node{kubetest.Node("a", "a", 2), kubetest.Node("b", "b", 8)}}
			c.change(scene{s, s.Nodes[0], other, &first.Spec})
			second := first.DeepCopy()
			second.Name, s.Pods = "p1", []*corev1.Pod{first, second, other}
			imported, err := kube.Import(s, kube.Settings{})
			must(t, err)
			plan, err := berth.Place(t.Context(), imported.Problem, model.Options{Effort: 5})
			must(t, err)
			nodes := []string{plan.Placement["default.j/p0"], plan.Placement["default.j/p1"]}
			if slices.Sort(nodes); strings.Join(nodes, "") != c.want || plan.Breakdown.Traffic != 4*float64(strings.Count(c.want, "b")) {
				t.Errorf("placed on %v with %+v, want %s", nodes, plan.Breakdown, c.want)
			}
		})
	}
}

func TestStreamsAreSplitOverPods(t *testing.T) {
	for partitioning, want := range map[string]map[string]model.Quantity{
		"shuffle":   {"a0>b0": 3, "a0>b1": 3, "a1>b0": 3, "a1>b1": 3},
		"broadcast": {"a0>b0": 6, "a0>b1": 6, "a1>b0": 6, "a1>b1": 6},
		"forward":   {"a0>b0": 6, "a1>b1": 6},
	} {
		s := &kube.Snapshot{Nodes: []*corev1.Node{kubetest.Node("n", "z", 1)}}
		for _, name := range []string{"b1", "a0", "a1", "b0"} {
			s.Pods = append(s.Pods, kubetest.Pod("j", name, 1, kube.KeyOperator, name[:1],
				kube.KeyStreams, "[{from: a, to: b, rate: 12, partitioning: "+partitioning+"}]"))
		}
		imported, err := kube.Import(s, kube.Settings{})
		must(t, err)
		got := map[string]model.Quantity{}
		for _, stream := range imported.Problem.Queries[0].Streams {
			got[stream.From+">"+stream.To] += stream.Rate
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: %v, want %v", partitioning, got, want)
		}
	}
}
