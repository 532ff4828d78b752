package gap

import (
	"math"
	"math/rand/v2"
	"testing"
)

// Nodes that differ only in their rent make every job tie at the dual optimum,
// where a node's price is its saving over the dearest node in use.
func TestPricesWhereAllJobsTie(t *testing.T) {
	r, rents := rand.New(rand.NewPCG(1, 1)), []float64{3, 1, 7, 5, 9}
	var cost, weight []float64
	total := 0.0
	for range 200 {
		w := 1 + 20*r.Float64()
		for _, basePrice := range rents {
			cost, weight = append(cost, basePrice*w), append(weight, w)
		}
		total += w
	}
	room := total / 3.5
	p := newProblem(t.Context(), cost, weight, []float64{room, room, room, room, room})
	for k, basePrice := range rents {
		if want := max(0, 7-basePrice); math.Abs(p.nodePrice[k]-want) > 0.02 {
			t.Errorf("node %d has price %v, want %v", k, p.nodePrice[k], want)
		}
	}
	load := make([]float64, len(rents))
	for j, node := range p.firstFit() {
		load[node] += weight[j*len(rents)]
	}
	for k, l := range load {
		if l > room || rents[k] < 7 && l < 0.9*room {
			t.Errorf("the first fit puts %v on node %d, of capacity %v", l, k, room)
		}
	}
}
