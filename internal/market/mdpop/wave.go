package mdpop

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// schedule divides the marginal economies into waves. A wave's tables are held
// until its VALUE phase, so its size is what bounds memory.
type schedule struct {
	economies [][]Party // by wave, ascending; wave 0 has Nobody
	waveOf    []int     // by tenant
	sweeps    [][]int   // by root, the waves that pass over its tree, ascending
	waves     [][]int   // by party, ascending
	parties   [][]Party // by wave
	// tables bounds, by variable, the tables in one of its UTIL messages.
	tables []int
}

const (
	cellBytes = 8
	// waveBytes is the most that a wave is planned to hold, were nothing reused
	// above the tenants' variables.
	waveBytes = 1 << 29
)

func (l *Layout) inWave(p Party, wave int) bool { return l.IsTenant(p) && l.waveOf[p] == wave }

// swept reports whether a variable takes part in a wave.
func (l *Layout) swept(id, wave int) bool {
	_, found := slices.BinarySearch(l.sweeps[l.root[id]], wave)
	return found
}

// planWaves fills waves with tenants that are close in the tree.
func (l *Layout) planWaves() error {
	stats, board := l.Tree.Stats(), &l.Board
	main, above := stats.TotalSize*cellBytes, l.bytesAbove(stats)
	need := main + slices.Max(append(above, 0))
	if !board.Sparse && (need > float64(board.Memory) || stats.Work > board.Work) {
		refusal := &dcop.TooLargeError{Variant: dcop.Plain, MemoryLimit: board.Memory, WorkLimit: board.Work}
		if need > float64(board.Memory) {
			refusal.Memory = need
		}
		if stats.Work > board.Work {
			refusal.Work = stats.Work
		}
		return refusal
	}
	room, held := min((float64(board.Memory)-main)/2, waveBytes), 0.0
	l.economies, l.waveOf = [][]Party{{Nobody}}, make([]int, l.Tenants())
	for _, t := range l.tenantsAlongTree() {
		if held += above[t]; held > room || len(l.economies) == 1 {
			l.economies, held = append(l.economies, nil), above[t]
		}
		l.waveOf[t] = len(l.economies) - 1
	}
	for t, wave := range l.waveOf {
		l.economies[wave] = append(l.economies[wave], Party(t))
	}
	l.listWaves()
	return nil
}

// bytesAbove returns, by tenant, the memory of the messages that its absence can
// change: those between its variables and their roots. It also sets tables.
func (l *Layout) bytesAbove(stats dcop.Stats) []float64 {
	bytes, seenBy := make([]float64, l.Tenants()), make([]int, len(l.owner))
	l.tables = slices.Repeat([]int{1}, len(l.owner))
	if l.Board.NoReuse {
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

// listWaves finds who takes part in which wave. A wave passes over the trees in
// which its tenants have variables.
func (l *Layout) listWaves() {
	l.sweeps, l.waves, l.parties = make([][]int, len(l.owner)), make([][]int, l.Parties()), make([][]Party, len(l.economies))
	for wave, economies := range l.economies {
		reached := l.root
		if wave > 0 && !l.Board.NoReuse {
			reached = nil
			for _, t := range economies {
				reached = append(reached, l.owned[t]...)
			}
		}
		for _, id := range reached {
			if sweeps := &l.sweeps[l.root[id]]; len(*sweeps) == 0 || (*sweeps)[len(*sweeps)-1] != wave {
				*sweeps = append(*sweeps, wave)
			}
		}
	}
	for p := range l.waves {
		var waves, roots []int
		for _, id := range l.owned[p] {
			roots = append(roots, l.root[id])
		}
		slices.Sort(roots)
		for _, root := range slices.Compact(roots) {
			waves = append(waves, l.sweeps[root]...)
		}
		for _, t := range l.clients[p] {
			waves = append(waves, l.waveOf[t])
		}
		slices.Sort(waves)
		l.waves[p] = slices.Compact(waves)
		for _, wave := range l.waves[p] {
			l.parties[wave] = append(l.parties[wave], Party(p))
		}
	}
}
