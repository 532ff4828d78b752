package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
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
	cmd.Flags().VarP(&o.path, "output", "o", "write the result to this `file`, atomically; JSON if it ends in .json")
	cmd.Flags().BoolVar(&o.json, "json", false, "write JSON")
	o.format.add(cmd, "format", "write `table`, yaml or json (default: a table on a terminal, otherwise yaml)")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return o
}

// toFile reports whether -o names a file.
func (o *output) toFile() bool { return o.path != "" && o.path != text.Stdin }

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
	return o.format.value == "table" || o.format.value == "" && !o.json && o.path == "" && isTerminal(o.cmd.OutOrStdout())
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
			return draw(w, func(s *screen) { showPlan(s, problem, plan, o.format.value == "table") })
		}
		return format.WritePlan(w, plan, target.syntax())
	}); err != nil {
		return err
	}
	if !plan.Status.Usable() {
		return verdict(plan, !shown)
	}
	if !shown && (o.toFile() || isTerminal(o.cmd.ErrOrStderr()) && !isTerminal(o.cmd.OutOrStdout())) {
		o.cmd.PrintErrln(harmless(headline(plan)))
	}
	return nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// outputPath is a flag that names a file to write. It refuses one that cannot
// be there before any time is spent on its content.
type outputPath string

func (p *outputPath) String() string { return string(*p) }
func (p *outputPath) Type() string   { return "file" }

func (p *outputPath) Set(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}
	*p = outputPath(path)
	return nil
}

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// add declares the flag on cmd, with shell completion.
func (c *choice) add(cmd *cobra.Command, name, usage string) {
	cmd.Flags().Var(c, name, usage)
	completeWith(cmd, name, c.allowed...)
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "word" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("choose one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// completeWith has shells offer words for a flag that cmd has.
func completeWith(cmd *cobra.Command, flag string, words ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// printWarnings writes each on a line of standard error.
func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("berth: warning:", harmless(warning))
	}
}

// savePlan writes a plan to the file that a flag names, if it names one.
func savePlan(path outputPath, plan *model.Plan) error {
	if path == "" {
		return nil
	}
	return format.WriteFile(string(path), func(w io.Writer) error { return format.WritePlan(w, plan, format.SyntaxOf(string(path))) })
}
