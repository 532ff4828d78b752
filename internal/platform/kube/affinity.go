package kube

import (
	"slices"
	"strings"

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

// nameTerm matches one node, whatever its labels.
func nameTerm(n *corev1.Node) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchFields: oneOf(metav1.ObjectNameField, n.Name)}
}

// zoneTerm is for a node that has a zone.
func zoneTerm(n *corev1.Node) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: oneOf(zoneLabelIn(n.Labels), zone(n))}
}

// The scheduler scales the scores of node affinity so that the best node that fits gets the
// full one. A light term for the zone therefore leaves the planned node far ahead of its
// neighbours, and still puts those far ahead of other zones if the node has filled up.
const (
	fullWeight  = 100
	lightWeight = 10
)

// preferring returns a copy of a pod's node affinity that also prefers a node's zone and,
// if host is set, the node itself.
func preferring(p *corev1.Pod, n *corev1.Node, host bool) *corev1.NodeAffinity {
	affinity := new(orZero(orZero(p.Spec.Affinity).NodeAffinity.DeepCopy()))
	terms := &affinity.PreferredDuringSchedulingIgnoredDuringExecution
	weight := int32(fullWeight)
	if name := n.Labels[corev1.LabelHostname]; host && name != "" {
		term := corev1.NodeSelectorTerm{MatchExpressions: oneOf(corev1.LabelHostname, name)}
		*terms = append(*terms, corev1.PreferredSchedulingTerm{Weight: weight, Preference: term})
		weight = lightWeight
	}
	if zone(n) != noZone {
		*terms = append(*terms, corev1.PreferredSchedulingTerm{Weight: weight, Preference: zoneTerm(n)})
	}
	return affinity
}

// runsKarpenter reports whether Karpenter has made any node. Up to version 1.4 it makes none
// for a pod that prefers a single node, whether by matchFields or by the hostname label.
func (c *cluster) runsKarpenter() bool {
	return len(c.all.by("karpenter.sh/nodepool"))+len(c.all.by("karpenter.sh/provisioner-name")) > 0
}

// ownPreferences returns the preferred node affinity of a pod or a template, less the terms
// that the controller or a patch has put at its end.
func ownPreferences(meta *metav1.ObjectMeta, spec *corev1.PodSpec) []corev1.PreferredSchedulingTerm {
	terms := orZero(orZero(spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
	drop := func(keys []string, value string) {
		if len(terms) == 0 {
			return
		}
		last := terms[len(terms)-1].Preference
		if all := slices.Concat(last.MatchExpressions, last.MatchFields); len(all) == 1 && slices.Contains(keys, all[0].Key) &&
			len(all[0].Values) == 1 && (value == "" || all[0].Values[0] == value) {
			terms = terms[:len(terms)-1]
		}
	}
	if meta.Annotations[KeyNode] != "" && len(spec.SchedulingGates) == 0 {
		drop(zoneLabels, "")
		drop([]string{corev1.LabelHostname, metav1.ObjectNameField}, "")
	}
	for _, zone := range slices.Backward(strings.FieldsFunc(meta.Annotations[keyZones], func(r rune) bool { return r == ',' })) {
		drop(zoneLabels, zone)
	}
	return terms
}

// narrow makes an affinity require a node's zone or, if exact is set, the node itself. It returns
// the value for keyNarrowed. While a pod is gated, the API server lets preferences change
// freely, and requirements be set if there are none, or else added to the end of each term
// ("Mutable Pod scheduling directives" in Kubernetes' page Pod Scheduling Readiness).
func narrow(affinity *corev1.NodeAffinity, n *corev1.Node, exact bool) string {
	added, to := zoneTerm(n), narrowedToZone
	if exact {
		added, to = nameTerm(n), narrowedToNode
	}
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{added}}
		return to
	}
	for i := range required.NodeSelectorTerms {
		if term := &required.NodeSelectorTerms[i]; !emptyTerm(term) { // an empty term matches no node
			term.MatchExpressions = append(term.MatchExpressions, added.MatchExpressions...)
			term.MatchFields = append(term.MatchFields, added.MatchFields...)
		}
	}
	return to
}

func emptyTerm(term *corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

// ownSelector returns the node affinity that a pod required before it was
// narrowed, which is what its replacement will require; nil if there is none.
func ownSelector(p *corev1.Pod) *corev1.NodeSelector {
	if p.Spec.Affinity == nil || p.Spec.Affinity.NodeAffinity == nil {
		return nil
	}
	selector, to := p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, p.Annotations[keyNarrowed]
	if selector == nil || to == "" || Gated(p) {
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
