package kube

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/model"
)

// zoning chooses zones for workloads, in two steps. First a solver places them on a problem
// that has one node for each zone, which is small however large the cluster is. Then the
// pods move, one workload at a time and only where the scheduler's filters let them, and
// a local search on the exact bill mends what that problem does not see.
type zoning struct {
	*cluster
	*tariff
	settings Settings
	flows    []*flow
	movers   []*mover
	moverOf  map[*end]*mover
	groups   []*group
	cursors  []int // by zone: where the search for a host goes on
}

// group is movers that flows join, and all their flows. No other mover affects its bill.
type group struct {
	movers []*mover
	flows  []*flow
}

// negligible is the share of a cost that may be rounding.
const negligible = 1e-9

func newZoning(c *cluster, flows []*flow, settings Settings) (*zoning, error) {
	t, err := newTariff(c, flows, settings.network())
	if err != nil {
		return nil, err
	}
	z := &zoning{cluster: c, tariff: t, settings: settings, moverOf: map[*end]*mover{}, cursors: make([]int, len(t.zoneNames))}
	z.flows = where(flows, func(f *flow) bool { return sum(t.counts[f.from]) > 0 && sum(t.counts[f.to]) > 0 })
	z.findMovers()
	sets := disjoint.New(len(z.movers))
	for _, f := range z.flows {
		if from, to := z.moverOf[f.from], z.moverOf[f.to]; from != nil && to != nil {
			sets.Join(from.index, to.index)
		}
	}
	groupOf := make([]*group, len(z.movers))
	for _, m := range z.movers {
		if root := sets.Find(m.index); root == m.index {
			groupOf[root] = &group{}
			z.groups = append(z.groups, groupOf[root])
		}
		groupOf[m.index] = groupOf[sets.Find(m.index)]
		groupOf[m.index].movers = append(groupOf[m.index].movers, m)
	}
	for _, f := range z.flows {
		if m := cmp.Or(z.moverOf[f.from], z.moverOf[f.to]); m != nil {
			groupOf[m.index].flows = append(groupOf[m.index].flows, f)
		}
	}
	return z, nil
}

func (z *zoning) total() Bill { return z.billOf(z.flows) }

func (z *zoning) billOf(flows []*flow) (total Bill) {
	for _, f := range flows {
		total.add(z.bill(f, f.routedClose()))
	}
	return total
}

// improve moves pods to where they cost less, with the cost of the moves. If singleZone is
// set it may draw any workload into one zone. It never raises the cost.
func (z *zoning) improve(ctx context.Context, singleZone bool) error {
	changed := !singleZone
	for _, m := range z.movers {
		width := m.widthFor(singleZone)
		changed = changed || width != m.width
		m.width = width
	}
	if !changed {
		return nil
	}
	if err := z.chooseZones(ctx); err != nil {
		return err
	}
	// A group that found no room gets a second turn, once the others have made some.
	left := where(z.groups, func(g *group) bool { return !z.realise(g) })
	for _, g := range left {
		z.realise(g)
	}
	return ctx.Err()
}

// The solver's effort, in milliseconds of one core, grows with the movers up to a limit.
const zoningEffort, zoningEffortPerMover, maxZoningEffort = 100, 5, 3000

// chooseZones sets each mover's target. If the zones cannot hold every mover at its least
// width, there are no targets, and the local search starts from the placement in force.
func (z *zoning) chooseZones(ctx context.Context) error {
	problem := z.problem()
	if len(problem.Queries) == 0 {
		return nil
	}
	plan, err := berth.Place(ctx, problem, model.Options{Effort: min(zoningEffort+zoningEffortPerMover*len(z.movers), maxZoningEffort)})
	if err != nil {
		return err
	}
	for i, g := range z.groups {
		q := &problem.Queries[i]
		for j, m := range g.movers {
			m.target = nil
			for k := 0; k < m.width && plan.Status.Usable(); k++ {
				m.target = append(m.target, z.zoneIndex[plan.Placement[q.ReplicaName(&q.Operators[j], k)]])
			}
			slices.Sort(m.target) // so that workloads in the same zones have their odd pods in the same one
		}
	}
	return nil
}

// problem has a node for each zone and a query for each group. A mover is an operator with
// a replica for each of its zones.
func (z *zoning) problem() *model.Problem {
	problem := &model.Problem{Network: z.settings.network()}
	usable := map[*nodeSet]bool{}
	room := make([]map[string]model.Quantity, len(z.zoneNames))
	for i, name := range z.zoneNames {
		room[i] = map[string]model.Quantity{}
		problem.Nodes = append(problem.Nodes, model.Node{Name: name, Capacity: room[i]})
	}
	add := func(n *node, r request) {
		name, amount := z.quantity(r)
		room[z.zoneIndex[n.zone]][name] += amount
	}
	for _, m := range z.movers {
		usable[z.eligible(m.pods[0])] = true
		for _, p := range m.pods {
			for _, r := range p.requests {
				add(p.host, r)
			}
		}
	}
	counted := make([]bool, len(z.nodes))
	for set := range usable {
		for _, n := range set.nodes {
			counted[n.index] = true
		}
	}
	for _, n := range where(z.nodes, func(n *node) bool { return counted[n.index] }) {
		for resource, free := range n.free {
			add(n, request{resource, free})
		}
	}
	for i, g := range z.groups {
		problem.Queries = append(problem.Queries, z.query(strconv.Itoa(i), g))
	}
	return problem
}

