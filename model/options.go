package model

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Options steer a solve. The zero value asks for the defaults.
type Options struct {
	// Solver names a solver, or several joined by commas, each of which starts
	// from the plan before it. If empty it is the first of Solvers, or "auto".
	Solver string
	// Solvers adds solvers from outside berth to those that Solver may name. One
	// with the name of a built-in solver replaces it. berth.Market uses none of them.
	Solvers []Solver
	// Estimator, if set, fills in a copy of the problem before it is solved or
	// checked.
	Estimator Estimator

	// Time bounds the solve. If it is 0, Effort does, and a Seed gives the same
	// placement at any number of Threads.
	Time time.Duration
	// Effort is an amount of work: one unit takes about a millisecond of one
	// core. If 0, it is chosen to suit the problem's size.
	Effort int
	Seed   uint64
	// Threads is the number of cores to use; all of them if 0.
	Threads int
	// Gap ends the solve once the plan is proved that close to optimal.
	Gap float64

	// Scale multiplies every rate and load first; 1 if 0.
	Scale float64
	// Headroom is the factor by which a plan must let every rate and load grow. Costs stay
	// those of the stated rates. If 0 it is 1, except that ThroughputGoal asks for none.
	Headroom float64
	// Goal is what a plan is best at; CostGoal if empty.
	Goal Goal

	// Relaxation is what the solver "rounding" rounds; ChangRelaxation if empty.
	Relaxation Relaxation
	// Schedule is how long the solver "anneal" cools; MediumSchedule if empty.
	Schedule Schedule

	// Variant is the form of DPOP; AutoDPOP if empty.
	Variant Variant
	// Encoding is how DPOP sees capacity; the one with the least work if empty.
	Encoding Encoding
	// Memory bounds DPOP's messages, in bytes; 2 GiB if 0.
	Memory int64
	// Work bounds the table cells that DPOP joins; 10^11 if 0.
	Work float64

	// Market is read by berth.Market alone.
	Market MarketOptions

	// From is the placement in force, against which moves are counted.
	From *Plan
	// MaxMoves limits the moves that are not forced; no limit if nil.
	MaxMoves *int
	// MinSaving is the share of the cost that moves must save, where no operator has a
	// MoveCost; DefaultMinSaving if nil. At 0 any saving is taken.
	MinSaving *float64

	// Progress, if set, hears of each better plan or bound, one call at a time.
	Progress func(Progress)
}

// DefaultMinSaving is the share of the cost that is worth moving replicas for.
const DefaultMinSaving = 0.01

// Goal names what a plan is best at.
type Goal string

// The goals.
const (
	CostGoal       Goal = "cost"       // the least cost; then even load
	ThroughputGoal Goal = "throughput" // the greatest headroom, even below 1; then the least cost
	BalanceGoal    Goal = "balance"    // the lowest peak; then the least cost
)

// RequiredHeadroom returns the headroom that a plan needs to be feasible.
func (o *Options) RequiredHeadroom() float64 {
	if o.Headroom == 0 && o.Goal != ThroughputGoal {
		return 1
	}
	return o.Headroom
}

// Relaxation names a problem in which a replica may be split over nodes.
type Relaxation string

// The relaxations.
const (
	ChangRelaxation     Relaxation = "chang"     // a linear program with Chang's rows for traffic
	QuadraticRelaxation Relaxation = "quadratic" // the true objective, by Frank-Wolfe; gives no bound
	TreeRelaxation      Relaxation = "tree"      // the Lagrangian relaxation of capacity
)

// Schedule names an amount of annealing.
type Schedule string

// The schedules, whose work is as 1 : 2 : 10.
const (
	FastSchedule   Schedule = "fast"
	MediumSchedule Schedule = "medium"
	SlowSchedule   Schedule = "slow"
)

// Progress is the state of a solve that is under way.
type Progress struct {
	Elapsed time.Duration
	// Cost is that of the best plan so far; +Inf if there is none.
	Cost float64
	// Bound is the best lower bound so far; -Inf if there is none.
	Bound float64
}

