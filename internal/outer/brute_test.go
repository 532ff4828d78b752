package outer_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func features(names ...string) []testkit.Feature {
	return slices.DeleteFunc(slices.Clone(testkit.Features), func(f testkit.Feature) bool { return !slices.Contains(names, f.Name) })
}

// tinyCase returns a problem with any features, and with max_parallelism and survive if asked.
func tinyCase(seed int, elastic, survive bool) testkit.Case {
	random := rand.New(rand.NewPCG(uint64(seed), 15))
	c := testkit.Mixed(seed)
	if elastic || survive || seed%2 == 0 {
		c = testkit.Extended(seed, testkit.Shape{Nodes: 4, Queries: 2, Replicas: 4, Parallelism: 2})
	}
	c = c.With(seed+1, features("load")...)
	for _, node := range c.Problem.Nodes {
		for resource := range node.Capacity {
			if survive {
				node.Capacity[resource] *= 2
			}
		}
	}
	if survive {
		c.Problem.Survive = [][]model.Survival{{{}}, {{By: "zone"}}, {{By: "site"}}, {{By: "os"}, {}}}[random.IntN(4)]
		if c.Problem.Validate() != nil { // one loss would take every node
			c.Problem.Survive = []model.Survival{{}}
		}
	}
	extra := 2
	for _, q := range c.Problem.Queries {
		for i, s := range q.Streams {
			if survive && (s.Partitioning == model.Rescale || s.Partitioning == model.Local) {
				q.Streams[i].Partitioning = model.Shuffle
			}
		}
		for _, group := range lower.ForwardGroups(&q) {
			more := 1 + random.IntN(2)
			if !elastic || more*len(group) > extra || slices.ContainsFunc(group, func(i int) bool {
				return q.Operators[i].Weights != nil || slices.ContainsFunc(q.Rules, func(rule model.Rule) bool { return slices.Contains(rule.Over, q.Operators[i].Name) })
			}) {
				continue
			}
			for _, i := range group {
				op := &q.Operators[i]
				op.MaxParallelism, extra = op.Replicas()+more, extra-more
				op.Load = map[string]model.Quantity{"cpu": model.Quantity(1+random.IntN(16)) / 4}
			}
		}
	}
	for i := range c.Problem.Queries {
		q := &c.Problem.Queries[i]
		q.Streams = slices.DeleteFunc(q.Streams, func(s model.Stream) bool { return survive && s.From == s.To })
	}
	return c
}

// point is a feasible placement.
type point struct {
	fixed                testkit.Case // at its parallelism
	in                   *instance.Instance
	assignment           instance.Assignment
	cost, headroom, peak float64
	// runs has a bit for each operator that runs.
	runs uint64
	// rents holds the least rent of standby nodes, by the headroom of the failovers.
	rents map[float64]float64
}

func choices(p *model.Problem) []map[string]int {
	all := []map[string]int{{}}
	for _, q := range p.Queries {
		for _, op := range q.Operators {
			var next []map[string]int
			for width := op.Replicas(); width <= op.MaxParallelism; width++ {
				for _, choice := range all {
					choice = maps.Clone(choice)
					choice[q.Name+"/"+op.Name] = width
					next = append(next, choice)
				}
			}
			if next != nil {
				all = next
			}
		}
	}
	return slices.DeleteFunc(all, func(choice map[string]int) bool {
		return lower.CheckParallelism(p, &model.Plan{Parallelism: choice}) != nil
	})
}

// allPoints lists the placements that keep every limit that does not grow.
func allPoints(t *testing.T, c testkit.Case) (points []*point) {
	t.Helper()
	for _, choice := range choices(c.Problem) {
		fixed := c
		fixed.Problem = lower.Parallelism(c.Problem, choice)
		in := fixed.Instance(t)
		in.MinHeadroom = 0
		for a := range testkit.Assignments(in) {
			if e := in.Evaluate(a); e.Feasible() {
				peak, _ := in.Peak(e)
				points = append(points, &point{fixed, in, slices.Clone(a), e.Cost, in.Headroom(a, e).Factor, peak, runs(in, a), map[float64]float64{}})
			}
		}
	}
	return points
}

func runs(in *instance.Instance, a instance.Assignment) (set uint64) {
	for op := range in.Operators {
		if a.Runs(in.Operators[op].Replicas) {
			set |= 1 << op
		}
	}
	return set
}

