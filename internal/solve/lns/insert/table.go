package insert

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// table is the dynamic programme. A piece is a connected set of units on one
// node. For each unit and candidate the table keeps the ways to place the unit's
// subtree that differ in the load of its piece: a child either joins the piece,
// if both fit, or is cut off and pays for the stream to its own best node.
//
// Slices of cells are indexed by unit*width + candidate.
type table struct {
	width int
	cells []cell
	// best is the least cost of a subtree whose top ends a piece.
	best []float64
	// head and tail are the path estimate's ms before and after a unit, its own included.
	head, tail []float64
	// dropped is the cost of each subtree without its top, if that is droppable.
	dropped []float64
	labels  []label

	// By candidate: 1 over each resource's room, the cost of opening it, whether
	// its site has room beside it, and the cost of cutting the current child.
	perRoom, opening []float64
	siteFits         []bool
	cut              []float64
	demand           []float64 // of all units, by resource
}

// cell is a list of labels, by rising load and falling cost. It is empty if the
// unit cannot use the candidate.
type cell struct {
	base       float64 // the cost with every child cut
	first, end int32
}

// label is one piece under a unit.
type label struct {
	gain float64 // added to the cell's base
	// load is the share of the node's room in use: the greatest among the even
	// resources and among the odd ones.
	load [2]float32
	// A label extends the previous one of its unit with a child's label.
	unit, previous, joined int32
}

// full is a share of the room that allows for rounding in float32.
const full = 1 + 1e-6

// solveForest runs the dynamic programme. It gives each unit a tentative node, and returns the cost in the
// current Style: +Inf if it finds no way to place them all.
func (p *Planner) solveForest() (total float64) {
	p.spanForest()
	p.chooseCandidates()
	p.estimatePaths()
	p.initTable()
	t := &p.table
	for i := range p.units {
		p.addUnit(i)
	}
	for _, i := range slices.Backward(p.forest.order) {
		least := p.finish(i)
		if parent := p.units[i].parent; parent == none {
			total += least
		} else {
			t.dropped[parent] += least
			p.costCuts(i)
			p.merge(i, parent)
		}
	}
	if total < inf {
		p.decode()
	}
	return total
}

func (p *Planner) initTable() {
	t, nodes, resources := &p.table, p.candidates.list, len(p.in.Resources)
	t.width, t.labels = len(nodes), t.labels[:0]
	cells := len(p.units) * t.width
	t.cells, t.best, t.head, t.tail = sized(t.cells, cells), sized(t.best, cells), sized(t.head, cells), sized(t.tail, cells)
	t.dropped, t.demand = sized(t.dropped, len(p.units)), sized(t.demand, resources)
	t.perRoom, t.opening = sized(t.perRoom, t.width*resources), sized(t.opening, t.width)
	t.siteFits, t.cut = sized(t.siteFits, t.width), sized(t.cut, t.width)
	clear(t.demand)
	for i := range p.units {
		u := &p.units[i]
		for r, demand := range u.op.Demand {
			t.demand[r] += float64(len(u.replicas)) * demand.On(u.op.Domain.Nodes[0])
		}
	}
	p.s.Work += int64(60 + t.width*(3+2*resources))
	for k, node := range nodes {
		site := p.in.Network.SiteOf[node]
		t.opening[k], t.siteFits[k] = p.openingCost(node), len(p.nodesOf[site]) > 1
		for r := range resources {
			room := p.s.Room(node, r)
			if p.IgnoreLoad {
				room = p.in.Capacity[int(node)*resources+r]
			}
			t.perRoom[r*t.width+k] = 1e200
			if room > 1e-200 {
				t.perRoom[r*t.width+k] = 1 / room
			}
			t.siteFits[k] = t.siteFits[k] && p.s.SiteRoom(site, r) >= t.demand[r]
		}
	}
}

// addUnit starts each of a unit's cells with the piece that holds it alone.
func (p *Planner) addUnit(i int) {
	t, u, nodes := &p.table, &p.units[i], p.candidates.list
	t.dropped[i] = inf
	if u.droppable() {
		t.dropped[i] = u.op.Value
	}
	p.costUnit(u, u.replicas, nodes)
	limited, count := p.limitsLatency(), float64(len(u.replicas))
	p.s.Work += int64(t.width * (3 + 2*len(u.op.Demand)))
	for k, node := range nodes {
		at := i*t.width + k
		t.cells[at] = (cell{})
		if p.costs.Excess[k] > 0 {
			continue
		}
		var load [2]float64
		for r := range u.op.Demand {
			if share := p.demanded[r*t.width+k] * t.perRoom[r*t.width+k]; share > load[r&1] {
				load[r&1] = share
			}
		}
		if load[0] > full || load[1] > full || limited && !p.inTime(u, at, node) {
			continue
		}
		cost := p.costs.Cost[k]
		if count > 1 {
			if needed := count * max(load[0], load[1]); needed > full {
				cost, load = cost+(1-1/needed)*u.traffic*p.spillCost(k), [2]float64{}
			}
		}
		t.cells[at] = cell{base: cost, first: int32(len(t.labels)), end: int32(len(t.labels) + 1)}
		t.labels = append(t.labels, label{load: [2]float32{float32(count * load[0]), float32(count * load[1])}, unit: int32(i), previous: none})
	}
}

// spillCost guesses the cost per unit of rate for replicas that overflow a candidate.
func (p *Planner) spillCost(k int) float64 {
	if p.table.siteFits[k] {
		return p.in.Network.WithinCost
	}
	return p.meanSiteCost
}

func (p *Planner) inTime(u *unit, at int, node int32) bool {
	head, tail := p.delay(&p.paths.before, u.id, node), p.delay(&p.paths.after, u.id, node)
	p.table.head[at], p.table.tail[at] = head+u.op.Latency, tail+u.op.Latency
	p.s.Work += 6
	return instance.Within(head+u.op.Latency+tail, p.query.MaxLatency)
}

// finish fills in best for a unit whose children are merged, and returns the
// least cost of its subtree.
func (p *Planner) finish(i int32) (least float64) {
	t := &p.table
	least = t.dropped[i]
	for k, c := range row(t, t.cells, i) {
		cost := inf
		if c.first < c.end {
			cost = c.base + t.labels[c.end-1].gain + t.opening[k]
		}
		t.best[int(i)*t.width+k] = cost
		if cost < least {
			least = cost
		}
	}
	return least
}

// row returns a unit's part of a slice of cells.
func row[T any](t *table, cells []T, unit int32) []T {
	return cells[int(unit)*t.width : int(unit+1)*t.width]
}

// decode reads the choices off the table, from the roots down.
func (p *Planner) decode() {
	t := &p.table
	for _, i := range p.forest.order {
		u := &p.units[i]
		if u.label == none {
			if u.choice = p.bestCut(i); u.choice == none {
				continue
			}
			u.label, u.top = row(t, t.cells, i)[u.choice].end-1, i
		}
		p.tentative[u.id] = p.candidates.list[u.choice]
		for l := &t.labels[u.label]; l.previous != none; l = &t.labels[l.previous] {
			id, top := t.labels[l.joined].unit, &p.units[u.top]
			child := &p.units[id]
			child.choice, child.label, child.top = u.choice, l.joined, u.top
			child.next, top.next = top.next, id
		}
	}
}
