package kube

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// mover is a workload whose zones an audit may change.
type mover struct {
	*workload
	index    int32
	flows    []*flow
	moveCost float64 // of one pod
	origins  []*node // the host that each pod has now
	// home and counts have the number of pods in each zone: now, and as the search stands.
	// The tariff's counts of the mover's ends are the same array as counts.
	home, counts []int

	hostsIn [][]*node // by zone: the nodes that its pods may use
	perHost int       // the most of its pods that one host may have
	// leastWidth is the fewest zones that its owner's wishes allow, and width that which the
	// search takes. target has that many zones, or none.
	leastWidth, width int
	target            []int
}

func (m *mover) operatorName() string { return strconv.Itoa(int(m.index)) }

// findMovers finds the workloads that have traffic, and whose zones are free to choose.
func (z *zoning) findMovers() {
	held, ends := map[*workload]bool{}, map[*workload][]*end{}
	flows := map[*workload][]*flow{}
	for _, f := range z.flows {
		for _, e := range slices.Compact([]*end{f.from, f.to}) {
			if w := e.workload; w != nil && len(e.fixed) == 0 && len(e.pods) == len(w.pods) && f.partitioning != model.Forward {
				if !slices.Contains(ends[w], e) {
					ends[w] = append(ends[w], e)
				}
				flows[w] = append(flows[w], f)
				continue
			}
			for _, p := range e.pods { // which pod is where matters, not only how many
				held[p.workload] = true
			}
		}
	}
	movers := map[*workload]*mover{}
	for _, w := range z.workloads {
		if !held[w] && ends[w] != nil {
			movers[w] = z.newMover(w)
		}
	}
	// A patch that counts on the move of a workload which gets none could raise the bill.
	patched := func(w *workload) bool { return movers[w] != nil && w.takesPatches() && w.patchRisk() == "" }
	talksToPatched := func(f *flow) bool { return patched(f.from.workload) || patched(f.to.workload) }
	for _, w := range z.workloads {
		if m := movers[w]; m != nil && (patched(w) || !slices.ContainsFunc(flows[w], talksToPatched)) {
			m.index, m.flows = int32(len(z.movers)), slices.Compact(flows[w])
			z.movers = append(z.movers, m)
			for _, e := range ends[w] {
				z.moverOf[e] = m
				z.counts[e] = m.counts
			}
		}
	}
}

