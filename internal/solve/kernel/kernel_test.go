package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func finite[T Float](r *rand.Rand, n int) []T {
	s := make([]T, n)
	for i := range s {
		if r.IntN(5) > 0 {
			s[i] = T(r.NormFloat64())
		}
	}
	return s
}

func withInfinities[T Float](r *rand.Rand, n int) []T {
	s := finite[T](r, n)
	for range n / 6 {
		s[r.IntN(n)] = T(math.Inf(1))
	}
	return s
}

func agree[T Float](t *testing.T, name string, start []T, fast, portable func([]T)) {
	t.Helper()
	got, want := slices.Clone(start), slices.Clone(start)
	fast(got)
	portable(want)
	if slices.Compare(got, want) != 0 {
		t.Fatalf("%s on %v:\n got %v\nwant %v", name, start, got, want)
	}
}

func rowsAgree[T Float](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for n := range 100 {
		// The margins of dst misalign it, and catch writes out of bounds.
		dst, row, c := withInfinities[T](r, n+9), withInfinities[T](r, n), finite[T](r, 2)
		agree(t, "AddScaled", dst,
			func(d []T) { AddScaled(d[1:n+1], row, c[0]) },
			func(d []T) { addScaledGo(d[1:n+1], row, c[0]) })
	}
}

func TestRowKernelsAgreeWithTwins(t *testing.T) {
	t.Run("float32", rowsAgree[float32])
	t.Run("float64", rowsAgree[float64])
	r := rand.New(rand.NewPCG(1, 2))
	for n := range 100 {
		row, c := withInfinities[float64](r, n), finite[float64](r, 2)
		agree(t, "MinPlusScaled", withInfinities[float64](r, n+9),
			func(d []float64) { MinPlusScaled(d[1:n+1], row, c[0], c[1]) },
			func(d []float64) { minPlusScaledGo(d[1:n+1], row, c[0], c[1]) })
	}
}

func TestRowKernelValues(t *testing.T) {
	dst, row := []float64{5, 1, 9}, []float64{1, 2, 3}
	MinPlusScaled(dst, row, 2, -2) // 0 1 4
	AddScaled(dst, row, 10)
	if want := []float64{10, 21, 34}; !slices.Equal(dst, want) {
		t.Fatalf("got %v, want %v", dst, want)
	}
}

func TestTableKernelsAgreeWithTwins(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for n := 0; n <= 72; n += Lanes {
		u, v, cells := finite[float32](r, n), finite[float32](r, n), PairCells(n)
		agree(t, "AddOuter", withInfinities[float32](r, n*n),
			func(d []float32) { AddOuter(d, u[:n*2/3], v) },
			func(d []float32) { addOuterGo(d, u[:n*2/3], v) })
		agree(t, "UpdatePairs", withInfinities[float32](r, cells+n),
			func(d []float32) { UpdatePairs(d[:cells], u, v, d[cells:]) },
			func(d []float32) { updatePairsGo(d[:cells], u, v, d[cells:]) })
	}
}

func TestPairsHaveCellsOfTheirOwn(t *testing.T) {
	const n = 21
	used := make([]bool, PairCells(n))
	for j := range n {
		for i := range j + 1 {
			if used[PairIndex(i, j)] {
				t.Fatalf("pair %d, %d shares a cell", i, j)
			}
			used[PairIndex(i, j)] = true
		}
	}
}

func BenchmarkMinPlusScaled(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 6))
	dst, row := finite[float64](r, 100), finite[float64](r, 100)
	for b.Loop() {
		MinPlusScaled(dst, row, 2, 1)
	}
}
