package instance

import (
	"fmt"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// QueryPointer returns the place of a query in the problem.
func QueryPointer(q int32) pointer.Pointer { return pointer.Root.Item("queries", int(q)) }

// OperatorPointer returns the place of an operator in the problem.
func (in *Instance) OperatorPointer(op int32) pointer.Pointer {
	q := in.Operators[op].Query
	return QueryPointer(q).Item("operators", int(op-in.Queries[q].Operators.First))
}

// OperatorSpec returns an operator as the problem gives it.
func (in *Instance) OperatorSpec(op int32) *model.Operator {
	q := in.Operators[op].Query
	return &in.Problem.Queries[q].Operators[op-in.Queries[q].Operators.First]
}

// RulePointer returns the place of a rule in the problem.
func (in *Instance) RulePointer(rule int32) pointer.Pointer {
	if q := in.Rules[rule].Query; q != None {
		return QueryPointer(q).Item("rules", int(rule-in.Queries[q].Rules.First))
	}
	if len(in.Queries) > 0 {
		rule -= in.Queries[len(in.Queries)-1].Rules.End
	}
	return pointer.Root.Item("rules", int(rule))
}

// Errorf describes a fault at a place in a problem.
func Errorf(p *model.Problem, at pointer.Pointer, format string, args ...any) *model.InputError {
	return &model.InputError{Position: p.Locate(string(at)), Cause: fmt.Sprintf(format, args...)}
}
