// Package cli is the berth command. Each command has a file, and does little
// but turn flags into a library call and its result into output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

func newRoot() *cobra.Command {
	root := group("berth COMMAND", "Place stream-processing operators on a network of nodes",
		newPlace(),
		newCheck(),
		newExplain(),
		newReport(),
		newMarket(),
		newServe(),
		newBank(),
		newServer(),
		newAgent(),
		newKube(),
		newDCOP(),
		group("import KIND", "Turn another tool's file into a problem",
			newImportQAPLIB(),
			newImportGAP(),
			newImportGQAP(),
			newImportMETIS(),
			newImportKube(),
			newImportMatrix(),
			newImportGraphML(),
			newImportFlink(),
		),
		group("export KIND", "Write a problem or a plan for another tool",
			newExportLP(),
			newExportMPS(),
			newExportDOT(),
			newExportWCSP(),
			newExportFlink(),
		),
		group("generate KIND", "Make a synthetic problem",
			newGenerateTrees(),
			newGenerateEdge(),
			newGenerateCommunities(),
			newGenerateWorkload(),
		),
		newFlink(),
		newSchema(),
	)
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	return root
}

// The exit statuses.
const (
	exitDone       = 0
	exitNoPlan     = 1
	exitBadInput   = 2
	exitUnfinished = 3
)

// noPlanError says that no feasible plan was found, or that a checked plan
// breaks a limit.
type noPlanError string

func (e noPlanError) Error() string { return string(e) }

// usagef reports a fault in flags or arguments.
func usagef(format string, args ...any) error {
	return &model.InputError{Cause: fmt.Sprintf(format, args...)}
}

// Main runs the command that os.Args names, and returns its exit status.
func Main() int {
	root, started := newRoot(), false
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitDone
	}
	fmt.Fprintln(os.Stderr, "berth:", harmlessLines(err.Error()))
	if !started { // cobra refused the command line
		fmt.Fprintf(os.Stderr, "Usage: %s\nSee '%s --help'.\n", cmd.UseLine(), cmd.CommandPath())
		return exitBadInput
	}
	if _, ok := errors.AsType[noPlanError](err); ok {
		return exitNoPlan
	}
	if _, ok := errors.AsType[*model.InputError](err); ok {
		return exitBadInput
	}
	return exitUnfinished
}

// onStart has every command under cmd call started before it does its work.
func onStart(cmd *cobra.Command, started func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, started)
	}
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		// Flags that follow a misspelt name should not hide it.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return fmt.Errorf("unknown command %q%s", args[0], suggest.Hint(args[0], slices.Values(names)))
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErrf("%s\n\n%s\n", cmd.Short, cmd.UsageString())
			return usagef("name one of the commands above")
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// interruptible returns a context that ends at the first Ctrl-C or SIGTERM, so
// that work can end in good order. A second one, like one that comes before
// this call, ends the process.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	// timeout(1) signals the process and then its group, which must count as
	// one signal even if the work ends in between.
	const echo = 300 * time.Millisecond
	signalled, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(signalled)
	context.AfterFunc(ctx, func() { time.AfterFunc(echo, release) })
	return ctx, cancel
}

// version is the module's version, as the Go toolchain stamped it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
