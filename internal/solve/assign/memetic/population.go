package memetic

import (
	"math"
	"math/rand/v2"
)

// population is a fixed store of members. The first alive of them are the
// survivors, best first; children are made into those that follow.
type population struct {
	members  []*Member
	alive    int
	limit    int
	distance func(a, b []int32) int
	nearest  []int // scratch: each member's distance to the survivors so far
}

func newPopulation(e *Engine, limit, batch int) *population {
	p := &population{limit: limit, distance: e.Distance, nearest: make([]int, limit+batch)}
	if p.distance == nil {
		p.distance = hamming
	}
	for range p.nearest {
		p.members = append(p.members, &Member{At: make([]int32, e.Size)})
	}
	return p
}

func hamming(a, b []int32) int {
	d := 0
	for i, x := range a {
		if x != b[i] {
			d++
		}
	}
	return d
}

// parents picks two survivors, each the better of two.
func (p *population) parents(r *rand.Rand) (first, second []int32) {
	a := min(r.IntN(p.alive), r.IntN(p.alive))
	b := min(r.IntN(p.alive-1), r.IntN(p.alive-1))
	if b >= a {
		b++
	}
	return p.members[a].At, p.members[b].At
}

// spread is the mean distance between survivors next to each other in rank.
func (p *population) spread() float64 {
	sum := 0
	for i := 1; i < p.alive; i++ {
		sum += p.distance(p.members[i-1].At, p.members[i].At)
	}
	return float64(sum) / float64(max(1, p.alive-1))
}

// selectSurvivors chooses the survivors among the old ones and the children behind them.
// It repeatedly takes the best member that is further than radius from all
// those taken or, if there is none, the furthest.
func (p *population) selectSurvivors(children int, radius float64) {
	pool, nearest := p.members[:p.alive+children], p.nearest
	for i := range pool {
		nearest[i] = math.MaxInt
	}
	precedes := func(i, j int) bool {
		if nearest[i] != nearest[j] && float64(min(nearest[i], nearest[j])) <= radius {
			return nearest[i] > nearest[j]
		}
		return pool[i].Beats(pool[j])
	}
	p.alive = min(p.limit, len(pool))
	for k := range p.alive {
		pick := k
		for i := k + 1; i < len(pool); i++ {
			if precedes(i, pick) {
				pick = i
			}
		}
		pool[k], pool[pick] = pool[pick], pool[k]
		nearest[pick] = nearest[k]
		for i := k + 1; i < len(pool); i++ {
			nearest[i] = min(nearest[i], p.distance(pool[k].At, pool[i].At))
		}
	}
}

// merit is 1 for the best survivor and falls to 0 for the worst and the discarded.
func (p *population) merit(m *Member) float64 {
	for rank, survivor := range p.members[:p.alive] {
		if survivor == m {
			return 1 - float64(rank)/float64(p.alive)
		}
	}
	return 0
}

const (
	leastOdds    = 0.08 // beside the best method's 1, so that none is starved
	learningRate = 0.08 // a reward reflects about the last dozen children
)

// rewards holds a running mean of the merit of each method's children.
type rewards []float64

// pick draws a method, with odds that grow with the square of its reward.
func (y rewards) pick(r *rand.Rand) int {
	top, total := 1e-9, 0.0
	for _, v := range y {
		top = max(top, v)
	}
	weight := func(v float64) float64 { return leastOdds + (v/top)*(v/top) }
	for _, v := range y {
		total += weight(v)
	}
	x := r.Float64() * total
	for method, v := range y {
		if x -= weight(v); x < 0 {
			return method
		}
	}
	return 0
}

func (y rewards) record(method int, merit float64) { y[method] += learningRate * (merit - y[method]) }
