package kube

import (
	"math"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// This file is a model of the scheduler's scoring: which of the nodes that pass its filters
// it would choose.

// rank orders nodes for a pod, by its first figure and then by the next. The least is best.
type rank [4]float64

// ranking returns the ranks of nodes for a pod that has no host. They hold until a pod moves.
type ranking func(*pod) func(*node) rank

// tightest ranks nodes for the tightest packing.
func tightest(p *pod) func(*node) rank {
	return func(n *node) rank { return rank{copies(p, n.free)} }
}

// copies returns how many times some resources would hold a pod.
func copies(p *pod, resources []int64) float64 {
	most := math.MaxFloat64
	for _, r := range p.requests {
		if r.resource >= len(resources) {
			return 0
		}
		most = min(most, float64(resources[r.resource])/float64(r.amount))
	}
	return most
}

// asScheduler ranks nodes by the owner's preferences, and then as the scheduler does by
// default. The scheduler breaks ties at random. Here they go to the zone with the most room,
// and then to that of the node which a pod favours, if it has one.
func (c *cluster) asScheduler(favoured hosts) ranking {
	return func(p *pod) func(*node) rank {
		nodes, room := c.eligible(p), map[string]float64{}
		for _, n := range nodes.nodes {
			room[n.zone] += float64(n.roomFor(p))
		}
		revision := p.revision()
		siblings := where(p.workload.pods, func(other *pod) bool { return other.located() && other.revision() == revision })
		dislike, spread, favourite := p.dislike(siblings), spreadByDefault(p), favoured[p]
		onHost, inZone := countBy(siblings, byNode), countBy(siblings, byZone)
		hostWeight, zoneWeight := math.Log(float64(len(nodes.nodes)+2)), math.Log(float64(len(room)+2))
		return func(n *node) rank {
			crowding, elsewhere := n.fullnessWith(p), 1.0
			if spread {
				// PodTopologySpread has twice the weight of the resources, and scales its
				// scores by the greatest, so that only their ratios count.
				const skews = defaultHostSkew - 1 + defaultZoneSkew - 1
				crowding += 2 * math.Log(skews+hostWeight*float64(onHost[n.Name])+zoneWeight*float64(inZone[n.zone]))
			}
			if favourite != nil && favourite.zone == n.zone {
				elsewhere = 0
			}
			return rank{dislike(n), crowding, -room[n.zone], elsewhere}
		}
	}
}

// fullnessWith returns the greatest share of a resource that a node would have given out,
// with a pod. The plugins NodeResourcesFit and NodeResourcesBalancedAllocation add up to that.
func (n *node) fullnessWith(p *pod) (share float64) {
	for _, r := range p.requests {
		share = max(share, 1-float64(n.free[r.resource]-r.amount)/float64(n.size[r.resource]))
	}
	return share
}

// countBy counts some pods, which all have hosts, in each domain of a label.
func countBy(pods []*pod, label string) map[string]int {
	counts := map[string]int{}
	for _, p := range pods {
		domain, _ := p.host.domain(label)
		counts[domain]++
	}
	return counts
}

// dislike returns the steps by which each node goes against the preferences that bear on a pod.
func (p *pod) dislike(siblings []*pod) func(*node) float64 {
	parts := []func(*node) float64{p.dislikeOfNodes()}
	for _, r := range where(p.carries, func(r *relation) bool { return r.soft }) {
		var lasting map[string]int // a rollout leaves only these
		if r.selects(p) {
			lasting = countBy(siblings, r.label)
		}
		parts = append(parts, func(n *node) float64 {
			if r.kind == attracts {
				return -float64(min(1, r.at(r.selectedIn, n)))
			}
			return float64(r.at(r.selectedIn, n) + lastingWeight*r.at(lasting, n))
		})
	}
	for _, r := range where(p.selectedBy, func(r *relation) bool { return r.soft && r.kind == repels && !r.carriedBy(p) }) {
		parts = append(parts, func(n *node) float64 { return float64(r.at(r.ownersIn, n)) })
	}
	return func(n *node) (steps float64) {
		for _, part := range parts {
			steps += part(n)
		}
		return steps
	}
}

// dislikeOfNodes follows preferred node affinity. The lightest term is one step.
func (p *pod) dislikeOfNodes() func(*node) float64 {
	own := ownPreferences(&p.ObjectMeta, &p.Spec)
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(own)
	if len(own) == 0 || err != nil { // the API server lets no malformed term through
		return func(*node) float64 { return 0 }
	}
	lightest := int32(math.MaxInt32)
	for _, term := range own {
		lightest = min(lightest, max(1, term.Weight))
	}
	return func(n *node) float64 { return -float64(terms.Score(n.Node)) / float64(lightest) }
}
