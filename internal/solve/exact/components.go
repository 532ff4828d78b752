package exact

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/model"
)

// maxCopied bounds the nodes and links that are tabulated anew for all components.
const maxCopied = 200_000

// decomposable are the features whose ties between queries components can see.
var decomposable = instance.Support{Exact: instance.Core &^ (instance.Bandwidths | instance.MoveLimit)}

// errFault says that an expression failed in a component. Only the whole instance
// can tell the user which, since a component numbers its queries anew.
var errFault = errors.New("an expression failed in a component")

// components groups the queries so that no group affects another: they have no rule or share key
// in common, and no node that can fill or has a fixed cost. It returns nil if it cannot tell.
func components(in *instance.Instance) [][]int32 {
	most := maxCopied / (1 + len(in.Nodes) + len(in.Network.Links) + len(in.Network.ClassCost)/16)
	if len(in.Queries) < 2 || most < 2 || !decomposable.Models(in) {
		return nil
	}
	sets := disjoint.New(len(in.Queries))
	for i := range in.Rules {
		for _, op := range in.Rules[i].Operators {
			sets.Join(in.Operators[in.Rules[i].Operators[0]].Query, in.Operators[op].Query)
		}
	}
	for _, group := range in.Shares {
		for _, replica := range group {
			sets.Join(in.Operator(group[0]).Query, in.Operator(replica).Query)
		}
	}
	joinCompetitors(in, sets)
	groups, groupOf := make([][]int32, most), map[int32]int{}
	for q := range int32(len(in.Queries)) {
		root := sets.Find(q)
		if root == q {
			groupOf[q] = len(groupOf) % most
		}
		groups[groupOf[root]] = append(groups[groupOf[root]], q)
	}
	return groups[:min(most, len(groupOf))]
}

// joinCompetitors joins the queries that may use a node that can fill or has a fixed cost.
func joinCompetitors(in *instance.Instance, sets disjoint.Sets) {
	resources := len(in.Resources)
	load, contested := make([]float64, len(in.Capacity)), make([]bool, len(in.Nodes))
	for i := range in.Operators {
		op := &in.Operators[i]
		for _, node := range op.Domain.Nodes {
			for k, demand := range op.Demand {
				load[int(node)*resources+k] += demand.On(node) * float64(op.Replicas.Len())
			}
		}
	}
	for cell, most := range load {
		contested[cell/resources] = contested[cell/resources] || most > in.Capacity[cell]
	}
	user := make([]*instance.Operator, len(in.Nodes))
	for i := range in.Operators {
		op := &in.Operators[i]
		for _, node := range op.Domain.Nodes {
			if user[node] != nil && (contested[node] || in.Nodes[node].FixedCost > 0) {
				sets.Join(user[node].Query, op.Query)
			}
			user[node] = op
		}
	}
}

// component is some queries as an instance of their own.
type component struct {
	*tree
	// replicas gives the number in the whole instance of each of its own.
	replicas []int32
}

// extract compiles some ascending queries, with the whole cluster and the rules across them.
func extract(in *instance.Instance, queries []int32) (*instance.Instance, []int32, error) {
	var specs []model.Query
	var rules []model.Rule
	var replicas []int32
	for _, q := range queries {
		specs = append(specs, in.Problem.Queries[q])
		replicas = slices.AppendSeq(replicas, in.Queries[q].Replicas.All())
	}
	for i, rule := range in.Rules[len(in.Rules)-len(in.Problem.Rules):] {
		if _, inside := slices.BinarySearch(queries, in.Operators[rule.Operators[0]].Query); inside {
			rules = append(rules, in.Problem.Rules[i])
		}
	}
	part, err := in.Subset(specs, rules)
	if err != nil {
		return nil, nil, err
	}
	return part, replicas, nil
}

// project returns the nodes of some replicas.
func project(a instance.Assignment, replicas []int32) instance.Assignment {
	part := make(instance.Assignment, len(replicas))
	for i, replica := range replicas {
		part[i] = a[replica]
	}
	return part
}

// proveComponents solves every component's root before it branches on any, so that an
// early end leaves a plan and a good bound.
func (p *prover) proveComponents(run *solve.Run, presolve *bound.Presolve, groups [][]int32) error {
	var parts []component
	for _, queries := range groups {
		in, replicas, err := extract(run.Instance, queries)
		if err != nil {
			return err
		}
		partPresolve, err := bound.NewPresolve(p.ctx, in)
		if err != nil {
			return solve.UnlessEnded(p.ctx, err)
		}
		_, partRun := solve.Start(context.WithoutCancel(p.ctx), in, model.Options{Seed: run.Options.Seed, Threads: run.Options.Threads})
		defer partRun.Stop()
		partRun.Raise(partPresolve.Simple)
		if best, _ := run.Best(); best != nil {
			partRun.Offer(project(best, replicas))
		}
		t := p.newTree(partRun, partPresolve)
		if t == nil {
			return p.tooLarge(run, presolve)
		}
		parts = append(parts, component{t, replicas})
	}
	// The whole is within a gap if every part is, unless their costs can cancel.
	cancels := slices.ContainsFunc(parts, func(part component) bool { return part.r.Floor < 0 })
	for _, part := range parts {
		if !cancels {
			part.run.Options.Gap = run.Options.Gap
		}
		part.solveRoot()
	}
	if run.Timed() && p.searches {
		for _, part := range parts {
			if best, _ := part.run.Best(); best == nil && part.err == nil {
				part.err = p.search(part.run, 1, 0)
			}
		}
	}
	err := sumComponents(run, parts)
	for _, part := range parts {
		if err == nil && !run.Settled() && !part.run.Settled() {
			err = cmp.Or(part.finish(), sumComponents(run, parts))
		}
	}
	return err
}

// sumComponents adds up the components' bounds and plans.
func sumComponents(run *solve.Run, parts []component) error {
	whole, lower, complete, proved := run.Instance.Empty(), 0.0, true, true
	for _, part := range parts {
		if part.run.Instance.Fault() != nil {
			return errFault
		}
		best, cost := part.run.Best()
		for i, node := range best {
			whole[part.replicas[i]] = node
		}
		lower += min(cost, part.run.Bound())
		complete, proved = complete && cost < inf, proved && part.run.Settled() && part.run.Options.Gap == 0
	}
	if complete {
		run.Offer(whole)
	}
	if _, cost := run.Best(); complete && proved && cost < inf {
		lower = cost
	}
	run.Raise(lower)
	return nil
}
