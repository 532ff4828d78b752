package mdpop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Party numbers the tenants in the order of the announcement, and then the servers. An
// economy goes by the tenant that it lacks.
type Party int32

const (
	// TheBank is the party that opens batches and receives reports.
	TheBank Party = -1
	// Nobody is absent from the main economy.
	Nobody Party = -2
)

// Layout is what follows from an announcement: who holds which variable, the pseudo-tree
// and the batches. It holds nothing private, and never changes.
type Layout struct {
	// Announcement has Encoding and Order filled in, and gives others this layout quickly.
	Announcement Announcement
	// Instance is the announcement as a problem in which nothing has a value or a cost of its own.
	Instance *instance.Instance
	Tree     *dcop.Tree

	frame    *factor.Frame
	names    []string    // by party
	owner    []Party     // by variable
	owned    [][]int     // by party
	root     []int       // by variable
	position []int       // by variable, in the order of elimination
	subtree  []span      // by variable
	maxCost  []dcop.Cost // by variable, the most that a cost in its UTIL message may be
	proxy    []Party     // by tenant
	clients  [][]Party   // by server, the tenants whose proxy it is
	limits   [][]int     // by variable, the public limits over it; only if Sparse
	schedule
}

// span is the places that a subtree takes in the tree's preorder.
type span struct{ first, end int }

// marginalRuns is about how many economies recompute a large message.
const marginalRuns = 16

// NewLayout lays out an announcement. It returns a *dcop.TooLargeError if dense messages
// would pass the announcement's limits, and a *FaultError for a tenant's malformed Shape.
func NewLayout(ctx context.Context, announcement Announcement) (*Layout, error) {
	announcement.Memory, announcement.Work = cmp.Or(announcement.Memory, dcop.DefaultMemory), cmp.Or(announcement.Work, dcop.DefaultWork)
	in, err := announcement.Compile()
	if err != nil {
		return nil, err
	}
	if err := Support.Refuse("a market by DPOP", in); err != nil {
		return nil, err
	}
	in = announcement.Supply.Apply(in)
	l := &Layout{Instance: in}
	shapes := make([]factor.Shape, len(in.Tenants))
	for t, d := range announcement.Declarations {
		shapes[t] = d.Shape
	}
	options := factor.Options{Encoding: announcement.Encoding, Order: announcement.Order, Scale: announcement.Scale, Memory: announcement.Memory, Hosted: true}
	options.Runs = float64(min(len(shapes)+1, marginalRuns))
	if !announcement.Sparse {
		options.Work = announcement.Work
	}
	l.frame, err = factor.NewFrame(ctx, in, shapes, options)
	if bad, ok := errors.AsType[*factor.ShapeError](err); ok {
		return nil, &FaultError{Party(slices.Index(in.Tenants, bad.Tenant)), bad.Tenant, "its relations do not fit its queries"}
	} else if err != nil {
		return nil, err
	}
	if magnitude(l.frame.Problem.Relations[l.frame.FirstCharge:]) > maxTotal {
		return nil, factor.ErrOverflow
	}
	announcement.Encoding, announcement.Order = l.frame.Encoding, l.frame.Order
	l.Announcement = announcement
	if l.Tree, err = dcop.NewTree(l.frame.Problem, announcement.Order); err != nil {
		return nil, err
	}
	if err := l.assignParties(); err != nil {
		return nil, err
	}
	l.indexTree()
	l.numberSubtrees()
	l.setMaxCosts()
	l.indexLimits()
	if err := l.planBatches(); err != nil {
		return nil, err
	}
	return l, nil
}

// Tenants returns the number of tenants, which are the first parties.
func (l *Layout) Tenants() int { return len(l.Instance.Tenants) }

// Parties returns the number of tenants and servers.
func (l *Layout) Parties() int { return len(l.names) }

// IsTenant reports whether a party is a tenant.
func (l *Layout) IsTenant(p Party) bool { return p >= 0 && int(p) < l.Tenants() }

// Name returns a tenant's or a server's name. One of each may share it.
func (l *Layout) Name(p Party) string {
	if p < 0 || int(p) >= len(l.names) {
		return "the bank"
	}
	return l.names[p]
}

func (l *Layout) assignParties() error {
	serverOf, err := l.addServers()
	if err != nil {
		return err
	}
	l.owner, l.owned = make([]Party, len(l.frame.Host)), make([][]int, len(l.names))
	l.proxy, l.clients = make([]Party, l.Tenants()), make([][]Party, len(l.names))
	for t, tenant := range l.frame.Tenants {
		// The proxy is a server to which the tenant subscribes, if there is one.
		server := Party(l.Tenants())
		if nodes := l.Instance.Operator(int32(tenant.Variables[0])).Domain.Nodes; len(nodes) > 0 {
			server = serverOf[nodes[t%len(nodes)]]
		}
		l.proxy[t] = server
		l.clients[server] = append(l.clients[server], Party(t))
		l.owned[t] = tenant.Variables
		for _, id := range tenant.Variables {
			l.owner[id] = Party(t)
		}
	}
	for id, node := range l.frame.Host {
		if node != instance.None {
			server := serverOf[node]
			l.owner[id] = server
			l.owned[server] = append(l.owned[server], id)
		}
	}
	return nil
}

