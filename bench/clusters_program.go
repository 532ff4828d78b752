package main

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// countProgram is an integer program on counts whose optimum is that of a cluster. It counts each
// operator's replicas by pool, and on each node the replicas of each class. A class is the operators
// of equal demand, or one operator whose replicas must be apart.
type countProgram struct {
	lp.Problem
	m *aggregate.Model
	// inPool gives a column by operator and pool, and onNode by class and node; -1 where there is none.
	inPool, onNode [][]int
	classes        [][]int32
	apart          []bool // by operator
}

var errBeyondCounts = errors.New("the program on counts holds only shuffles, one cost between all sites, spread by site and apart by node")

func newCountProgram(in *instance.Instance) (*countProgram, error) {
	support := instance.Support{Exact: instance.Restrictions | instance.Parallelism | instance.FixedCosts | instance.GroupRules}
	m := aggregate.New(in)
	if m == nil || !support.Models(in) || len(in.Network.Links) > 0 || in.Network.WithinCost > 0 || len(m.Sites) != len(in.Network.Sites) {
		return nil, errBeyondCounts
	}
	p := &countProgram{m: m, apart: make([]bool, len(m.Operators))}
	for _, o := range m.Operators {
		columns, all := slices.Repeat([]int{-1}, len(m.Pools)), []lp.Term{}
		for _, pool := range o.Pools {
			columns[pool] = p.integer(float64(o.Replicas), o.Cost[pool])
			all = append(all, lp.Term{Column: columns[pool], Value: 1})
		}
		p.inPool = append(p.inPool, columns)
		p.Rows = append(p.Rows, lp.Row{Terms: all, Lower: float64(o.Replicas), Upper: float64(o.Replicas)})
	}
	for i := range m.Rules {
		if err := p.addRule(&m.Rules[i]); err != nil {
			return nil, err
		}
	}
	for _, s := range m.Streams {
		if s.Pairing != aggregate.AllPairs {
			return nil, errBeyondCounts
		}
		p.addShuffle(s)
	}
	p.addClasses()
	p.addNodes()
	return p, nil
}

func (p *countProgram) integer(most, cost float64) int {
	return p.AddColumn(lp.Column{Cost: cost, Upper: most, Integer: true})
}

func (p *countProgram) atMost(limit float64, terms ...[]lp.Term) {
	p.Rows = append(p.Rows, lp.Row{Terms: slices.Concat(terms...), Lower: math.Inf(-1), Upper: limit})
}

func term(column int, value float64) []lp.Term { return []lp.Term{{Column: column, Value: value}} }

// count returns a multiple of an operator's replicas in the pools that pass a test.
func (p *countProgram) count(op int32, factor float64, within func(pool int32) bool) (terms []lp.Term) {
	for _, pool := range p.m.Operators[op].Pools {
		if within(pool) {
			terms = append(terms, term(p.inPool[op][pool], factor)...)
		}
	}
	return terms
}

func (p *countProgram) addRule(rule *aggregate.Rule) error {
	op := rule.Operators[0]
	ownNodes := !slices.ContainsFunc(p.m.Operators[op].Pools, func(pool int32) bool { return rule.Group[pool] != aggregate.OwnNode })
	switch {
	case len(rule.Operators) > 1 || !rule.Hard():
		return errBeyondCounts
	case rule.Kind == instance.Apart && ownNodes:
		p.apart[op] = true
	case rule.Kind == instance.Spread && !rule.ByNode && int(rule.Counted) == rule.Groups:
		inGroup := func(group int, factor float64) []lp.Term {
			return p.count(op, factor, func(pool int32) bool { return int(rule.Group[pool]) == group })
		}
		for a := range rule.Groups {
			for b := range rule.Groups {
				if a != b {
					p.atMost(float64(rule.MaxSkew), inGroup(a, 1), inGroup(b, -1))
				}
			}
		}
	default:
		return errBeyondCounts
	}
	return nil
}

