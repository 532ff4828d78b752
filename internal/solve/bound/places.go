package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

const (
	// maxOwnZones is the most places that each get a row of the network's tables.
	maxOwnZones = 256
	// maxZones is the most rows of those tables.
	maxZones = 1100
)

// places are the groups of nodes that a relaxation tells apart. Within a place
// traffic is free and capacity is pooled. One more place, off, holds what does
// not run; traffic to and from it is free.
type places struct {
	off     int32   // also the number of real places
	placeOf []int32 // by node
	nodeOf  []int32 // one node of each place; None for off
	// single says that every place is one node.
	single bool

	// zoneOf gives each place's row in the tables.
	zoneOf []int32
	zones  int
	// tariff is cost plus the multipliers of the links on the way.
	cost, tariff, latency table
}

// table holds a figure between two different places, by their zones. A zone's
// entry for itself is +Inf if it has one place.
type table struct {
	// forward has a row for each sender, and backward for each receiver.
	forward, backward []float64
	// most is the greatest entry between different places.
	most float64
}

func (t *table) rows(forward bool) []float64 {
	if forward {
		return t.forward
	}
	return t.backward
}

// newPlaces groups nodes with equal keys, or none if keys is nil.
func newPlaces(nodes int, keys []int32) places {
	p, known := places{placeOf: make([]int32, nodes)}, map[int32]int32{}
	for node := range int32(nodes) {
		place := int32(len(p.nodeOf))
		if keys != nil {
			if _, seen := known[keys[node]]; !seen {
				known[keys[node]] = place
			}
			place = known[keys[node]]
		}
		if p.placeOf[node] = place; int(place) == len(p.nodeOf) {
			p.nodeOf = append(p.nodeOf, node)
		}
	}
	p.off, p.single = int32(len(p.nodeOf)), len(p.nodeOf) == nodes
	p.nodeOf = append(p.nodeOf, none)
	return p
}

func (p *places) ownZones() bool { return p.off <= maxOwnZones }

// connect builds the tables, and reports false if they would be too large.
func (p *places) connect(net *instance.Network, timed bool) bool {
	p.zones, p.zoneOf = len(p.nodeOf), make([]int32, len(p.nodeOf))
	for place, node := range p.nodeOf[:p.off] {
		if p.zoneOf[place] = int32(place); !p.ownZones() {
			p.zoneOf[place], p.zones = net.ClassOf[node], net.SiteClasses+1
		}
	}
	if p.zoneOf[p.off] = int32(p.zones - 1); p.zones > maxZones {
		return false
	}
	p.cost = p.tabulate(net, net.Cost, net.ClassCost)
	p.tariff = p.cost
	if timed {
		p.latency = p.tabulate(net, net.Latency, net.ClassLatency)
	}
	return true
}

func (p *places) tabulate(net *instance.Network, between func(a, b int32) float64, byZone []float64) table {
	t := table{forward: make([]float64, p.zones*p.zones), backward: make([]float64, p.zones*p.zones)}
	for a := range p.zones {
		for b := range p.zones - 1 {
			switch {
			case a == p.zones-1 || a == b:
			case p.ownZones():
				t.set(p.zones, a, b, between(p.nodeOf[a], p.nodeOf[b]))
			default:
				t.set(p.zones, a, b, byZone[a*net.SiteClasses+b])
			}
		}
	}
	// Two places of a zone are at the same site or at two sites without links.
	within := slices.Repeat([]float64{inf}, p.zones)
	inZone, atSite := slices.Repeat([]int32{none}, p.zones), slices.Repeat([]int32{none}, len(net.Sites))
	for place, node := range p.nodeOf[:p.off] {
		zone, site := p.zoneOf[place], net.SiteOf[node]
		for _, other := range [2]int32{inZone[zone], atSite[site]} {
			if other != none && p.zoneOf[p.placeOf[other]] == zone {
				within[zone] = min(within[zone], between(node, other))
				t.most = max(t.most, between(node, other))
			}
		}
		inZone[zone], atSite[site] = node, node
	}
	for zone, x := range within {
		t.forward[zone*p.zones+zone], t.backward[zone*p.zones+zone] = x, x
	}
	return t
}

func (t *table) set(zones, from, to int, x float64) {
	t.forward[from*zones+to], t.backward[to*zones+from], t.most = x, x, max(t.most, x)
}

// hop returns scale times a figure from one place to another or the same.
func (p *places) hop(rows []float64, from, to int32, scale float64) float64 {
	if from == to {
		return 0
	}
	return p.cross(rows, from, to, scale)
}

// cross is hop for two places that are taken to differ.
func (p *places) cross(rows []float64, from, to int32, scale float64) float64 {
	x := rows[int(p.zoneOf[from])*p.zones+int(p.zoneOf[to])]
	if x == inf {
		return inf
	}
	return scale * x
}

// transfer is the min-plus product between the options of two vertices.
type transfer struct {
	table    *table
	forward  bool
	scale    float64
	from, to []option
}

// across sets out[j] to the least of values[i] plus the way from option i to
// option j at another place.
func (r *Relaxation) across(t transfer, values, out []float64) {
	rows := t.table.rows(t.forward)
	if len(t.to)*8 <= r.zones+16 && (r.ownZones() || len(t.from) <= 8) {
		r.work += 2 * len(t.from) * len(t.to)
		for j, to := range t.to {
			least := inf
			for i, from := range t.from {
				if x := values[i] + r.cross(rows, from.place, to.place, t.scale); x < least {
					least = x
				}
			}
			out[j] = least
		}
		return
	}
	// One of the two cheapest sources is at another place than any target.
	first, second := inf, inf
	sources, reached := r.byZone[:r.zones], r.byZone[r.zones:]
	fill(r.byZone, inf)
	for i, from := range t.from {
		x := values[i]
		if x < second {
			if second = x; x < first {
				first, second = x, first
			}
		}
		if zone := r.zoneOf[from.place]; x < sources[zone] {
			sources[zone] = x
		}
	}
	useless := second + t.scale*t.table.most
	for zone, x := range sources {
		if x < inf && !(x > useless) {
			kernel.MinPlusScaled(reached, rows[zone*r.zones:], t.scale, x)
			r.work += 6 + r.zones/6
		}
	}
	for j, to := range t.to {
		out[j] = reached[r.zoneOf[to.place]]
	}
	r.work += 2*len(t.from) + len(t.to) + 2*r.zones
}

// reach is across with staying at one place allowed.
func (r *Relaxation) reach(t transfer, values, out []float64) {
	r.across(t, values, out)
	r.locate(t.from)
	for j, to := range t.to {
		if i := r.find(t.from, to.place); i >= 0 && values[i] < out[j] {
			out[j] = values[i]
		}
	}
	r.work += len(t.from) + 2*len(t.to)
}

// locate prepares find for some options.
func (r *Relaxation) locate(options []option) {
	for i, o := range options {
		r.position[o.place] = int32(i)
	}
}

// find returns where a place is among the options last located, or -1.
func (r *Relaxation) find(options []option, place int32) int {
	if i := int(r.position[place]); i < len(options) && options[i].place == place {
		return i
	}
	return -1
}

func fill(row []float64, x float64) {
	for i := range row {
		row[i] = x
	}
}

// cheapest returns the first least value and its index; +Inf and 0 if none is finite.
func cheapest(values []float64) (least float64, at int) {
	least = inf
	for i, x := range values {
		if x < least {
			least, at = x, i
		}
	}
	return least, at
}
