package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

const (
	// MaxRouted is the most locations that each get a class of their own. Only then are routes
	// known, so among more the relaxation leaves out bandwidth.
	MaxRouted = 256
	// maxClasses bounds each table to about 20 MB.
	maxClasses = 1100
)

// locations are the groups of nodes that a relaxation tells apart. Within a location traffic is
// free and capacity is pooled.
type locations struct {
	// nowhere is the location of what does not run, with free traffic to and from it. It comes
	// last, so it is also the number of real locations.
	nowhere    int32
	locationOf []int32 // by node
	nodeOf     []int32 // one node of each location; None for nowhere
	// unpooled says that every location is one node, and has its number.
	unpooled bool

	// classOf gives each location's row in the tables: its own, or that of its site class.
	classOf []int32
	classes int
	// pricedCost is cost plus the multipliers of the links on the route.
	cost, pricedCost, latency table
}

// table holds a figure between two different locations, by their classes. The entry from a
// class to itself is +Inf if the class has one location.
type table struct {
	// forward has a row for each sender, and backward for each receiver.
	forward, backward []float64
	// most is the greatest entry between different locations.
	most float64
}

func (t *table) rows(forward bool) []float64 {
	if forward {
		return t.forward
	}
	return t.backward
}

func (t *table) set(classes, from, to int, x float64) {
	t.forward[from*classes+to], t.backward[to*classes+from], t.most = x, x, max(t.most, x)
}

// newLocations pools the nodes that have equal keys, or none if keys is nil.
func newLocations(nodes int, keys []int32) locations {
	l, byKey := locations{locationOf: make([]int32, nodes)}, map[int32]int32{}
	for node := range int32(nodes) {
		location := int32(len(l.nodeOf))
		if keys != nil {
			if _, seen := byKey[keys[node]]; !seen {
				byKey[keys[node]] = location
			}
			location = byKey[keys[node]]
		}
		l.locationOf[node] = location
		if int(location) == len(l.nodeOf) {
			l.nodeOf = append(l.nodeOf, node)
		}
	}
	l.nowhere, l.unpooled = int32(len(l.nodeOf)), len(l.nodeOf) == nodes
	l.nodeOf = append(l.nodeOf, none)
	return l
}

// countOptions returns the most options that a vertex for each operator would have.
func (l *locations) countOptions(in *instance.Instance) (total int) {
	for i := range in.Operators {
		total += min(len(in.Operators[i].Domain.Nodes), int(l.nowhere))
	}
	return total
}

func (l *locations) classPerLocation() bool { return l.nowhere <= MaxRouted }

// addTables reports false if the tables would be too large.
func (l *locations) addTables(net *instance.Network, withLatency bool) bool {
	l.classes, l.classOf = len(l.nodeOf), make([]int32, len(l.nodeOf))
	for location, node := range l.nodeOf[:l.nowhere] {
		l.classOf[location] = int32(location)
		if !l.classPerLocation() {
			l.classOf[location], l.classes = net.ClassOf[node], net.SiteClasses+1
		}
	}
	l.classOf[l.nowhere] = int32(l.classes - 1)
	if l.classes > maxClasses {
		return false
	}
	l.cost = l.tabulate(net, net.Cost, net.ClassCost)
	l.pricedCost = l.cost
	if withLatency {
		l.latency = l.tabulate(net, net.Latency, net.ClassLatency)
	}
	return true
}

func (l *locations) tabulate(net *instance.Network, byNode func(a, b int32) float64, bySiteClass []float64) table {
	t := table{forward: make([]float64, l.classes*l.classes), backward: make([]float64, l.classes*l.classes)}
	for a := range l.classes - 1 {
		for b := range l.classes - 1 {
			switch {
			case a == b:
			case l.classPerLocation():
				t.set(l.classes, a, b, byNode(l.nodeOf[a], l.nodeOf[b]))
			default:
				t.set(l.classes, a, b, bySiteClass[a*net.SiteClasses+b])
			}
		}
	}
	// Two locations of one class are at the same site, or at two sites without links. Comparing
	// each with the last of its class and the last of its site meets both cases.
	within := slices.Repeat([]float64{inf}, l.classes)
	lastOfClass, lastOfSite := slices.Repeat([]int32{none}, l.classes), slices.Repeat([]int32{none}, len(net.Sites))
	for location, node := range l.nodeOf[:l.nowhere] {
		class, site := l.classOf[location], net.SiteOf[node]
		for _, other := range [2]int32{lastOfClass[class], lastOfSite[site]} {
			if other != none && l.classOf[l.locationOf[other]] == class {
				within[class] = min(within[class], byNode(node, other))
				t.most = max(t.most, byNode(node, other))
			}
		}
		lastOfClass[class], lastOfSite[site] = node, node
	}
	for class, x := range within {
		t.forward[class*l.classes+class], t.backward[class*l.classes+class] = x, x
	}
	return t
}

