package overlay

import (
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// loadQueries reads a tenant's files, and gives its queries their names in the market.
func loadQueries(files []string, tenant string) (*model.Problem, error) {
	p, err := format.Load(nil, files...)
	if err != nil {
		return nil, err
	}
	if len(p.Nodes) > 0 {
		return nil, instance.Errorf(p, pointer.Root.Key("nodes"), "an agent's file holds only queries and rules; nodes come from the servers")
	}
	if p.Network != nil {
		return nil, instance.Errorf(p, pointer.Root.Key("network"), "an agent's file holds only queries and rules; the network comes from the servers")
	}
	if len(p.Survive) > 0 {
		return nil, instance.Errorf(p, pointer.Root.Key("survive"), "a market does not support: survive")
	}
	for i := range p.Queries {
		q, at := &p.Queries[i], instance.QueryPointer(int32(i))
		switch {
		case q.Name == "":
			return nil, instance.Errorf(p, at, "a query needs a name")
		case q.Tenant != "" && q.Tenant != tenant:
			return nil, instance.Errorf(p, at.Key("tenant"), "query %q belongs to tenant %q, but the credentials are those of %q", q.Name, q.Tenant, tenant)
		case q.Value == nil:
			return nil, instance.Errorf(p, at, "query %q has no value; in a market every query needs one, since any may be rejected", q.Name)
		}
		if err := CheckValue(p, int32(i)); err != nil {
			return nil, err
		}
		q.Name, q.Tenant = QueryName(tenant, q.Name), tenant
	}
	for _, rule := range p.Rules {
		for _, members := range [][]string{rule.Apart, rule.Together, rule.Spread} {
			for i := range members {
				members[i] = QueryName(tenant, members[i])
			}
		}
	}
	return p, nil
}

// CheckValue refuses a query whose value a ledger's millionths cannot express.
func CheckValue(p *model.Problem, query int32) error {
	var rounding factor.Rounding
	rounding.Note(float64(*p.Queries[query].Value), factor.Millionths)
	if err := rounding.Check(rounding.Largest); err != nil {
		return instance.Errorf(p, instance.QueryPointer(query).Key("value"), "a bank counts in millionths: %v", err)
	}
	return nil
}

// loadNodes reads a server's files. Their links and rules may name what other
// parties hold, so the bank checks those.
func loadNodes(files []string) (*model.Problem, error) {
	p, err := format.Load(nil, files...)
	switch {
	case err != nil:
		return nil, err
	case len(p.Queries) > 0:
		return nil, instance.Errorf(p, pointer.Root.Key("queries"), "a server has no bids; queries belong in an agent's file")
	case len(p.Survive) > 0:
		return nil, instance.Errorf(p, pointer.Root.Key("survive"), "a market does not support: survive")
	case len(p.Nodes) == 0:
		return nil, instance.Errorf(p, pointer.Root, "a server needs a node")
	}
	return p, (&model.Problem{Nodes: p.Nodes, Source: p.Source}).Validate()
}
