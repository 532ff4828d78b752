package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// Gain is the greatest headroom that was found after one change, on the nodes that the plan
// pays for and with the same operators running.
type Gain struct {
	Kind GainKind `json:"kind"`
	// Subject is the node that the new one is like, or the operator that gains a replica.
	Subject  string  `json:"subject,omitzero"`
	Headroom float64 `json:"headroom"`
	// Extra is how much more that plan costs, apart from its moves.
	Extra float64 `json:"extra"`
	Moves int     `json:"moves"`
}

// GainKind names a change.
type GainKind string

// The changes that are tried.
const (
	MoveReplicas GainKind = "moves"   // nothing is added
	AddNode      GainKind = "node"    // one more node
	AddReplica   GainKind = "replica" // one more replica
)

// trial is a change, which edits a copy of the problem.
type trial struct {
	kind    GainKind
	subject string
	edit    func(*model.Problem)
}

// gains solves for the greatest headroom after each change that might ease the first limits.
func (s *subject) gains(ctx context.Context) (gains []Gain, err error) {
	trials := s.trials()
	options := s.trialOptions(len(trials))
	options.Goal = model.ThroughputGoal
	if !s.Checked.Status.Usable() {
		options.Headroom = 0 // what is required may be out of reach
	}
	options.From, options.MaxMoves, options.MinSaving = s.Given, nil, new(0.0)
	for i := 0; i < len(trials) && ctx.Err() == nil; i++ {
		t := trials[i]
		problem := s.onPaidNodes(s.asRunning(s.Problem, 0))
		t.edit(problem)
		plan, err := outer.Place(ctx, problem, options)
		if _, refused := errors.AsType[*model.InputError](err); refused { // as when weights fix the number of replicas
			continue
		}
		if err != nil {
			return nil, err
		}
		if plan.Status.Usable() && plan.Headroom != nil {
			gains = append(gains, Gain{t.kind, t.subject, *plan.Headroom, runningCost(plan) - runningCost(s.Checked), len(plan.Moves)})
		}
	}
	return gains, nil
}

// runningCost leaves out the terms that a trial's problem changes.
func runningCost(plan *model.Plan) float64 {
	return plan.Cost - plan.Breakdown.Moves - plan.Breakdown.Lost
}

// trialOptions bound each of several solves that share the time.
func (s *subject) trialOptions(trials int) model.Options {
	options := s.Options
	options.Time /= time.Duration(trials)
	options.Effort = cmp.Or(options.Effort, min(solve.DefaultEffort(s.In.Replicas()), trialEffort))
	return options
}

// trials adds a node like the first that fills, and a replica to the operator whose load
// counts most in the first limit.
func (s *subject) trials() []trial {
	in, limits := s.In, s.firstLimits()
	trials := []trial{{kind: MoveReplicas, edit: func(*model.Problem) {}}}
	if i := slices.IndexFunc(limits, func(l instance.Limit) bool { return l.Kind == model.ViolatesCapacity }); i >= 0 {
		node := limits[i].Index
		trials = append(trials, trial{AddNode, in.Nodes[node].Name, func(p *model.Problem) { s.addTwin(p, node) }})
	}
	if op := s.heaviestOperator(limits[0]); op != instance.None {
		trials = append(trials, trial{AddReplica, in.OperatorName(op), func(p *model.Problem) { s.addReplica(p, op) }})
	}
	return trials
}

// heaviestOperator returns the operator of the replica that has the most load in a limit, or None.
func (s *subject) heaviestOperator(limit instance.Limit) int32 {
	if limit.Kind == model.ViolatesMaxLoad {
		return s.In.OperatorOf[limit.Index]
	}
	heaviest, most := instance.None, 0.0
	for replica, node := range s.At {
		if limit.Kind == model.ViolatesCapacity && node == limit.Index {
			if load := s.In.LoadOf(int32(replica), int(limit.Resource)); load > most {
				heaviest, most = s.In.OperatorOf[replica], load
			}
		}
	}
	return heaviest
}

// addReplica adds one to an operator, and to those that forward streams keep equal to it.
func (s *subject) addReplica(p *model.Problem, op int32) {
	q := s.In.Operators[op].Query
	query := &p.Queries[q]
	for _, group := range lower.ForwardGroups(query) {
		if slices.Contains(group, int(op-s.In.Queries[q].Operators.First)) {
			for _, member := range group {
				query.Operators[member].Parallelism = query.Operators[member].Replicas() + 1
			}
		}
	}
}

// addTwin adds a copy of a node, for which every list of nodes and figure holds as for the original.
func (s *subject) addTwin(p *model.Problem, node int32) {
	twin := p.Nodes[node]
	original := twin.Name
	for number, taken := 2, true; taken; number++ {
		twin.Name = fmt.Sprintf("%s (%d)", original, number)
		_, taken = s.In.NodeIndex(twin.Name)
	}
	if network := s.In.Network; network.CliqueOf[node] != network.Loners {
		twin.Site = p.Nodes[node].SiteName()
	}
	p.Nodes = append(p.Nodes, twin)
	for _, query := range p.Queries {
		for i := range query.Operators {
			op := &query.Operators[i]
			if slices.Contains(op.Nodes, original) {
				op.Nodes = append(op.Nodes, twin.Name)
			}
			for _, figure := range append(slices.Collect(maps.Values(op.Demand)), op.Cost, op.Utility) {
				if value, listed := figure.ByNode[original]; listed {
					figure.ByNode[twin.Name] = value
				}
			}
		}
	}
}
