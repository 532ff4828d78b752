package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate a problem; with a plan, give its cost and violations",
		Example: `  berth check cluster.yaml queries/
  berth check cluster.yaml queries/ --plan plan.yaml`,
		Args: problemFiles,
	}
	out, flags := addOutput(cmd), addMoveFlags(cmd).withLoadFlags()
	planPath := addPlanFlag(cmd, "plan", "the `plan` to evaluate")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, options, err := flags.load(args)
		if err != nil {
			return err
		}
		if *planPath == "" {
			if _, err := berth.Check(cmd.Context(), problem, nil, options); err != nil {
				return err
			}
			result := validProblem{Valid: true, problemSize: sizeOf(problem)}
			return out.result(result, func(s *screen) {
				s.linef("The problem is valid.")
				result.show(s)
			})
		}
		plan, err := loadPlan(cmd, *planPath)
		if err != nil {
			return err
		}
		checked, err := berth.Check(cmd.Context(), problem, plan, options)
		if err != nil {
			return err
		}
		return out.plan(problem, checked)
	}
	return cmd
}

type validProblem struct {
	Valid bool `json:"valid"`
	problemSize
}
