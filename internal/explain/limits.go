package explain

import (
	"cmp"
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/model"
)

// tight is the share of a limit from which it counts as binding.
const tight = 0.95

// Limit is a limit that binds. Kind and Subject are those of a violation of it.
type Limit struct {
	Kind    model.ViolationKind `json:"kind"`
	Subject string              `json:"subject"`
	Limit   float64             `json:"limit"`
	Actual  float64             `json:"actual"`
	// Saving estimates what one more unit of a capacity would save.
	Saving *float64 `json:"saving,omitzero"`
}

// limits lists capacities, those worth most first, and then the other kinds.
func (s *subject) limits(ctx context.Context) []Limit {
	in, limits := s.in, s.capacities(ctx)
	add := func(kind model.ViolationKind, subject string, limit, actual float64) {
		if actual > 0 && actual >= tight*limit && !math.IsInf(actual, 1) {
			limits = append(limits, Limit{Kind: kind, Subject: subject, Limit: limit, Actual: actual})
		}
	}
	for link, load := range s.LinkLoad {
		add(model.ViolatesBandwidth, in.Network.LinkName(int32(link)), in.Network.Links[link].Bandwidth, load)
	}
	timer := in.NewTimer()
	for q := range in.Queries {
		if query := &in.Queries[q]; query.HasLatencyLimit() {
			add(model.ViolatesLatency, query.Name, query.MaxLatency, timer.Latency(query, s.at))
		}
	}
	if in.Features().Has(instance.MoveLimit) && s.Moves >= in.MaxMoves {
		limits = append(limits, Limit{Kind: model.ViolatesMoves, Subject: "max-moves", Limit: float64(in.MaxMoves), Actual: float64(s.Moves)})
	}
	return limits
}

// capacities lists those in use that are nearly full, or that have a price and less
// room than a mean replica needs.
func (s *subject) capacities(ctx context.Context) (limits []Limit) {
	in, prices, tables := s.in, s.prices(ctx), state.NewTables(s.in)
	for cell, load := range s.Load {
		node, r, capacity := cell/len(in.Resources), cell%len(in.Resources), in.Capacity[cell]
		if load > 0 && (load >= tight*capacity || prices[cell] > 0 && (capacity-load)*tables.PerDemand(r) < 1) {
			limits = append(limits, Limit{model.ViolatesCapacity, in.Nodes[node].Name + "/" + in.Resources[r], capacity, load, &prices[cell]})
		}
	}
	descending(limits, func(l *Limit) float64 { return *l.Saving })
	return limits
}

func (s *subject) prices(ctx context.Context) []float64 {
	if s.Options.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Options.Time)
		defer cancel()
	}
	prices := bound.Prices(ctx, s.in, cmp.Or(s.Options.Effort, solve.DefaultEffort(s.in.Replicas())))
	if prices == nil {
		return make([]float64, len(s.Load))
	}
	return prices
}
