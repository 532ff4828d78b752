package instance

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Replacing returns the instance as a re-placement of an old plan, which may
// name replicas and nodes that are gone. Either argument may be nil.
func (in *Instance) Replacing(from *model.Plan, maxMoves *int) *Instance {
	next := *in
	next.from, next.Home, next.MaxMoves = nil, in.Empty(), math.MaxInt
	if maxMoves != nil {
		next.MaxMoves = *maxMoves
	}
	if from == nil {
		return &next
	}
	next.from = from.Placement
	for replica := range int32(in.Replicas()) {
		if node, ok := in.nodeIndex[next.oldNode(replica)]; ok && in.Operator(replica).Domain.Has(node) {
			next.Home[replica] = node
		}
	}
	return &next
}

// oldNode names a replica's node in the old plan, or is empty. The first replica
// keeps its place when a change of parallelism adds or removes its "#0".
func (in *Instance) oldNode(replica int32) string {
	node, ok := in.from[in.ReplicaName(replica)]
	replicas := in.Operator(replica).Replicas
	if ok || replica != replicas.First {
		return node
	}
	name := in.OperatorName(in.OperatorOf[replica])
	if replicas.Len() == 1 {
		name += "#0"
	}
	return in.from[name]
}

// Assignment reads a plan's placement. A name that the problem lacks is an
// *model.InputError.
func (in *Instance) Assignment(plan *model.Plan) (Assignment, error) {
	a, found := in.Empty(), 0
	for replica := range int32(len(a)) {
		name := in.ReplicaName(replica)
		nodeName, placed := plan.Placement[name]
		if !placed {
			continue
		}
		node, ok := in.nodeIndex[nodeName]
		if !ok {
			return nil, planFault(plan, name, fmt.Sprintf("the plan puts %q on unknown node %q%s", name, nodeName, suggest.Hint(nodeName, maps.Keys(in.nodeIndex))))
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
	return planFault(plan, name, fmt.Sprintf("the plan places unknown operator %q%s", name, suggest.Hint(name, maps.Keys(known))))
}

func planFault(plan *model.Plan, replica, cause string) error {
	err := &model.InputError{Cause: cause}
	if plan.Source != nil {
		err.Position = plan.Source.Locate(string(pointer.Root.Key("placement").Key(replica)))
	}
	return err
}

// Plan evaluates an assignment and names it. Its status is Feasible or Violated.
func (in *Instance) Plan(a Assignment) *model.Plan {
	e := in.Evaluate(a)
	plan := &model.Plan{
		Version: model.Version, Status: model.Feasible, Cost: e.Cost, Welfare: in.TotalValue - e.Cost, Breakdown: e.Breakdown,
		Placement: make(map[string]string, len(a)), Rejected: []string{}, Violations: []model.Violation{},
	}
	if !e.Feasible() {
		plan.Status, plan.Violations = model.Violated, e.Violations
	}
	for _, query := range in.Queries {
		if !a.Runs(query.Replicas) {
			plan.Rejected = append(plan.Rejected, query.Name)
			continue
		}
		for op := range query.Operators.All() {
			if !a.Runs(in.Operators[op].Replicas) {
				plan.Dropped = append(plan.Dropped, in.OperatorName(op))
			}
		}
	}
	for replica, node := range a {
		if node != None {
			in.addPlacement(plan, int32(replica), node)
		}
	}
	return plan
}

func (in *Instance) addPlacement(plan *model.Plan, replica, node int32) {
	move := model.Move{Operator: in.ReplicaName(replica), To: in.Nodes[node].Name}
	plan.Placement[move.Operator] = move.To
	if in.from == nil || in.Home[replica] == node {
		return
	}
	switch move.From = in.oldNode(replica); {
	case in.Home[replica] != None:
		plan.Moves = append(plan.Moves, move)
	case move.From != "" && move.From != move.To:
		plan.ForcedMoves = append(plan.ForcedMoves, move)
	}
}
