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
	var welfare dcop.Cost
	hosting := map[party.ID]dcop.Cost{}
	for i, c := range cells {
		for _, a := range c.outcome.Accounts {
			s.charge(party.Named(party.Tenant, a.Tenant), a.Payment, rebates[i])
			welfare += a.Value
		}
		for server, cost := range c.hosting {
			hosting[server], welfare = hosting[server]+cost, welfare-cost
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
	s.Welfare = factor.Amount(welfare)
	return s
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
