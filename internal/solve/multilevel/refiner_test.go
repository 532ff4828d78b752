package multilevel

import (
	"math"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/testkit"
)

// eachProblem runs a check on random problems, each with a random solution.
func eachProblem(t *testing.T, nodes int, check func(j *job, c *compiler, part []int32)) {
	for seed := range testkit.Count(60) {
		c := compiled(motley(seed, 9, 8, nodes).Instance(t))
		j := &job{crew: newCrew(1), width: 1, seed: uint64(seed)}
		if check(j, c, randomPart(j, c.problem)); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func randomPart(j *job, p problem) []int32 {
	part := make([]int32, p.order())
	for v := range p.order() {
		part[v] = p.firstAllowed(v, j.below(p.bins()))
	}
	return part
}

func wantClose(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-7 {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestScoresAgreeWithTheEvaluator(t *testing.T) {
	eachProblem(t, 6, func(j *job, c *compiler, a []int32) {
		b := randomPart(j, c.problem)
		got := (c.evaluate(a).cost - c.evaluate(b).cost) * c.costUnit
		wantClose(t, "the difference in cost", got, c.in.Evaluate(a).Cost-c.in.Evaluate(b).Cost)
		if fits := c.evaluate(a).excess == 0; fits != c.in.Evaluate(a).Feasible() {
			t.Errorf("fits = %v, but the evaluator disagrees", fits)
		}
	})
}

func TestGainsAgreeWithFullEvaluation(t *testing.T) {
	for _, nodes := range []int{2, 6} {
		eachProblem(t, nodes, func(j *job, c *compiler, part []int32) {
			r := j.newRefiner(c.problem)
			r.attach(c.graph, part, 0)
			for _, v := range slices.Clone(r.boundary()) {
				a, b := part[v], r.foreignBin(v, 0)
				if a == b {
					continue
				}
				r.gather(v)
				gains := map[string]float64{
					"the k-way gain":      r.gainAt(v, r.links[1]),
					"the annealer's gain": r.trafficGain(v, a, b) + r.rent(v, a) - r.rent(v, b),
				}
				if nodes == 2 {
					gains["the two-way gain"] = r.bisector().gain(v)
				}
				before := c.evaluate(part)
				excess := r.excessChange(v, a, -1) + r.excessChange(v, b, 1)
				r.move(v, b)
				after := c.evaluate(part)
				for what, gain := range gains {
					wantClose(t, what, gain, before.cost-after.cost)
				}
				wantClose(t, "the change in excess", excess, after.excess-before.excess)
			}
			fresh := j.newRefiner(c.problem)
			fresh.attach(c.graph, part, 0)
			if !slices.Equal(r.ties, fresh.ties) || !slices.Equal(r.edge, fresh.edge) {
				t.Error("the running sums differ from fresh ones")
			}
		})
	}
}

func TestLocalSearchGainsWhatItClaims(t *testing.T) {
	eachProblem(t, 6, func(j *job, c *compiler, part []int32) {
		r, before := j.newRefiner(c.problem), c.evaluate(part)
		r.attach(c.graph, part, 0)
		gain := r.localSearches(r.candidates(), 1<<20)
		after := c.evaluate(part)
		wantClose(t, "the gain", gain, before.cost-after.cost)
		if gain <= 0 || after.excess > before.excess+tolerance {
			t.Errorf("a random solution went from %v to %v", before.score, after.score)
		}
	})
}

func TestCoarseningKeepsScores(t *testing.T) {
	eachProblem(t, 6, func(j *job, c *compiler, _ []int32) {
		levels := j.coarsen(c.problem, 10, j.anyStyle(), nil)
		if len(levels) < 3 {
			t.Errorf("only %d levels", len(levels))
		}
		coarsest := problem{levels[len(levels)-1].graph, c.target}
		want := coarsest.evaluate(randomPart(j, coarsest))
		part := want.part
		for _, l := range slices.Backward(levels[1:]) {
			part = l.project(part)
		}
		wantClose(t, "the cost", c.evaluate(part).cost, want.cost)
		wantClose(t, "the excess", c.evaluate(part).excess, want.excess)
		for v := range c.order() {
			if !c.allows(v, part[v]) {
				t.Errorf("vertex %d left its domain", v)
			}
		}
	})
}

func TestRegionsKeepDifferencesInCost(t *testing.T) {
	eachProblem(t, 6, func(j *job, c *compiler, part []int32) {
		r, l := j.newRefiner(c.problem), c.newLayout(part)
		r.attach(c.graph, part, 0)
		pieces := r.regions(3)
		l.number(pieces)
		for _, piece := range pieces {
			sub := j.extract(l, piece, !c.flat())
			other, changed := randomPart(j, sub), slices.Clone(part)
			for i, v := range piece.vertices {
				changed[v] = piece.zones[other[i]].id
			}
			got := sub.evaluate(other).cost - sub.evaluate(l.current(piece)).cost
			wantClose(t, "the difference in cost", got, c.evaluate(changed).cost-c.evaluate(part).cost)
		}
	})
}

func TestSearchesDoNotAllocate(t *testing.T) {
	p := compiled(instanceOf(t, mesh(30, 30, 6, 160))).problem
	j := &job{crew: newCrew(1), width: 1}
	r := j.newRefiner(p)
	r.attach(p.graph, randomPart(j, p), 0)
	a := annealer{refiner: r, toll: make([]float64, 6), over: make([]bool, 6), floor: make([]float64, 6)}
	r.localSearches(r.candidates(), 1<<20)
	if n := testing.AllocsPerRun(10, func() { a.sweep(1); r.localSearches(r.candidates(), 1<<20) }); n > 0 {
		t.Errorf("%v allocations a run", n)
	}
}

func TestRecuttingGainsWhatItClaims(t *testing.T) {
	total := 0.0
	for _, nodes := range []int{2, 5} {
		eachProblem(t, nodes, func(j *job, c *compiler, part []int32) {
			r, before := j.newRefiner(c.problem), c.evaluate(part)
			r.attach(c.graph, part, 0)
			gain := r.recutAll(1 << 30)
			after := c.evaluate(part)
			wantClose(t, "the gain", gain, before.cost-after.cost)
			if total += gain; gain < 0 || after.excess > before.excess+tolerance {
				t.Errorf("a random solution went from %v to %v", before.score, after.score)
			}
		})
	}
	if total == 0 {
		t.Error("no border was ever recut")
	}
}

func TestRecuttingStraightensABorder(t *testing.T) {
	p := compiled(instanceOf(t, mesh(40, 12, 2, 240))).problem
	part := make([]int32, p.order())
	for v := range part {
		if v%40 >= 17+v/240*6 { // a step that no single move improves
			part[v] = 1
		}
	}
	r := (&job{crew: newCrew(1)}).newRefiner(p)
	r.attach(p.graph, part, 0)
	r.recutAll(1 << 30)
	if got := p.evaluate(part).score; got != (score{cost: 12}) {
		t.Errorf("score %v, want a straight cut of 12 that fits", got)
	}
}
