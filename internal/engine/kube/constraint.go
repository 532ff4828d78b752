package kube

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-placement/berth/model"
)

// constrain finds the nodes that each free pod may use, and the rules among
// them, so that the scheduler will accept what berth plans.
func (b *builder) constrain() error {
	for _, m := range b.free {
		b.allowed[m] = b.eligible(m)
	}
	relations, err := b.relations()
	if err != nil {
		return err
	}
	for _, r := range relations {
		if err := b.apply(r); err != nil {
			return err
		}
	}
	return nil
}

// eligible applies taints, selectors, node affinity and volumes. A pod may
// always stay where it is bound.
func (b *builder) eligible(m *member) []*corev1.Node {
	required := func(nodeSelector map[string]string, terms *corev1.NodeSelector) nodeaffinity.RequiredNodeAffinity {
		return nodeaffinity.NewRequiredNodeAffinity(nodeSelector,
			&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}})
	}
	selectors := []nodeaffinity.RequiredNodeAffinity{required(m.Spec.NodeSelector, ownSelector(m.Pod))}
	for _, claim := range claims(m.Pod) {
		selectors = append(selectors, required(nil, b.volumes[claim]))
	}
	return slices.DeleteFunc(slices.Clone(b.nodes), func(node *corev1.Node) bool {
		refuses := func(selector nodeaffinity.RequiredNodeAffinity) bool {
			matches, _ := selector.Match(node) // as for the scheduler, a malformed term matches nothing
			return !matches
		}
		return node.Name != m.Spec.NodeName && (!admits(node, m.Spec.Tolerations) || slices.ContainsFunc(selectors, refuses))
	})
}

func (b *builder) keep(m *member, wanted func(*corev1.Node) bool) {
	b.allowed[m] = slices.DeleteFunc(b.allowed[m], func(node *corev1.Node) bool { return !wanted(node) })
}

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
	key := fmt.Sprintf("%d %q %d %s", r.kind, r.label, r.skew, selected)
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
		r := relation{kind: spreads, skew: int(c.MaxSkew)}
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

func (b *builder) relations() ([]*relation, error) {
	set := relationSet{byKey: map[string]*relation{}}
	for _, m := range b.free {
		if err := set.addPod(m.Pod, true); err != nil {
			return nil, err
		}
	}
	for _, pod := range b.staying {
		_ = set.addPod(pod, false) // a stranger's malformed selector must not stop every job
	}
	return set.list, nil
}

// apply turns a relation into narrower choices of nodes, and rules.
func (b *builder) apply(r *relation) error {
	var owners, selected []*member
	for _, m := range b.free {
		if r.owners[m.Pod] {
			owners = append(owners, m)
		}
		if r.selects(m.Pod) {
			selected = append(selected, m)
		}
	}
	switch {
	case len(owners)+len(selected) == 0:
	case r.kind == repels:
		return b.repel(r, owners, selected)
	case r.kind == attracts:
		b.attract(r, owners, selected)
	case r.kind == spreads:
		b.spread(r, owners, selected)
	default:
		b.preferSpread(r, owners[0].job)
	}
	return nil
}

// occupied returns a test of whether a node's domain holds a staying pod that
// pick picks, and whether any domain does.
func (b *builder) occupied(r *relation, pick func(*corev1.Pod) bool) (holds func(*corev1.Node) bool, some bool) {
	domains := map[string]bool{}
	for _, pod := range b.staying {
		if domain, ok := r.domain(b.host(pod)); ok && pick(pod) {
			domains[domain] = true
		}
	}
	return func(node *corev1.Node) bool {
		domain, ok := r.domain(node)
		return ok && domains[domain]
	}, len(domains) > 0
}

// ruleOver returns the operators of a rule, which may then use only nodes that
// have the rule's label.
func (b *builder) ruleOver(r *relation, members ...*member) (ids []string) {
	for _, m := range members {
		b.keep(m, r.covers)
		ids = append(ids, m.id())
	}
	return ids
}

