package explain

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/model"
)

const (
	// tight is the share of a limit from which it counts as binding.
	tight = 0.95
	// priceEffort caps the default effort for prices, which are only estimates.
	priceEffort = 600
)

// Limit is a limit that binds. Kind and Subject are those of a violation of it, and Actual
// is what is used of it at the required headroom.
type Limit struct {
	Kind    model.ViolationKind `json:"kind"`
	Subject string              `json:"subject"`
	Limit   float64             `json:"limit"`
	Actual  float64             `json:"actual"`
	// Saving estimates what one more unit of a capacity would save; nil if it is not known.
	Saving *float64 `json:"saving,omitzero"`
}

// limits lists capacities, those worth most first, and then the other kinds.
func (s *subject) limits(ctx context.Context) []Limit {
	in, limits := s.In, s.capacities(ctx)
	add := func(kind model.ViolationKind, subject string, limit, actual float64) {
		if actual > 0 && actual >= tight*limit && !math.IsInf(actual, 1) {
			limits = append(limits, Limit{Kind: kind, Subject: subject, Limit: limit, Actual: actual})
		}
	}
	for link, load := range s.Evaluation.LinkLoad {
		add(model.ViolatesBandwidth, in.Network.LinkName(int32(link)), in.Network.Links[link].Bandwidth, max(1, in.MinHeadroom)*load)
	}
	timer := in.NewTimer()
	for q := range in.Queries {
		if query := &in.Queries[q]; query.HasLatencyLimit() {
			add(model.ViolatesLatency, query.Name, query.MaxLatency, timer.Latency(query, s.At))
		}
	}
	if in.Features().Has(instance.MoveLimit) && s.Evaluation.Moves >= in.MaxMoves {
		limits = append(limits, Limit{Kind: model.ViolatesMoves, Subject: "max-moves", Limit: float64(in.MaxMoves), Actual: float64(s.Evaluation.Moves)})
	}
	return limits
}

// capacities lists those in use that are nearly full, or that have a price and less
// room than a mean replica needs.
func (s *subject) capacities(ctx context.Context) (limits []Limit) {
	in, tables := s.In, state.NewTables(s.In)
	prices := sync.OnceValue(func() []float64 { return s.prices(ctx) })
	for cell, load := range in.LoadAt(s.At, max(1, in.MinHeadroom)) {
		node, r, capacity := cell/len(in.Resources), cell%len(in.Resources), in.Capacity[cell]
		full, crowded := load >= tight*capacity, (capacity-load)*tables.PerDemand(r) < 1
		if load == 0 || !full && !crowded {
			continue
		}
		limit := Limit{Kind: model.ViolatesCapacity, Subject: in.Nodes[node].Name + "/" + in.Resources[r], Limit: capacity, Actual: load}
		if prices() != nil {
			limit.Saving = &prices()[cell]
		}
		if full || limit.Saving != nil && *limit.Saving > 0 {
			limits = append(limits, limit)
		}
	}
	if len(limits) > 0 && prices() != nil {
		descending(limits, func(l *Limit) float64 { return *l.Saving })
	}
	return limits
}

// prices returns the dual price of each capacity, or nil if none can be estimated.
func (s *subject) prices(ctx context.Context) []float64 {
	lowered, err := s.In.Lower()
	if err != nil || !slices.Equal(lowered.Resources, s.In.Resources) {
		return nil
	}
	if s.Options.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Options.Time)
		defer cancel()
	}
	return bound.Prices(ctx, lowered.Instance, cmp.Or(s.Options.Effort, min(solve.DefaultEffort(s.In.Replicas()), priceEffort)))
}
