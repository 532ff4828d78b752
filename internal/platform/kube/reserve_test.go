package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPlanTakesFromAReserveOnlyWhatTheSchedulerWould(t *testing.T) {
	// resize gives each node so many cores, and a second node to each zone.
	resize := func(s *stage, cores string) {
		for _, n := range slices.Clone(s.Nodes) {
			n.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse(cores)
			second := n.DeepCopy()
			second.Name += "2"
			second.Labels[corev1.LabelHostname] = second.Name
			s.Nodes = append(s.Nodes, second)
		}
	}
	times := func(n int, nodes ...string) []string { return slices.Repeat(nodes, n) }
	// The pods of burst are drawn to zone b. Unless resized, each zone has room for four.
	checkOutcomes(t, map[string]outcomeCase{
		"the scheduler might have chosen the zone": {func(s *stage) { s.replicas(0, "1", gated) }, "1b!"},
		"it would not":              {func(s *stage) { s.replicas(1, "1", "xb"); s.replicas(0, "1", gated) }, "1a!"},
		"small zones fill evenly":   {func(s *stage) { s.replicas(0, "1", times(6, gated)...) }, "2a! 2b! 2c!"},
		"a zone with room to spare": {func(s *stage) { resize(s, "8"); s.replicas(0, "1", times(6, gated)...) }, "6b!"},
		"a zone that is far fuller than the rest": {func(s *stage) {
			resize(s, "16")
			s.replicas(1, "1", times(11, "xb", "xb2")...)
			s.replicas(0, "1", gated)
		}, "1a!"},
		"a spread workload keeps room to grow": {func(s *stage) {
			s.Nodes = s.Nodes[:4]
			for _, p := range s.replicas(1, "1", "xa", "xb", "xb", "xb") {
				p.Spec.NodeSelector["pool"] = "x"
				p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelTopologyZone}}
			}
			s.replicas(0, "1", gated)
		}, "1a!"},
		"--fill-zones": {func(s *stage) { s.FillZones = true; s.replicas(1, "1", "xb"); s.replicas(0, "1", gated) }, "1b!"},
		"a latency limit comes first": {func(s *stage) {
			s.replicas(1, "1", "xb")
			s.replicas(0, "1", gated)[0].Annotations[KeyMaxLatency] = "0.5ms"
		}, "1b!"},
		"but only for its own job": {func(s *stage) {
			s.replicas(1, "1", "xb")
			limited := s.replicas(0, "1", gated)[0]
			limited.Annotations[KeyJob], limited.Annotations[KeyMaxLatency], limited.OwnerReferences = "limited", "0.5ms", nil
			s.replicas(0, "1", gated)
		}, "1a! 1b!"},
		"replicas that request nothing": {func(s *stage) {
			s.Deployments[2].Spec.Template.Spec.Containers[0].Resources.Requests = nil
			s.replicas(2, "1", "xa")
			for _, p := range s.replicas(0, "1", "xb", "xb", "xb", gated) {
				p.OwnerReferences = nil
			}
		}, "1c!"},
		"the owner's preference comes first": {func(s *stage) {
			s.replicas(1, "1", "xc", "xc")
			s.replicas(0, "1", gated)[0].Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
					{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: oneOf(corev1.LabelTopologyZone, "c")}},
				},
			}}
		}, "1c!"},
	})
}

func TestAnOwnersSpreadComesBeforeBerthsOwn(t *testing.T) {
	// Zone b has room for one pod. Both workloads have all of theirs in zone a, and only one asks for a spread.
	s := newStage(t, "pool-nodes.yaml", "burst.yaml", "batch.yaml")
	s.Nodes = []*corev1.Node{s.Nodes[0], s.Nodes[2]}
	s.Nodes[0].Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("8")
	s.Nodes[1].Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("1")
	spread := s.Deployments[0].DeepCopy()
	spread.Name, spread.Spec.Template.Labels["app"] = "spread", "spread"
	spread.Spec.Template.Annotations[KeyJob], spread.Spec.Template.Annotations[KeyEndpoints] = "spread", "{db: {zone: a}}"
	spread.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector: &metav1.LabelSelector{MatchLabels: spread.Spec.Template.Labels},
	}}
	s.Deployments[1] = spread
	s.replicas(0, "1", "xa", "xa", gated)
	asking := s.replicas(1, "1", "xa", gated)[1]
	if node := s.admit()[asking.Name].Annotations[KeyNode]; node != "xb" {
		t.Errorf("the pod that asks for a spread is planned for %q", node)
	}
}

func TestAPlanFillsNoNodeThatTheSchedulerWouldLeaveOpen(t *testing.T) {
	s := newStage(t, "pool-nodes.yaml", "burst.yaml", "batch.yaml")
	large := s.Nodes[2].DeepCopy()
	large.Name, large.Status.Allocatable[corev1.ResourceCPU] = "xb2", resource.MustParse("32")
	s.Nodes = append(s.Nodes, large)
	s.replicas(1, "1", "xb", "xb", "xb")
	s.replicas(0, "1", gated, gated)
	for name, patch := range s.admit() {
		if node := patch.Annotations[KeyNode]; node == "xb" || node == "" {
			t.Errorf("%s is planned for %q", name, node)
		}
	}
}
