package market

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/model"
)

// Turns runs the cells of a market one after another: Next opens a cell's turn, and Close ends it.
// Of its instance it reads only what tenants declare, so a bank can use it too.
//
// A tenant cannot change what its cell meets. The order follows from the seed and the names, the
// room from earlier cells and the old plan, and the prices from earlier cells' bids.
type Turns struct {
	in      *instance.Instance
	options model.MarketOptions
	effort  int // of each tenant
	// cells lists the tenants of each cell, in turn. queries lists each tenant's.
	cells, queries [][]int32
	// rulesOf lists, for each operator, the rules across queries that name it.
	rulesOf map[int32][]int
	usage   *usage
	learner *learner
	// held is the load in the old plan of the tenants still to come. It is kept for them, so that a
	// new order displaces nobody.
	held []float64

	seen   int // tenants
	closed []closedCell
}

// closedCell is a cell that has had its turn.
type closedCell struct {
	*Outcome
	// hosting is what the cell has added to the cluster's costs.
	hosting float64
}

// A tenant may spend tenantEffort on its choice, or less if all would together pass marketEffort.
const tenantEffort, marketEffort = 200, 60_000

// NewTurns deals the tenants into cells, by a lot that the options' seed draws.
func NewTurns(in *instance.Instance, options model.Options) *Turns {
	t := &Turns{
		in: in, options: options.Market, queries: make([][]int32, len(in.Tenants)), rulesOf: map[int32][]int{},
		usage: newUsage(in), learner: newLearner(in, in.Network.CliqueOf), held: make([]float64, len(in.Capacity)),
	}
	t.effort = cmp.Or(options.Effort, min(tenantEffort, max(marketEffort/max(len(in.Tenants), 1), 1)))
	for q := range in.Queries {
		tenant := in.Queries[q].Tenant
		t.queries[tenant] = append(t.queries[tenant], int32(q))
	}
	for i := len(in.Rules) - len(in.Problem.Rules); i < len(in.Rules); i++ {
		for _, op := range in.Rules[i].Operators {
			t.rulesOf[op] = append(t.rulesOf[op], i)
		}
	}
	for replica := range int32(in.Replicas()) {
		t.addOldLoad(t.held, replica, 1)
	}
	order := drawOrder(in.Tenants, options.Seed)
	count := min(max(options.Market.Cells, 1), len(order))
	for cell := range count {
		t.cells = append(t.cells, order[cell*len(order)/count:(cell+1)*len(order)/count])
	}
	return t
}

// drawOrder sorts tenants by a hash of the seed and their names, so that one's absence leaves the
// order of the others as it is.
func drawOrder(tenants []string, seed uint64) []int32 {
	order, lots := make([]int32, len(tenants)), make([][sha256.Size]byte, len(tenants))
	for i, name := range tenants {
		order[i], lots[i] = int32(i), sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, seed), name...))
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(lots[a][:], lots[b][:]) })
	return order
}

// addOldLoad adds a replica's load in the old plan, times a sign.
func (t *Turns) addOldLoad(load []float64, replica int32, sign float64) {
	if node, ran := t.in.NodeIndex(t.in.OldNode(replica)); ran {
		for r, figure := range t.in.Operator(replica).Demand {
			load[int(node)*len(t.in.Resources)+r] += sign * figure.On(node)
		}
	}
}

// Done reports whether every cell has had its turn.
func (t *Turns) Done() bool { return len(t.closed) == len(t.cells) }

// split reports whether the market was asked to clear in cells.
func (t *Turns) split() bool { return t.options.Cells > 1 }

// Next returns the cell whose turn it is.
func (t *Turns) Next(ctx context.Context) (c *Cell, err error) {
	in, tenants := t.in, t.cells[len(t.closed)]
	c = &Cell{Alone: t.split() && len(tenants) == 1, Instance: in}
	var ids []int32
	for _, tenant := range tenants {
		c.Tenants = append(c.Tenants, in.Tenants[tenant])
		ids = append(ids, t.queries[tenant]...)
	}
	slices.Sort(ids)
	var queries []model.Query
	for _, q := range ids {
		queries = append(queries, in.Problem.Queries[q])
		c.replicas = slices.AppendSeq(c.replicas, in.Queries[q].Replicas.All())
	}
	if t.split() {
		if c.Instance, err = subset(in, queries, t.rulesOver(c.replicas)); err != nil {
			return nil, err
		}
		t.learner.update(ctx, t.usage.load, t.seen, len(in.Tenants)-t.seen)
		c.Supply = t.supplyFor(c.replicas)
	}
	c.Priced = c.Supply.Apply(c.Instance)
	return c, ctx.Err()
}

// rulesOver returns the rules across queries that name some replicas.
func (t *Turns) rulesOver(replicas []int32) (rules []model.Rule) {
	var ids []int
	for _, replica := range replicas {
		ids = append(ids, t.rulesOf[t.in.OperatorOf[replica]]...)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		rules = append(rules, t.in.Problem.Rules[id-(len(t.in.Rules)-len(t.in.Problem.Rules))])
	}
	return rules
}

