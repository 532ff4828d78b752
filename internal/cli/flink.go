package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/platform/flink"
)

func newFlink() *cobra.Command {
	return group("flink COMMAND", "Audit, steer and verify the placement of running Flink jobs",
		newFlinkAudit(), newFlinkAgent(), newFlinkSteer(), newFlinkVerify())
}

// flinkFlags say how to read a Flink cluster.
type flinkFlags struct {
	cmd        *cobra.Command
	options    flink.Options
	connection flink.Connection
	network    string
}

func addFlinkFlags(cmd *cobra.Command) *flinkFlags {
	f, flags := &flinkFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.options.Job, "job", "", "the job's `name` or id (default: every running job)")
	flags.StringArrayVar(&f.options.Zones, "zone", nil, "put the TaskManagers whose id or host matches in a zone: `PATTERN=ZONE`; may be repeated")
	flags.DurationVar(&f.connection.Timeout, "timeout", 10*time.Second, "give up on a request after this long")
	flags.StringVar(&f.connection.CA, "cacert", "", "trust the certificates in this PEM `file`, in place of the system's")
	flags.StringVar(&f.connection.Cert, "cert", "", "present the client certificate in this PEM `file`")
	flags.StringVar(&f.connection.Key, "key", "", "the PEM `file` with the certificate's key (default: the --cert file)")
	return f
}

// addFlinkImportFlags adds those flags, and the ones that shape a problem.
func addFlinkImportFlags(cmd *cobra.Command) *flinkFlags {
	f, flags := addFlinkFlags(cmd), cmd.Flags()
	flags.DurationVar(&f.options.Window, "window", 30*time.Second, "the time between the two samples of a running job")
	flags.Float64Var(&f.options.Scale, "scale", 1, "multiply the measured rates and loads by this `factor`")
	flags.StringArrayVar(&f.options.Cores, "cores", nil, "the cores of each TaskManager, or of those that match: `[PATTERN=]NUMBER` (default: as Flink reports them)")
	flags.StringArrayVar(&f.options.Pins, "pin", nil, "hold the vertex with this in its name to a zone: `VERTEX=ZONE`; may be repeated")
	flags.BoolVar(&f.options.PinEnds, "pin-ends", false, "hold sources and sinks to the zones where they run now")
	flags.StringArrayVar(&f.options.Endpoints, "endpoint", nil, "count a source's or sink's traffic to brokers or stores in these zones: `VERTEX=ZONE,...`; may be repeated")
	flags.Float64Var(&f.options.Price, "price", 0.02, "the `price` of a GB between two zones")
	flags.StringVar(&f.network, "network", "", "take prices per GB from the network in this problem `file`")
	cmd.MarkFlagsMutuallyExclusive("price", "network")
	return f
}

func (f *flinkFlags) addGroupsFlag() {
	f.cmd.Flags().BoolVar(&f.options.Groups, "groups", false, "place whole vertices in zones, as slot sharing groups can without the agent")
}

// addFlinkAims gives a command that looks for a better plan the flags that say what is better.
func addFlinkAims(cmd *cobra.Command) *flink.Aims {
	aims, flags := &flink.Aims{}, cmd.Flags()
	flags.Float64Var(&aims.Headroom, "headroom", flink.DefaultHeadroom, "size vertices for this `factor` of their rates, and save cost only beyond it")
	flags.Float64Var(&aims.MinGain, "min-gain", flink.DefaultMinGain, "the least `share` by which a plan must raise the headroom")
	flags.DurationVar(&aims.Solve.Time, "time", 0, "give each solve this long (default: by the problem's size)")
	return aims
}

// complete finishes the options from the files that flags name.
func (f *flinkFlags) complete() error {
	if f.options.Scale == 0 {
		return usagef("--scale must be above 0, as in 2 for twice the rates")
	}
	if f.network == "" {
		return nil
	}
	problem, err := loadNetwork(f.cmd, f.network)
	if err == nil {
		f.options.Network = problem.Network
	}
	return err
}

// read imports the cluster at a URL, or saved files.
func (f *flinkFlags) read(args []string) (*flink.Import, error) {
	if err := f.complete(); err != nil {
		return nil, err
	}
	if len(args) == 1 && flink.IsAddress(args[0]) {
		client, err := flink.NewClient(args[0], f.connection)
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
		Short: "Import running Flink jobs with their measured rates and loads, or saved plans",
		Example: `  berth import flink http://localhost:8081 --pin ingest=a --current now.yaml -o problem.yaml
  berth import flink plan.json taskmanagers.json`,
		Args: cobra.MinimumNArgs(1),
	}
	out, flags := addOutput(cmd), addFlinkImportFlags(cmd)
	flags.addGroupsFlag()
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

func newFlinkVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify URL [FILE...] --plan PLAN",
		Short: "Check that running jobs are where a plan puts them",
		Long: `Check that running jobs are where a plan puts them.

The problem's files are needed only if its nodes are named after neither TaskManagers nor zones.`,
		Args: cobra.MinimumNArgs(1),
	}
	out, flags := addOutput(cmd), addFlinkFlags(cmd)
	planPath := addPlanFlag(cmd, "plan", "the `plan` that should be in force")
	cobra.CheckErr(cmd.MarkFlagRequired("plan"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := flink.NewClient(args[0], flags.connection)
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
