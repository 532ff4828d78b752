package lns

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns/insert"
)

// dualPrices is the price of each resource in each site, as in a Lagrangian relaxation of the sites'
// capacities.
type dualPrices struct {
	price, step, capacity []float64
	// rising says which way each price last went.
	rising []int8
}

// findPrices estimates what capacity is worth, with a share of the run. Each pass places every query, or a
// sample, as if it were alone at the current prices, and sums the loads: load less capacity is a
// subgradient. Each price follows it by a step of its own, which grows while its direction holds and
// shrinks when it turns, as in Rprop (Riedmiller and Braun, 1993).
func (s *search) findPrices(ctx context.Context) {
	const passes = 40 // prices only steer the search, so rough ones will do
	const share = 0.2 // of the run, at most
	in, resources := s.in, len(s.in.Resources)
	if resources == 0 || in.Replicas() < 16 || s.budget(s.run) < 2*s.passWork() {
		return
	}
	m := s.newDualPrices()
	s.prices = make([]float64, len(in.Capacity))
	loads := make([][]float64, len(s.allWorkers))
	ctx, part, release := s.run.Part(ctx, share)
	defer release()
	stride := s.priceStride(part)
	for pass := range passes {
		spent := int64(0)
		for _, w := range s.allWorkers {
			spent += w.s.Work
		}
		if ctx.Err() != nil || !part.Timed() && spent > int64(part.Options.Effort)*workPerEffort {
			break
		}
		parallel.For(s.run.Options.Threads, len(s.allWorkers), func(_, i int) { loads[i] = s.unconstrainedLoad(ctx, i, pass%stride, stride) })
		if ctx.Err() != nil || !m.adjust(loads, float64(stride)) {
			break
		}
		for node, site := range in.Network.SiteOf {
			copy(s.prices[node*resources:][:resources], m.price[int(site)*resources:])
		}
	}
}

// unconstrainedLoad returns the load, by site and resource, of one worker's share of a pass over
// some queries.
func (s *search) unconstrainedLoad(ctx context.Context, i, first, stride int) []float64 {
	const smallestPart = 200
	in := s.in
	w := s.allWorkers[i]
	load := make([]float64, len(in.Network.Sites)*len(in.Resources))
	w.planner.Style, w.planner.Done = insert.Style{Prices: s.prices, PriceScale: 1}, ctx.Done()
	for q := first; q < len(in.Queries) && ctx.Err() == nil; q += stride {
		// Workers take turns, and share a large query.
		parts := 1
		if query := &in.Queries[q]; !query.Optional {
			parts = max(1, min(len(s.allWorkers), query.Operators.Len()/smallestPart))
		}
		if part := (i + q/stride) % len(s.allWorkers); part < parts {
			w.planner.UnconstrainedLoad(int32(q), part, parts, load)
		}
	}
	return load
}

// passWork guesses the work of planning every query once.
func (s *search) passWork() float64 { return 350 * float64(s.in.Replicas()) }

// priceStride returns one in how many queries a pass can ask, if there are to be enough passes.
func (s *search) priceStride(part *solve.Run) int {
	const enough, fewestQueries = 32, 100
	return max(1, min(int(enough*s.passWork()/s.budget(part)), len(s.in.Queries)/fewestQueries))
}

func (s *search) newDualPrices() *dualPrices {
	in, resources := s.in, len(s.in.Resources)
	cells := len(in.Network.Sites) * resources
	spread := s.neighbours.CostSpread()
	m := &dualPrices{price: make([]float64, cells), step: make([]float64, cells), capacity: make([]float64, cells), rising: make([]int8, cells)}
	for cell := range m.capacity {
		m.capacity[cell] = s.allWorkers[0].s.SiteRoom(int32(cell/resources), cell%resources)
		m.step[cell] = 0.02 * spread * s.tables.PerDemand(cell%resources)
	}
	return m
}

// adjust takes one step, given the workers' loads and the scale of their sample, and reports whether any
// price changed.
func (m *dualPrices) adjust(loads [][]float64, scale float64) (changed bool) {
	for cell, capacity := range m.capacity {
		load := 0.0
		for _, part := range loads {
			load += scale * part[cell]
		}
		if load <= capacity && m.price[cell] == 0 {
			m.rising[cell] = 0
			continue
		}
		direction := int8(math.Copysign(1, load-capacity))
		const grow, shrink = 1.2, 0.7 // their product is below 1, so a price that swings settles
		switch direction * m.rising[cell] {
		case 1:
			m.step[cell] *= grow
		case -1:
			m.step[cell] *= shrink
		}
		pull := min(1, 3*math.Abs(load-capacity)/max(capacity, 1e-200))
		m.price[cell], m.rising[cell], changed = max(0, m.price[cell]+float64(direction)*pull*m.step[cell]), direction, true
	}
	return changed
}
