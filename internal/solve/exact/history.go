package exact

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// branch is one side of a choice, made where the bound was from.
type branch struct {
	bound.Candidate
	from  float64
	taken bool
}

// history picks choices by pseudocosts: how much taking and refusing a replica's
// choices has raised the bound, for each unit of the fractional placement moved.
type history struct {
	// Each pair is for refusing, then taking.
	byReplica [][2]average
	overall   [2]average
	// ties counts the streams and rules on each replica. It decides when the
	// placement is whole, and the bound falls short only by what it leaves out.
	ties []float64
}

type average struct{ sum, count float64 }

func newHistory(in *instance.Instance) history {
	h := history{byReplica: make([][2]average, in.Replicas()), ties: make([]float64, in.Replicas())}
	byOperator := make([]float64, len(in.Operators))
	for i := range in.Rules {
		for _, op := range in.Rules[i].Operators {
			byOperator[op] += 2
		}
	}
	for replica, op := range in.OperatorOf {
		h.ties[replica] = byOperator[op] + float64(len(in.StreamsOf(op)))
	}
	return h
}

// least is the part of a placement that a choice is taken to move in any case.
const least = 0.01

func (h *history) record(b *branch, reached float64) {
	side, moved := 0, b.Part
	if b.taken {
		side, moved = 1, 1-b.Part
	}
	gain := max(0, reached-b.from) / max(moved, 10*least)
	if math.IsInf(gain, 0) || math.IsNaN(gain) {
		return
	}
	for _, a := range []*average{&h.byReplica[b.Replica][side], &h.overall[side]} {
		a.sum, a.count = a.sum+gain, a.count+1
	}
}

// estimate returns a replica's pseudocost over the mean, with the mean counted as
// one more trial.
func (h *history) estimate(replica int32, side int) float64 {
	all, own := h.overall[side], h.byReplica[replica][side]
	if all.sum == 0 {
		return 1
	}
	return (own.sum*all.count/all.sum + 0.5) / (own.count + 0.5)
}

func (h *history) choose(candidates []bound.Candidate) (best bound.Candidate) {
	most := -inf
	for _, c := range candidates {
		score := max(c.Part, least) * h.estimate(c.Replica, 0) * max(1-c.Part, least) * h.estimate(c.Replica, 1)
		if score *= 1 + h.ties[c.Replica]/(10+h.ties[c.Replica]); score > most {
			best, most = c, score
		}
	}
	return best
}
