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

// committedPlan is the plan in force, and all else that outlasts the bank's process.
// The ledger stores it as JSON, so its fields are part of the ledger's schema.
type committedPlan struct {
	// Opened is when its period began.
	Opened time.Time `json:"opened"`
	// Solved is false until a round has finished.
	Solved      bool `json:"solved"`
	Result      `json:"result"`
	Transfers   []ledger.Transfer        `json:"transfers"`
	Allocations map[party.ID]*allocation `json:"shares"`
	Servers     map[party.ID]knownServer `json:"servers"`
}

// firstPlan tells tenants, and no server, of a placement from before the market.
func firstPlan(from *model.Plan) *committedPlan {
	s := &committedPlan{Allocations: map[party.ID]*allocation{}}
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

// allocationOf returns nil for a server that should leave its host as it is.
func (s *committedPlan) allocationOf(id party.ID) *allocation {
	if own := s.Allocations[id]; own != nil || !s.Solved && id.Role() == party.Server {
		return own
	}
	return &allocation{}
}

func (s *committedPlan) add(id party.ID) *allocation {
	if s.Allocations[id] == nil {
		s.Allocations[id] = &allocation{}
	}
	return s.Allocations[id]
}

// newCommittedPlan settles the cells.
func newCommittedPlan(cells []*cleared, redistribute bool) *committedPlan {
	s, outcomes := firstPlan(nil), make([]*mdpop.Outcome, len(cells))
	for i, c := range cells {
		outcomes[i] = c.outcome
	}
	settlement := market.Settle(outcomes, redistribute, factor.Millionths)
	s.Solved, s.Settlement = true, *settlement
	hosting := map[party.ID]dcop.Cost{}
	for _, c := range cells {
		for _, a := range c.outcome.Accounts {
			s.charge(a.Tenant, s.Tenants[a.Tenant])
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

// total sets the hosting, the surplus and the welfare from the transfers and the values.
func (s *committedPlan) total() {
	sums := map[ledger.Kind]dcop.Cost{}
	for _, t := range s.Transfers {
		sums[t.Kind] += dcop.Cost(t.Amount)
	}
	hosting := sums[ledger.Hosting]
	welfare := -hosting
	for _, account := range s.Tenants {
		welfare += dcop.Cost(millionths(account.Value))
	}
	s.Hosting, s.Welfare = factor.Millionths.Amount(hosting), factor.Millionths.Amount(welfare)
	s.Surplus = factor.Millionths.Amount(sums[ledger.Payment] - sums[ledger.Rebate] - hosting)
}

// charge gives a tenant its account. It records a payment even of 0, so that a statement
// shows every period in which the tenant took part.
func (s *committedPlan) charge(name string, account model.Account) {
	id := party.Named(party.Tenant, name)
	own := s.add(id)
	own.Payment, own.Rebate = millionths(account.Payment), millionths(account.Rebate)
	s.Tenants[name] = account
	s.Transfers = append(s.Transfers, ledger.Transfer{Kind: ledger.Payment, Party: id, Amount: own.Payment})
	if own.Rebate != 0 {
		s.Transfers = append(s.Transfers, ledger.Transfer{Kind: ledger.Rebate, Party: id, Amount: own.Rebate})
	}
}

// millionths converts an amount that is known to be in range.
func millionths(amount float64) int64 {
	units, _ := factor.Millionths.Units(amount)
	return int64(units)
}

// place gives each running replica of a cell to its tenant and its server.
func (s *committedPlan) place(l *mdpop.Layout, placement map[string]string) {
	in, serverOf := l.Instance, map[string]party.ID{}
	for _, server := range l.Announcement.Servers {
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
