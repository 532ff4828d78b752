package gap

import (
	"context"
	"math"
	"slices"
)

// pricer finds the dual prices of the linear relaxation. That dual is all ridges
// where jobs tie, and subgradients stall on them. So each job is spread over its
// nodes in proportion to exp(-priced cost / temperature), which makes the dual
// smooth, and damped Newton steps follow its maximum as the temperature falls.
type pricer struct {
	*problem
	temperature float64
	damping     float64
	curvature   []float64 // by node: the sum of its squared weights, which scales the damping
	here, trial dual
}

// dual is the smooth dual function at some prices.
type dual struct {
	price, overload []float64 // by node; the overload is the gradient
	value           float64
	// shares lists the nodes of each job that is spread over several.
	shares []share
	ends   []int // of each such job's run
}

type share struct {
	node             int
	weight, fraction float64
}

// priceNodes sets the node prices, and returns the temperature that it reached:
// priced costs closer than that are as good as equal.
func (p *problem) priceNodes(ctx context.Context) float64 {
	const stages, cooling = 18, 4 // together they can lower the temperature by ten orders of magnitude
	const steps = 8               // of Newton's method in a stage, which starts near its optimum
	const precision = 1e-3        // the error of smoothing, over the worth of all capacity, that will do
	row := func() []float64 { return make([]float64, p.nodes) }
	s := pricer{
		problem: p, temperature: p.costSpread() * cooling / 8, damping: 1e-3, curvature: row(),
		here: dual{price: row(), overload: row()}, trial: dual{price: row(), overload: row()},
	}
	for cell, w := range p.weight {
		if !math.IsInf(p.cost[cell], 1) {
			s.curvature[cell%p.nodes] += w * w / float64(p.nodes)
		}
	}
	for stage := 0; stage < stages && ctx.Err() == nil; stage++ {
		s.temperature /= cooling
		s.evaluate(&s.here)
		for step := 0; step < steps && ctx.Err() == nil && s.advance(); {
			step++
		}
		if s.temperature*float64(p.jobs) < precision*dot(s.here.price, p.capacity) {
			break
		}
	}
	p.nodePrice = s.here.price
	return s.temperature
}

// evaluate fills in a dual from its prices.
func (s *pricer) evaluate(d *dual) {
	const negligible = 10 // temperatures above a job's cheapest node
	d.value, d.shares, d.ends = -dot(d.price, s.capacity), d.shares[:0], d.ends[:0]
	for k, capacity := range s.capacity {
		d.overload[k] = -capacity
	}
	for j := range s.jobs {
		cost, weight := s.cost[j*s.nodes:][:len(d.price)], s.weight[j*s.nodes:][:len(d.price)]
		low := math.Inf(1)
		for k, u := range d.price {
			if c := cost[k] + u*weight[k]; c < low {
				low = c
			}
		}
		first, sum, reach := len(d.shares), 0.0, negligible*s.temperature
		for k, u := range d.price {
			if above := cost[k] + u*weight[k] - low; above <= reach {
				odds := math.Exp(-above / s.temperature)
				d.shares, sum = append(d.shares, share{k, weight[k], odds}), sum+odds
			}
		}
		d.value += low - s.temperature*math.Log(sum)
		for i := first; i < len(d.shares); i++ {
			part := &d.shares[i]
			part.fraction /= sum
			d.overload[part.node] += part.weight * part.fraction
		}
		if len(d.shares) > first+1 {
			d.ends = append(d.ends, len(d.shares))
		} else {
			d.shares = d.shares[:first]
		}
	}
}

// advance tries a Newton step, and says whether another is worth trying.
func (s *pricer) advance() bool {
	step := s.newton()
	if dot(step, s.here.overload) <= 1e-3*s.temperature*float64(s.jobs) && s.damping <= 1e-3 {
		return false
	}
	for k, u := range s.here.price {
		s.trial.price[k] = max(0, u+step[k])
	}
	s.evaluate(&s.trial)
	if s.trial.value > s.here.value {
		s.here, s.trial, s.damping = s.trial, s.here, max(s.damping/8, 1e-9)
	} else {
		s.damping = min(s.damping*30, 1e3)
	}
	return true
}

// newton solves for the step by conjugate gradients, scaled by the curvature.
// Nodes that have room to spare at no price stay as they are.
func (s *pricer) newton() []float64 {
	const rounds = 12
	scale := make([]float64, s.nodes)
	for k, c := range s.curvature {
		if c > 0 && (s.here.price[k] > 0 || s.here.overload[k] > 0) {
			scale[k] = 1 / c
		}
	}
	step, direction, product := make([]float64, s.nodes), make([]float64, s.nodes), make([]float64, s.nodes)
	residual, first, last := slices.Clone(s.here.overload), 0.0, math.Inf(1)
	for range rounds {
		norm := 0.0
		for k, r := range residual {
			norm += r * r * scale[k]
		}
		if first = max(first, norm); norm <= 1e-4*first {
			break
		}
		for k, r := range residual {
			direction[k] = r*scale[k] + norm/last*direction[k]
		}
		s.hessianTimes(product, direction)
		length := norm / dot(direction, product)
		for k := range step {
			step[k] += length * direction[k]
			residual[k] -= length * product[k]
		}
		last = norm
	}
	return step
}

// hessianTimes sets out to the damped, negated Hessian times v.
func (s *pricer) hessianTimes(out, v []float64) {
	for k := range out {
		out[k] = s.damping * s.curvature[k] * v[k]
	}
	first := 0
	for _, end := range s.here.ends {
		parts, mean := s.here.shares[first:end], 0.0
		for _, part := range parts {
			mean += part.fraction * part.weight * v[part.node]
		}
		for _, part := range parts {
			out[part.node] += part.fraction * part.weight * (part.weight*v[part.node] - mean)
		}
		first = end
	}
	for k := range out {
		out[k] /= s.temperature
	}
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