// holdsZone reports whether a pod must stay in its zone, as far as an audit can tell. That
// knows neither latency nor how strongly an owner prefers some nodes.
func (c *cluster) holdsZone(p *pod) bool {
	return !p.located() || p.anchored || p.job.fault != nil || p.job.maxLatency != nil || hasHostPath(p.Pod) || shielded(p.Pod) ||
		len(ownPreferences(&p.ObjectMeta, &p.Spec)) > 0 || len(p.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(claims(p.Pod), func(claim string) bool {
			reach, bound := c.volumes[claim]
			return reach != nil || !bound && !p.unmade
		})
}

// newMover returns nil for a workload that must stay as it is.
func (z *zoning) newMover(w *workload) *mover {
	if w.tiedToNodes() || slices.ContainsFunc(w.pods, z.holdsZone) {
		return nil
	}
	first, n := w.pods[0], len(w.pods)
	eligible := z.eligible(first)
	m := &mover{
		workload: w, moveCost: float64(*cmp.Or(first.moveCost, &z.settings.Move)),
		home: make([]int, len(z.zoneNames)), perHost: n, leastWidth: 1,
	}
	if spreadByDefault(first) {
		m.perHost = hostSkew(n)
	}
	for _, r := range slices.Concat(first.carries, first.selectedBy) {
		switch {
		case r.kind == attracts || len(eligible.nodes) == 0:
			return nil
		case r.perHost():
			if r.carriedBy(first) && r.selects(first) {
				m.perHost = min(m.perHost, divideUp(n, len(eligible.nodes)))
			}
		case !slices.Contains(zoneLabels, r.label) || slices.ContainsFunc(r.selected, func(p *pod) bool { return p.workload != w && p.workload != nil }):
			return nil
		default:
			m.leastWidth = n // one zone for each pod, as far as they go
		}
	}
	onHost := map[*node]int{}
	for _, p := range w.pods {
		m.origins = append(m.origins, p.host)
		m.home[z.zoneIndex[p.host.zone]]++
		onHost[p.host]++
		m.perHost = max(m.perHost, onHost[p.host])
	}
	m.counts = slices.Clone(m.home)
	for _, name := range z.zoneNames {
		m.hostsIn = append(m.hostsIn, eligible.by(byZone)[name])
	}
	for m.leastWidth <= len(z.zoneNames) && len(m.zonesAt(m.leastWidth)) < m.leastWidth { // too few zones have hosts enough
		m.leastWidth++
	}
	if width := m.widthFor(false); m.leastWidth >= len(z.zoneNames) || width > n || len(m.zonesAt(width)) < width {
		return nil // it has no choice of zones
	}
	return m
}

// zonesAt returns the zones that have hosts enough for their share of so many zones.
func (m *mover) zonesAt(width int) (zones []int) {
	for i, hosts := range m.hostsIn {
		if len(hosts)*m.perHost >= divideUp(len(m.pods), width) {
			zones = append(zones, i)
		}
	}
	return zones
}

// widthFor returns the number of zones over which to spread the mover.
func (m *mover) widthFor(singleZone bool) int {
	if singleZone || len(m.zones) < 2 || len(m.pods) < 2 {
		return m.leastWidth
	}
	return max(2, m.leastWidth)
}

// spreadOver returns the counts of an even spread. The first zones get the odd pods.
func (m *mover) spreadOver(zones []int) []int {
	counts := make([]int, len(m.home))
	for i := range m.pods {
		counts[zones[i%len(zones)]]++
	}
	return counts
}

// alternatives returns the counts that the local search tries: those in force, and the even
// spreads that differ from the mover's fullest zones in one zone, or in their order.
func (m *mover) alternatives() [][]int {
	zones := m.zonesAt(m.width)
	slices.SortStableFunc(zones, func(a, b int) int { return m.counts[b] - m.counts[a] })
	list := [][]int{m.home}
	for i := range m.width {
		for j := i; j < len(zones); j++ {
			zones[i], zones[j] = zones[j], zones[i]
			list = append(list, m.spreadOver(zones[:m.width]))
			zones[i], zones[j] = zones[j], zones[i]
		}
	}
	return list
}

func (m *mover) costOfMoves() (cost float64) {
	for i, count := range m.counts {
		cost += m.moveCost * float64(max(0, count-m.home[i]))
	}
	return cost
}

func (m *mover) hosts() []*node {
	hosts := make([]*node, len(m.pods))
	for i, p := range m.pods {
		hosts[i] = p.host
	}
	return hosts
}

func (z *zoning) setHosts(m *mover, hosts []*node) {
	clear(m.counts)
	for i, p := range m.pods {
		p.moveTo(hosts[i])
		m.counts[z.zoneIndex[hosts[i].zone]]++
	}
}

// relocate gives a mover so many pods in each zone, and reports whether there was room.
// Pods keep their hosts, or return to their first ones, where they can.
func (z *zoning) relocate(m *mover, counts []int) bool {
	before, wanted, onHost := m.hosts(), slices.Clone(counts), map[*node]int{}
	for _, p := range m.pods {
		p.moveTo(nil)
	}
	put := func(p *pod, n *node) {
		p.moveTo(n)
		wanted[z.zoneIndex[n.zone]]--
		onHost[n]++
	}
	open := func(n *node) bool { return wanted[z.zoneIndex[n.zone]] > 0 && onHost[n] < m.perHost }
	for i, p := range m.pods {
		if origin := m.origins[i]; origin == before[i] && open(origin) {
			put(p, origin)
		}
	}
	for _, hosts := range [][]*node{m.origins, before} {
		for i, p := range m.pods {
			if !p.located() && open(hosts[i]) && accepts(p)(hosts[i]) {
				put(p, hosts[i])
			}
		}
	}
	for _, p := range where(m.pods, func(p *pod) bool { return !p.located() }) {
		zone := slices.IndexFunc(wanted, func(count int) bool { return count > 0 })
		host := z.findHost(p, zone, onHost, m.perHost)
		if host == nil {
			z.setHosts(m, before)
			return false
		}
		put(p, host)
	}
	copy(m.counts, counts)
	return true
}

// findHost returns a node of a zone that accepts a pod and has the fewest of its siblings,
// or nil. It goes on from the last node that it took, which evens out the load.
func (z *zoning) findHost(p *pod, zone int, siblings map[*node]int, limit int) (best *node) {
	hosts, accepted := z.eligible(p).by(byZone)[z.zoneNames[zone]], accepts(p)
	for range hosts {
		z.cursors[zone] = (z.cursors[zone] + 1) % len(hosts)
		if n := hosts[z.cursors[zone]]; accepted(n) && siblings[n] < limit && !p.shuns(n, siblings[n]) {
			best, limit = n, siblings[n]
			if limit == 0 {
				break
			}
		}
	}
	return best
}

// shuns reports whether a pod would rather not share a node with some of the pods there, other than its siblings.
func (p *pod) shuns(n *node, siblings int) bool {
	return slices.ContainsFunc(p.carries, func(r *relation) bool {
		others := r.at(r.selectedIn, n)
		if r.selects(p) {
			others -= siblings
		}
		return r.kind == repels && r.perHost() && others > 0
	})
}
