package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// outputPath is a flag that names a file to write. It refuses one that cannot
// be there before any time is spent on its content.
type outputPath string

func (p *outputPath) String() string { return string(*p) }
func (p *outputPath) Type() string   { return "file" }

func (p *outputPath) Set(path string) error {
	if path == text.Stdin {
		return errors.New("name a file; this cannot go to standard output")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}
	*p = outputPath(path)
	return nil
}

// resultPath is an outputPath that takes "-" for standard output, and is then empty.
type resultPath struct{ *outputPath }

func (p resultPath) Set(path string) error {
	if path == text.Stdin {
		*p.outputPath = ""
		return nil
	}
	return p.outputPath.Set(path)
}

// planFlag is a flag that names a plan to read. It refuses an empty name, as from a shell
// variable that is not set, which would pass for no plan at all.
type planFlag string

func (p *planFlag) String() string { return string(*p) }
func (p *planFlag) Type() string   { return "plan" }

func (p *planFlag) Set(path string) error {
	if path == "" {
		return errors.New("it needs a file")
	}
	*p = planFlag(path)
	return nil
}

// addPlanFlag declares a flag that names a plan to read.
func addPlanFlag(cmd *cobra.Command, name, usage string) *string {
	path := new(string)
	cmd.Flags().Var((*planFlag)(path), name, usage)
	return path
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

// setFactor returns the parser of a flag that multiplies. It refuses 0, which in Options means no flag.
func setFactor(target *float64) func(string) error {
	return func(text string) (err error) {
		if *target, err = strconv.ParseFloat(text, 64); err != nil || !(*target > 0) {
			return errors.New("give a number above 0, such as 1.5")
		}
		return nil
	}
}

// setBytes returns the parser of a flag that is an amount of memory.
func setBytes(target *int64) func(string) error {
	return func(text string) error {
		bytes, err := model.ParseQuantity(text)
		if err == nil && (bytes < 1 || bytes > 1<<47) {
			return errors.New("give from 1 byte to 128Ti, as in 512Mi")
		}
		*target = int64(bytes)
		return err
	}
}
