package explain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/cause"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/model"
)

const (
	// conflictTime bounds the search for a conflict if the options do not, and one
	// trial takes at most a trialShare of that.
	conflictTime = time.Minute
	trialShare   = 10
	// briefConflict is the most requirements that need no summary.
	briefConflict = 10
	// A conflict that is proved to have more than longConflict members is too long to read, and
	// each costs a solve. It is made minimal only if the options give a time.
	longConflict = 32
)

// Conflict is a set of requirements that are proved not to hold together.
type Conflict struct {
	Requirements []Requirement `json:"requirements"`
	// Minimal says that giving up any one of them is proved to leave a plan. It is
	// false if the search stopped first.
	Minimal bool `json:"minimal"`
}

// findConflict returns nil if it cannot prove the instance infeasible.
//
// It is a deletion filter (Chinneck and Dravnieks, 1991). It deletes ever smaller runs of requirements for as long as the rest stay
// infeasible. Giving up a restriction can make a spread harder, so the last pass
// over single requirements is repeated until it deletes nothing.
func findConflict(ctx context.Context, in *instance.Instance, options model.Options) (*Conflict, error) {
	limit := cmp.Or(options.Time, conflictTime)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	tables := state.NewTables(in)
	try := func(kept []Requirement, limit time.Duration) (model.Status, error) {
		problem, options := relax(tables, options, kept)
		options.Time = limit
		return decide(ctx, problem, options)
	}
	c := &Conflict{Requirements: requirements(in)}
	if status, err := try(c.Requirements, limit); status != model.Infeasible {
		return nil, err
	}
	for run, settled := len(c.Requirements), false; !settled && ctx.Err() == nil; {
		run = (run + 1) / 2
		pass, err := c.deleteRuns(ctx, run, func(kept []Requirement) (model.Status, error) { return try(kept, limit/trialShare) })
		if err != nil {
			return nil, err
		}
		settled = run <= 1 && pass.deleted == 0
		c.Minimal = settled && pass.undecided == 0 && ctx.Err() == nil
		if options.Time == 0 && pass.needed > longConflict {
			break
		}
	}
	for i := range c.Requirements {
		c.Requirements[i].word(in)
	}
	return c, nil
}

// passResult counts the runs of one pass, by what came of leaving each out.
type passResult struct{ deleted, needed, undecided int }

// deleteRuns goes through the requirements in runs of some length, and deletes each run
// without which the rest are still infeasible.
func (c *Conflict) deleteRuns(ctx context.Context, run int, try func([]Requirement) (model.Status, error)) (pass passResult, err error) {
	for first := 0; first < len(c.Requirements) && ctx.Err() == nil; {
		rest := slices.Concat(c.Requirements[:first], c.Requirements[min(first+run, len(c.Requirements)):])
		switch status, err := try(rest); {
		case err != nil:
			return pass, err
		case status == model.Infeasible:
			c.Requirements = rest
			pass.deleted++
		case status.Usable():
			first += run
			pass.needed++
		default:
			first += run
			pass.undecided++
		}
	}
	return pass, nil
}

// decide finds any plan for a problem with no negative cost, or proves that there
// is none, within options.Time.
func decide(ctx context.Context, problem *model.Problem, options model.Options) (model.Status, error) {
	// Against a bound of 0, every plan is within a gap of 1.
	options.Gap = 1
	if len(problem.Survive) > 0 || lower.Elastic(problem) {
		plan, err := outer.Place(ctx, problem, options)
		if err != nil {
			return model.Unknown, err
		}
		return plan.Status, nil
	}
	lowered, err := lowerProblem(problem, options)
	if err != nil {
		return model.Unknown, err
	}
	in := lowered.Instance
	if len(cause.Find(in)) > 0 {
		return model.Infeasible, nil
	}
	ctx, run := solve.Start(ctx, in, model.Options{Time: options.Time, Threads: options.Threads, Seed: options.Seed, Gap: options.Gap})
	defer run.Stop()
	run.Raise(0)
	quick := *run
	quick.Deadline, quick.Options.Effort = time.Time{}, max(2, min(in.Replicas()/2, run.Options.Effort))
	if err := search.Solve(ctx, &quick); err != nil {
		return model.Unknown, err
	}
	if !run.Settled() {
		if err := exact.Solve(ctx, run); err != nil {
			return model.Unknown, err
		}
	}
	return run.Plan().Status, nil
}
