// Package symmetry finds the nodes, sites and replicas of an instance that are
// interchangeable, and renames them so that a plan stays close to the one in force.
//
// Two things are interchangeable if swapping them in any assignment changes no cost and no
// limit, apart from the moves. The classes come from partition refinement: all nodes start
// in one class, which is split by everything that can tell two nodes apart. They are sound
// but not always the coarsest: a rule's expression, for one, is taken to tell all nodes apart.
package symmetry

import (
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// support lists the features whose symmetries are known. Under any other, nothing is interchangeable.
var support = instance.Support{Exact: instance.Core | instance.Weights | instance.SkewPenalties |
	instance.SelfStreams | instance.RescaleStreams | instance.NearestStreams | instance.LocalStreams}

// Classes is a partition of nodes or sites.
type Classes struct {
	// Of gives each item's class, from 0 up to Count, numbered in order of first appearance.
	Of    []int32
	Count int
}

// Members lists the items of each class, in order.
func (c Classes) Members() [][]int32 {
	sizes := make([]int, c.Count)
	for _, class := range c.Of {
		sizes[class]++
	}
	members, space := make([][]int32, c.Count), make([]int32, len(c.Of))
	for class, size := range sizes {
		members[class], space = space[:0:size], space[size:]
	}
	for item, class := range c.Of {
		members[class] = append(members[class], int32(item))
	}
	return members
}

// Nodes returns the classes of interchangeable nodes. It does not look at Home.
func Nodes(in *instance.Instance) Classes { return Kinds(in, Pools(in)) }

// Kinds is Nodes for those who have the Pools already.
func Kinds(in *instance.Instance, pools Classes) Classes {
	p := &partition{of: slices.Clone(pools.Of), next: int32(pools.Count)}
	p.splitBySize(in)
	return p.classes()
}

// Pools returns the classes of nodes that are interchangeable but for their capacity and fixed cost.
func Pools(in *instance.Instance) Classes {
	p := byRole(in)
	p.splitByClique(in)
	return p.classes()
}

// partition is a set of classes under refinement. Their numbers are not dense.
type partition struct {
	of    []int32
	next  int32
	parts map[part]int32 // the classes that the present split has made
}

type part struct {
	class int32
	value float64
}

func newPartition(items int) *partition { return &partition{of: make([]int32, items), next: 1} }

// split parts some items from the rest of their classes, and from each other by a value.
func (p *partition) split(items []int32, value func(item int32) float64) {
	const reusable = 64 // clearing a larger map for each of many small splits would take quadratic time
	if clear(p.parts); p.parts == nil || len(items) > reusable {
		p.parts = map[part]int32{}
	}
	last, lastClass := part{class: instance.None}, instance.None
	for _, item := range items {
		if key := (part{p.of[item], value(item)}); key != last {
			class, known := p.parts[key]
			if !known {
				class = p.next
				p.parts[key] = class
				p.next++
			}
			last, lastClass = key, class
		}
		p.of[item] = lastClass
	}
	if len(p.parts) > reusable {
		p.parts = nil
	}
}

// isolate gives an item a class of its own.
func (p *partition) isolate(item int32) {
	p.of[item] = p.next
	p.next++
}

func (p *partition) classes() Classes {
	c, numbers := Classes{Of: make([]int32, len(p.of))}, map[int32]int32{}
	for item, class := range p.of {
		if item > 0 && class == p.of[item-1] {
			c.Of[item] = c.Of[item-1]
			continue
		}
		number, known := numbers[class]
		if !known {
			number = int32(len(numbers))
			numbers[class] = number
		}
		c.Of[item] = number
	}
	c.Count = len(numbers)
	return c
}

func indices(n int) []int32 {
	all := make([]int32, n)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// byRole partitions the nodes by all that operators and rules see of them, other than their site.
func byRole(in *instance.Instance) *partition {
	p, all := newPartition(len(in.Nodes)), indices(len(in.Nodes))
	if !support.Models(in) {
		p.of, p.next = all, int32(len(all))
		return p
	}
	for r := range in.Resources {
		p.split(all, func(node int32) float64 { return in.Price[int(node)*len(in.Resources)+r] })
	}
	seen := map[*instance.Domain]bool{}
	for i := range in.Operators {
		op := &in.Operators[i]
		if len(op.Domain.Nodes) < len(all) && !seen[op.Domain] {
			seen[op.Domain] = true
			p.split(op.Domain.Nodes, func(int32) float64 { return 0 })
		}
		p.splitByFigure(op.Cost, op.Domain)
		p.splitByFigure(op.Utility, op.Domain)
		for _, demand := range op.Demand {
			p.splitByFigure(demand, op.Domain)
		}
	}
	p.splitByRules(in, all)
	return p
}

func (p *partition) splitByFigure(f instance.Figure, domain *instance.Domain) {
	rest, uniform := f.Uniform()
	if uniform {
		return
	}
	special := slices.DeleteFunc(slices.Clone(f.Listed(domain)), func(node int32) bool { return f.On(node) == rest || !domain.Has(node) })
	p.split(special, f.On)
}

func (p *partition) splitByRules(in *instance.Instance, all []int32) {
	labels, domains := map[*int32]bool{}, map[*instance.Domain]bool{}
	for i := range in.Rules {
		switch rule := &in.Rules[i]; {
		case rule.Kind == instance.Table:
			for _, row := range rule.Rows {
				for _, node := range row.At {
					if node != instance.None {
						p.isolate(node)
					}
				}
			}
		case rule.Over():
			for _, op := range rule.Operators {
				if domain := in.Operators[op].Domain; !domains[domain] {
					domains[domain] = true
					p.split(domain.Nodes, func(node int32) float64 { return float64(node) })
				}
			}
		case len(all) > 0 && !labels[&rule.Group[0]]: // rules by one label share their groups
			labels[&rule.Group[0]] = true
			p.splitByGroup(in, rule, all)
		}
	}
}

// splitByGroup parts the nodes by a rule's label. A value that marks one node, or exactly
// one site, only names that node or site, so it tells nothing apart.
func (p *partition) splitByGroup(in *instance.Instance, rule *instance.Rule, all []int32) {
	const ownNode, ownSite = -2, -3
	siteOf := in.Network.SiteOf
	siteSize := make([]int32, len(in.Network.Sites))
	size, site := make([]int32, rule.Groups), make([]int32, rule.Groups)
	for node, group := range rule.Group {
		siteSize[siteOf[node]]++
		if group == instance.None {
			continue
		}
		if size[group]++; size[group] == 1 {
			site[group] = siteOf[node]
		} else if site[group] != siteOf[node] {
			site[group] = instance.None
		}
	}
	p.split(all, func(node int32) float64 {
		switch group := rule.Group[node]; {
		case group == instance.None:
		case size[group] == 1:
			return ownNode
		case site[group] != instance.None && size[group] == siteSize[site[group]]:
			return ownSite
		}
		return float64(rule.Group[node])
	})
}

func (p *partition) splitBySize(in *instance.Instance) {
	all := indices(len(in.Nodes))
	p.split(all, func(node int32) float64 { return in.Nodes[node].FixedCost })
	for r := range in.Resources {
		p.split(all, func(node int32) float64 { return in.Capacity[int(node)*len(in.Resources)+r] })
	}
}

func (p *partition) splitByClique(in *instance.Instance) {
	p.split(indices(len(in.Nodes)), func(node int32) float64 { return float64(in.Network.CliqueOf[node]) })
}

// rows groups the replicas that are tied to each other by their index, such as the ends of a
// forward stream. Two rows of one class can be swapped whole.
type rows struct {
	of    []int32 // by replica: its row, which is named after one of its replicas
	class []int32 // by row: the first row of its class
	width []int32 // by row: its number of replicas
}

// loneClasses gives each replica the first one that it can be swapped with alone.
func (r rows) loneClasses() []int32 {
	first := indices(len(r.of))
	for replica, row := range r.of {
		if r.width[row] == 1 {
			first[replica] = r.class[row]
		}
	}
	return first
}

func newRows(in *instance.Instance) rows {
	r := rows{of: indices(in.Replicas()), class: indices(in.Replicas()), width: make([]int32, in.Replicas())}
	if !support.Models(in) {
		return r
	}
	tied := disjoint.New(len(in.Operators))
	for _, s := range in.Streams {
		if s.Forward {
			tied.Join(s.From, s.To)
		}
	}
	var rescaled []*instance.StreamTerm
	for i := range in.StreamTerms {
		switch s := &in.StreamTerms[i]; {
		case s.Partitioning != model.Forward && s.Partitioning != model.Rescale:
		case in.Operators[s.From].Replicas.Len() == in.Operators[s.To].Replicas.Len():
			tied.Join(s.From, s.To)
		default:
			rescaled = append(rescaled, s)
		}
	}
	for _, group := range in.Shares {
		for _, replica := range group[1:] {
			tied.Join(in.OperatorOf[group[0]], in.OperatorOf[replica])
		}
	}
	widest := make([]instance.Span, len(in.Operators))
	for op := range in.Operators {
		if root, replicas := tied.Find(int32(op)), in.Operators[op].Replicas; replicas.Len() > widest[root].Len() {
			widest[root] = replicas
		}
	}
	// A class of rows ends wherever one of the tied operators runs out of replicas, or changes
	// its weight or its partners.
	starts := make([]bool, in.Replicas()+1)
	for op := range in.Operators {
		replicas, first := in.Operators[op].Replicas, widest[tied.Find(int32(op))].First
		for replica := range replicas.All() {
			r.of[replica] = first + replica - replicas.First
			r.width[r.of[replica]]++
			if replica > replicas.First && in.Operators[op].Weighted() && in.Part(replica) != in.Part(replica-1) {
				starts[r.of[replica]] = true
			}
		}
		starts[first], starts[int(first)+replicas.Len()] = true, true
	}
	for _, s := range rescaled {
		for _, op := range s.Operators() {
			own, peers, last := in.Operators[op].Replicas, in.Operators[s.From+s.To-op].Replicas, -1
			for replica := range own.All() {
				if first, _ := instance.RescalePeers(int(replica-own.First), own.Len(), peers.Len(), op == s.From); first != last {
					starts[r.of[replica]], last = true, first
				}
			}
		}
	}
	for row := 1; row < len(r.class); row++ {
		if !starts[row] {
			r.class[row] = r.class[row-1]
		}
	}
	return r
}
