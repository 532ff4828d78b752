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

func (s *subject) replicas(ctx context.Context, name string) ([]Replica, error) {
	asked, err := findReplicas(s.In, name)
	if err != nil {
		return nil, err
	}
	op := s.In.Operator(asked.First)
	if !s.At.Runs(op.Replicas) && s.needed(op) {
		return []Replica{{Name: name, Why: "the plan leaves it out, though it must run"}}, nil
	}
	if !s.At.Runs(s.In.Queries[op.Query].Replicas) {
		rejections, err := s.rejections(ctx, []int32{op.Query})
		if err != nil {
			return nil, err
		}
		return []Replica{{Name: name, Why: "its query does not run: " + rejections[0].Why, Rejection: &rejections[0]}}, nil
	}
	if !s.At.Runs(op.Replicas) && op.Replicas.Len() > 1 {
		return []Replica{{Name: name, Why: fmt.Sprintf("it is dropped, which loses its value of %s", amount.Number(op.Value))}}, nil
	}
	if i := slices.IndexFunc(s.Checked.Violations, func(v model.Violation) bool { return v.Kind == model.ViolatesNodes }); i >= 0 {
		return nil, &model.InputError{Cause: "the plan does not suit the problem: " + instance.Describe(s.Checked.Violations[i])}
	}
	p, err := s.newProber()
	if err != nil {
		return nil, err
	}
	var replicas []Replica
	for replica := asked.First; replica < min(asked.End, asked.First+maxReplicas) && ctx.Err() == nil; replica++ {
		replicas = append(replicas, p.explain(replica))
	}
	return replicas, nil
}

func findReplicas(in *instance.Instance, name string) (instance.Span, error) {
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
	// state and timer work on the lowered instance, whose limits hold the required headroom.
	lowered *instance.Lowered
	state   *state.State
	timer   *instance.Timer
	// stateReplica gives each replica's number there.
	stateReplica []int32
}

func (s *subject) newProber() (*prober, error) {
	lowered, err := s.In.Lower()
	if err != nil {
		return nil, err
	}
	p := &prober{subject: s, lowered: lowered, state: state.New(state.NewTables(lowered.Instance)), timer: lowered.NewTimer()}
	p.state.Load(lowered.Project(s.At))
	p.stateReplica = lowered.Lift(slices.Collect(instance.Span{End: int32(len(s.At))}.All()))
	return p, nil
}

func (p *prober) explain(replica int32) Replica {
	in, home := p.In, p.At[replica]
	r := Replica{Name: in.ReplicaName(replica)}
	cost, _ := p.state.Score()
	byReason := map[string]int{}
	for node := range int32(len(in.Nodes)) {
		if node == home {
			r.Node = in.Nodes[node].Name
			continue
		}
		kind, reason := model.ViolatesNodes, p.restriction(replica, node)
		if reason == "" {
			limits := p.limitsTouched(replica, node)
			p.state.Set(p.stateReplica[replica], node)
			moved, _ := p.state.Score()
			if kind, reason = p.obstacle(limits, node); reason == "" {
				extra := moved - cost - p.prepaid(node)
				r.Alternatives = append(r.Alternatives, Alternative{in.Nodes[node].Name, p.Checked.Cost + extra, extra, p.eased(limits)})
			}
			p.state.Rollback(0)
			p.state.Score() // brings the excesses up to date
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
	p.recheck(replica, r.Alternatives)
	r.Why = p.why(replica, &r)
	return r
}

// prepaid returns the fixed cost of a node on standby, which a replica does not add by going there.
func (p *prober) prepaid(node int32) float64 {
	if slices.Contains(p.Checked.Standby, p.In.Nodes[node].Name) {
		return p.In.Nodes[node].FixedCost
	}
	return 0
}

// recheck has the evaluator repeat the first few figures, so that they equal
// those of a check to the last digit.
func (p *prober) recheck(replica int32, alternatives []Alternative) {
	const settled = 10
	changed := slices.Clone(p.At)
	for i := range alternatives[:min(len(alternatives), settled)] {
		a := &alternatives[i]
		changed[replica], _ = p.In.NodeIndex(a.Node)
		a.Cost = p.In.Evaluate(changed).Cost + (p.Checked.Cost - p.Evaluation.Cost - p.prepaid(changed[replica]))
		a.Extra = a.Cost - p.Checked.Cost
	}
}

func (p *prober) why(replica int32, r *Replica) string {
	op := p.In.Operator(replica)
	why := ""
	if r.Node == "" && p.At.Runs(op.Replicas) {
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
	case math.Abs(next.Extra) <= instance.Tolerance*math.Abs(p.Checked.Cost):
		return why + fmt.Sprintf("no node is cheaper, though %s is as cheap", next.Node)
	case next.Extra < 0:
		return why + fmt.Sprintf("the plan is not the best: %s would save %s", next.Node, amount.Number(-next.Extra))
	case r.Node == "":
		return why + fmt.Sprintf("running it on %s, the best node, would cost %s more", next.Node, amount.Number(next.Extra))
	case !p.Evaluation.Feasible():
		return fmt.Sprintf("moving it eases no broken limit, and %s, the next best, costs %s more", next.Node, amount.Number(next.Extra))
	default:
		return fmt.Sprintf("it is the cheapest node within every limit: %s, the next best, costs %s more", next.Node, amount.Number(next.Extra))
	}
}
