package failover

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Verify judges the failovers of a feasible assignment, on the standby nodes that a protection
// states, and looks for one where its Moves are nil. It returns the protection with those filled
// in, and a violation for each loss that the assignment does not survive.
func (p *Planner) Verify(ctx context.Context, a instance.Assignment, stated Protection) (verified Protection, violations []model.Violation) {
	p.load(a, stated.Standby)
	verified = Protection{Standby: stated.Standby, Rent: stated.Rent, Moves: make([][]Move, len(p.losses))}
	evaluations := p.affordableEvaluations()
	for i := range p.losses {
		loss := &p.losses[i]
		p.enter(loss)
		fault, found := "", true
		if stated.Moves[i] != nil {
			fault = p.apply(stated.Moves[i])
		} else {
			found = p.find(ctx, nil, 0) || p.enumerable() && p.enumerate()
		}
		switch {
		case fault != "":
		case !found && evaluations > 0:
			evaluations--
			fault = "no failover was found; in the nearest attempt, " + p.brokenLimit(loss)
		case !found:
			fault = "no failover was found"
		case evaluations > 0 && len(p.displaced) > 0:
			evaluations--
			fault = p.brokenLimit(loss)
		case !p.holds():
			fault = "its failover breaks a limit"
		}
		if fault != "" {
			violations = append(violations, model.Violation{Kind: model.ViolatesSurvive, Subject: loss.Words + ": " + fault, Actual: 1})
		}
		if verified.Moves[i] = stated.Moves[i]; fault == "" {
			verified.Moves[i] = p.moves()
		}
		p.leave(loss)
	}
	return verified, violations
}

// Headroom returns the least headroom that an assignment has after any loss, as a factor of the
// planner's own. It is 1 if there are too many losses to evaluate.
func (p *Planner) Headroom(a instance.Assignment, protection *Protection) float64 {
	if len(p.losses) > p.affordableEvaluations() {
		return 1
	}
	least := math.Inf(1)
	for _, moves := range protection.Moves {
		after := slices.Clone(a)
		for _, move := range moves {
			after[move.Replica] = move.Node
		}
		least = min(least, p.in.Headroom(after, p.in.Evaluate(after)).Factor)
	}
	return least
}

// affordableEvaluations returns how many losses the evaluator may judge. It takes a pass over all
// the replicas for each, where the state takes a step for each that moves.
func (p *Planner) affordableEvaluations() int {
	const steps, least = 2_000_000, 8
	return max(least, steps/(p.in.Replicas()+len(p.in.Capacity)+1))
}

// apply makes the moves of a failover, or says why one cannot be made.
func (p *Planner) apply(moves []Move) (fault string) {
	for _, move := range moves {
		if move.Node == none || move.Node == p.primary[move.Replica] && !p.lost[move.Node] {
			continue
		}
		switch home := p.primary[move.Replica]; {
		case home == none || !p.lost[home]:
			fault = "which it does not displace, to %s"
		case p.lost[move.Node]:
			fault = "to %s, which is lost"
		case !p.isPaid[move.Node]:
			fault = "to %s, which the plan does not pay for"
		case !p.usable(move.Replica, move.Node):
			fault = "to %s, which it may not use"
		default:
			p.s.Set(move.Replica, move.Node)
			continue
		}
		return "its failover moves " + p.in.ReplicaName(move.Replica) + ", " + fmt.Sprintf(fault, p.in.Nodes[move.Node].Name)
	}
	return ""
}

// obstacle words the failure to find a failover.
func (p *Planner) obstacle(loss *Loss) string {
	return "in the nearest attempt, the plan does not survive " + loss.Words + ": " + p.brokenLimit(loss)
}

// brokenLimit has the evaluator judge the failover of the loss in force. It returns the first
// limit that is broken, in words, or nothing.
func (p *Planner) brokenLimit(loss *Loss) string {
	if replica := p.homeless(); replica != none {
		return p.in.ReplicaName(replica) + " has no node"
	}
	left := *p.in
	left.Rules = slices.Clone(p.in.Rules)
	for i := range p.lostGroups {
		rule := &left.Rules[i]
		lost := p.groupsLost(rule, loss)
		rule.Counted = slices.DeleteFunc(slices.Clone(rule.Counted), func(group int32) bool { return slices.Contains(lost, group) })
	}
	p.s.Work += 20 * int64(len(p.primary))
	for _, v := range left.Evaluate(p.s.Node).Violations {
		if v.Kind != model.ViolatesUnplaced {
			return instance.Describe(v)
		}
	}
	return ""
}

