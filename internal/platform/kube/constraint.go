package kube

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-placement/berth/model"
)

// constrain turns the hard relations into narrower choices of nodes and into rules, so
// that the scheduler will accept what berth plans.
func (b *builder) constrain() error {
	for _, kind := range []relationKind{repels, attracts, spreads} { // a spread depends on the nodes that are left
		for _, r := range b.relations {
			if r.soft || r.kind != kind {
				continue
			}
			switch owners, selected := b.freeOf(r.owners), b.freeOf(r.selected); {
			case len(owners)+len(selected) == 0:
			case kind == repels:
				if err := b.repel(r, owners, selected); err != nil {
					return err
				}
			case kind == attracts:
				b.attract(r, owners, selected)
			case len(owners) > 0:
				b.spread(r, owners, selected)
			}
		}
	}
	return nil
}

// needsPairs reports whether a relation among free pods becomes rules over pairs of them,
// rather than one rule over all.
func needsPairs(r *relation, owners, selected []*pod) bool {
	switch {
	case r.kind == spreads || len(owners) == 0 || len(selected) == 0:
		return false
	case r.kind == repels && !r.soft && slices.ContainsFunc(selected, func(p *pod) bool { return !r.carriedBy(p) }):
		return true
	}
	return !r.mutual()
}

// staying counts, by domain, those of some pods that are not free.
func (b *builder) staying(r *relation, pods []*pod) map[string]int {
	counts := map[string]int{}
	for _, p := range pods {
		if !b.isFree[p] {
			r.count(counts, p, +1)
		}
	}
	return counts
}

// narrow leaves free pods the nodes that are wanted.
func (b *builder) narrow(pods []*pod, wanted func(*node) bool) {
	narrowed := map[*nodeSet]*nodeSet{}
	for _, op := range b.operatorsOf(pods) {
		if narrowed[op.allowed] == nil {
			narrowed[op.allowed] = b.setOf(where(op.allowed.nodes, wanted))
		}
		op.allowed = narrowed[op.allowed]
	}
}

// ruleOver returns the operators of some free pods, which may then use only nodes that
// have the rule's label.
func (b *builder) ruleOver(r *relation, pods ...*pod) (ids []string) {
	for _, op := range b.operatorsOf(pods) {
		op.allowed = b.labelled(op.allowed, r.label)
		ids = append(ids, op.id())
	}
	return ids
}

func (b *builder) repel(r *relation, owners, selected []*pod) error {
	avoid := func(pods, others []*pod) {
		if taken := b.staying(r, others); len(taken) > 0 {
			b.narrow(pods, func(n *node) bool { return r.at(taken, n) == 0 })
		}
	}
	avoid(owners, r.selected)
	avoid(selected, r.owners)
	if len(b.all.by(r.label)) == 0 {
		return nil
	}
	if mutual := where(selected, r.carriedBy); len(mutual) > 1 {
		b.problem.Rules = append(b.problem.Rules, model.Rule{Apart: b.ruleOver(r, mutual...), By: r.label})
	}
	strangers := where(selected, func(p *pod) bool { return !r.carriedBy(p) })
	for _, owner := range owners {
		others := selected
		if r.selects(owner) {
			others = strangers
		}
		if err := b.queryOf[owner.job].countPairs(len(others)); err != nil {
			return err
		}
		for _, other := range others {
			b.problem.Rules = append(b.problem.Rules, model.Rule{Apart: b.ruleOver(r, owner, other), By: r.label})
		}
	}
	return nil
}

// attract keeps owners in a domain that holds a selected pod.
func (b *builder) attract(r *relation, owners, selected []*pod) {
	if held := b.staying(r, r.selected); len(held) > 0 || len(selected) == 0 {
		b.narrow(owners, func(n *node) bool { return r.at(held, n) > 0 })
		return
	}
	for _, group := range companions(r, owners, selected) {
		b.problem.Rules = append(b.problem.Rules, model.Rule{Together: b.ruleOver(r, group...), By: r.label})
	}
}

// companions returns groups of free pods which meet an attraction if each group shares a
// domain: all the owners if they attract each other, or else each with one selected pod.
// That is stricter than Kubernetes asks.
func companions(r *relation, owners, selected []*pod) (groups [][]*pod) {
	if r.mutual() {
		groups = [][]*pod{owners}
	} else {
		for i, owner := range owners {
			groups = append(groups, slices.Compact([]*pod{owner, selected[i%len(selected)]}))
		}
	}
	return where(groups, func(group []*pod) bool { return len(group) > 1 })
}

// openDomains returns a node of each domain that some operators may use.
func openDomains(operators []*operator, label string) map[string][]*node {
	open, seen := operators[0].allowed.by(label), map[*nodeSet]bool{operators[0].allowed: true}
	for _, op := range operators {
		if !seen[op.allowed] {
			if len(seen) == 1 {
				open = maps.Clone(open)
			}
			seen[op.allowed] = true
			maps.Copy(open, op.allowed.by(label))
		}
	}
	return open
}

// spread adds a rule that keeps a hard spread as the scheduler measures it.
func (b *builder) spread(r *relation, owners, selected []*pod) {
	b.ruleOver(r, owners...)
	if len(selected) == 0 {
		return
	}
	open := openDomains(b.operatorsOf(owners), r.label)
	staying := b.staying(r, r.selected)
	counts, pods := map[string]int{}, len(selected)
	for domain, count := range staying {
		if r.full > 0 { // a domain that is over the limit only takes no more; it stalls no other
			count = min(count, r.full)
		}
		if open[domain] != nil {
			counts[domain] = count
			pods += count
		}
	}
	// The scheduler also counts the domains that new pods cannot use, such as a cordoned zone.
	// The rule sees a domain only if an operator is there, so every count then goes up by one.
	if slices.ContainsFunc(owners, func(p *pod) bool { return !p.located() }) && pods >= len(open)+r.skew {
		if closed, ok := emptiestClosed(r, open, staying); ok && pods >= len(open)*(staying[closed]+1)+r.skew {
			counts[closed] = staying[closed] + 1
			for domain := range open {
				counts[domain]++
			}
		}
	}
	ids := b.ruleOver(r, selected...)
	for _, op := range b.counted(b.queryOf[owners[0].job], r.label, counts) {
		ids = append(ids, op.id())
	}
	if len(ids) > 1 || len(selected) > 1 {
		b.problem.Rules = append(b.problem.Rules, model.Rule{Spread: ids, By: r.label, MaxSkew: &r.skew})
	}
}

// emptiestClosed returns the domain with the fewest pods among those of a spread that are not open.
func emptiestClosed(r *relation, open map[string][]*node, counts map[string]int) (emptiest string, ok bool) {
	for domain := range r.scope.by(r.label) {
		if open[domain] == nil && (!ok || counts[domain] < counts[emptiest] || counts[domain] == counts[emptiest] && domain < emptiest) {
			emptiest, ok = domain, true
		}
	}
	return emptiest, ok
}

// counted returns stand-ins for the pods that a spread counts in each domain.
func (b *builder) counted(q *query, label string, counts map[string]int) (standIns []*operator) {
	for _, domain := range slices.Sorted(maps.Keys(counts)) {
		host := b.all.by(label)[domain][0].Name
		standIns = append(standIns, b.standIn(q, "counted", fmt.Sprint(len(q.operators)), slices.Repeat([]string{host}, counts[domain])...))
	}
	return standIns
}
