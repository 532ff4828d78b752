package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Costs prices a placement.
type Costs struct {
	// Network joins zones, which are its sites. If nil, a unit of rate costs 1
	// and takes 1 ms between zones, and is free and takes 0.2 ms within one.
	Network *model.Network
	// Move is the cost of moving a pod that does not declare its own.
	Move model.Quantity
}

// Imported is a cluster in berth's terms.
type Imported struct {
	// Problem has a query for each job, and an operator for each of its pods.
	Problem *model.Problem
	// Current is where those pods are now.
	Current *model.Plan
	// Warnings says what the problem leaves out or assumes.
	Warnings []string
}

// Import returns the problem of placing every job afresh, around the other pods.
func Import(s *Snapshot, costs Costs) (*Imported, error) {
	c := newCluster(s)
	if len(c.nodes) == 0 {
		return nil, &model.InputError{Cause: "there are no nodes; pods alone do not describe a cluster (kubectl get nodes,pods -A -o json)"}
	}
	var warnings []string
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	var whole []*job
	for _, j := range c.jobs {
		if j.fault != nil {
			return nil, &model.InputError{Cause: j.fault.Error()}
		}
		missing := j.missing()
		if warn(missing != nil, "job %s is left out: %v", j.name, missing); missing == nil {
			whole = append(whole, j)
		}
	}
	b, err := c.build(whole, costs, func(*member) bool { return true })
	if err != nil {
		return nil, &model.InputError{Cause: err.Error()}
	}
	if err := b.problem.Validate(); err != nil {
		return nil, err
	}
	warn(len(s.Pods) == 0, "there are no pods, so every node counts as empty")
	warn(len(s.Skipped) > 0, "only the kinds Node, Pod and PersistentVolume are read; skipped %q", slices.Compact(slices.Sorted(slices.Values(s.Skipped))))
	warn(c.zones[noZone], "nodes without the label %s share the site %s", corev1.LabelTopologyZone, noZone)
	warn(len(b.schedulable) < len(c.nodes), "%d of %d nodes are tainted, cordoned or not ready; queries that you add avoid them with require: {%s: \"true\"}",
		len(c.nodes)-len(b.schedulable), len(c.nodes), labelSchedulable)
	return &Imported{Problem: b.problem, Current: b.current, Warnings: warnings}, nil
}

// maxPairs limits the pairs of pods that one job's streams or rules may join.
const maxPairs = 1_000_000

// builder turns jobs into a problem. Each pod is an operator of its own, since
// replicas differ in where they are, may go and have their volumes. A pod is
// either free, or staying: then it is pinned, and its node's capacity is net of it.
type builder struct {
	*cluster
	costs   Costs
	problem *model.Problem
	current *model.Plan

	free        []*member
	staying     []*corev1.Pod              // every pod that has a node and is not free
	ids         map[*corev1.Pod]string     // of the pods that are operators
	allowed     map[*member][]*corev1.Node // for each free pod
	schedulable []*corev1.Node
	pairs       map[*job]int
	bystanders  model.Query
	outposts    map[string]bool // the zones that hold an endpoint
	softRules   map[*job][]model.Rule
	crowded     map[*member]bool // the free pods of a spread that crowds a zone
}

// build returns the problem of placing those pods of jobs that isFree picks,
// and those that have no node.
func (c *cluster) build(jobs []*job, costs Costs, isFree func(*member) bool) (*builder, error) {
	b := &builder{
		cluster: c, costs: costs, problem: &model.Problem{Version: model.Version},
		current: &model.Plan{Version: model.Version, Placement: map[string]string{}},
		ids:     map[*corev1.Pod]string{}, allowed: map[*member][]*corev1.Node{}, pairs: map[*job]int{},
		outposts: map[string]bool{}, softRules: map[*job][]model.Rule{}, crowded: map[*member]bool{},
		bystanders: model.Query{Name: "other-pods"},
	}
	free := map[*corev1.Pod]bool{}
	for _, j := range jobs {
		for _, m := range j.pods {
			if b.ids[m.Pod] = m.id(); c.host(m.Pod) == nil || isFree(m) {
				b.free, free[m.Pod] = append(b.free, m), true
			}
		}
	}
	b.staying = slices.DeleteFunc(slices.Clone(c.pods), func(pod *corev1.Pod) bool { return free[pod] || c.host(pod) == nil })
	b.schedulable = slices.DeleteFunc(slices.Clone(c.nodes), func(node *corev1.Node) bool { return !admits(node, nil) })
	b.problem.Nodes, b.problem.Network = c.modelNodes(b.staying), costs.network()
	if err := b.constrain(); err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if err := b.addQuery(j); err != nil {
			return nil, fmt.Errorf("job %s: %w", j.name, err)
		}
	}
	if len(b.bystanders.Operators) > 0 {
		b.problem.Queries = append(b.problem.Queries, b.bystanders)
	}
	return b, nil
}

// network declares the sites of all links, as a measured network has more of
// them than a cluster has zones.
func (c Costs) network() *model.Network {
	if c.Network == nil {
		return &model.Network{
			WithinSite: &model.Hop{Latency: new(model.Millis(0.2))},
			Default:    &model.Hop{Cost: 1, Latency: new(model.Millis(1))},
		}
	}
	network := *c.Network
	network.Sites = network.SiteNames()
	return &network
}