// addServers names the parties, and returns each node's server.
func (l *Layout) addServers() ([]Party, error) {
	in, servers := l.Instance, l.Announcement.Servers
	if len(servers) == 0 {
		for _, node := range in.Nodes {
			servers = append(servers, Server{node.Name, []string{node.Name}})
		}
	}
	l.names = slices.Clone(in.Tenants)
	serverOf := slices.Repeat([]Party{Nobody}, len(in.Nodes))
	for _, server := range servers {
		for _, name := range server.Nodes {
			node, known := in.NodeIndex(name)
			if !known || serverOf[node] != Nobody {
				return nil, &model.InputError{Cause: fmt.Sprintf("node %q of server %q is unknown, or has two servers", name, server.Name)}
			}
			serverOf[node] = Party(len(l.names))
		}
		l.names = append(l.names, server.Name)
	}
	if len(servers) == 0 || slices.Contains(serverOf, Nobody) {
		return nil, &model.InputError{Cause: "a market needs a node, and a server for each node"}
	}
	return serverOf, nil
}

func (l *Layout) indexTree() {
	l.root, l.position = make([]int, len(l.owner)), make([]int, len(l.owner))
	for at, id := range slices.Backward(l.Tree.Order) {
		l.position[id] = at
		l.root[id] = id
		if l.Tree.Nodes[id].Parent >= 0 {
			l.root[id] = l.root[l.Tree.Nodes[id].Parent]
		}
	}
}

func (l *Layout) numberSubtrees() {
	size := make([]int, len(l.owner))
	for _, id := range l.Tree.Order {
		size[id]++
		if l.Tree.Nodes[id].Parent >= 0 {
			size[l.Tree.Nodes[id].Parent] += size[id]
		}
	}
	var stack []int
	for id, root := range l.root {
		if id == root {
			stack = append(stack, id)
		}
	}
	l.subtree = make([]span, len(l.owner))
	for next := 0; len(stack) > 0; next++ {
		id := stack[len(stack)-1]
		l.subtree[id] = span{next, next + size[id]}
		stack = append(stack[:len(stack)-1], l.Tree.Nodes[id].Children...)
	}
}

// below reports whether a tenant has a variable in the subtree of another.
func (l *Layout) below(tenant Party, id int) bool {
	tree := l.subtree[id]
	return slices.ContainsFunc(l.owned[tenant], func(own int) bool { return tree.first <= l.subtree[own].first && l.subtree[own].first < tree.end })
}

func (l *Layout) indexLimits() {
	if !l.Announcement.Sparse {
		return
	}
	l.limits = make([][]int, len(l.owner))
	for i := l.frame.FirstLimit; i < l.frame.FirstCharge; i++ {
		for _, v := range l.frame.Problem.Relations[i].Scope() {
			l.limits[v.ID] = append(l.limits[v.ID], i)
		}
	}
}

// filters returns the public limits that can prune a node's sparse message:
// those over two or more variables of its separator.
func (l *Layout) filters(n *dcop.Node) (filters []dcop.Relation) {
	if !l.Announcement.Sparse {
		return nil
	}
	shared := map[int]int{}
	for _, v := range n.Separator {
		for _, i := range l.limits[v.ID] {
			shared[i]++
			if shared[i] == 2 && !slices.Contains(n.Relations, i) {
				filters = append(filters, l.frame.Problem.Relations[i])
			}
		}
	}
	return filters
}

// executor returns who runs a variable in an economy.
func (l *Layout) executor(id int, economy Party) Party {
	if l.owner[id] == economy {
		return l.proxy[economy]
	}
	return l.owner[id]
}

// channels appends the channels of the edge above a variable in a batch. The channel of
// Nobody joins the two owners, and carries every economy of the batch but theirs.
// An owner's own economy has a channel to itself, with the proxy at that end.
func (l *Layout) channels(channels []Party, batch, child int) []Party {
	channels = append(channels, Nobody)
	low, high := l.owner[child], l.owner[l.Tree.Nodes[child].Parent]
	if l.inBatch(low, batch) {
		channels = append(channels, low)
	}
	if high != low && l.inBatch(high, batch) {
		channels = append(channels, high)
	}
	return channels
}

// channelOf returns the channel in which an economy crosses the edge above a variable.
func (l *Layout) channelOf(economy Party, child int) Party {
	if economy == l.owner[child] || economy == l.owner[l.Tree.Nodes[child].Parent] {
		return economy
	}
	return Nobody
}
