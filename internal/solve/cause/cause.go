// Package cause holds quick proofs that a problem is infeasible, each worded to
// name the operator, resource or limit at fault.
package cause

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

const (
	maxCauses = 5
	// maxWork bounds the steps spent on each kind of proof, so that a large
	// problem is not kept waiting.
	maxWork = 20_000_000
)

// FindLowered is Find for an instance whose original may have more than the core.
func FindLowered(lowered *instance.Lowered) []string {
	f := finder{in: lowered.Original}
	if f.hotReplicas(f.mustRun); len(f.causes) > 0 {
		return f.causes
	}
	return Find(lowered.Instance)
}

// Rejections names the operators that no node can take, in the queries that an assignment rejects.
func Rejections(in *instance.Instance, a instance.Assignment) []string {
	f := finder{in: in}
	needed := func(op int32) bool {
		operator := &in.Operators[op]
		return a[operator.Replicas.First] == instance.None && !operator.Optional
	}
	f.hotReplicas(needed)
	f.operators(needed)
	return f.causes
}

// Find returns reasons why no plan exists. If it finds none, there may still be
// no plan.
func Find(in *instance.Instance) []string {
	f := finder{in: in}
	for _, prove := range []func(){func() { f.operators(f.mustRun) }, f.capacity, f.moves, f.rules, f.streams} {
		if f.work = 0; len(f.causes) == 0 {
			prove()
		}
	}
	return f.causes
}

type finder struct {
	in     *instance.Instance
	causes []string
	work   int
}

func (f *finder) add(at pointer.Pointer, format string, args ...any) {
	if len(f.causes) < maxCauses {
		f.causes = append(f.causes, instance.Errorf(f.in.Problem, at, format, args...).Error())
	}
}

// spend counts steps, and reports whether the search for causes goes on.
func (f *finder) spend(steps int) bool {
	f.work += steps
	return f.work <= maxWork && len(f.causes) < maxCauses
}

func (f *finder) mustRun(op int32) bool {
	operator := &f.in.Operators[op]
	return !operator.Optional && !f.in.Queries[operator.Query].Optional
}

// hotReplicas looks, among the wanted operators, for a replica whose load is over its max_load.
func (f *finder) hotReplicas(wanted func(op int32) bool) {
	in := f.in
	for id := range int32(len(in.Operators)) {
		op := &in.Operators[id]
		if replica, r := in.HotReplica(op); r != instance.None && wanted(id) {
			mend := "give the operator more replicas, or a max_parallelism"
			if op.Weighted() {
				mend = "give the operator more replicas, or more even weights"
			}
			f.add(in.OperatorPointer(id).Key("max_load"), "%s has a load of %s %s, over its max_load of %s on any node; %s",
				in.ReplicaName(replica), amount.Text(in.MinHeadroom*in.LoadOf(replica, int(r))), in.Resources[r], amount.Text(op.Growth.MaxLoad[r]), mend)
		}
	}
}

// operators looks, among the wanted ones, for one that no node can take.
func (f *finder) operators(wanted func(op int32) bool) {
	in := f.in
	for id := range int32(len(in.Operators)) {
		if !wanted(id) {
			continue
		}
		op := &in.Operators[id]
		fits := slices.IndexFunc(op.Domain.Nodes, func(node int32) bool { return in.FitsAlone(op, node) })
		switch {
		case len(op.Domain.Nodes) == 0:
			f.add(in.OperatorPointer(id), "operator %s may use no node: none meets its %s", in.OperatorName(id), restrictions(in.OperatorSpec(id)))
		case fits < 0:
			f.add(in.OperatorPointer(id).Key("demand"), "operator %s fits on no node that it may use: %s", in.OperatorName(id), f.shortfall(op))
		}
		if !f.spend(fits + 1) {
			return
		}
	}
}

func restrictions(op *model.Operator) string {
	var parts []string
	if op.Pin != "" {
		parts = append(parts, "pin "+op.Pin)
	}
	if op.Nodes != nil {
		parts = append(parts, "list of nodes")
	}
	for _, label := range slices.Sorted(maps.Keys(op.Require)) {
		parts = append(parts, "require "+label+"="+strings.Join(op.Require[label], "|"))
	}
	return strings.Join(parts, " and ")
}

// shortfall names the scarcest resource on the node that comes nearest to fitting.
func (f *finder) shortfall(op *instance.Operator) (text string) {
	in, nearest := f.in, -1.0
	for _, node := range op.Domain.Nodes {
		capacity := in.Capacity[int(node)*len(in.Resources):]
		scarcest, share := 0, math.Inf(1)
		for r := range op.Demand {
			if has := capacity[r] / op.Demand[r].On(node); has < share {
				scarcest, share = r, has
			}
		}
		if share > nearest {
			nearest = share
			text = fmt.Sprintf("it needs %s %s, and the nearest, %s, has %s",
				amount.Text(op.Demand[scarcest].On(node)), in.Resources[scarcest], in.Nodes[node].Name, amount.Text(capacity[scarcest]))
		}
	}
	return text
}

// moves looks for more replicas that have outgrown their old node than may move.
func (f *finder) moves() {
	in, misfits, first := f.in, 0, instance.None
	for replica, home := range in.Home {
		if id := in.OperatorOf[replica]; home != instance.None && f.mustRun(id) && !in.FitsAlone(&in.Operators[id], home) {
			if misfits++; first == instance.None {
				first = int32(replica)
			}
		}
	}
	if misfits > in.MaxMoves {
		home := in.Home[first]
		f.add(pointer.Root.Item("nodes", int(home)), "%s no longer fits on node %s; that takes %d moves in all, and max-moves is %d. Moves off a node that is removed from the problem do not count",
			in.ReplicaName(first), in.Nodes[home].Name, misfits, in.MaxMoves)
	}
}

// rules looks for a hard apart with too few groups, or a together with none.
func (f *finder) rules() {
	in := f.in
	for i := range in.Rules {
		rule := &in.Rules[i]
		if !rule.Hard() || rule.Kind > instance.Together {
			continue
		}
		// reached counts, by group, the distinct domains that have a node there.
		replicas, seen, reached := 0, map[*instance.Domain]bool{}, map[int32]int{}
		for _, id := range rule.Operators {
			op := &in.Operators[id]
			if !f.mustRun(id) {
				continue
			}
			if replicas += op.Replicas.Len(); seen[op.Domain] {
				continue
			}
			if !f.spend(20 * len(op.Domain.Nodes)) {
				return
			}
			for _, node := range op.Domain.Nodes {
				if group := rule.Group[node]; reached[group] == len(seen) || rule.Kind == instance.Apart {
					reached[group]++
				}
			}
			seen[op.Domain] = true
		}
		switch {
		case rule.Kind == instance.Apart && replicas > len(reached):
			f.add(in.RulePointer(int32(i)), "rule %s has %d replicas to keep apart, and only %d places for them", in.RuleName(rule), replicas, len(reached))
		case rule.Kind == instance.Together && replicas > 0 && !slices.Contains(slices.Collect(maps.Values(reached)), len(seen)):
			f.add(in.RulePointer(int32(i)), "rule %s cannot hold: its operators may use no place in common", in.RuleName(rule))
		}
	}
}
