package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/memory"
	"github.com/berth-placement/berth/model"
)

// problemFiles is the Args of a command that takes FILE...
func problemFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name the problem's files or folders, or - for standard input")
	}
	return nil
}

// loadProblem merges a command's FILE arguments. Placing, checking or compiling
// the problem validates it.
func loadProblem(cmd *cobra.Command, paths []string) (*model.Problem, error) {
	expectInput(paths)
	return format.Load(cmd.InOrStdin(), paths...)
}

// mostExpected is the most bytes for which the heap is readied.
const mostExpected = 768 << 20

// expectInput readies the heap for the problem in some files, and for its solve.
func expectInput(paths []string) {
	const base, perByte = 32 << 20, 24
	expected := int64(base)
	files, _ := format.Files(paths...) // reading them will report any fault
	for _, path := range files {
		if info, err := os.Stat(path); err == nil {
			expected += perByte * info.Size()
		}
	}
	memory.Expect(int(min(expected, mostExpected)))
}

// loadPlan reads the plan that a flag names; nil if path is empty.
func loadPlan(cmd *cobra.Command, path string) (*model.Plan, error) {
	if path == "" {
		return nil, nil
	}
	if path == text.Stdin && slices.Contains(cmd.Flags().Args(), text.Stdin) {
		return nil, usagef("standard input can hold the problem or a plan, not both")
	}
	return format.ReadPlan(cmd.InOrStdin(), path)
}

// optionFlags turns flags into model.Options.
type optionFlags struct {
	cmd      *cobra.Command
	values   model.Options
	from     *string
	maxMoves int
}

// addMoveFlags gives a command that costs a plan --from and --max-moves.
func addMoveFlags(cmd *cobra.Command) *optionFlags {
	f := &optionFlags{cmd: cmd}
	f.from = addPlanFlag(cmd, "from", "the `plan` in force, against which moves are counted")
	cmd.Flags().IntVar(&f.maxMoves, "max-moves", 0, "let at most `N` replicas leave their node in --from (default: no limit)")
	return f
}

// withLoadFlags also gives the command --scale, --headroom and --goal.
func (f *optionFlags) withLoadFlags() *optionFlags {
	flags := f.cmd.Flags()
	flags.Func("scale", "first multiply every rate and load by this `factor`", setFactor(&f.values.Scale))
	flags.Func("headroom", "require that every rate and load can grow by this `factor`, such as 1.5", setFactor(&f.values.Headroom))
	flags.StringVar((*string)(&f.values.Goal), "goal", "", "the `goal`: cost (the default), throughput (the most headroom) or balance (the lowest peak)")
	completeWith(f.cmd, "goal", string(model.CostGoal), string(model.ThroughputGoal), string(model.BalanceGoal))
	return f
}

// goalOf returns a command's --goal; "" if it has none.
func goalOf(cmd *cobra.Command) model.Goal {
	goal, _ := cmd.Flags().GetString("goal")
	return model.Goal(goal)
}

// addSolveFlags gives a command that solves all those flags, and the solver's.
func addSolveFlags(cmd *cobra.Command) *optionFlags {
	f, flags := addMoveFlags(cmd).withLoadFlags(), cmd.Flags()
	flags.StringVar(&f.values.Solver, "solver", "", "the solver's `name`, or several joined by commas: "+strings.Join(berth.Solvers(), ", ")+" (default auto)")
	completeWith(cmd, "solver", berth.Solvers()...)
	flags.StringVar((*string)(&f.values.Relaxation), "relaxation", "", "the `relaxation` that the solver rounding rounds: chang (the default), quadratic or tree")
	completeWith(cmd, "relaxation", "chang", "quadratic", "tree")
	flags.StringVar((*string)(&f.values.Schedule), "schedule", "", "the `schedule` on which the solver anneal cools: fast, medium (the default) or slow")
	completeWith(cmd, "schedule", "fast", "medium", "slow")
	addDPOPFlags(cmd, &f.values)
	flags.DurationVar(&f.values.Time, "time", 0, "stop after this long, such as 10s (default: bounded by --effort)")
	flags.IntVar(&f.values.Effort, "effort", 0, "do `N` units of work, each about 1 ms of one core (default: by the problem's size)")
	flags.Uint64Var(&f.values.Seed, "seed", 0, "seed the random choices with `N`")
	flags.IntVar(&f.values.Threads, "threads", 0, "use `N` cores (default: all)")
	flags.Float64Var(&f.values.Gap, "gap", 0, "stop once the plan is proved within this `share` of optimal, such as 0.01")
	return f
}

// load reads a command's FILE arguments, and then its options.
func (f *optionFlags) load(paths []string) (*model.Problem, model.Options, error) {
	problem, err := loadProblem(f.cmd, paths)
	if err != nil {
		return nil, model.Options{}, err
	}
	options, err := f.options()
	return problem, options, err
}

// options reads the --from plan and returns what the flags ask for.
func (f *optionFlags) options() (options model.Options, err error) {
	options = f.values
	if f.cmd.Flags().Changed("max-moves") {
		if *f.from == "" {
			return options, usagef("--max-moves needs --from, the plan from which replicas move")
		}
		options.MaxMoves = &f.maxMoves
	}
	for _, use := range [][2]string{{"relaxation", "rounding"}, {"schedule", "anneal"}} {
		if f.cmd.Flags().Changed(use[0]) && !strings.Contains(options.Solver, use[1]) {
			f.cmd.PrintErrf("berth: --%s has no effect without --solver %s\n", use[0], use[1])
		}
	}
	options.From, err = loadPlan(f.cmd, *f.from)
	return options, err
}

// compile reads a command's FILE arguments as an instance under the flags.
func (f *optionFlags) compile(paths []string) (*instance.Instance, error) {
	problem, options, err := f.load(paths)
	if err != nil {
		return nil, err
	}
	return instance.Prepare(problem, options)
}

// loadNetwork reads a problem file that must have a network.
func loadNetwork(cmd *cobra.Command, path string) (*model.Problem, error) {
	problem, err := loadProblem(cmd, []string{path})
	if err == nil && problem.Network == nil {
		err = text.File{Name: path}.Errorf(0, "the file has no network")
	}
	return problem, err
}

func openAll(cmd *cobra.Command, paths []string) (files []text.File, err error) {
	files = make([]text.File, len(paths))
	for i, path := range paths {
		if files[i], err = text.Open(cmd.InOrStdin(), path); err != nil {
			return nil, err
		}
	}
	return files, nil
}
