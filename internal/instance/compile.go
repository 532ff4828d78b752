package instance

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/model"
)

// addWorkload compiles the queries and rules, once the nodes and the network are compiled.
func (in *Instance) addWorkload() error {
	in.MaxMoves, in.fault = math.MaxInt, new(atomic.Pointer[model.InputError])
	c := newCompiler(in)
	c.addQueries()
	var operatorFault, streamFault error
	parallel.Both(len(in.Operators) >= parallelGrain,
		func() { operatorFault = c.addOperators() }, func() { streamFault = in.addStreams() })
	if operatorFault != nil {
		return operatorFault
	}
	if err := cmp.Or(c.addRules(), streamFault); err != nil {
		return err
	}
	if c.latencyUser != "" && !in.Network.LatencyKnown {
		return Errorf(in.Problem, in.Network.missingLatency, "no latency is given here, but %s needs one", c.latencyUser)
	}
	for _, add := range termSources {
		add(in)
	}
	in.Home = in.Empty()
	return nil
}

// parallelGrain is the number of operators or replicas that is worth a goroutine.
const parallelGrain = 4096

// compiler holds what is needed only while an instance is built.
type compiler struct {
	*Instance
	domains     *domains
	shareKeys   names.Index
	sharers     []sharer
	demands     []Figure    // what is left of the block that backs Operator.Demand
	noDemand    []Figure    // the Demand of every operator that gives none
	members     names.Index // the operators that rules may now name
	groupings   map[string]grouping
	expressions expressions
	latencyUser string // something that depends on latency, if anything does
}

func newCompiler(in *Instance) *compiler {
	c := &compiler{
		Instance: in, domains: newDomains(in), noDemand: make([]Figure, len(in.Resources)),
		groupings:   map[string]grouping{},
		expressions: expressions{in: in, known: map[string]*expression{}},
	}
	if r := slices.Index(in.Resources, model.OperatorsResource); r >= 0 {
		c.noDemand[r] = Figure{rest: 1}
	}
	return c
}

func (in *Instance) addNodes() {
	nodes := in.Problem.Nodes
	in.Nodes = make([]Node, len(nodes))
	in.nodeIndex.Reset(len(nodes))
	var limited, priced names.Index
	for i, node := range nodes {
		in.Nodes[i] = Node{Name: node.Name, FixedCost: float64(node.FixedCost)}
		in.nodeIndex.Add(node.Name)
		for resource := range node.Capacity {
			limited.Add(resource)
		}
		for resource := range node.Price {
			priced.Add(resource)
		}
	}
	in.Resources = distinct(slices.Concat(limited.List(), priced.List()))
	cells := len(nodes) * len(in.Resources)
	in.Capacity, in.Price = make([]float64, 0, cells), make([]float64, 0, cells)
	for _, node := range nodes {
		for _, resource := range in.Resources {
			capacity, given := node.Capacity[resource]
			if !given && (limited.Find(resource) == None || resource == model.OperatorsResource) {
				capacity = model.Quantity(math.Inf(1))
			}
			in.Capacity, in.Price = append(in.Capacity, float64(capacity)), append(in.Price, float64(node.Price[resource]))
		}
	}
}

// addQueries compiles all of each query but its Replicas, streams and Order, and makes room for its parts.
func (c *compiler) addQueries() {
	var tenants names.Index
	var operators, rules Span
	c.Queries = make([]Query, len(c.Problem.Queries))
	tenants.Reset(len(c.Queries))
	for q := range c.Queries {
		spec := &c.Problem.Queries[q]
		tenant, _ := tenants.Add(spec.TenantName())
		operators, rules = operators.next(len(spec.Operators)), rules.next(len(spec.Rules))
		c.Queries[q] = Query{
			Name: spec.Name, Tenant: tenant, Optional: spec.Value != nil, Value: valueOr(spec.Value, 0),
			MaxLatency: valueOr(spec.MaxLatency, math.Inf(1)), Operators: operators, Rules: rules,
		}
		if spec.MaxLatency != nil && c.latencyUser == "" {
			c.latencyUser = fmt.Sprintf("the max_latency of query %q", spec.Name)
		}
	}
	c.Tenants = tenants.List()
	c.Operators = make([]Operator, operators.End)
	c.Rules = make([]Rule, 0, int(rules.End)+len(c.Problem.Rules))
}

// indexOperators makes index that of a query's operators.
func indexOperators(index *names.Index, query *model.Query) {
	index.Reset(len(query.Operators))
	for i := range query.Operators {
		index.Add(query.Operators[i].Name)
	}
}

func valueOr[T ~float64](value *T, absent float64) float64 {
	if value == nil {
		return absent
	}
	return float64(*value)
}
