package instance

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// Compile validates a problem and compiles it. Its errors are *model.InputError.
// The problem must not change while the instance is in use.
func Compile(p *model.Problem) (*Instance, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	network, err := compileNetwork(p)
	if err != nil {
		return nil, err
	}
	in := &Instance{Problem: p, Network: network, MaxMoves: math.MaxInt, fault: new(atomic.Pointer[model.InputError])}
	in.addNodes()
	c := newCompiler(in)
	for q := range p.Queries {
		if err := c.addQuery(int32(q)); err != nil {
			return nil, err
		}
	}
	if err := c.addSharedRules(); err != nil {
		return nil, err
	}
	in.incident = incidentStreams(len(in.Operators), in.Streams)
	if err := in.orderOperators(); err != nil {
		return nil, err
	}
	if c.latencyUser != "" && !network.LatencyKnown {
		return nil, fault(p, network.missingLatency, "no latency is given here, but %s needs one", c.latencyUser)
	}
	c.addShares()
	in.Home = in.Empty()
	return in, nil
}

// compiler holds what is needed only while an instance is built.
type compiler struct {
	*Instance
	domains     *domains
	tenants     map[string]int32
	sharers     map[string][]int32 // operators by share key
	demands     []Figure           // what is left of the block that backs Operator.Demand
	groupings   map[string]grouping
	expressions expressions
	latencyUser string // something that depends on latency, if anything does
}

func newCompiler(in *Instance) *compiler {
	operators, streams := 0, 0
	for _, q := range in.Problem.Queries {
		operators, streams = operators+len(q.Operators), streams+len(q.Streams)
	}
	in.Queries = make([]Query, 0, len(in.Problem.Queries))
	in.Operators, in.Streams = make([]Operator, 0, operators), make([]Stream, 0, streams)
	return &compiler{
		Instance: in, domains: newDomains(in), demands: make([]Figure, operators*len(in.Resources)),
		tenants: map[string]int32{}, sharers: map[string][]int32{}, groupings: map[string]grouping{},
		expressions: expressions{in: in, known: map[string]*expression{}},
	}
}

func (in *Instance) addNodes() {
	nodes := in.Problem.Nodes
	in.Nodes, in.nodeIndex = make([]Node, len(nodes)), make(map[string]int32, len(nodes))
	limited := map[string]bool{}
	for i, node := range nodes {
		in.Nodes[i], in.nodeIndex[node.Name] = Node{Name: node.Name, FixedCost: float64(node.FixedCost)}, int32(i)
		for resource := range node.Capacity {
			limited[resource] = true
		}
		for resource := range node.Price {
			if !limited[resource] {
				limited[resource] = false
			}
		}
	}
	in.Resources = slices.Sorted(maps.Keys(limited))
	for _, node := range nodes {
		for _, resource := range in.Resources {
			capacity, given := node.Capacity[resource]
			if !given && (!limited[resource] || resource == model.Operators) {
				capacity = model.Quantity(math.Inf(1))
			}
			in.Capacity, in.Price = append(in.Capacity, float64(capacity)), append(in.Price, float64(node.Price[resource]))
		}
	}
}

