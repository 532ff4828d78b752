package explain

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// maxReplicas is how many replicas of one operator are explained unasked.
const maxReplicas = 8

// Replica says why one replica is where it is. Every figure is for moving it alone.
type Replica struct {
	Name string `json:"name"`
	// Node is empty if it does not run.
	Node string `json:"node,omitzero"`
	Why  string `json:"why"`
	// Alternatives lists the other nodes that break no limit, cheapest first.
	Alternatives []Alternative `json:"alternatives,omitempty"`
	RuledOut     []Exclusion   `json:"ruled_out,omitempty"`
	// Rejection is set if its query does not run.
	Rejection *Rejection `json:"rejection,omitzero"`
}

// Alternative is another node for a replica.
type Alternative struct {
	Node string `json:"node"`
	// Cost is that of the plan with the replica there, and Extra the difference.
	Cost  float64 `json:"cost"`
	Extra float64 `json:"extra"`
	// Eases says that the move would lessen a limit's violation.
	Eases bool `json:"eases,omitzero"`
}

// Exclusion is a limit that keeps a replica off some nodes.
type Exclusion struct {
	Kind   model.ViolationKind `json:"kind"`
	Reason string              `json:"reason"`
	Nodes  []string            `json:"nodes"`
}

func (s *subject) replicas(ctx context.Context) ([]Replica, error) {
	asked, err := s.findReplicas(s.Operator)
	if err != nil {
		return nil, err
	}
	op := s.in.Operator(asked.First)
	if !s.at.Runs(op.Replicas) && s.needed(op) {
		return []Replica{{Name: s.Operator, Why: "the plan leaves it out, though it must run"}}, nil
	}
	if !s.at.Runs(s.in.Queries[op.Query].Replicas) {
		rejections, err := s.rejections(ctx, []int32{op.Query})
		if err != nil {
			return nil, err
		}
		return []Replica{{Name: s.Operator, Why: "its query does not run: " + rejections[0].Why, Rejection: &rejections[0]}}, nil
	}
	if !s.at.Runs(op.Replicas) && op.Replicas.Len() > 1 {
		return []Replica{{Name: s.Operator, Why: fmt.Sprintf("it is dropped, which loses its value of %s", amount.Number(op.Value))}}, nil
	}
	p := prober{subject: s, s: state.New(state.NewTables(s.in)), timer: s.in.NewTimer()}
	if i := slices.IndexFunc(s.Violations, func(v model.Violation) bool { return v.Kind == model.ViolatesNodes }); i >= 0 {
		return nil, &model.InputError{Cause: "the plan does not suit the problem: " + instance.Describe(s.Violations[i])}
	}
	p.s.Load(s.at)
	var replicas []Replica
	for replica := asked.First; replica < min(asked.End, asked.First+maxReplicas) && ctx.Err() == nil; replica++ {
		replicas = append(replicas, p.explain(replica))
	}
	return replicas, nil
}

func (s *subject) findReplicas(name string) (instance.Span, error) {
	in := s.in
	var known []string
	for op := range int32(len(in.Operators)) {
		known = append(known, in.OperatorName(op))
		replicas := in.Operators[op].Replicas
		if known[op] == name {
			return replicas, nil
		}
		if base, _, _ := strings.Cut(name[strings.IndexByte(name, '/')+1:], "#"); base != in.Operators[op].Name {
			continue
		}
		for replica := range replicas.All() {
			if in.ReplicaName(replica) == name {
				return instance.Span{First: replica, End: replica + 1}, nil
			}
		}
	}
	return instance.Span{}, &model.InputError{Cause: fmt.Sprintf("unknown operator %q%s", name, suggest.Hint(name, slices.Values(known)))}
}

// prober tries one replica on each node, in time proportional to what that changes.
type prober struct {
	*subject
	s     *state.State
	timer *instance.Timer
}

func (p *prober) explain(replica int32) Replica {
	in, home := p.in, p.at[replica]
	r := Replica{Name: in.ReplicaName(replica)}
	cost, _ := p.s.Score()
	broken := p.faults()
	byReason := map[string]int{}
	for node := range int32(len(in.Nodes)) {
		if node == home {
			r.Node = in.Nodes[node].Name
			continue
		}
		kind, reason := model.ViolatesNodes, p.restriction(replica, node)
		if reason == "" {
			p.s.Set(replica, node)
			moved, _ := p.s.Score()
			if kind, reason = p.obstacle(broken, node); reason == "" {
				r.Alternatives = append(r.Alternatives, Alternative{in.Nodes[node].Name, p.Cost + moved - cost, moved - cost, p.eased(broken)})
			}
			p.s.Rollback(0)
		}
		if reason == "" {
			continue
		}
		if _, seen := byReason[reason]; !seen {
			byReason[reason], r.RuledOut = len(r.RuledOut), append(r.RuledOut, Exclusion{Kind: kind, Reason: reason})
		}
		exclusion := &r.RuledOut[byReason[reason]]
		exclusion.Nodes = append(exclusion.Nodes, in.Nodes[node].Name)
	}
	descending(r.Alternatives, func(a *Alternative) float64 { return -a.Extra })
	p.settleFigures(replica, r.Alternatives)
	r.Why = p.why(replica, &r)
	return r
}

// settleFigures has the evaluator repeat the first few figures, so that they equal
// those of a check to the last digit.
func (p *prober) settleFigures(replica int32, alternatives []Alternative) {
	const settled = 10
	changed := slices.Clone(p.at)
	for i := range alternatives[:min(len(alternatives), settled)] {
		a := &alternatives[i]
		changed[replica], _ = p.in.NodeIndex(a.Node)
		a.Cost = p.in.Evaluate(changed).Cost
		a.Extra = a.Cost - p.Cost
	}
}

func (p *prober) why(replica int32, r *Replica) string {
	op := p.in.Operator(replica)
	why := ""
	if r.Node == "" && p.at.Runs(op.Replicas) {
		return "the plan leaves it out, though its operator runs"
	} else if r.Node == "" {
		why = fmt.Sprintf("it is dropped, which loses its value of %s; ", amount.Number(op.Value))
	} else if len(op.Domain.Nodes) == 1 {
		return "it may use no other node"
	}
	if len(r.Alternatives) == 0 {
		return why + "a limit rules out every other node"
	}
	if i := slices.IndexFunc(r.Alternatives, func(a Alternative) bool { return a.Eases }); i >= 0 {
		return why + fmt.Sprintf("it has a part in a broken limit, which a move to %s would ease, changing the cost by %+.6g", r.Alternatives[i].Node, r.Alternatives[i].Extra)
	}
	switch next := r.Alternatives[0]; {
	case math.Abs(next.Extra) <= instance.Tolerance*math.Abs(p.Cost):
		return why + fmt.Sprintf("no node is cheaper, though %s is as cheap", next.Node)
	case next.Extra < 0:
		return why + fmt.Sprintf("the plan is not the best: %s would save %s", next.Node, amount.Number(-next.Extra))
	case r.Node == "":
		return why + fmt.Sprintf("running it on %s, the best node, would cost %s more", next.Node, amount.Number(next.Extra))
	case !p.Feasible():
		return fmt.Sprintf("moving it eases no broken limit, and %s, the next best, costs %s more", next.Node, amount.Number(next.Extra))
	default:
		return fmt.Sprintf("it is the cheapest node within every limit: %s, the next best, costs %s more", next.Node, amount.Number(next.Extra))
	}
}
