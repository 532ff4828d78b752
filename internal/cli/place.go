package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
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
	watcher := addWatch(cmd, out, flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if watcher.enabled {
			return watcher.run(args)
		}
		if cmd.Flags().Changed("min-saving") {
			return usagef("--min-saving needs --watch")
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
		return out.plan(problem, plan)
	}
	return cmd
}
