package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/model"
)

func newFlink() *cobra.Command {
	return group("flink COMMAND", "Audit and verify the placement of running Flink jobs", newFlinkAudit(), newFlinkVerify())
}

// flinkFlags say how to read a Flink cluster.
type flinkFlags struct {
	cmd     *cobra.Command
	options flink.Options
	timeout time.Duration
	network string
}

func addFlinkFlags(cmd *cobra.Command) *flinkFlags {
	f, flags := &flinkFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.options.Job, "job", "", "the job's `name` or id (default: every running job)")
	flags.StringArrayVar(&f.options.Zones, "zone", nil, "put the TaskManagers whose id or host matches in a zone: `PATTERN=ZONE`; may be repeated")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Second, "give up on a request after this long")
	return f
}

// addFlinkImportFlags adds those flags, and the ones that shape a problem.
func addFlinkImportFlags(cmd *cobra.Command) *flinkFlags {
	f, flags := addFlinkFlags(cmd), cmd.Flags()
	flags.DurationVar(&f.options.Window, "window", 30*time.Second, "the time between the two samples of a running job")
	flags.StringArrayVar(&f.options.Pins, "pin", nil, "hold the vertex with this in its name to a zone: `VERTEX=ZONE`; may be repeated")
	flags.BoolVar(&f.options.PinEnds, "pin-ends", false, "hold sources and sinks to the zones where they run now")
	flags.Float64Var(&f.options.Price, "price", 0.02, "the `price` of a GB between two zones")
	flags.StringVar(&f.network, "network", "", "take prices per GB from the network in this problem `file`")
	cmd.MarkFlagsMutuallyExclusive("price", "network")
	return f
}

// read imports the cluster at a URL, or saved files.
func (f *flinkFlags) read(args []string) (*flink.Import, error) {
	if f.network != "" {
		problem, err := loadNetwork(f.cmd, f.network)
		if err != nil {
			return nil, err
		}
		f.options.Network = problem.Network
	}
	if len(args) == 1 && flink.IsAddress(args[0]) {
		client, err := flink.NewClient(args[0], f.timeout)
		if err != nil {
			return nil, err
		}
		if isTerminal(f.cmd.ErrOrStderr()) {
			f.cmd.PrintErrf("Measuring for %v, once Flink has refreshed its metrics.\n", f.options.Window)
		}
		return flink.Live(f.cmd.Context(), client, f.options)
	}
	files, err := openAll(f.cmd, args)
	if err != nil {
		return nil, err
	}
	return flink.Saved(files, f.options)
}

func newImportFlink() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flink URL | FILE...",
		Short: "Import running Flink jobs with their measured rates, or saved plans",
		Example: `  berth import flink http://localhost:8081 --pin ingest=a --current now.yaml -o problem.yaml
  berth import flink plan.json taskmanagers.json`,
		Args: cobra.MinimumNArgs(1),
	}
	out, flags := addOutput(cmd), addFlinkImportFlags(cmd)
	current := addCurrentFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *current != "" && !flink.IsAddress(args[0]) {
			return usagef("--current needs the URL of a running job")
		}
		imported, err := flags.read(args)
		if err != nil {
			return err
		}
		return out.imported(imported.Problem, imported.Warnings, imported.Current, *current)
	}
	return cmd
}

func newFlinkAudit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit URL",
		Short:   "Give the traffic between zones and its cost a month, now and with the best plan",
		Example: "  berth flink audit http://localhost:8081 --pin-ends --save-problem problem.yaml --save-plan plan.yaml",
		Args:    cobra.ExactArgs(1),
	}
	out, flags := addOutput(cmd), addFlinkImportFlags(cmd)
	var problemPath, planPath outputPath
	var options model.Options
	cmd.Flags().Var(&problemPath, "save-problem", "also write the measured problem to this `file`")
	cmd.Flags().Var(&planPath, "save-plan", "also write the best plan to this `file`")
	cmd.Flags().DurationVar(&options.Time, "time", 0, "give each of the two solves this long (default: by the problem's size)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flink.IsAddress(args[0]) {
			return usagef("an audit needs a running job: give the JobManager's address, such as http://localhost:8081")
		}
		if err := options.Validate(); err != nil {
			return err
		}
		imported, err := flags.read(args)
		if err != nil {
			return err
		}
		if err := save(problemPath, imported.Problem, format.WriteProblem); err != nil {
			return err
		}
		audit, err := imported.Audit(cmd.Context(), options)
		if err != nil {
			return err
		}
		if err := out.result(audit, func(s *screen) { showAudit(s, audit) }); err != nil {
			return err
		}
		printWarnings(cmd, audit.Warnings)
		if audit.Best == nil {
			return verdict(audit.Plan, true)
		}
		return savePlan(planPath, audit.Plan)
	}
	return cmd
}

