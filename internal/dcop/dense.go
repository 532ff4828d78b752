package dcop

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/berth-placement/berth/internal/dcop/internal/rows"
	"github.com/berth-placement/berth/internal/parallel"
)

// The dense join splits the separator into outer variables and inner ones. The
// inner tuples form a row of the message, and one such row for each value of
// the eliminated variable forms a block of the join, small enough for the
// first-level cache.
//
// An input's level is the number of outer variables up to the last that it
// mentions. A stage is a block with the sum of all inputs up to some level. As
// the outer tuple advances, only stages whose variables changed are summed
// again, so most small relations cost nothing per cell. The last stage meets
// the largest input, read in place, in the pass that takes the minimum.
const (
	blockCells     = 1 << 11 // the aim for a block
	wideBlockCells = 1 << 16 // allowed where rows would be shorter than shortRow
	shortRow       = 16
	taskCells      = 1 << 18 // cells of the join that a core takes at a time
	tabulatedCells = 1 << 18 // the largest relation that is tabulated for one join
)

// access says how an operand's costs along a row are found.
type access uint8

const (
	constant   access = iota // it has no inner variable
	gathered                 // through index
	computed                 // by calls of At
	contiguous               // they lie side by side
)

// operand is an input seen from the join's frame: the separator's variables,
// then the eliminated one.
type operand struct {
	access access
	level  int

	// A cost lies in costs at the sum over the frame of offsets[start[i]+value].
	costs   []Cost
	offsets []int
	index   []int // that sum over the inner variables, for each cell of a row

	// If computed: positions has each variable's place in the frame, or -1 if
	// it has the value in tuple.
	relation  Relation
	positions []int
	tuple     []int
}

type denseJoin struct {
	frame        Scope
	start        []int
	outer, inner Scope
	row          int // cells
	staged       []operand
	stages       int
	direct       operand // read in the last pass; costs is nil if there is none
	ints         arena[int]
}

// arena hands out zeroed slices from memory that reset makes free again.
type arena[T any] struct{ memory []T }

func (a *arena[T]) reset() { a.memory = a.memory[:0] }

func (a *arena[T]) take(n int) []T {
	used := len(a.memory)
	if used+n > cap(a.memory) {
		a.memory, used = make([]T, 0, 2*cap(a.memory)+n), 0
	}
	a.memory = a.memory[:used+n]
	part := a.memory[used : used+n : used+n]
	clear(part)
	return part
}

// Markets run millions of tiny joins, which should allocate only their result.
var (
	denseJoins   = sync.Pool{New: func() any { return new(denseJoin) }}
	denseWorkers = sync.Pool{New: func() any { return new(denseWorker) }}
)

// joinDense writes the step's message to out. Variables of the inputs that the
// step lacks take their values from given, by ID.
func joinDense(ctx context.Context, out []Cost, s Step, given []int, threads int) error {
	j := denseJoins.Get().(*denseJoin)
	defer j.release()
	j.prepare(s, given)
	count := len(out) / j.row
	perTask := max(1, taskCells/(j.row*s.Variable.Size))
	if count <= perTask {
		j.run(out, 0, count)
		return ctx.Err()
	}
	parallel.For(cmp.Or(threads, runtime.GOMAXPROCS(0)), (count+perTask-1)/perTask, func(_, task int) {
		if ctx.Err() == nil {
			j.run(out, task*perTask, min((task+1)*perTask, count))
		}
	})
	return ctx.Err()
}

func (j *denseJoin) release() {
	clear(j.staged[:cap(j.staged)])
	j.staged, j.direct = j.staged[:0], operand{}
	j.ints.reset()
	denseJoins.Put(j)
}

func (j *denseJoin) prepare(s Step, given []int) {
	j.frame = append(append(j.frame[:0], s.Separator...), s.Variable)
	j.start = j.ints.take(len(j.frame) + 1)
	for i, v := range j.frame {
		j.start[i+1] = j.start[i] + v.Size
	}
	split := len(s.Separator)
	for j.row = 1; split > 0; split-- {
		longer := j.row * s.Separator[split-1].Size
		block := longer * s.Variable.Size
		if j.row > 1 && block > blockCells && (j.row >= shortRow || block > wideBlockCells) {
			break
		}
		j.row = longer
	}
	j.outer, j.inner = j.frame[:split], j.frame[split:len(s.Separator)]

	for _, r := range s.Inputs {
		j.staged = append(j.staged, j.operand(r, given))
	}
	if split > 0 {
		slices.SortStableFunc(j.staged, func(a, b operand) int { return a.level - b.level })
	}
	for i := len(j.staged) - 1; i >= 0; i-- {
		if j.staged[i].access == contiguous {
			j.direct = j.staged[i]
			j.staged = slices.Delete(j.staged, i, i+1)
			break
		}
	}
	j.stages = 0
	for i := range j.staged {
		if j.opensStage(i) {
			j.stages++
		}
	}
}

func (j *denseJoin) opensStage(i int) bool { return i == 0 || j.staged[i].level != j.staged[i-1].level }

func (j *denseJoin) operand(r Relation, given []int) operand {
	scope := r.Scope()
	op := operand{positions: j.ints.take(len(scope)), tuple: j.ints.take(len(scope))}
	for i, v := range scope {
		at := j.frame.Index(v.ID)
		op.positions[i] = at
		if at < 0 {
			op.tuple[i] = given[v.ID]
		} else if at < len(j.outer) {
			op.level = max(op.level, at+1)
		}
	}
	costs, classes := j.stored(r)
	if costs == nil {
		op.access, op.relation = computed, r
		return op
	}
	op.offsets = j.ints.take(j.start[len(j.frame)])
	for i, stride := len(scope)-1, 1; i >= 0; i-- {
		switch at := op.positions[i]; {
		case at < 0 && classes != nil:
			costs = costs[classes[i][op.tuple[i]]:]
		case at < 0:
			costs = costs[op.tuple[i]*stride:]
		case classes != nil:
			copy(op.offsets[j.start[at]:], classes[i])
		default:
			for value := range scope[i].Size {
				op.offsets[j.start[at]+value] = value * stride
			}
		}
		stride *= scope[i].Size
	}
	op.costs = costs
	op.access, op.index = j.rowAccess(op.offsets)
	return op
}

