package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// pinRisk says what could go wrong if a pod were held to one zone, or is "". Narrowing
// cannot be undone, so a pod at risk only gets a preference.
func (c *cluster) pinRisk(p *pod) string {
	unbound := func(claim string) bool {
		_, bound := c.volumes[claim]
		return !bound
	}
	ephemeral := func(volume corev1.Volume) bool { return volume.Ephemeral != nil }
	hard := func(spread corev1.TopologySpreadConstraint) bool {
		return spread.WhenUnsatisfiable != corev1.ScheduleAnyway
	}
	attractions := orZero(orZero(p.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	switch {
	case slices.ContainsFunc(claims(p.Pod), unbound) || slices.ContainsFunc(p.Spec.Volumes, ephemeral):
		return "a volume of the pod has no zone yet"
	case len(p.Spec.ResourceClaims) > 0:
		return "the pod has a resource claim"
	case len(attractions) > 1: // the scheduler wants one pod that matches every term; the problem takes them one by one
		return "the pod's affinity to other pods has several terms"
	case slices.ContainsFunc(attractions, needsNamespaceLabels):
		return "the pod's affinity selects namespaces by their labels"
	case slices.ContainsFunc(p.Spec.TopologySpreadConstraints, hard): // it measures skew only over the nodes that a pod may use
		return "the scheduler must see every zone to keep the pod's spread"
	}
	return ""
}

// zoneRisk says why the zone of a pod's planned host might not take it after all, or is "".
func (c *cluster) zoneRisk(p *pod) string {
	if p.host.zone == noZone {
		return "the node has no zone"
	}
	if !slices.ContainsFunc(c.eligible(p).by(byZone)[p.host.zone], accepts(p)) {
		return "the zone has no room to spare"
	}
	return ""
}

// contested reports whether a pod without a plan could take room before the planned ones do.
func (c *cluster) contested() bool {
	return slices.ContainsFunc(c.pods, func(p *pod) bool {
		return !p.located() && p.Spec.NodeName == "" && len(p.Spec.SchedulingGates) == 0 && p.DeletionTimestamp == nil && c.hasRoom(p)
	})
}

// hasRoom reports whether some node that a pod may use has the resources for it.
func (c *cluster) hasRoom(p *pod) bool {
	return slices.ContainsFunc(c.eligible(p).nodes, func(n *node) bool { return n.hasRoom(p) })
}
