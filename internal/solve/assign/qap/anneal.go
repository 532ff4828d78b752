package qap

import (
	"math"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

// annealer sweeps over all pairs and takes each swap by Metropolis's rule.
type annealer struct {
	*state
	// noise holds draws from the unit exponential law, read at random offsets.
	noise []float32
	row   []float32 // scratch
}

const noiseOffsets = 1024

func newAnnealer(s *state) annealer {
	a := annealer{state: s, noise: parallel.Scratch[float32](noiseOffsets + s.n), row: parallel.Scratch[float32](s.n)}
	r := rand.New(rand.NewPCG(0, 0))
	for i := range a.noise {
		a.noise[i] = float32(r.ExpFloat64())
	}
	return a
}

// sweep offers every swap once, and returns how many it took.
func (a *annealer) sweep(t *memetic.Task, temperature float32) (swaps int) {
	for i := range a.active {
		noise, before := a.noise[t.Rand.Uint64()%noiseOffsets:], swaps
		for j := i + 1; ; j++ {
			var delta float32
			j, delta = a.accept(i, j, temperature, noise)
			if j == a.n {
				break
			}
			a.swap(i, j, delta)
			swaps++
		}
		if !t.Spend(25+(a.n-i)*5/2+(swaps-before)*a.swapWork()) && t.Stopped() {
			break
		}
	}
	return swaps
}

// accept returns the first j, from first on, that item i should swap with, or n.
func (a *annealer) accept(i, first int, temperature float32, noise []float32) (int, float32) {
	w, node, mine := a.width, int(a.at[i]), a.own[i]
	at := a.at[first:]
	own, joint := a.own[first:][:len(at)], a.joint[i*w+first:][:len(at)]
	noise = noise[first:][:len(at)]
	row, distance := a.table[i*w:][:w], a.terms[0].distance[node*w:][:w]
	table, cell := a.table, first*w+node
	for j, b := range at {
		if d := row[b] - mine + (table[cell] - own[j]) + joint[j]*distance[b]; d < temperature*noise[j] {
			return first + j, d
		}
		cell += w
	}
	return a.n, 0
}

// descend takes improving swaps until none is left. Rounding could make idle
// swaps look good for ever, so the sweeps are limited.
func (a *annealer) descend(t *memetic.Task) {
	for sweeps := 0; sweeps < 30 && a.sweep(t, 0) > 0 && !t.Stopped(); {
		sweeps++
	}
}

// barrier is the mean cost of each item's cheapest uphill swap. At a local
// optimum it gives the scale of useful temperatures.
func (a *annealer) barrier() float64 {
	var sum, count float64
	for i := range a.active {
		a.deltas(a.row, i, 0)
		low := float32(math.MaxFloat32)
		for _, d := range a.row {
			if d > 0 && d < low {
				low = d
			}
		}
		if low < math.MaxFloat32 {
			sum, count = sum+float64(low), count+1
		}
	}
	return sum / max(1, count)
}

// search cools from a local optimum's barrier over the work that is left.
func (a *annealer) search(t *memetic.Task) {
	const hot, cold = 0.6, 0.2 // shares of the barrier: above, the order is lost; below, little moves
	barrier, work := a.barrier(), t.Left()
	for t.Left() > 0 {
		a.sweep(t, float32(barrier*cold*math.Pow(hot/cold, t.Left()/work)))
	}
	a.descend(t)
}
