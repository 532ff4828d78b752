package flink

import (
	"context"
	"maps"
	"slices"
)

// Relocation is what could be had if some TaskManagers ran in other zones.
type Relocation struct {
	Moves []ZoneMove `json:"moves"`
	Bill  Bill       `json:"bill"`
}

// ZoneMove is a TaskManager's change of zone.
type ZoneMove struct {
	TaskManager string `json:"taskmanager"`
	From        string `json:"from"`
	To          string `json:"to"`
}

// relocate tries each zone as the home of all TaskManagers that no pin needs elsewhere.
// It returns the cheapest result that costs less than toBeat, or nil.
func (im *Import) relocate(ctx context.Context, aims Aims, floor, toBeat float64) (*Relocation, error) {
	var best *Relocation
	for _, home := range im.source.zones.names() {
		s := im.source
		s.zones = s.gatheredIn(home)
		moved := s.build()
		o, err := moved.solve(ctx, aims, moved.Problem, floor)
		if err != nil {
			return nil, err
		}
		if o == nil || o.cost() >= toBeat {
			continue
		}
		r := &Relocation{}
		if r.Bill, err = o.bill(ctx); err != nil {
			return nil, err
		}
		used := slices.Collect(maps.Values(o.plan.Placement))
		for _, m := range s.managers {
			if from, to := im.source.zones[m.ID], s.zones[m.ID]; from != to && slices.Contains(used, s.nodeOf(m.ID)) {
				r.Moves = append(r.Moves, ZoneMove{m.ID, from, to})
			}
		}
		if len(r.Moves) > 0 && (best == nil || r.Bill.Cost < (1-asGood)*best.Bill.Cost || r.Bill.Cost <= (1+asGood)*best.Bill.Cost && len(r.Moves) < len(best.Moves)) {
			best = r
		}
	}
	return best, nil
}

// gatheredIn returns a zoning with every TaskManager in one zone, but for the fewest
// that hold the vertices pinned elsewhere. Those that are there already come first.
func (s source) gatheredIn(home string) zoning {
	needed := map[string]int{} // slots, by zone
	for _, j := range s.jobs {
		widest := map[string]int{}
		for _, v := range j.vertices {
			if pins := s.pins[v]; pins != nil && !slices.Contains(pins, home) {
				widest[pins[0]] = max(widest[pins[0]], v.parallelism)
			}
		}
		for zone, count := range widest {
			needed[zone] += count
		}
	}
	zones := zoning{}
	for _, m := range s.managers {
		if zone := s.zones[m.ID]; needed[zone] > 0 {
			zones[m.ID] = zone
			needed[zone] -= m.slotsLeft(s.jobs)
		}
	}
	for _, m := range s.managers {
		for _, zone := range slices.Sorted(maps.Keys(needed)) {
			if zones[m.ID] == "" && needed[zone] > 0 {
				zones[m.ID] = zone
				needed[zone] -= m.slotsLeft(s.jobs)
			}
		}
		if zones[m.ID] == "" {
			zones[m.ID] = home
		}
	}
	return zones
}
