package general

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search/replan"
)

// tariff is the price of each resource in each site, on its way to the one at which
// the queries' wishes fit.
type tariff struct {
	price, step, capacity []float64
	// rising says which way each price last went.
	rising []int8
}

// findPrices estimates what capacity is worth, with a share of the run. Each pass
// lets every query wish as if it were alone. A price then moves towards balance by
// a step of its own, which grows while its direction holds and shrinks when it turns.
func (s *search) findPrices(ctx context.Context) {
	const passes, share = 40, 0.2
	in, resources := s.in, len(s.in.Resources)
	if resources == 0 || in.Replicas() < 16 {
		return
	}
	m := s.newTariff()
	s.prices = make([]float64, len(in.Capacity))
	loads := make([][]float64, len(s.all))
	ctx, part, release := s.run.Part(ctx, share)
	defer release()
	for range passes {
		spent := int64(0)
		for _, w := range s.all {
			spent += w.s.Work
		}
		if ctx.Err() != nil || !part.Timed() && spent > int64(part.Options.Effort)*workPerEffort {
			break
		}
		solve.Parallel(s.run.Options.Threads, len(s.all), func(_, i int) {
			w := s.all[i]
			loads[i] = make([]float64, len(m.price))
			w.planner.Style, w.planner.Done = replan.Style{Prices: s.prices, PriceScale: 1}, ctx.Done()
			for q := i; q < len(in.Queries) && ctx.Err() == nil; q += len(s.all) {
				w.planner.Wish(int32(q), loads[i])
			}
		})
		if ctx.Err() != nil || !m.adjust(loads) {
			break
		}
		for node, site := range in.Network.SiteOf {
			copy(s.prices[node*resources:][:resources], m.price[int(site)*resources:])
		}
	}
}

func (s *search) newTariff() *tariff {
	in, resources := s.in, len(s.in.Resources)
	cells := len(in.Network.Sites) * resources
	stake := s.atlas.Stake()
	m := &tariff{price: make([]float64, cells), step: make([]float64, cells), capacity: make([]float64, cells), rising: make([]int8, cells)}
	for cell := range m.capacity {
		m.capacity[cell] = s.all[0].s.SiteRoom(int32(cell/resources), cell%resources)
		m.step[cell] = 0.02 * stake * s.tables.PerDemand(cell%resources)
	}
	return m
}

// adjust reports whether any price changed.
func (m *tariff) adjust(loads [][]float64) (changed bool) {
	for cell, capacity := range m.capacity {
		load := 0.0
		for _, part := range loads {
			load += part[cell]
		}
		if load <= capacity && m.price[cell] == 0 {
			m.rising[cell] = 0
			continue
		}
		direction := int8(math.Copysign(1, load-capacity))
		switch direction * m.rising[cell] {
		case 1:
			m.step[cell] *= 1.2
		case -1:
			m.step[cell] *= 0.7
		}
		pull := min(1, 3*math.Abs(load-capacity)/max(capacity, 1e-200))
		m.price[cell], m.rising[cell], changed = max(0, m.price[cell]+float64(direction)*pull*m.step[cell]), direction, true
	}
	return changed
}
