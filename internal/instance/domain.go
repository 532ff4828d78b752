package instance

import (
	"encoding/binary"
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
	in     *Instance
	all    *Domain
	pinned []*Domain          // by node, for operators with a pin alone
	known  map[string]*Domain // by key, for the others
	count  int32

	key    []byte
	labels []string
}

func newDomains(in *Instance) *domains {
	ds := &domains{in: in, pinned: make([]*Domain, len(in.Nodes)), known: map[string]*Domain{}}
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
	switch onlyPin := op.Nodes == nil && len(op.Require) == 0; {
	case onlyPin && op.Pin == "":
		return ds.all
	case onlyPin:
		node := ds.in.nodeIndex.Find(op.Pin)
		if ds.pinned[node] == nil {
			ds.pinned[node] = ds.build(op)
		}
		return ds.pinned[node]
	}
	ds.writeKey(op)
	d, ok := ds.known[string(ds.key)]
	if !ok {
		d = ds.build(op)
		ds.known[string(ds.key)] = d
	}
	return d
}

func (ds *domains) build(op *model.Operator) *Domain {
	if nodes := ds.allowed(op); len(nodes) < len(ds.all.Nodes) {
		return ds.add(nodes)
	}
	return ds.all
}

// writeKey spells out an operator's restrictions so that no two differ silently.
func (ds *domains) writeKey(op *model.Operator) {
	ds.key, ds.labels = strconv.AppendBool(ds.key[:0], op.Nodes == nil), ds.labels[:0]
	ds.writeList(op.Pin, op.Nodes)
	for label := range op.Require {
		ds.labels = append(ds.labels, label)
	}
	slices.Sort(ds.labels)
	for _, label := range ds.labels {
		ds.writeList(label, op.Require[label])
	}
}

func (ds *domains) writeList(name string, items []string) {
	write := func(s string) { ds.key = append(binary.AppendUvarint(ds.key, uint64(len(s))), s...) }
	write(name)
	ds.key = binary.AppendUvarint(ds.key, uint64(len(items)))
	for _, item := range items {
		write(item)
	}
}

func (ds *domains) allowed(op *model.Operator) []int32 {
	candidates := ds.all.Nodes
	if op.Nodes != nil {
		candidates = nil
		for _, name := range op.Nodes {
			if op.Pin == "" || op.Pin == name {
				candidates = append(candidates, ds.in.nodeIndex.Find(name))
			}
		}
		candidates = distinct(candidates)
	} else if op.Pin != "" {
		candidates = []int32{ds.in.nodeIndex.Find(op.Pin)}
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
