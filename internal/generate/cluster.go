package generate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

const (
	maxClusterReplicas = 2_000_000
	// maxParallelism is the model's limit.
	maxParallelism = 100_000
	// crossZoneCost is about a cloud's price for a GB between two zones.
	crossZoneCost = 0.02
)

var zoneNames = []string{"a", "b", "c"}

// clusterShape says how to draw the jobs and nodes of one kind of cluster. Each figure of a job is
// drawn from a list.
type clusterShape struct {
	name               string
	parallelisms       []int
	cpu, memory, rates []model.Quantity
	// sizes are the kinds of node. Each kind by itself could host every job, at the load.
	sizes []nodeSize
	load  float64
	// spread keeps each operator even over the zones, and its replicas on different nodes.
	spread bool
	// brokers pins the first and the last operator of each job to a broker in some zone.
	brokers bool
	// oneJob makes a single job of a few equally wide operators.
	oneJob bool
	// planted cuts the demands from the nodes' capacity, so that they are sure to fit.
	planted bool
}

type nodeSize struct {
	name              string
	cpu, memory, rent model.Quantity
}

var (
	commonCPU    = []model.Quantity{0.5, 1, 1, 2, 4}
	commonMemory = []model.Quantity{1, 2, 4, 8}
	commonRates  = []model.Quantity{10, 50, 200, 1000}
)

var clusterShapes = []clusterShape{
	{
		name: "rented", parallelisms: []int{1, 2, 3, 4}, cpu: commonCPU, memory: commonMemory, rates: commonRates,
		sizes: []nodeSize{{"node", 16, 64, 18}}, load: 0.7,
	},
	{
		name: "spread", parallelisms: []int{3, 6}, cpu: commonCPU, memory: commonMemory, rates: commonRates,
		sizes: []nodeSize{{"node", 16, 64, 18}}, load: 0.7, spread: true,
	},
	{
		name: "catalogue", parallelisms: []int{1, 2, 3}, cpu: []model.Quantity{0.5, 1, 2}, rates: commonRates,
		sizes: []nodeSize{{"small", 4, 0, 6}, {"large", 32, 0, 30}}, load: 0.95,
	},
	{
		name: "keyby", cpu: []model.Quantity{1}, rates: []model.Quantity{50, 100, 500, 2000},
		sizes: []nodeSize{{"node", 8, 0, 0}}, load: 0.8, oneJob: true,
	},
	{
		name: "brokers", parallelisms: []int{3, 6, 6, 12, 12, 24, 24, 48, 48}, cpu: []model.Quantity{0.25, 0.5, 1, 2},
		memory: []model.Quantity{1, 2, 4}, rates: []model.Quantity{200, 1000, 5000, 20000},
		sizes: []nodeSize{{"node", 16, 64, 20}}, load: 0.75, brokers: true,
	},
	{name: "tight", rates: commonRates, load: 0.95, planted: true},
}

// ClusterShapes returns the names of the shapes that Cluster makes.
func ClusterShapes() (names []string) {
	for _, shape := range clusterShapes {
		names = append(names, shape.name)
	}
	return names
}

// ClusterOptions describe a cluster of equal nodes in three zones.
type ClusterOptions struct {
	Shape string
	// Replicas is about how many there are: the last job is made whole.
	Replicas int
	// Load is the share of the nodes' capacity that the jobs need; if 0, what suits the shape.
	Load float64
	Seed uint64
}

// Cluster returns chains of shuffles on a few kinds of node in three zones, between which traffic is paid for.
func Cluster(options ClusterOptions) (*model.Problem, error) {
	i := slices.IndexFunc(clusterShapes, func(shape clusterShape) bool { return shape.name == options.Shape })
	if i < 0 {
		return nil, &model.InputError{Cause: fmt.Sprintf("the shape must be one of %s, not %q", strings.Join(ClusterShapes(), ", "), options.Shape)}
	}
	shape, r := clusterShapes[i], newRandom(options.Seed)
	shape.load = cmp.Or(options.Load, shape.load)
	if err := cmp.Or(checkRange("the number of replicas", options.Replicas, 1, maxClusterReplicas), checkRange("the load", shape.load, 0.1, 1)); err != nil {
		return nil, err
	}
	problem := &model.Problem{Version: model.Version, Network: &model.Network{Default: &model.Hop{Cost: crossZoneCost}}}
	var operators []model.Operator
	if shape.planted {
		operators = shape.plant(r, problem, options.Replicas)
	}
	for left := options.Replicas; left > 0; {
		job := model.Query{Name: fmt.Sprint("job-", len(problem.Queries))}
		length := r.between(3, 5)
		switch {
		case shape.planted:
			job.Operators, operators = operators[:min(length, left)], operators[min(length, left):]
		case shape.oneJob:
			length = max(4, (left+maxParallelism-1)/maxParallelism)
			shape.parallelisms = []int{(left + length - 1) / length}
			fallthrough
		default:
			job.Operators = shape.drawOperators(r, length)
		}
		left -= shape.connect(r, &job)
		problem.Queries = append(problem.Queries, job)
	}
	shape.addNodes(problem)
	return problem, nil
}