// stored returns a relation's costs as a dense table or a classTable, or nil
// if it is better to compute them.
func (j *denseJoin) stored(r Relation) (costs []Cost, classes [][]int) {
	switch r := r.(type) {
	case *Table:
		if !r.sparse || r.scope.Cells() <= min(tabulatedCells, j.frame.Cells()) {
			return r.dense().costs, nil
		}
	case *Knapsack:
		if c := r.classes(); c != nil {
			return c.costs, c.offsets
		}
	case *Predicate:
		if r.scope.Cells() <= min(tabulatedCells, j.frame.Cells()/2) {
			return Tabulate(r.scope, r.At).costs, nil
		}
	}
	return nil, nil
}

func (j *denseJoin) rowAccess(offsets []int) (access, []int) {
	of := func(i int) []int { return offsets[j.start[len(j.outer)+i]:j.start[len(j.outer)+i+1]] }
	flat, adjacent := true, true
	for i, stride := len(j.inner)-1, 1; i >= 0; i-- {
		for value, offset := range of(i) {
			flat, adjacent = flat && offset == 0, adjacent && offset == value*stride
		}
		stride *= j.inner[i].Size
	}
	if adjacent {
		return contiguous, nil
	} else if flat {
		return constant, nil
	}
	index := j.ints.take(j.row)
	for i, n := len(j.inner)-1, 1; i >= 0; i-- {
		for value, offset := range slices.Backward(of(i)) {
			part := index[value*n:][:n]
			for k, rest := range index[:n] {
				part[k] = rest + offset
			}
		}
		n *= j.inner[i].Size
	}
	return gathered, index
}

// denseWorker is one core's scratch memory.
type denseWorker struct {
	values        []int // a tuple over the frame
	tuple         []int
	stages        []Cost
	zeros, called []Cost // one row each
	costs         arena[Cost]
}

func (j *denseJoin) worker() *denseWorker {
	w := denseWorkers.Get().(*denseWorker)
	w.values = append(w.values[:0], make([]int, len(j.frame))...)
	w.costs.reset()
	w.stages = w.costs.take(j.stages * j.row * j.frame[len(j.frame)-1].Size)
	w.zeros, w.called = w.costs.take(j.row), w.costs.take(j.row)
	return w
}

// run computes the message's rows from first up to end.
func (j *denseJoin) run(out []Cost, first, end int) {
	w := j.worker()
	defer denseWorkers.Put(w)
	size := j.frame[len(j.frame)-1].Size
	block := size * j.row
	j.outer.seek(w.values, first)
	changed := -1
	for r := first; r < end; r++ {
		var sum []Cost // the stage so far; nil stands for zeros
		free := w.stages
		for i := range j.staged {
			before := sum
			if j.opensStage(i) {
				sum, free = free[:block], free[block:]
			}
			if op := &j.staged[i]; op.level > changed {
				w.add(j, sum, before, op)
			}
		}
		dst := out[r*j.row:][:j.row]
		costs, offsets := j.locate(&j.direct, w.values)
		for x := range size {
			last := w.zeros
			if costs != nil {
				last = costs[offsets[x]:]
			}
			if x == 0 {
				rows.Add(dst, w.rowOf(sum, x), last)
			} else {
				rows.MinSum(dst, w.rowOf(sum, x), last)
			}
		}
		changed = j.outer.advance(w.values)
	}
}

func (w *denseWorker) rowOf(block []Cost, x int) []Cost {
	if block == nil {
		return w.zeros
	}
	return block[x*len(w.zeros):][:len(w.zeros)]
}

// locate returns an operand's costs from the outer tuple on, and the offset
// there of each value of the eliminated variable.
func (j *denseJoin) locate(op *operand, values []int) ([]Cost, []int) {
	if op.costs == nil {
		return nil, nil
	}
	base := 0
	for i, value := range values[:op.level] {
		base += op.offsets[j.start[i]+value]
	}
	return op.costs[base:], op.offsets[j.start[len(j.frame)-1]:]
}

// add sets the block sum to the block before plus an operand.
func (w *denseWorker) add(j *denseJoin, sum, before []Cost, op *operand) {
	costs, offsets := j.locate(op, w.values)
	for x := range j.frame[len(j.frame)-1].Size {
		dst, a := w.rowOf(sum, x), w.rowOf(before, x)
		switch op.access {
		case constant:
			rows.AddConstant(dst, a, costs[offsets[x]])
		case contiguous:
			rows.Add(dst, a, costs[offsets[x]:])
		case gathered:
			rows.AddGathered(dst, a, costs[offsets[x]:], op.index)
		case computed:
			rows.Add(dst, a, w.compute(j, op, x))
		}
	}
}

func (w *denseWorker) compute(j *denseJoin, op *operand, x int) []Cost {
	w.values[len(j.frame)-1] = x
	w.tuple = append(w.tuple[:0], op.tuple...)
	for cell := range w.called {
		for i, at := range op.positions {
			if at >= 0 {
				w.tuple[i] = w.values[at]
			}
		}
		w.called[cell] = op.relation.At(w.tuple)
		j.inner.advance(w.values[len(j.outer):])
	}
	return w.called
}