func showAudit(s *screen, a *flink.Audit) {
	var vertices, bills [][]string
	for _, v := range a.Vertices {
		if v.Pinned && v.Best != "" {
			v.Best += " (pinned)"
		}
		vertices = append(vertices, []string{v.Job, v.Vertex, strings.Join(v.Now, ", "), v.Best})
	}
	for i, bill := range []*flink.Bill{&a.Now, a.Best, a.OneZone} {
		row := []string{[]string{"now", "best plan", "one zone per job"}[i], "none fits"}
		if bill != nil {
			row = []string{row[0], fmt.Sprintf("%.1f", bill.GB), fmt.Sprintf("%.2f", bill.Cost)}
		}
		bills = append(bills, row)
	}
	s.table([]string{"JOB", "VERTEX", "NOW", "BEST"}, vertices)
	s.table([]string{"BETWEEN ZONES", "GB/MONTH", "COST/MONTH"}, bills)
	s.gap()
	if a.Best != nil && a.Best.Cost < a.Now.Cost {
		s.linef("The best plan saves %.2f a month (%s).", a.Now.Cost-a.Best.Cost, percent(1-a.Best.Cost/a.Now.Cost))
	} else if a.Best != nil {
		s.linef("No plan that Flink can enforce costs less than the placement in force.")
	}
	if a.OneZoneAsGood {
		s.linef("One zone per job is as good: give each job the TaskManagers of one zone, and it needs no pins.")
	}
	s.linef("Between TaskManagers now: %.1f GB a month by this model, %.1f by Flink's numBytesInRemote.", a.Remote.Predicted, a.Remote.Measured)
}

func newFlinkVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify URL [FILE...] --plan PLAN",
		Short: "Check that running jobs are in the zones that a plan gives them",
		Long: `Check that running jobs are in the zones that a plan gives them.

The problem's files are needed only if its nodes are not named after zones.`,
		Args: cobra.MinimumNArgs(1),
	}
	out, flags := addOutput(cmd), addFlinkFlags(cmd)
	planPath := addPlanFlag(cmd, "plan", "the `plan` that should be in force")
	cobra.CheckErr(cmd.MarkFlagRequired("plan"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := flink.NewClient(args[0], flags.timeout)
		if err != nil {
			return err
		}
		problem, err := loadProblem(cmd, args[1:])
		if err != nil {
			return err
		}
		plan, err := loadPlan(cmd, *planPath)
		if err != nil {
			return err
		}
		found, err := flink.Verify(cmd.Context(), client, problem, plan, flags.options)
		if err != nil {
			return err
		}
		if err := out.result(found, func(s *screen) { showVerdict(s, found) }); err != nil {
			return err
		}
		printWarnings(cmd, found.Warnings)
		if !found.Verified {
			return noPlanError("what runs differs from the plan")
		}
		return nil
	}
	return cmd
}

func showVerdict(s *screen, v *flink.Verdict) {
	var rows [][]string
	for _, f := range v.Operators {
		rows = append(rows, []string{f.Job, f.Operator, strings.Join(f.Planned, ", "), strings.Join(f.Actual, ", "), f.Fault})
	}
	s.table([]string{"JOB", "OPERATOR", "PLANNED", "ACTUAL", "FAULT"}, rows)
	if v.Verified {
		s.gap()
		s.linef("Every operator runs where the plan puts it.")
	}
}
