package mdpop

import (
	"math"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

var (
	// Support is what M-DPOP can clear. Payments need exact optima, so nothing is relaxed.
	Support = instance.Support{Exact: factor.Support.Exact}
	// marketSupport is what some method can. A market takes an operator's replicas to have equal demands.
	marketSupport = instance.Support{Exact: instance.Core | instance.Terms&^instance.Weights}
)

// Admit refuses an instance for which VCG payments would not be truthful. They
// need that any tenant can be left out of any plan, and that no report loosens
// or tightens a limit on the others.
func Admit(in *instance.Instance) error {
	if err := marketSupport.Refuse("a market", in); err != nil {
		return err
	}
	for q := range in.Queries {
		if !in.Queries[q].Optional {
			return instance.Errorf(in.Problem, instance.QueryPointer(int32(q)), "query %q has no value; in a market every query needs one, since any may be rejected", in.Queries[q].Name)
		}
	}
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.Kind == instance.Spread && factor.RuleTenant(in, rule) == instance.None {
			return instance.Errorf(in.Problem, in.RulePointer(int32(i)), "a market cannot spread the operators of several tenants, since leaving one out could break the rule; use apart, or a spread for each tenant")
		}
	}
	if in.MaxMoves != math.MaxInt {
		return &model.InputError{Cause: "a market cannot limit moves, since a tenant could escape the limit by disowning its old node; give operators a move_cost"}
	}
	return nil
}
