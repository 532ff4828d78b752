package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The scheduler fills nodes and zones evenly, which leaves room everywhere for the workloads
// that it spreads. A plan could fill one zone, and a later spread would then be uneven or, if
// it is hard, stall in every zone. So each zone has a reserve, from which a plan may take
// only what the scheduler would.

// A zone's reserve is a share of the room that it would have if all were equally full, and
// no less than the room for a few typical replicas.
const (
	reservedShare    = 0.5
	reservedReplicas = 4
)

// hosts has the hosts of some pods.
type hosts map[*pod]*node

// unplace takes their hosts from some pods, and returns them.
func unplace(pods []*pod) hosts {
	had := hosts{}
	for _, p := range pods {
		had[p] = p.host
		p.moveTo(nil)
	}
	return had
}

func (h hosts) restore() {
	for p, host := range h {
		p.moveTo(host)
	}
}

// spareReserve plans some planned pods again, if they take from a reserve. A pod that is here
// comes before one that may come, so those that need their hosts keep them.
func (r *round) spareReserve(ctx context.Context, pods []*pod) {
	replica := r.typicalReplica()
	pods = where(pods, func(p *pod) bool { return p.steered == nil && !p.seeksCompany() })
	if replica == nil || r.planBesideReserve(ctx, pods, replica) {
		return
	}
	if unlimited := where(pods, func(p *pod) bool { return p.job.maxLatency == nil }); len(unlimited) < len(pods) {
		r.planBesideReserve(ctx, unlimited, replica)
	}
}

// seeksCompany reports whether a pod is at either end of a preferred pod affinity, for which the scheduler too would fill a zone.
func (p *pod) seeksCompany() bool {
	return slices.ContainsFunc(slices.Concat(p.carries, p.selectedBy), func(r *relation) bool { return r.soft && r.kind == attracts })
}

// planBesideReserve gives planned pods hosts that leave every reserve. If it cannot, it says so and leaves them as they were.
func (r *round) planBesideReserve(ctx context.Context, pods []*pod, replica *pod) bool {
	if len(pods) == 0 || ctx.Err() != nil {
		return false
	}
	planned := unplace(pods)
	if len(r.placeGreedily(pods, r.asScheduler(planned))) > 0 {
		planned.restore()
		return false
	}
	reserved := r.reserve(pods, replica)
	planned.restore()
	taken := false
	for n, count := range reserved {
		taken = taken || n.roomFor(replica) < count
	}
	if !taken {
		return true
	}
	unplace(pods)
	for n, count := range reserved {
		n.take(replica, count)
		defer n.take(replica, -count)
	}
	err := r.planTogether(ctx, pods)
	if err != nil {
		planned.restore()
	}
	return err == nil
}

// typicalReplica returns a pod of median size among the workloads that the scheduler
// spreads, or nil if there are none.
func (c *cluster) typicalReplica() *pod {
	var replicas []*pod
	for _, w := range c.workloads {
		if p := w.pods[len(w.pods)-1]; spreadByDefault(p) || w.replicated() && asksForSpread(p) {
			replicas = append(replicas, p)
		}
	}
	if len(replicas) == 0 {
		return nil
	}
	n := c.nodes[0]
	slices.SortStableFunc(replicas, func(a, b *pod) int { return cmp.Compare(copies(a, n.size), copies(b, n.size)) })
	// Room for replicas that request next to nothing would be only a count of pods.
	const mostPerNode = 64
	median := requests(replicas[(len(replicas)-1)/2].Pod)
	list := corev1.ResourceList{corev1.ResourcePods: median[corev1.ResourcePods]}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		asked, size := median[name], allocatable(n.Node)[name]
		if amount := max(asked.ScaledValue(scaleOf(name)), size.ScaledValue(scaleOf(name))/mostPerNode); amount > 0 {
			list[name] = *resource.NewScaledQuantity(amount, scaleOf(name))
		}
	}
	return &pod{requests: c.amounts(list)}
}

func asksForSpread(p *pod) bool {
	return len(p.Spec.TopologySpreadConstraints) > 0 || orZero(p.Spec.Affinity).PodAntiAffinity != nil
}

// roomFor returns how many more such pods a node has room for.
func (n *node) roomFor(p *pod) int { return int(max(0, copies(p, n.free))) }

// reserve returns for how many replicas each node keeps the room that it has now. It looks
// at the nodes that some pods may use.
func (c *cluster) reserve(pods []*pod, replica *pod) map[*node]int {
	sets := map[*nodeSet]bool{}
	for _, p := range pods {
		sets[c.eligible(p)] = true
	}
	room, size := map[*node]int{}, map[string]float64{}
	var allRoom, allSize float64
	for set := range sets {
		for _, n := range set.nodes {
			room[n] = n.roomFor(replica)
		}
	}
	inZone := map[string][]*node{}
	for _, n := range slices.SortedFunc(maps.Keys(room), func(a, b *node) int { return cmp.Or(room[a]-room[b], a.index-b.index) }) {
		inZone[n.zone] = append(inZone[n.zone], n)
		size[n.zone] += copies(replica, n.size)
		allRoom, allSize = allRoom+float64(room[n]), allSize+copies(replica, n.size)
	}
	reserved := map[*node]int{}
	for zone, nodes := range inZone {
		wanted := max(reservedReplicas, int(reservedShare*allRoom*size[zone]/max(1, allSize)))
		// Every node gives a little, for the replicas that must be on different hosts. The fullest
		// give the rest, so that a large pod still finds a node.
		for _, most := range []int{1, divideUp(reservedReplicas, len(nodes)), wanted} {
			for _, n := range nodes {
				more := max(0, min(wanted, min(most, room[n])-reserved[n]))
				reserved[n], wanted = reserved[n]+more, wanted-more
			}
		}
	}
	return reserved
}
