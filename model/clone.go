package model

import (
	"maps"
	"slices"
)

// Clone returns a deep copy of the problem, with the same Source.
func (p *Problem) Clone() *Problem {
	c := *p
	c.Nodes = cloneEach(p.Nodes, func(n *Node) {
		n.Labels, n.Capacity, n.Price = maps.Clone(n.Labels), maps.Clone(n.Capacity), maps.Clone(n.Price)
	})
	if c.Network = clonePointer(p.Network); c.Network != nil {
		c.Network.detach()
	}
	c.Queries = cloneEach(p.Queries, func(q *Query) {
		q.Value, q.MaxLatency, q.Streams = clonePointer(q.Value), clonePointer(q.MaxLatency), slices.Clone(q.Streams)
		q.Operators, q.Rules = cloneEach(q.Operators, (*Operator).detach), cloneEach(q.Rules, (*Rule).detach)
	})
	c.Rules = cloneEach(p.Rules, (*Rule).detach)
	return &c
}

// Each detach replaces what a shallow copy still shares with its original.

func (n *Network) detach() {
	n.Sites = slices.Clone(n.Sites)
	for _, hop := range []**Hop{&n.WithinSite, &n.Default} {
		if *hop != nil {
			*hop = &Hop{Cost: (*hop).Cost, Latency: clonePointer((*hop).Latency)}
		}
	}
	n.Links = cloneEach(n.Links, func(l *Link) {
		l.Between, l.Cost = slices.Clone(l.Between), clonePointer(l.Cost)
		l.Latency, l.Bandwidth = clonePointer(l.Latency), clonePointer(l.Bandwidth)
	})
}

func (o *Operator) detach() {
	o.Nodes, o.Value = slices.Clone(o.Nodes), clonePointer(o.Value)
	o.Require, o.Demand = maps.Clone(o.Require), maps.Clone(o.Demand)
	for label, values := range o.Require {
		o.Require[label] = slices.Clone(values)
	}
	for resource, figure := range o.Demand {
		o.Demand[resource] = Figure{Value: figure.Value, ByNode: maps.Clone(figure.ByNode)}
	}
	o.Cost.ByNode, o.Utility.ByNode = maps.Clone(o.Cost.ByNode), maps.Clone(o.Utility.ByNode)
}

func (r *Rule) detach() {
	r.Apart, r.Together = slices.Clone(r.Apart), slices.Clone(r.Together)
	r.Spread, r.Over = slices.Clone(r.Spread), slices.Clone(r.Over)
	r.MaxSkew, r.Penalty = clonePointer(r.MaxSkew), clonePointer(r.Penalty)
	r.Table = cloneEach(r.Table, func(row *Row) { row.At = slices.Clone(row.At) })
}

func cloneEach[T any](items []T, detach func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		detach(&items[i])
	}
	return items
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
