package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/model"
)

// Options say how Clear runs its processes.
type Options struct {
	// Program and Log are as in Market.
	Program string
	Log     *os.File
	// Servers is how many servers share the nodes.
	Servers int
	// Dir is where the parties' files and the ledger stay; a temporary folder if empty.
	Dir string
}

// maxProcesses bounds the parties on one machine. Each takes some 30 MB.
const maxProcesses = 1000

// Clear is berth.Market, computed as one period between processes.
func Clear(ctx context.Context, problem *model.Problem, options model.Options, o Options) (*model.Plan, error) {
	began := time.Now()
	in, err := admit(problem, options, o)
	if err != nil {
		return nil, err
	}
	if options.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.Time)
		defer cancel()
	}
	if o.Dir == "" {
		if o.Dir, err = os.MkdirTemp("", "berth-market-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(o.Dir)
	}
	report, err := runPeriod(ctx, in, options, o)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("no payments, as the period did not finish: %w", ctx.Err())
	case err != nil:
		return nil, err
	case strings.HasPrefix(report.Cause, overlay.ErrTooWide.Error()):
		return nil, fmt.Errorf("no payments: %s; use --cells each", report.Cause)
	case report.Repeated:
		return nil, fmt.Errorf("no payments: %s", report.Cause)
	case len(report.Tenants) < len(in.Tenants):
		missing := slices.DeleteFunc(slices.Clone(in.Tenants), func(t string) bool { _, ok := report.Tenants[t]; return ok })
		return nil, fmt.Errorf("tenant %q was left out: %s", missing[0], cmp.Or(report.Excluded[missing[0]], "see the log above"))
	}
	plan, err := planOf(ctx, in, report, options)
	if err == nil {
		plan.Seconds = time.Since(began).Seconds()
	}
	return plan, err
}

// admit finds faults in the input while errors can still name the user's files.
func admit(problem *model.Problem, options model.Options, o Options) (*instance.Instance, error) {
	if !slices.Contains([]string{"", "auto", "dpop"}, options.Solver) {
		return nil, &model.InputError{Cause: fmt.Sprintf("--distributed runs DPOP; the solver %q needs every bid in one process", options.Solver)}
	}
	if err := (&overlay.BankOptions{Timeout: time.Minute, Market: options}).Validate(); err != nil {
		return nil, err
	}
	in, err := instance.Prepare(problem, options)
	if err != nil {
		return nil, err
	}
	if n := len(in.Tenants) + min(o.Servers, len(in.Nodes)); n > maxProcesses {
		return nil, &model.InputError{Cause: fmt.Sprintf("--distributed starts at most %d agents and servers, not %d", maxProcesses, n)}
	}
	if err = cmp.Or(market.CheckOptions(options), mdpop.Admit(in)); err == nil && options.Market.Cells < len(in.Tenants) {
		err = mdpop.Support.Refuse("a market by DPOP", in)
	}
	for q := int32(0); err == nil && int(q) < len(in.Queries); q++ {
		err = overlay.CheckValue(in.Problem, q)
	}
	return in, err
}

func runPeriod(ctx context.Context, in *instance.Instance, options model.Options, o Options) (*overlay.Report, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	files, err := Divide(dir, in.Problem, o.Servers)
	if err != nil {
		return nil, err
	}
	m := &Market{Files: files, Program: o.Program, Log: o.Log, BankFlags: bankFlags(options), Cores: min(options.Threads, runtime.GOMAXPROCS(0))}
	if options.From != nil {
		from, path := &model.Plan{Version: model.Version, Placement: map[string]string{}}, filepath.Join(dir, "from.json")
		for name, node := range options.From.Placement {
			from.Placement[files.qualify(name)] = node
		}
		if err := format.WriteFile(path, func(w io.Writer) error { return format.WritePlan(w, from, format.JSON) }); err != nil {
			return nil, err
		}
		m.BankFlags = append(m.BankFlags, "--from="+path)
	}
	defer m.Stop()
	if err := m.Start(ctx); err != nil {
		return nil, err
	}
	report, err := m.Next(ctx)
	if err != nil || report.Repeated {
		return report, err
	}
	return report, m.awaitPlans(ctx)
}

// bankFlags has the bank wait after its first period, so that the others can
// take their allocations. Its timeout is long, since Next notices a process that ends.
func bankFlags(o model.Options) []string {
	flags := []string{"--period=1000000h", "--timeout=10m", "--keep-cells", fmt.Sprint("--effort=", o.Effort), fmt.Sprint("--seed=", o.Seed)}
	for flag, set := range map[string]bool{
		fmt.Sprint("--variant=", o.Variant): o.Variant != "", fmt.Sprint("--encoding=", o.Encoding): o.Encoding != "",
		fmt.Sprint("--memory=", o.Memory): o.Memory != 0, fmt.Sprint("--work=", o.Work): o.Work != 0,
		fmt.Sprint("--cells=", o.Market.Cells): o.Market.Cells != 0, "--redistribute": o.Market.Redistribute, "--no-reuse": o.Market.NoReuse,
	} {
		if set {
			flags = append(flags, flag)
		}
	}
	return flags
}

// planOf has the one evaluator cost and check the bank's result.
func planOf(ctx context.Context, in *instance.Instance, report *overlay.Report, options model.Options) (*model.Plan, error) {
	a, err := in.Assignment(&model.Plan{Placement: Unqualified(report.Placement)})
	if err != nil {
		return nil, err
	}
	plan, err := market.Finish(in, a, report.Settlement, market.Bound(ctx, in, options))
	if err != nil {
		return nil, err
	}
	plan.Solver = "dpop"
	if plan.Stats == nil {
		plan.Solver = "auto"
	}
	return plan, nil
}
