// Package failover finds and verifies, for each loss of nodes that a plan must survive, new nodes
// for the replicas that were there, and chooses the standby nodes that this takes.
//
// A failover is a bin packing with the other replicas fixed. The displaced ones go, largest first,
// to the paid nodes with the most room of the kind that they need, and a local search of moves and
// swaps removes what overload is left (repair.go). A few replicas are placed by enumeration
// (exact.go). Standby nodes are added as they are needed, and then dropped or traded for cheaper
// ones while the failovers can be repaired (standby.go).
package failover

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/model"
)

const none = instance.None

// Loss is some nodes that fail together.
type Loss struct {
	// Name is the loss's key in a plan's Failover, and Words what a message calls it.
	Name, Words string
	Nodes       []int32
	// Single says that the loss is one of each node by itself.
	Single bool
}

// Losses lists the losses that the nodes of an instance must survive.
func Losses(in *instance.Instance, survive []model.Survival) (losses []Loss) {
	for _, item := range survive {
		places := map[string]int{}
		for node := range in.Nodes {
			name := in.Nodes[node].Name
			if item.By == "" {
				losses = append(losses, Loss{Name: name, Words: "the loss of node " + name, Nodes: []int32{int32(node)}, Single: true})
				continue
			}
			value, _ := in.Problem.Nodes[node].Label(item.By)
			place, known := places[value]
			if !known {
				place, places[value] = len(losses), len(losses)
				losses = append(losses, Loss{Name: value, Words: fmt.Sprintf("the loss of %s %s", item.By, value)})
				if len(survive) > 1 {
					losses[place].Name = item.By + "=" + value
				}
			}
			losses[place].Nodes = append(losses[place].Nodes, int32(node))
		}
	}
	return losses
}

// Move gives a displaced replica its new node, or None if it is excused.
type Move struct{ Replica, Node int32 }

// Protection is what lets an assignment survive.
type Protection struct {
	// Standby lists, in order, the nodes that are paid for and host nothing. Rent is their fixed cost.
	Standby []int32
	Rent    float64
	// Moves is indexed by loss.
	Moves [][]Move
}

// Planner finds failovers for the assignments of one instance. It is not safe for concurrent use.
type Planner struct {
	// in has the rates that a failover must carry, and every query optional, as all its replicas may be excused.
	in     *instance.Instance
	losses []Loss
	s      *state.State
	random *rand.Rand
	// primary is the assignment before any loss.
	primary instance.Assignment

	// paid lists the nodes that a failover may use, and cursor is where a scan of them starts.
	paid   []int32
	isPaid []bool
	cursor int
	// lossesOf lists each node's losses by label, and paidIn counts the paid nodes of each of those.
	lossesOf [][]int32
	paidIn   []int

	// The loss in force.
	lost      []bool
	displaced []int32
	// lostGroups counts, for each hard spread of a displaced replica, its groups with no node left.
	lostGroups map[int32]int
	// groupSizes counts the nodes of each group that a spread compares, and emptied lists the groups
	// that the loss empties. Their key is the first of Rule.Counted, which rules that are alike share.
	groupSizes map[*int32]map[int32]int
	emptied    map[*int32][]int32

	// unit is the largest finite capacity for each resource, and sizes the greatest share of that
	// which each replica takes.
	unit, sizes []float64
	// coupled marks the operators that limits other than capacity, apart and spread tie to other replicas.
	coupled []bool
}

// New returns a planner for failovers that carry the instance's rates times a headroom.
func New(in *instance.Instance, losses []Loss, headroom float64, seed uint64) (*Planner, error) {
	grown, err := grow(in, headroom)
	if err != nil {
		return nil, err
	}
	nodes := len(in.Nodes)
	p := &Planner{
		in: grown, losses: losses, s: state.New(state.NewTables(grown)), random: rand.New(rand.NewPCG(seed, 0x6661696c)),
		isPaid: make([]bool, nodes), lossesOf: make([][]int32, nodes), paidIn: make([]int, len(losses)), lost: make([]bool, nodes),
		lostGroups: map[int32]int{}, groupSizes: map[*int32]map[int32]int{}, emptied: map[*int32][]int32{},
	}
	p.s.AllowMissing()
	for i, loss := range losses {
		for _, node := range loss.Nodes {
			if !loss.Single {
				p.lossesOf[node] = append(p.lossesOf[node], int32(i))
			}
		}
	}
	p.addSizes()
	p.coupled = make([]bool, len(grown.Operators))
	for id := range p.coupled {
		p.coupled[id] = p.s.Features.Has(instance.Bandwidths|instance.MissingRoutes) || grown.Queries[grown.Operators[id].Query].HasLatencyLimit() ||
			slices.ContainsFunc(p.s.RulesOf(int32(id)), func(i int32) bool {
				rule := &grown.Rules[i]
				return rule.Hard() && (rule.Kind == instance.Together || rule.Kind == instance.Must)
			})
	}
	return p, nil
}

