package mdpop

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// schedule divides the marginal economies into batches. A batch's tables are held
// until its VALUE phase, so its size is what bounds memory.
type schedule struct {
	economies   [][]Party // by batch, ascending; batch 0 has Nobody
	batchOf     []int     // by tenant
	treeBatches [][]int   // by root, the batches that pass over its tree, ascending
	batches     [][]int   // by party, ascending
	parties     [][]Party // by batch
	// tables bounds, by variable, the tables in one of its UTIL messages.
	tables []int
}

const (
	cellBytes = 8
	// batchBytes is the most that a batch is planned to hold, were nothing reused
	// above the tenants' variables.
	batchBytes = 1 << 29
)

func (l *Layout) inBatch(p Party, batch int) bool { return l.IsTenant(p) && l.batchOf[p] == batch }

// takesPart reports whether a variable takes part in a batch.
func (l *Layout) takesPart(id, batch int) bool {
	_, found := slices.BinarySearch(l.treeBatches[l.root[id]], batch)
	return found
}

// planBatches fills batches with tenants that are close in the tree.
func (l *Layout) planBatches() error {
	stats, announcement := l.Tree.Stats(), &l.Announcement
	main, above := stats.TotalSize*cellBytes, l.bytesAbove(stats)
	need := main + slices.Max(append(above, 0))
	if !announcement.Sparse && (need > float64(announcement.Memory) || stats.Work > announcement.Work) {
		refusal := &dcop.TooLargeError{Variant: dcop.Plain, MemoryLimit: announcement.Memory, WorkLimit: announcement.Work}
		if need > float64(announcement.Memory) {
			refusal.Memory = need
		}
		if stats.Work > announcement.Work {
			refusal.Work = stats.Work
		}
		return refusal
	}
	room, held := min((float64(announcement.Memory)-main)/2, batchBytes), 0.0
	l.economies, l.batchOf = [][]Party{{Nobody}}, make([]int, l.Tenants())
	for _, t := range l.tenantsAlongTree() {
		held += above[t]
		if held > room || len(l.economies) == 1 {
			l.economies = append(l.economies, nil)
			held = above[t]
		}
		l.batchOf[t] = len(l.economies) - 1
	}
	for t, batch := range l.batchOf {
		l.economies[batch] = append(l.economies[batch], Party(t))
	}
	l.listBatches()
	return nil
}

// bytesAbove returns, by tenant, the memory of the messages that its absence can
// change: those between its variables and their roots. It also sets tables.
func (l *Layout) bytesAbove(stats dcop.Stats) []float64 {
	bytes, seenBy := make([]float64, l.Tenants()), make([]int, len(l.owner))
	l.tables = slices.Repeat([]int{1}, len(l.owner))
	if l.Announcement.NoReuse {
		l.tables = slices.Repeat([]int{l.Tenants()}, len(l.owner))
		return slices.Repeat([]float64{stats.TotalSize*cellBytes + 1024*float64(stats.Variables)}, l.Tenants())
	}
	for t := range bytes {
		for _, id := range l.owned[t] {
			for ; id >= 0 && seenBy[id] != t+1; id = l.Tree.Nodes[id].Parent {
				seenBy[id] = t + 1
				l.tables[id]++
				bytes[t] += l.Tree.Nodes[id].Separator.Cells() * cellBytes
			}
		}
	}
	return bytes
}

// tenantsAlongTree sorts the tenants by the preorder of their first variables.
func (l *Layout) tenantsAlongTree() []Party {
	tenants := make([]Party, l.Tenants())
	for t := range tenants {
		tenants[t] = Party(t)
	}
	place := func(t Party) int { return l.subtree[l.owned[t][0]].first }
	slices.SortFunc(tenants, func(a, b Party) int { return cmp.Compare(place(a), place(b)) })
	return tenants
}

// listBatches finds who takes part in which batch. A batch passes over the trees in
// which its tenants have variables.
func (l *Layout) listBatches() {
	l.treeBatches, l.batches, l.parties = make([][]int, len(l.owner)), make([][]int, l.Parties()), make([][]Party, len(l.economies))
	for batch, economies := range l.economies {
		reached := l.root
		if batch > 0 && !l.Announcement.NoReuse {
			reached = nil
			for _, t := range economies {
				reached = append(reached, l.owned[t]...)
			}
		}
		for _, id := range reached {
			if treeBatches := &l.treeBatches[l.root[id]]; len(*treeBatches) == 0 || (*treeBatches)[len(*treeBatches)-1] != batch {
				*treeBatches = append(*treeBatches, batch)
			}
		}
	}
	for p := range l.batches {
		var batches, roots []int
		for _, id := range l.owned[p] {
			roots = append(roots, l.root[id])
		}
		slices.Sort(roots)
		for _, root := range slices.Compact(roots) {
			batches = append(batches, l.treeBatches[root]...)
		}
		for _, t := range l.clients[p] {
			batches = append(batches, l.batchOf[t])
		}
		slices.Sort(batches)
		l.batches[p] = slices.Compact(batches)
		for _, batch := range l.batches[p] {
			l.parties[batch] = append(l.parties[batch], Party(p))
		}
	}
}