func (z *zoning) query(name string, g *group) model.Query {
	q := model.Query{Name: name}
	position := map[*mover]int{}
	for i, m := range g.movers {
		position[m] = i
		q.Operators = append(q.Operators, z.operator(m))
		if m.width > 1 {
			q.Rules = append(q.Rules, model.Rule{Apart: []string{m.operatorName()}})
		}
	}
	pinned := map[int]bool{}
	type part struct {
		operator string
		share    float64
	}
	parts := func(e *end) (parts []part) {
		if m := z.moverOf[e]; m != nil {
			return []part{{m.operatorName(), 1}}
		}
		for i, count := range z.counts[e] {
			if count == 0 {
				continue
			}
			name := "zone " + strconv.Itoa(i)
			if !pinned[i] {
				pinned[i] = true
				q.Operators = append(q.Operators, model.Operator{Name: name, Pin: z.zoneNames[i]})
			}
			parts = append(parts, part{name, float64(count) / float64(sum(z.counts[e]))})
		}
		return parts
	}
	for _, f := range g.flows {
		client, server := z.moverOf[f.from], z.moverOf[f.to]
		switch {
		case client == server: // its cost depends on the width alone
		case f.routedClose() && server == nil:
			z.chargeByZone(q.Operators[position[client]].Cost.ByNode, client, f)
		default:
			for _, from := range parts(f.from) {
				for _, to := range parts(f.to) {
					stream := model.Stream{From: from.operator, To: to.operator, Rate: model.Quantity(z.volume(f) * from.share * to.share)}
					if f.routedClose() {
						stream.From, stream.To, stream.Partitioning = stream.To, stream.From, model.Nearest
					}
					q.Streams = append(q.Streams, stream)
				}
			}
		}
	}
	return q
}

func (z *zoning) operator(m *mover) model.Operator {
	op := model.Operator{Name: m.operatorName(), Parallelism: m.width, Demand: map[string]model.Figure{}, Cost: model.Figure{ByNode: map[string]model.Quantity{}}}
	for _, p := range m.pods {
		for _, r := range p.requests {
			name, amount := z.quantity(r)
			op.Demand[name] = model.Figure{Value: op.Demand[name].Value + amount/model.Quantity(m.width)}
		}
	}
	size := float64(len(m.pods)) / float64(m.width)
	for _, i := range m.zonesAt(m.width) {
		op.Nodes = append(op.Nodes, z.zoneNames[i])
		op.Cost.ByNode[z.zoneNames[i]] = model.Quantity(m.moveCost * max(0, size-float64(m.home[i])))
	}
	return op
}

// chargeByZone adds to the costs of a client's replica in each zone its part of a flow from there.
func (z *zoning) chargeByZone(costs map[string]model.Quantity, client *mover, f *flow) {
	kept := slices.Clone(client.counts)
	for _, i := range client.zonesAt(client.width) {
		copy(client.counts, client.spreadOver([]int{i}))
		costs[z.zoneNames[i]] += model.Quantity(z.bill(f, true).Cost / float64(client.width))
	}
	copy(client.counts, kept)
}

// maxPasses bounds the passes over a group's movers, of which each must move one.
const maxPasses = 20

// realise moves a group to its targets as far as there is room, and then improves it. It
// undoes all that unless the cost falls, and reports whether it did.
func (z *zoning) realise(g *group) bool {
	cost := func() float64 {
		total := z.billOf(g.flows).Cost
		for _, m := range g.movers {
			total += m.costOfMoves()
		}
		return total
	}
	before, hosts := cost(), make([][]*node, len(g.movers))
	for i, m := range g.movers {
		hosts[i] = m.hosts()
	}
	waiting := where(g.movers, func(m *mover) bool { return m.target != nil })
	for range maxPasses {
		left := where(waiting, func(m *mover) bool { return !z.relocate(m, m.spreadOver(m.target)) })
		if len(left) == len(waiting) {
			break
		}
		waiting = left
	}
	for range maxPasses {
		if len(where(g.movers, z.descend)) == 0 {
			break
		}
	}
	if cost() < before*(1-negligible) {
		return true
	}
	for i, m := range g.movers {
		z.setHosts(m, hosts[i])
	}
	return false
}

// descend gives a mover the cheapest of its alternatives that has room, if that costs less
// than what it has, and reports whether it did.
func (z *zoning) descend(m *mover) bool {
	type alternative struct {
		counts []int
		cost   float64
	}
	kept := slices.Clone(m.counts)
	cost := func(counts []int) float64 {
		copy(m.counts, counts)
		return z.billOf(m.flows).Cost + m.costOfMoves()
	}
	limit := cost(kept) * (1 - negligible)
	var better []alternative
	for _, counts := range m.alternatives() {
		if c := cost(counts); c < limit {
			better = append(better, alternative{counts, c})
		}
	}
	copy(m.counts, kept)
	slices.SortStableFunc(better, func(a, b alternative) int { return cmp.Compare(a.cost, b.cost) })
	return slices.ContainsFunc(better, func(a alternative) bool { return z.relocate(m, a.counts) })
}
