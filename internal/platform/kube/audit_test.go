package kube_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/internal/testenv/property"
	"github.com/berth-placement/berth/model"
)

func service(name string, preferClose bool) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": name}}}
	if preferClose {
		s.Spec.TrafficDistribution = new("PreferClose")
	}
	return s
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, a, b) }

func TestAnAuditGivesBothFigures(t *testing.T) {
	flows := []traffic.Flow{{From: "web", To: "db", Rate: 900}}
	for name, c := range map[string]struct {
		workloads                 []string
		services                  []*corev1.Service
		now, multi, single, close float64
	}{
		"spread":            {[]string{"web a1 b1 c1", "db a2 b2 c2"}, nil, 600, 400, 0, -1},
		"each in one zone":  {[]string{"web a1 a2", "db b1"}, nil, 900, 0, 0, -1},
		"a plain Service":   {[]string{"web a1 b1 c1", "db a2 b2 c2"}, []*corev1.Service{service("db", false)}, 600, 400, 0, 0},
		"a close Service":   {[]string{"web a1 b1 c1", "db a2 b2"}, []*corev1.Service{service("db", true)}, 300, 0, 0, -1},
		"the other's is so": {[]string{"web a1 b1", "db a2 b2"}, []*corev1.Service{service("web", true)}, 450, 450, 0, -1},
	} {
		s := running(t, c.workloads...)
		s.Services = c.services
		a, err := kube.NewAudit(t.Context(), s, kube.Settings{Traffic: flows, Move: 1})
		must(t, err)
		routed := -1.0
		if a.CloseRouting != nil && a.CloseRouting.BeatsMoves {
			routed = a.CloseRouting.Cost
		}
		if !near(a.Now.Cost, c.now) || !near(a.Best.Cost, c.multi) || a.MultiZone != a.Best || !near(a.SingleZone.Cost, c.single) || routed != c.close ||
			(len(a.Moves) > 0) != (c.multi < c.now) {
			t.Errorf("%s: %+v", name, a)
		}
	}
}

func TestAnAuditMovesNothingThatWouldHarm(t *testing.T) {
	flows := []traffic.Flow{{From: "web", To: "api", Rate: 1000}, {From: "api", To: "db", Rate: 100}}
	for name, c := range map[string]struct {
		change func(*corev1.Pod)
		moves  int
	}{
		"both follow the store": {func(*corev1.Pod) {}, 2},
		"one takes no patch": {func(p *corev1.Pod) {
			if p.Labels["app"] == "api" {
				p.OwnerReferences[0].Kind, p.OwnerReferences[0].Name = "Job", "api"
			}
		}, 0},
		"one would rather avoid the store's hosts": {func(p *corev1.Pod) {
			if p.Labels["app"] == "api" {
				term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}}
				p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}},
				}}
			}
		}, 0},
	} {
		s := running(t, "web a1", "api a2", "db b1 b2")
		for _, p := range s.Pods {
			if c.change(p); p.Labels["app"] == "db" {
				p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "b"}
			}
		}
		a, err := kube.NewAudit(t.Context(), s, kube.Settings{Traffic: flows, Move: 1})
		if must(t, err); len(a.Moves) != c.moves {
			t.Errorf("%s: %+v", name, a.Moves)
		}
	}
}

// The audit has a costing and a model of the scheduler of its own. The evaluator must
// agree with both, on the imported problem.
func TestAnAuditAgreesWithTheEvaluator(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		s, free := &kube.Snapshot{}, map[string]int64{}
		for i := range rapid.IntRange(3, 8).Draw(t, "nodes") {
			node := kubetest.Node(fmt.Sprint("n", i), fmt.Sprint("z", i%3), rapid.Int64Range(2, 6).Draw(t, "cores"))
			s.Nodes, free[node.Name] = append(s.Nodes, node), node.Status.Allocatable.Cpu().MilliValue()
		}
		var names []string
		spanned := map[string]map[string]bool{}
		for w := range rapid.IntRange(2, 5).Draw(t, "workloads") {
			name, size := fmt.Sprint("w", w), 250*rapid.Int64Range(1, 4).Draw(t, "size")
			zones := map[string]bool{}
			for i := range rapid.IntRange(1, 5).Draw(t, "replicas") {
				if node := rapid.SampledFrom(s.Nodes).Draw(t, "node"); free[node.Name] >= size {
					free[node.Name] -= size
					zones[node.Labels[corev1.LabelTopologyZone]] = true
					s.Pods = append(s.Pods, kubetest.Replica(name, i, size, node.Name))
				}
			}
			if len(zones) > 0 {
				names, spanned["default/"+name] = append(names, name), zones
				s.Services = append(s.Services, service(name, rapid.Bool().Draw(t, "close")))
			}
		}
		settings := kube.Settings{Move: 1}
		for range rapid.IntRange(1, 6).Draw(t, "flows") {
			end := rapid.SampledFrom(names)
			settings.Traffic = append(settings.Traffic, traffic.Flow{From: end.Draw(t, "from"), To: end.Draw(t, "to"), Rate: float64(rapid.IntRange(1, 500).Draw(t, "rate"))})
		}
		a, err := kube.NewAudit(t.Context(), s, settings)
		if err != nil {
			t.Fatal(err)
		}
		imported, err := kube.Import(s, settings)
		if err != nil {
			t.Fatal(err)
		}
		for want, plan := range map[*float64]*model.Plan{&a.Now.Cost: imported.Current, &a.Best.Cost: a.Plan(imported)} {
			if got, err := berth.Check(t.Context(), imported.Problem, plan, model.Options{}); err != nil || !got.Status.Usable() || !near(got.Breakdown.Traffic, *want) {
				t.Fatalf("the evaluator finds %+v, %v; the audit %v", got, err, *want)
			}
		}
		if a.Best.Cost > a.Now.Cost || a.SingleZone.Cost > a.Now.Cost {
			t.Fatalf("worse than now: %+v", a)
		}
		for _, move := range a.Moves {
			if len(spanned[move.Workload]) > 1 && len(move.To) < 2 {
				t.Fatalf("drawn into one zone: %+v", move)
			}
		}
	})
}

