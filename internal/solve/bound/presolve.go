package bound

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
)

// maxCombinations is the most combinations of nodes on which an expression is tried.
const maxCombinations = 1 << 20

// Presolve holds what one pass over an instance's figures shows about the cost of every plan.
type Presolve struct {
	// Floor is the sum of the least costs of all operators and rules. Simple is the best bound
	// that needs no relaxation: Floor, and what the nodes must cost beyond it.
	Floor, Simple float64

	in *instance.Instance
	// ceiling is the most that a feasible plan can cost, without its terms.
	ceiling float64
	// costDivisor divides every part of that cost.
	costDivisor divisor
	// least is the least that each rule can cost in a running query.
	least []float64
	// gains adds up the magnitudes of the negative entries of least. A query's value includes
	// them, so it has their rounding error even if it is near zero.
	gains float64
	// demand is, by resource, the most that all replicas together can take.
	demand []float64
	// required is by resource, and limits is indexed like Instance.Capacity (cover.go).
	required []requirement
	limits   []float64
}

// NewPresolve reads an instance. The error is ctx's, or a *model.InputError that names a feature
// beyond Support or an expression with too many combinations of nodes.
func NewPresolve(ctx context.Context, in *instance.Instance) (*Presolve, error) {
	if err := Support.Refuse("the bound", in); err != nil {
		return nil, err
	}
	s := &Presolve{in: in, least: make([]float64, len(in.Rules)), demand: make([]float64, len(in.Resources))}
	for i := range in.Rules {
		if err := s.readRule(ctx, int32(i)); err != nil {
			return nil, err
		}
	}
	prices, divisors := s.readCluster(), make([]divisor, len(in.Resources))
	magnitude := 0.0
	for q := range in.Queries {
		query := &in.Queries[q]
		running := 0.0
		for op := range query.Operators.All() {
			least := s.readOperator(&in.Operators[op], prices, divisors)
			running, magnitude = running+least, magnitude+math.Abs(least)
		}
		for rule := range query.Rules.All() {
			running, magnitude = running+s.least[rule], magnitude+math.Abs(s.least[rule])
		}
		if query.Optional {
			running = min(running, loss(in, query))
		}
		s.costDivisor.add(query.Value)
		s.Floor += running
	}
	s.ceiling += in.TotalValue
	s.readStreams()
	if !math.IsInf(magnitude, 1) {
		s.Floor -= roundoff * magnitude
	}
	s.setLimits(divisors)
	s.Floor, s.Simple = s.RoundUp(s.Floor), s.RoundUp(s.Floor+s.coverCost(prices))
	return s, nil
}

// RoundUp raises a bound from the relaxation to the next multiple of CostStep. A bound above
// the cost of every plan proves that there is none, and becomes +Inf.
func (s *Presolve) RoundUp(bound float64) float64 {
	// These allow for rounding: in the ceiling, and in a bound that is counted in steps.
	const ceilingSlack, stepSlack, mostSteps = 1e-6, 1e-4, 1e9
	if bound > s.ceiling+ceilingSlack*(1+math.Abs(s.ceiling)) {
		return inf
	}
	step := s.CostStep()
	if step == 0 || math.Abs(bound) > mostSteps*step {
		return bound
	}
	return max(bound, math.Ceil(bound/step-stepSlack)*float64(s.costDivisor.units)/millionths) + 0 // never -0
}

// CostStep returns an amount of which every plan's cost, without its terms, is a multiple. It
// is 0 if none is known.
func (s *Presolve) CostStep() float64 { return s.costDivisor.value() }

// loss returns what rejecting a query costs.
func loss(in *instance.Instance, query *instance.Query) float64 {
	lost := query.Value
	for op := range query.Operators.All() {
		lost += in.Operators[op].Value
	}
	return lost
}

// summary is the range and the divisor of some figures.
type summary struct {
	least, most float64
	divisor     divisor
}

func newSummary() summary { return summary{least: inf, most: -inf} }

func (s *summary) add(x float64) {
	s.least, s.most = min(s.least, x), max(s.most, x)
	s.divisor.add(x)
}

func summarise(f instance.Figure, d *instance.Domain) summary {
	s := newSummary()
	if x, uniform := f.Uniform(); uniform {
		s.add(x)
		return s
	}
	for _, node := range d.Nodes {
		s.add(f.On(node))
	}
	return s
}

// readCluster returns the summary of each resource's price.
func (s *Presolve) readCluster() []summary {
	prices := make([]summary, len(s.in.Resources))
	for k := range prices {
		prices[k] = newSummary()
		s.required = append(s.required, requirement{domains: map[*instance.Domain]bool{}})
	}
	for cell, price := range s.in.Price {
		prices[cell%len(prices)].add(price)
	}
	for _, node := range s.in.Nodes {
		s.costDivisor.add(node.FixedCost)
		s.ceiling += node.FixedCost
	}
	return prices
}

