package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/model"
)

const (
	// labelSchedulable is "true" on the nodes that take a pod with no tolerations.
	labelSchedulable = "berth/schedulable"
	// maxListedNodes is the longest list of an operator's nodes. A larger set gets a label,
	// which all the operators that may use it share.
	maxListedNodes = 32
	// maxSinglePods is the size up to which an annotated job has an operator for each pod.
	// Beyond it, the streams between all pairs of pods would outgrow the job.
	maxSinglePods = 100
)

// builder makes a problem. A pod is either free, or staying: then its node's capacity is
// net of it, and it appears only if a stream or a rule needs it, pinned.
type builder struct {
	*cluster
	settings Settings
	problem  *model.Problem
	current  *model.Plan
	ids      map[*pod]string // the name in plans of each pod that is a replica

	free        []*pod
	isFree      map[*pod]bool
	talking     map[*workload]bool // those that have traffic
	schedulable *nodeSet
	queries     []*query
	queryOf     map[*job]*query
	operatorOf  map[*pod]*operator
	outposts    map[string]bool     // the zones that hold an endpoint outside the cluster
	setLabels   map[*nodeSet]string // see maxListedNodes
	// penalty is the cost of one step against an owner's preference: more than all traffic.
	penalty model.Quantity
	// rollouts has the revision of the workloads that have new pods.
	rollouts map[*workload]string
}

// query is a job, or several that streams or preferences join.
type query struct {
	model.Query
	operators []*operator
	names     map[string]int // how often each has been asked for
	parts     map[*end][]*operator
	pairs     int
}

// operator is pods that are alike in all that the problem knows of them, or a stand-in for
// something that does not move, whose name then has a colon.
type operator struct {
	model.Operator
	query   *query
	pods    []*pod
	allowed *nodeSet          // nil if the operator is not free
	dislike map[*node]float64 // in steps against the owner's preferences
}

func (op *operator) id() string { return op.query.Name + "/" + op.Name }

// build returns the problem of placing the free pods. Unless whole is set, it leaves out
// the traffic that no choice can change.
func (c *cluster) build(free []*pod, flows []*flow, settings Settings, whole bool) (*builder, error) {
	b := &builder{
		cluster: c, settings: settings, schedulable: c.admitting(c.all, nil), talking: talking(flows),
		problem: &model.Problem{Version: model.Version, Network: settings.network()},
		current: &model.Plan{Version: model.Version, Placement: map[string]string{}},
		ids:     map[*pod]string{}, isFree: map[*pod]bool{}, queryOf: map[*job]*query{}, operatorOf: map[*pod]*operator{},
		outposts: map[string]bool{}, setLabels: map[*nodeSet]string{}, rollouts: map[*workload]string{},
	}
	for _, p := range free {
		b.isFree[p] = true
	}
	if !whole {
		flows = b.affected(flows)
	}
	b.markSingles(flows)
	b.holdSplitServers(flows)
	b.free = where(free, func(p *pod) bool { return b.isFree[p] })
	b.addNodes()
	b.addQueries(flows)
	for _, f := range flows {
		if err := b.addStreams(f, whole); err != nil {
			return nil, err
		}
	}
	if err := b.constrain(); err != nil {
		return nil, err
	}
	if err := b.prefer(); err != nil {
		return nil, err
	}
	for _, q := range b.queries {
		for _, op := range q.operators {
			q.Operators = append(q.Operators, b.finish(op))
		}
		if len(q.Operators) > 0 {
			b.problem.Queries = append(b.problem.Queries, q.Query)
		}
	}
	return b, nil
}

// affected returns the flows that have a free pod, and all those of a job that has one
// and a latency limit.
func (b *builder) affected(flows []*flow) []*flow {
	limited, moves := map[*job]bool{}, map[*end]bool{}
	for p := range b.isFree {
		limited[p.job] = p.job.maxLatency != nil
	}
	hasFree := func(e *end) bool {
		if _, known := moves[e]; !known {
			moves[e] = slices.ContainsFunc(e.pods, func(p *pod) bool { return b.isFree[p] })
		}
		return moves[e]
	}
	return where(flows, func(f *flow) bool { return limited[f.job] || hasFree(f.from) || hasFree(f.to) })
}

// markSingles finds the pods that cannot be replicas of one operator.
func (b *builder) markSingles(flows []*flow) {
	mark := func(lists ...[]*pod) {
		for _, p := range slices.Concat(lists...) {
			p.single = true
		}
	}
	mesh := map[*job]bool{}
	for _, f := range flows {
		mesh[f.job] = mesh[f.job] || f.from == f.to
		if f.partitioning == model.Forward {
			mark(f.from.pods, f.to.pods)
		}
	}
	for _, j := range b.jobs {
		if j.annotated && len(j.pods) <= maxSinglePods && !mesh[j] {
			mark(j.pods)
		}
	}
	for _, r := range b.relations {
		if owners, selected := b.freeOf(r.owners), b.freeOf(r.selected); needsPairs(r, owners, selected) {
			mark(owners, selected)
		}
	}
}