// supplyFor returns what is left for the cell with some replicas.
func (t *Turns) supplyFor(replicas []int32) *supply.Supply {
	in, u := t.in, t.usage
	s := &supply.Supply{
		Taken: make([]float64, len(in.Capacity)), Price: t.learner.price, LinkLoad: slices.Clone(u.linkLoad), Rented: slices.Clone(u.rented),
		Effort: t.effort, Shared: map[string]map[int32][]float64{}, Barred: map[string][]float64{}, Surcharge: map[string][]float64{},
	}
	if t.learner.sampling() && len(t.closed)+1 < len(t.cells) {
		s.Pool = t.learner.pool
	}
	own := make([]float64, len(in.Capacity))
	for _, replica := range replicas {
		t.addOldLoad(own, replica, 1)
		t.addOldLoad(t.held, replica, -1)
		if op := in.OperatorOf[replica]; replica == in.Operators[op].Replicas.First {
			if running := u.sharedWith(op); len(running) > 0 {
				s.Shared[in.OperatorName(op)] = running
			}
			if barred := u.barred(t.rulesOf[op]); len(barred) > 0 {
				s.Barred[in.OperatorName(op)] = barred
			}
			if surcharge := t.surcharge(&in.Operators[op]); surcharge != nil {
				s.Surcharge[in.OperatorName(op)] = surcharge
			}
		}
	}
	for i, load := range u.load {
		// Tenants that share an operator each hold its load, but none keeps another from its own.
		held := max(min(t.held[i], in.Capacity[i]-load-own[i]), 0)
		s.Taken[i] = load + held
		if held > 0 {
			if s.Held == nil {
				s.Held = make([]float64, len(s.Taken))
			}
			s.Held[i] = held
		}
	}
	return s
}

// surcharge returns, by node, what keeps a running operator from moving only because this order has made
// another node's prices lower: the amount by which they are. It is nil if they are lower nowhere.
func (t *Turns) surcharge(op *instance.Operator) (surcharge []float64) {
	in := t.in
	charge := func(node int32) (sum float64) {
		for r, figure := range op.Demand {
			sum += t.learner.price[int(node)*len(op.Demand)+r] * figure.On(node)
		}
		return sum
	}
	dearest, old := 0.0, map[int32]bool{}
	for replica := range op.Replicas.All() {
		if node, ran := in.NodeIndex(in.OldNode(replica)); ran {
			dearest, old[node] = max(dearest, charge(node)), true
		}
	}
	for node := int32(0); dearest > 0 && int(node) < len(in.Nodes); node++ {
		if saving := dearest - charge(node); saving > 0 && !old[node] {
			if surcharge == nil {
				surcharge = make([]float64, len(in.Nodes))
			}
			surcharge[node] = saving
		}
	}
	return surcharge
}

// Close ends a cell's turn with its outcome, and the menus of each of its tenants.
func (t *Turns) Close(c *Cell, o *Outcome, menus map[string][]demand.Menu) {
	if t.split() {
		t.notePrices(c, o)
	}
	hosting := t.usage.add(c.replicas, o.Nodes, t.rulesOf)
	if t.in.Network.Limited {
		for link, rate := range c.Instance.Evaluate(o.Nodes).LinkLoad {
			t.usage.linkLoad[link] += rate
		}
	}
	for _, tenant := range t.cells[len(t.closed)] {
		if t.split() && c.Supply.Pool != nil {
			t.learner.observe(t.queries[tenant], menus[t.in.Tenants[tenant]])
		}
		t.seen++
	}
	t.closed = append(t.closed, closedCell{o, hosting})
}

// notePrices gives each account of a cell its turn, and the learned prices of what it takes.
func (t *Turns) notePrices(c *Cell, o *Outcome) {
	in := c.Priced
	for replica, node := range o.Nodes {
		if node == instance.None {
			continue
		}
		op := in.Operator(int32(replica))
		tenant := in.Tenants[in.Queries[op.Query].Tenant]
		account := o.Accounts[tenant]
		for r := range t.in.Resources {
			index, amount := int(node)*len(t.in.Resources)+r, op.Demand[r].On(node)
			charge := amount * c.Supply.Price[index]
			t.usage.bought[index] += amount
			t.usage.paid[index] += charge
			account.Scarcity += charge
			if charge > 0 && account.Prices == nil {
				account.Prices = map[string]float64{}
			}
			if charge > 0 {
				account.Prices[t.resourceName(index)] = c.Supply.Price[index]
			}
		}
		if surcharge := c.Supply.Surcharge[in.OperatorName(in.OperatorOf[replica])]; surcharge != nil {
			account.Scarcity += surcharge[node]
		}
		o.Accounts[tenant] = account
	}
	for tenant, account := range o.Accounts {
		account.Cell, account.Scarcity = len(t.closed)+1, tidier(account.Scarcity)(account.Scarcity)
		o.Accounts[tenant] = account
	}
}

// resourceName returns "node/resource" for an index of Instance.Capacity.
func (t *Turns) resourceName(index int) string {
	resources := t.in.Resources
	return t.in.Nodes[index/len(resources)].Name + "/" + resources[index%len(resources)]
}
