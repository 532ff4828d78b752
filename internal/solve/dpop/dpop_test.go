package dpop_test

import (
	"errors"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/dcop/formats"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/dpop"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// rounding allows for terms that were rounded to a millionth.
const rounding = 1e-4

func TestVariantsMatchBruteForce(t *testing.T) {
	cases, refused := testkit.Count(150), 0
	for seed := range cases {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, want := testkit.BruteForce(in)
		for _, o := range []model.Options{
			{}, {Variant: model.HardDPOP}, {Variant: model.PlainDPOP}, {Variant: model.OpenDPOP},
			{Variant: model.BoundedDPOP, Memory: 4000}, {Variant: model.ApproximateDPOP, Memory: 500},
		} {
			o.Work = 1e8
			ctx, run := solve.Start(t.Context(), in, o)
			err := dpop.Solve(ctx, run)
			run.Stop()
			if errors.As(err, new(*dcop.TooLargeError)) {
				refused++
				continue
			}
			plan := run.Plan()
			right := plan.Status == model.Infeasible && best == nil || plan.Status == model.Optimal && math.Abs(plan.Cost-want) < rounding
			if o.Variant == model.ApproximateDPOP && !right {
				right = plan.Bound != nil && *plan.Bound < want+rounding
			}
			if err != nil || !right || plan.Stats == nil {
				t.Fatalf("%q: %s at %v, want %v; error %v\n%v", o.Variant, plan.Status, plan.Cost, want, err, c)
			}
		}
	}
	if refused > cases/10 {
		t.Errorf("%d runs on %d tiny problems were refused", refused, cases)
	}
}

func TestToulbar2FindsTheSameOptimum(t *testing.T) {
	program, path := testenv.Program(t, "toulbar2"), filepath.Join(t.TempDir(), "p.wcsp")
	for seed := range testkit.Count(40) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, want := testkit.BruteForce(in)
		frame, err := factor.Encode(t.Context(), in, factor.Options{Scale: factor.Millionths})
		if err != nil {
			t.Fatal(err)
		}
		file, err := formats.NewWCSP(frame.Problem)
		if err != nil || format.WriteFile(path, file.Write) != nil {
			t.Fatalf("seed %d was not written: %v", seed, err)
		}
		out, err := exec.CommandContext(t.Context(), program, path).CombinedOutput()
		match := regexp.MustCompile(`Optimum: (\d+)|No solution`).FindSubmatch(out)
		if err != nil || match == nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, out)
		}
		units, err := strconv.ParseInt(string(match[1]), 10, 64)
		if got := frame.Scale.Amount(dcop.Cost(units) + file.Offset); (err != nil) != (best == nil) || best != nil && math.Abs(got-want) > rounding {
			t.Fatalf("toulbar2 gives %s, or %v; want %v\n%v", match[0], got, want, c)
		}
	}
}

func TestBoundsHoldAtAnyScale(t *testing.T) {
	cases, proved := testkit.Count(200), 0
	for seed := range cases {
		c := testkit.Awkward(seed)
		in := c.Instance(t)
		best, want := testkit.BruteForce(in)
		ctx, run := solve.Start(t.Context(), in, model.Options{})
		err := dpop.Solve(ctx, run)
		if run.Stop(); err != nil || best != nil && run.Bound() > want+1e-9*math.Abs(want) {
			t.Fatalf("seed %d: the bound is %v and the optimum %v; error %v\n%v", seed, run.Bound(), want, err, c)
		}
		if run.Settled() {
			proved++
		}
	}
	if proved < cases*9/10 {
		t.Errorf("only %d of %d were proved", proved, cases)
	}
}

func TestTheHighestValueWinsAtAnyScale(t *testing.T) {
	for _, unit := range []model.Quantity{1e-30, 1e-7, 1, 1e13} {
		p := &model.Problem{Nodes: []model.Node{{Name: "gpu", Capacity: map[string]model.Quantity{model.OperatorsResource: 1}}}}
		for i, value := range []model.Quantity{0.6, 1.4, 0.9} {
			p.Queries = append(p.Queries, model.Query{Name: strconv.Itoa(i), Value: new(value * unit), Operators: []model.Operator{{Name: "o"}}})
		}
		ctx, run := solve.Start(t.Context(), testkit.Case{Problem: p}.Instance(t), model.Options{})
		err := dpop.Solve(ctx, run)
		if plan := run.Plan(); err != nil || plan.Status != model.Optimal || plan.Placement["1/o"] != "gpu" {
			t.Errorf("in units of %v: %+v, %v", unit, plan, err)
		}
		run.Stop()
	}
}
