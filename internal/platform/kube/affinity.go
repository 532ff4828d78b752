package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The values of the annotation keyNarrowed.
const (
	narrowedToZone = "zone"
	narrowedToNode = "node"
)

func oneOf(key string, values ...string) []corev1.NodeSelectorRequirement {
	return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}
}

func nodeTerm(node *corev1.Node) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchFields: oneOf(metav1.ObjectNameField, node.Name)}
}

// zoneTerm is for a node that has a zone.
func zoneTerm(node *corev1.Node) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: oneOf(zoneLabel(node), zone(node))}
}

// preferring returns a copy of a pod's node affinity that also prefers terms.
func preferring(pod *corev1.Pod, terms ...corev1.NodeSelectorTerm) *corev1.NodeAffinity {
	affinity := new(orZero(orZero(pod.Spec.Affinity).NodeAffinity.DeepCopy()))
	for _, term := range terms {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: term})
	}
	return affinity
}

// nudged returns a pod's affinity with node and its zone preferred.
func nudged(pod *corev1.Pod, node *corev1.Node) *corev1.NodeAffinity {
	if zoneLabel(node) == "" {
		return preferring(pod, nodeTerm(node))
	}
	return preferring(pod, nodeTerm(node), zoneTerm(node))
}

// narrowed returns a pod's affinity with node preferred, and with its zone
// required; or the node itself, if exact is set or it has no zone. While a pod
// is gated, the API server lets preferences change freely, and requirements be set
// if there are none, or else added to the end of each term ("Mutable Pod scheduling
// directives" in Kubernetes' page Pod Scheduling Readiness).
func narrowed(pod *corev1.Pod, node *corev1.Node, exact bool) (affinity *corev1.NodeAffinity, to string) {
	affinity, added, to := preferring(pod), nodeTerm(node), narrowedToNode
	if zoneLabel(node) != "" && !exact {
		affinity, added, to = preferring(pod, added), zoneTerm(node), narrowedToZone
	}
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{added}}
		return affinity, to
	}
	for i := range required.NodeSelectorTerms {
		if term := &required.NodeSelectorTerms[i]; !emptyTerm(term) { // an empty term matches no node
			term.MatchExpressions = append(term.MatchExpressions, added.MatchExpressions...)
			term.MatchFields = append(term.MatchFields, added.MatchFields...)
		}
	}
	return affinity, to
}

func emptyTerm(term *corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

// ownSelector returns the node affinity that a pod required before it was
// narrowed, which is what its replacement will require; nil if there is none.
func ownSelector(pod *corev1.Pod) *corev1.NodeSelector {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return nil
	}
	selector, to := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, pod.Annotations[keyNarrowed]
	if selector == nil || to == "" || Gated(pod) {
		return selector
	}
	selector = selector.DeepCopy()
	for i := range selector.NodeSelectorTerms {
		term := &selector.NodeSelectorTerms[i]
		list := &term.MatchExpressions
		if to == narrowedToNode {
			list = &term.MatchFields
		}
		if len(*list) > 0 {
			if *list = (*list)[:len(*list)-1]; emptyTerm(term) {
				return nil // the term was berth's own
			}
		}
	}
	return selector
}