func (b *builder) repel(r *relation, owners, selected []*member) error {
	avoid := func(members []*member, pick func(*corev1.Pod) bool) {
		taken, _ := b.occupied(r, pick)
		for _, m := range members {
			b.keep(m, func(node *corev1.Node) bool { return !taken(node) })
		}
	}
	avoid(owners, r.selects)
	avoid(selected, func(pod *corev1.Pod) bool { return r.owners[pod] })
	if !slices.ContainsFunc(b.nodes, r.covers) {
		return nil
	}
	mutual := slices.DeleteFunc(slices.Clone(selected), func(m *member) bool { return !r.owners[m.Pod] })
	if len(mutual) > 1 {
		b.problem.Rules = append(b.problem.Rules, model.Rule{Apart: b.ruleOver(r, mutual...), By: r.label})
	}
	for _, owner := range owners {
		ownerSelected := r.selects(owner.Pod)
		for _, other := range selected {
			if ownerSelected && r.owners[other.Pod] {
				continue
			}
			if err := b.countPairs(owner.job, 1); err != nil {
				return fmt.Errorf("job %s: %w", owner.job.name, err)
			}
			b.problem.Rules = append(b.problem.Rules, model.Rule{Apart: b.ruleOver(r, owner, other), By: r.label})
		}
	}
	return nil
}

// attract keeps owners in a domain that holds a selected pod. If all of those
// are free, owners join the first, which is stricter than Kubernetes asks.
func (b *builder) attract(r *relation, owners, selected []*member) {
	holds, some := b.occupied(r, r.selects)
	if some || len(selected) == 0 {
		for _, m := range owners {
			b.keep(m, holds)
		}
		return
	}
	if !slices.Contains(owners, selected[0]) {
		owners = append(owners, selected[0])
	}
	if ids := b.ruleOver(r, owners...); len(ids) > 1 {
		b.problem.Rules = append(b.problem.Rules, model.Rule{Together: ids, By: r.label})
	}
}

// spread keeps a spread constraint. The scheduler cannot: it measures skew over
// the domains that a pod may use, and a narrowed pod may use one.
func (b *builder) spread(r *relation, owners, selected []*member) {
	open := map[string]bool{}
	for _, m := range owners {
		b.keep(m, r.covers)
		for _, node := range b.allowed[m] {
			open[node.Labels[r.label]] = true
		}
	}
	if len(selected) == 0 {
		return
	}
	ids := b.ruleOver(r, selected...)
	for _, pod := range b.staying {
		if domain, ok := r.domain(b.host(pod)); ok && open[domain] && pod.DeletionTimestamp == nil && r.selects(pod) {
			ids = append(ids, b.pinned(pod))
		}
	}
	if len(ids) > 1 {
		b.problem.Rules = append(b.problem.Rules, model.Rule{Spread: ids, By: r.label, MaxSkew: &r.skew})
	}
}

// pinned returns the operator of a staying pod, which it adds if there is none.
func (b *builder) pinned(pod *corev1.Pod) string {
	if b.ids[pod] == "" {
		op := model.Operator{Name: pod.Namespace + "." + pod.Name, Pin: location(pod)}
		b.bystanders.Operators, b.ids[pod] = append(b.bystanders.Operators, op), b.bystanders.Name+"/"+op.Name
		b.current.Placement[b.ids[pod]] = op.Pin
	}
	return b.ids[pod]
}

// preferSpread spreads a job's pods unless that costs more than all its rates.
func (b *builder) preferSpread(r *relation, j *job) {
	rule := model.Rule{By: r.label, MaxSkew: &r.skew, Penalty: new(model.Quantity(1))}
	for _, m := range j.pods {
		if !r.selects(m.Pod) {
			continue
		}
		nodes, free := b.allowed[m]
		if !free {
			nodes = []*corev1.Node{b.host(m.Pod)}
		}
		if !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !r.covers(node) }) {
			rule.Spread = append(rule.Spread, m.Name)
		}
	}
	for _, stream := range j.streams {
		*rule.Penalty += stream.Rate
	}
	if len(rule.Spread) > 1 {
		b.softRules[j] = append(b.softRules[j], rule)
	}
}
