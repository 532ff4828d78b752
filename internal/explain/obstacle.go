package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/model"
)

// restriction says why a replica may not use a node; "" if it may.
func (p *prober) restriction(replica, node int32) string {
	op := p.In.OperatorOf[replica]
	if p.In.Operators[op].Domain.Has(node) {
		return ""
	}
	spec, machine := p.In.OperatorSpec(op), &p.Problem.Nodes[node]
	if spec.Pin != "" && spec.Pin != machine.Name {
		return "it is pinned to " + spec.Pin
	}
	for _, label := range slices.Sorted(maps.Keys(spec.Require)) {
		if value, ok := machine.Label(label); !ok || !slices.Contains(spec.Require[label], value) {
			return "it requires " + requirementText(label, spec.Require[label])
		}
	}
	return "its list of nodes leaves them out"
}

func requirementText(label string, values model.Values) string {
	return label + "=" + strings.Join(values, "|")
}

type fault struct {
	kind  state.FaultKind
	index int32
}

// faults returns the broken limits with their excess.
func (p *prober) faults() map[fault]float64 {
	faults := map[fault]float64{}
	for i := range p.state.Faults() {
		kind, index := p.state.Fault(i)
		faults[fault{kind, index}] = p.state.Excess(kind, index)
	}
	return faults
}

// eased reports whether a move has mended a limit, or lessened its excess.
func (p *prober) eased(before map[fault]float64) bool {
	now := p.faults()
	for f, old := range before {
		if now[f] < old*(1-1e-9) {
			return true
		}
	}
	return false
}

// obstacle words a limit that a move to a node has broken, or broken further; ""
// if there is none.
func (p *prober) obstacle(before map[fault]float64, node int32) (model.ViolationKind, string) {
	in := p.In
	for i := range p.state.Faults() {
		kind, index := p.state.Fault(i)
		if old := before[fault{kind, index}]; old > 0 && p.state.Excess(kind, index) <= old*(1+1e-9) {
			continue
		}
		switch kind {
		case state.OverloadedNode:
			for r, resource := range p.lowered.Resources {
				if p.state.Room(node, r) < 0 {
					return model.ViolatesCapacity, "too little " + resource + " is left"
				}
			}
		case state.OverloadedLink:
			return model.ViolatesBandwidth, fmt.Sprintf("link %s would pass its bandwidth of %s", in.Network.LinkName(index), amount.Number(in.Network.Links[index].Bandwidth))
		case state.BrokenQuery:
			if query := &in.Queries[index]; query.HasLatencyLimit() && !math.IsInf(p.timer.Latency(&p.lowered.Queries[index], p.state.Node), 1) {
				return model.ViolatesLatency, fmt.Sprintf("the query would pass its max_latency of %s ms", amount.Number(query.MaxLatency))
			}
			return model.ViolatesRoute, "one of its streams would have no route"
		case state.BrokenRule:
			return model.ViolatesRule, "it would break rule " + in.RuleName(&in.Rules[index])
		default:
			return model.ViolatesMoves, fmt.Sprintf("more than %d replicas would move", in.MaxMoves)
		}
	}
	return "", ""
}
