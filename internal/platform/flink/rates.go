package flink

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/model"
)

// secondsPerMonth is that of 730 hours, the month by which clouds bill.
const secondsPerMonth = 730 * 3600

// monthly turns bytes a second into GB a month.
func monthly(bytesPerSecond float64) float64 { return bytesPerSecond * secondsPerMonth / 1e9 }

// setRates sets the bytes a second on each edge. Flink counts by vertex, so only the
// sole input of a vertex is measured. The others are inferred, by iterative
// proportional fitting to what their senders write beyond measured edges and what
// their receivers read. The fit ends on the receivers, because senders count only
// whole buffers.
func (j *job) setRates() {
	// A sender that seems silent keeps a trickle, so that its receiver can still be met.
	const rounds, trickle = 300, 1e-3
	unexplained := map[*vertex]float64{}
	var open []*edge
	for _, v := range j.vertices {
		unexplained[v] = v.total.written
		for _, e := range v.outputs {
			if e.inferred = len(e.to.inputs) > 1; e.inferred {
				recordSize := e.to.total.read / max(e.to.total.recordsIn, trickle)
				e.rate = max(recordSize*v.total.recordsOut/float64(len(v.outputs)), trickle)
				open = append(open, e)
			} else {
				e.rate = e.to.total.read
				unexplained[v] -= e.rate
			}
		}
	}
	fit := func(edges []*edge, end func(*edge) *vertex, target func(*vertex) float64) {
		sums := map[*vertex]float64{}
		for _, e := range edges {
			sums[end(e)] += e.rate
		}
		for _, e := range edges {
			if v := end(e); sums[v] > 0 {
				e.rate *= target(v) / sums[v]
			}
		}
	}
	// Flink 2 adds what a chained sink sends outside to its vertex's written bytes. Such
	// a sender's edges start from its count of records, and are fitted to their receivers alone.
	trusted := slices.DeleteFunc(slices.Clone(open), func(e *edge) bool { return e.from.hasSink() })
	for range rounds {
		fit(trusted, func(e *edge) *vertex { return e.from }, func(v *vertex) float64 { return max(unexplained[v], trickle) })
		fit(open, func(e *edge) *vertex { return e.to }, func(v *vertex) float64 { return v.total.read })
	}
	j.measured = true
}

// hasSink reports whether the vertex's chain holds the writer of a sink.
func (v *vertex) hasSink() bool {
	return slices.ContainsFunc(members(flinkName(v.name)), func(member string) bool { return strings.HasSuffix(member, ": Writer") })
}

// outsideRate returns the bytes a second between a source or sink and the system
// beyond it. Where Flink does not count those, the vertex's own traffic stands in.
func (v *vertex) outsideRate(incoming bool) (rate float64, inferred bool) {
	sent := 0.0
	for _, e := range v.outputs {
		sent += e.rate
	}
	if incoming {
		return cmp.Or(v.total.read, sent), v.total.read == 0
	}
	// Senders and receivers count at slightly different moments.
	const slack = 1.05
	if v.total.written > slack*sent {
		return v.total.written - sent, false
	}
	return cmp.Or(v.total.read, sent), true
}

// rounded keeps five significant digits, which is more than two samples give.
func rounded(x float64) model.Quantity {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 5, 64), 64)
	return model.Quantity(x)
}
