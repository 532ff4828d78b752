package instance

import (
	"maps"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// Domain is the set of nodes that an operator may use.
type Domain struct {
	// ID numbers the instance's domains from 0. Domain 0 holds every node.
	ID    int32
	Nodes []int32  // ascending
	bits  []uint64 // nil where it would be larger than Nodes
}

// Has reports whether the domain holds a node.
func (d *Domain) Has(node int32) bool {
	if d.bits != nil {
		return d.bits[node>>6]>>(node&63)&1 != 0
	}
	_, found := slices.BinarySearch(d.Nodes, node)
	return found
}

// domains builds one Domain for each distinct restriction.
type domains struct {
	in    *Instance
	all   *Domain
	known map[string]*Domain
	count int32
	key   []byte
}

func newDomains(in *Instance) *domains {
	ds := &domains{in: in, known: map[string]*Domain{}}
	nodes := make([]int32, len(in.Nodes))
	for i := range nodes {
		nodes[i] = int32(i)
	}
	ds.all = ds.add(nodes)
	return ds
}

func (ds *domains) add(nodes []int32) *Domain {
	d := &Domain{ID: ds.count, Nodes: nodes}
	ds.count++
	if total := len(ds.in.Nodes); len(nodes)*32 >= total {
		d.bits = make([]uint64, (total+63)/64)
		for _, node := range nodes {
			d.bits[node>>6] |= 1 << (node & 63)
		}
	}
	return d
}

func (ds *domains) of(op *model.Operator) *Domain {
	if op.Pin == "" && op.Nodes == nil && len(op.Require) == 0 {
		return ds.all
	}
	ds.writeKey(op)
	if d, ok := ds.known[string(ds.key)]; ok {
		return d
	}
	d := ds.all
	if nodes := ds.allowed(op); len(nodes) < len(ds.all.Nodes) {
		d = ds.add(nodes)
	}
	ds.known[string(ds.key)] = d
	return d
}

// writeKey spells out an operator's restrictions so that no two differ silently.
func (ds *domains) writeKey(op *model.Operator) {
	list := func(name string, items []string) {
		ds.key = append(strconv.AppendQuote(ds.key, name), '[')
		for _, item := range items {
			ds.key = strconv.AppendQuote(ds.key, item)
		}
		ds.key = append(ds.key, ']')
	}
	ds.key = strconv.AppendBool(ds.key[:0], op.Nodes == nil)
	list(op.Pin, op.Nodes)
	if len(op.Require) > 0 {
		for _, label := range slices.Sorted(maps.Keys(op.Require)) {
			list(label, op.Require[label])
		}
	}
}

func (ds *domains) allowed(op *model.Operator) []int32 {
	candidates := ds.all.Nodes
	if op.Nodes != nil {
		candidates = nil
		for _, name := range op.Nodes {
			if op.Pin == "" || op.Pin == name {
				candidates = append(candidates, ds.in.nodeIndex[name])
			}
		}
		slices.Sort(candidates)
		candidates = slices.Compact(candidates)
	} else if op.Pin != "" {
		candidates = []int32{ds.in.nodeIndex[op.Pin]}
	}
	var nodes []int32
	for _, node := range candidates {
		if meets(&ds.in.Problem.Nodes[node], op.Require) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func meets(node *model.Node, require map[string]model.Values) bool {
	for label, accepted := range require {
		if value, ok := node.Label(label); !ok || !slices.Contains(accepted, value) {
			return false
		}
	}
	return true
}
