package market

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	program "github.com/berth-placement/berth/internal/lp/highs"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/highs"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/model"
)

// errTooWide says that no method has cleared a market within its limits.
var errTooWide = errors.New("the market is too wide for every exact method")

const (
	// DPOP goes first if one economy's joins have at most easyWork cells, plus easyWorkEach for each
	// replica: a fraction of a second, or time in proportion to the market.
	easyWork, easyWorkEach = 2e7, 1e5
	// farWork is the cells of dense joins from which another variant of DPOP seldom fits the default limits.
	farWork = 10 * dcop.DefaultWork
	// proofEffort is the work, of about a millisecond a unit, that the default lets each central
	// method spend on the main economy.
	proofEffort = 2000
	// maxProgram is the most pairs of a replica and a node for which the default tries HiGHS.
	maxProgram = 20_000
)

// clearByVCG clears a cell by the solver that the options name, or else by the first method that suits.
// Every method gives the same gains, so a bid wins nothing by causing a change of method.
func clearByVCG(ctx context.Context, cell *Cell, options model.Options) (*Outcome, error) {
	steered := options.Variant != "" || options.Encoding != "" || options.Memory != 0 || options.Work != 0
	options.Variant, options.Memory = cmp.Or(options.Variant, model.AutoDPOP), cmp.Or(options.Memory, dcop.DefaultMemory)
	switch {
	case options.Solver == "exact":
		return central{cell, options, []prover{{"exact", unlimited(exact.Solve)}}}.clear(ctx)
	case options.Solver == "highs":
		if err := (instance.Support{Exact: highs.Support.Exact}).Refuse("solver highs", cell.Priced); err != nil {
			return nil, err
		}
		return central{cell, options, []prover{{"highs", unlimited(highs.Solve)}}}.clear(ctx)
	case options.Solver == "dpop" || steered:
		return clearByDPOP(ctx, cell, options)
	}
	if isCrowded(cell.Priced) {
		return nil, errTooWide
	}
	// DPOP's encoding leaves out terms, and so proves nothing of a market that has them.
	byDPOP := factor.Support.Models(cell.Priced)
	easy := options
	easy.Work = easyWork + easyWorkEach*float64(cell.Priced.Replicas())
	if byDPOP {
		outcome, err := runAgents(ctx, cell, easy)
		if !unsuited(err) {
			return outcome, err
		}
		if large, ok := errors.AsType[*dcop.TooLargeError](err); ok && large.Work > farWork {
			byDPOP = false
		}
	}
	provers := []prover{{"exact", branchAndBound}}
	if _, missing := program.Find(); missing == nil && highs.Support.Models(cell.Priced) {
		provers = append(provers, prover{"highs", timedHiGHS})
	}
	outcome, err := central{cell, options, provers}.clear(ctx)
	if !unsuited(err) || !byDPOP {
		return outcome, err
	}
	if outcome, err = clearByDPOP(ctx, cell, options); tooLarge(err) {
		return nil, errTooWide
	}
	return outcome, err
}

// isCrowded reports whether a market is large, and its replicas may each use many nodes that have a limit.
// No exact method clears such a market, and each would take minutes and gigabytes to find that out.
func isCrowded(in *instance.Instance) bool {
	const largePairs, manyNodes = 200_000, 32
	limited := slices.ContainsFunc(in.Capacity, func(capacity float64) bool { return !math.IsInf(capacity, 1) })
	return pairs(in) > max(largePairs, manyNodes*in.Replicas()) && (limited || in.Features().Has(instance.FixedCosts))
}

func tooLarge(err error) bool {
	_, large := errors.AsType[*dcop.TooLargeError](err)
	return large
}

// unsuited reports whether another method might succeed where one has failed.
func unsuited(err error) bool {
	return tooLarge(err) || errors.Is(err, errTooWide) || errors.Is(err, factor.ErrOverflow)
}

// clearByDPOP runs the agents if they have the variant and fit, and otherwise DPOP centrally.
func clearByDPOP(ctx context.Context, cell *Cell, options model.Options) (*Outcome, error) {
	if options.Variant != model.BoundedDPOP && options.Variant != model.OpenDPOP {
		outcome, err := runAgents(ctx, cell, options)
		large, _ := errors.AsType[*dcop.TooLargeError](err)
		if !unsuited(err) || large != nil && (options.Variant != model.AutoDPOP || large.Memory >= factor.Hopeless) {
			return outcome, err
		}
	}
	return central{cell, options, nil}.clear(ctx)
}

