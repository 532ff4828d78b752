package cause

import (
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/pointer"
)

// need is the least that the replicas confined to one domain use of each resource.
type need struct {
	domain *instance.Domain
	first  int32 // an operator with that domain
	amount []float64
}

// capacity looks for a set of nodes with less of a resource than the replicas
// confined to it need.
func (f *finder) capacity() {
	in, needs := f.in, f.needs()
	total := make([]float64, len(in.Resources))
	for _, n := range needs {
		for r := range total {
			total[r] += n.amount[r]
		}
	}
	for r, resource := range in.Resources {
		has := 0.0
		for node := range in.Nodes {
			has += in.Capacity[node*len(total)+r]
		}
		if !instance.Within(total[r], has) {
			f.add(pointer.Root.Key("nodes"), "the operators that must run need %s %s, and all nodes together have %s", amount.Text(total[r]), resource, amount.Text(has))
		}
	}
	if len(f.causes) > 0 {
		return
	}
	demanding := slices.DeleteFunc(slices.Clone(needs), func(n *need) bool {
		return !slices.ContainsFunc(n.amount, func(used float64) bool { return used > 0 })
	})
	for _, outer := range needs {
		clear(total)
		for _, inner := range demanding {
			if len(inner.domain.Nodes) <= len(outer.domain.Nodes) && !slices.ContainsFunc(inner.domain.Nodes, func(node int32) bool {
				f.work++
				return !outer.domain.Has(node)
			}) {
				for r := range total {
					total[r] += inner.amount[r]
				}
			}
		}
		if f.compare(outer, total); !f.spend(len(demanding)) {
			return
		}
	}
}

func (f *finder) compare(n *need, total []float64) {
	in, nodes := f.in, n.domain.Nodes
	for r, resource := range in.Resources {
		has := 0.0
		for _, node := range nodes {
			has += in.Capacity[int(node)*len(total)+r]
		}
		if instance.Within(total[r], has) {
			continue
		}
		where := "node " + in.Nodes[nodes[0]].Name + ", which has"
		if len(nodes) > 1 {
			where = fmt.Sprintf("%d nodes, which have", len(nodes))
		}
		f.add(in.OperatorPointer(n.first), "operators such as %s need %s %s, but may use only %s %s", in.OperatorName(n.first), amount.Text(total[r]), resource, where, amount.Text(has))
	}
}

// needs counts one replica of each share group, as all may end up on one node.
func (f *finder) needs() (needs []*need) {
	in, byDomain, counted := f.in, map[*instance.Domain]*need{}, make([]bool, len(f.in.Shares))
	for id := range int32(len(in.Operators)) {
		op := &in.Operators[id]
		if !f.mustRun(id) || len(op.Domain.Nodes) == 0 {
			continue
		}
		n := byDomain[op.Domain]
		if n == nil {
			n = &need{domain: op.Domain, first: id, amount: make([]float64, len(op.Demand))}
			byDomain[op.Domain], needs = n, append(needs, n)
		}
		replicas := 0.0
		for replica := range op.Replicas.All() {
			if group := in.ShareOf[replica]; group == instance.None {
				replicas++
			} else if !counted[group] {
				replicas, counted[group] = replicas+1, true
			}
		}
		for r, demand := range op.Demand {
			least, _ := demand.Range(op.Domain)
			n.amount[r] += replicas * least
		}
	}
	return needs
}
