package factor

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// load is what a variable adds to a limit: nothing but at its steps.
type load struct {
	variable dcop.Variable
	steps    []step
}

// step is a value with its weight in each dimension.
type step struct {
	value   int
	weights []float64
}

// only returns the load in some dimensions, without the steps that weigh nothing there.
func (l load) only(dimensions []int) load {
	kept := load{variable: l.variable}
	for _, s := range l.steps {
		weights, weighs := make([]float64, len(dimensions)), false
		for i, d := range dimensions {
			weights[i], weighs = s.weights[d], weighs || s.weights[d] > 0
		}
		if weighs {
			kept.steps = append(kept.steps, step{s.value, weights})
		}
	}
	return kept
}

// shortestChain is the fewest loads for which counters can be smaller than one relation.
const shortestChain = 4

// addLimit keeps the sum of some loads within a capacity in each dimension.
func (w *frameWriter) addLimit(capacity []float64, loads []load, host int32) {
	if w.Encoding == model.CountersEncoding && len(loads) >= shortestChain && w.addChain(capacity, loads, host) {
		return
	}
	for d := range capacity {
		var items []dcop.Item
		for _, l := range loads {
			for _, s := range l.steps {
				if s.weights[d] > 0 {
					items = append(items, dcop.Item{Variable: l.variable, Value: s.value, Weight: s.weights[d]})
				}
			}
		}
		w.addKnapsack(capacity[d], items)
	}
}

func (w *frameWriter) addKnapsack(capacity float64, items []dcop.Item) {
	w.binds = true
	limit := dcop.NewKnapsack(capacity+instance.Tolerance*capacity, items)
	w.Problem.Add(limit)
	if limit.Scope().Cells() >= w.maxTuples {
		w.err = cmp.Or(w.err, errDominated)
	}
}

// maxCounts is the most values that a counter may have.
const maxCounts = 1 << 10

// layer gives, by a counter's value and a load's step (none, then its steps), the
// next counter's value; dcop.Unset if the load does not fit.
type layer [][]int

// addChain expresses a limit as counters of the load so far. Every chain follows
// the order of the replicas. It reports false if a counter would be too large.
func (w *frameWriter) addChain(capacity []float64, loads []load, host int32) bool {
	at := func(l load) int { return w.position[l.variable.ID] &^ 1 }
	loads = slices.SortedStableFunc(slices.Values(loads), func(a, b load) int { return cmp.Compare(at(a), at(b)) })
	layers := countLoads(capacity, loads)
	if layers == nil {
		return false
	}
	mergeCounts(layers)
	w.binds = true
	w.chains++
	before := dcop.Variable{Size: 1}
	for k, l := range loads {
		after := dcop.Variable{Size: 1}
		if k+1 < len(layers) && len(layers[k+1]) > 1 {
			after = w.addVariable(len(layers[k+1]), host, at(loads[k+1]))
		}
		w.addLayer(layers[k], before, l, after)
		before = after
	}
	return true
}

// addLayer relates two counters by a load. A counter of size 1 is no variable.
func (w *frameWriter) addLayer(next layer, before dcop.Variable, l load, after dcop.Variable) {
	stepOf := make([]int, l.variable.Size)
	for i, s := range l.steps {
		stepOf[s.value] = i + 1
	}
	scope, first := dcop.Scope{before, l.variable, after}, 0
	if after.Size == 1 {
		scope = scope[:2]
	}
	if before.Size == 1 {
		scope, first = scope[1:], 1
	}
	if !w.spend(overhead + 32*float64(before.Size*l.variable.Size)) {
		return
	}
	at := len(w.Problem.Relations)
	w.Problem.Add(dcop.NewPredicate(scope, dcop.Forbidden, func(t []int) bool {
		var whole [3]int
		copy(whole[first:], t)
		return next[whole[0]][stepOf[whole[1]]] == whole[2]
	}))
	w.later = append(w.later, func() {
		listing, err := dcop.NewListing(scope, dcop.Forbidden)
		if err != nil {
			return // the test stays
		}
		for count, row := range next {
			for value, s := range stepOf {
				if row[s] != dcop.Unset {
					listing.Set([]int{count, value, row[s]}[first:][:len(scope)], 0)
				}
			}
		}
		w.Problem.Relations[at] = listing.Table()
	})
}

// countLoads returns a layer for each load, or nil if the sums are too many.
// Value 0 of each counter stands for no load.
func countLoads(capacity []float64, loads []load) []layer {
	// Sums under floor[k] all leave room for whatever follows load k.
	floor, room := make([][]float64, len(loads)), slices.Clone(capacity)
	for k, l := range slices.Backward(loads) {
		floor[k] = slices.Clone(room)
		for d := range room {
			room[d] -= slices.MaxFunc(l.steps, func(a, b step) int { return cmp.Compare(a.weights[d], b.weights[d]) }).weights[d]
		}
	}
	none := step{weights: make([]float64, len(capacity))}
	layers, sums := make([]layer, len(loads)), [][]float64{none.weights}
	for k, l := range loads {
		var reached [][]float64
		known, steps := map[string]int{}, append([]step{none}, l.steps...)
		for _, sum := range sums {
			row := slices.Repeat([]int{dcop.Unset}, len(steps))
			for i, s := range steps {
				next, key := addWeights(sum, s.weights, floor[k], capacity)
				if next == nil {
					continue
				}
				if _, seen := known[key]; !seen {
					known[key] = len(reached)
					reached = append(reached, next)
				}
				row[i] = known[key]
			}
			layers[k] = append(layers[k], row)
			if len(reached) > maxCounts {
				return nil
			}
		}
		sums = reached
	}
	return layers
}

// addWeights returns a sum, raised to floor, with a key that is the same for sums
// that differ by rounding alone; nil if it is over the capacity.
func addWeights(sum, weights, floor, capacity []float64) (next []float64, key string) {
	const resolution = 1 << 44
	var bytes []byte
	for d := range sum {
		x := max(sum[d]+weights[d], floor[d])
		if !instance.Within(x, capacity[d]) {
			return nil, ""
		}
		next = append(next, x)
		if x > 0 {
			x = math.Round(x / capacity[d] * resolution)
		}
		bytes = binary.AppendUvarint(bytes, uint64(x))
	}
	return next, string(bytes)
}

// mergeCounts joins the values of each counter that allow the same loads after
// them, as in a reduced decision diagram.
func mergeCounts(layers []layer) {
	var merged []int // the new values of the counter after; nil after the last load
	for k, rows := range slices.Backward(layers) {
		renamed, known := make([]int, len(rows)), map[string]int{}
		layers[k] = nil
		for count, row := range rows {
			var key []byte
			for i, next := range row {
				if next != dcop.Unset {
					row[i] = 0
					if merged != nil {
						row[i] = merged[next]
					}
				}
				key = binary.AppendVarint(key, int64(row[i]))
			}
			if _, seen := known[string(key)]; !seen {
				known[string(key)] = len(layers[k])
				layers[k] = append(layers[k], row)
			}
			renamed[count] = known[string(key)]
		}
		merged = renamed
	}
}
