package berth

import (
	"context"

	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/model"
)

// Question says what [Explain] is to explain: a Plan, which is found by solving if it is
// nil; in it, the place of one Operator ("query/operator"); or what happens Without some
// nodes or sites. The zero value asks about the whole of the best plan.
type Question = explain.Question

// Explanation is the answer to a [Question]. docs/explain.md describes its parts.
type Explanation = explain.Answer

// Explain says why a plan is as it is, or why there is none. The options bound each solve
// that the answer needs.
func Explain(ctx context.Context, problem *model.Problem, question Question, options model.Options) (*Explanation, error) {
	problem, err := estimate(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	return explain.Explain(ctx, problem, question, options)
}
