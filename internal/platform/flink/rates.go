package flink

import (
	"math"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// activity is what a vertex does in a second, over all its subtasks.
type activity struct {
	read, written float64 // bytes
	// busy is in seconds, and so an upper limit on the cores used.
	busy gauge
}

// activityBetween divides the growth of counters by the ms in which it came.
func activityBetween(before, after counters, ms float64) activity {
	a := activity{read: 1000 * (after.Read - before.Read) / ms, written: 1000 * (after.Written - before.Written) / ms}
	if after.Busy.known {
		a.busy = gauge{max(0, after.Busy.value-before.Busy.value) / ms, true}
	}
	return a
}

// edgeRates returns the bytes a second on each edge. Flink counts by vertex, so
// only the sole input of a vertex is measured. The others are inferred, by
// iterative proportional fitting to what their senders write beyond measured
// edges and what their receivers read. The fit ends on the receivers, because
// senders count only whole buffers.
func edgeRates(edges []edge, of map[*vertex]activity) (rates []float64, inferred []bool) {
	inputs, unexplained := map[*vertex]int{}, map[*vertex]float64{}
	for _, e := range edges {
		inputs[e.to]++
		unexplained[e.from] = of[e.from].written
	}
	rates, inferred = make([]float64, len(edges)), make([]bool, len(edges))
	var open []int
	for i, e := range edges {
		if inferred[i] = inputs[e.to] > 1; inferred[i] {
			rates[i], open = 1, append(open, i)
		} else {
			rates[i] = of[e.to].read
			unexplained[e.from] -= rates[i]
		}
	}
	fit := func(end func(edge) *vertex, target func(*vertex) float64) {
		sums := map[*vertex]float64{}
		for _, i := range open {
			sums[end(edges[i])] += rates[i]
		}
		for _, i := range open {
			if v := end(edges[i]); sums[v] > 0 {
				rates[i] *= target(v) / sums[v]
			}
		}
	}
	// A sender that seems silent keeps a trickle, so that its receiver can still be met.
	const rounds, trickle = 300, 1e-3
	for range rounds {
		fit(func(e edge) *vertex { return e.from }, func(v *vertex) float64 { return max(unexplained[v], trickle) })
		fit(func(e edge) *vertex { return e.to }, func(v *vertex) float64 { return of[v].read })
	}
	return rates, inferred
}

// apply sets the rates and loads in a query that has the job's names. Streams
// between the same two operators are matched in order.
func (j *job) apply(q *model.Query, of map[*vertex]activity) {
	rates, inferred := edgeRates(j.edges, of)
	edges := map[[2]string][]int{}
	for i, e := range j.edges {
		ends := [2]string{e.from.name, e.to.name}
		edges[ends] = append(edges[ends], i)
	}
	for s := range q.Streams {
		stream := &q.Streams[s]
		ends := [2]string{stream.From, stream.To}
		if len(edges[ends]) == 0 {
			continue
		}
		i := edges[ends][0]
		edges[ends] = edges[ends][1:]
		if stream.Partitioning == model.Broadcast {
			rates[i] /= float64(j.edges[i].to.parallelism)
		}
		stream.Rate, stream.Inferred = rounded(monthly(rates[i])), inferred[i]
	}
	loads := map[string]model.Quantity{}
	for _, v := range j.vertices {
		if busy := of[v].busy; busy.known {
			loads[v.name] = model.Quantity(math.Floor(1000*busy.value/float64(v.parallelism)) / 1000)
		}
	}
	for i := range q.Operators {
		operator := &q.Operators[i]
		if load, ok := loads[operator.Name]; ok {
			if operator.Demand == nil {
				operator.Demand = map[string]model.Figure{}
			}
			operator.Demand[cpu] = model.Figure{Value: load}
		}
	}
}

// rounded keeps five significant digits, which is more than two samples give.
func rounded(x float64) model.Quantity {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 5, 64), 64)
	return model.Quantity(x)
}
