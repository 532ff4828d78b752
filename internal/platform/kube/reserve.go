package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// wantsEveryZone reports whether a pod asks to be spread over zones.
func wantsEveryZone(p *pod) bool {
	var keys []string
	for _, spread := range p.Spec.TopologySpreadConstraints {
		keys = append(keys, spread.TopologyKey)
	}
	apart := orZero(orZero(p.Spec.Affinity).PodAntiAffinity)
	for _, term := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
		keys = append(keys, term.TopologyKey)
	}
	for _, term := range apart.PreferredDuringSchedulingIgnoredDuringExecution {
		keys = append(keys, term.PodAffinityTerm.TopologyKey)
	}
	return slices.Contains(keys, corev1.LabelTopologyZone) || slices.Contains(keys, corev1.LabelFailureDomainBetaZone)
}

// reserve holds room, as far as there is any, for each workload that is spread over zones to
// double. The scheduler fills zones evenly and so leaves such room; a plan may fill one zone,
// and a hard spread would then stall in all. It returns the function that frees the room.
func (c *cluster) reserve() (free func()) {
	var placeholders []*pod
	next := map[string]int{} // by zone: nodes take turns, so that none looks full
	for _, w := range c.workloads {
		model := w.pods[len(w.pods)-1]
		if !w.replicated() || !wantsEveryZone(model) {
			continue
		}
		zones := c.eligible(model).by(byZone)
		for zone, hosts := range zones {
			wanted := divideUp(len(w.pods), len(zones))
			for misses := 0; wanted > 0 && misses < len(hosts); misses++ {
				next[zone]++
				if n := hosts[next[zone]%len(hosts)]; n.hasRoom(model) {
					placeholder := &pod{requests: model.requests}
					placeholder.moveTo(n)
					placeholders = append(placeholders, placeholder)
					wanted, misses = wanted-1, -1
				}
			}
		}
	}
	return func() {
		for _, placeholder := range placeholders {
			placeholder.moveTo(nil)
		}
	}
}
