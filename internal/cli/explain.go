package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain FILE...",
		Short: "Say why a plan is as it is, or why there is none",
		Long: `Say where a plan's cost goes, which limits bind, why queries are rejected and what
payments are made of. Without --plan it solves the problem first, and if that is
infeasible gives a minimal set of requirements in conflict.`,
		Example: `  berth explain problem.yaml --plan plan.yaml
  berth explain problem.yaml --plan plan.yaml --operator fraud/score
  berth explain problem.yaml --plan plan.yaml --without berlin`,
		Args: problemFiles,
	}
	out, flags := addOutput(cmd), addSolveFlags(cmd)
	var question berth.Question
	planPath := addPlanFlag(cmd, "plan", "the `plan` to explain (default: solve the problem)")
	cmd.Flags().StringVar(&question.Operator, "operator", "", "say why this `query/name` is where it is")
	cmd.Flags().StringArrayVar(&question.Without, "without", nil, "say whether everything fits without this `node` or site; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, options, err := flags.load(args)
		if err != nil {
			return err
		}
		if question.Plan, err = loadPlan(cmd, *planPath); err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		answer, err := berth.Explain(ctx, problem, question, options)
		if err != nil {
			return err
		}
		if answer.StalePayments != "" {
			printWarnings(cmd, []string{"the payments are stale, and left out: " + answer.StalePayments})
		}
		// An explanation is for a person, also through a pager.
		whole := out.format.value == "table"
		if out.format.value == "" && !out.json && !out.toFile() {
			out.format.value = "table"
		}
		if err := out.result(answer, func(s *screen) { showAnswer(s, answer, whole) }); err != nil {
			return err
		}
		switch {
		case !answer.Status.Usable():
			return verdict(&model.Plan{Status: answer.Status, Violations: answer.Violations}, false)
		case answer.Loss != nil && !answer.Loss.Fits:
			return noPlanError("not everything fits after that loss")
		}
		return nil
	}
	return cmd
}
