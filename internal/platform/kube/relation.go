package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

type relationKind uint8

const (
	repels   relationKind = iota // pod anti-affinity, or a host port
	attracts                     // pod affinity
	spreads                      // a topology spread constraint
)

// demand is what a relation asks, apart from which pods it selects.
type demand struct {
	kind  relationKind
	soft  bool   // preferred, or ScheduleAnyway
	label string // of nodes; each of its values is a domain

	// These are for a hard spread. It counts only the nodes of scope.
	skew, minDomains int
	scope            *nodeSet
}

// relation is a constraint between the pods that carry it, its owners, and those that it
// selects. Equal ones, such as those of a Deployment's pods, are merged.
type relation struct {
	demand
	index            int
	owners, selected []*pod
	// ownersIn and selectedIn count the pods in each domain that has any.
	ownersIn, selectedIn map[string]int
	// full, unless 0, is a count at which a domain of a hard spread takes no more pods.
	full int
}

func (r *relation) selects(p *pod) bool   { return slices.Contains(p.selectedBy, r) }
func (r *relation) carriedBy(p *pod) bool { return slices.Contains(p.carries, r) }

// perHost reports whether each node is a domain of its own.
func (r *relation) perHost() bool { return r.label == byNode || r.label == corev1.LabelHostname }

// mutual reports whether every owner is also selected, as when replicas keep apart.
func (r *relation) mutual() bool {
	return !slices.ContainsFunc(r.owners, func(p *pod) bool { return !r.selects(p) })
}

func (r *relation) covers(n *node) bool {
	_, ok := n.domain(r.label)
	return ok
}

// at returns the count of a node's domain.
func (r *relation) at(counts map[string]int, n *node) int {
	if domain, ok := n.domain(r.label); ok {
		return counts[domain]
	}
	return 0
}

// counts reports whether the scheduler would count a pod in its domain.
func (r *relation) counts(p *pod) bool {
	return p.located() && r.covers(p.host) && (r.kind != spreads || p.DeletionTimestamp == nil) && (r.scope == nil || r.scope.has(p.host))
}

func (r *relation) count(counts map[string]int, p *pod, change int) {
	if !r.counts(p) {
		return
	}
	domain, _ := p.host.domain(r.label)
	if counts[domain] += change; counts[domain] == 0 {
		delete(counts, domain)
	}
}

// relator finds relations.
type relator struct {
	*cluster
	byKey map[relationKey]*relation
	// placedLabels has the labels of the pods to place, in any namespace.
	placedLabels map[labelKey]bool
}

// maySelectPlaced is a quick test that rules out most of the terms of the other pods.
func (s relator) maySelectPlaced(term corev1.PodAffinityTerm) bool {
	for label, value := range orZero(term.LabelSelector).MatchLabels {
		if !s.placedLabels[labelKey{label: label, value: value}] {
			return false
		}
	}
	return true
}

type relationKey struct {
	demand
	selection string
}

// relate finds the relations that bear on placing some pods: all of their own, and those
// by which any pod repels others. A malformed selector is the fault of its pod's job.
func (c *cluster) relate(pods []*pod) {
	placed := make(map[*pod]bool, len(pods))
	r := relator{c, map[relationKey]*relation{}, map[labelKey]bool{}}
	for _, p := range pods {
		placed[p] = true
		for label, value := range p.Labels {
			r.placedLabels[labelKey{label: label, value: value}] = true
		}
	}
	for _, p := range c.pods {
		if !placed[p] && !p.located() {
			continue
		}
		if err := r.addPod(p, placed[p]); err != nil && placed[p] {
			p.job.fault = cmp.Or(p.job.fault, fmt.Errorf("pod %v: %w", p, err))
		}
	}
	for _, r := range c.relations {
		for _, p := range r.owners {
			r.count(r.ownersIn, p, +1)
		}
		anchors := (r.kind == attracts || r.kind == repels && r.soft) && !r.mutual()
		for _, p := range r.selected {
			r.count(r.selectedIn, p, +1)
			p.anchored = p.anchored || anchors
		}
	}
}

