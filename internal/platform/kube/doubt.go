package kube

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// doubt says why the scheduler might refuse a pod for good if it were held to one
// zone, or is "". Narrowing cannot be undone, so such a pod only gets a preference.
func (c *cluster) doubt(pod *corev1.Pod) string {
	unmade := func(claim string) bool {
		_, bound := c.volumes[claim]
		return !bound
	}
	ephemeral := func(volume corev1.Volume) bool { return volume.Ephemeral != nil }
	attractions := orZero(orZero(pod.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	switch {
	case slices.ContainsFunc(claims(pod), unmade) || slices.ContainsFunc(pod.Spec.Volumes, ephemeral):
		return "a volume of the pod has no zone yet"
	case len(pod.Spec.ResourceClaims) > 0:
		return "the pod has a resource claim"
	case len(attractions) > 1: // the scheduler wants one pod that matches every term; the problem takes them one by one
		return "the pod's affinity to other pods has several terms"
	case slices.ContainsFunc(attractions, needsNamespaceLabels):
		return "the pod's affinity selects namespaces by their labels"
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		switch {
		case spread.WhenUnsatisfiable == corev1.ScheduleAnyway:
		case orZero(spread.MinDomains) > 1: // with fewer domains open than that, each may hold only maxSkew pods
			return "the pod's spread has minDomains"
		case orZero(spread.NodeAffinityPolicy) == corev1.NodeInclusionPolicyIgnore: // it counts domains that the problem does not
			return "the pod's spread ignores node affinity"
		case c.crossesZones(spread.TopologyKey): // it would count within the zone, where the plan need not be even
			return "the pod's spread is over " + spread.TopologyKey + ", which cuts across zones"
		}
	}
	return ""
}

// doubtOf adds to a pod's own doubts what only the whole problem shows.
func (b *builder) doubtOf(m *member) string {
	if b.crowded[m] {
		return "the pod's spread counts a node that it cannot use"
	}
	return b.doubt(m.Pod)
}

// markCrowded marks a spread's owners if a plan could put more pods in a domain than
// the scheduler would. The problem measures skew over the open domains, those that the
// owners may use. The scheduler also counts closed ones in a pod's zone: a node that
// matches the pod's node affinity, though it is barred by other pods or, under the
// default nodeTaintsPolicy of Ignore, by a taint.
func (b *builder) markCrowded(r *relation) {
	owners, selected := b.parties(r)
	open, zones := map[string]bool{}, map[string]bool{}
	for _, m := range owners {
		for _, node := range b.allowed[m] {
			domain, _ := r.domain(node)
			open[domain], zones[zone(node)] = true, true
		}
	}
	pods, inClosed := len(selected), map[string]int{}
	for _, pod := range b.staying {
		switch domain, ok := r.domain(b.host(pod)); {
		case !ok || pod.DeletionTimestamp != nil || !r.selects(pod):
		case open[domain]:
			pods++
		default:
			inClosed[domain]++
		}
	}
	crowds := func(node *corev1.Node) bool {
		domain, ok := r.domain(node)
		counts := func(m *member) bool {
			matches, _ := required(m.Spec.NodeSelector, ownSelector(m.Pod)).Match(node)
			return matches && (!r.honoursTaints || admits(node, m.Spec.Tolerations))
		}
		// For one open domain to pass this one by more than the skew, all must pass it.
		return ok && !open[domain] && zones[zone(node)] && pods >= len(open)*(inClosed[domain]+1)+r.skew && slices.ContainsFunc(owners, counts)
	}
	if slices.ContainsFunc(b.nodes, crowds) {
		for _, m := range owners {
			b.crowded[m] = true
		}
	}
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

// crossesZones reports whether a label's values neither lie within zones, as hosts do,
// nor hold whole zones, as regions do.
func (c *cluster) crossesZones(label string) bool {
	crosses, known := c.crosses[label]
	if !known {
		zones, values, pairs := map[string]bool{}, map[string]bool{}, map[[2]string]bool{}
		for _, node := range c.nodes {
			if value, ok := node.Labels[label]; ok {
				zones[zone(node)], values[value], pairs[[2]string{zone(node), value}] = true, true, true
			}
		}
		crosses = len(pairs) > max(len(zones), len(values))
		c.crosses[label] = crosses
	}
	return crosses
}
