package refine

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// fits reports whether bin b has room for v.
func (r *Refiner) fits(v, b int32) bool {
	for i, x := range r.LoadOf(v) {
		if at := int(b)*r.Resources + i; r.used[at]+x > r.limit[at] && x > 0 {
			return false
		}
	}
	return true
}

// excessOf is the load of bin b beyond its limits.
func (r *Refiner) excessOf(b int32) float64 {
	sum := 0.0
	for at := int(b) * r.Resources; at < int(b+1)*r.Resources; at++ {
		sum += graph.Overflow(r.used[at], r.limit[at])
	}
	return sum
}

// Excess returns the load of all bins beyond their limits.
func (r *Refiner) Excess() float64 {
	sum := 0.0
	for at, x := range r.used {
		sum += graph.Overflow(x, r.limit[at])
	}
	return sum
}

// excessChange is how the excess of bin b grows if v enters (sign 1) or leaves (sign -1).
func (r *Refiner) excessChange(v, b int32, sign float64) float64 {
	change := 0.0
	for i, x := range r.LoadOf(v) {
		at := int(b)*r.Resources + i
		change += graph.Overflow(r.used[at]+sign*x, r.limit[at]) - graph.Overflow(r.used[at], r.limit[at])
	}
	return change
}

// excessNorm is the Euclidean norm of all excesses. Unlike their sum, it falls when a large excess of one
// resource is traded for small ones of others, which is the first half of a swap.
func (r *Refiner) excessNorm() float64 {
	sum := 0.0
	for at, x := range r.used {
		over := graph.Overflow(x, r.limit[at])
		sum += over * over
	}
	return math.Sqrt(sum)
}

// normChange is how the square of the norm grows if v moves to bin b.
func (r *Refiner) normChange(v, b int32) (change float64) {
	for i, x := range r.LoadOf(v) {
		change += r.shiftNormChange(r.Part[v], b, i, x)
	}
	return change
}

// shiftNormChange is how the square of the norm grows if an amount of a resource goes from bin a to bin b.
func (r *Refiner) shiftNormChange(a, b int32, resource int, amount float64) float64 {
	growth := func(at int, x float64) float64 {
		before, after := graph.Overflow(r.used[at], r.limit[at]), graph.Overflow(r.used[at]+x, r.limit[at])
		return after*after - before*before
	}
	return growth(int(a)*r.Resources+resource, -amount) + growth(int(b)*r.Resources+resource, amount)
}

// keepsNorm reports whether moving v to bin b does not raise the excess norm.
func (r *Refiner) keepsNorm(v, b int32) bool { return r.normChange(v, b) <= 0 }

// room is what bin b has left of its scarcest resource.
func (r *Refiner) room(b int32) float64 {
	at := int(b) * r.Resources
	least := r.limit[at] - r.used[at]
	for i := 1; i < r.Resources; i++ {
		least = min(least, r.limit[at+i]-r.used[at+i])
	}
	return least
}

// meanLoad is the load of an average vertex in an average resource.
func (r *Refiner) meanLoad() float64 {
	total := 0.0
	for _, x := range r.used {
		total += x
	}
	return total / float64(r.Resources) / float64(r.Order())
}