func (b *builder) freeOf(pods []*pod) []*pod {
	return where(pods, func(p *pod) bool { return b.isFree[p] })
}

// present reports whether a pod is somewhere, or will be.
func (b *builder) present(p *pod) bool { return b.isFree[p] || p.located() }

// addNodes adds the nodes, with the room that the staying pods leave.
func (b *builder) addNodes() {
	room := make([][]int64, len(b.nodes))
	for i, n := range b.nodes {
		room[i] = slices.Clone(n.free)
	}
	for _, p := range where(b.free, (*pod).located) {
		for _, r := range p.requests {
			if r.resource < len(room[p.host.index]) {
				room[p.host.index][r.resource] += r.amount
			}
		}
	}
	for i, n := range b.nodes {
		m := model.Node{Name: n.Name, Site: n.zone, Capacity: map[string]model.Quantity{}, Labels: map[string]string{}}
		maps.Copy(m.Labels, n.Labels)
		m.Labels[labelSchedulable] = strconv.FormatBool(b.schedulable.has(n))
		for resource, left := range room[i] {
			if _, listed := allocatable(n.Node)[b.resources[resource]]; listed {
				name, amount := b.quantity(request{resource, left})
				m.Capacity[name] = amount
			}
		}
		b.problem.Nodes = append(b.problem.Nodes, m)
	}
}

// addQueries joins jobs into queries, and gives each its pods as operators.
func (b *builder) addQueries(flows []*flow) {
	sets, involved := disjoint.New(len(b.jobs)), maps.Clone(b.isFree)
	join := func(j *job, pods []*pod) {
		for _, p := range pods {
			if joinable(j, p.job) {
				sets.Join(int32(j.index), int32(p.job.index))
			}
		}
	}
	used, joined := map[*job]bool{}, map[*end][]*pod{}
	for _, f := range flows {
		used[f.job] = true
		for _, e := range []*end{f.from, f.to} {
			pods, seen := joined[e]
			if !seen {
				pods = where(e.pods, b.present)
				joined[e] = pods[:min(1, len(pods))] // one now stands for all
			}
			join(f.job, pods)
			for _, p := range pods {
				involved[p] = true
			}
		}
	}
	// A soft rule cannot span queries.
	for _, r := range b.relations {
		if owners := b.freeOf(r.owners); r.soft && len(owners) > 0 {
			join(owners[0].job, append(owners, b.freeOf(r.selected)...))
		}
	}
	for _, w := range b.workloads {
		if free := b.freeOf(w.pods); len(free) > 0 {
			join(free[0].job, free)
		}
	}
	byRoot := map[int32]*query{}
	for _, annotated := range []bool{true, false} { // an annotated job gives its name to the query
		for _, j := range b.jobs {
			pods := where(j.pods, func(p *pod) bool { return involved[p] })
			if j.annotated != annotated || len(pods) == 0 && !used[j] {
				continue
			}
			root := sets.Find(int32(j.index))
			if byRoot[root] == nil {
				byRoot[root] = &query{
					Query: model.Query{Name: j.name, Tenant: j.namespace, MaxLatency: j.maxLatency},
					names: map[string]int{}, parts: map[*end][]*operator{},
				}
				b.queries = append(b.queries, byRoot[root])
			}
			b.queryOf[j] = byRoot[root]
			b.addOperators(byRoot[root], pods)
		}
	}
}

// likeness is equal for the pods that may be replicas of one operator.
type likeness struct {
	workload *workload
	operator string
	single   *pod
	latency  model.Millis
	host     *node // of a pod that stays, or that may stay where no new pod may go
	eligible *nodeSet
	moveCost model.Quantity
	rest     string
}

func (b *builder) likenessOf(p *pod) likeness {
	l := likeness{workload: p.workload, operator: p.operator, latency: p.latency, host: p.host}
	if p.single {
		l.single = p
	}
	if !b.isFree[p] {
		return l
	}
	l.eligible = cmp.Or(p.steered, b.eligible(p))
	l.moveCost = *cmp.Or(p.moveCost, &b.settings.Move)
	if p.located() && l.eligible.has(p.host) {
		l.host = nil
	}
	rest := fmt.Append(nil, p.requests, p.job.index)
	for _, r := range slices.Concat(p.carries, []*relation{{index: -1}}, p.selectedBy) {
		rest = fmt.Append(rest, " ", r.index)
	}
	for _, term := range ownPreferences(&p.ObjectMeta, &p.Spec) {
		rest = append(rest, term.String()...)
	}
	l.rest = string(rest)
	return l
}

