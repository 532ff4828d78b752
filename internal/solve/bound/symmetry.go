package bound

import (
	"iter"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/symmetry"
)

// Two nodes, or two replicas, are twins if swapping them maps the plans that are left onto plans
// of the same cost. They must be interchangeable in the instance, and have the same options left.
// Replicas that forward streams join form a row, and can only be swapped row by row.
//
// Twins serve in three ways:
//
//   - What is ruled out for one is ruled out for all (orbital branching and fixing: Ostrowski,
//     Linderoth, Rossi and Smriglio, 2011).
//   - The first of some twin replicas stands for all of them in its subproblem, as a merged vertex
//     does. A shuffle is then one edge, where it would be mostly chords.
//   - Twin nodes get equal multipliers, so the ascent need not raise their prices one by one.
//
// Sets of options are compared by 64-bit hashes.

// swappable are the features under which replicas of one operator are interchangeable.
var swappable = instance.Support{Exact: instance.Core | instance.SkewPenalties | instance.SelfStreams | instance.NearestStreams | instance.LocalStreams}

// twins is the state of that detection. Its zero value finds none.
type twins struct {
	// branching says that PrepareBranching has been called.
	branching bool
	// nodeKey is equal for nodes that are interchangeable in the instance, or is nil if none are.
	nodeKey []uint64
	// firstNode gives each node the first of its twins, which may be itself, and nodeTwins
	// counts those of each first node.
	firstNode []int32
	nodeTwins []float64

	// rowOf gives each vertex the first vertex of its row, and replicaKey is a hash of what else
	// must be equal between twins. Both are nil if no replicas are interchangeable.
	rowOf      []int32
	replicaKey []uint64

	hashes []uint64
	first  map[uint64]int32
}

// mix is the finaliser of SplitMix64, which spreads any change over all bits.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// PrepareBranching makes Propagate do more from now on, in a fine relaxation: it finds twins, fits
// the forests to the vertices that are still free, and checks the total room. Propagate must follow.
func (r *Relaxation) PrepareBranching() {
	r.branching = true
	r.findTwinNodes()
	messages := len(r.messages)
	for i := range r.queries {
		q := &r.queries[i]
		q.dynamic = q.edges.Len() > 0 && (q.Replicas.Len() > q.Operators.Len() || q.edges.Len() >= q.vertices.Len()) &&
			q.vertices.Len()*len(r.nodeOf) <= maxStoredOptions
		if q.dynamic {
			q.subtrees, messages = nil, max(messages, q.vertices.Len()*len(r.nodeOf))
		}
		q.changed = true
	}
	r.messages = make([]float64, messages)
	in := r.in
	if !in.Replicated() || !swappable.Models(in) {
		return
	}
	aligned := aligned(in)
	for id, op := range in.OperatorOf {
		key := mix(^uint64(op)) // unlike the hash of any location
		switch {
		case in.ShareOf[id] != none:
			key = mix(key + uint64(id)<<32)
		case in.Operators[op].MoveCost > 0 || r.limitsMoves():
			key = mix(key + uint64(in.Home[id]))
		}
		r.replicaKey = append(r.replicaKey, key)
		r.rowOf = append(r.rowOf, r.verticesOf[aligned.Find(op)].First+int32(id)-r.verticesOf[op].First)
	}
}

// findTwinNodes makes an unpooled relaxation look for twin nodes from now on.
func (r *Relaxation) findTwinNodes() {
	r.first, r.hashes = map[uint64]int32{}, make([]uint64, max(len(r.nodeOf), len(r.vertices)))
	classes := symmetry.Nodes(r.in)
	if classes.Count == len(r.in.Nodes) {
		return
	}
	for _, class := range classes.Of {
		r.nodeKey = append(r.nodeKey, mix(^uint64(class)))
	}
	for replica, home := range r.in.Home {
		if home != none && (r.in.Operator(int32(replica)).MoveCost > 0 || r.limitsMoves()) {
			r.nodeKey[home] = mix(uint64(home+1) << 32)
		}
	}
	r.firstNode, r.nodeTwins = make([]int32, r.nowhere), make([]float64, r.nowhere)
}

// firstWith returns the first item that has had a hash since the map was cleared.
func (t *twins) firstWith(hash uint64, item int32) int32 {
	if first, seen := t.first[hash]; seen {
		return first
	}
	t.first[hash] = item
	return item
}

