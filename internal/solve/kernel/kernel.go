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

// MinPlus sets dst[i] = min(dst[i], row[i]+add).
func MinPlus[T Float](dst, row []T, add T) {
	_ = row[:len(dst):len(row)]
	switch {
	case !useAVX2:
		minPlusGo(dst, row, add)
	case unsafe.Sizeof(add) == 4:
		minPlus32(first[float32](dst), first[float32](row), len(dst), float32(add))
	default:
		minPlus64(first[float64](dst), first[float64](row), len(dst), float64(add))
	}
}

// MinPlusScaled sets dst[i] = min(dst[i], scale*row[i]+add).
func MinPlusScaled[T Float](dst, row []T, scale, add T) {
	_ = row[:len(dst):len(row)]
	switch {
	case !useAVX2:
		minPlusScaledGo(dst, row, scale, add)
	case unsafe.Sizeof(add) == 4:
		minPlusScaled32(first[float32](dst), first[float32](row), len(dst), float32(scale), float32(add))
	default:
		minPlusScaled64(first[float64](dst), first[float64](row), len(dst), float64(scale), float64(add))
	}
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

func minPlusGo[T Float](dst, row []T, add T) {
	for i, x := range row[:len(dst)] {
		if x += add; x < dst[i] {
			dst[i] = x
		}
	}
}

// The conversions around products, here and below, forbid a fused multiply-add.
func minPlusScaledGo[T Float](dst, row []T, scale, add T) {
	for i, x := range row[:len(dst)] {
		if x = T(scale*x) + add; x < dst[i] { //nolint:unconvert // forbids fusing
			dst[i] = x
		}
	}
}

func addScaledGo[T Float](dst, row []T, scale T) {
	for i, x := range row[:len(dst)] {
		dst[i] += T(scale * x) //nolint:unconvert // forbids fusing
	}
}
