package kube

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/model"
)

// The maxSkew over hosts and over zones that the scheduler gives to the pods of a ReplicaSet
// or StatefulSet which have no spread of their own.
const defaultHostSkew, defaultZoneSkew = 3, 5

// ownersWeight puts a step against an owner's preference well ahead of one against berth's own rules.
const ownersWeight = 10

// prefer adds what the pods' owners would like, and what keeps workloads available. Each
// step against one of these costs more than all the traffic, and the owners' come first.
func (b *builder) prefer() error {
	b.penalty = ownersWeight * (1 + b.mostTraffic())
	byWorkload := map[*workload][]*pod{}
	for _, p := range b.free {
		byWorkload[p.workload] = append(byWorkload[p.workload], p)
		if !p.located() {
			b.rollouts[p.workload] = p.revision()
		}
	}
	for _, op := range b.operatorsOf(b.free) {
		if p := op.pods[0]; len(ownPreferences(&p.ObjectMeta, &p.Spec)) > 0 {
			op.dislikes(p.dislikeOfNodes())
		}
	}
	for _, r := range b.relations {
		if r.soft && r.kind == repels {
			b.avoidOwners(r)
		}
		if owners := b.freeOf(r.owners); r.soft && len(owners) > 0 {
			if err := b.preferRelation(r, owners); err != nil {
				return err
			}
		}
	}
	for _, w := range b.workloads {
		if free := byWorkload[w]; len(free) > 0 {
			b.keepAvailable(w, b.operatorOf[free[0]])
		}
	}
	return nil
}

// mostTraffic returns the cost of all streams on the dearest link.
func (b *builder) mostTraffic() model.Quantity {
	network := b.problem.Network
	price := max(orZero(network.Default).Cost, orZero(network.WithinSite).Cost)
	for _, link := range network.Links {
		price = max(price, orZero(link.Cost))
	}
	var rate model.Quantity
	for _, q := range b.queries {
		for _, stream := range q.Streams {
			rate += stream.Rate
		}
	}
	return rate * price
}

// dislikes adds to an operator's dislike of each of its nodes.
func (op *operator) dislikes(steps func(*node) float64) {
	if op.dislike == nil {
		op.dislike = map[*node]float64{}
	}
	for _, n := range op.allowed.nodes {
		op.dislike[n] += steps(n)
	}
}

// costOfDislike returns an operator's cost on each node, which is 0 on those that it likes best.
func (b *builder) costOfDislike(op *operator) (cost model.Figure) {
	if len(op.dislike) == 0 {
		return cost
	}
	least := slices.Min(slices.Collect(maps.Values(op.dislike)))
	for n, steps := range op.dislike {
		if steps > least {
			if cost.ByNode == nil {
				cost.ByNode = map[string]model.Quantity{model.OtherNodes: 0}
			}
			cost.ByNode[n.Name] = b.penalty * model.Quantity(steps-least)
		}
	}
	return cost
}

// avoidOwners keeps free pods from the staying ones that would rather not be near them.
func (b *builder) avoidOwners(r *relation) {
	unwanted := where(b.freeOf(r.selected), func(p *pod) bool { return !r.carriedBy(p) })
	if staying := b.staying(r, r.owners); len(staying) > 0 {
		for _, op := range b.operatorsOf(unwanted) {
			op.dislikes(func(n *node) float64 { return float64(r.at(staying, n)) })
		}
	}
}

func (b *builder) preferRelation(r *relation, owners []*pod) error {
	if r.kind == spreads || r.kind == repels && r.mutual() {
		b.evenOut(r, owners)
		return nil
	}
	staying := b.staying(r, r.selected)
	if len(staying) > 0 {
		for _, op := range b.operatorsOf(owners) {
			op.dislikes(func(n *node) float64 {
				if r.kind == attracts {
					return -float64(min(1, r.at(staying, n)))
				}
				return float64(r.at(staying, n))
			})
		}
	}
	selected := b.freeOf(r.selected)
	switch {
	case len(selected) == 0:
	case r.kind == attracts && len(staying) == 0:
		for _, group := range companions(r, owners, selected) {
			if q, names := b.softRuleOver(r.label, group); q != nil {
				q.Rules = append(q.Rules, model.Rule{Together: names, By: r.label, Penalty: &b.penalty})
			}
		}
	case r.kind == repels:
		for _, owner := range owners {
			if err := b.queryOf[owner.job].countPairs(len(selected)); err != nil {
				return err
			}
			for _, other := range selected {
				if q, names := b.softRuleOver(r.label, []*pod{owner, other}); len(names) == 2 {
					q.Rules = append(q.Rules, model.Rule{Apart: names, By: r.label, Penalty: &b.penalty})
				}
			}
		}
	}
	return nil
}

// takesRule reports whether an operator can be in a soft rule of a query.
func (b *builder) takesRule(op *operator, q *query, label string) bool {
	return op != nil && op.allowed != nil && op.query == q && b.labelled(op.allowed, label) == op.allowed
}

