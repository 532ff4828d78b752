package overlay

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// ServerOptions steer a server.
type ServerOptions struct {
	Environment
	Credentials party.Credentials
	// Files hold the server's nodes, and any of the network and of the rules across
	// tenants. They are read again each period.
	Files []string
	// Output, if set, is kept up to date with the placement on the server's nodes.
	Output string
	// Command, if set, is a program and its arguments, to run after each change.
	Command []string
}

// server acts for some nodes.
type server struct {
	peer
	files []string
	file  *model.Problem
	host  *host
}

// RunServer offers nodes until ctx ends.
func RunServer(ctx context.Context, o ServerOptions) (err error) {
	s := &server{files: o.Files, host: newHost(o.Output, o.Command, o.Environment, o.Credentials.Party)}
	if s.file, err = loadNodes(o.Files); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var commands sync.WaitGroup
	commands.Go(func() { s.host.runCommands(ctx) })
	defer commands.Wait()
	defer stop()
	s.role = s
	return o.connected(ctx, o.Credentials, s.run)
}

func (s *server) reload() {
	if file, err := loadNodes(s.files); err != nil {
		s.badFile(err)
	} else {
		s.file = file
	}
}

func (s *server) introduce() here { return here{Offer: s.file} }

func (s *server) negotiate(_ context.Context, e envelope) error {
	switch {
	case e.from.Role() == party.Tenant && e.kind == kindSubscribe:
		return handle(e, func(m subscribe) error {
			if s.round.subscribers == nil {
				s.round.subscribers = map[party.ID]subscribe{}
			}
			s.round.subscribers[e.from] = m
			s.tell(e.from, e.round, subscribed{})
			return nil
		})
	case e.from == party.Bank && e.kind == kindClosing:
		return handle(e, func(m closing) error {
			maps.DeleteFunc(s.round.subscribers, func(id party.ID, _ subscribe) bool {
				_, bids := slices.BinarySearch(m.Tenants, id)
				return !bids
			})
			s.log.Info("announced the community", "period", s.period, "subscribers", len(s.round.subscribers))
			s.tell(party.Bank, e.round, community{s.round.subscribers})
			return nil
		})
	}
	return nil
}

func (*server) machine(_ context.Context, l *mdpop.Layout, self mdpop.Party) (*mdpop.Agent, error) {
	return mdpop.NewServer(l, self), nil
}

// adopt hands the host what fits. A node that has shrunk under a repeated plan,
// or is gone, hosts nothing until a new plan is found.
func (s *server) adopt(period int64, own *allocation) {
	hosted, refused := divideByFit(own.Replicas, s.file.Nodes)
	placement, logged := map[string]string{}, map[string]bool{}
	for _, r := range hosted {
		placement[r.Name] = r.Node
	}
	for _, r := range refused {
		if !logged[r.Node] {
			logged[r.Node] = true
			s.log.Error("refused the plan for a node that cannot hold it", "period", period, "node", r.Node)
			s.metrics.Faults.WithLabelValues("capacity").Inc()
		}
	}
	s.host.apply(period, placement)
	s.log.Info("adopted", "period", period, "replicas", len(placement))
}

// divideByFit returns the replicas on nodes that have room for all of theirs, and the others.
func divideByFit(replicas []replica, nodes []model.Node) (hosted, refused []replica) {
	byNode := map[string][]replica{}
	for _, r := range replicas {
		byNode[r.Node] = append(byNode[r.Node], r)
	}
	for _, node := range eachNode(nodes) {
		if fits(byNode[node.Name], node.Capacity) {
			hosted = append(hosted, byNode[node.Name]...)
			delete(byNode, node.Name)
		}
	}
	for _, rest := range byNode {
		refused = append(refused, rest...)
	}
	return hosted, refused
}

// fits reports whether one node has room for replicas. It shares no code with
// the solver, whose result it checks.
func fits(replicas []replica, capacity map[string]model.Quantity) bool {
	for resource, limit := range capacity {
		total, groups := 0.0, map[string]float64{}
		for _, r := range replicas {
			demand, stated := r.Demand[resource]
			if !stated && resource == model.OperatorsResource {
				demand = 1
			}
			if r.Group == "" {
				total += demand
			} else if demand > groups[r.Group] {
				total, groups[r.Group] = total+demand-groups[r.Group], demand
			}
		}
		if !instance.Within(total, float64(limit)) {
			return false
		}
	}
	return true
}