// failovers calls visit with the nodes that each failover of a loss uses.
func failovers(c testkit.Case, in *instance.Instance, placement map[string]string, lost []string, factor float64, visit func(uses uint64)) {
	displaced := slices.DeleteFunc(slices.Sorted(maps.Keys(placement)), func(replica string) bool { return !slices.Contains(lost, placement[replica]) })
	moves := map[string]string{}
	var extend func(rest []string, uses uint64)
	extend = func(rest []string, uses uint64) {
		if len(rest) == 0 {
			if testkit.NaiveFailover(c, placement, lost, moves, factor) {
				visit(uses)
			}
			return
		}
		for i, node := range in.Nodes {
			if !slices.Contains(lost, node.Name) {
				moves[rest[0]] = node.Name
				extend(rest[1:], uses|1<<i)
			}
		}
		delete(moves, rest[0])
		extend(rest[1:], uses)
	}
	extend(displaced, 0)
}

// rent returns the least rent of the standby nodes with which a point survives; +Inf if it cannot.
func (p *point) rent(factor float64) float64 {
	if rent, known := p.rents[factor]; known || len(p.fixed.Problem.Survive) == 0 {
		return rent
	}
	placement, sets := p.in.Plan(p.assignment).Placement, map[uint64]bool{0: true}
	for _, lost := range testkit.NaiveLosses(p.fixed.Problem) {
		next := map[uint64]bool{}
		if len(sets) > 0 {
			failovers(p.fixed, p.in, placement, lost, factor, func(uses uint64) {
				for set := range sets {
					next[set|uses] = true
				}
			})
		}
		sets = next
	}
	least := math.Inf(1)
	for set := range sets {
		rent := 0.0
		for node := range p.in.Nodes {
			if set>>node&1 != 0 && !slices.Contains(p.assignment, int32(node)) {
				rent += p.in.Nodes[node].FixedCost
			}
		}
		least = min(least, rent)
	}
	p.rents[factor] = least
	return least
}

// cheapest returns the least cost of the points that pass a test, and those that have it.
func cheapest(points []*point, failover float64, test func(*point) bool) (cost float64, best []*point) {
	cost = math.Inf(1)
	for _, p := range slices.SortedFunc(slices.Values(points), func(a, b *point) int { return cmp.Compare(a.cost, b.cost) }) {
		if p.cost > cost+1e-9 || !test(p) {
			continue
		}
		switch total := p.cost + p.rent(failover); {
		case total < cost-1e-9:
			cost, best = total, []*point{p}
		case total <= cost+1e-9 && best != nil:
			best = append(best, p)
		}
	}
	return cost, best
}

func atLeast(value, bound float64) bool { return value >= bound*(1-1e-8) }

// verdict is what is wrong with a plan, if anything. A miss is a plan that is sound but not the best.
type verdict struct{ fault, miss string }

// agreesWithTwins returns what the naive twins and Check hold against a usable plan.
func agreesWithTwins(c testkit.Case, options model.Options, plan *model.Plan, failover float64) string {
	fixed := c
	fixed.Problem, fixed.Headroom = lower.Parallelism(c.Problem, plan.Parallelism), max(options.RequiredHeadroom(), 1e-300)
	if c.From != nil { // the first replica keeps its old node when its name gains or loses "#0"
		fixed.From = &model.Plan{Placement: maps.Clone(c.From.Placement)}
		for name, node := range c.From.Placement {
			fixed.From.Placement[strings.TrimSuffix(name, "#0")], fixed.From.Placement[name+"#0"] = node, node
		}
	}
	breakdown, _ := testkit.Naive(fixed, plan.Placement)
	headroom := testkit.NaiveHeadroom(fixed, plan.Placement)
	paid := slices.Concat(slices.Collect(maps.Values(plan.Placement)), plan.Standby)
	expanded, _ := lower.Expand(c.Problem, 1)
	for _, node := range expanded.Nodes {
		if slices.Contains(plan.Standby, node.Name) {
			breakdown.Fixed += float64(node.FixedCost)
		}
	}
	switch {
	case !testkit.Close(breakdown.Total(), plan.Cost):
		return fmt.Sprint("the twin's cost is ", breakdown.Total())
	case plan.Headroom == nil != math.IsInf(headroom, 1), plan.Headroom != nil && math.Abs(*plan.Headroom-headroom) > 1e-6*(1+headroom):
		return fmt.Sprint("the twin's headroom is ", headroom)
	case plan.Peak != nil && !testkit.Close(*plan.Peak, testkit.NaivePeak(fixed, plan.Placement)):
		return "the twin has another peak"
	}
	for name, lost := range testkit.NaiveLosses(c.Problem) {
		unpaid := slices.ContainsFunc(slices.Collect(maps.Values(plan.Failover[name])), func(node string) bool { return !slices.Contains(paid, node) })
		if unpaid || !testkit.NaiveFailover(fixed, plan.Placement, lost, plan.Failover[name], failover) {
			return "the twin rejects the failover of " + name
		}
	}
	checked, err := outer.Check(c.Problem, plan, options)
	if err != nil || checked.Status != model.Feasible || !testkit.Close(checked.Cost, plan.Cost) || !testkit.Close(checked.Welfare, plan.Welfare) {
		return fmt.Sprintf("Check gives %+v, %v", checked, err)
	}
	return ""
}

