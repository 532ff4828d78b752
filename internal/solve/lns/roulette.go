package lns

import (
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/solve/state"
)

// roulette shares the work among the neighbourhoods by what each has lately gained.
type roulette struct {
	kinds []performance
	total float64 // of the weights
	calls int
}

type performance struct {
	applies           bool
	gain, work, tries float64
	weight            float64
}

func newRoulette(t *state.Tables) roulette {
	c := roulette{kinds: make([]performance, len(neighbourhoods))}
	for i, m := range neighbourhoods {
		if (m.needs == 0 || t.Features.Has(m.needs)) && i != violationStep {
			c.kinds[i] = performance{applies: true, weight: 1}
			c.total++
		}
	}
	return c
}

func (c *roulette) choose(random *rand.Rand, infeasible bool) int {
	if infeasible && random.IntN(4) > 0 { // the other steps may make the room that this one needs
		return violationStep
	}
	x := random.Float64() * c.total
	for i := range c.kinds {
		if x -= c.kinds[i].weight; x < 0 {
			return i
		}
	}
	return 0
}

func (c *roulette) reward(kind int, gain float64, work int64) {
	const period = 128 // steps, enough to try each neighbourhood several times
	k := &c.kinds[kind]
	k.gain, k.work, k.tries = k.gain+gain, k.work+float64(work), k.tries+1
	if c.calls++; c.calls%period == 0 {
		c.reweigh()
	}
}

// reweigh gives each neighbourhood a share of the work: a little in any case, and the rest by the square
// of its gain for its work. Dividing by the mean work of a step turns that into odds.
func (c *roulette) reweigh() {
	const floor = 0.03  // keeps a neighbourhood in play that may gain later
	const memory = 0.98 // the share of past results that a period keeps
	rate := func(k *performance) float64 { return k.gain / (k.work + 1) * k.gain / (k.work + 1) }
	sum := 1e-300
	for i := range c.kinds {
		if k := &c.kinds[i]; k.applies {
			sum += rate(k)
		}
	}
	c.total = 0
	for i := range c.kinds {
		if k := &c.kinds[i]; k.applies {
			k.weight = (floor + rate(k)/sum) * (k.tries + 1) / (k.work + 1000)
			k.gain, k.work, k.tries = memory*k.gain, memory*k.work, memory*k.tries
			c.total += k.weight
		}
	}
}
