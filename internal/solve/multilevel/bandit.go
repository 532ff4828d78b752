package multilevel

import "github.com/berth-placement/berth/internal/solve/multilevel/job"

// A bandit is an epsilon-greedy choice among arms: half of the time any, and otherwise in proportion to
// their recent gain for their work.
type bandit []struct{ gain, work float64 }

func newBandit(arms int) bandit { return make(bandit, arms) }

// pick returns one of the first arms.
func (b bandit) pick(j *job.Job, arms int) int {
	total := 0.0
	for _, arm := range b[:arms] {
		total += arm.gain / (arm.work + 1)
	}
	if total > 0 && j.Below(2) == 0 {
		left := j.Between(0, total)
		for i, arm := range b[:arms] {
			if left -= arm.gain / (arm.work + 1); left < 0 {
				return i
			}
		}
	}
	return int(j.Below(int32(arms)))
}

func (b bandit) learn(arm int, gain float64, work int64) {
	b[arm].gain += gain
	b[arm].work += float64(work)
}

func (b bandit) forget() {
	const kept = 0.9 // so that about the last ten rounds count
	for i := range b {
		b[i].gain *= kept
		b[i].work *= kept
	}
}
