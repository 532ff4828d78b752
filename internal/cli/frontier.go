package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/model"
)

func newFrontier() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "frontier FILE...",
		Short: "List the least cost at each headroom",
		Long: `List the least cost at each headroom.

Headroom is the factor by which every rate and load can grow before a limit
breaks. The list runs from the cheapest plan to the one with the most headroom.
For the plan of a point, give its headroom to berth place --headroom.`,
		Example: `  berth frontier cluster.yaml queries/
  berth frontier cluster.yaml queries/ --headroom 2 --time 30s --json`,
		Args: problemFiles,
	}
	out, flags := addOutput(cmd), addSolveFlags(cmd)
	cmd.Flags().Lookup("goal").Hidden = true
	cmd.Flags().Lookup("headroom").Usage = "start the list at this `factor` (default 1)"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, options, err := flags.load(args)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		erase := showProgress(cmd.ErrOrStderr(), &options)
		frontier, err := berth.Frontier(ctx, problem, options)
		erase()
		if err != nil {
			return err
		}
		if len(frontier.Points) == 0 {
			return noPlanError("no plan was found; berth place says what is in the way")
		}
		return out.result(frontier, func(s *screen) { showFrontier(s, frontier) })
	}
	return cmd
}

func showFrontier(s *screen, frontier *model.Frontier) {
	var rows [][]string
	for _, point := range frontier.Points {
		bound := "none"
		if point.Bound != nil {
			bound = number(*point.Bound)
		}
		rows = append(rows, []string{amount.Number(roundedDown(point.Headroom)), number(point.Cost), bound})
	}
	s.table([]string{"HEADROOM", "COST", "BOUND"}, rows)
}

// roundedDown cuts a headroom to four significant digits, so that a plan still has what is shown.
func roundedDown(headroom float64) float64 {
	if headroom <= 0 {
		return 0
	}
	const digits, rounding = 4, 1e-10
	scale := math.Pow(10, digits-1-math.Floor(math.Log10(headroom)))
	return math.Floor(headroom*scale*(1+rounding)) / scale
}