// grow returns an instance with the same indices, whose stated rates are those of a failover.
func grow(in *instance.Instance, headroom float64) (*instance.Instance, error) {
	grown := in.Replacing(nil, nil)
	if headroom != 1 {
		problem, err := lower.Expand(in.Problem, headroom)
		if err != nil {
			return nil, err
		}
		if grown, err = instance.PrepareValid(problem, model.Options{}); err != nil {
			return nil, err
		}
	}
	grown.MinHeadroom, grown.Queries = 1, slices.Clone(grown.Queries)
	for q := range grown.Queries {
		grown.Queries[q].Optional = true
	}
	return grown, nil
}

func (p *Planner) addSizes() {
	in := p.in
	p.unit, p.sizes = make([]float64, len(in.Resources)), make([]float64, in.Replicas())
	for cell, capacity := range in.Capacity {
		if r := cell % len(p.unit); !math.IsInf(capacity, 1) {
			p.unit[r] = max(p.unit[r], capacity)
		}
	}
	for replica := range int32(len(p.sizes)) {
		op := in.Operator(replica)
		for r, unit := range p.unit {
			if unit > 0 && len(op.Domain.Nodes) > 0 {
				p.sizes[replica] = max(p.sizes[replica], op.DemandOf(replica, r, op.Domain.Nodes[0])/unit)
			}
		}
	}
}

// Fault returns the first error that a rule's expression has raised, or nil.
func (p *Planner) Fault() error { return p.in.Fault() }

// Effort returns about the effort, in the units of model.Options, that the planner has spent.
func (p *Planner) Effort() int { return int(p.s.Work / workPerEffort) }

// workPerEffort is the number of state's steps that take about a millisecond.
const workPerEffort = 100_000

// load makes an assignment the primary one. Its nodes, the free ones and some more are paid for.
func (p *Planner) load(a instance.Assignment, standby []int32) {
	p.primary = a
	p.s.Load(a)
	p.unpayFrom(0)
	for node := range int32(len(p.in.Nodes)) {
		if len(p.s.Hosted(node)) > 0 || p.in.Nodes[node].FixedCost == 0 {
			p.pay(node)
		}
	}
	for _, node := range standby {
		p.pay(node)
	}
	// A scan looks at a few nodes in a row, which should be of all sites.
	p.random.Shuffle(len(p.paid), func(i, j int) { p.paid[i], p.paid[j] = p.paid[j], p.paid[i] })
	p.s.Work += int64(len(a) + len(p.in.Nodes))
}

func (p *Planner) pay(node int32) {
	if !p.isPaid[node] {
		p.isPaid[node], p.paid = true, append(p.paid, node)
		for _, loss := range p.lossesOf[node] {
			p.paidIn[loss]++
		}
	}
}

// unpayFrom stops paying for all but the first nodes.
func (p *Planner) unpayFrom(keep int) {
	for _, node := range p.paid[keep:] {
		p.isPaid[node] = false
		for _, loss := range p.lossesOf[node] {
			p.paidIn[loss]--
		}
	}
	p.paid = p.paid[:keep]
}

// unpay stops paying for one node.
func (p *Planner) unpay(node int32) {
	i, last := slices.Index(p.paid, node), len(p.paid)-1
	p.paid[i], p.paid[last] = p.paid[last], node
	p.unpayFrom(last)
}

