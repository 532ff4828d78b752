// Package kernel holds the solvers' vector loops. Each runs as AVX2 where the
// processor has it, and otherwise (or with the purego build tag) as a portable
// twin that gives the same values.
//
// A row must be at least as long as dst, and must either be dst itself or not
// overlap it. A candidate that is NaN, such as 0 x Inf, never wins a minimum.
package kernel

import "unsafe"

//go:generate go run -C ../../asmgen ./kernel -pkg kernel -out ../solve/kernel/avx2_amd64.s -stubs ../solve/kernel/avx2_amd64.go

// Float is an element of a row.
type Float interface{ float32 | float64 }

// MinPlusScaled sets dst[i] = min(dst[i], scale*row[i]+add).
func MinPlusScaled(dst, row []float64, scale, add float64) {
	_ = row[:len(dst):len(row)]
	if useAVX2 {
		minPlusScaled64(first[float64](dst), first[float64](row), len(dst), scale, add)
		return
	}
	minPlusScaledGo(dst, row, scale, add)
}

// AddScaled sets dst[i] += scale*row[i].
func AddScaled[T Float](dst, row []T, scale T) {
	_ = row[:len(dst):len(row)]
	switch {
	case !useAVX2:
		addScaledGo(dst, row, scale)
	case unsafe.Sizeof(scale) == 4:
		addScaled32(first[float32](dst), first[float32](row), len(dst), float32(scale))
	default:
		addScaled64(first[float64](dst), first[float64](row), len(dst), float64(scale))
	}
}

// first points at the start of s, whose elements the caller knows to be of type E.
func first[E, T Float](s []T) *E { return (*E)(unsafe.Pointer(unsafe.SliceData(s))) }

// The conversions around products, here and below, forbid a fused multiply-add.
func minPlusScaledGo(dst, row []float64, scale, add float64) {
	for i, x := range row[:len(dst)] {
		if x = float64(scale*x) + add; x < dst[i] {
			dst[i] = x
		}
	}
}

func addScaledGo[T Float](dst, row []T, scale T) {
	for i, x := range row[:len(dst)] {
		dst[i] += T(scale * x) //nolint:unconvert // forbids fusing
	}
}
