package insert

import "github.com/berth-placement/berth/internal/instance"

const (
	// fewNodes is the size of cluster up to which every node is a candidate.
	fewNodes = 32
	// nodesPerUnit lets a larger insertion consider more nodes, up to maxCandidates, which bounds the
	// programme's time: that grows with their square.
	nodesPerUnit  = 2
	maxCandidates = 160
)

// nodeSet is a list of distinct nodes.
type nodeSet struct {
	list   []int32
	member []bool
}

func (n *nodeSet) add(node int32) {
	if node != none && !n.member[node] {
		n.member[node], n.list = true, append(n.list, node)
	}
}

func (n *nodeSet) reset() {
	for _, node := range n.list {
		n.member[node] = false
	}
	n.list = n.list[:0]
}

func (p *Planner) pick(items []int32) int32 {
	if len(items) == 0 {
		return none
	}
	return items[p.random.IntN(len(items))]
}

// chooseCandidates picks the nodes that the dynamic programme considers: where the units and their peers
// are or were, nodes with room near those, and a few at random.
func (p *Planner) chooseCandidates() {
	set, nodes := &p.candidates, int32(len(p.in.Nodes))
	if nodes <= fewNodes || int(nodes) <= min(maxCandidates, nodesPerUnit*len(p.units)) {
		if len(set.list) < int(nodes) {
			for node := range nodes {
				set.add(node)
			}
			p.rows.reset(len(set.list))
		}
		return
	}
	set.reset()
	quota := min(maxCandidates, 6+nodesPerUnit*len(p.units))
	for i := range p.units {
		p.addRelated(set, &p.units[i], p.pick(p.units[i].replicas), quota)
	}
	anchors := len(set.list)
	for range min(len(p.Seeds), quota/2) {
		set.add(p.pick(p.Seeds))
	}
	if anchors == 0 || p.random.IntN(4) == 0 {
		anchors = len(set.list)
	}
	for i := range quota {
		u := &p.units[p.random.IntN(len(p.units))]
		switch {
		case i%4 == 3 || anchors == 0:
			p.addAnywhere(set, u)
		case i < 2*anchors && i%2 == 0:
			p.addIn(set, u, p.in.Network.SiteOf[set.list[i/2]])
		default:
			p.addNear(set, u, set.list[p.random.IntN(anchors)])
		}
	}
	for i := range p.units {
		if u := &p.units[i]; len(u.op.Domain.Nodes) < int(nodes) && len(set.list) < 2*maxCandidates {
			p.addFitting(set, u, u.op.Domain.Nodes)
		}
	}
	p.rows.reset(len(set.list))
}

// addRelated adds nodes that a replica has a reason of its own to use, while the
// set is below a quota.
func (p *Planner) addRelated(set *nodeSet, u *unit, replica int32, quota int) {
	in, at := p.in, p.s.Node
	if len(set.list) >= quota {
		return
	}
	set.add(in.Home[replica])
	streams := p.StreamsOf(u.id)
	for i := range min(len(streams), 8) {
		if len(streams) > 8 {
			i = p.random.IntN(len(streams))
		}
		others := p.Peers(&p.Streams[streams[i]], replica)
		for range min(others.Len(), 2) {
			set.add(at[others.First+p.random.Int32N(others.End-others.First)])
		}
	}
	if group := in.ShareOf[replica]; group != none {
		for range 3 {
			set.add(at[p.pick(in.Shares[group])])
		}
	}
	if len(p.cheapest) > 0 {
		set.add(p.pick(p.cheapest[u.id]))
	}
	if i := p.pick(p.s.RulesOf(u.id)); i != none {
		switch rule := &in.Rules[i]; {
		case len(rule.Rows) > 0:
			for _, node := range rule.Rows[p.random.IntN(len(rule.Rows))].At {
				set.add(node)
			}
		case rule.Kind != instance.Apart && rule.Kind != instance.Spread:
			set.add(at[in.Operators[p.pick(rule.Operators)].Replicas.First])
		}
	}
}

func (p *Planner) addAnywhere(set *nodeSet, u *unit) {
	if p.random.IntN(2) == 0 {
		p.addIn(set, u, p.pick(p.sites))
	} else {
		p.addIn(set, u, p.in.Network.SiteOf[p.pick(u.op.Domain.Nodes)])
	}
}

// addNear adds a node of a site near a node's own, the nearer the likelier.
func (p *Planner) addNear(set *nodeSet, u *unit, node int32) {
	sites := p.nearby[p.in.Network.ClassOf[node]]
	if len(sites) == 0 {
		p.addAnywhere(set, u)
		return
	}
	x := p.random.Float64()
	p.addIn(set, u, sites[int(x*x*x*float64(len(sites)))])
}

func (p *Planner) addIn(set *nodeSet, u *unit, site int32) {
	for r, demand := range u.op.Demand {
		if amount, uniform := demand.Uniform(); uniform && !p.IgnoreLoad && p.s.SiteRoom(site, r) < amount {
			return
		}
	}
	p.addFitting(set, u, p.nodesOf[site])
}

// addFitting adds the first of some nodes, from a random one on, that is not in the
// set and has room for one of a unit's replicas. It gives up after a while.
func (p *Planner) addFitting(set *nodeSet, u *unit, nodes []int32) {
	const patience = 48
	i, replica := p.random.IntN(len(nodes)), u.replicas[len(u.replicas)-1]
	for range min(len(nodes), patience) {
		p.s.Work += 5
		if node := nodes[i]; !set.member[node] && u.op.Domain.Has(node) && (p.IgnoreLoad || p.s.Overload(replica, u.op, node) == 0) {
			set.add(node)
			return
		}
		if i++; i == len(nodes) {
			i = 0
		}
	}
}

// rows holds the costs and latencies between candidates, each row filled when it
// is first needed.
type rows struct {
	width  int
	values []float64
	filled []bool
}

type rowKind int

const (
	costFrom rowKind = iota
	costTo
	latencyFrom
	latencyTo
	rowKinds
)

func (r *rows) reset(width int) {
	r.width, r.values, r.filled = width, sized(r.values, int(rowKinds)*width*width), sized(r.filled, int(rowKinds)*width)
	clear(r.filled)
}

// row returns a figure between candidate m and each candidate. Between m and
// itself it is +Inf: staying on one node is not a cut.
func (p *Planner) row(kind rowKind, m int) []float64 {
	r := &p.rows
	i := int(kind)*r.width + m
	row := r.values[i*r.width : (i+1)*r.width]
	if r.filled[i] {
		return row
	}
	network, own := p.in.Network, p.candidates.list[m]
	p.s.Work += int64(r.width)
	for k, other := range p.candidates.list {
		from, to := own, other
		if kind == costTo || kind == latencyTo {
			from, to = other, own
		}
		if kind <= costTo {
			row[k] = network.Cost(from, to)
		} else {
			row[k] = network.Latency(from, to)
		}
	}
	row[m], r.filled[i] = inf, true
	return row
}
