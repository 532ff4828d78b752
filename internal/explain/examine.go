package explain

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/model"
)

// Examination is a plan evaluated afresh.
type Examination struct {
	// In is the problem at the options' scale and the plan's parallelism, and At the placement.
	In *instance.Instance
	At instance.Assignment
	// Evaluation is that of the placement alone, without standby nodes or failovers.
	Evaluation *instance.Evaluation
	// Given is the plan as it was given, and Checked as check returns it.
	Given, Checked *model.Plan
	// From is the placement against which moves are counted, or nil.
	From *model.Plan
}

// Examine evaluates a plan. If the options have no old plan, the plan's own moves stand for
// it, so that the plan costs what it did when it was made.
func Examine(problem *model.Problem, plan *model.Plan, options model.Options) (*Examination, error) {
	if options.From == nil {
		options.From = undoMoves(plan)
	}
	in, at, err := instance.ForPlan(problem, plan, options)
	if err != nil {
		return nil, err
	}
	checked, err := outer.Check(problem, plan, options)
	if err != nil {
		return nil, err
	}
	return &Examination{In: in, At: at, Evaluation: in.Evaluate(at), Given: plan, Checked: checked, From: options.From}, nil
}

// undoMoves returns the placement before a plan's moves; nil if there are none, or if they
// do not lead to its placement.
func undoMoves(plan *model.Plan) *model.Plan {
	moves := slices.Concat(plan.Moves, plan.ForcedMoves)
	if len(moves) == 0 || !movesLeadToPlacement(plan) {
		return nil
	}
	old := &model.Plan{Placement: maps.Clone(plan.Placement), Parallelism: plan.Parallelism}
	for _, move := range moves {
		old.Placement[move.Operator] = move.From
	}
	return old
}

func movesLeadToPlacement(plan *model.Plan) bool {
	elsewhere := func(move model.Move) bool { return move.To == "" || plan.Placement[move.Operator] != move.To }
	return !slices.ContainsFunc(plan.Moves, elsewhere) && !slices.ContainsFunc(plan.ForcedMoves, elsewhere)
}

// held reports, by node, whether it hosts a replica or is on standby.
func (x *Examination) held() []bool {
	held := make([]bool, len(x.In.Nodes))
	for _, node := range x.At {
		if node != instance.None {
			held[node] = true
		}
	}
	for _, name := range x.Checked.Standby {
		if node, known := x.In.NodeIndex(name); known {
			held[node] = true
		}
	}
	return held
}

// unpaid reports, by node, whether it has a fixed cost that the plan does not pay.
func (x *Examination) unpaid() []bool {
	unpaid := x.held()
	for node, held := range unpaid {
		unpaid[node] = !held && x.In.Nodes[node].FixedCost > 0
	}
	return unpaid
}
