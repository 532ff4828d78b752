package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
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

// limitState is a limit of the state, with its excess before a move.
type limitState struct {
	kind   state.FaultKind
	index  int32
	before float64
}

// limitsTouched returns the limits that a replica's move to a node can change.
func (p *prober) limitsTouched(replica, node int32) (limits []limitState) {
	in, add := p.lowered, func(kind state.FaultKind, index int32) {
		limits = append(limits, limitState{kind, index, p.state.Excess(kind, index)})
	}
	add(state.OverloadedNode, node)
	if home := p.At[replica]; home != instance.None {
		add(state.OverloadedNode, home)
	}
	if p.state.Features.Has(instance.Bandwidths) {
		for link := range int32(len(in.Network.Links)) {
			add(state.OverloadedLink, link)
		}
	}
	op := in.OperatorOf[p.stateReplica[replica]]
	add(state.BrokenQuery, in.Operators[op].Query)
	for _, rule := range p.state.RulesOf(op) {
		add(state.BrokenRule, rule)
	}
	add(state.TooManyMoves, 0)
	return limits
}

// eased reports whether a move has mended one of some limits, or lessened its excess.
func (p *prober) eased(limits []limitState) bool {
	return slices.ContainsFunc(limits, func(l limitState) bool {
		return p.state.Excess(l.kind, l.index) < l.before*(1-instance.Tolerance)
	})
}

// obstacle words the first of some limits that a move to a node has broken, or broken
// further; "" if there is none.
func (p *prober) obstacle(limits []limitState, node int32) (model.ViolationKind, string) {
	in := p.In
	for _, limit := range limits {
		kind, index := limit.kind, limit.index
		if p.state.Excess(kind, index) <= limit.before*(1+instance.Tolerance) {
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
