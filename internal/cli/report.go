package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/report"
)

func newReport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Draw a plan as one HTML page that works offline",
		Long: `Draw a plan as one HTML page that works offline: what changed, what is full, what
breaks first and who loads each link. Without --plan it solves the problem first.`,
		Example: `  berth report problem.yaml --plan plan.yaml -o report.html
  berth report problem.yaml --plan new.yaml --from old.yaml -o report.html`,
		Args: problemFiles,
	}
	emit, load := addTextOutput(cmd, "html"), addPageFlags(cmd, addSolveFlags(cmd), "the `plan` to draw (default: solve the problem)")
	frontier := cmd.Flags().Bool("frontier", false, "also find and draw the least cost at each headroom")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		page, err := load(args)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		if page.Plan == nil {
			if page.Plan, err = berth.Place(ctx, page.Problem, page.Options); err != nil {
				return err
			}
		}
		if page.Plan.Status != "" && !hasPlacement(page.Plan) {
			return verdict(page.Plan, true)
		}
		if *frontier {
			if err := page.AddFrontier(ctx); err != nil {
				return err
			}
		}
		return emit(func(w io.Writer) error { return report.Write(w, page) })
	}
	return cmd
}

func newExportDOT() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dot FILE...",
		Short:   "Write the queries, or a plan, as a Graphviz graph",
		Example: "  berth export dot problem.yaml --plan plan.yaml | dot -Tsvg > plan.svg",
		Args:    problemFiles,
	}
	emit, load := addTextOutput(cmd, "dot"), addPageFlags(cmd, addMoveFlags(cmd).withLoadFlags(), "the `plan` to draw")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		page, err := load(args)
		if err != nil {
			return err
		}
		return emit(func(w io.Writer) error { return report.WriteDOT(w, page) })
	}
	return cmd
}

// addPageFlags gives a command --plan, and returns the function that reads all that it draws.
func addPageFlags(cmd *cobra.Command, flags *optionFlags, usage string) func(args []string) (report.Page, error) {
	planPath := addPlanFlag(cmd, "plan", usage)
	return func(args []string) (page report.Page, err error) {
		if page.Problem, page.Options, err = flags.load(args); err == nil {
			page.Plan, err = loadPlan(cmd, *planPath)
		}
		return page, err
	}
}
