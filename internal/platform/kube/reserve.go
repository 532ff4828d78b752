package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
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

// spareReserve plans some planned pods again, if they take from a reserve. The first plan
// stands if there is no other: a pod that is here comes before one that may come.
func (r *round) spareReserve(ctx context.Context, pods []*pod) {
	replica := r.typicalReplica()
	if replica == nil || len(pods) == 0 {
		return
	}
	planned := unplace(pods)
	if len(r.placeGreedily(pods, r.asScheduler(planned))) > 0 {
		planned.restore()
		return
	}
	reserved := r.reserve(pods, replica)
	planned.restore()
	taken := false
	for n, count := range reserved {
		taken = taken || n.roomFor(replica) < count
	}
	if !taken {
		return
	}
	unplace(pods)
	for n, count := range reserved {
		n.take(replica, count)
	}
	if r.planTogether(ctx, pods) != nil {
		planned.restore()
	}
	for n, count := range reserved {
		n.take(replica, -count)
	}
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
	slices.SortStableFunc(replicas, func(a, b *pod) int { return cmp.Compare(copies(a, c.nodes[0].size), copies(b, c.nodes[0].size)) })
	return replicas[(len(replicas)-1)/2]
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
	byZone := map[string][]*node{}
	for _, n := range slices.SortedFunc(maps.Keys(room), func(a, b *node) int { return cmp.Or(room[a]-room[b], a.index-b.index) }) {
		byZone[n.zone] = append(byZone[n.zone], n)
		size[n.zone] += copies(replica, n.size)
		allRoom, allSize = allRoom+float64(room[n]), allSize+copies(replica, n.size)
	}
	reserved := map[*node]int{}
	for zone, nodes := range byZone {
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
