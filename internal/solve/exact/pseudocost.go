package exact

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// A branch is taken to move at least these parts of a replica: when it is scored, and when its
// gain is recorded. Otherwise a placement that is already whole would score 0, and gain +Inf.
const leastScored, leastRecorded = 0.01, 0.1

// branch is one side of a choice.
type branch struct {
	bound.Candidate
	parentBound float64
	taken       bool
}

// pseudocosts (Bénichou and others, 1971) record how much forbidding and taking a replica's
// choices has raised the bound, for each unit of the fractional placement that was moved.
type pseudocosts struct {
	// Each pair is for forbidding, then taking.
	byReplica [][2]average
	overall   [2]average
	// degree counts each replica's streams, and its rules and terms twice. It decides where the
	// fractional placement is whole, and the bound is short only by what the relaxation leaves out.
	degree []float64
}

type average struct{ sum, count float64 }

func newPseudocosts(in *instance.Instance) pseudocosts {
	p := pseudocosts{byReplica: make([][2]average, in.Replicas()), degree: make([]float64, in.Replicas())}
	rules := make([]float64, len(in.Operators))
	for i := range in.Rules {
		for _, op := range in.Rules[i].Operators {
			rules[op]++
		}
	}
	for _, term := range in.Terms {
		for _, op := range term.Operators() {
			rules[op]++
		}
	}
	for replica, op := range in.OperatorOf {
		p.degree[replica] = 2*rules[op] + float64(len(in.StreamsOf(op)))
	}
	return p
}

func (p *pseudocosts) record(b *branch, reached float64) {
	side, moved := 0, b.Part
	if b.taken {
		side, moved = 1, 1-b.Part
	}
	gain := max(0, reached-b.parentBound) / max(moved, leastRecorded)
	if math.IsInf(gain, 0) || math.IsNaN(gain) {
		return
	}
	for _, a := range []*average{&p.byReplica[b.Replica][side], &p.overall[side]} {
		a.sum, a.count = a.sum+gain, a.count+1
	}
}

// estimate returns a replica's pseudocost as a multiple of the mean, which counts as half a trial.
func (p *pseudocosts) estimate(replica int32, side int) float64 {
	all, own := p.overall[side], p.byReplica[replica][side]
	if all.sum == 0 {
		return 1
	}
	return (own.sum*all.count/all.sum + 0.5) / (own.count + 0.5)
}

// choose returns the candidate with the greatest product of the gains expected on its two
// sides. A high degree can double the score.
func (p *pseudocosts) choose(candidates []bound.Candidate) (best bound.Candidate) {
	const highDegree = 10
	most := -inf
	for _, c := range candidates {
		score := max(c.Part, leastScored) * p.estimate(c.Replica, 0) * max(1-c.Part, leastScored) * p.estimate(c.Replica, 1)
		score *= 1 + p.degree[c.Replica]/(highDegree+p.degree[c.Replica])
		if score > most {
			best, most = c, score
		}
	}
	return best
}
