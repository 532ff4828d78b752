package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/model"
)

func newMarket() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "market FILE...",
		Short: "Place tenants' queries for the greatest welfare, with truthful payments",
		Long: `Place tenants' queries for the greatest welfare, with truthful payments.

Each tenant pays what its presence costs the others and the cluster, so none
gains by misreporting. Every query needs a value. Payments need exact optima:
a market that cannot be solved exactly gets none, and Ctrl-C leaves no plan.

With --cells each every market clears. Tenants take turns, in an order drawn by
lot, at prices learned from those before them. That is as truthful, and gives up
a little welfare.`,
		Example: `  berth market cluster.yaml tenants/
  berth market edge.yaml --cells each --redistribute`,
		Args: problemFiles,
	}
	out, flags, market := addOutput(cmd), addMarketFlags(cmd), addDistributedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, options, err := flags.load(args)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		plan, err := market(ctx, problem, options)
		if err != nil {
			return err
		}
		return out.plan(problem, plan)
	}
	return cmd
}

func addMarketFlags(cmd *cobra.Command) *optionFlags {
	f, flags := addMoveFlags(cmd), cmd.Flags()
	cobra.CheckErr(flags.MarkHidden("max-moves")) // the market says why it takes none
	flags.StringVar(&f.values.Solver, "solver", "", "the exact solver's `name`: dpop, exact or highs (default: whichever suits)")
	completeWith(cmd, "solver", "dpop", "exact", "highs")
	addClearingFlags(cmd, &f.values)
	flags.DurationVar(&f.values.Time, "time", 0, "give up after this long, such as 1m (default: no limit)")
	flags.Uint64Var(&f.values.Seed, "seed", 0, "draw the order of the cells with `N`")
	flags.IntVar(&f.values.Threads, "threads", 0, "use `N` cores (default: all)")
	return f
}

// addClearingFlags gives a command the flags that shape a market, wherever it runs.
func addClearingFlags(cmd *cobra.Command, options *model.Options) {
	flags := cmd.Flags()
	addDPOPFlags(cmd, options)
	flags.Func("cells", "clear the tenants in `N` cells that take turns; each gives every tenant its own", func(text string) (err error) {
		options.Market.Cells, err = model.ParseCells(text)
		return err
	})
	completeWith(cmd, "cells", "each")
	flags.IntVar(&options.Effort, "effort", 0, "give up a proof after `N` units of work, of about 1 ms each")
	flags.BoolVar(&options.Market.Redistribute, "redistribute", false, "pay each cell's surplus to the tenants of later cells")
	flags.BoolVar(&options.Market.NoReuse, "no-reuse", false, "solve each economy without a tenant from scratch")
}

// addDistributedFlags returns berth.Market, or with --distributed its like.
func addDistributedFlags(cmd *cobra.Command) func(context.Context, *model.Problem, model.Options) (*model.Plan, error) {
	o, flags := local.Options{Log: os.Stderr}, cmd.Flags()
	distributed := flags.Bool("distributed", false, "run a bank, servers and an agent for each tenant as separate processes")
	flags.IntVar(&o.Servers, "servers", 4, "with --distributed, divide the nodes among `N` servers")
	flags.StringVar(&o.Dir, "dir", "", "with --distributed, keep the parties' files and the ledger in this new `folder`")
	return func(ctx context.Context, problem *model.Problem, options model.Options) (_ *model.Plan, err error) {
		if !*distributed {
			if flags.Changed("servers") || flags.Changed("dir") {
				return nil, usagef("--servers and --dir need --distributed")
			}
			return berth.Market(ctx, problem, options)
		}
		if o.Program, err = os.Executable(); err != nil {
			return nil, err
		}
		return local.Clear(ctx, problem, options, o)
	}
}