func (c *compiler) addQuery(q int32) error {
	spec := &c.Problem.Queries[q]
	tenant, known := c.tenants[spec.TenantName()]
	if !known {
		tenant = int32(len(c.Tenants))
		c.tenants[spec.TenantName()], c.Tenants = tenant, append(c.Tenants, spec.TenantName())
	}
	c.Queries = append(c.Queries, Query{
		Name: spec.Name, Tenant: tenant, Optional: spec.Value != nil, Value: valueOr(spec.Value, 0),
		MaxLatency: valueOr(spec.MaxLatency, math.Inf(1)),
		Operators:  after(c.Operators, len(spec.Operators)), Replicas: after(c.OperatorOf, 0),
		Streams: after(c.Streams, len(spec.Streams)), Rules: after(c.Rules, len(spec.Rules)),
	})
	query := &c.Queries[q]
	c.TotalValue += query.Value
	if query.HasLatencyLimit() && c.latencyUser == "" {
		c.latencyUser = fmt.Sprintf("the max_latency of query %q", spec.Name)
	}

	index := make(map[string]int32, len(spec.Operators))
	for i := range spec.Operators {
		index[spec.Operators[i].Name] = int32(len(c.Operators))
		if err := c.addOperator(q, &spec.Operators[i]); err != nil {
			return err
		}
	}
	query.Replicas.End = int32(len(c.OperatorOf))
	for _, s := range spec.Streams {
		c.addStream(index[s.From], index[s.To], s)
	}
	for i := range spec.Rules {
		if err := c.addRule(q, &spec.Rules[i], index); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) addOperator(q int32, spec *model.Operator) (err error) {
	id, resources := int32(len(c.Operators)), len(c.Resources)
	c.Operators = append(c.Operators, Operator{
		Name: spec.Name, Query: q, Replicas: after(c.OperatorOf, spec.Replicas()), Domain: c.domains.of(spec),
		Demand: c.demands[:resources:resources], Latency: float64(spec.Latency), MoveCost: float64(spec.MoveCost),
		Optional: spec.Value != nil, Value: valueOr(spec.Value, 0),
	})
	op := &c.Operators[id]
	c.demands = c.demands[resources:]
	c.TotalValue += op.Value
	for range spec.Replicas() {
		c.OperatorOf = append(c.OperatorOf, id)
	}
	if spec.Share != "" {
		c.sharers[spec.Share] = append(c.sharers[spec.Share], id)
	}

	compile := func(f model.Figure, key, resource string) Figure {
		figure, uncovered := c.figure(f, op.Domain)
		if uncovered != None && err == nil {
			at := c.OperatorPointer(id).Key(key)
			if resource != "" {
				at = at.Key(resource)
			}
			err = fault(c.Problem, at, "%s does not cover node %q, which operator %q may use; add it, or %q for all other nodes",
				key, c.Nodes[uncovered].Name, c.OperatorName(id), model.OtherNodes)
		}
		return figure
	}
	op.Cost, op.Utility = compile(spec.Cost, "cost", ""), compile(spec.Utility, "utility", "")
	for r, resource := range c.Resources {
		if resource == model.Operators {
			op.Demand[r] = Figure{rest: 1}
		} else {
			op.Demand[r] = compile(spec.Demand[resource], "demand", resource)
		}
	}
	return err
}

func (c *compiler) addStream(from, to int32, spec model.Stream) {
	pairs := c.Operators[from].Replicas.Len()
	if spec.Partitioning != model.Forward && spec.Partitioning != model.Broadcast {
		pairs *= c.Operators[to].Replicas.Len()
	}
	c.Streams = append(c.Streams, Stream{From: from, To: to, Rate: float64(spec.Rate) / float64(pairs), Forward: spec.Partitioning == model.Forward})
}

// addShares groups the replicas that have one key and index.
func (c *compiler) addShares() {
	c.ShareOf = filled(c.Replicas(), None)
	for _, key := range slices.Sorted(maps.Keys(c.sharers)) {
		var groups [][]int32
		for _, op := range c.sharers[key] {
			replicas := c.Operators[op].Replicas
			for i := range replicas.Len() {
				if i == len(groups) {
					groups = append(groups, nil)
				}
				groups[i] = append(groups[i], replicas.First+int32(i))
			}
		}
		for _, group := range groups {
			if len(group) < 2 {
				break
			}
			for _, replica := range group {
				c.ShareOf[replica] = int32(len(c.Shares))
			}
			c.Shares = append(c.Shares, group)
		}
	}
}

// orderOperators sorts each query's operators along its streams.
func (in *Instance) orderOperators() error {
	waiting, order := make([]int32, len(in.Operators)), make([]int32, 0, len(in.Operators))
	for _, s := range in.Streams {
		waiting[s.To]++
	}
	for q := range in.Queries {
		query, first := &in.Queries[q], len(order)
		for op := range query.Operators.All() {
			if waiting[op] == 0 {
				order = append(order, op)
			}
		}
		for i := first; i < len(order); i++ {
			for _, s := range in.StreamsOf(order[i]) {
				if to := in.Streams[s].To; to != order[i] {
					if waiting[to]--; waiting[to] == 0 {
						order = append(order, to)
					}
				}
			}
		}
		if len(order)-first == query.Operators.Len() {
			query.Order = slices.Clip(order[first:])
		} else if query.HasLatencyLimit() {
			return fault(in.Problem, QueryPointer(int32(q)).Key("max_latency"),
				"query %q has a max_latency, but its streams form a cycle through %q", query.Name, in.Operators[in.onCycle(query, waiting)].Name)
		}
	}
	return nil
}

// onCycle walks upstream among the operators still waiting until one repeats.
func (in *Instance) onCycle(query *Query, waiting []int32) int32 {
	op := query.Operators.First
	for waiting[op] == 0 {
		op++
	}
	for seen := map[int32]bool{}; !seen[op]; {
		seen[op] = true
		for _, s := range in.StreamsOf(op) {
			if from := in.Streams[s].From; from != op && waiting[from] > 0 {
				op = from
				break
			}
		}
	}
	return op
}

func fault(p *model.Problem, at pointer.Pointer, format string, args ...any) *model.InputError {
	return &model.InputError{Position: p.Locate(string(at)), Cause: fmt.Sprintf(format, args...)}
}

// after returns the span of the next n items to be appended to list.
func after[T any](list []T, n int) Span { return Span{int32(len(list)), int32(len(list) + n)} }

func valueOr[T ~float64](value *T, absent float64) float64 {
	if value == nil {
		return absent
	}
	return float64(*value)
}

func filled[T any](n int, value T) []T { return slices.Repeat([]T{value}, n) }
