package rows

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSumsSaturate(t *testing.T) {
	for _, c := range [][3]Cost{
		{3, -5, -2}, {Limit - 2, 1, Limit - 1}, {Limit - 1, 1, Forbidden},
		{Forbidden, Forbidden, Forbidden}, {Forbidden, 1 - Limit, Forbidden},
	} {
		if got := c[0].Plus(c[1]); got != c[2] {
			t.Errorf("%d + %d = %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestKernelsAgreeWithTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edges := []Cost{0, 1, -1, Forbidden, Limit - 1, 1 - Limit, Limit / 2, 1 << 32}
	draw := func(n int) []Cost {
		row := make([]Cost, n)
		for i := range row {
			if row[i] = edges[random.IntN(len(edges))]; random.IntN(2) == 0 {
				row[i] = Cost(random.Int64N(int64(Limit))) - Limit/2
			}
		}
		return row
	}
	for trial := range 700 {
		n := trial % 70
		a, b, c, index := draw(n), draw(n), draw(1)[0], random.Perm(n)
		for name, twins := range map[string][2]func([]Cost){
			"Add":         {func(d []Cost) { Add(d, a, b) }, func(d []Cost) { addPortable(d, a, b) }},
			"AddConstant": {func(d []Cost) { AddConstant(d, d, c) }, func(d []Cost) { addConstantPortable(d, d, c) }},
			"AddGathered": {func(d []Cost) { AddGathered(d, a, b, index) }, func(d []Cost) { addGatheredPortable(d, a, b, index) }},
			"MinSum":      {func(d []Cost) { MinSum(d, a, b) }, func(d []Cost) { minSumPortable(d, a, b) }},
		} {
			got := draw(n + 4) // the cells after the row must stay
			want := slices.Clone(got)
			twins[0](got[:n])
			twins[1](want[:n])
			if !slices.Equal(got, want) {
				t.Fatalf("%s on %d cells: %v, want %v", name, n, got, want)
			}
		}
	}
}
