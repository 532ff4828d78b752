// Package rows holds the vector kernels of the DPOP join: saturating sums and
// minima over rows of costs. Each has a portable twin that gives the same bits.
package rows

//go:generate go run -C ../../../asmgen ./rows -pkg rows -out ../dcop/internal/rows/avx2_amd64.s -stubs ../dcop/internal/rows/avx2_amd64.go

// Cost is an amount in integer units: Forbidden, or of a magnitude below Limit.
type Cost int64

const (
	// Limit bounds finite costs. A sum that reaches it becomes Forbidden.
	Limit Cost = 1 << 61
	// Forbidden absorbs every sum. Twice it does not overflow, and it stays at
	// or above Limit when any finite cost is added.
	Forbidden Cost = 1<<62 - 1
)

// Plus returns the saturating sum.
func (c Cost) Plus(d Cost) Cost {
	sum := c + d
	if sum >= Limit {
		sum = Forbidden
	}
	return sum
}

func addPortable(dst, a, b []Cost) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i].Plus(b[i])
	}
}

func addConstantPortable(dst, a []Cost, c Cost) {
	a = a[:len(dst)]
	for i := range dst {
		dst[i] = a[i].Plus(c)
	}
}

func addGatheredPortable(dst, a, b []Cost, index []int) {
	a, index = a[:len(dst)], index[:len(dst)]
	for i := range dst {
		dst[i] = a[i].Plus(b[index[i]])
	}
}

func minSumPortable(dst, a, b []Cost) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = min(dst[i], a[i].Plus(b[i]))
	}
}
