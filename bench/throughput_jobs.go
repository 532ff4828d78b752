package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

const (
	jobCount, jobReplicas = 20, 100
	unequalNodes          = 64
)

// skewedJobs returns pipelines of a source, a parser, two keyed operators and a sink. The keyed
// operators' weights follow Zipf's law. With state, they also load the disk.
func skewedJobs(seed uint64, jobs int, state bool) (queries []model.Query) {
	random := rand.New(rand.NewPCG(seed, 15))
	between := func(low, high float64) model.Quantity { return model.Quantity(low + (high-low)*random.Float64()) }
	for j := range jobs {
		sources, keyed, windows := 8+random.IntN(9), 24+random.IntN(17), 12+random.IntN(13)
		query := model.Query{Name: fmt.Sprint("job", j), Streams: []model.Stream{
			{From: "read", To: "parse", Rate: between(50, 400), Partitioning: model.Forward},
			{From: "parse", To: "enrich", Selectivity: new(between(0.4, 1))},
			{From: "enrich", To: "window", Selectivity: new(between(0.4, 1))},
			{From: "window", To: "write", Selectivity: new(between(0.02, 0.2))},
		}}
		for i, name := range []string{"read", "parse", "enrich", "window", "write"} {
			replicas := []int{sources, sources, keyed, windows, jobReplicas - 2*sources - keyed - windows}[i]
			op := model.Operator{
				Name: name, Parallelism: replicas,
				Demand: map[string]model.Figure{"memory": {Value: 0.5}},
				Load:   amounts{"cpu": model.Quantity(replicas) * between(0.1, 0.66)},
			}
			if name == "enrich" || name == "window" {
				op.Demand["memory"] = model.Figure{Value: model.Quantity(1 + random.IntN(3))}
				exponent := float64(between(0.3, 1))
				for _, rank := range random.Perm(replicas) {
					op.Weights = append(op.Weights, model.Quantity(math.Pow(float64(rank+1), -exponent)))
				}
				if disk := model.Quantity(replicas) * between(2, 30); state {
					op.Load["disk"] = disk
				}
			}
			query.Operators = append(query.Operators, op)
		}
		queries = append(queries, query)
	}
	return queries
}

var threeZones = &model.Network{WithinSite: &model.Hop{}, Default: &model.Hop{Cost: 0.02}}

// unequalCluster puts skewed jobs on nodes of 8 to 32 cores, in three zones.
func unequalCluster(seed uint64, jobs, nodes int, state bool) *model.Problem {
	random := rand.New(rand.NewPCG(seed, 64))
	p := &model.Problem{Network: threeZones, Queries: skewedJobs(seed, jobs, state)}
	for i := range nodes {
		cores := []model.Quantity{8, 12, 16, 24, 32}[random.IntN(5)]
		capacity := amounts{"cpu": cores, "memory": cores * model.Quantity(2+2*random.IntN(3))}
		if disk := model.Quantity(200 * (1 + random.IntN(3))); state {
			capacity["disk"] = disk
		}
		p.Nodes = append(p.Nodes, model.Node{Name: fmt.Sprint("n", i), Site: string(rune('a' + i%3)), Capacity: capacity})
	}
	return p
}

// catalogue offers three sizes of node in each zone to some jobs, whose replicas are single threads
// and whose parallelism is open. Weights need a fixed parallelism, so they go.
func catalogue(queries []model.Query) *model.Problem {
	p := (&model.Problem{Network: threeZones, Queries: queries}).Clone()
	for _, zone := range []string{"a", "b", "c"} {
		for _, size := range []struct{ cores, rent model.Quantity }{{4, 150}, {8, 290}, {16, 560}} {
			p.Nodes = append(p.Nodes, model.Node{
				Name: fmt.Sprint(zone, size.cores), Site: zone, Count: new(100), FixedCost: size.rent,
				Capacity: amounts{"cpu": size.cores, "memory": 4 * size.cores},
			})
		}
	}
	for _, query := range p.Queries {
		for i := range query.Operators {
			op := &query.Operators[i]
			op.Parallelism, op.MaxParallelism, op.Weights, op.MaxLoad = 1, 128, nil, amounts{"cpu": 1}
		}
	}
	return p
}

// save writes a problem to a file, which the next call replaces.
func (b *bench) save(p *model.Problem) (path string, err error) {
	path = b.scratch("saved.json")
	return path, format.WriteFile(path, func(w io.Writer) error { return format.WriteProblem(w, p, format.JSON) })
}
