// Package mdpop is the M-DPOP protocol (Faltings, Parkes, Petcu and Shneidman,
// "Optimizing Streaming Applications with Self-Interested Users using M-DPOP") as
// state machines without I/O: a message goes in, and messages come out.
//
// A period runs as follows.
//
//  1. Each tenant makes a Bid and publishes its Declaration. The declarations and
//     the cluster form the Board, from which every party derives the same Layout.
//  2. Optionally, Walkers re-root the pseudo-tree by a depth-first search.
//  3. The Bank opens waves. Wave 0 is the main economy, and each later wave holds
//     the economies without some of the tenants. In a wave UTIL messages go up
//     the tree, VALUE messages come down, and each Agent reports to the bank.
//
// In the economy without a tenant a server stands in for it: the server runs the
// tenant's variables, held at "not running", under the public limits alone. The
// tenant computes, receives and relays nothing of that economy.
//
// UTIL messages are normalised to a least cost of 0. A message of a marginal
// economy is left out if it equals the main one, which either follows from equal
// inputs or was found by computing both. Whatever a tenant sent in the main
// economy, what is reused is thus what would have been computed without it.
package mdpop

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Board holds the public facts of a period. It travels as JSON.
type Board struct {
	// Cluster has the nodes, the network and the rules across tenants; no queries.
	Cluster *model.Problem `json:"cluster"`
	// Servers divides the nodes among trusted parties. If it is empty, each node
	// is a server of its own name.
	Servers      []Server      `json:"servers,omitempty"`
	Declarations []Declaration `json:"declarations"`

	// Encoding and Order are searched for if empty. Layout.Board has both.
	Encoding model.Encoding `json:"encoding,omitzero"`
	Order    []int          `json:"order,omitempty"`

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
// other tenants the instance has. memory is as in Board.
func Bids(ctx context.Context, in *instance.Instance, memory int64) ([]*Bid, error) {
	if err := Admit(in); err != nil {
		return nil, err
	}
	parts, err := factor.Parts(ctx, in, memory)
	if err != nil {
		return nil, err
	}
	bids := make([]*Bid, len(parts))
	for t, part := range parts {
		bids[t] = &Bid{Declaration{Tenant: in.Tenants[t], Shape: part.Shape}, part}
	}
	for q := range in.Queries {
		d := &bids[in.Queries[q].Tenant].Declaration
		d.Queries = append(d.Queries, public(&in.Problem.Queries[q], d.Tenant))
	}
	return bids, nil
}

// public copies the public fields of a query, and no others.
func public(q *model.Query, tenant string) model.Query {
	p := model.Query{Name: q.Name, Tenant: tenant, Value: new(model.Quantity(0)), Streams: q.Streams}
	for _, op := range q.Operators {
		p.Operators = append(p.Operators, model.Operator{
			Name: op.Name, Parallelism: op.Parallelism, Pin: op.Pin, Nodes: op.Nodes, Require: op.Require, Demand: op.Demand, Share: op.Share,
		})
	}
	return p
}

// problem returns the board as a problem, with the tenants in their order.
func (b *Board) problem() *model.Problem {
	var queries []model.Query
	for _, d := range b.Declarations {
		for i := range d.Queries {
			queries = append(queries, public(&d.Queries[i], d.Tenant))
		}
	}
	return withQueries(b.Cluster, queries)
}

// Check returns what is wrong with a declaration that came from outside, taken alone.
func (d Declaration) Check(ctx context.Context, cluster *model.Problem) error {
	_, err := NewLayout(ctx, Board{Cluster: cluster, Declarations: []Declaration{d}})
	return err
}

// withQueries returns a cluster with some queries, and its rules as they bear on those.
func withQueries(cluster *model.Problem, queries []model.Query) *model.Problem {
	return &model.Problem{Nodes: cluster.Nodes, Network: cluster.Network, Queries: queries, Rules: RulesAmong(cluster.Rules, queries)}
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