func judge(t *testing.T, c testkit.Case, points []*point, goal model.Goal) verdict {
	t.Helper()
	options := c.Options()
	options.Goal, options.Threads = goal, 1
	plan, err := outer.Place(t.Context(), c.Problem, options)
	if err != nil {
		return verdict{fault: err.Error()}
	}
	stated := cmp.Or(c.Headroom, 1)
	required, failover := options.RequiredHeadroom(), stated
	optimum, best := cheapest(points, failover, func(p *point) bool { return atLeast(p.headroom, stated) })
	overloaded := best == nil && required == 0
	if overloaded {
		failover = 0
		optimum, best = cheapest(points, 0, func(*point) bool { return true })
	}
	switch {
	case strings.Contains(strings.Join(plan.Notes, ""), solve.InternalError):
		return verdict{fault: plan.Notes[0]}
	case best == nil && plan.Status.Usable(), best != nil && plan.Status == model.Infeasible:
		return verdict{fault: fmt.Sprint(plan.Status, ", with an optimum of ", optimum)}
	case plan.Status == model.Unknown:
		return verdict{miss: fmt.Sprint("unknown, with an optimum of ", optimum)}
	case best == nil:
		return verdict{}
	}
	if fault := agreesWithTwins(c, options, plan, failover); fault != "" {
		return verdict{fault: fault}
	}
	in, a, err := instance.ForPlan(c.Problem, plan, options)
	if err != nil {
		t.Fatal(err)
	}
	if goal == model.CostGoal {
		v := judgeCost(plan, optimum)
		if v == (verdict{}) && c.From == nil && slices.ContainsFunc(best, func(p *point) bool { return p.in.Replicas() < in.Replicas() }) {
			v.miss = "less parallelism costs the same"
		}
		return v
	}
	if overloaded && len(c.Problem.Survive) > 0 {
		return verdict{} // the headroom of the failovers is berth's to choose
	}
	// Of several cheapest plans, any may be the one whose operators must run.
	v := verdict{fault: "it stops something that each cheapest plan runs"}
	tried := map[uint64]bool{}
	for _, p := range best {
		if runs(in, a)&p.runs == p.runs && !tried[p.runs] && v != (verdict{}) {
			tried[p.runs] = true
			allowed := slices.DeleteFunc(slices.Clone(points), func(other *point) bool { return other.runs&p.runs != p.runs || !atLeast(other.headroom, required) })
			if next := judgeGoal(plan, goal, allowed, failover); v.fault != "" || next.fault == "" {
				v = next
			}
		}
	}
	return v
}

func judgeCost(plan *model.Plan, optimum float64) verdict {
	switch {
	case plan.Bound != nil && *plan.Bound > optimum && !testkit.Close(*plan.Bound, optimum):
		return verdict{fault: fmt.Sprintf("a bound of %v, for an optimum of %v", *plan.Bound, optimum)}
	case !testkit.Close(plan.Cost, optimum):
		return verdict{miss: fmt.Sprintf("a cost of %v, for an optimum of %v", plan.Cost, optimum)}
	}
	return verdict{}
}

func judgeGoal(plan *model.Plan, goal model.Goal, points []*point, failover float64) verdict {
	score, own, bound := func(p *point) float64 { return p.headroom }, math.Inf(1), math.Inf(1)
	if goal == model.BalanceGoal {
		score = func(p *point) float64 { return 1 / p.peak }
		if plan.Peak != nil {
			own, bound = 1 / *plan.Peak, 1 / *plan.GoalBound
		}
	} else if plan.Headroom != nil {
		own = *plan.Headroom
		if plan.GoalBound != nil {
			bound = *plan.GoalBound
		}
	}
	slices.SortFunc(points, func(a, b *point) int { return cmp.Compare(score(b), score(a)) })
	top := score(points[slices.IndexFunc(points, func(p *point) bool { return !math.IsInf(p.rent(failover), 1) })])
	optimum, _ := cheapest(points, failover, func(p *point) bool { return atLeast(score(p), own) })
	v := judgeCost(plan, optimum)
	switch {
	case !atLeast(bound, top), plan.Status == model.Optimal && !atLeast(own, top):
		v.fault = fmt.Sprintf("%s, with a score of at most %v, but the best is %v", plan.Status, bound, top)
	case !atLeast(own, top):
		v.miss = fmt.Sprintf("a score of %v, but the best is %v", own, top)
	}
	return v
}

