package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/report"
)

func newReport() *cobra.Command {
	cmd := drawing("html", &cobra.Command{
		Use:     "report FILE... --plan PLAN",
		Short:   "Draw a plan as one HTML page that works offline",
		Example: "  berth report problem.yaml --plan plan.yaml -o report.html",
	}, report.Write)
	cobra.CheckErr(cmd.MarkFlagRequired("plan"))
	return cmd
}

func newExportDOT() *cobra.Command {
	return drawing("dot", &cobra.Command{
		Use:     "dot FILE...",
		Short:   "Write the queries, or a plan, as a Graphviz graph",
		Example: "  berth export dot problem.yaml --plan plan.yaml | dot -Tsvg > plan.svg",
	}, func(w io.Writer, page report.Page) error {
		in, err := instance.Prepare(page.Problem, page.Options)
		if err != nil {
			return err
		}
		if page.Plan == nil {
			return report.WriteDOT(w, in, nil)
		}
		at, err := in.Assignment(page.Plan)
		if err != nil {
			return err
		}
		return report.WriteDOT(w, in, at)
	})
}

// drawing completes a command that draws a problem, and the plan that --plan names or nil.
func drawing(formatName string, cmd *cobra.Command, draw func(io.Writer, report.Page) error) *cobra.Command {
	emit, flags := addTextOutput(cmd, formatName), addMoveFlags(cmd)
	planPath := addPlanFlag(cmd, "plan", "the `plan` to draw")
	cmd.Args = problemFiles
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, options, err := flags.load(args)
		if err != nil {
			return err
		}
		plan, err := loadPlan(cmd, *planPath)
		if err != nil {
			return err
		}
		return emit(func(w io.Writer) error { return draw(w, report.Page{Problem: problem, Plan: plan, Options: options}) })
	}
	return cmd
}
