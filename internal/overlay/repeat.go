package overlay

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// repeatPlan returns the last plan for one more period, after a round that could not finish.
//
// It drops each tenant that has gone, or now values its placement below its payment. A tenant
// with a replica on a node that is absent or has shrunk keeps its placement, and pays nothing.
// A server is paid as before if it still hosts something. Rebates come from the payments, so
// they repeat only if every payment does.
func (r *round) repeatPlan(ctx context.Context) *committedPlan {
	last := r.plan
	next := *last
	next.Moves = nil
	if !last.Solved {
		return &next
	}
	hosted, unserved := r.hostedNow()
	values := r.revalue(ctx)
	next.Tenants, next.Allocations = map[string]model.Account{}, map[party.ID]*allocation{}
	samePayments := true
	for name, account := range last.Tenants {
		id := party.Named(party.Tenant, name)
		own := *last.allocationOf(id)
		if unserved[id] {
			account = model.Account{Cell: account.Cell}
		}
		value, suits := values[id]
		if !r.stays(id) || len(own.Replicas) > 0 && (!suits || value < account.Payment) {
			r.log.Warn("dropped a tenant that has gone, or no longer bids its payment", "period", r.report.Period, "tenant", name)
			samePayments = samePayments && own.Payment == 0
			continue
		}
		if unserved[id] {
			samePayments = samePayments && own.Payment == 0
		} else {
			account.Value = value
		}
		next.Tenants[name], next.Allocations[id] = account, &own
	}
	dropped := func(r replica) bool { return next.Allocations[owner(r.Name)] == nil }
	next.Placement = maps.Clone(last.Placement)
	maps.DeleteFunc(next.Placement, func(name, _ string) bool { return dropped(replica{Name: name}) })
	for id, own := range last.Allocations {
		if id.Role() == party.Server {
			next.Allocations[id] = &allocation{Replicas: slices.DeleteFunc(slices.Clone(own.Replicas), dropped)}
		}
	}
	next.Transfers = slices.DeleteFunc(slices.Clone(last.Transfers), func(t ledger.Transfer) bool {
		return t.Kind != ledger.Hosting || !slices.ContainsFunc(hosted[t.Party], func(r replica) bool { return !dropped(r) })
	})
	for _, name := range slices.Sorted(maps.Keys(next.Tenants)) {
		account := next.Tenants[name]
		if !samePayments {
			account.Rebate = 0
		}
		next.charge(name, account)
	}
	next.total()
	return &next
}

// stays reports whether a tenant is still in the market.
func (p *period) stays(id party.ID) bool { return p.enrolled[id] && p.expected[id] && !p.idle[id] }

// hostedNow returns the replicas of the last plan that each server can still host, and the
// tenants of all others.
func (p *period) hostedNow() (hosted map[party.ID][]replica, unserved map[party.ID]bool) {
	hosted, unserved = map[party.ID][]replica{}, map[party.ID]bool{}
	for id, own := range p.plan.Allocations {
		if id.Role() != party.Server {
			continue
		}
		refused := own.Replicas
		if offer := p.offers[id]; offer != nil && p.expected[id] {
			hosted[id], refused = divideByFit(own.Replicas, offer.Nodes)
		}
		for _, r := range refused {
			unserved[owner(r.Name)] = true
		}
	}
	return hosted, unserved
}

// revalue asks each tenant that runs something what its placement is worth to it now. It
// leaves out those that do not answer, or whose queries the placement no longer suits.
func (r *round) revalue(ctx context.Context) map[party.ID]float64 {
	cluster, awaited, values := r.plan.cluster(), map[party.ID]bool{}, map[party.ID]float64{}
	for id, own := range r.plan.Allocations {
		if id.Role() == party.Tenant && len(own.Replicas) > 0 && r.stays(id) {
			awaited[id], r.present[id] = true, true
			r.tell(id, r.id, revalue{cluster, own.Replicas})
		}
	}
	take := func(e envelope) error {
		if m, err := decode[valuation](e); e.kind == kindValuation && awaited[e.from] {
			delete(awaited, e.from)
			if _, inRange := factor.Millionths.Units(m.Value); err == nil && m.Suits && inRange {
				values[e.from] = m.Value
			}
		}
		return nil
	}
	answered := func() bool {
		maps.DeleteFunc(awaited, func(id party.ID, _ bool) bool { return !r.stays(id) })
		return len(awaited) == 0
	}
	// The round has failed already, so a further fault in it ends nothing.
	for deadline := time.Now().Add(r.options.Timeout); ; {
		if r.until(ctx, time.Until(deadline), answered, take) == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return values
		}
	}
}

// cluster returns the nodes and the network for which the plan was made.
func (s *committedPlan) cluster() *model.Problem {
	cluster := &model.Problem{}
	var offers []*model.Problem
	for _, id := range slices.Sorted(maps.Keys(s.Servers)) {
		offers = append(offers, s.Servers[id].Offer)
		cluster.Nodes = append(cluster.Nodes, s.Servers[id].Offer.Nodes...)
	}
	_ = mergeOffers(cluster, offers) // they merged when the plan was made
	return cluster
}

// revalue returns what the tenant's present queries make of its last placement.
func (a *agent) revalue(m revalue) valuation {
	for _, file := range []*model.Problem{a.file, a.lastValid} {
		if file == nil {
			break
		}
		in, err := instance.Compile(onCluster(m.Cluster, file))
		if err != nil {
			continue
		}
		placed, err := in.Assignment((&allocation{Replicas: m.Replicas}).plan())
		if err != nil {
			break
		}
		e := in.Evaluate(placed)
		return valuation{Suits: e.Feasible(), Value: inMillionths(demand.Value(in, placed, e), math.Round)}
	}
	return valuation{}
}
