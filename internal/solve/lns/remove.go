package lns

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// wholeQuery is the most replicas of a query that a step usually removes whole. Insertion takes time in
// proportion, and a part of a larger query gains as much.
const wholeQuery = 48

func (w *worker) pick(items []int32) int32 {
	if len(items) == 0 {
		return none
	}
	return items[w.random.IntN(len(items))]
}

// drawSize draws from low to high, evenly on a logarithmic scale.
func (w *worker) drawSize(low, high int) int {
	return int(float64(low) * math.Pow(float64(high+1)/float64(low), w.random.Float64()))
}

// free marks a replica to be taken out. One that is not running brings its operator
// along, or its query if that is not running either.
func (w *worker) free(replica int32) {
	if w.marked[replica] {
		return
	}
	if w.s.Node[replica] != none {
		w.mark(replica)
		return
	}
	op := w.in.Operator(replica)
	replicas := op.Replicas
	if !w.s.Runs(op.Query) {
		replicas = w.in.Queries[op.Query].Replicas
	}
	for r := range replicas.All() {
		w.mark(r)
	}
}

func (w *worker) mark(replica int32) {
	if !w.marked[replica] {
		w.marked[replica], w.freed = true, append(w.freed, replica)
	}
}

// freeQuery frees the query of a replica, or the operators around it if the query
// is large.
func (w *worker) freeQuery(replica int32) {
	replicas := w.in.Queries[w.in.Operator(replica).Query].Replicas
	whole := w.random.IntN(replicas.Len()) < wholeQuery
	if whole && replicas.Len() > wholeQuery && w.in.Operator(replica).Replicas.Len() == 1 {
		// Planning a large query anew seldom gains, and keeps the other workers waiting.
		whole = (replicas.Len() <= 3*wholeQuery || w.s.Faults() > 0) && w.chance(0.02)
	}
	if !whole {
		w.freeRegion(replica, w.drawSize(8, 48), w.chance(0.5))
		return
	}
	for r := range replicas.All() {
		w.mark(r)
	}
}

// freeRegion frees about size replicas joined by streams, in whole operators if asked.
// It prefers to follow streams within a node, so that pieces come out whole.
func (w *worker) freeRegion(seed int32, size int, operators bool) {
	in, limit := w.in, len(w.freed)+size
	w.frontier = append(w.frontier[:0], seed)
	for local := 0; len(w.frontier) > 0 && len(w.freed) < limit; {
		i := len(w.frontier) - 1
		if local > 0 {
			local--
		} else {
			i = w.random.IntN(len(w.frontier))
		}
		replica := w.frontier[i]
		w.frontier[i] = w.frontier[len(w.frontier)-1]
		w.frontier = w.frontier[:len(w.frontier)-1]
		if w.marked[replica] {
			continue
		}
		id := in.OperatorOf[replica]
		w.free(replica)
		if operators && w.random.IntN(in.Operators[id].Replicas.Len()) < wholeQuery {
			for r := range in.Operators[id].Replicas.All() {
				w.mark(r)
			}
		}
		local = w.extendFrontier(replica, local)
	}
}

// extendFrontier adds a peer for each of a replica's streams, up to a few. The
// frontier ends with those on the node they were reached from; it returns their number.
func (w *worker) extendFrontier(replica int32, local int) int {
	const most = 16
	streams := w.neighbours.StreamsOf(w.in.OperatorOf[replica])
	for i := range min(len(streams), most) {
		w.s.Work += 8
		if len(streams) > most {
			i = w.random.IntN(len(streams))
		}
		peer := w.anyOf(w.neighbours.Peers(&w.neighbours.Streams[streams[i]], replica))
		if w.marked[peer] {
			continue
		}
		w.frontier = append(w.frontier, peer)
		if last := len(w.frontier) - 1; w.s.Node[peer] == w.s.Node[replica] {
			local++
		} else {
			w.frontier[last], w.frontier[last-local] = w.frontier[last-local], peer
		}
	}
	return local
}

// competitor returns a replica that competes with the freed ones for room: one on a node that they use or
// could use, or any.
func (w *worker) competitor() int32 {
	if len(w.freed) > 0 && w.chance(0.8) {
		if node := w.nodeNear(w.pick(w.freed)); node != none {
			if replica := w.pick(w.s.Hosted(node)); replica != none {
				return replica
			}
		}
	}
	return w.anyMovable()
}

// nodeNear returns the node of a replica, one that it is tied to, or none.
func (w *worker) nodeNear(replica int32) int32 {
	if node := w.s.Node[replica]; node != none && w.chance(0.8) {
		return node
	}
	if group := w.in.ShareOf[replica]; group != none {
		return w.s.Node[w.pick(w.in.Shares[group])]
	}
	if home := w.in.Home[replica]; home != none {
		return home
	}
	if nodes := w.in.Operator(replica).Domain.Nodes; len(nodes) < len(w.in.Nodes) {
		return w.pick(nodes)
	}
	return w.s.Node[replica]
}

// freeRejected frees a rejected query, if it finds one, that could use the room.
func (w *worker) freeRejected() {
	for range 4 {
		queries := w.index.optional
		if node := w.s.Node[w.pick(w.freed)]; node != none && w.chance(0.8) {
			queries = w.index.pinnedAt[w.in.Network.SiteOf[node]]
		}
		if q := w.pick(queries); q != none && !w.s.Runs(q) {
			w.free(w.in.Queries[q].Replicas.First)
			return
		}
	}
}

// removeFreed stops the freed replicas.
func (w *worker) removeFreed() {
	for _, replica := range w.freed {
		if node := w.s.Node[replica]; node != none {
			w.seeds = append(w.seeds, node)
			w.s.Set(replica, none)
		}
	}
}

// byQuery appends the runs of ascending replicas that belong to one query.
func byQuery(groups [][]int32, in *instance.Instance, replicas []int32) [][]int32 {
	for len(replicas) > 0 {
		n, _ := slices.BinarySearch(replicas, in.Queries[in.Operator(replicas[0]).Query].Replicas.End)
		groups, replicas = append(groups, replicas[:n]), replicas[n:]
	}
	return groups
}

// reinsert removes the freed replicas and inserts them again, query by query in random order, mostly those
// that must run first.
func (w *worker) reinsert() {
	w.removeFreed()
	slices.Sort(w.freed)
	w.groups = byQuery(w.groups[:0], w.in, w.freed)
	w.random.Shuffle(len(w.groups), func(i, j int) { w.groups[i], w.groups[j] = w.groups[j], w.groups[i] })
	if len(w.index.optional) > 0 && w.chance(0.7) {
		required := 0
		for i, group := range w.groups {
			if !w.in.Queries[w.in.Operator(group[0]).Query].Optional {
				w.groups[i], w.groups[required] = w.groups[required], group
				required++
			}
		}
	}
	w.planner.Seeds = w.seeds
	for i, group := range w.groups {
		// Nothing that comes later is left to use the room that prices would keep.
		if i > 0 && i == len(w.groups)-1 && !w.planner.IgnoreLoad && w.chance(0.5) {
			w.planner.PriceScale = 0
		}
		w.planner.Insert(group)
	}
	for _, replica := range w.freed {
		w.marked[replica] = false
	}
	w.freed = w.freed[:0]
}
