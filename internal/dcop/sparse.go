package dcop

import (
	"cmp"
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/berth-placement/berth/internal/parallel"
)

// The sparse join is H-DPOP's (Kumar, Petcu and Faltings, AAAI 2008). It walks
// the tree of partial tuples depth first, from the separator's last variable to
// the eliminated one, and turns back wherever a hard limit has no tuple left.
// The sorted keys of a sparse table serve as its decision diagram: the tuples
// that extend a partial one are a range of them. A first walk counts the
// message's tuples, and a second fills memory of just that size.
type sparseJoin struct {
	separator Scope
	frame     Scope      // in the order of the walk
	cuts      [][]cut    // by depth
	tests     [][]test   // by depth
	ranges    []keyRange // the start of a walker's ranges
	listed    []listed
	summed    []test // inputs that are looked up at the leaves
	empty     bool   // a hard limit allows nothing
}

// keyRange holds the keys that extend a partial tuple, whose own key is base.
type keyRange struct {
	from, to int
	base     uint64
}

// cut narrows ranges[slot] to ranges[slot+1] by one variable's value.
type cut struct {
	keys   []uint64
	stride uint64
	slot   int
}

// listed is an input whose cost is found once ranges[slot] holds one key.
type listed struct {
	costs []Cost
	slot  int
}

// test is a relation with the depth of each of its variables, or -1.
type test struct {
	relation Relation
	depths   []int
}

func newSparseJoin(s Step, filters []Relation) *sparseJoin {
	j := &sparseJoin{separator: s.Separator, frame: append(Scope{s.Variable}, s.Separator...)}
	slices.Reverse(j.frame)
	if s.Separator.Cells() >= maxKeys {
		return j // run refuses it
	}
	j.cuts, j.tests = make([][]cut, len(j.frame)), make([][]test, len(j.frame))
	for _, r := range s.Inputs {
		j.include(r, true)
	}
	for _, r := range filters {
		j.include(r, false)
	}
	return j
}

// include adds a relation's hard part to the walk and, if asked, its costs.
func (j *sparseJoin) include(r Relation, costs bool) {
	t := test{relation: r}
	for _, v := range r.Scope() {
		t.depths = append(t.depths, j.frame.Index(v.ID))
	}
	known := slices.DeleteFunc(slices.Sorted(slices.Values(t.depths)), func(d int) bool { return d < 0 })
	table, _ := r.(*Table)
	_, knapsack := r.(*Knapsack)
	switch {
	case len(known) == 0 || !r.span().hard:
	case knapsack:
		for _, depth := range known {
			j.tests[depth] = append(j.tests[depth], t)
		}
		return
	case table != nil && (!table.sparse || table.otherwise == Forbidden):
		j.includeKeys(table, t.depths, known, costs)
		return
	case len(known) == len(t.depths):
		last := known[len(known)-1]
		j.tests[last] = append(j.tests[last], t)
	}
	if costs {
		j.summed = append(j.summed, t)
	}
}

// includeKeys adds the cuts of a table's allowed tuples, projected on the
// variables at the depths known, which ascend.
func (j *sparseJoin) includeKeys(t *Table, depths, known []int, costs bool) {
	var scope Scope
	var source []int
	for _, depth := range slices.Backward(known) {
		scope = append(scope, j.frame[depth])
		source = append(source, slices.Index(depths, depth))
	}
	if !t.sparse || !slices.Equal(scope, t.scope) {
		listing := Listing{scope: scope, otherwise: Forbidden}
		part := make([]int, 0, len(scope))
		for tuple, cost := range t.Rows() {
			if cost != Forbidden {
				part = part[:0]
				for _, i := range source {
					part = append(part, tuple[i])
				}
				listing.Set(part, cost)
			}
		}
		t = listing.sparseTable()
	}
	j.empty = j.empty || len(t.keys) == 0
	if !costs && float64(len(t.keys)) == scope.Cells() {
		return
	}
	first := len(j.ranges)
	j.ranges = append(j.ranges, make([]keyRange, len(known)+1)...)
	j.ranges[first].to = len(t.keys)
	stride := uint64(1)
	for i, depth := range slices.Backward(known) {
		j.cuts[depth] = append(j.cuts[depth], cut{t.keys, stride, first + i})
		stride *= uint64(j.frame[depth].Size)
	}
	if costs {
		j.listed = append(j.listed, listed{t.costs, first + len(known)})
	}
}

// meter counts work, in cells of a dense join, against a limit.
type meter struct {
	spent atomic.Int64
	limit float64
}

func newMeter(limit float64) *meter { return &meter{limit: limit} }

func (m *meter) exhausted() bool { return float64(m.spent.Load()) > m.limit }

const (
	checkWork   = 10      // one check of a partial tuple takes as long as this many dense cells
	reportEvery = 1 << 16 // checks between two looks at the limits
	sparseTasks = 256     // enough pieces of a join to keep every core busy
)

