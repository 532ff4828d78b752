package failover

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// Failure describes the losses for which no failover was found.
type Failure struct {
	// Losses counts them, and Cause says what is in the way of the first.
	Losses int
	Cause  string
	// Involved lists the replicas that the first displaces, and those on the nodes that it overloads.
	Involved []int32
}

// Protect returns failovers for a feasible assignment, or else says why it found none. It starts
// from the standby nodes and the moves of a protection, which may be stale. If ctx ends first,
// it fails with no Cause.
func (p *Planner) Protect(ctx context.Context, a instance.Assignment, start Protection) (*Protection, Failure) {
	p.load(a, start.Standby)
	moves := make([][]Move, len(p.losses))
	var failure Failure
	for i := range p.losses {
		loss := &p.losses[i]
		p.enter(loss)
		if start.Moves != nil && p.find(ctx, start.Moves[i], 0) || p.find(ctx, nil, math.Inf(1)) {
			moves[i] = p.moves()
		} else if ctx.Err() != nil {
			failure.Losses = mostFailures
		} else if failure.Losses++; failure.Losses == 1 {
			failure.Cause, failure.Involved = p.obstacle(loss), p.involved()
		}
		if p.leave(loss); failure.Losses >= mostFailures || failure.Losses > 0 && len(a) > manyReplicas {
			break
		}
	}
	if failure.Losses > 0 {
		return nil, failure
	}
	return p.protection(moves), failure
}

// After mostFailures losses have failed the rest are not tried, or after one with manyReplicas. The
// count is a guide to a search that only small problems get far with.
const mostFailures, manyReplicas = 8, 2000

func (p *Planner) involved() []int32 {
	replicas := slices.Clone(p.displaced)
	p.s.Score()
	for i := range p.s.Faults() {
		if kind, node := p.s.Fault(i); kind == state.OverloadedNode {
			replicas = append(replicas, p.s.Hosted(node)...)
		}
	}
	return replicas
}

// protection pays for the nodes that some failovers use.
func (p *Planner) protection(moves [][]Move) *Protection {
	result, listed := &Protection{Moves: moves}, map[int32]bool{}
	for _, list := range moves {
		for _, move := range list {
			if node := move.Node; node != none && len(p.s.Hosted(node)) == 0 && !listed[node] {
				listed[node], result.Standby = true, append(result.Standby, node)
			}
		}
		p.s.Work += int64(len(list))
	}
	slices.Sort(result.Standby)
	for _, node := range result.Standby {
		result.Rent += p.in.Nodes[node].FixedCost
	}
	return result
}

// Prune tries to do without each standby node of what Protect last returned, dearest first, for some
// effort. After a few failures it passes over the nodes that have the same rent and losses.
func (p *Planner) Prune(ctx context.Context, best *Protection, effort int) *Protection {
	const failuresOfAKind = 2
	end := p.s.Work + int64(effort)*workPerEffort
	type kind struct {
		rent float64
		loss int32
	}
	failures, tried := map[kind]int{}, map[int32]bool{}
	for improved := best.Rent > 0; improved; {
		improved = false
		p.load(p.primary, best.Standby)
		for _, node := range slices.SortedStableFunc(slices.Values(best.Standby), func(a, b int32) int {
			return cmp.Compare(p.in.Nodes[b].FixedCost, p.in.Nodes[a].FixedCost)
		}) {
			k := kind{p.in.Nodes[node].FixedCost, none}
			if len(p.lossesOf[node]) > 0 {
				k.loss = p.lossesOf[node][0]
			}
			if k.rent == 0 || tried[node] || failures[k] >= failuresOfAKind || p.s.Work >= end || ctx.Err() != nil {
				continue
			}
			if moves := p.without(ctx, node, best.Moves); moves != nil {
				best, improved = p.protection(moves), true
				break
			}
			tried[node] = true
			failures[k]++
		}
	}
	return best
}

// without returns failovers that do without one standby node, and perhaps use others of less rent in all;
// nil if it finds none.
func (p *Planner) without(ctx context.Context, node int32, old [][]Move) [][]Move {
	p.unpay(node)
	paid := len(p.paid)
	moves := slices.Clone(old)
	allowance := p.in.Nodes[node].FixedCost * (1 - noise)
	for i := range p.losses {
		if !slices.ContainsFunc(old[i], func(move Move) bool { return move.Node == node }) {
			continue
		}
		before := len(p.paid)
		p.enter(&p.losses[i])
		found := p.find(ctx, old[i], 0) || p.cheaperExists(allowance) && p.find(ctx, old[i], allowance)
		moves[i] = p.moves()
		if p.leave(&p.losses[i]); !found {
			p.unpayFrom(paid)
			p.pay(node)
			return nil
		}
		for _, opened := range p.paid[before:] {
			allowance -= p.in.Nodes[opened].FixedCost
		}
	}
	return moves
}

func (p *Planner) cheaperExists(rent float64) bool {
	for node, paid := range p.isPaid {
		if !paid && p.in.Nodes[node].FixedCost < rent {
			return true
		}
	}
	return false
}