// enter stops the replicas on the nodes of a loss.
func (p *Planner) enter(loss *Loss) {
	p.displaced = p.displaced[:0]
	for _, node := range loss.Nodes {
		p.lost[node] = true
		p.displaced = append(p.displaced, p.s.Hosted(node)...)
	}
	slices.Sort(p.displaced)
	for _, replica := range p.displaced {
		p.s.Set(replica, none)
	}
	for _, replica := range p.displaced {
		for _, i := range p.s.RulesOf(p.in.OperatorOf[replica]) {
			if _, seen := p.lostGroups[i]; !seen && p.isHard(i, instance.Spread) {
				p.lostGroups[i] = len(p.groupsLost(&p.in.Rules[i], loss))
				p.s.AddGroups(i, -p.lostGroups[i])
			}
		}
	}
	p.s.Forget()
}

// leave restores the primary assignment.
func (p *Planner) leave(loss *Loss) {
	for rule, groups := range p.lostGroups {
		p.s.AddGroups(rule, groups)
	}
	clear(p.lostGroups)
	clear(p.emptied)
	for _, node := range loss.Nodes {
		p.lost[node] = false
	}
	for _, replica := range p.displaced {
		p.s.Set(replica, p.primary[replica])
	}
	p.s.Forget()
}

func (p *Planner) isHard(rule int32, kind instance.RuleKind) bool {
	return p.in.Rules[rule].Kind == kind && p.in.Rules[rule].Hard()
}

// groupsLost lists the groups of a spread in which a loss leaves its operators no node.
func (p *Planner) groupsLost(rule *instance.Rule, loss *Loss) (groups []int32) {
	count := func(sizes map[int32]int, node int32) {
		if slices.ContainsFunc(rule.Operators, func(op int32) bool { return p.in.Operators[op].Domain.Has(node) }) {
			sizes[rule.Group[node]]++
		}
	}
	if len(rule.Counted) == 0 {
		return nil
	}
	key := &rule.Counted[0]
	if groups, known := p.emptied[key]; known {
		return groups
	}
	if p.groupSizes[key] == nil {
		p.groupSizes[key] = map[int32]int{}
		for node := range int32(len(p.in.Nodes)) {
			count(p.groupSizes[key], node)
		}
	}
	lost := map[int32]int{}
	for _, node := range loss.Nodes {
		count(lost, node)
	}
	p.s.Work += int64(len(loss.Nodes))
	for group, size := range lost {
		if size == p.groupSizes[key][group] {
			groups = append(groups, group)
		}
	}
	p.emptied[key] = groups
	return groups
}

// excused reports whether a stopped replica is barred from every node left, paid or not.
func (p *Planner) excused(replica int32) bool {
	nodes := p.in.Operator(replica).Domain.Nodes
	for i := range nodes {
		// From both ends, as the lost nodes are most often a run.
		node := nodes[i/2]
		if i%2 == 1 {
			node = nodes[len(nodes)-1-i/2]
		}
		if !p.lost[node] && !p.keptApart(replica, node) {
			return false
		}
	}
	return true
}

// keptApart reports whether a hard apart bars a stopped replica from a node.
func (p *Planner) keptApart(replica, node int32) bool {
	return slices.ContainsFunc(p.s.RulesOf(p.in.OperatorOf[replica]), func(i int32) bool {
		return p.isHard(i, instance.Apart) && p.s.InGroup(i, node) > 0
	})
}

// homeless returns a displaced replica that is neither placed nor excused, or None.
func (p *Planner) homeless() int32 {
	for _, replica := range p.displaced {
		if p.s.Node[replica] == none && !p.excused(replica) {
			return replica
		}
	}
	return none
}

func (p *Planner) excess() float64 {
	_, excess := p.s.Score()
	return excess
}

// holds reports whether the state is a failover of the loss in force.
func (p *Planner) holds() bool { return p.excess() == 0 && p.homeless() == none }

// usable reports whether a failover may put a replica on a node, if there is room.
func (p *Planner) usable(replica, node int32) bool {
	return p.isPaid[node] && !p.lost[node] && p.in.Operator(replica).Domain.Has(node)
}

func (p *Planner) moves() []Move {
	moves := make([]Move, len(p.displaced))
	for i, replica := range p.displaced {
		moves[i] = Move{replica, p.s.Node[replica]}
	}
	return moves
}
