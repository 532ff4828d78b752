package multilevel

import "math/bits"

// random is the wyrand generator, which inlines into the sweeps where math/rand does not.
func (j *job) random() uint64 {
	j.seed += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(j.seed, j.seed^0xe7037ed1a0b428db)
	return hi ^ lo
}

func (j *job) below(n int32) int32 { return int32(j.random() >> 32 * uint64(n) >> 32) }

func (j *job) between(lo, hi float64) float64 {
	return lo + (hi-lo)*float64(j.random()>>11)/(1<<53)
}

func (j *job) shuffle(list []int32) {
	for i := int32(len(list)) - 1; i > 0; i-- {
		k := j.below(i + 1)
		list[i], list[k] = list[k], list[i]
	}
}