// addShuffle charges for all pairs of replicas, and refunds those within a site. Their number is a
// product, which is made linear by writing the narrower end's count in binary.
func (p *countProgram) addShuffle(s aggregate.Stream) {
	narrow, wide := s.From, s.To
	if p.m.Operators[narrow].Replicas > p.m.Operators[wide].Replicas {
		narrow, wide = wide, narrow
	}
	few, many := float64(p.m.Operators[narrow].Replicas), float64(p.m.Operators[wide].Replicas)
	cost := s.Rate * slices.Max(p.m.Cost)
	p.Offset += cost
	for site := range int32(len(p.m.Sites)) {
		inSite := func(op int32, factor float64) []lp.Term {
			return p.count(op, factor, func(pool int32) bool { return p.m.Pools[pool].Site == site })
		}
		binary, product := inSite(narrow, -1), []lp.Term{}
		for place := range bits.Len(uint(few)) {
			value := math.Ldexp(1, place)
			bit, part := p.integer(1, 0), p.integer(many, -value*cost/(few*many))
			p.atMost(0, term(part, 1), term(bit, -many))
			p.atMost(0, term(part, 1), inSite(wide, -1))
			binary, product = append(binary, term(bit, value)...), append(product, term(part, value)...)
		}
		p.Rows = append(p.Rows, lp.Row{Terms: binary})
		// This cut makes the linear relaxation exact for whole operators.
		p.atMost(0, product, inSite(wide, -few))
	}
}

func (p *countProgram) addClasses() {
	classOf := map[string]int{}
	for op := range int32(len(p.m.Operators)) {
		key := fmt.Sprint(op)
		if o := &p.m.Operators[op]; !p.apart[op] {
			key = fmt.Sprint(o.Pools)
			for _, pool := range o.Pools {
				key += fmt.Sprint(p.m.Demand(op, pool))
			}
		}
		if _, known := classOf[key]; !known {
			classOf[key] = len(p.classes)
			p.classes = append(p.classes, nil)
			p.onNode = append(p.onNode, slices.Repeat([]int{-1}, len(p.m.In.Nodes)))
		}
		p.classes[classOf[key]] = append(p.classes[classOf[key]], op)
	}
}

func (p *countProgram) addNodes() {
	m := p.m
	for pool := range int32(len(m.Pools)) {
		// balances make each class's replicas on the pool's nodes those of its operators in the pool.
		balances := make([][]lp.Term, len(p.classes))
		for class, operators := range p.classes {
			for _, op := range operators {
				balances[class] = append(balances[class], p.count(op, -1, func(other int32) bool { return other == pool })...)
			}
		}
		for _, k := range m.Pools[pool].Kinds {
			previous := -1
			for _, node := range m.Kinds[k].Nodes {
				rented := p.addNode(node, balances)
				if previous >= 0 { // equal nodes are rented in order
					p.atMost(0, term(rented, 1), term(previous, -1))
				}
				previous = rented
			}
		}
		for _, terms := range balances {
			if terms != nil {
				p.Rows = append(p.Rows, lp.Row{Terms: terms})
			}
		}
	}
}

// addNode returns the column that says whether the node is in use.
func (p *countProgram) addNode(node int32, balances [][]lp.Term) int {
	m, in := p.m, p.m.In
	kind := &m.Kinds[m.KindOf[node]]
	rented, loads := p.integer(1, kind.Rent), make([][]lp.Term, m.Resources)
	for class, operators := range p.classes {
		op := operators[0]
		if !m.Operators[op].Allows(kind.Pool) {
			continue
		}
		most := float64(aggregate.Copies(m.Demand(op, kind.Pool), kind.Capacity, int32(in.Replicas())))
		if p.apart[op] {
			most = min(most, 1)
		}
		column := p.integer(most, 0)
		p.onNode[class][node], balances[class] = column, append(balances[class], term(column, 1)...)
		if p.apart[op] || m.Operators[op].Size == 0 {
			p.atMost(0, term(column, 1), term(rented, -most))
		}
		for r, demand := range in.Operators[op].Demand {
			if amount := demand.On(node); amount > 0 {
				loads[r] = append(loads[r], term(column, amount)...)
			}
		}
	}
	for r, load := range loads {
		if capacity := in.Capacity[int(node)*m.Resources+r]; load != nil && !math.IsInf(capacity, 1) {
			p.atMost(0, load, term(rented, -capacity))
		}
	}
	return rented
}

// placement names the replicas of a solution, given as the columns that are not 0.
func (p *countProgram) placement(values map[int]int) map[string]string {
	in, placement := p.m.In, map[string]string{}
	for class, operators := range p.classes {
		waiting := make([][]int32, len(p.m.Pools))
		for _, op := range operators {
			replica := in.Operators[op].Replicas.First
			for pool, column := range p.inPool[op] {
				for range values[column] {
					waiting[pool] = append(waiting[pool], replica)
					replica++
				}
			}
		}
		for node, column := range p.onNode[class] {
			queue := &waiting[p.m.PoolOf(int32(node))]
			for range min(values[column], len(*queue)) {
				placement[in.ReplicaName((*queue)[0])] = in.Nodes[node].Name
				*queue = (*queue)[1:]
			}
		}
	}
	return placement
}
