package overlay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// AgentOptions steer an agent.
type AgentOptions struct {
	Environment
	Credentials party.Credentials
	// Files hold the tenant's queries, and are read again each period.
	Files []string
	// Output, if set, is kept up to date with the tenant's placement.
	Output string
}

// agent acts for one tenant.
type agent struct {
	peer
	files []string
	host  *host
	// file is the last version that could be read, and lastValid the last that made a bid.
	file, lastValid *model.Problem
	// instance is the tenant's queries on this round's cluster; nil if it does not bid.
	instance *instance.Instance
	bid      *mdpop.Bid
	// servers are those subscribed to in this round, and unanswered those that have yet to answer.
	servers, unanswered []party.ID
}

// RunAgent bids for a tenant until ctx ends.
func RunAgent(ctx context.Context, o AgentOptions) (err error) {
	a := &agent{files: o.Files, host: newHost(o.Output, nil, o.Environment, o.Credentials.Party)}
	if a.file, err = loadQueries(o.Files, o.Credentials.Party.Name()); err != nil {
		return err
	}
	a.role = a
	return o.connected(ctx, o.Credentials, a.run)
}

func (a *agent) reload() {
	if file, err := loadQueries(a.files, a.self.Name()); err != nil {
		a.badFile(err)
	} else {
		a.file = file
	}
}

func (a *agent) introduce() here { return here{Idle: len(a.file.Queries) == 0} }

func (a *agent) negotiate(ctx context.Context, e envelope) error {
	switch {
	case e.from == party.Bank && e.kind == kindTerms:
		return handle(e, func(m terms) error { return a.subscribe(ctx, m) })
	case e.from == party.Bank && e.kind == kindRevalue:
		return handle(e, func(m revalue) error {
			a.tell(party.Bank, e.round, a.revalue(m))
			return nil
		})
	case e.from == party.Bank && e.kind == kindTurn:
		return handle(e, func(m turn) error { return a.takeTurn(ctx, m) })
	case e.kind == kindSubscribed && slices.Contains(a.unanswered, e.from):
		a.unanswered = slices.DeleteFunc(a.unanswered, func(id party.ID) bool { return id == e.from })
		if len(a.unanswered) == 0 {
			a.tell(party.Bank, a.round.id, bid{Servers: a.servers})
		}
	}
	return nil
}

// subscribe compiles the tenant's bid, and declares it to the servers of the
// nodes that it may use, unless they have that declaration.
func (a *agent) subscribe(ctx context.Context, m terms) error {
	if m.Cluster != nil {
		a.round.terms, a.round.declaration = m, nil
	}
	a.instance, a.bid, a.unanswered = nil, nil, nil
	t := &a.round.terms
	if !slices.Contains(t.Tenants, a.self.Name()) {
		return nil
	}
	err := a.compile(ctx, a.file)
	if errors.Is(orTooWide(err), ErrTooWide) || ctx.Err() != nil {
		return err
	} else if err != nil {
		a.badFile(err)
		if a.lastValid != nil {
			_ = a.compile(ctx, a.lastValid) // it fails if the cluster has changed too much
		}
	}
	if a.instance == nil {
		a.round.declaration = nil
		a.tell(party.Bank, a.round.id, bid{Abstain: true})
		return nil
	}
	declared := mdpop.Declare(a.instance)[0]
	if !t.Split {
		declared = a.bid.Declaration
	}
	declaration, err := json.Marshal(declared)
	if err != nil {
		return err
	}
	if bytes.Equal(declaration, a.round.declaration) {
		a.tell(party.Bank, a.round.id, bid{Changed: !bytes.Equal(a.round.private, a.baseline.private)})
		return nil
	}
	nodes := nodesByServer(a.instance, t.Servers)
	a.round.declaration, a.servers = declaration, slices.Sorted(maps.Keys(nodes))
	a.unanswered = slices.Clone(a.servers)
	for _, server := range a.servers {
		a.tell(server, a.round.id, subscribe{nodes[server], declaration})
	}
	return nil
}

// compile sets the instance from a file that has queries, and the bid unless the market is split.
func (a *agent) compile(ctx context.Context, file *model.Problem) error {
	if len(file.Queries) == 0 {
		a.lastValid = nil
		return nil
	}
	in, err := instance.Compile(onCluster(a.round.terms.Cluster, file))
	if err != nil {
		return err
	}
	in = in.Replacing(a.allocation.plan(), nil)
	if a.round.terms.Split {
		err = mdpop.Admit(in)
	} else {
		err = a.makeBid(ctx, in)
	}
	if err != nil {
		return err
	}
	// Under the same terms, a bid follows from the file and the homes that cost to leave.
	private, err := json.Marshal(file)
	for replica, home := range in.Home {
		if in.Operator(int32(replica)).MoveCost > 0 {
			private = fmt.Appendf(private, " %d", home)
		}
	}
	a.instance, a.lastValid, a.round.private = in, file, private
	return err
}

func (a *agent) makeBid(ctx context.Context, in *instance.Instance) error {
	bids, err := mdpop.Bids(ctx, in, factor.Options{Memory: a.round.terms.Memory})
	if err == nil {
		a.bid = bids[0]
	}
	return err
}

// onCluster returns a tenant's file with the cluster's nodes, network and rules.
func onCluster(cluster, file *model.Problem) *model.Problem {
	p := *cluster
	p.Queries, p.Source = file.Queries, file.Source
	p.Rules = slices.Concat(file.Rules, mdpop.RulesAmong(cluster.Rules, file.Queries))
	return &p
}

// nodesByServer returns the nodes that an instance's operators may use. It names
// at least one server, so that the tenant is declared somewhere.
func nodesByServer(in *instance.Instance, servers []mdpop.Server) map[party.ID][]string {
	possible := map[string]bool{}
	for _, op := range in.Operators {
		for _, node := range op.Domain.Nodes {
			possible[in.Nodes[node].Name] = true
		}
	}
	nodes := map[party.ID][]string{}
	for _, server := range servers {
		if own := slices.DeleteFunc(slices.Clone(server.Nodes), func(node string) bool { return !possible[node] }); len(own) > 0 {
			nodes[party.Named(party.Server, server.Name)] = own
		}
	}
	if len(nodes) == 0 {
		nodes[party.Named(party.Server, servers[0].Name)] = nil
	}
	return nodes
}

func (a *agent) machine(ctx context.Context, l *mdpop.Layout, self mdpop.Party) (*mdpop.Agent, error) {
	if a.bid == nil {
		return nil, errors.New("the announcement holds a bid that was not made")
	}
	machine, err := mdpop.NewTenant(ctx, l, self, a.bid)
	if err != nil {
		return nil, err
	}
	return machine, machine.CheckRanges()
}

func (a *agent) adopt(period int64, s *allocation) {
	a.log.Info("settled", "period", period, "replicas", len(s.Replicas),
		"payment", factor.Millionths.Amount(dcop.Cost(s.Payment)), "rebate", factor.Millionths.Amount(dcop.Cost(s.Rebate)))
	placement := map[string]string{}
	for _, r := range s.Replicas {
		placement[strings.TrimPrefix(r.Name, QueryName(a.self.Name(), ""))] = r.Node
	}
	a.host.apply(period, placement)
}

// plan returns the allocation's placement; nil if there is no allocation.
func (s *allocation) plan() *model.Plan {
	if s == nil {
		return nil
	}
	plan := &model.Plan{Placement: map[string]string{}}
	for _, r := range s.Replicas {
		plan.Placement[r.Name] = r.Node
	}
	return plan
}
