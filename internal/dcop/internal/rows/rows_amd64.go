//go:build !purego

package rows

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2

// vectorCells returns how many cells of dst the assembly takes.
func vectorCells(dst []Cost) int {
	if !useAVX2 || len(dst) < 8 {
		return 0
	}
	return len(dst) &^ 3
}

// first points at a row, which must have n cells.
func first(row []Cost, n int) *int64 {
	_ = row[n-1]
	return (*int64)(&row[0])
}

// Add sets dst[i] = a[i] + b[i]. dst may be a.
func Add(dst, a, b []Cost) {
	n := vectorCells(dst)
	if n > 0 {
		addAVX2(first(dst, n), first(a, n), n, first(b, n))
	}
	addPortable(dst[n:], a[n:], b[n:])
}

// AddConstant sets dst[i] = a[i] + c. dst may be a.
func AddConstant(dst, a []Cost, c Cost) {
	n := vectorCells(dst)
	if n > 0 {
		addConstantAVX2(first(dst, n), first(a, n), n, int64(c))
	}
	addConstantPortable(dst[n:], a[n:], c)
}

// AddGathered sets dst[i] = a[i] + b[index[i]]. dst may be a. The caller
// vouches that the indices lie within b.
func AddGathered(dst, a, b []Cost, index []int) {
	n := vectorCells(dst)
	if n > 0 {
		addGatheredAVX2(first(dst, n), first(a, n), n, first(b, index[n-1]+1), &index[0])
	}
	addGatheredPortable(dst[n:], a[n:], b, index[n:])
}

// MinSum sets dst[i] = min(dst[i], a[i] + b[i]).
func MinSum(dst, a, b []Cost) {
	n := vectorCells(dst)
	if n > 0 {
		minSumAVX2(first(dst, n), first(a, n), n, first(b, n))
	}
	minSumPortable(dst[n:], a[n:], b[n:])
}
