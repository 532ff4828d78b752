package lns

import (
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/solve/state"
)

// chooser shares the work among the kinds of move by what each has lately yielded.
type chooser struct {
	kinds []yield
	total float64 // of the weights
	calls int
}

type yield struct {
	applies           bool
	gain, work, tries float64
	weight            float64
}

func newChooser(t *state.Tables) chooser {
	c := chooser{kinds: make([]yield, len(moves))}
	for i, m := range moves {
		if (m.needs == 0 || t.Features.Has(m.needs)) && i != mendMove {
			c.kinds[i] = yield{applies: true, weight: 1}
			c.total++
		}
	}
	return c
}

func (c *chooser) choose(random *rand.Rand, faulty bool) int {
	if faulty && random.IntN(4) > 0 {
		return mendMove
	}
	x := random.Float64() * c.total
	for i := range c.kinds {
		if x -= c.kinds[i].weight; x < 0 {
			return i
		}
	}
	return 0
}

func (c *chooser) reward(kind int, gain float64, work int64) {
	const period = 128
	k := &c.kinds[kind]
	k.gain, k.work, k.tries = k.gain+gain, k.work+float64(work), k.tries+1
	if c.calls++; c.calls%period == 0 {
		c.reweigh()
	}
}

// reweigh gives each kind a share of the work: a little in any case, and the rest
// by the square of its gain for its work.
func (c *chooser) reweigh() {
	const floor, memory = 0.03, 0.98
	rate := func(k *yield) float64 { return k.gain / (k.work + 1) * k.gain / (k.work + 1) }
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