// readOperator returns the least that an operator costs in a running query. It adds its demands to
// the divisors, which are by resource.
func (s *Presolve) readOperator(op *instance.Operator, prices []summary, divisors []divisor) float64 {
	least := inf
	if len(op.Domain.Nodes) > 0 {
		count := float64(op.Replicas.Len())
		cost, utility := summarise(op.Cost, op.Domain), summarise(op.Utility, op.Domain)
		s.costDivisor.join(cost.divisor)
		s.costDivisor.join(utility.divisor)
		s.costDivisor.add(op.MoveCost)
		least = cost.least - utility.most
		most, part := cost.most-utility.least+op.MoveCost, 1/sharers(s.in, op.Replicas)
		for k, figure := range op.Demand {
			demand := summarise(figure, op.Domain)
			least += prices[k].least * demand.least * part
			most += prices[k].most * demand.most
			s.demand[k] += count * demand.most
			divisors[k].join(demand.divisor)
			if demand.least > 0 && !op.Optional && !s.in.Queries[op.Query].Optional {
				s.required[k].demand += count * demand.least * part
				s.required[k].domains[op.Domain] = true
			}
			s.costDivisor.join(demand.divisor.times(prices[k].divisor))
		}
		least *= count
		s.ceiling += count * max(0, most)
	}
	s.costDivisor.add(op.Value)
	if op.Optional {
		return min(least, op.Value)
	}
	return least
}

// sharers returns the size of the largest share group of some replicas, or 1.
func sharers(in *instance.Instance, replicas instance.Span) float64 {
	size := 1
	for replica := range replicas.All() {
		if group := in.ShareOf[replica]; group != none {
			size = max(size, len(in.Shares[group]))
		}
	}
	return float64(size)
}

func (s *Presolve) readStreams() {
	in, hops := s.in, newSummary()
	hops.add(in.Network.WithinCost)
	for _, cost := range in.Network.ClassCost {
		if cost < inf {
			hops.add(cost)
		}
	}
	var rates divisor
	for i := range in.Streams {
		rates.add(in.Streams[i].Rate)
		s.ceiling += hops.most * in.Streams[i].Rate * pairs(in, &in.Streams[i])
	}
	s.costDivisor.join(rates.times(hops.divisor))
}

// pairs returns the number of pairs of replicas that a stream joins.
func pairs(in *instance.Instance, s *instance.Stream) float64 {
	if !in.Replicated() { // spares a large graph two cache misses a stream
		return 1
	}
	senders := float64(in.Operators[s.From].Replicas.Len())
	if s.Forward {
		return senders
	}
	return senders * float64(in.Operators[s.To].Replicas.Len())
}

// readRule finds the least and the greatest cost of a rule.
func (s *Presolve) readRule(ctx context.Context, i int32) error {
	rule, costs := &s.in.Rules[i], newSummary()
	note := func(cost float64) {
		if cost < inf {
			costs.add(cost)
		}
	}
	switch rule.Kind {
	case instance.Table:
		note(rule.Otherwise)
		for _, row := range rule.Rows {
			note(row.Cost)
		}
	case instance.Utility:
		if err := s.tabulate(ctx, i, note); err != nil {
			return err
		}
	default:
		note(0)
		note(rule.Penalty)
	}
	for _, op := range rule.Operators {
		if s.in.Operators[op].Optional || costs.least == inf {
			note(0)
		}
	}
	s.least[i], s.gains = costs.least, s.gains+max(0, -costs.least)
	s.ceiling += max(0, costs.most)
	s.costDivisor.join(costs.divisor)
	return nil
}

// Affordable reports whether NewPresolve can try every expression within some effort. It
// always can if they have maxCombinations in all.
func Affordable(in *instance.Instance, effort int) bool {
	const triesPerEffort = 2000
	total := 0.0
	for i := range in.Rules {
		if in.Rules[i].Kind == instance.Utility {
			total += combinations(in, &in.Rules[i])
		}
	}
	return total <= max(maxCombinations, triesPerEffort*float64(effort))
}

func combinations(in *instance.Instance, rule *instance.Rule) float64 {
	size := 1.0
	for _, op := range rule.Operators {
		size *= float64(len(in.Operators[op].Domain.Nodes))
	}
	return size
}

// tabulate calls note with an expression's cost on every combination of nodes.
func (s *Presolve) tabulate(ctx context.Context, i int32, note func(float64)) error {
	in, rule := s.in, &s.in.Rules[i]
	size := combinations(in, rule)
	if size > maxCombinations {
		return instance.Errorf(in.Problem, in.RulePointer(i),
			"rule %s has %.0f combinations of nodes, and a bound needs them all; the limit is %d", in.RuleName(rule), size, maxCombinations)
	}
	nodes := make([]int32, len(rule.Operators))
	for combination := range int(size) {
		if combination%1024 == 1023 && ctx.Err() != nil {
			return ctx.Err()
		}
		for k, op := range rule.Operators {
			domain := in.Operators[op].Domain.Nodes
			nodes[k], combination = domain[combination%len(domain)], combination/len(domain)
		}
		note(in.OverCost(rule, nodes))
	}
	return nil
}
