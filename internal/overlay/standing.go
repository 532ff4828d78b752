package overlay

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// standing is the plan in force, and all else that outlasts the bank's process.
// The ledger stores it as JSON, so its fields are part of the ledger's schema.
type standing struct {
	// Opened is when its period began.
	Opened time.Time `json:"opened"`
	// Solved is false until a round has finished.
	Solved    bool `json:"solved"`
	Result    `json:"result"`
	Transfers []ledger.Transfer        `json:"transfers"`
	Shares    map[party.ID]*share      `json:"shares"`
	Servers   map[party.ID]knownServer `json:"servers"`
}

// firstStanding tells tenants, and no server, of a placement from before the market.
func firstStanding(from *model.Plan) *standing {
	s := &standing{Shares: map[party.ID]*share{}}
	s.Placement, s.Tenants = map[string]string{}, map[string]model.Account{}
	if from != nil {
		for _, name := range slices.Sorted(maps.Keys(from.Placement)) {
			own := s.add(owner(name))
			own.Replicas = append(own.Replicas, replica{Name: name, Node: from.Placement[name]})
		}
	}
	return s
}

// QueryName returns the name that a tenant's query has in the market, where two
// tenants may use the same one. It also serves for names that start with the query's.
func QueryName(tenant, query string) string { return party.Escape(tenant) + ":" + query }

// owner returns the tenant in a QueryName.
func owner(name string) party.ID {
	escaped, _, _ := strings.Cut(name, ":")
	return party.Tenant.With(escaped)
}

// shareOf returns nil for a server that should leave its host as it is.
func (s *standing) shareOf(id party.ID) *share {
	if own := s.Shares[id]; own != nil || !s.Solved && id.Role() == party.Server {
		return own
	}
	return &share{}
}

func (s *standing) add(id party.ID) *share {
	if s.Shares[id] == nil {
		s.Shares[id] = &share{}
	}
	return s.Shares[id]
}

// newStanding settles the cells.
func newStanding(cells []*cleared, redistribute bool) *standing {
	s, outcomes := firstStanding(nil), make([]*mdpop.Outcome, len(cells))
	for i, c := range cells {
		outcomes[i] = c.outcome
	}
	settlement, rebates := market.Settle(outcomes, redistribute)
	s.Solved, s.Settlement = true, *settlement
	hosting := map[party.ID]dcop.Cost{}
	for i, c := range cells {
		for _, a := range c.outcome.Accounts {
			s.charge(party.Named(party.Tenant, a.Tenant), a.Payment, rebates[i])
		}
		for server, cost := range c.hosting {
			hosting[server] += cost
		}
		if c.layout != nil {
			s.place(c.layout, c.outcome.Placement)
			s.Stats = market.AddStats(s.Stats, c.layout.Stats(c.work))
		}
	}
	for _, server := range slices.Sorted(maps.Keys(hosting)) {
		if cost := hosting[server]; cost != 0 {
			s.Transfers = append(s.Transfers, ledger.Transfer{Kind: ledger.Hosting, Party: server, Amount: int64(cost)})
		}
	}
	s.total()
	return s
}

// repeat returns the standing for one more period, without the tenants that have
// gone: their operators stop, and they neither pay nor get a rebate. A server is paid
// as before, unless that leaves it nothing to host.
func (s *standing) repeat(stays func(tenant party.ID) bool) *standing {
	next := *s
	if !s.Solved {
		return &next
	}
	gone := func(id party.ID) bool { return id.Role() == party.Tenant && !stays(id) }
	next.Placement, next.Tenants, next.Shares = maps.Clone(s.Placement), maps.Clone(s.Tenants), map[party.ID]*share{}
	maps.DeleteFunc(next.Placement, func(name, _ string) bool { return gone(owner(name)) })
	maps.DeleteFunc(next.Tenants, func(name string, _ model.Account) bool { return gone(party.Named(party.Tenant, name)) })
	for id, own := range s.Shares {
		if kept := *own; !gone(id) {
			kept.Replicas = slices.DeleteFunc(slices.Clone(own.Replicas), func(r replica) bool { return gone(owner(r.Name)) })
			next.Shares[id] = &kept
		}
	}
	next.Transfers = slices.DeleteFunc(slices.Clone(s.Transfers), func(t ledger.Transfer) bool {
		return gone(t.Party) || t.Kind == ledger.Hosting && len(next.shareOf(t.Party).Replicas) == 0
	})
	next.total()
	return &next
}

// total sets the hosting, the surplus and the welfare from the transfers and the values.
func (s *standing) total() {
	sums := map[ledger.Kind]dcop.Cost{}
	for _, t := range s.Transfers {
		sums[t.Kind] += dcop.Cost(t.Amount)
	}
	hosting := sums[ledger.Hosting]
	welfare := -hosting
	for _, account := range s.Tenants {
		value, _ := factor.Units(account.Value) // it was in units before
		welfare += value
	}
	s.Hosting, s.Welfare = factor.Amount(hosting), factor.Amount(welfare)
	s.Surplus = factor.Amount(sums[ledger.Payment] - sums[ledger.Rebate] - hosting)
}

// charge records a payment even of 0, so that a statement shows every period in
// which the tenant took part.
func (s *standing) charge(tenant party.ID, payment, rebate dcop.Cost) {
	own := s.add(tenant)
	own.Payment, own.Rebate = int64(payment), int64(rebate)
	s.Transfers = append(s.Transfers, ledger.Transfer{Kind: ledger.Payment, Party: tenant, Amount: own.Payment})
	if rebate != 0 {
		s.Transfers = append(s.Transfers, ledger.Transfer{Kind: ledger.Rebate, Party: tenant, Amount: own.Rebate})
	}
}

// place gives each running replica of a cell to its tenant and its server.
func (s *standing) place(l *mdpop.Layout, placement map[string]string) {
	in, serverOf := l.Instance, map[string]party.ID{}
	for _, server := range l.Board.Servers {
		for _, node := range server.Nodes {
			serverOf[node] = party.Named(party.Server, server.Name)
		}
	}
	for id := range int32(in.Replicas()) {
		r := replica{Name: in.ReplicaName(id)}
		if r.Node = placement[r.Name]; r.Node == "" {
			continue
		}
		tenant, server := s.add(owner(r.Name)), s.add(serverOf[r.Node])
		tenant.Replicas, server.Replicas = append(tenant.Replicas, r), append(server.Replicas, withLoad(r, in, id))
		s.Placement[r.Name] = r.Node
	}
}

func withLoad(r replica, in *instance.Instance, id int32) replica {
	op := in.Operator(id)
	declared := &in.Problem.Queries[op.Query].Operators[in.OperatorOf[id]-in.Queries[op.Query].Operators.First]
	if declared.Share != "" {
		r.Group = fmt.Sprintf("%s#%d", declared.Share, id-op.Replicas.First)
	}
	for resource, figure := range declared.Demand {
		if r.Demand == nil {
			r.Demand = map[string]float64{}
		}
		amount, _ := figure.On(r.Node)
		r.Demand[resource] = float64(amount)
	}
	return r
}
