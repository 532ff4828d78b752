package insert

// UnconstrainedLoad adds to a load, indexed by site*resources + resource, what a query would use
// if it had the cluster to itself at the Style's prices: all of it, or one of some parts,
// which are numbered from 0. The state must be empty.
func (p *Planner) UnconstrainedLoad(q int32, part, parts int, load []float64) {
	p.query = &p.in.Queries[q]
	p.replicas = p.replicas[:0]
	for replica := range p.query.Replicas.All() {
		p.replicas = append(p.replicas, replica)
	}
	before, _ := p.s.Score()
	p.makeUnits(p.replicas)
	defer p.s.Rollback(0)
	if len(p.all) > chunk || parts > 1 {
		p.orderByStreams()
	}
	p.all = p.all[:copy(p.all, p.all[len(p.all)*part/parts:len(p.all)*(part+1)/parts])]
	budget := inf
	if p.query.Optional && len(p.all) <= chunk && parts == 1 {
		budget = p.maxCost(q, before)
	}
	for first := 0; first < len(p.all) && !p.canceled(); first += chunk {
		p.units = append(p.units[:0], p.all[first:min(first+chunk, len(p.all))]...)
		cost := p.solveForest()
		p.release()
		if cost > budget {
			return
		}
		for i := range p.units {
			if u := &p.units[i]; cost < inf && u.choice != none {
				p.addLoad(load, u.replicas, p.candidates.list[u.choice])
			}
		}
	}
	if part == 0 {
		for _, pin := range p.s.Changes() {
			p.addLoad(load, []int32{pin.Replica}, pin.To)
		}
	}
}

func (p *Planner) addLoad(load []float64, replicas []int32, node int32) {
	op := p.in.Operator(replicas[0])
	for r := range op.Demand {
		total := float64(len(replicas)) * op.Demand[r].On(node)
		for i := 0; i < len(replicas) && op.Weighted(); i++ {
			total += op.DemandOf(replicas[i], r, node) - op.Demand[r].On(node)
		}
		load[int(p.in.Network.SiteOf[node])*len(op.Demand)+r] += total
	}
}
