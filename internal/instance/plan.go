package instance

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Assignment reads a plan's placement. A name that the problem lacks is an
// *model.InputError.
func (in *Instance) Assignment(plan *model.Plan) (Assignment, error) {
	a, found := in.Empty(), 0
	var name []byte
	for replica := range int32(len(a)) {
		name = in.appendReplicaName(name[:0], replica)
		nodeName, placed := plan.Placement[string(name)]
		if !placed {
			continue
		}
		node, ok := in.NodeIndex(nodeName)
		if !ok {
			hint := suggest.Hint(nodeName, slices.Values(in.nodeIndex.List()))
			return nil, lower.PlanErrorf(plan, "placement", string(name), "the plan puts %q on unknown node %q%s", name, nodeName, hint)
		}
		a[replica] = node
		found++
	}
	if found < len(plan.Placement) {
		return nil, in.unknownReplica(plan)
	}
	return a, nil
}

func (in *Instance) unknownReplica(plan *model.Plan) error {
	known := make(map[string]bool, in.Replicas())
	for replica := range int32(in.Replicas()) {
		known[in.ReplicaName(replica)] = true
	}
	names := slices.Sorted(maps.Keys(plan.Placement))
	name := names[slices.IndexFunc(names, func(name string) bool { return !known[name] })]
	return lower.PlanErrorf(plan, "placement", name, "the plan places unknown operator %q%s", name, suggest.Hint(name, maps.Keys(known)))
}

// Plan evaluates an assignment and names it. Its status is Feasible or Violated.
func (in *Instance) Plan(a Assignment) *model.Plan { return in.EvaluatedPlan(a, nil) }

// EvaluatedPlan is Plan for one who may have the assignment's evaluation already.
func (in *Instance) EvaluatedPlan(a Assignment, e *Evaluation) *model.Plan {
	plan := &model.Plan{Version: model.Version, Status: model.Feasible, Rejected: []string{}, Violations: []model.Violation{}, Parallelism: in.ChosenParallelism}
	parallel.Both(len(a) >= parallelGrain, func() { plan.Placement = in.placement(a) }, func() {
		if e == nil {
			e = in.Evaluate(a)
		}
		plan.Cost, plan.Welfare, plan.Breakdown = e.Cost, in.TotalValue-e.Cost, e.Breakdown
		if !e.Feasible() {
			plan.Status, plan.Violations = model.Violated, e.Violations
		}
		in.addIdle(plan, a)
		in.addHeadroom(plan, a, e)
		if in.from != nil {
			in.addMoves(plan, a)
		}
	})
	return plan
}

// placement names the node of each running replica. Copying the old placement, where
// that can be amended, takes a tenth of the time of filling a new map.
func (in *Instance) placement(a Assignment) (placement map[string]string) {
	amend := in.fromFits && len(in.from) > len(a)/2
	if amend {
		placement = maps.Clone(in.from)
	} else {
		placement = make(map[string]string, len(a))
	}
	var name []byte
	var keys names.Store
	for replica, node := range a {
		switch {
		case node == None && amend:
			delete(placement, in.ReplicaName(int32(replica)))
		case node != None && (!amend || node != in.Home[replica]):
			name = in.appendReplicaName(name[:0], int32(replica))
			placement[keys.KeepBytes(name)] = in.Nodes[node].Name
		}
	}
	return placement
}

// addHeadroom states how full a plan is, and what breaks first as the rates grow.
func (in *Instance) addHeadroom(plan *model.Plan, a Assignment, e *Evaluation) {
	if peak, limited := in.Peak(e); limited {
		plan.Peak = &peak
	}
	if first := in.Headroom(a, e); first.Factor < unlimited {
		plan.Headroom = &first.Factor
		plan.Bottleneck = &model.Bottleneck{Kind: first.Kind, Subject: in.LimitName(first), Limit: first.Bound, Actual: first.Stated}
	}
}

// addIdle lists the queries and operators that do not run.
func (in *Instance) addIdle(plan *model.Plan, a Assignment) {
	for q := range in.Queries {
		query := &in.Queries[q]
		if !a.Runs(query.Replicas) {
			plan.Rejected = append(plan.Rejected, query.Name)
			continue
		}
		for op := range query.Operators.All() {
			if !a.Runs(in.replicasOf[op]) {
				plan.Dropped = append(plan.Dropped, in.OperatorName(op))
			}
		}
	}
}

func (in *Instance) addMoves(plan *model.Plan, a Assignment) {
	for replica, node := range a {
		if node == None || node == in.Home[replica] {
			continue
		}
		move := model.Move{Operator: in.ReplicaName(int32(replica)), From: in.OldNode(int32(replica)), To: in.Nodes[node].Name}
		switch {
		case in.Home[replica] != None:
			plan.Moves = append(plan.Moves, move)
		case move.From != "" && move.From != move.To:
			plan.ForcedMoves = append(plan.ForcedMoves, move)
		}
	}
}
