package gap

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// problem is a generalised assignment problem: give each job to one node, at
// least cost, so that no node's weight exceeds its capacity.
type problem struct {
	jobs, nodes int
	// cost and weight are by job, then node. A cost is +Inf where the job may not
	// go, which includes the nodes it would overfill alone; each job has a node.
	cost, weight []float64
	capacity     []float64 // finite

	// nodePrice is the Lagrangian price of a unit of each node's capacity.
	nodePrice []float64
	// jobPrice is what each job is worth to the node that takes it.
	jobPrice []float64
	// ranked lists each job's allowed nodes by rising priced cost.
	ranked [][]int32
	// size is each job's weight on its first node, in relation to the mean.
	size []float64
	// unit is the scale of the differences among a job's best priced costs.
	unit float64
	// ceiling is a penalty beside which no cost matters.
	ceiling float64
}

func newProblem(ctx context.Context, cost, weight, capacity []float64) *problem {
	p := &problem{jobs: len(cost) / len(capacity), nodes: len(capacity), cost: cost, weight: weight, capacity: capacity}
	p.rank(p.priceNodes(ctx))
	return p
}

func (p *problem) priced(job int, node int32) float64 {
	at := job*p.nodes + int(node)
	return p.cost[at] + p.nodePrice[node]*p.weight[at]
}

// costSpread is the mean range of a job's costs, or 1 if costs do not differ.
func (p *problem) costSpread() float64 {
	sum := 0.0
	for row := range slices.Chunk(p.cost, p.nodes) {
		low, high := slices.Min(row), math.Inf(-1)
		for _, c := range row {
			if c > high && !math.IsInf(c, 1) {
				high = c
			}
		}
		sum += high - low
	}
	return cmp.Or(sum/float64(p.jobs), 1)
}

// rank orders each job's nodes, and prices the job between its best two. Gumbel noise
// makes the order a draw from the smooth relaxation, which spreads out ties.
func (p *problem) rank(temperature float64) {
	p.ranked, p.jobPrice, p.size = make([][]int32, p.jobs), make([]float64, p.jobs), make([]float64, p.jobs)
	noise := rand.New(rand.NewPCG(0, 0))
	var reaches []float64
	spread, meanSize, key := p.costSpread(), 0.0, make([]float64, p.nodes)
	for j := range p.jobs {
		nodes := make([]int32, 0, p.nodes)
		for k := range p.nodes {
			if key[k] = p.priced(j, int32(k)) + temperature*math.Log(noise.ExpFloat64()); !math.IsInf(key[k], 1) {
				nodes = append(nodes, int32(k))
			}
		}
		slices.SortStableFunc(nodes, func(a, b int32) int { return cmp.Compare(key[a], key[b]) })
		first, second, third := nodes[0], nodes[min(1, len(nodes)-1)], nodes[min(2, len(nodes)-1)]
		p.ranked[j], p.jobPrice[j] = nodes, (p.priced(j, first)+p.priced(j, second))/2
		if reach := key[third] - key[first]; reach > spread*1e-6 {
			reaches = append(reaches, reach)
		}
		p.size[j] = p.weight[j*p.nodes+int(first)]
		meanSize += p.size[j] / float64(p.jobs)
	}
	for j, size := range p.size {
		p.size[j] = 0.1 + size/cmp.Or(meanSize, 1)
	}
	p.unit = spread
	slices.Sort(reaches)
	if len(reaches) > 0 {
		p.unit = reaches[len(reaches)*3/4] / 3
	}
	p.ceiling = 100 * max(p.unit, spread*float64(p.jobs))
}

func (p *problem) total(at []int32) float64 {
	sum := 0.0
	for j, k := range at {
		sum += p.cost[j*p.nodes+int(k)]
	}
	return sum
}