func choose[T any](r random, items []T) T { return items[r.IntN(len(items))] }

func (s *clusterShape) drawOperators(r random, length int) (operators []model.Operator) {
	for range length {
		op := model.Operator{Parallelism: choose(r, s.parallelisms), Demand: map[string]model.Figure{"cpu": {Value: choose(r, s.cpu)}}}
		if s.memory != nil {
			op.Demand["memory"] = model.Figure{Value: choose(r, s.memory)}
		}
		operators = append(operators, op)
	}
	return operators
}

// connect names a job's operators and joins them in a chain. It returns the job's replicas.
func (s *clusterShape) connect(r random, job *model.Query) (replicas int) {
	for i := range job.Operators {
		name := fmt.Sprint("step", i)
		if job.Operators[i].Name = name; s.spread {
			job.Rules = append(job.Rules, model.Rule{Spread: []string{name}, By: "site"}, model.Rule{Apart: []string{name}})
		}
	}
	if s.brokers {
		job.Operators = slices.Insert(job.Operators, 0, model.Operator{Name: "topic", Pin: "broker-" + choose(r, zoneNames)})
		job.Operators = append(job.Operators, model.Operator{Name: "store", Pin: "broker-" + choose(r, zoneNames)})
	}
	for i, op := range job.Operators {
		if replicas += op.Replicas(); i > 0 {
			job.Streams = append(job.Streams, model.Stream{From: job.Operators[i-1].Name, To: op.Name, Rate: choose(r, s.rates)})
		}
	}
	return replicas
}

// addNodes gives each zone a third of the nodes that the jobs need, and at least enough for the widest spread.
func (s *clusterShape) addNodes(problem *model.Problem) {
	var cpu, memory model.Quantity
	fewest := 1
	for _, job := range problem.Queries {
		for _, op := range job.Operators {
			cpu += op.Demand["cpu"].Value * model.Quantity(op.Replicas())
			memory += op.Demand["memory"].Value * model.Quantity(op.Replicas())
			if s.spread {
				fewest = max(fewest, op.Replicas()/len(zoneNames))
			}
		}
	}
	for _, zone := range zoneNames {
		for _, size := range s.sizes {
			node := model.Node{Name: size.name + "-" + zone, Site: zone, Capacity: map[string]model.Quantity{"cpu": size.cpu}, FixedCost: size.rent}
			needed := cpu / size.cpu
			if size.memory > 0 {
				node.Capacity["memory"], needed = size.memory, max(needed, memory/size.memory)
			}
			node.Count = new(max(fewest, int(math.Ceil(float64(needed)/s.load/float64(len(zoneNames))))))
			problem.Nodes = append(problem.Nodes, node)
		}
		if s.brokers {
			problem.Nodes = append(problem.Nodes, model.Node{Name: "broker-" + zone, Site: zone})
		}
	}
}

// plant gives a problem nodes of three resources, and returns operators in random order that fill
// each resource of each node to the load, about four to a node.
func (s *clusterShape) plant(r random, problem *model.Problem, replicas int) []model.Operator {
	const perNode, capacity = 4, 100
	resources := []string{"cpu", "memory", "disk"}
	nodes, operators := (replicas+perNode-1)/perNode, make([]model.Operator, replicas)
	for i, zone := range zoneNames[:min(nodes, len(zoneNames))] {
		node := model.Node{Name: "node-" + zone, Site: zone, Count: new((nodes + len(zoneNames) - 1 - i) / len(zoneNames)), Capacity: map[string]model.Quantity{}}
		for _, resource := range resources {
			node.Capacity[resource] = capacity
		}
		problem.Nodes = append(problem.Nodes, node)
	}
	full := int(math.Round(s.load * capacity))
	for hosted := range slices.Chunk(r.Perm(replicas), perNode) {
		for _, i := range hosted {
			operators[i].Demand = map[string]model.Figure{}
		}
		for _, resource := range resources {
			cuts := []int{0, full}
			for range len(hosted) - 1 {
				cuts = append(cuts, r.IntN(full+1))
			}
			slices.Sort(cuts)
			for j, i := range hosted {
				operators[i].Demand[resource] = model.Figure{Value: model.Quantity(cuts[j+1] - cuts[j])}
			}
		}
	}
	return operators
}