// run returns the message, or a *TooLargeError once it passes a limit.
func (j *sparseJoin) run(ctx context.Context, memory int64, work *meter, threads int) (*Table, error) {
	cells := j.separator.Cells()
	if cells >= maxKeys {
		return nil, &TooLargeError{Variant: Hard, Memory: cells * tupleBytes, MemoryLimit: memory}
	}
	message := &Table{scope: j.separator, sparse: true, otherwise: Forbidden}
	if j.empty {
		return message, nil
	}
	// A task is a tuple over the first variables of the walk.
	prefix := j.frame[:0]
	for cells > reportEvery && prefix.Cells() < sparseTasks {
		prefix = j.frame[:len(prefix)+1]
	}
	ends := make([]int, int(prefix.Cells())+1)
	var found atomic.Int64
	full := func() bool { return found.Load()*tupleBytes > memory }
	stopped := func() bool { return ctx.Err() != nil || full() || work.exhausted() }
	for _, fill := range []bool{false, true} {
		parallel.For(cmp.Or(threads, runtime.GOMAXPROCS(0)), len(ends)-1, func(_, task int) {
			w := j.walker()
			w.stopped = stopped()
			w.report = func() {
				work.spent.Add(int64(w.checks) * checkWork)
				if !fill {
					found.Add(int64(w.count - w.reported))
					ends[task+1] = w.count
				}
				w.checks, w.reported, w.stopped = 0, w.count, stopped()
			}
			if fill {
				w.keys, w.costs = message.keys[ends[task]:], message.costs[ends[task]:]
			}
			w.walkFrom(prefix, task)
			w.report()
		})
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if full() {
			return nil, &TooLargeError{Variant: Hard, Memory: float64(found.Load() * tupleBytes), MemoryLimit: memory, AtLeast: true}
		}
		if work.exhausted() {
			return nil, &TooLargeError{Variant: Hard, Work: float64(work.spent.Load()), WorkLimit: work.limit, AtLeast: true}
		}
		if found.Load() == 0 || fill {
			break
		}
		for task := range ends[1:] {
			ends[task+1] += ends[task]
		}
		message.keys, message.costs = make([]uint64, found.Load()), make([]Cost, found.Load())
	}
	return message, nil
}

// walker is one core's place in the walk.
type walker struct {
	*sparseJoin
	ranges        []keyRange
	values, tuple []int
	keys          []uint64 // where tuples go; nil while counting
	costs         []Cost

	count, reported int // tuples
	checks          int
	report          func()
	stopped         bool
}

func (j *sparseJoin) walker() *walker {
	return &walker{sparseJoin: j, ranges: slices.Clone(j.ranges), values: make([]int, len(j.frame))}
}

func (w *walker) walkFrom(prefix Scope, task int) {
	prefix.seek(w.values, task)
	for depth := range prefix {
		if !w.admit(depth, w.values[depth]) {
			return
		}
	}
	w.walk(len(prefix), uint64(task))
}

func (w *walker) walk(depth int, key uint64) {
	size := w.frame[depth].Size
	if depth < len(w.frame)-1 {
		for value := 0; value < size && !w.stopped; value++ {
			if w.admit(depth, value) {
				w.walk(depth+1, key*uint64(size)+uint64(value))
			}
			if w.checks > reportEvery {
				w.report()
			}
		}
		return
	}
	best := Forbidden
	for value := 0; value < size && (best == Forbidden || w.keys != nil); value++ {
		if w.admit(depth, value) {
			best = min(best, w.sum())
		}
	}
	if best == Forbidden {
		return
	}
	if w.keys != nil {
		w.keys[w.count], w.costs[w.count] = key, best
	}
	w.count++
}

// admit gives the variable at a depth a value, and reports whether every hard
// limit still has a tuple.
func (w *walker) admit(depth, value int) bool {
	w.values[depth] = value
	w.checks += 1 + len(w.cuts[depth])
	for i := range w.cuts[depth] {
		c := &w.cuts[depth][i]
		r := w.ranges[c.slot]
		r.base += uint64(value) * c.stride
		r.from = firstKey(c.keys, r.from, r.to, r.base)
		if r.from == r.to || c.keys[r.from] >= r.base+c.stride {
			return false
		}
		r.to = firstKey(c.keys, r.from+1, r.to, r.base+c.stride)
		w.ranges[c.slot+1] = r
	}
	for _, t := range w.tests[depth] {
		if w.lookUp(t, depth) == Forbidden {
			return false
		}
	}
	return true
}

// firstKey returns the first position in [from, to) whose key is at least
// least, or to. Most searches end at one end of the range.
func firstKey(keys []uint64, from, to int, least uint64) int {
	if from == to || keys[from] >= least {
		return from
	}
	if keys[to-1] < least {
		return to
	}
	n, _ := slices.BinarySearch(keys[from:to], least)
	return from + n
}

// lookUp returns a relation's cost with the variables below a depth Unset.
func (w *walker) lookUp(t test, depth int) Cost {
	w.checks += len(t.depths)
	w.tuple = w.tuple[:0]
	for _, d := range t.depths {
		value := Unset
		if 0 <= d && d <= depth {
			value = w.values[d]
		}
		w.tuple = append(w.tuple, value)
	}
	return t.relation.At(w.tuple)
}

func (w *walker) sum() (total Cost) {
	for _, l := range w.listed {
		total = total.Plus(l.costs[w.ranges[l.slot].from])
	}
	for _, t := range w.summed {
		total = total.Plus(w.lookUp(t, len(w.frame)))
	}
	return total
}

// estimate predicts the message's tuples and the work of both walks from random
// descents (Knuth, "Estimating the efficiency of backtrack programs", 1975).
func (j *sparseJoin) estimate(random *rand.Rand) (tuples, work float64) {
	if cells := j.separator.Cells(); cells >= maxKeys {
		return cells, cells
	}
	values := 0
	for _, v := range j.frame {
		values += v.Size
	}
	descents := max(1, min(64, 1<<20/values))
	w := j.walker()
	var open []int
	for range descents {
		weight := 1 / float64(descents)
		for depth, v := range j.frame {
			open, w.checks = open[:0], 0
			for value := range v.Size {
				if w.admit(depth, value) {
					open = append(open, value)
				}
			}
			work += weight * float64(w.checks) * 2 * checkWork
			if len(open) == 0 {
				break
			}
			if depth == len(j.frame)-1 {
				tuples += weight
			}
			weight *= float64(len(open))
			w.admit(depth, open[random.IntN(len(open))])
		}
	}
	return tuples, work
}
