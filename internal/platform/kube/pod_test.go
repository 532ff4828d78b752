package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/testenv/property"
)

func TestNarrowingOnlyNarrowsAndCanBeUndone(t *testing.T) {
	values := rapid.SampledFrom([]string{"a", "b", ""})
	nodes := rapid.Custom(func(t *rapid.T) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name:   "n" + values.Draw(t, "name"),
			Labels: map[string]string{corev1.LabelTopologyZone: values.Draw(t, "zone"), "disk": values.Draw(t, "disk")},
		}}
	})
	requirements := rapid.Custom(func(t *rapid.T) corev1.NodeSelectorRequirement {
		key := rapid.SampledFrom([]string{corev1.LabelTopologyZone, "disk"}).Draw(t, "key")
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{values.Draw(t, "value")}}
	})
	property.Check(t, func(t *rapid.T) {
		own := &corev1.NodeSelector{}
		for _, list := range rapid.SliceOfN(rapid.SliceOfN(requirements, 0, 2), 0, 3).Draw(t, "terms") {
			own.NodeSelectorTerms = append(own.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: list})
		}
		if own.NodeSelectorTerms == nil {
			own = nil
		}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: own}}}}
		planned, other, exact := nodes.Draw(t, "planned"), nodes.Draw(t, "other"), rapid.Bool().Draw(t, "exact")
		planned.Labels[corev1.LabelHostname] = planned.Name
		exact = exact || zone(planned) == noZone
		want, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(other)
		if exact {
			want = want && other.Name == planned.Name
		} else {
			want = want && zone(other) == zone(planned)
		}
		affinity := preferring(pod, planned, true)
		pod.Annotations = map[string]string{KeyNode: planned.Name, keyNarrowed: narrow(affinity, planned, exact)}
		pod.Spec.Affinity.NodeAffinity = affinity
		if left := ownPreferences(&pod.ObjectMeta, &pod.Spec); len(left) > 0 {
			t.Fatalf("%v passes for the owner's preference", left)
		}
		if got, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(other); got != want {
			t.Fatalf("%v matches: %t, want %t", affinity, got, want)
		}
		if got := ownSelector(pod); !equality.Semantic.DeepEqual(got, own) {
			t.Fatalf("undone to %v, want %v", got, own)
		}
	})
}
