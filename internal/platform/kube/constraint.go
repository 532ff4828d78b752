package kube

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	for _, r := range relations { // once each pod's nodes are settled
		if r.kind == spreads {
			b.markCrowded(r)
		}
	}
	return nil
}

func required(nodeSelector map[string]string, terms *corev1.NodeSelector) nodeaffinity.RequiredNodeAffinity {
	return nodeaffinity.NewRequiredNodeAffinity(nodeSelector,
		&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}})
}

// eligible applies taints, selectors, node affinity and volumes. A pod may
// always stay where it is bound.
func (b *builder) eligible(m *member) []*corev1.Node {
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

// parties returns the free pods that carry a relation, and those that it selects.
func (b *builder) parties(r *relation) (owners, selected []*member) {
	for _, m := range b.free {
		if r.owners[m.Pod] {
			owners = append(owners, m)
		}
		if r.selects(m.Pod) {
			selected = append(selected, m)
		}
	}
	return owners, selected
}

// apply turns a relation into narrower choices of nodes, and rules.
func (b *builder) apply(r *relation) error {
	owners, selected := b.parties(r)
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