func (s relator) addPod(p *pod, placed bool) (err error) {
	add := func(d demand, term corev1.PodAffinityTerm) {
		if err == nil && (placed || d.kind == repels && (!d.soft || s.maySelectPlaced(term))) {
			err = s.addTerm(p, d, term)
		}
	}
	addAll := func(kind relationKind, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, term := range required {
			add(demand{kind: kind}, term)
		}
		for _, term := range preferred {
			add(demand{kind: kind, soft: true}, term.PodAffinityTerm)
		}
	}
	anti, affinity := orZero(orZero(p.Spec.Affinity).PodAntiAffinity), orZero(orZero(p.Spec.Affinity).PodAffinity)
	addAll(repels, anti.RequiredDuringSchedulingIgnoredDuringExecution, anti.PreferredDuringSchedulingIgnoredDuringExecution)
	addAll(attracts, affinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, spread := range p.Spec.TopologySpreadConstraints {
		if placed {
			add(s.spreadDemand(p, spread), corev1.PodAffinityTerm{LabelSelector: spread.LabelSelector, TopologyKey: spread.TopologyKey, MatchLabelKeys: spread.MatchLabelKeys})
		}
	}
	for _, port := range hostPorts(p.Pod) {
		r, _ := s.carry(p, relationKey{demand{kind: repels, label: byNode}, fmt.Sprint(port.HostPort, port.Protocol)})
		r.choose(p)
	}
	return err
}

func (s relator) spreadDemand(p *pod, spread corev1.TopologySpreadConstraint) demand {
	if spread.WhenUnsatisfiable == corev1.ScheduleAnyway {
		return demand{kind: spreads, soft: true}
	}
	scope := s.all
	if orZero(spread.NodeAffinityPolicy) != corev1.NodeInclusionPolicyIgnore {
		scope = s.matching(scope, p.Spec.NodeSelector, ownSelector(p.Pod))
	}
	if orZero(spread.NodeTaintsPolicy) == corev1.NodeInclusionPolicyHonor {
		scope = s.admitting(scope, p.Spec.Tolerations)
	}
	return demand{kind: spreads, skew: max(1, int(spread.MaxSkew)), minDomains: int(orZero(spread.MinDomains)), scope: scope}
}

// carry makes a pod an owner of a relation, and reports whether that is new.
func (s relator) carry(owner *pod, key relationKey) (r *relation, isNew bool) {
	r = s.byKey[key]
	if isNew = r == nil; isNew {
		r = &relation{demand: key.demand, index: len(s.relations), ownersIn: map[string]int{}, selectedIn: map[string]int{}}
		s.byKey[key] = r
		s.relations = append(s.relations, r)
	}
	if !r.carriedBy(owner) {
		r.owners = append(r.owners, owner)
		owner.carries = append(owner.carries, r)
	}
	return r, isNew
}

func (r *relation) choose(p *pod) {
	if !r.selects(p) {
		r.selected = append(r.selected, p)
		p.selectedBy = append(p.selectedBy, r)
	}
}

// addTerm adds a relation to the pods that an affinity term selects. Of a
// namespace's labels only its name is known, so a selector of others is taken
// to match all namespaces.
func (s relator) addTerm(owner *pod, d demand, term corev1.PodAffinityTerm) error {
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
	requirements, bySelector := spaces.Requirements()
	spaces = labels.NewSelector().Add(where(requirements, func(r labels.Requirement) bool { return r.Key() == corev1.LabelMetadataName })...)
	names := term.Namespaces
	if len(names) == 0 && !bySelector {
		names = []string{owner.Namespace}
	}
	d.label = term.TopologyKey
	r, isNew := s.carry(owner, relationKey{d, fmt.Sprintf("%q %q %t %q", selector, names, bySelector, spaces)})
	if !isNew {
		return nil
	}
	searched := names
	if bySelector {
		searched = []string{""}
	}
	for _, namespace := range searched {
		for _, p := range s.match(namespace, selector) {
			if slices.Contains(names, p.Namespace) || spaces.Matches(labels.Set{corev1.LabelMetadataName: p.Namespace}) {
				r.choose(p)
			}
		}
	}
	return nil
}

// needsNamespaceLabels reports whether a term asks more of a namespace than its name.
func needsNamespaceLabels(term corev1.PodAffinityTerm) bool {
	selector := orZero(term.NamespaceSelector)
	keys := slices.Collect(maps.Keys(selector.MatchLabels))
	for _, requirement := range selector.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return key != corev1.LabelMetadataName })
}
