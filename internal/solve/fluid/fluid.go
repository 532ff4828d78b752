// Package fluid bounds what no single solve can: the headroom and peak of any plan, and the cost
// over every choice of parallelism and with standby nodes. It relaxes a problem so that replicas
// may be poured over the nodes like a fluid, and leaves out traffic and rules.
//
// With y[k] paid nodes of kind k, and a share x[i,k] of a class of replicas i on that kind, it is
//
//	minimise    Σ rent[k] y[k] + Σ cost[i,k] x[i,k]
//	subject to  Σ over k of x[i,k] = 1                            for each class
//	            Σ over i of use[i,r] x[i,k] ≤ capacity[k,r] y[k]   for each kind and resource
//	            Σ over kinds left of capacity[k,r] y[k] ≥ need[r]  for each loss and resource.
//
// Counting arguments from bin packing (packing.go) add what a fluid hides: that a large replica
// needs one large node.
package fluid

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Level is what a plan must meet, beyond the problem's rules.
type Level struct {
	// Headroom is the factor by which every rate and load must be able to grow, and Failover
	// the same after a loss.
	Headroom, Failover float64
	// Peak is the greatest share of a capacity that may be used; +Inf if there is no such limit.
	Peak float64
}

// Relaxation is an instance in kinds of nodes and classes of replicas.
type Relaxation struct {
	in      *instance.Instance
	kinds   []kind
	classes []class
	// regions are the sets of nodes whose capacity is compared with the needs of the replicas
	// that are confined to them. The first holds every node.
	regions []region
	// losses lists the kinds that are lost together. anyNode says that any one node may be.
	losses  [][]int
	anyNode bool
	// offset is the cost that is the same in every solution; -Inf if it has no lower bound.
	offset float64
	// solved counts the columns of every linear program that has been solved.
	solved int
}

// kind is a set of nodes that the relaxation cannot tell apart.
type kind struct {
	nodes           []int32
	capacity, price []float64
	rent            float64
}

// class is some operators that the relaxation cannot tell apart.
type class struct {
	op     *instance.Operator
	copies float64
	widest int
	// fixed is the least that each replica takes at any rate, and load what the whole operator
	// takes at the stated rates.
	fixed, load []float64
	// lost is at most the value lost if an operator does not run; +Inf if it must run.
	lost float64
	// survives says that no loss excuses a replica.
	survives bool
}

type region struct {
	domain *instance.Domain // nil for every node
	kinds  []int
	// classes lists those that must run, and only there.
	classes []*class
}

// mostRegions bounds the work on problems in which most operators have nodes of their own.
const mostRegions = 32

// New relaxes an instance. widest, if it is not nil, gives each operator's greatest parallelism,
// and the instance its least. Each of losses lists nodes that may be lost together.
func New(in *instance.Instance, widest []int, losses [][]int32) *Relaxation {
	x := &Relaxation{in: in}
	x.addClasses(widest, losses)
	x.addRegions()
	x.addKinds(losses)
	for i := range x.regions {
		region := &x.regions[i]
		for k := range x.kinds {
			if region.domain == nil || x.reaches(region.domain, k) {
				region.kinds = append(region.kinds, k)
			}
		}
	}
	return x
}

func (x *Relaxation) addClasses(widest []int, losses [][]int32) {
	in, resources := x.in, len(x.in.Resources)
	width := func(op int32) int {
		if widest == nil {
			return in.Operators[op].Replicas.Len()
		}
		return widest[op]
	}
	survives, lost := survivors(in, width, losses), lostValues(in)
	known, shared := map[string]int{}, map[string]bool{}
	amounts := make([]float64, 2*resources)
	var key []byte
	for id := range int32(len(in.Operators)) {
		op := &in.Operators[id]
		c := class{op: op, copies: 1, widest: width(id), lost: lost[id], survives: survives(id)}
		clear(amounts)
		// All the operators with one share key may take no more than one of them.
		if share := in.OperatorSpec(id).Share; share == "" || !shared[share] && c.mustRun() {
			shared[share] = true
			for r := range resources {
				amounts[r], amounts[resources+r] = Split(op, r)
			}
		}
		own := leastOwnCost(op)
		x.offset += min(0, own) * float64(c.widest-op.Replicas.Len())
		key = c.appendKey(key[:0], id, own, amounts)
		if i, found := known[string(key)]; found {
			x.classes[i].copies++
			continue
		}
		known[string(key)] = len(x.classes)
		c.fixed, c.load = slices.Clone(amounts[:resources]), slices.Clone(amounts[resources:])
		x.classes = append(x.classes, c)
	}
	for i := range in.Rules {
		x.offset += leastRuleCost(&in.Rules[i])
	}
}