// Solver is a placement method. berth evaluates whatever it returns, and never
// passes on a placement that breaks a limit.
type Solver interface {
	// Name is what Options.Solver and Plan.Solver call it.
	Name() string
	// Solve returns a plan, of which berth reads Placement and Bound, or nil if
	// it found none. start is the best plan of the solvers before it, or nil.
	// It must not change problem, and should return its best when ctx ends.
	// options has no Solver, Solvers or Estimator, so it can be passed to berth.Place.
	Solve(ctx context.Context, problem *Problem, start *Plan, options Options) (*Plan, error)
}

// Estimator fills in costs, demands and rates, apart from any solver.
type Estimator interface {
	// Estimate edits problem in place.
	Estimate(ctx context.Context, problem *Problem) error
}

// maxThreads keeps a typing slip from starting millions of workers.
const maxThreads = 1024

// maxFactor keeps scaled amounts finite.
const maxFactor = 1e9

// Validate returns the first fault in the options as an *InputError.
func (o *Options) Validate() error {
	for _, check := range []struct {
		bad   bool
		cause string
	}{
		{o.Time < 0, "time must not be negative"},
		{o.Effort < 0, "effort must not be negative"},
		{o.Threads < 0 || o.Threads > maxThreads, fmt.Sprintf("threads must be from 1 to %d, or 0 for every core", maxThreads)},
		{!(o.Gap >= 0 && o.Gap <= 1), "gap must be from 0 to 1, as in 0.02 for 2%"},
		{!(o.Scale >= 0 && o.Scale <= maxFactor), "scale must be above 0 and at most 1e9, as in 2 for twice the rates"},
		{!(o.Headroom >= 0 && o.Headroom <= maxFactor), "headroom must be above 0 and at most 1e9, as in 1.5 for half as much again"},
		{!slices.Contains([]Goal{"", CostGoal, ThroughputGoal, BalanceGoal}, o.Goal), fmt.Sprintf("goal must be cost, throughput or balance, not %q", o.Goal)},
		{o.MinSaving != nil && !(*o.MinSaving >= 0 && *o.MinSaving <= 1), "min-saving must be from 0 to 1, as in 0.01 for 1%"},
		{!slices.Contains([]Relaxation{"", ChangRelaxation, QuadraticRelaxation, TreeRelaxation}, o.Relaxation), fmt.Sprintf("relaxation must be chang, quadratic or tree, not %q", o.Relaxation)},
		{!slices.Contains([]Schedule{"", FastSchedule, MediumSchedule, SlowSchedule}, o.Schedule), fmt.Sprintf("schedule must be fast, medium or slow, not %q", o.Schedule)},
		{!slices.Contains([]Variant{"", AutoDPOP, PlainDPOP, HardDPOP, BoundedDPOP, OpenDPOP, ApproximateDPOP}, o.Variant), fmt.Sprintf("variant must be auto, dpop, h-dpop, mb-dpop, o-dpop or a-dpop, not %q", o.Variant)},
		{!slices.Contains([]Encoding{"", CliqueEncoding, HelpersEncoding, CountersEncoding}, o.Encoding), fmt.Sprintf("encoding must be clique, helpers or counters, not %q", o.Encoding)},
		{o.Memory < 0 || !(o.Work >= 0), "memory and work must not be negative"},
		{o.Market.Cells < 0, "cells must not be negative"},
		{o.Market.Redistribute && o.Market.Cells < 2, "redistribute needs 2 or more cells: a surplus may go only to tenants who could not influence it"},
		{o.MaxMoves != nil && *o.MaxMoves < 0, "max-moves must not be negative"},
		{o.MaxMoves != nil && o.From == nil, "max-moves needs a plan to move from"},
	} {
		if check.bad {
			return &InputError{Cause: check.cause}
		}
	}
	return nil
}
