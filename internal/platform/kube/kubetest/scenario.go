package kubetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-placement/berth/internal/platform/kube"
)

// Scenario is a small cluster and what happens to it. Every pod takes one core.
type Scenario struct {
	seed  uint64
	nodes []string // each starts with its zone
	steps []step
}

const scenarioCores = 4

// wish is how a Deployment's pods ask to be spread.
type wish string

const (
	noWish     wish = "none"
	hardSpread wish = "hard spread"
	softSpread wish = "soft spread"
	hostApart  wish = "hosts apart"
	zoneApart  wish = "preferably zones apart"
)

// app is a Deployment at one time.
type app struct {
	name               string
	replicas, revision int
	wish               wish
	// broker is the zone that draws its pods. A filler has none; it is held to fills, and never gated.
	broker, fills string
	urgent        bool
	declared      int // the size of its job, by annotation
}

// step applies a Deployment, drains a node or adds one.
type step struct {
	name       string
	app        *app
	drain, add string
}

// NewScenario draws three zones of one to three nodes, of which one zone may be full from the
// start, and two or three Deployments. Three events follow, each a scale-up (perhaps beyond
// the room), a rollout, a drain, a new node or a Deployment of high priority.
func NewScenario(seed uint64) *Scenario {
	s, random := &Scenario{seed: seed}, rand.New(rand.NewPCG(seed, 1))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	apply := func(name string, a app) { s.steps = append(s.steps, step{name: name + " " + a.name, app: &a}) }
	full := pick([]string{"a", "", ""})
	for _, zone := range zones {
		n := 1 + random.IntN(3)
		for i := range n {
			s.nodes = append(s.nodes, zone+strconv.Itoa(i))
		}
		if zone == full {
			apply("create", app{name: "filler", replicas: n * scenarioCores, fills: zone})
		}
	}
	newApp := func(name string) app {
		n := 2 + random.IntN(4)
		wishes := []wish{noWish, noWish, hardSpread, softSpread, hostApart, zoneApart}
		return app{name: name, replicas: n, declared: n, wish: wishes[random.IntN(len(wishes))], broker: pick(zones)}
	}
	var apps []app
	for i := range 2 + random.IntN(2) {
		apps = append(apps, newApp(fmt.Sprint("app", i)))
		apply("create", apps[i])
	}
	nodes := slices.Clone(s.nodes)
	for i := range 3 {
		switch a := &apps[random.IntN(len(apps))]; random.IntN(6) {
		case 0, 1:
			a.replicas += 1 + random.IntN(8)
			apply("scale up", *a)
		case 2:
			a.revision++
			apply("roll out", *a)
		case 3:
			s.steps = append(s.steps, step{name: "drain", drain: pick(nodes)})
		case 4:
			nodes = append(nodes, pick(zones)+"new"+strconv.Itoa(i))
			s.steps = append(s.steps, step{name: "add a node", add: nodes[len(nodes)-1]})
		default:
			urgent := newApp(fmt.Sprint("urgent", i))
			urgent.urgent = true
			apply("create", urgent)
		}
	}
	return s
}

// Forced reports whether the room alone decides how many pods are bound. With a hard spread or
// anti-affinity that also depends on how the scheduler breaks ties.
func (s *Scenario) Forced() bool {
	return !slices.ContainsFunc(s.steps, func(s step) bool { return s.app != nil && (s.app.wish == hardSpread || s.app.wish == hostApart) })
}

const urgentClass = "urgent"

func (a *app) deployment(pool string, gated bool) *appsv1.Deployment {
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
	pod := Pod(a.name, "", 1000, kube.KeyPods, strconv.Itoa(a.declared),
		kube.KeyEndpoints, "{broker: {zone: "+a.broker+"}}", kube.KeyStreams, "[{from: broker, rate: 100}]")
	pod.ObjectMeta = metav1.ObjectMeta{Labels: map[string]string{"app": a.name, "revision": strconv.Itoa(a.revision)}, Annotations: pod.Annotations}
	spec := &pod.Spec
	spec.NodeSelector, spec.TerminationGracePeriodSeconds = map[string]string{"pool": pool}, new(int64(0))
	if a.fills != "" {
		spec.NodeSelector[corev1.LabelTopologyZone] = a.fills
	}
	if a.fills != "" || !gated {
		spec.SchedulingGates, pod.Annotations = nil, nil
	}
	if a.urgent {
		spec.PriorityClassName = urgentClass
	}
	switch a.wish {
	case hardSpread, softSpread:
		spread := corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own}
		if a.wish == softSpread {
			spread.WhenUnsatisfiable = corev1.ScheduleAnyway
		}
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{spread}
	case hostApart:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: own}},
		}}
	case zoneApart:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: own}},
			},
		}}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: a.name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(a.replicas)), Selector: own, Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: *spec}},
	}
}
