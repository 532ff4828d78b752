package multilevel

import "math"

// fits reports whether bin b has room for v.
func (r *refiner) fits(v, b int32) bool {
	for i, x := range r.loadOf(v) {
		if at := int(b)*r.resources + i; r.used[at]+x > r.limit[at] && x > 0 {
			return false
		}
	}
	return true
}

// excessOf is the load of bin b beyond its limits.
func (r *refiner) excessOf(b int32) float64 {
	sum := 0.0
	for at := int(b) * r.resources; at < int(b+1)*r.resources; at++ {
		sum += beyond(r.used[at], r.limit[at])
	}
	return sum
}

func (r *refiner) excess() float64 {
	sum := 0.0
	for at, x := range r.used {
		sum += beyond(x, r.limit[at])
	}
	return sum
}

// excessChange is how the excess of bin b grows if v enters (sign 1) or leaves (sign -1).
func (r *refiner) excessChange(v, b int32, sign float64) float64 {
	change := 0.0
	for i, x := range r.loadOf(v) {
		at := int(b)*r.resources + i
		change += beyond(r.used[at]+sign*x, r.limit[at]) - beyond(r.used[at], r.limit[at])
	}
	return change
}

// stress is the length of the vector of all excesses. Unlike their sum, it falls when a large excess of one
// resource is traded for small ones of others, which is the first half of a swap.
func (r *refiner) stress() float64 {
	sum := 0.0
	for at, x := range r.used {
		over := beyond(x, r.limit[at])
		sum += over * over
	}
	return math.Sqrt(sum)
}

// stressChange is how the square of the stress grows if v moves to bin b.
func (r *refiner) stressChange(v, b int32) (change float64) {
	for i, x := range r.loadOf(v) {
		change += r.shiftStress(r.part[v], b, i, x)
	}
	return change
}

// shiftStress is how the square of the stress grows if an amount of a resource goes from bin a to bin b.
func (r *refiner) shiftStress(a, b int32, resource int, amount float64) float64 {
	growth := func(at int, x float64) float64 {
		before, after := beyond(r.used[at], r.limit[at]), beyond(r.used[at]+x, r.limit[at])
		return after*after - before*before
	}
	return growth(int(a)*r.resources+resource, -amount) + growth(int(b)*r.resources+resource, amount)
}

func (r *refiner) harmless(v, b int32) bool { return r.stressChange(v, b) <= 0 }

// room is what bin b has left of its scarcest resource.
func (r *refiner) room(b int32) float64 {
	at := int(b) * r.resources
	least := r.limit[at] - r.used[at]
	for i := 1; i < r.resources; i++ {
		least = min(least, r.limit[at+i]-r.used[at+i])
	}
	return least
}

// grain is the load of an average vertex in an average resource.
func (r *refiner) grain() float64 {
	total := 0.0
	for _, x := range r.used {
		total += x
	}
	return total / float64(r.resources) / float64(r.order())
}