// groupNodes sets firstNode and nodeTwins from the options that are left.
func (r *Relaxation) groupNodes() {
	copy(r.hashes, r.nodeKey)
	for id := range r.vertices {
		if v, key := &r.vertices[id], mix(uint64(id)); r.queries[v.query].mayRun {
			for _, o := range v.options {
				r.hashes[o.location] += key
			}
			r.work += 2 + len(v.options)
		}
	}
	clear(r.first)
	clear(r.nodeTwins)
	for node := range r.nowhere {
		if r.paid[node] {
			r.hashes[node]++
		}
		r.firstNode[node] = r.firstWith(r.hashes[node], node)
		r.nodeTwins[r.firstNode[node]]++
	}
	r.work += 20 * len(r.firstNode)
}

// groupReplicas sets the twin and the twinCount of a query's vertices.
func (r *Relaxation) groupReplicas(q *query) {
	clear(r.hashes[q.vertices.First:q.vertices.End])
	for id := range q.vertices.All() {
		v, hash := &r.vertices[id], r.replicaKey[id]
		for _, o := range v.options {
			hash += mix(uint64(o.location))
		}
		r.hashes[r.rowOf[id]] += mix(hash)
		v.twinCount = 0
		r.work += 30 + 2*len(v.options)
	}
	clear(r.first)
	for id := range q.vertices.All() {
		row := r.rowOf[id]
		twin := id + r.firstWith(r.hashes[row], row) - row
		r.vertices[id].twin = twin
		r.vertices[twin].twinCount++
	}
}

// regroup follows propagation. It finds the twins, and gives each dynamic query a new forest.
func (r *Relaxation) regroup() {
	if r.nodeKey != nil {
		r.groupNodes()
	}
	for i := range r.queries {
		q := &r.queries[i]
		if !q.mayRun || !q.changed {
			continue
		}
		q.changed = false
		if r.rowOf != nil && q.Replicas.Len() > q.Operators.Len() {
			r.groupReplicas(q)
		}
		if q.dynamic {
			r.reweigh(q)
			r.addForest(q)
		}
	}
}

// reweigh gives each first twin the weight of all of them, and its edges their traffic. Traffic
// between two rows that are twins of each other is left out.
func (r *Relaxation) reweigh(q *query) {
	for id := range q.vertices.All() {
		r.vertices[id].weight = r.vertices[id].twinCount
	}
	for i := range q.edges.All() {
		e := &r.edges[i]
		e.rate = e.pairRate * r.vertices[e.from].weight
		if r.rowOf != nil && r.rowOf[e.from] != r.rowOf[e.to] {
			e.rate *= r.vertices[e.to].weight
		}
	}
}

// firstTwin returns the first of a location's twins.
func (r *Relaxation) firstTwin(location int32) int32 {
	if r.nodeKey == nil || location == r.nowhere {
		return location
	}
	return r.firstNode[location]
}

// twinsOf yields a vertex that is a first twin, and then its twins.
func (r *Relaxation) twinsOf(first int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for id, left := first, r.vertices[first].twinCount; left > 0; id++ {
			if r.vertices[id].twin != first {
				continue
			}
			if !yield(id) {
				return
			}
			left--
		}
	}
}

// Orbit returns the images of a candidate's choice under all swaps of twins. If no plan of
// interest takes the choice, none takes any of these.
func (r *Relaxation) Orbit(c Choice) (orbit []Choice) {
	if c.Node == none {
		return []Choice{c}
	}
	for node := range r.nowhere {
		switch {
		case r.firstTwin(node) != r.firstTwin(c.Node):
		case c.Replica == none:
			orbit = append(orbit, Choice{Replica: none, Node: node})
		default:
			for id := range r.twinsOf(c.Replica) {
				orbit = append(orbit, Choice{Replica: id, Node: node})
			}
		}
	}
	return orbit
}

// averageTwins replaces each node's part of a vector that is indexed by cell with the mean over
// its twins.
func (r *Relaxation) averageTwins(cells []float64) {
	for node, first := range r.firstNode {
		if first != int32(node) {
			addTo(r.row(cells, first), r.row(cells, int32(node)))
		}
	}
	for node, first := range slices.Backward(r.firstNode) {
		for k, sum := range r.row(cells, first) {
			r.row(cells, int32(node))[k] = sum / r.nodeTwins[first]
		}
	}
	r.work += 4 * len(r.firstNode) * r.resources
}