// Split returns the least fixed demand of one of an operator's replicas, and the whole operator's load.
func Split(op *instance.Operator, resource int) (fixed, load float64) {
	if len(op.Domain.Nodes) > 0 {
		fixed, _ = op.Demand[resource].Range(op.Domain)
	}
	if op.Growth == nil {
		return fixed, 0
	}
	load = op.Growth.Load[resource]
	return max(0, fixed-load*op.Growth.LeastPart), load
}

func (c *class) mustRun() bool { return math.IsInf(c.lost, 1) }

// appendKey spells out all that tells a class from another.
func (c *class) appendKey(key []byte, id int32, own float64, amounts []float64) []byte {
	add := func(values ...float64) {
		for _, value := range values {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(value))
		}
	}
	if c.op.Weighted() || !flatCost(c.op) {
		add(float64(id))
		return key
	}
	add(float64(c.op.Domain.ID), float64(c.op.Replicas.Len()), float64(c.widest), c.lost, own)
	add(amounts...)
	if c.op.Growth != nil {
		add(c.op.Growth.MaxLoad...)
	}
	if c.survives {
		key = append(key, 1)
	}
	return key
}

func flatCost(op *instance.Operator) bool {
	_, cost := op.Cost.Uniform()
	_, utility := op.Utility.Uniform()
	return cost && utility
}

func leastOwnCost(op *instance.Operator) float64 {
	if len(op.Domain.Nodes) == 0 {
		return 0
	}
	cost, _ := op.Cost.Range(op.Domain)
	_, utility := op.Utility.Range(op.Domain)
	return cost - utility
}

// lostValues returns, by operator, at most what is lost if it does not run; +Inf if it must. A query's
// value is divided among its operators by their size, so that a part of it is worth no more than the whole.
func lostValues(in *instance.Instance) []float64 {
	const leastSize = 1e-9
	totals := make([]float64, len(in.Resources))
	for cell, capacity := range in.Capacity {
		totals[cell%len(totals)] += capacity
	}
	lost := slices.Repeat([]float64{math.Inf(1)}, len(in.Operators))
	for q := range in.Queries {
		query, sum := &in.Queries[q], 0.0
		for id := range query.Operators.All() {
			if op := &in.Operators[id]; query.Optional && !op.Optional {
				lost[id] = leastSize
				for r, total := range totals {
					if fixed, load := Split(op, r); total > 0 {
						lost[id] += (float64(op.Replicas.Len())*fixed + load) / total
					}
				}
				sum += lost[id]
			}
		}
		for id := range query.Operators.All() {
			if op := &in.Operators[id]; op.Optional {
				lost[id] = op.Value
			} else if query.Optional {
				lost[id] *= query.Value / sum
			}
		}
	}
	return lost
}

func leastRuleCost(rule *instance.Rule) (least float64) {
	if rule.Kind == instance.Utility {
		return math.Inf(-1)
	}
	for _, row := range rule.Rows {
		least = min(least, row.Cost)
	}
	return min(least, rule.Otherwise)
}

// survivors returns a test of whether every loss leaves an operator's replicas a node that
// neither their restrictions nor a hard apart bars.
func survivors(in *instance.Instance, width func(op int32) int, losses [][]int32) func(op int32) bool {
	if len(losses) == 0 {
		return func(int32) bool { return false }
	}
	barred, largestGroup := make([]int, len(in.Operators)), map[*int32]int{}
	for i := range in.Rules {
		rule := &in.Rules[i]
		if rule.Kind != instance.Apart || !rule.Hard() {
			continue
		}
		label := &rule.Group[0] // rules by one label share their groups
		if largestGroup[label] == 0 {
			sizes := map[int32]int{}
			for _, group := range rule.Group {
				sizes[group]++
				largestGroup[label] = max(largestGroup[label], sizes[group])
			}
		}
		others := -1
		for _, op := range rule.Operators {
			others += width(op)
		}
		for _, op := range rule.Operators {
			barred[op] += others * largestGroup[label]
		}
	}
	lossesOf := make([][]int, len(in.Nodes))
	for loss, nodes := range losses {
		for _, node := range nodes {
			lossesOf[node] = append(lossesOf[node], loss)
		}
	}
	left := map[*instance.Domain]int{}
	return func(op int32) bool {
		domain := in.Operators[op].Domain
		if _, known := left[domain]; !known {
			lost, most := map[int]int{}, 0
			for _, node := range domain.Nodes {
				for _, loss := range lossesOf[node] {
					lost[loss]++
					most = max(most, lost[loss])
				}
			}
			left[domain] = len(domain.Nodes) - most
		}
		return left[domain] > barred[op]
	}
}