// Read returns the protection that a plan states for an assignment. A name that the problem lacks
// is left out, and the first is also returned as a *model.InputError.
func Read(in *instance.Instance, losses []Loss, plan *model.Plan, a instance.Assignment) (stated Protection, fault error) {
	unknown := func(at pointer.Pointer, what, name string, known map[string]int32) {
		if fault == nil {
			err := &model.InputError{Cause: fmt.Sprintf("the plan names unknown %s %q%s", what, name, suggest.Hint(name, maps.Keys(known)))}
			if plan.Source != nil {
				err.Position = plan.Source.Locate(string(at))
			}
			fault = err
		}
	}
	nodes, replicas, places := map[string]int32{}, map[string]int32{}, map[string]int32{}
	for node := range in.Nodes {
		nodes[in.Nodes[node].Name] = int32(node)
	}
	for i, loss := range losses {
		places[loss.Name] = int32(i)
	}
	hosts := make([]bool, len(in.Nodes))
	for replica, node := range a {
		if replicas[in.ReplicaName(int32(replica))] = int32(replica); node != none {
			hosts[node] = true
		}
	}
	for i, name := range plan.Standby {
		if node, known := nodes[name]; !known {
			unknown(pointer.Root.Item("standby", i), "node", name, nodes)
		} else if !hosts[node] {
			hosts[node] = true
			stated.Standby = append(stated.Standby, node)
			stated.Rent += in.Nodes[node].FixedCost
		}
	}
	stated.Moves = make([][]Move, len(losses))
	for _, name := range slices.Sorted(maps.Keys(plan.Failover)) {
		at := pointer.Root.Key("failover").Key(name)
		loss, known := places[name]
		if !known {
			unknown(at, "loss", name, places)
			continue
		}
		stated.Moves[loss] = []Move{}
		for _, key := range slices.Sorted(maps.Keys(plan.Failover[name])) {
			replica, isReplica := replicas[key]
			switch node, isNode := nodes[plan.Failover[name][key]]; {
			case !isReplica:
				unknown(at.Key(key), "operator", key, replicas)
			case !isNode:
				unknown(at.Key(key), "node", plan.Failover[name][key], nodes)
			default:
				stated.Moves[loss] = append(stated.Moves[loss], Move{replica, node})
			}
		}
	}
	return stated, fault
}

// Write names a protection in a plan. It leaves out the single nodes that host nothing, and adds
// a note on the replicas that are excused.
func (r *Protection) Write(in *instance.Instance, losses []Loss, plan *model.Plan) {
	for _, node := range r.Standby {
		plan.Standby = append(plan.Standby, in.Nodes[node].Name)
	}
	const named = 3
	var stops []string
	excused := 0
	plan.Failover = map[string]map[string]string{}
	for i, moves := range r.Moves {
		if moves == nil || len(moves) == 0 && losses[i].Single {
			continue
		}
		nodes := make(map[string]string, len(moves))
		for _, move := range moves {
			if move.Node != none {
				nodes[in.ReplicaName(move.Replica)] = in.Nodes[move.Node].Name
			} else if excused++; excused <= named {
				stops = append(stops, in.ReplicaName(move.Replica)+" after "+losses[i].Words)
			}
		}
		plan.Failover[losses[i].Name] = nodes
	}
	if excused > named {
		stops = append(stops, fmt.Sprintf("and %d more", excused-named))
	}
	if excused > 0 {
		plan.Notes = append(plan.Notes, "these replicas stop, as no node left may host them: "+strings.Join(stops, "; "))
	}
}

// Charge returns an evaluation with the rent of the standby nodes added.
func (r *Protection) Charge(e *instance.Evaluation) *instance.Evaluation {
	charged := *e
	charged.Breakdown.Fixed += r.Rent
	charged.Cost = charged.Breakdown.Total()
	return &charged
}
