package symmetry

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Match returns an assignment that is a under a swap of interchangeable sites, nodes and
// replicas, with as few moves from in.Home as it can find. It has neither more moves nor
// dearer ones than a, and is a itself if nothing is gained. The time is near linear.
func Match(in *instance.Instance, a instance.Assignment) instance.Assignment {
	best := a
	fewest, cheapest := moves(in, a)
	if fewest == 0 {
		return a
	}
	p := byRole(in)
	p.splitBySize(in)
	sites := newSites(in, p.of)
	p.splitByClique(in)
	m := matcher{in: in, nodeClass: p.of, rows: newRows(in), weight: stayWeights(in)}
	m.tied = slices.Max(m.rows.width) > 1
	try := func(b instance.Assignment) {
		b = m.alternate(b)
		if count, cost := moves(in, b); count <= fewest && cost <= cheapest && (count < fewest || cost < cheapest) {
			best, fewest, cheapest = b, count, cost
		}
	}
	// Each step judges by counts, which may promise more than the next can keep.
	try(m.swapNodes(a, in.OperatorOf))
	if b := m.swapSites(a, sites); fewest > 0 && !slices.Equal(a, b) {
		try(m.swapNodes(b, in.OperatorOf))
	}
	if fewest > 0 && m.tied {
		try(a)
	}
	return best
}

// moves returns the number of moves in an assignment, and what they cost.
func moves(in *instance.Instance, a instance.Assignment) (count int, cost float64) {
	for replica, node := range a {
		if in.IsMove(int32(replica), node) {
			count++
			cost += in.Operator(int32(replica)).MoveCost
		}
	}
	return count, cost
}

// stayWeights says, by operator, what it is worth that a replica stays. Move costs come first,
// and the number of moves breaks their ties.
func stayWeights(in *instance.Instance) []int64 {
	const resolution = 1 << 30
	dearest := math.SmallestNonzeroFloat64
	for i := range in.Operators {
		dearest = max(dearest, in.Operators[i].MoveCost)
	}
	weights := make([]int64, len(in.Operators))
	for i := range weights {
		weights[i] = 1 + int64(in.Operators[i].MoveCost/dearest*resolution)
	}
	return weights
}

type matcher struct {
	in        *instance.Instance
	nodeClass []int32
	rows      rows
	weight    []int64
	tied      bool // some row has several replicas
}

// alternate swaps rows. Where a row spans several nodes, the best swap of either rows or nodes
// depends on the other, so it takes them in turn.
func (m *matcher) alternate(a instance.Assignment) instance.Assignment {
	const turns = 4
	a = m.swapRows(a)
	for turn := 0; m.tied && turn < turns; turn++ {
		b := m.swapRows(m.swapNodes(a, m.rows.loneClasses()))
		before, _ := moves(m.in, a)
		if after, _ := moves(m.in, b); after >= before {
			break
		}
		a = b
	}
	return a
}

// swapSites renames whole sites.
func (m *matcher) swapSites(a instance.Assignment, s sites) instance.Assignment {
	siteOf := m.in.Network.SiteOf
	to := m.matchPlaces(a, m.in.OperatorOf, s.class, func(node int32) int32 { return siteOf[node] })
	renamed := make([]int32, len(siteOf))
	for site, nodes := range s.nodes {
		for i, node := range nodes {
			renamed[node] = s.nodes[to[site]][i]
		}
	}
	return rename(a, renamed)
}

// swapNodes renames nodes within their classes.
func (m *matcher) swapNodes(a instance.Assignment, kind []int32) instance.Assignment {
	return rename(a, m.matchPlaces(a, kind, m.nodeClass, func(node int32) int32 { return node }))
}

func rename(a instance.Assignment, to []int32) instance.Assignment {
	b := slices.Clone(a)
	for replica, node := range b {
		if node != instance.None {
			b[replica] = to[node]
		}
	}
	return b
}

// matchPlaces matches the sites or nodes of an assignment to those of the old plan, by how many
// replicas of each kind they hold, given the kind of each. A place that no replica enters or leaves
// stays as it is.
func (m *matcher) matchPlaces(a instance.Assignment, kind, class []int32, place func(node int32) int32) []int32 {
	home, changed := m.in.Home, make([]bool, len(class))
	for replica, node := range a {
		if node == instance.None || home[replica] != instance.None && place(home[replica]) == place(node) {
			continue
		}
		changed[place(node)] = true
		if home[replica] != instance.None {
			changed[place(home[replica])] = true
		}
	}
	var now, before []holding
	for replica, node := range a {
		if node == instance.None {
			continue
		}
		op := m.in.OperatorOf[replica]
		if at := place(node); changed[at] {
			now = append(now, holding{key: pair(kind[replica], class[at]), item: at, weight: m.weight[op]})
		}
		if old := home[replica]; old != instance.None && changed[place(old)] {
			before = append(before, holding{key: pair(kind[replica], class[place(old)]), item: place(old), weight: m.weight[op]})
		}
	}
	return matchHoldings(class, now, before)
}

// swapRows renumbers replicas. A row that is wholly at home stays as it is.
func (m *matcher) swapRows(a instance.Assignment) instance.Assignment {
	in, rows := m.in, m.rows
	// Ties go to the replica on a node without a twin, because twins can still be swapped.
	const tieBits = 10
	changed, single := make([]bool, len(a)), m.withoutTwin(a)
	for replica, node := range a {
		if node != in.Home[replica] && in.Operator(int32(replica)).Replicas.Len() > 1 {
			changed[rows.of[replica]] = true
		}
	}
	var now, before []holding
	for replica, node := range a {
		row, op := rows.of[replica], in.OperatorOf[replica]
		if node == instance.None || !changed[row] {
			continue
		}
		// The operator's first replica in the class stands for both the operator and the class.
		first := int32(replica) - (row - rows.class[row])
		now = append(now, holding{key: pair(first, node), item: row, weight: m.weight[op]<<tieBits + single[node]})
		if old := in.Home[replica]; old != instance.None {
			before = append(before, holding{key: pair(first, old), item: row, weight: m.weight[op]<<tieBits + single[old]})
		}
	}
	if len(before) == 0 {
		return a
	}
	to, b := matchHoldings(rows.class, now, before), slices.Clone(a)
	for replica, node := range a {
		row := rows.of[replica]
		b[int32(replica)+to[row]-row] = node
	}
	return b
}

// withoutTwin gives 1 to each node that no other of its class equals in what it hosts, and 0 to the rest.
func (m *matcher) withoutTwin(a instance.Assignment) []int64 {
	hashes, nodes := make([]uint64, len(m.nodeClass)), map[uint64]int{}
	for replica, node := range a {
		if node != instance.None {
			hashes[node] = mix(hashes[node], pair(m.in.OperatorOf[replica]+1, m.nodeClass[node]))
		}
	}
	for _, hash := range hashes {
		nodes[hash]++
	}
	single := make([]int64, len(hashes))
	for node, hash := range hashes {
		if nodes[hash] == 1 {
			single[node] = 1
		}
	}
	return single
}

// mix adds a word to a hash.
func mix(hash, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash = (hash ^ word) * odd
	return hash ^ hash>>29
}

func pair(a, b int32) uint64 { return uint64(a)<<32 | uint64(b) }