// runAgents clears a cell with an agent for each tenant and node, at the finest scale that holds its amounts.
func runAgents(ctx context.Context, cell *Cell, options model.Options) (*Outcome, error) {
	// The values come to valueUnits at first, which leaves room for costs far greater.
	const valueUnits, coarser = 1e12, 1000
	announcement := Announce(cell, options)
	announcement.Scale = factor.Millionths
	if total := cell.Priced.TotalValue; total > 0 {
		announcement.Scale = max(factor.Millionths, factor.ScaleFor(total, valueUnits))
	}
	for {
		outcome, err := runAgentsAt(ctx, cell, announcement, options.Threads)
		if !errors.Is(err, factor.ErrOverflow) || announcement.Scale == factor.Millionths {
			return outcome, err
		}
		announcement.Scale = max(announcement.Scale/coarser, factor.Millionths)
	}
}

// Announce returns a cell's announcement, without the declarations.
func Announce(cell *Cell, options model.Options) mdpop.Announcement {
	cluster := *cell.Instance.Problem
	cluster.Queries = nil
	return mdpop.Announcement{
		Cluster: &cluster, Supply: cell.Supply, Encoding: options.Encoding, Sparse: options.Variant == model.HardDPOP,
		NoReuse: options.Market.NoReuse, Memory: options.Memory, Work: options.Work,
	}
}

func runAgentsAt(ctx context.Context, cell *Cell, announcement mdpop.Announcement, threads int) (*Outcome, error) {
	bids, err := mdpop.Bids(ctx, cell.Priced, factor.Options{Memory: announcement.Memory, Scale: announcement.Scale})
	if err != nil {
		return nil, err
	}
	for _, bid := range bids {
		announcement.Declarations = append(announcement.Declarations, bid.Declaration)
	}
	layout, err := mdpop.NewLayout(ctx, announcement)
	if err != nil {
		return nil, err
	}
	found, work, err := mdpop.Run(ctx, layout, bids, threads)
	if err != nil {
		return nil, err
	}
	return cell.FromAgents(layout, found, work)
}

// prover is a central method. It works on a run until that is settled, or gives up after about some effort.
type prover struct {
	name  string
	prove func(ctx context.Context, run *solve.Run, effort int) error
}

func unlimited(method solve.Method) func(context.Context, *solve.Run, int) error {
	return func(ctx context.Context, run *solve.Run, _ int) error { return method(ctx, run) }
}

// branchAndBound is the solver exact within an effort. An easy economy is proved before any search.
func branchAndBound(ctx context.Context, run *solve.Run, effort int) error {
	const trialShare, searchShare = 100, 10
	if !bound.Affordable(run.Instance, effort) {
		return nil
	}
	presolve, err := bound.NewPresolve(ctx, run.Instance)
	if err != nil {
		return nil //nolint:nilerr // an expression too large to bound leaves the run unsettled
	}
	run.Raise(presolve.Floor)
	finish := func(ctx context.Context, run *solve.Run) error { return exact.Branch(ctx, run, presolve) }
	for _, step := range []struct {
		method solve.Method
		effort int
	}{{finish, effort / trialShare}, {search.Solve, effort / searchShare}, {finish, effort}} {
		part := *run
		part.Options.Effort = max(step.effort, 1)
		if err := step.method(ctx, &part); err != nil || run.Settled() {
			return err
		}
	}
	return nil
}

// timedHiGHS is the solver highs for a millisecond a unit of effort.
func timedHiGHS(ctx context.Context, run *solve.Run, effort int) error {
	if in := run.Instance; pairs(in) > maxProgram {
		return nil
	}
	part := *run
	part.Deadline = time.Now().Add(time.Duration(effort) * time.Millisecond)
	ctx, cancel := context.WithDeadline(ctx, part.Deadline)
	defer cancel()
	return highs.Solve(ctx, &part)
}

// pairs counts the nodes that each replica may use.
func pairs(in *instance.Instance) (count int) {
	for i := range in.Operators {
		count += in.Operators[i].Replicas.Len() * len(in.Operators[i].Domain.Nodes)
	}
	return count
}
