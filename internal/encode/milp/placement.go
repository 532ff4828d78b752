package milp

import (
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// admission decides which queries and operators run. A query runs if and only
// if one of its operators does.
func (e *encoder) admission() {
	in := e.in
	e.Runs, e.queryRuns = make([]int, len(in.Operators)), make([]int, len(in.Queries))
	lose := func(column int, value float64) {
		e.charge(Always, value)
		e.charge(column, -value)
	}
	for q := range in.Queries {
		query, runs := &in.Queries[q], Always
		if query.Optional {
			runs = e.binary(0, func() string { return fmt.Sprintf("%q runs", query.Name) })
			lose(runs, query.Value)
		}
		e.queryRuns[q] = runs
		var running sum
		for op := range query.Operators.All() {
			e.Runs[op] = runs
			if in.Operators[op].Optional {
				e.Runs[op] = e.binary(0, func() string { return fmt.Sprintf("%q runs", in.OperatorName(op)) })
				e.atMost(single(e.Runs[op]).plus(runs, -1), 0)
			}
			if e.Runs[op] != Always {
				lose(e.Runs[op], in.Operators[op].Value)
			}
			running = running.plus(e.Runs[op], 1)
		}
		if !slices.Contains(e.Runs[query.Operators.First:query.Operators.End], runs) {
			e.atLeast(running.plus(runs, -1), 0)
		}
	}
}

// placement puts each running replica on one node.
func (e *encoder) placement() {
	in := e.in
	e.Choices = make([]Choices, in.Replicas())
	for id := range in.Operators {
		op := &in.Operators[id]
		nodes := slices.DeleteFunc(slices.Clone(op.Domain.Nodes), func(node int32) bool { return !in.FitsAlone(op, node) })
		for replica := range op.Replicas.All() {
			e.Choices[replica] = Choices{len(e.Columns), nodes}
			placed := make(sum, 0, len(nodes)+1)
			for _, node := range nodes {
				placed = placed.plus(e.binary(in.OwnCost(replica, node), func() string {
					return fmt.Sprintf("%q on %q", in.ReplicaName(replica), in.Nodes[node].Name)
				}), 1)
			}
			e.equal(placed.plus(e.Runs[id], -1), 0)
		}
	}
}

// hosting adds capacities, prices and fixed costs.
func (e *encoder) hosting() {
	in, resources := e.in, len(e.in.Resources)
	used := make([]int, len(in.Nodes))
	for n, node := range in.Nodes {
		used[n] = Always
		if node.FixedCost > 0 {
			used[n] = e.binary(node.FixedCost, func() string { return fmt.Sprintf("%q is used", node.Name) })
		}
	}
	load := make([]sum, len(in.Capacity))
	for replica, c := range e.Choices {
		for k, node := range c.Nodes {
			if used[node] != Always {
				e.atMost(single(c.First+k).plus(used[node], -1), 0)
			}
			if in.ShareOf[replica] != instance.None {
				continue
			}
			for r := range resources {
				if cell, demand := int(node)*resources+r, in.Operator(int32(replica)).DemandOf(int32(replica), r, node); demand > 0 {
					load[cell] = load[cell].plus(c.First+k, demand)
				}
			}
		}
	}
	for _, group := range in.Shares {
		e.share(group, load)
	}
	for cell, terms := range load {
		most := 0.0
		for _, t := range terms {
			e.charge(t.Column, in.Price[cell]*t.Value)
			most += t.Value
		}
		if capacity := in.Capacity[cell]; most > capacity {
			e.addRow(terms.plus(used[cell/resources], -capacity), math.Inf(-1), 0, unitOf(capacity))
		}
	}
}

// share adds to each load the largest demand among a group's replicas there.
func (e *encoder) share(group []int32, load []sum) {
	in, resources := e.in, len(e.in.Resources)
	var cells []int
	demands := map[int]sum{}
	for _, replica := range group {
		c := e.Choices[replica]
		for k, node := range c.Nodes {
			for r := range resources {
				if cell, demand := int(node)*resources+r, in.Operator(replica).DemandOf(replica, r, node); demand > 0 {
					if demands[cell] == nil {
						cells = append(cells, cell)
					}
					demands[cell] = demands[cell].plus(c.First+k, demand)
				}
			}
		}
	}
	for _, cell := range cells {
		terms := demands[cell]
		if len(terms) == 1 {
			load[cell] = append(load[cell], terms[0])
			continue
		}
		largest, taken := 0.0, e.continuous(0, 1) // as a share of the largest demand
		for _, t := range terms {
			largest = max(largest, t.Value)
		}
		for _, t := range terms {
			e.addRow(sum{t}.plus(taken, -largest), math.Inf(-1), 0, unitOf(largest))
		}
		load[cell] = load[cell].plus(taken, largest)
	}
}

// moves limits the replicas that run away from home.
func (e *encoder) moves() {
	var moved sum
	withHome := 0
	for replica, home := range e.in.Home {
		if home == instance.None {
			continue
		}
		withHome++
		moved = moved.plus(e.Runs[e.in.OperatorOf[replica]], 1)
		if stays, ok := e.Choices[replica].Column(home); ok {
			moved = moved.plus(stays, -1)
		}
	}
	if withHome > e.in.MaxMoves {
		e.atMost(moved, float64(e.in.MaxMoves))
	}
}
