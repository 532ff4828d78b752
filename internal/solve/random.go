package solve

import "math/rand/v2"

// Random returns one of the independent generators that the run's seed gives.
func (r *Run) Random(stream uint64) *rand.Rand {
	const golden = 0x9e3779b97f4a7c15 // spreads neighbouring numbers over all bits
	// Generators are made one after another and used on different threads, so each fills a cache line.
	source := &struct {
		rand.PCG
		_ [48]byte
	}{}
	source.Seed((r.Options.Seed+1)*golden, (stream+1)*golden)
	return rand.New(&source.PCG)
}