func (b *builder) addOperators(q *query, pods []*pod) {
	slices.SortStableFunc(pods, func(a, b *pod) int { return byOrdinal(a.Name, b.Name) })
	first, byLikeness := len(q.operators), map[likeness]*operator{}
	for _, p := range pods {
		l := b.likenessOf(p)
		op := byLikeness[l]
		if op == nil {
			op = &operator{query: q, allowed: l.eligible, Operator: model.Operator{Latency: l.latency, MoveCost: l.moveCost}}
			switch {
			case l.eligible == nil:
				op.Pin = p.host.Name
			case l.host != nil:
				op.allowed = b.subset(b.all, fmt.Sprintf("%p and %s", l.eligible, l.host.Name), func(n *node) bool { return n == l.host || l.eligible.has(n) })
			}
			byLikeness[l] = op
			q.operators = append(q.operators, op)
		}
		op.pods = append(op.pods, p)
		b.operatorOf[p] = op
	}
	for _, op := range q.operators[first:] {
		p := op.pods[0]
		name := p.workload.label
		if len(op.pods) > 1 {
			op.Parallelism = len(op.pods)
		} else if p.single || len(p.workload.pods) > 1 {
			name = p.Name
		}
		if p.Namespace != q.Tenant {
			name = p.Namespace + "/" + name
		}
		op.Name = q.unique(name)
	}
}

// unique returns a name that no operator of the query has yet.
func (q *query) unique(name string) string {
	if q.names[name]++; q.names[name] > 1 {
		return q.unique(name + "@" + strconv.Itoa(q.names[name]))
	}
	return name
}

// standIn adds an operator that takes no room, and has a replica on each of some nodes.
// Those are all the same or all different.
func (b *builder) standIn(q *query, name, suffix string, nodes ...string) *operator {
	op := &operator{query: q, Operator: model.Operator{Name: q.unique(strings.ReplaceAll(name, "#", "") + ":" + suffix), Pin: nodes[0]}}
	if len(nodes) > 1 {
		op.Parallelism = len(nodes)
		if nodes[0] != nodes[1] {
			op.Pin, op.Nodes = "", nodes
			q.Rules = append(q.Rules, model.Rule{Apart: []string{op.Name}})
		}
	}
	for i, node := range nodes {
		b.current.Placement[q.ReplicaName(&op.Operator, i)] = node
	}
	q.operators = append(q.operators, op)
	return op
}

// finish completes an operator, once rules have narrowed its nodes.
func (b *builder) finish(op *operator) model.Operator {
	for i, p := range op.pods {
		b.ids[p] = op.query.ReplicaName(&op.Operator, i)
		if p.located() {
			b.current.Placement[b.ids[p]] = p.host.Name
		}
	}
	switch {
	case op.allowed == nil:
		return op.Operator
	case op.allowed == b.schedulable:
		op.Require = map[string]model.Values{labelSchedulable: {"true"}}
	case len(op.allowed.nodes) > maxListedNodes:
		op.Require = map[string]model.Values{b.labelFor(op.allowed): {"true"}}
	default:
		op.Nodes = []string{}
		for _, n := range op.allowed.nodes {
			op.Nodes = append(op.Nodes, n.Name)
		}
	}
	op.Demand = map[string]model.Figure{}
	for _, r := range op.pods[0].requests {
		name, amount := b.quantity(r)
		op.Demand[name] = model.Figure{Value: amount}
		if len(b.nodes) > 0 {
			b.problem.Nodes[0].Capacity[name] += 0 // a resource that no node has is a shortage, not a typo
		}
	}
	op.Cost = b.costOfDislike(op)
	return op.Operator
}

// labelFor returns a label that only the nodes of a set have.
func (b *builder) labelFor(set *nodeSet) string {
	if b.setLabels[set] == "" {
		b.setLabels[set] = "berth/set-" + strconv.Itoa(len(b.setLabels)+1)
		for _, n := range set.nodes {
			b.problem.Nodes[n.index].Labels[b.setLabels[set]] = "true"
		}
	}
	return b.setLabels[set]
}

// operatorsOf returns the operators of some pods, once each.
func (b *builder) operatorsOf(pods []*pod) (operators []*operator) {
	seen := map[*operator]bool{nil: true}
	for _, p := range pods {
		if op := b.operatorOf[p]; !seen[op] {
			seen[op] = true
			operators = append(operators, op)
		}
	}
	return operators
}
