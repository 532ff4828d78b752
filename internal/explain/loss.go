package explain

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/numbered"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Loss says what happens to a plan when some nodes are lost.
type Loss struct {
	Nodes []string `json:"nodes"`
	// Fits says that a plan was found in which everything that ran still runs.
	Fits bool `json:"fits"`
	// Causes says what is in the way of that.
	Causes []string `json:"causes,omitempty"`
	// Planned says that Plan is the present plan's own failover, and Excused names the replicas
	// that it need not run.
	Planned bool     `json:"planned,omitzero"`
	Excused []string `json:"excused,omitempty"`
	// Unpaid lists the nodes that Plan uses and the present plan does not pay for, each with
	// its fixed cost.
	Unpaid []Share `json:"unpaid,omitempty"`
	// Plan has the moves. Unless Fits, it gives up what it must; it is nil if that
	// does not help. Extra is its cost less the present one.
	Plan  *model.Plan `json:"plan,omitzero"`
	Extra float64     `json:"extra"`
}

// loss looks for a plan that keeps everything running, and else for one that rejects or
// drops what it may.
func (s *subject) loss(ctx context.Context, names []string) (*Loss, error) {
	const mostSolves = 5
	lost, sites, err := findLost(s.In, names)
	if err != nil {
		return nil, err
	}
	loss, problem := &Loss{Nodes: slices.Sorted(maps.Keys(lost))}, s.without(lost, sites)
	options := s.Options
	options.From, options.Time = s.Given, options.Time/mostSolves
	if failover := s.failoverFor(lost); failover != nil {
		return loss, s.follow(*failover, s.without(lost, nil), options, loss)
	}
	plan, err := s.keepRunning(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	if loss.Fits = plan.Status.Usable(); !loss.Fits {
		if loss.Causes = s.stranded(lost); loss.Causes == nil {
			loss.Causes = plan.Causes
		}
		if plan, err = outer.Place(ctx, problem, options); err != nil || !plan.Status.Usable() {
			return loss, err
		}
	}
	if loss.Plan, err = outer.Check(problem, plan, options); err != nil {
		return nil, err
	}
	loss.Extra, loss.Unpaid = loss.Plan.Cost-s.Checked.Cost, s.unpaidIn(plan)
	return loss, nil
}

// failoverFor returns the plan's own failover for exactly some nodes, if it has a sound one.
func (s *subject) failoverFor(lost map[string]bool) *Failover {
	kept := func(node int32) bool { return !lost[s.In.Nodes[node].Name] }
	for _, failover := range s.Failovers() {
		if s.Checked.Status.Usable() && len(failover.Nodes) == len(lost) && !slices.ContainsFunc(failover.Nodes, kept) {
			return &failover
		}
	}
	return nil
}

// follow fills in a loss from its failover.
func (s *subject) follow(failover Failover, problem *model.Problem, options model.Options, loss *Loss) (err error) {
	after := s.After(failover)
	for replica, node := range after {
		if node == instance.None && s.At[replica] != instance.None {
			loss.Excused = append(loss.Excused, s.In.ReplicaName(int32(replica)))
		}
	}
	if loss.Plan, err = outer.Check(problem, s.In.Plan(after), options); err != nil {
		return err
	}
	// The failover has passed the plan's own check, so only what it excuses seems broken here.
	loss.Plan.Status, loss.Plan.Violations = model.Feasible, []model.Violation{}
	loss.Fits, loss.Planned, loss.Extra = true, true, loss.Plan.Cost-s.Checked.Cost
	return nil
}

// keepRunning tries the nodes that are paid for, and then all. On each it tries the forced moves
// alone, and then as few more as it can find. It returns the first plan, or the last failure.
func (s *subject) keepRunning(ctx context.Context, problem *model.Problem, options model.Options) (plan *model.Plan, err error) {
	moreThanAnyGain := model.Quantity(min(1+math.Abs(s.Checked.Cost), float64(unlimited)))
	problems := []*model.Problem{s.asRunning(problem, moreThanAnyGain)}
	if slices.Contains(s.unpaid(), true) {
		problems = slices.Insert(problems, 0, s.onPaidNodes(problems[0]))
	}
	forcedOnly := options
	forcedOnly.MaxMoves = new(0)
	for _, p := range problems {
		for _, o := range []model.Options{forcedOnly, options} {
			if plan, err = outer.Place(ctx, p, o); err != nil || plan.Status.Usable() {
				return plan, err
			}
		}
	}
	return plan, nil
}

// unpaidIn returns the nodes that another plan uses and this one does not pay for, dearest first.
func (s *subject) unpaidIn(other *model.Plan) (nodes []Share) {
	used := map[string]bool{}
	for _, name := range other.Placement {
		used[name] = true
	}
	for i, unpaid := range s.unpaid() {
		if node := s.In.Nodes[i]; unpaid && used[node.Name] {
			nodes = append(nodes, Share{node.Name, node.FixedCost})
		}
	}
	descending(nodes, func(node *Share) float64 { return node.Cost })
	return nodes
}

// findLost reads each name as a node, or else as a site, or else as the name of counted nodes.
func findLost(in *instance.Instance, names []string) (nodes, sites map[string]bool, err error) {
	network := in.Network
	nodes, sites = map[string]bool{}, map[string]bool{}
	for _, name := range names {
		if _, ok := in.NodeIndex(name); ok {
			nodes[name] = true
			continue
		}
		sites[name] = slices.Contains(network.Sites, name)
		found, known := sites[name], slices.Clone(network.Sites)
		for i, node := range in.Nodes {
			stem, _ := numbered.Split(node.Name)
			if network.Sites[network.SiteOf[i]] == name || !sites[name] && stem == name {
				nodes[node.Name], found = true, true
			}
			known = append(known, node.Name)
		}
		if !found {
			return nil, nil, &model.InputError{Cause: fmt.Sprintf("unknown node or site %q%s", name, suggest.Hint(name, slices.Values(known)))}
		}
	}
	return nodes, sites, nil
}

// stranded names the first few needed operators that may use only lost nodes.
func (s *subject) stranded(lost map[string]bool) (causes []string) {
	const most = 5
	in := s.In
	for id := int32(0); int(id) < len(in.Operators) && len(causes) < most; id++ {
		op := &in.Operators[id]
		if s.needed(op) && !slices.ContainsFunc(op.Domain.Nodes, func(node int32) bool { return !lost[in.Nodes[node].Name] }) {
			cause := instance.Errorf(in.Problem, in.OperatorPointer(id), "operator %s may use only nodes that are lost", in.OperatorName(id))
			causes = append(causes, cause.Error())
		}
	}
	return causes
}
