package mdpop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/model"
)

// Announcement holds the public facts of a period. It travels as JSON.
type Announcement struct {
	// Cluster has the nodes, the network and the rules across tenants; no queries.
	Cluster *model.Problem `json:"cluster"`
	// Supply is what earlier cells have left of the cluster; nil if the market is not split.
	Supply *supply.Supply `json:"supply,omitzero"`
	// Servers divides the nodes among trusted parties. If it is empty, each node
	// is a server of its own name.
	Servers      []Server      `json:"servers,omitempty"`
	Declarations []Declaration `json:"declarations"`

	// Encoding and Order are searched for if empty. Layout.Announcement has both.
	Encoding model.Encoding `json:"encoding,omitzero"`
	Order    []int          `json:"order,omitempty"`

	// Scale is that of every cost; factor.Millionths if 0.
	Scale factor.Scale `json:"scale,omitzero"`

	// Sparse asks for H-DPOP's messages.
	Sparse  bool `json:"sparse,omitzero"`
	NoReuse bool `json:"no_reuse,omitzero"`
	// Memory bounds the bytes of all tables held at one time, and Work the cells
	// of one economy's joins, or of each join if Sparse. They have dcop's defaults if 0.
	Memory int64   `json:"memory,omitzero"`
	Work   float64 `json:"work,omitzero"`
}

// Server names a trusted party and its nodes.
type Server struct {
	Name  string   `json:"name"`
	Nodes []string `json:"nodes"`
}

// Declaration is what a tenant makes public.
type Declaration struct {
	Tenant string `json:"tenant"`
	// Queries hold possibility sets, demands, share keys and streams, and a value of 0.
	Queries []model.Query `json:"queries"`
	Shape   factor.Shape  `json:"shape"`
}

// Bid is a tenant's private side. Only its own Agent may have it.
type Bid struct {
	Declaration Declaration
	part        *factor.Part
}

// Bids returns the bid of each tenant of an instance. A bid is the same whatever
// other tenants the instance has. The options' Memory and Scale must be the
// Announcement's.
func Bids(ctx context.Context, in *instance.Instance, o factor.Options) ([]*Bid, error) {
	if err := cmp.Or(Admit(in), Support.Refuse("a market by DPOP", in)); err != nil {
		return nil, err
	}
	parts, err := factor.Parts(ctx, in, o)
	if err != nil {
		return nil, err
	}
	bids := make([]*Bid, len(parts))
	for t, d := range Declare(in) {
		d.Shape = parts[t].Shape
		bids[t] = &Bid{d, parts[t]}
	}
	return bids, nil
}

// Declare returns each tenant's declaration, without the Shape that M-DPOP needs.
func Declare(in *instance.Instance) []Declaration {
	declarations := make([]Declaration, len(in.Tenants))
	for q := range in.Queries {
		d := &declarations[in.Queries[q].Tenant]
		d.Tenant = in.Tenants[in.Queries[q].Tenant]
		d.Queries = append(d.Queries, public(in.Problem.Queries[q], d.Tenant))
	}
	return declarations
}

// public returns a query without what its tenant keeps private.
func public(q model.Query, tenant string) model.Query {
	q.Tenant, q.Value, q.MaxLatency, q.Rules = tenant, new(model.Quantity(0)), nil, nil
	q.Operators = slices.Clone(q.Operators)
	for i := range q.Operators {
		op := &q.Operators[i]
		op.Cost, op.Utility, op.Value = model.Figure{}, model.Figure{}, nil
		op.Latency, op.MoveCost = 0, 0
	}
	return q
}

// Compile returns the announcement as an instance in which nothing has a value or a cost of its
// own, with the tenants in their order. The supply is not applied.
func (a *Announcement) Compile() (*instance.Instance, error) {
	p := *a.Cluster
	p.Queries, p.Source = nil, nil
	for _, d := range a.Declarations {
		for _, q := range d.Queries {
			p.Queries = append(p.Queries, public(q, d.Tenant))
		}
	}
	p.Rules = RulesAmong(p.Rules, p.Queries)
	in, err := instance.Compile(&p)
	if err != nil {
		return nil, err
	}
	if len(in.Tenants) != len(a.Declarations) {
		return nil, &model.InputError{Cause: "each declaration needs a tenant of its own, and a query"}
	}
	return in, Admit(in)
}

// RulesAmong returns rules across queries without the operators that some queries lack.
func RulesAmong(rules []model.Rule, queries []model.Query) (kept []model.Rule) {
	if len(rules) == 0 {
		return nil
	}
	operators := map[string][]model.Operator{}
	for _, q := range queries {
		operators[q.Name] = q.Operators
	}
	absent := func(member string) bool {
		query, name, _ := strings.Cut(member, "/")
		return !slices.ContainsFunc(operators[query], func(op model.Operator) bool { return op.Name == name })
	}
	for _, rule := range rules {
		left := 0
		for _, members := range []*[]string{&rule.Apart, &rule.Together, &rule.Spread} {
			*members = slices.DeleteFunc(slices.Clone(*members), absent)
			left += len(*members)
		}
		if left > 0 {
			kept = append(kept, rule)
		}
	}
	return kept
}
