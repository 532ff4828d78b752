package overlay

import (
	"maps"
	"math"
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

// tenantsPlan returns the placement as the tenants know it.
func (s *committedPlan) tenantsPlan() *model.Plan {
	all := &allocation{}
	for id, own := range s.Allocations {
		if id.Role() == party.Tenant {
			all.Replicas = append(all.Replicas, own.Replicas...)
		}
	}
	return all.plan()
}

// newCommittedPlan settles a market whose cells have all had their turn. In rounding to millionths,
// the bank pays out no more than it takes in, and nobody pays over its value.
func newCommittedPlan(in *instance.Instance, servers []mdpop.Server, turns *market.Turns) *committedPlan {
	s := firstPlan(nil)
	s.Solved, s.Settlement = true, turns.Settle()
	for _, name := range slices.Sorted(maps.Keys(s.Tenants)) {
		account := s.Tenants[name]
		account.Value = inMillionths(account.Value, math.Round)
		account.Rebate = inMillionths(account.Rebate, math.Floor)
		// Only a tenant that chose alone has a finer payment, which is all for hosting.
		if payment := inMillionths(account.Payment, math.Ceil); payment != account.Payment {
			account.Payment = min(payment, account.Value)
			account.ForHosting = account.Payment
		}
		s.charge(name, account)
	}
	serverOf := make([]party.ID, len(in.Nodes))
	for _, server := range servers {
		id, cost := party.Named(party.Server, server.Name), 0.0
		for _, name := range server.Nodes {
			node, _ := in.NodeIndex(name)
			serverOf[node] = id
			cost += turns.Hosting()[node]
		}
		if amount := millionths(inMillionths(cost, math.Floor)); amount != 0 {
			s.Transfers = append(s.Transfers, ledger.Transfer{Kind: ledger.Hosting, Party: id, Amount: amount})
		}
	}
	for id, node := range turns.Nodes() {
		if node != instance.None {
			r := replica{Name: in.ReplicaName(int32(id)), Node: in.Nodes[node].Name}
			tenant, server := s.add(owner(r.Name)), s.add(serverOf[node])
			tenant.Replicas = append(tenant.Replicas, r)
			server.Replicas = append(server.Replicas, withLoad(r, in, int32(id), node))
		}
	}
	plan := in.Plan(turns.Nodes())
	s.Placement, s.Moves = plan.Placement, slices.Concat(plan.Moves, plan.ForcedMoves)
	s.total()
	return s
}

// inMillionths rounds an amount in a direction, unless it is whole millionths but for the error of a sum.
func inMillionths(amount float64, round func(float64) float64) float64 {
	const sumError = 1e-12
	units := amount * float64(factor.Millionths)
	if math.Abs(units-math.Round(units)) <= sumError*math.Abs(units) {
		round = math.Round
	}
	return round(units) / float64(factor.Millionths)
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

// withLoad adds what a server needs to check a replica against its capacity.
func withLoad(r replica, in *instance.Instance, id, node int32) replica {
	if group := in.ShareOf[id]; group != instance.None {
		r.Group = in.ReplicaName(in.Shares[group][0])
	}
	r.Demand = map[string]float64{}
	for i, figure := range in.Operator(id).Demand {
		r.Demand[in.Resources[i]] = figure.On(node)
	}
	return r
}
