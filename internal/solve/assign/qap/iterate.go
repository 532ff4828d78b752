package qap

import "github.com/berth-placement/berth/internal/solve/assign/memetic"

// iterate is iterated local search: kick, descend, and go back unless that paid.
// Where a few flows dominate, it crosses barriers that the other methods cannot.
func (b *breeder) iterate(t *memetic.Task) {
	for t.Left() > 0 {
		offset := b.offset
		copy(b.savedAt, b.at)
		copy(b.savedTable, b.table)
		b.kick(t, 2+t.Rand.IntN(1+b.n/2))
		b.annealer.descend(t)
		if b.offset > offset {
			b.at, b.savedAt = b.savedAt, b.at
			b.table, b.savedTable = b.savedTable, b.table
			b.offset = offset
			b.readOwn()
		}
		t.Spend(len(b.table) / 8)
	}
}
