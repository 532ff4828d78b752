package gqap

import "math"

// problem is an instance of the problem that the package comment states.
type problem struct {
	operators, nodes, resources int
	// flow and distance are square, by rows, finite, and 0 on the diagonal.
	flow, distance []float64
	// linear is by node, then operator. It is +Inf where the operator may not
	// go, which includes the nodes it would overfill alone; each has a node.
	linear []float64
	// demand is by node, then operator, then resource.
	demand []float64
	// capacity is by node, then resource. It may be +Inf.
	capacity []float64

	inflow []float64 // the transpose of flow
	joint  []float64 // flow + inflow
	// directed says that neither flow nor distance is symmetric.
	directed bool
	// rate is a first guess at the penalty for a unit of each resource's overload.
	rate []float64
}

// prepare fills in the fields that follow from the others.
func (p *problem) prepare() *problem {
	n, m := p.operators, p.nodes
	p.inflow, p.joint = make([]float64, n*n), make([]float64, n*n)
	var skewFlow, skewDistance bool
	var flow, distance, linear float64
	for c, f := range p.flow {
		p.inflow[c] = p.flow[c%n*n+c/n]
		p.joint[c] = f + p.inflow[c]
		skewFlow = skewFlow || f != p.inflow[c]
		flow += f
	}
	for c, d := range p.distance {
		skewDistance = skewDistance || d != p.distance[c%m*m+c/m]
		distance += d
	}
	p.directed = skewFlow && skewDistance

	demand := make([]float64, p.resources)
	for i := range n {
		low, high := math.Inf(1), math.Inf(-1)
		for k := range m {
			if c := p.linear[k*n+i]; p.allowed(i, int32(k)) {
				low, high = min(low, c), max(high, c)
				for r, d := range p.demandOf(i, int32(k)) {
					demand[r] += d / float64(m)
				}
			}
		}
		linear += high - low
	}
	spread := linear + flow*distance/float64(m*m)
	if spread == 0 {
		spread = 1
	}
	p.rate = make([]float64, p.resources)
	for r, d := range demand {
		if d > 0 {
			p.rate[r] = spread / d
		}
	}
	return p
}

func (p *problem) allowed(i int, node int32) bool {
	return !math.IsInf(p.linear[int(node)*p.operators+i], 1)
}

func (p *problem) demandOf(i int, node int32) []float64 {
	return p.demand[(int(node)*p.operators+i)*p.resources:][:p.resources]
}

// cost evaluates a placement afresh.
func (p *problem) cost(at []int32) float64 {
	sum := 0.0
	for i, k := range at {
		distance := p.distance[int(k)*p.nodes:][:p.nodes]
		sum += p.linear[int(k)*p.operators+i]
		for j, f := range p.flow[i*p.operators:][:len(at)] {
			sum += f * distance[at[j]]
		}
	}
	return sum
}
