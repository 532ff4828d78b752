package kube

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// nodeSet is a set of nodes. It never changes, and equal sets are one object, so what is
// found out about one pod's nodes serves every pod like it.
type nodeSet struct {
	nodes []*node // in the cluster's order
	// domains has, for each label asked about, the nodes with each of its values.
	domains map[string]map[string][]*node
}

func (s *nodeSet) has(n *node) bool {
	_, found := slices.BinarySearchFunc(s.nodes, n, func(a, b *node) int { return a.index - b.index })
	return found
}

// by groups the nodes that have a label by its value.
func (s *nodeSet) by(label string) map[string][]*node {
	if s.domains[label] == nil {
		groups := map[string][]*node{}
		for _, n := range s.nodes {
			if value, ok := n.domain(label); ok {
				groups[value] = append(groups[value], n)
			}
		}
		s.domains[label] = groups
	}
	return s.domains[label]
}

// Two labels by which problems group nodes, although no Node has them.
const (
	byNode = ""
	byZone = "site"
)

// domain returns the value of a label on a node.
func (n *node) domain(label string) (value string, ok bool) {
	value, ok = n.Labels[label]
	switch {
	case label == byNode:
		return n.Name, true
	case label == byZone && !ok:
		return n.zone, true
	}
	return value, ok
}

// nodeSets makes the sets of a cluster's nodes.
type nodeSets struct {
	all       *nodeSet
	byContent map[string]*nodeSet
	byQuery   map[subsetKey]*nodeSet
}

type subsetKey struct {
	of        *nodeSet
	condition string
}

func newNodeSets(nodes []*node) nodeSets {
	s := nodeSets{byContent: map[string]*nodeSet{}, byQuery: map[subsetKey]*nodeSet{}}
	s.all = s.setOf(nodes)
	return s
}

// setOf returns the set of some nodes, which are in the cluster's order.
func (s *nodeSets) setOf(nodes []*node) *nodeSet {
	var content []byte
	for _, n := range nodes {
		content = binary.AppendUvarint(content, uint64(n.index))
	}
	set := s.byContent[string(content)]
	if set == nil {
		set = &nodeSet{nodes: nodes, domains: map[string]map[string][]*node{}}
		s.byContent[string(content)] = set
	}
	return set
}

// subset returns the nodes of a set that are wanted. condition describes wanted in
// full, and stands for it the next time.
func (s *nodeSets) subset(of *nodeSet, condition string, wanted func(*node) bool) *nodeSet {
	key := subsetKey{of, condition}
	if s.byQuery[key] == nil {
		s.byQuery[key] = s.setOf(where(of.nodes, wanted))
	}
	return s.byQuery[key]
}

// labelled returns the nodes of a set that have a label.
func (s *nodeSets) labelled(of *nodeSet, label string) *nodeSet {
	return s.subset(of, "labelled "+label, func(n *node) bool {
		_, ok := n.domain(label)
		return ok
	})
}

// matching returns the nodes of a set that a nodeSelector and required terms match.
func (s *nodeSets) matching(of *nodeSet, nodeSelector map[string]string, terms *corev1.NodeSelector) *nodeSet {
	if len(nodeSelector) == 0 && terms == nil {
		return of
	}
	affinity := nodeaffinity.NewRequiredNodeAffinity(nodeSelector,
		&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}})
	return s.subset(of, fmt.Sprintf("matching %q %v", nodeSelector, terms), func(n *node) bool {
		matches, _ := affinity.Match(n.Node) // as for the scheduler, a malformed term matches nothing
		return matches
	})
}

// admitting returns the nodes of a set that take a new pod with these tolerations.
func (s *nodeSets) admitting(of *nodeSet, tolerations []corev1.Toleration) *nodeSet {
	condition := "admitting"
	for _, t := range tolerations {
		condition += strings.Join([]string{"", t.Key, string(t.Operator), t.Value, string(t.Effect)}, " ")
	}
	return s.subset(of, condition, func(n *node) bool { return admits(n.Node, tolerations) })
}

// admits reports whether a node is ready, and takes a new pod with these tolerations.
func admits(n *corev1.Node, tolerations []corev1.Toleration) bool {
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			return false
		}
	}
	taints := n.Spec.Taints
	if n.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, barred := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, binding, true)
	return !barred && n.DeletionTimestamp == nil
}

// reach selects the nodes that can use a volume; nil if all can. An older volume has
// its zones in a label instead, joined by "__", which the scheduler also obeys.
func reach(volume *corev1.PersistentVolume) *corev1.NodeSelector {
	zones := volume.Labels[zoneLabelIn(volume.Labels)]
	if required := orZero(volume.Spec.NodeAffinity).Required; required != nil || zones == "" {
		return required
	}
	var terms []corev1.NodeSelectorTerm
	var unlabelled corev1.NodeSelectorTerm
	for _, label := range zoneLabels {
		terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: oneOf(label, strings.Split(zones, "__")...)})
		unlabelled.MatchExpressions = append(unlabelled.MatchExpressions, corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	return &corev1.NodeSelector{NodeSelectorTerms: append(terms, unlabelled)}
}

// eligible returns the nodes that taints, selectors, node affinity and volumes leave to a
// pod or, if it is running, to its replacement.
func (c *cluster) eligible(p *pod) *nodeSet {
	if p.eligible == nil {
		p.eligible = c.admitting(c.matching(c.all, p.Spec.NodeSelector, ownSelector(p.Pod)), p.Spec.Tolerations)
		for _, claim := range claims(p.Pod) {
			p.eligible = c.matching(p.eligible, nil, c.volumes[claim])
		}
	}
	return p.eligible
}
