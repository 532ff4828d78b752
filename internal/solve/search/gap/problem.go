package gap

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// pricingRounds is the number of subgradient steps.
const pricingRounds = 300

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
	// unit is the scale of the differences among a job's best priced costs.
	unit float64
	// ceiling is a penalty beside which no cost matters.
	ceiling float64
}

func newProblem(ctx context.Context, cost, weight, capacity []float64) *problem {
	p := &problem{jobs: len(cost) / len(capacity), nodes: len(capacity), cost: cost, weight: weight, capacity: capacity}
	p.priceNodes(ctx)
	p.rank()
	return p
}

func (p *problem) priced(job int, node int32) float64 {
	at := job*p.nodes + int(node)
	return p.cost[at] + p.nodePrice[node]*p.weight[at]
}

// priceNodes approaches the dual of the linear relaxation. It takes deflected
// subgradient steps towards a target above the best bound, and lowers the target
// whenever the bound stalls.
func (p *problem) priceNodes(ctx context.Context) {
	p.nodePrice = make([]float64, p.nodes)
	price, load := make([]float64, p.nodes), make([]float64, p.nodes)
	direction := make([]float64, p.nodes)
	best, margin, failures := math.Inf(-1), p.costSpread()*float64(p.jobs)/4, 0
	for range pricingRounds {
		bound := p.relax(price, load)
		if bound > best {
			best, failures = bound, 0
			copy(p.nodePrice, price)
		} else if failures++; failures == 8 {
			margin, failures = margin/2, 0
		}
		norm := 0.0
		for k := range direction {
			direction[k] = load[k] - p.capacity[k] + 0.6*direction[k]
			if price[k] == 0 && direction[k] < 0 {
				direction[k] = 0
			}
			norm += direction[k] * direction[k]
		}
		if norm == 0 || ctx.Err() != nil {
			return
		}
		for k := range price {
			price[k] = max(0, price[k]+(best+margin-bound)/norm*direction[k])
		}
	}
}

// relax gives each job its cheapest node at the prices. It fills in the loads
// and returns the Lagrangian bound.
func (p *problem) relax(price, load []float64) float64 {
	clear(load)
	bound := 0.0
	for j := range p.jobs {
		cost, weight := p.cost[j*p.nodes:][:len(price)], p.weight[j*p.nodes:][:len(price)]
		low, node := math.Inf(1), 0
		for k, u := range price {
			if c := cost[k] + u*weight[k]; c < low {
				low, node = c, k
			}
		}
		bound += low
		load[node] += weight[node]
	}
	for k, u := range price {
		bound -= u * p.capacity[k]
	}
	return bound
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

// rank orders each job's nodes, and prices the job between its best two.
func (p *problem) rank() {
	p.ranked, p.jobPrice = make([][]int32, p.jobs), make([]float64, p.jobs)
	var gaps []float64
	floor := p.costSpread() * 1e-6
	for j := range p.jobs {
		nodes := make([]int32, 0, p.nodes)
		for k := range p.nodes {
			// Starting at a different node for each job spreads ties out.
			if k = (k + j) % p.nodes; !math.IsInf(p.cost[j*p.nodes+k], 1) {
				nodes = append(nodes, int32(k))
			}
		}
		slices.SortStableFunc(nodes, func(a, b int32) int { return cmp.Compare(p.priced(j, a), p.priced(j, b)) })
		gap := p.priced(j, nodes[min(1, len(nodes)-1)]) - p.priced(j, nodes[0])
		p.ranked[j], p.jobPrice[j] = nodes, p.priced(j, nodes[0])+gap/2
		if reach := p.priced(j, nodes[min(2, len(nodes)-1)]) - p.priced(j, nodes[0]); reach > floor {
			gaps = append(gaps, reach)
		}
	}
	p.unit = p.costSpread()
	if slices.Sort(gaps); len(gaps) > 0 {
		p.unit = gaps[len(gaps)*3/4] / 3
	}
	p.ceiling = 100 * max(p.unit, p.costSpread()*float64(p.jobs))
}

func (p *problem) total(at []int32) float64 {
	sum := 0.0
	for j, k := range at {
		sum += p.cost[j*p.nodes+int(k)]
	}
	return sum
}
