package lns

import "github.com/berth-placement/berth/internal/instance"

// index lists the parts of an instance that neighbourhoods draw from.
type index struct {
	// movable lists the replicas that have any choice.
	movable []int32
	// optional lists the queries that may be rejected, and pinnedAt those with an
	// operator pinned in each site.
	optional []int32
	pinnedAt [][]int32
}

func newIndex(in *instance.Instance) index {
	x := index{pinnedAt: make([][]int32, len(in.Network.Sites))}
	for id := range in.Operators {
		op := &in.Operators[id]
		optional, nodes := in.Queries[op.Query].Optional, op.Domain.Nodes
		if len(nodes) > 1 || op.Optional || optional && op.Replicas == in.Queries[op.Query].Replicas || len(x.movable) == 0 && id == len(in.Operators)-1 {
			for replica := range op.Replicas.All() {
				x.movable = append(x.movable, replica)
			}
		}
		if optional && len(nodes) == 1 {
			site := in.Network.SiteOf[nodes[0]]
			x.pinnedAt[site] = append(x.pinnedAt[site], op.Query)
		}
	}
	for q := range in.Queries {
		if in.Queries[q].Optional {
			x.optional = append(x.optional, int32(q))
		}
	}
	return x
}