func TestPlansAgreeWithBruteForce(t *testing.T) {
	t.Parallel()
	solves, misses := 0, 0
	for seed := range testkit.Count(120) {
		c := tinyCase(seed, seed%3 == 1 || seed%12 == 2, seed%3 == 2)
		points := allPoints(t, c)
		for _, goal := range []model.Goal{model.CostGoal, model.ThroughputGoal, model.BalanceGoal} {
			solves++
			switch v := judge(t, c, points, goal); {
			case v.fault != "":
				t.Errorf("seed %d, goal %s: %s\n%v", seed, goal, v.fault, c)
			case v.miss != "":
				misses++
				t.Logf("seed %d, goal %s: %s", seed, goal, v.miss)
			}
		}
	}
	if t.Logf("%d of %d solves missed the optimum", misses, solves); 100*misses > solves {
		t.Error("that is over 1%")
	}
}

func TestCheckFindsAFailoverIfThereIsOne(t *testing.T) {
	t.Parallel()
	verdicts := map[bool]int{}
	for seed := range testkit.Count(150) {
		c := tinyCase(seed, false, true)
		factor := cmp.Or(c.Headroom, 1)
		points := slices.DeleteFunc(allPoints(t, c), func(p *point) bool { return !atLeast(p.headroom, factor) })
		if len(points) == 0 {
			continue
		}
		p := points[seed*7919%len(points)]
		plan := &model.Plan{Placement: p.in.Plan(p.assignment).Placement}
		for _, node := range p.in.Nodes[:seed%2*len(p.in.Nodes)] {
			plan.Standby = append(plan.Standby, node.Name)
		}
		rent := p.rent(factor)
		survives := rent == 0 || plan.Standby != nil && !math.IsInf(rent, 1)
		checked, err := outer.Check(c.Problem, plan, c.Options())
		if err != nil || checked.Status.Usable() != survives {
			t.Fatalf("seed %d: survives is %v, but got %+v, %v\n%v", seed, survives, checked, err, c)
		}
		verdicts[survives]++
	}
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Errorf("the verdicts are one-sided: %v", verdicts)
	}
}

func TestFrontierAgreesWithBruteForce(t *testing.T) {
	t.Parallel()
	traced, misses := 0, 0
	for seed := range testkit.Count(30) {
		c := tinyCase(seed, seed%3 == 1, seed%6 == 2)
		for i := range c.Problem.Queries {
			c.Problem.Queries[i].Value = nil
		}
		c.Problem = lower.Require(c.Problem, func(int, int) bool { return true })
		if c.Problem.Validate() != nil { // a table has a row for a dropped operator
			continue
		}
		frontier, err := outer.Frontier(t.Context(), c.Problem, c.Options())
		if err != nil && strings.Contains(err.Error(), "nothing that grows") {
			continue
		} else if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		points := allPoints(t, c)
		at := func(headroom float64) float64 {
			cost, _ := cheapest(points, headroom, func(p *point) bool { return atLeast(p.headroom, headroom) })
			return cost
		}
		missed := len(frontier.Points) == 0 && !math.IsInf(at(c.Headroom), 1)
		for i, point := range frontier.Points {
			optimum := at(point.Headroom)
			if point.Cost < optimum-1e-7 || point.Bound != nil && *point.Bound > optimum+1e-7 ||
				i > 0 && (point.Cost <= frontier.Points[i-1].Cost || point.Headroom <= frontier.Points[i-1].Headroom) {
				t.Fatalf("seed %d: point %d of %+v, where the optimum is %v\n%v", seed, i, frontier.Points, optimum, c)
			}
			next := math.Inf(1)
			if i+1 < len(frontier.Points) {
				next = frontier.Points[i+1].Cost
			}
			missed = missed || !testkit.Close(point.Cost, optimum) || point.Headroom < 1e9 && at(point.Headroom*1.001+1e-3) < next-1e-7
		}
		if traced++; missed {
			misses++
			t.Logf("seed %d: a point is missing or dear in %+v", seed, frontier.Points)
		}
	}
	if t.Logf("%d of %d frontiers are not the whole one", misses, traced); traced == 0 || 20*misses > traced {
		t.Error("that is over 5%")
	}
}
