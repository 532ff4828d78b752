package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/watch"
	"github.com/berth-placement/berth/model"
)

// watcher is place --watch.
type watcher struct {
	cmd     *cobra.Command
	out     *output
	flags   *optionFlags
	enabled bool

	// options.From is the plan in force.
	options model.Options
	written bool
}

func addWatch(cmd *cobra.Command, out *output, flags *optionFlags) *watcher {
	w := &watcher{cmd: cmd, out: out, flags: flags}
	cmd.Flags().BoolVar(&w.enabled, "watch", false, "plan again, from the last plan, whenever an input changes")
	return w
}

// run plans until Ctrl-C. Only a fault in the flags, the output or the watch itself ends it sooner.
func (w *watcher) run(paths []string) error {
	if err := w.prepare(paths); err != nil {
		return err
	}
	watched := paths
	if w.out.toFile() {
		watched = append(slices.Clone(paths), string(w.out.path))
	}
	files, err := watch.New(watched, func() (all []string) {
		for _, path := range paths {
			listed, _ := format.Files(path) // loading reports the fault
			all = append(all, listed...)
		}
		return all
	})
	if err != nil {
		return err
	}
	defer files.Close()
	ctx, stop := interruptible(w.cmd)
	defer stop()
	for err == nil {
		err = w.round(ctx, paths, files)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// round plans once, and waits for a change. If the -o file is gone by then, it writes it again.
func (w *watcher) round(ctx context.Context, paths []string, files *watch.Watcher) error {
	if err := w.update(ctx, paths); err != nil {
		return err
	}
	var output string
	if w.written {
		output = string(w.out.path)
	}
	if err := files.Wait(ctx, output); err != nil {
		return err
	}
	if _, err := os.Stat(output); output == "" || !os.IsNotExist(err) {
		return nil
	}
	if err := w.out.write(func(to io.Writer) error { return format.WritePlan(to, w.options.From, w.out.syntax()) }); err != nil {
		return err
	}
	w.say("the last plan's file was gone, and is written again")
	return nil
}

// prepare checks the flags, and finds the plan in force: --from, or else the -o
// file that an earlier watch left.
func (w *watcher) prepare(paths []string) (err error) {
	if slices.Contains(paths, text.Stdin) {
		return usagef("--watch needs files or folders, not standard input")
	}
	from, target := *w.flags.from, string(w.out.path)
	if w.out.toFile() {
		if info, err := os.Stat(target); from == "" && err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			from = target
		}
	}
	w.options, w.written = w.flags.values, w.out.toFile() && sameFile(from, target)
	if w.options.From, err = loadPlan(w.cmd, from); err != nil {
		return err
	}
	probe := w.options
	probe.From = &model.Plan{}
	if w.cmd.Flags().Changed("max-moves") {
		probe.MaxMoves = &w.flags.maxMoves
	}
	// An empty problem shows up a misspelt solver now, instead of at every change.
	_, err = berth.Place(w.cmd.Context(), &model.Problem{Nodes: []model.Node{{Name: "any"}}}, probe)
	return err
}

// sameLayout reports whether two plans run, and would fail over, on the same nodes.
func sameLayout(a, b *model.Plan) bool {
	return maps.Equal(a.Placement, b.Placement) && slices.Equal(a.Standby, b.Standby) && maps.EqualFunc(a.Failover, b.Failover, maps.Equal)
}

func (w *watcher) say(message string) {
	w.cmd.PrintErrln(time.Now().Format(time.TimeOnly), harmlessLines(message))
}

// update reads the problem afresh, and writes a plan if the placement should change.
func (w *watcher) update(ctx context.Context, paths []string) error {
	last, options := w.options.From, w.options
	if last != nil && w.cmd.Flags().Changed("max-moves") {
		options.MaxMoves = &w.flags.maxMoves
	}
	var plan *model.Plan
	// Not loadProblem, which readies the heap for a single solve.
	problem, err := format.Load(w.cmd.InOrStdin(), paths...)
	if err == nil {
		plan, err = watch.Replan(ctx, problem, options)
	}
	if err == nil && !plan.Status.Usable() {
		err = verdict(plan, true)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && last == nil:
		w.say(fmt.Sprint("no plan yet: ", err))
		return nil
	case err != nil:
		w.say(fmt.Sprint("the last plan stays: ", err))
		return nil
	case w.written && sameLayout(plan, last):
		w.say("the last plan stays: it costs " + number(plan.Cost) + ", and no change repays its moves")
		return nil
	}
	if !w.out.toFile() && w.written && !w.out.wantsTable() && w.out.syntax() == format.YAML {
		fmt.Fprintln(w.cmd.OutOrStdout(), "---")
	}
	if err := w.out.plan(problem, plan); err != nil {
		return err
	}
	w.options.From, w.written = plan, true
	w.say(fmt.Sprintf("new plan: %d moved by choice, %d by force", len(plan.Moves), len(plan.ForcedMoves)))
	return nil
}