func TestAnAuditLeavesWhatItMustNotMove(t *testing.T) {
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	for name, change := range map[string]func(*corev1.Pod){
		"a spread": func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: own}}
		},
		"a volume": func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.Name}}}}
		},
		"a host path": func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
		},
		"do not disrupt":  func(p *corev1.Pod) { p.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"} },
		"a DaemonSet":     func(p *corev1.Pod) { p.OwnerReferences[0].Kind, p.OwnerReferences[0].Name = "DaemonSet", "web" },
		"a latency limit": func(p *corev1.Pod) { p.Annotations = map[string]string{kube.KeyMaxLatency: "5ms"} },
	} {
		s := running(t, "web a1 b1 c1", "db a2")
		for _, p := range s.Pods[:3] {
			change(p)
		}
		a, err := kube.NewAudit(t.Context(), s, kube.Settings{SingleZone: true, Traffic: []traffic.Flow{{From: "web", To: "db", Rate: 900}}})
		if must(t, err); len(a.Moves) > 0 || !near(a.Best.Cost, 600) {
			t.Errorf("%s: %+v", name, a)
		}
	}
}

func TestAnAuditLeavesTrafficThatAMoveCouldHarm(t *testing.T) {
	local := service("db", false)
	local.Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	toDB := traffic.Flow{From: "web", To: "db", Rate: 10}
	for name, c := range map[string]struct {
		services []*corev1.Service
		flows    []traffic.Flow
	}{
		"within a node":  {[]*corev1.Service{local}, []traffic.Flow{toDB, {From: "web", To: "far", Rate: 500}, {From: "db", To: "far", Rate: 500}}},
		"mostly unknown": {nil, []traffic.Flow{{From: "web", To: "far", Rate: 10}, {From: "web", To: "rds.example.com", Rate: 9000}}},
	} {
		s := running(t, "web b1", "db b1", "far a1")
		s.Services, s.Pods[2].Spec.NodeSelector = c.services, map[string]string{corev1.LabelTopologyZone: "a"}
		a, err := kube.NewAudit(t.Context(), s, kube.Settings{Traffic: c.flows})
		if must(t, err); len(a.Moves) > 0 {
			t.Errorf("%s: %+v", name, a.Moves)
		}
	}
}

func TestNoPatchCostsAFlinkJobItsState(t *testing.T) {
	const deployment = "{kind: FlinkDeployment, metadata: {name: orders}, spec: {job: {upgradeMode: %s}}, status: {lifecycleState: STABLE}}"
	for mode, want := range map[string]string{"savepoint": "", "stateless": "with empty state", "no operator": "kubernetes.pod-template-file"} {
		s := read(t, "nodes.yaml", "taskmanagers.yaml", "- "+fmt.Sprintf(deployment, mode))
		if mode == "no operator" {
			s.Flink = nil
		}
		patches, warnings, err := kube.Export(s, &model.Plan{Placement: map[string]string{"default.orders/orders-taskmanager#0": "a1"}})
		if must(t, err); (len(patches) == 1) != (want == "") || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%s: %d patches, %q", mode, len(patches), warnings)
		}
	}
}

func TestPatchesKeepTheOwnersTermsAndReplaceBerths(t *testing.T) {
	const owners = `
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    metadata: {annotations: {berth/zones: c}}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 5, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}
            - {weight: 100, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [c]}]}}
---
kind: FlinkDeployment
metadata: {name: orders, namespace: data}
spec: {taskManager: {replicas: 2}}`
	s, more := running(t, "web c1 c2 c1", "db a2"), read(t, owners)
	s.Deployments, s.Flink = more.Deployments, more.Flink
	patches, warnings, err := kube.Export(s, &model.Plan{Placement: map[string]string{
		"default.web/web#0": "a1", "default.web/web#1": "b1", "default.web/web#2": "b2", "default.web/db": "a1", "default.web/kafka:0": "zone:a",
		"default.web/data/orders-taskmanager#0": "b1", "default.web/data/orders-taskmanager#1": "b2", "default.web/web-canary": "a1",
	}})
	must(t, err)
	term := func(weight int, key, value string) string {
		return fmt.Sprintf(`{"weight":%d,"preference":{"matchExpressions":[{"key":%q,"operator":"In","values":[%q]}]}}`, weight, key, value)
	}
	template := func(zones string, terms ...string) string {
		return fmt.Sprintf(`{"metadata":{"annotations":{"berth/zones":%q}},"spec":{"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[%s]}}}}`,
			zones, strings.Join(terms, ","))
	}
	const zone = corev1.LabelTopologyZone
	want := `[{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"default"},"spec":{"template":` +
		template("a,b", term(5, "disk", "ssd"), term(88, zone, "a"), term(100, zone, "b")) + `}},` +
		`{"apiVersion":"flink.apache.org/v1beta1","kind":"FlinkDeployment","metadata":{"name":"orders","namespace":"data"},"spec":{"taskManager":{"podTemplate":` +
		template("b", term(100, zone, "b")) + `}}}]`
	if got, _ := json.Marshal(patches); string(got) != want || len(warnings) != 1 || !strings.Contains(warnings[0], "default.web/web-canary") {
		t.Errorf("%s\nwant\n%s\nwarnings %q", got, want, warnings)
	}
}