// addRegions takes the domains with the most replicas.
func (x *Relaxation) addRegions() {
	replicas := map[*instance.Domain]float64{}
	var domains []*instance.Domain
	for _, c := range x.classes {
		if domain := c.op.Domain; len(domain.Nodes) < len(x.in.Nodes) {
			if replicas[domain] == 0 {
				domains = append(domains, domain)
			}
			replicas[domain] += c.copies * float64(c.op.Replicas.Len())
		}
	}
	slices.SortStableFunc(domains, func(a, b *instance.Domain) int { return cmp.Compare(replicas[b], replicas[a]) })
	for _, outer := range append([]*instance.Domain{nil}, domains[:min(len(domains), mostRegions)]...) {
		confined := map[*instance.Domain]bool{}
		for _, inner := range domains {
			confined[inner] = outer != nil && !slices.ContainsFunc(inner.Nodes, func(node int32) bool { return !outer.Has(node) })
		}
		next := region{domain: outer}
		for i := range x.classes {
			if c := &x.classes[i]; c.mustRun() && (outer == nil || confined[c.op.Domain]) {
				next.classes = append(next.classes, c)
			}
		}
		x.regions = append(x.regions, next)
	}
}

// addKinds groups the nodes that are equal, and in the same regions and losses.
func (x *Relaxation) addKinds(losses [][]int32) {
	in, resources := x.in, len(x.in.Resources)
	keys := make([][]byte, len(in.Nodes))
	mark := func(nodes []int32, set int) {
		for _, node := range nodes {
			keys[node] = binary.LittleEndian.AppendUint32(keys[node], uint32(set))
		}
	}
	for i, region := range x.regions[1:] {
		mark(region.domain.Nodes, i)
	}
	for i, nodes := range losses {
		if len(nodes) > 1 {
			mark(nodes, mostRegions+i)
		}
	}
	known, kindOf := map[string]int{}, make([]int, len(in.Nodes))
	for node, key := range keys {
		next := kind{capacity: in.Capacity[node*resources:][:resources], price: in.Price[node*resources:][:resources], rent: in.Nodes[node].FixedCost}
		for _, value := range slices.Concat(next.capacity, next.price, []float64{next.rent}) {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(value))
		}
		k, found := known[string(key)]
		if !found {
			k, known[string(key)] = len(x.kinds), len(x.kinds)
			x.kinds = append(x.kinds, next)
		}
		kindOf[node], x.kinds[k].nodes = k, append(x.kinds[k].nodes, int32(node))
	}
	x.anyNode = len(losses) > 0 // every node is in some loss
	for _, nodes := range losses {
		if len(nodes) > 1 {
			var kinds []int
			for _, node := range nodes {
				kinds = append(kinds, kindOf[node])
			}
			slices.Sort(kinds)
			x.losses = append(x.losses, slices.Compact(kinds))
		}
	}
}

// reaches reports whether a domain holds a node of a kind.
func (x *Relaxation) reaches(domain *instance.Domain, k int) bool {
	return len(domain.Nodes) == len(x.in.Nodes) || slices.ContainsFunc(x.kinds[k].nodes, domain.Has)
}

// Needed returns the least parallelism, as a number that may be huge, at which an operator
// without weights keeps within its max_load when loads grow by a factor.
func Needed(op *instance.Operator, headroom float64) float64 {
	needed := float64(op.Replicas.Len())
	if op.Growth == nil {
		return needed
	}
	for r, limit := range op.Growth.MaxLoad {
		if load := headroom * op.Growth.Load[r]; load > 0 {
			needed = max(needed, math.Ceil(load/limit/(1+instance.Tolerance)))
		}
	}
	return needed
}

// replicas returns the least parallelism of a class at a level, if any will do.
func (c *class) replicas(level Level) float64 {
	return min(Needed(c.op, level.Headroom), float64(c.widest))
}

// parts returns the least and the greatest part of the load that a replica is sure to have.
func (c *class) parts() (least, greatest float64) {
	if g := c.op.Growth; c.op.Weighted() {
		return g.LeastPart, g.Parts[g.Hottest]
	}
	return 1 / float64(c.widest), 1 / float64(c.widest)
}

// view is one of the two ways in which a level limits a node: what it uses when loads grow by
// a factor is at most a share of its capacity.
type view struct{ factor, share float64 }

func (l Level) views() []view {
	if math.IsInf(l.Peak, 1) {
		return []view{{l.Headroom, 1}}
	}
	return []view{{l.Headroom, 1}, {1, l.Peak}}
}

// room returns how much of a capacity may be used, with the evaluator's tolerance and as much again.
func (v view) room(capacity float64) float64 {
	if math.IsInf(capacity, 1) {
		return capacity
	}
	return v.share * capacity * (1 + 2*instance.Tolerance)
}

// fits reports whether an empty node of a kind can host a replica with some part of the load.
func (x *Relaxation) fits(c *class, part float64, k int, views []view) bool {
	for _, v := range views {
		for r, capacity := range x.kinds[k].capacity {
			if c.fixed[r]+v.factor*part*c.load[r] > v.room(capacity) {
				return false
			}
		}
	}
	return x.reaches(c.op.Domain, k)
}
