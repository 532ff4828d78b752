// Package cli is the berth command. Each command has a file, and does little
// but turn flags into a library call and its result into output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

func newRoot() *cobra.Command {
	root := group("berth COMMAND", "Place stream-processing operators on a network of nodes")
	addSection(root, "Plan a placement:",
		newPlace(),
		newCheck(),
		newFrontier(),
		newExplain(),
		newReport(),
	)
	addSection(root, "Make and convert problems:",
		group("import KIND", "Turn another tool's file into a problem",
			newImportQAPLIB(),
			newImportGAP(),
			newImportGQAP(),
			newImportVBP(),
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
			newExportKube(),
		),
		group("generate KIND", "Make a synthetic problem",
			newGenerateTrees(),
			newGenerateEdge(),
			newGenerateCluster(),
			newGenerateCommunities(),
			newGenerateWorkload(),
		),
		newSchema(),
	)
	addSection(root, "Work with running systems:",
		newFlink(),
		newKube(),
		newServe(),
	)
	addSection(root, "Share a cluster among tenants (bank, server and agent are the parties of one market):",
		newMarket(),
		newBank(),
		newServer(),
		newAgent(),
	)
	root.AddCommand(newDCOP())
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	return root
}

func init() { cobra.EnableCommandSorting = false } // help lists commands in the order above

// addSection adds commands that --help lists together under a title.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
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
	onStart(root, func(cmd *cobra.Command, args []string) error {
		started = true
		if threads := threadsOf(cmd); 0 < threads && threads < runtime.GOMAXPROCS(0) {
			runtime.GOMAXPROCS(threads) // for reading, compiling and collecting garbage too
		}
		return checkOutputs(cmd, args)
	})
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

// threadsOf returns a command's --threads; 0 if it has none.
func threadsOf(cmd *cobra.Command) int {
	threads, _ := cmd.Flags().GetInt("threads")
	return threads
}

// onStart has every command under cmd call started first, and do its work only if that succeeds.
func onStart(cmd *cobra.Command, started func(*cobra.Command, []string) error) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := started(cmd, args); err != nil {
				return err
			}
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

// signalWindow is the time within which two signals count as one, even if the work ends in
// between: timeout(1) signals the process and then its group.
var signalWindow = time.Second

// interruptible returns a context that ends at the first Ctrl-C or SIGTERM, so
// that work can end in good order. One that comes after signalWindow, or
// before this call, ends the process.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	signalled, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(signalled)
	context.AfterFunc(ctx, func() { time.AfterFunc(signalWindow, release) })
	return ctx, cancel
}

// version is the module's version, as the Go toolchain stamped it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
