package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

func newPlace() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "place FILE...",
		Short: "Find the cheapest placement within every limit",
		Long: `Find the cheapest placement within every limit.

The files and folders merge into one problem; - is standard input. A terminal
gets tables, and a pipe or a file gets the plan as YAML. Ctrl-C ends the solve
with the best plan so far.`,
		Example: `  berth place cluster.yaml queries/ --time 10s -o plan.yaml
  berth place cluster.yaml queries/ --from plan.yaml --max-moves 5`,
		Args: problemFiles,
	}
	out, flags := addOutput(cmd), addSolveFlags(cmd)
	flags.values.MinSaving = cmd.Flags().Float64("min-saving", model.DefaultMinSaving, "with --from or --watch, the `share` of the cost that moves must save; 0 takes any saving")
	watcher := addWatch(cmd, out, flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if watcher.enabled {
			return watcher.run(args)
		}
		if cmd.Flags().Changed("min-saving") && !cmd.Flags().Changed("from") {
			return usagef("--min-saving needs --from or --watch")
		}
		problem, options, err := flags.load(args)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		erase := showProgress(cmd.ErrOrStderr(), &options)
		plan, err := berth.Place(ctx, problem, options)
		erase()
		if err != nil {
			return err
		}
		err = out.plan(problem, plan)
		if advice := timeAdvice(plan, options); advice != "" && ctx.Err() == nil && (out.summarised() || err != nil) {
			cmd.PrintErrln(advice)
		}
		return err
	}
	return cmd
}

// wideGap is the gap from which a longer solve is worth suggesting.
const wideGap = 0.05

// timeAdvice suggests --time if the default solver, left to its own budget, is far from a proof.
func timeAdvice(plan *model.Plan, options model.Options) string {
	switch {
	case options.Time > 0 || plan.Solver != "auto":
	case plan.Status == model.Unknown:
		return "No plan was found, and none is ruled out: --time may help, as in --time 10s."
	case plan.Status == model.Feasible && plan.Gap != nil && *plan.Gap > max(wideGap, options.Gap):
		return "The gap is wide, so a cheaper plan may exist: --time may help, as in --time 10s."
	}
	return ""
}
