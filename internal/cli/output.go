package cli

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

// output is where and how a command writes its result: the flags -o, --json
// and --format.
type output struct {
	cmd    *cobra.Command
	path   outputPath
	json   bool
	format choice
}

// addOutput gives cmd the flags -o, --json and --format.
func addOutput(cmd *cobra.Command) *output {
	o := &output{cmd: cmd, format: choice{allowed: []string{"table", "yaml", "json"}}}
	cmd.Flags().VarP(resultPath{&o.path}, "output", "o", "write the result to this `file`, atomically; JSON if it ends in .json")
	cmd.Flags().BoolVar(&o.json, "json", false, "write JSON")
	o.format.add(cmd, "format", "the result's `format`: table, yaml or json (default: a table on a terminal, otherwise yaml)")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return o
}

// addTextOutput gives -o and --json to a command whose result is in a format that is not
// berth's, and returns the function that writes it.
func addTextOutput(cmd *cobra.Command, formatName string) func(produce func(io.Writer) error) error {
	o := &output{cmd: cmd}
	cmd.Flags().VarP(resultPath{&o.path}, "output", "o", "write the result to this `file`, atomically; as for --json if it ends in .json")
	cmd.Flags().BoolVar(&o.json, "json", false, "write a JSON object that holds the result as its field text")
	return func(produce func(io.Writer) error) error {
		if o.syntax() != format.JSON {
			return o.write(produce)
		}
		var text strings.Builder
		if err := produce(&text); err != nil {
			return err
		}
		return o.write(func(w io.Writer) error {
			return format.Write(w, wrappedText{model.Version, formatName, text.String()}, format.JSON)
		})
	}
}

// wrappedText is a file of another format, as JSON.
type wrappedText struct {
	Version int    `json:"version"`
	Format  string `json:"format"`
	Text    string `json:"text"`
}

// toFile reports whether -o names a file.
func (o *output) toFile() bool { return o.path != "" }

func (o *output) syntax() format.Syntax {
	switch {
	case o.json || o.format.value == "json":
		return format.JSON
	case o.format.value == "yaml":
		return format.YAML
	}
	return format.SyntaxOf(string(o.path))
}

// wantsTable reports whether a person, not a program, will read the result.
func (o *output) wantsTable() bool {
	return o.format.value == "table" || o.format.value == "" && !o.json && !o.cmd.Flags().Changed("output") && isTerminal(o.cmd.OutOrStdout())
}

// write sends whatever produce writes to the -o file, or standard output.
func (o *output) write(produce func(io.Writer) error) error {
	if o.toFile() {
		return format.WriteFile(string(o.path), produce)
	}
	return produce(o.cmd.OutOrStdout())
}

// result writes value as YAML or JSON, or has show draw it for a person.
func (o *output) result(value any, show func(*screen)) error {
	return o.write(func(w io.Writer) error {
		if o.wantsTable() {
			return draw(w, show)
		}
		return format.Write(w, value, o.syntax())
	})
}

// problem writes a problem as YAML or JSON; its table is a summary.
func (o *output) problem(problem *model.Problem) error {
	return o.write(func(w io.Writer) error {
		if o.format.value == "table" {
			return draw(w, sizeOf(problem).show)
		}
		return format.WriteProblem(w, problem, o.syntax())
	})
}

// addCurrentFlag gives --current to a command that imports a running system.
func addCurrentFlag(cmd *cobra.Command) *outputPath {
	path := new(outputPath)
	cmd.Flags().Var(path, "current", "also write the placement in force to this `file`, as a plan")
	return path
}

// imported writes the warnings and the problem of a running system, and its placement
// in force to the file that --current names.
func (o *output) imported(problem *model.Problem, warnings []string, current *model.Plan, currentPath outputPath) error {
	printWarnings(o.cmd, warnings)
	if err := savePlan(currentPath, current); err != nil {
		return err
	}
	return o.problem(problem)
}

// plan writes a plan, and returns a noPlanError if it is not usable. Such a
// plan never replaces the -o file: it goes to standard output.
func (o *output) plan(problem *model.Problem, plan *model.Plan) error {
	target := *o
	if o.toFile() && !plan.Status.Usable() {
		target.path, target.json = "", o.syntax() == format.JSON
	}
	shown := target.wantsTable()
	if err := target.write(func(w io.Writer) error {
		if shown {
			return draw(w, func(s *screen) { showPlan(s, problem, plan, goalOf(o.cmd), o.format.value == "table") })
		}
		return format.WritePlan(w, plan, target.syntax())
	}); err != nil {
		return err
	}
	if !plan.Status.Usable() {
		return verdict(plan, !shown)
	}
	var lines []string
	switch {
	case shown:
	case o.toFile() || isTerminal(o.cmd.ErrOrStderr()) && !isTerminal(o.cmd.OutOrStdout()):
		lines = summary(plan, goalOf(o.cmd))
	default:
		lines = noteLines(plan)
	}
	for _, line := range lines {
		o.cmd.PrintErrln(harmless(line))
	}
	return nil
}

// summarised reports whether a person reads a plan's summary, as a table or on standard error.
func (o *output) summarised() bool {
	return o.wantsTable() || o.toFile() || isTerminal(o.cmd.ErrOrStderr())
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printWarnings writes each on a line of standard error.
func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("berth: warning:", harmless(warning))
	}
}

// save writes to the file that a flag names, if it names one, in the syntax of that name.
func save[T any](path outputPath, value T, write func(io.Writer, T, format.Syntax) error) error {
	if path == "" {
		return nil
	}
	return format.WriteFile(string(path), func(w io.Writer) error { return write(w, value, format.SyntaxOf(string(path))) })
}

func savePlan(path outputPath, plan *model.Plan) error { return save(path, plan, format.WritePlan) }
