package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/model"
)

func newFlinkSteer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "steer URL --plans DIR",
		Short: "Measure running jobs, and move them through the agent where that pays",
		Long: `Measure running jobs, and move them through the agent where that pays.

A job moves if its cluster holds it back and a plan carries more, if a plan saves on
traffic between zones, or if it breaks a pin. A move takes a checkpoint and restarts the
job from it. If a job then runs worse, the move is undone and the exit status is 1.`,
		Example: `  berth flink steer http://localhost:8081 --plans /opt/flink/plans
  berth flink steer http://localhost:8081 --plans /opt/flink/plans --watch`,
		Args: cobra.ExactArgs(1),
	}
	out, flinkFlags, aims, flags := addOutput(cmd), addFlinkImportFlags(cmd), addFlinkAims(cmd), cmd.Flags()
	steering := &flink.Steering{Progress: func(line string) { cmd.PrintErrln(time.Now().Format(time.TimeOnly), harmless(line)) }}
	flags.StringVar(&steering.Plans, "plans", "", "the `folder` from which the JobManager's agent reads plans")
	flags.DurationVar(&steering.Payback, "payback", 10*time.Minute, "move only if more throughput makes up for the restart within this time")
	flags.Float64Var(&steering.RestartCost, "restart-cost", 5, "move for a saving only if it is above this `amount` a month")
	flags.DurationVar(&steering.Settle, "settle", 30*time.Second, "let a job run this long after a move before it is judged")
	flags.DurationVar(&steering.MoveTimeout, "move-timeout", 15*time.Minute, "go back if a move, with its checkpoint, takes longer")
	watch := flags.Bool("watch", false, "go on until interrupted, and log each step")
	interval := flags.Duration("interval", time.Minute, "with --watch, the pause between two rounds")
	cobra.CheckErr(cmd.MarkFlagRequired("plans"))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := flinkFlags.complete(); err != nil {
			return err
		}
		steering.Options, steering.Aims = flinkFlags.options, *aims
		if steering.Client, err = flink.NewClient(args[0], flinkFlags.connection); err != nil {
			return err
		}
		if err := steering.Validate(); err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		if *watch {
			return watchFlink(ctx, steering, *interval, out)
		}
		steering.Progress(fmt.Sprintf("measuring for %v", steering.Options.Window))
		steps, err := steering.Round(ctx)
		if len(steps) > 0 {
			err = errors.Join(err, writeSteps(out, steps))
		}
		if err == nil && slices.ContainsFunc(steps, func(s flink.Step) bool { return s.Action == flink.Undone || s.Action == flink.Failed }) {
			return noPlanError("a job does not run on its best plan")
		}
		return err
	}
	return cmd
}

// watchFlink steers until ctx ends. It logs what differs from the round before, and keeps
// the -o file at the latest round. Only a fault in the flags, in the first round, ends it.
func watchFlink(ctx context.Context, steering *flink.Steering, interval time.Duration, out *output) error {
	var said []string
	for first := true; ; first = false {
		steps, err := steering.Round(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // an interrupt is how it ends
		}
		if _, bad := errors.AsType[*model.InputError](err); bad && first {
			return err
		}
		if out.toFile() && len(steps) > 0 {
			err = errors.Join(err, writeSteps(out, steps))
		}
		var lines []string
		for _, step := range steps {
			lines = append(lines, fmt.Sprintf("%s: %s: %s%s", step.Job, step.Action, step.Reason, recordsChange(step, "; records a second: ")))
		}
		if err != nil {
			lines = append(lines, "will try again: "+err.Error())
		}
		for _, line := range lines {
			if !slices.Contains(said, line) {
				steering.Progress(line)
			}
		}
		said = lines
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(interval, time.Second)):
		}
	}
}

func recordsChange(step flink.Step, prefix string) string {
	if step.RecordsAfter == 0 {
		return ""
	}
	return fmt.Sprintf("%s%.0f to %.0f", prefix, step.RecordsBefore, step.RecordsAfter)
}

func writeSteps(out *output, steps []flink.Step) error {
	return out.result(flink.Steps{Version: model.Version, Steps: steps}, func(s *screen) {
		var rows [][]string
		for _, step := range steps {
			rows = append(rows, []string{step.Job, string(step.Action), recordsChange(step, ""), step.Reason})
		}
		s.table([]string{"JOB", "ACTION", "RECORDS/S", "WHY"}, rows)
	})
}