// softRuleOver returns the query and the operators of some free pods; nil if no rule can hold them all.
func (b *builder) softRuleOver(label string, pods []*pod) (q *query, names []string) {
	q = b.operatorOf[pods[0]].query
	for _, op := range b.operatorsOf(pods) {
		if !b.takesRule(op, q, label) {
			return nil, nil
		}
		names = append(names, op.Name)
	}
	return q, names
}

// lasts reports whether a pod is one that a rollout under way will leave.
func (b *builder) lasts(p *pod) bool {
	revision, rolling := b.rollouts[p.workload]
	return b.isFree[p] || !rolling || p.unmade || revision == "" || p.revision() == revision
}

// lastingWeight puts the spread that a rollout ends with well ahead of that during it.
const lastingWeight = 10

// evenOut spreads the pods that a relation selects. As in the scheduler's scoring, the aim is
// an even spread, whatever the maxSkew.
func (b *builder) evenOut(r *relation, owners []*pod) {
	pods := where(r.selected, func(p *pod) bool { return p.workload != nil && b.present(p) })
	lasting := where(pods, b.lasts)
	seen := map[*query]bool{}
	for _, owner := range owners {
		if q := b.queryOf[owner.job]; !seen[q] {
			seen[q] = true
			b.spreadSoftly(q, pods, r.label, 1, b.penalty)
			if len(lasting) < len(pods) {
				b.spreadSoftly(q, lasting, r.label, 1, lastingWeight*b.penalty)
			}
		}
	}
}

// spreadSoftly adds a rule over pods to a query. Those that it cannot place count where they are.
func (b *builder) spreadSoftly(q *query, pods []*pod, label string, skew int, penalty model.Quantity) {
	operators := where(b.operatorsOf(pods), func(op *operator) bool { return b.takesRule(op, q, label) })
	if len(operators) == 0 || len(pods) <= skew {
		return
	}
	open, counts := openDomains(operators, label), map[string]int{}
	for _, p := range pods {
		if p.located() && !b.takesRule(b.operatorOf[p], q, label) {
			if domain, ok := p.host.domain(label); ok && open[domain] != nil {
				counts[domain]++
			}
		}
	}
	if len(open) < 2 {
		return
	}
	rule := model.Rule{By: label, MaxSkew: &skew, SkewPenalty: &penalty}
	for _, op := range append(operators, b.counted(q, label, counts)...) {
		rule.Spread = append(rule.Spread, op.Name)
	}
	q.Rules = append(q.Rules, rule)
}

// spreadByDefault reports whether the scheduler spreads a pod without being asked.
func spreadByDefault(p *pod) bool {
	return len(p.Spec.TopologySpreadConstraints) == 0 && p.workload.replicated() && p.workload.kind != kindFlink
}

// hostSkew is how unevenly n pods may lie on hosts by default: never all on one.
func hostSkew(n int) int { return max(1, min(defaultHostSkew, n-1)) }

// keepAvailable keeps a workload spread over hosts as the scheduler would by default, and
// in two zones or more if it spans them now. op is one of its free operators.
func (b *builder) keepAvailable(w *workload, op *operator) {
	pods := where(w.pods, func(p *pod) bool { return b.present(p) && b.lasts(p) })
	zones := op.allowed.by(byZone)
	if len(pods) < 2 || len(zones) == 0 {
		return
	}
	// These rules are berth's own, so they never count against the placement in force.
	keep := func(label string, skew int) {
		b.spreadSoftly(op.query, pods, label, max(skew, skewNow(pods, label, len(op.allowed.by(label)))), b.penalty/ownersWeight)
	}
	if spreadByDefault(op.pods[0]) {
		fewestHosts := len(op.allowed.nodes)
		for _, hosts := range zones {
			fewestHosts = min(fewestHosts, len(hosts))
		}
		keep(byNode, min(hostSkew(len(pods)), divideUp(len(pods), fewestHosts)))
	}
	switch {
	case len(b.talking) > 0 && !b.talking[w] && spreadByDefault(op.pods[0]): // nothing is gained by drawing it together
		keep(byZone, 1)
	case b.settings.SingleZone || len(w.zones) < 2:
	case len(zones) == 2:
		keep(byZone, 1)
	default: // half in each of two zones, and none in the others
		keep(byZone, divideUp(len(pods), 2))
	}
}

// skewNow returns the skew of some pods over so many domains; 0 if one has no host.
func skewNow(pods []*pod, label string, domains int) int {
	if slices.ContainsFunc(pods, func(p *pod) bool { return !p.located() }) {
		return 0
	}
	counts := countBy(pods, label)
	sorted := slices.Sorted(maps.Values(counts))
	if len(counts) < domains {
		return sorted[len(sorted)-1]
	}
	return sorted[len(sorted)-1] - sorted[0]
}
