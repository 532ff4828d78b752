package bound

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
)

// maxTable is the most combinations of nodes on which an expression is tried.
const maxTable = 1 << 20

// Presolve is what one reading of an instance's figures says of every plan's cost.
type Presolve struct {
	// Floor and Ceiling enclose the cost of every feasible plan.
	Floor, Ceiling float64

	in *instance.Instance
	// grain divides every term of the cost.
	grain grain
	// least is the least that each rule can cost in a running query.
	least []float64
	// gains adds up the magnitudes of those that are negative. A query's value starts
	// from them, so it bears their rounding error even if it ends near zero.
	gains float64
	// demand is, by resource, the most that all replicas together can take.
	demand []float64
}

// NewPresolve reads an instance. The error is ctx's, or a *model.InputError that
// names an expression with too many combinations to find its least cost.
func NewPresolve(ctx context.Context, in *instance.Instance) (*Presolve, error) {
	s := &Presolve{in: in, least: make([]float64, len(in.Rules)), demand: make([]float64, len(in.Resources))}
	for i := range in.Rules {
		if err := s.readRule(ctx, int32(i)); err != nil {
			return nil, err
		}
	}
	prices := s.readCluster()
	magnitude := 0.0
	for q := range in.Queries {
		query := &in.Queries[q]
		running := 0.0
		for op := range query.Operators.All() {
			least := s.readOperator(&in.Operators[op], prices)
			running, magnitude = running+least, magnitude+math.Abs(least)
		}
		for rule := range query.Rules.All() {
			running, magnitude = running+s.least[rule], magnitude+math.Abs(s.least[rule])
		}
		if query.Optional {
			running = min(running, loss(in, query))
		}
		s.grain.add(query.Value)
		s.Floor += running
	}
	s.Ceiling += in.TotalValue
	s.readStreams()
	if !math.IsInf(magnitude, 1) {
		s.Floor -= roundoff * magnitude
	}
	s.Floor = s.Sharpen(s.Floor)
	return s, nil
}

// Sharpen raises a lower bound to the next cost that a plan can have.
func (s *Presolve) Sharpen(bound float64) float64 {
	if bound > s.Ceiling+1e-6*(1+math.Abs(s.Ceiling)) {
		return inf
	}
	step := s.Step()
	if step == 0 || math.Abs(bound) > 1e9*step {
		return bound
	}
	return max(bound, math.Ceil(bound/step-1e-4)*float64(s.grain.units)/grainScale) + 0 // never -0
}

// Step returns the least difference between two plans' costs, or 0 if unknown.
func (s *Presolve) Step() float64 {
	if s.grain.broken {
		return 0
	}
	return float64(s.grain.units) / grainScale
}

// loss returns what rejecting a query costs.
func loss(in *instance.Instance, query *instance.Query) float64 {
	lost := query.Value
	for op := range query.Operators.All() {
		lost += in.Operators[op].Value
	}
	return lost
}

// spread is the range and the grain of some figures.
type spread struct {
	least, most float64
	grain       grain
}

func newSpread() spread { return spread{least: inf, most: -inf} }

func (s *spread) add(x float64) {
	s.least, s.most = min(s.least, x), max(s.most, x)
	s.grain.add(x)
}

func spreadOf(f instance.Figure, d *instance.Domain) spread {
	s := newSpread()
	if x, uniform := f.Uniform(); uniform {
		s.add(x)
		return s
	}
	for _, node := range d.Nodes {
		s.add(f.On(node))
	}
	return s
}

// readCluster returns the spread of each resource's price.
func (s *Presolve) readCluster() []spread {
	prices := make([]spread, len(s.in.Resources))
	for k := range prices {
		prices[k] = newSpread()
	}
	for cell, price := range s.in.Price {
		prices[cell%len(prices)].add(price)
	}
	for _, node := range s.in.Nodes {
		s.grain.add(node.FixedCost)
		s.Ceiling += node.FixedCost
	}
	return prices
}

// readOperator returns the least that an operator costs in a running query.
func (s *Presolve) readOperator(op *instance.Operator, prices []spread) float64 {
	least := inf
	if len(op.Domain.Nodes) > 0 {
		count := float64(op.Replicas.Len())
		cost, utility := spreadOf(op.Cost, op.Domain), spreadOf(op.Utility, op.Domain)
		s.grain.join(cost.grain)
		s.grain.join(utility.grain)
		s.grain.add(op.MoveCost)
		least = cost.least - utility.most
		most, part := cost.most-utility.least+op.MoveCost, 1/sharers(s.in, op.Replicas)
		for k, figure := range op.Demand {
			demand := spreadOf(figure, op.Domain)
			least += prices[k].least * demand.least * part
			most += prices[k].most * demand.most
			s.demand[k] += count * demand.most
			s.grain.join(demand.grain.times(prices[k].grain))
		}
		least *= count
		s.Ceiling += count * max(0, most)
	}
	s.grain.add(op.Value)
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
	in, hops := s.in, newSpread()
	hops.add(in.Network.WithinCost)
	for _, cost := range in.Network.ClassCost {
		if cost < inf {
			hops.add(cost)
		}
	}
	var rates grain
	for i := range in.Streams {
		rates.add(in.Streams[i].Rate)
		s.Ceiling += hops.most * in.Streams[i].Rate * pairs(in, &in.Streams[i])
	}
	s.grain.join(rates.times(hops.grain))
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

func (s *Presolve) readRule(ctx context.Context, i int32) error {
	rule, costs := &s.in.Rules[i], newSpread()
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
	s.Ceiling += max(0, costs.most)
	s.grain.join(costs.grain)
	return nil
}

// Affordable reports whether a presolve's tables of expressions are within some
// effort, or no larger together than one may be.
func Affordable(in *instance.Instance, effort int) bool {
	const triesPerEffort = 2000
	total := 0.0
	for i := range in.Rules {
		if in.Rules[i].Kind == instance.Utility {
			total += combinations(in, &in.Rules[i])
		}
	}
	return total <= max(maxTable, triesPerEffort*float64(effort))
}

func combinations(in *instance.Instance, rule *instance.Rule) float64 {
	size := 1.0
	for _, op := range rule.Operators {
		size *= float64(len(in.Operators[op].Domain.Nodes))
	}
	return size
}

// tabulate notes an expression's cost on every combination of nodes.
func (s *Presolve) tabulate(ctx context.Context, i int32, note func(float64)) error {
	in, rule := s.in, &s.in.Rules[i]
	size := combinations(in, rule)
	if size > maxTable {
		return instance.Errorf(in.Problem, in.RulePointer(i),
			"rule %s has %.0f combinations of nodes, and a bound needs them all; the limit is %d", in.RuleName(rule), size, maxTable)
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