// between returns scale times a table's figure from one location to another, or 0 within one.
func (l *locations) between(rows []float64, from, to int32, scale float64) float64 {
	if from == to {
		return 0
	}
	return l.betweenDistinct(rows, from, to, scale)
}

// betweenDistinct is between for two locations that are taken to differ.
func (l *locations) betweenDistinct(rows []float64, from, to int32, scale float64) float64 {
	x := rows[int(l.classOf[from])*l.classes+int(l.classOf[to])]
	if x == inf {
		return inf
	}
	return scale * x
}

// arc is an edge as seen from one of its ends. forward says that this end is the sender.
type arc struct {
	table    *table
	forward  bool
	scale    float64
	from, to []option
}

// minPlus sets out[j] to the least, over i, of values[i] plus the arc's figure from option i
// to option j.
func (r *Relaxation) minPlus(a arc, values, out []float64) {
	r.minPlusApart(a, values, out)
	r.index(a.from)
	for j, to := range a.to {
		if i := r.find(a.from, to.location); i >= 0 && values[i] < out[j] {
			out[j] = values[i]
		}
	}
	r.work += len(a.from) + 2*len(a.to)
}

// minPlusApart is minPlus over the options at another location than option j. With few targets
// it tries all pairs, and otherwise it works class by class, with a vector kernel.
func (r *Relaxation) minPlusApart(a arc, values, out []float64) {
	rows := a.table.rows(a.forward)
	if len(a.to)*8 <= r.classes+16 && (r.classPerLocation() || len(a.from) <= 8) {
		r.work += 2 * len(a.from) * len(a.to)
		for j, to := range a.to {
			least := inf
			for i, from := range a.from {
				if x := values[i] + r.betweenDistinct(rows, from.location, to.location, a.scale); x < least {
					least = x
				}
			}
			out[j] = least
		}
		return
	}
	first, second := inf, inf
	sources, reached := r.byClass[:r.classes], r.byClass[r.classes:]
	fill(r.byClass, inf)
	for i, from := range a.from {
		x := values[i]
		if x < first {
			first, second = x, first
		} else if x < second {
			second = x
		}
		if class := r.classOf[from.location]; x < sources[class] {
			sources[class] = x
		}
	}
	// One of the two cheapest sources is apart from any target, so no dearer one than this can win.
	dominated := second + a.scale*a.table.most
	for class, x := range sources {
		if x < inf && !(x > dominated) {
			kernel.MinPlusScaled(reached, rows[class*r.classes:], a.scale, x)
			r.work += 6 + r.classes/6
		}
	}
	for j, to := range a.to {
		out[j] = reached[r.classOf[to.location]]
	}
	r.work += 2*len(a.from) + len(a.to) + 2*r.classes
}

// index prepares find for some options.
func (r *Relaxation) index(options []option) {
	for i, o := range options {
		r.position[o.location] = int32(i)
	}
}

// find returns the position of a location among the options that were last indexed, or -1.
func (r *Relaxation) find(options []option, location int32) int {
	if i := int(r.position[location]); i < len(options) && options[i].location == location {
		return i
	}
	return -1
}

func fill(row []float64, x float64) {
	for i := range row {
		row[i] = x
	}
}

func addTo(sum, terms []float64) {
	for k, x := range terms {
		sum[k] += x
	}
}

func fits(amounts, room []float64) bool {
	for k, amount := range amounts {
		if amount > room[k] {
			return false
		}
	}
	return true
}

// cheapest returns the first least value and its index, or +Inf and 0 if none is finite.
func cheapest(values []float64) (least float64, at int) {
	least = inf
	for i, x := range values {
		if x < least {
			least, at = x, i
		}
	}
	return least, at
}
