package kube

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

type relationKind uint8

const (
	repels relationKind = iota
	attracts
	spreads
	prefersSpread
)

// relation is a constraint between the pods that carry it and those it selects.
// Equal ones, such as those of a Deployment's pods, are merged.
type relation struct {
	kind    relationKind
	label   string // of nodes; "" for the node itself
	skew    int
	selects func(*corev1.Pod) bool
	owners  map[*corev1.Pod]bool
	// honoursTaints says that a spread leaves out the nodes whose taints bar its owner.
	honoursTaints bool
}

// domain returns the value of the relation's label on a node.
func (r *relation) domain(node *corev1.Node) (string, bool) {
	if r.label == "" {
		return node.Name, true
	}
	value, ok := node.Labels[r.label]
	return value, ok
}

func (r *relation) covers(node *corev1.Node) bool {
	_, ok := r.domain(node)
	return ok
}

// relationSet merges relations by a description of what they select.
type relationSet struct {
	list  []*relation
	byKey map[string]*relation
}

func (s *relationSet) add(owner *corev1.Pod, r relation, selected string) {
	key := fmt.Sprintf("%d %q %d %t %s", r.kind, r.label, r.skew, r.honoursTaints, selected)
	if s.byKey[key] == nil {
		r.owners = map[*corev1.Pod]bool{}
		s.byKey[key], s.list = &r, append(s.list, &r)
	}
	s.byKey[key].owners[owner] = true
}

// addTerm adds a relation to the pods that an affinity term selects. Of a
// namespace's labels only its name is known, so a selector of others is taken
// to match all namespaces.
func (s *relationSet) addTerm(owner *corev1.Pod, r relation, term corev1.PodAffinityTerm) error {
	if term.LabelSelector == nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		return err
	}
	for _, key := range term.MatchLabelKeys {
		if value, ok := owner.Labels[key]; ok {
			requirement, err := labels.NewRequirement(key, selection.Equals, []string{value})
			if err != nil {
				return err
			}
			selector = selector.Add(*requirement)
		}
	}
	spaces, err := metav1.LabelSelectorAsSelector(term.NamespaceSelector)
	if err != nil {
		return err
	}
	byName, bySelector := spaces.Requirements()
	byName = slices.DeleteFunc(slices.Clone(byName), func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName })
	spaces, names := labels.NewSelector().Add(byName...), term.Namespaces
	if len(names) == 0 && !bySelector {
		names = []string{owner.Namespace}
	}
	r.label, r.selects = term.TopologyKey, func(pod *corev1.Pod) bool {
		return (slices.Contains(names, pod.Namespace) || bySelector && spaces.Matches(labels.Set{corev1.LabelMetadataName: pod.Namespace})) &&
			selector.Matches(labels.Set(pod.Labels))
	}
	s.add(owner, r, fmt.Sprintf("%q %q %t %q", selector, names, bySelector, spaces))
	return nil
}

// addPod adds a pod's relations. Of a pod that stays, only those that repel
// bind others.
func (s *relationSet) addPod(pod *corev1.Pod, free bool) (err error) {
	addTerms := func(r relation, terms ...corev1.PodAffinityTerm) {
		for i := 0; i < len(terms) && err == nil && (free || r.kind == repels); i++ {
			err = s.addTerm(pod, r, terms[i])
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		addTerms(relation{kind: repels}, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		addTerms(relation{kind: attracts}, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		r := relation{kind: spreads, skew: int(c.MaxSkew), honoursTaints: orZero(c.NodeTaintsPolicy) == corev1.NodeInclusionPolicyHonor}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			r.kind = prefersSpread
		}
		addTerms(r, corev1.PodAffinityTerm{LabelSelector: c.LabelSelector, TopologyKey: c.TopologyKey, MatchLabelKeys: c.MatchLabelKeys})
	}
	for _, port := range hostPorts(pod) {
		takes := func(other *corev1.Pod) bool { return slices.Contains(hostPorts(other), port) }
		s.add(pod, relation{kind: repels, selects: takes}, fmt.Sprint(port.HostPort, port.Protocol))
	}
	if err != nil {
		return fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