func (b *builder) addQuery(j *job) error {
	query := model.Query{Name: j.name, Tenant: j.namespace, MaxLatency: j.maxLatency, Rules: b.softRules[j]}
	replicas := map[string][]string{} // the query's operators, for each name that streams use
	for _, m := range slices.SortedFunc(slices.Values(j.pods), func(a, b *member) int { return byOrdinal(a.Pod, b.Pod) }) {
		query.Operators, replicas[m.operator] = append(query.Operators, b.operator(m)), append(replicas[m.operator], m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(j.endpoints)) {
		if replicas[name] != nil {
			return fmt.Errorf("%q is both an endpoint and an operator", name)
		}
		nodes, err := b.locate(j, j.endpoints[name])
		if err != nil {
			return fmt.Errorf("endpoint %q: %w", name, err)
		}
		for i, node := range nodes {
			op := model.Operator{Name: fmt.Sprintf("%s:%d", name, i), Pin: node} // no pod's name has a colon
			query.Operators, replicas[name] = append(query.Operators, op), append(replicas[name], op.Name)
			b.current.Placement[j.name+"/"+op.Name] = node
		}
	}
	for _, stream := range j.streams {
		from, to := replicas[stream.From], replicas[stream.To]
		pairs := len(from) * len(to)
		if stream.Partitioning == model.Forward {
			pairs = max(len(from), len(to))
		}
		if err := b.countPairs(j, pairs); err != nil {
			return err
		}
		query.Streams = appendPairs(query.Streams, stream, from, to)
	}
	b.problem.Queries = append(b.problem.Queries, query)
	return nil
}

func (b *builder) countPairs(j *job, pairs int) error {
	if b.pairs[j] += pairs; b.pairs[j] > maxPairs {
		return fmt.Errorf("its streams and rules join more pairs of pods than the limit of %d", maxPairs)
	}
	return nil
}

// appendPairs splits a stream over pairs of replicas. The sides of a forward
// stream differ in size during a rolling update; the smaller then wraps round.
func appendPairs(streams []model.Stream, stream model.Stream, from, to []string) []model.Stream {
	if stream.Partitioning == model.Forward {
		n := max(len(from), len(to))
		for i := range n {
			streams = append(streams, model.Stream{From: from[i%len(from)], To: to[i%len(to)], Rate: stream.Rate / model.Quantity(n)})
		}
		return streams
	}
	rate := stream.Rate / model.Quantity(len(from))
	if stream.Partitioning != model.Broadcast {
		rate /= model.Quantity(len(to))
	}
	for _, sender := range from {
		for _, receiver := range to {
			streams = append(streams, model.Stream{From: sender, To: receiver, Rate: rate})
		}
	}
	return streams
}

func (b *builder) operator(m *member) model.Operator {
	op := model.Operator{Name: m.Name, Latency: m.latency}
	if host := b.host(m.Pod); host != nil {
		b.current.Placement[m.id()] = host.Name
	}
	allowed, free := b.allowed[m]
	switch {
	case !free:
		op.Pin = location(m.Pod)
		return op
	case slices.Equal(allowed, b.schedulable):
		op.Require = map[string]model.Values{labelSchedulable: {"true"}}
	default:
		op.Nodes = make([]string, len(allowed))
		for i, node := range allowed {
			op.Nodes[i] = node.Name
		}
	}
	op.MoveCost, op.Demand = *cmp.Or(m.moveCost, &b.costs.Move), map[string]model.Figure{}
	for name, amount := range requests(m.Pod) {
		op.Demand[string(name)] = model.Figure{Value: quantity(name, amount)}
		if nodes := b.problem.Nodes; len(nodes) > 0 {
			nodes[0].Capacity[string(name)] += 0 // a resource that no node has is a shortage, not a typo
		}
	}
	return op
}

// locate returns the node of each of an endpoint's replicas.
func (b *builder) locate(j *job, e endpoint) (nodes []string, err error) {
	switch {
	case e.Zone != "":
		if !b.zones[e.Zone] && !slices.Contains(b.problem.Network.Sites, e.Zone) {
			return nil, fmt.Errorf("neither a node nor the network has zone %q%s", e.Zone, suggest.Hint(e.Zone, maps.Keys(b.zones)))
		}
		name := "zone:" + e.Zone // stands for a machine outside the cluster
		if !b.outposts[name] {
			b.outposts[name], b.problem.Nodes = true, append(b.problem.Nodes, model.Node{Name: name, Site: e.Zone})
		}
		return []string{name}, nil
	case e.Node != "":
		if b.node[e.Node] == nil {
			return nil, fmt.Errorf("there is no node %q%s", e.Node, suggest.Hint(e.Node, maps.Keys(b.node)))
		}
		return []string{e.Node}, nil
	}
	selector, err := labels.Parse(e.Selector)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(e.Namespace, j.namespace)
	for _, pod := range b.pods {
		if pod.Namespace == namespace && pod.DeletionTimestamp == nil && b.host(pod) != nil && selector.Matches(labels.Set(pod.Labels)) {
			nodes = append(nodes, location(pod))
		}
	}
	if nodes == nil {
		return nil, fmt.Errorf("no pod on a node matches %q in namespace %s", e.Selector, namespace)
	}
	return nodes, nil
}
