package dcop

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
)

// In O-DPOP (Petcu and Faltings, AAAI 2006) no table is sent. A parent asks a child for its
// next valuation: one tuple over the child's separator, with the least cost of its subtree
// there. Valuations come cheapest first, so the last one bounds all that are not sent yet. A
// variable asks its children only until one tuple of its own is no dearer than any that those
// bounds leave possible. A root's first valuation is the optimum.
//
// A variable finds its valuations by best-first search over partial tuples. The search has a
// stage for each child, which is a hash rank join (Ilyas, Aref and Elmagarmid, VLDB 2003), and
// then one for each variable that no child mentions.

// valuation is a tuple, as a key, with its cost.
type valuation struct {
	key  uint64
	cost Cost
}

// partialTuple has values for the variables of the stages before stage.
type partialTuple struct {
	valuation
	// bound adds the least cost of the stages from stage on.
	bound Cost
	stage int
}

// openNode is one variable of O-DPOP.
type openNode struct {
	run *openRun
	// frame is the variable and its separator. Keys are over it, with 0 for a missing value.
	frame  Scope
	tuple  []int // scratch, over frame
	stages []openStage
	queue  *heap.Heap[partialTuple]
	// sent gives the variable's best value for each tuple that it has sent.
	sent map[uint64]int
}

// openStage extends partial tuples by a child's valuations, or else by a variable's values.
type openStage struct {
	// shared and added are the places in the frame of the stage's variables that earlier
	// stages have, and of the others.
	shared, added []int
	// known says which places of the frame have values after the stage.
	known []bool
	// relations are those that the stage completes, and limits others that can forbid its tuples.
	relations, limits []Relation
	// least is the least cost of the stage's relations, and after that of all later stages.
	least, after Cost

	child *openNode
	// waiting and received hold the partial tuples and the child's valuations, by their shared values.
	waiting, received map[uint64][]valuation
	// cheapest is the least cost in waiting, and last that of the child's last valuation. Either is
	// Forbidden if there is none.
	cheapest, last Cost
}

// openRun holds what the variables of one run share.
type openRun struct {
	*solver
	ctx   context.Context
	stats Stats
	held  int64 // bytes
	tuple []int // scratch
	err   error
}

const (
	// openEntryBytes is about the memory of a tuple in a queue or a hash table.
	openEntryBytes = 64
	// openStepWork is the time to form and queue a tuple, in cells of a dense join.
	openStepWork = 400
)

// runOpen is O-DPOP.
func (s *solver) runOpen(ctx context.Context) (*Result, error) {
	run, limits := &openRun{solver: s, ctx: ctx}, newLimits(s.problem, s.tree)
	nodes, messages := make([]*openNode, len(s.tree.Nodes)), make([]*Table, len(s.tree.Nodes))
	for at, id := range s.tree.Order {
		n := &s.tree.Nodes[id]
		if n.work() >= maxKeys {
			return nil, &TooLargeError{Variant: Open, Memory: n.work() * openEntryBytes, MemoryLimit: s.Memory}
		}
		nodes[id] = run.newNode(n, nodes, limits.filters(n, at+1))
		if n.Parent < 0 {
			messages[id] = Constant(nodes[id].next().cost)
		}
		if run.err != nil {
			return nil, run.err
		}
	}
	return s.finish(&Result{Variant: Open, Stats: run.stats}, messages, func(id int, assignment []int) error {
		separator := s.tree.Nodes[id].Separator
		assignment[id] = nodes[id].sent[keyOf(separator, separator.Pick(nil, assignment))]
		return nil
	})
}

// newNode lays out a variable's stages, and asks each child for its first valuation.
func (r *openRun) newNode(n *Node, nodes []*openNode, filters []Relation) *openNode {
	o := &openNode{run: r, frame: append(Scope{n.Variable}, n.Separator...), sent: map[uint64]int{}}
	o.tuple = make([]int, len(o.frame))
	o.queue = heap.New(func(a, b partialTuple) bool { return a.bound < b.bound || a.bound == b.bound && a.stage > b.stage })
	for _, child := range n.Children {
		o.addStage(r.tree.Nodes[child].Separator, nodes[child])
	}
	for i := range o.frame {
		if len(o.stages) == 0 || !o.stages[len(o.stages)-1].known[i] {
			o.addStage(o.frame[i:i+1], nil)
		}
	}
	for _, i := range n.Relations {
		o.attach(r.problem.Relations[i], true)
	}
	for _, filter := range filters {
		o.attach(filter, false)
	}
	var bound Cost
	for i := range slices.Backward(o.stages) {
		stage := &o.stages[i]
		stage.after = bound
		bound = bound.Plus(stage.least)
		if stage.child != nil {
			o.ask(i)
			bound = bound.Plus(stage.last)
		}
	}
	if bound != Forbidden {
		o.queue.Push(partialTuple{bound: bound})
	}
	return o
}

func (o *openNode) addStage(scope Scope, child *openNode) {
	stage := openStage{known: make([]bool, len(o.frame)), child: child, cheapest: Forbidden}
	if child != nil {
		stage.waiting, stage.received = map[uint64][]valuation{}, map[uint64][]valuation{}
	}
	if len(o.stages) > 0 {
		copy(stage.known, o.stages[len(o.stages)-1].known)
	}
	for _, v := range scope {
		if at := o.frame.Index(v.ID); stage.known[at] {
			stage.shared = append(stage.shared, at)
		} else {
			stage.known[at] = true
			stage.added = append(stage.added, at)
		}
	}
	o.stages = append(o.stages, stage)
}

// attach gives a relation to the first stage that knows all its variables. One that is not the
// variable's own only forbids. A knapsack can do that with some of its variables.
func (o *openNode) attach(r Relation, own bool) {
	_, knapsack := r.(*Knapsack)
	for i := range o.stages {
		stage := &o.stages[i]
		complete := !slices.ContainsFunc(r.Scope(), func(v Variable) bool {
			at := o.frame.Index(v.ID)
			return at < 0 || !stage.known[at]
		})
		if complete && own {
			stage.relations = append(stage.relations, r)
			stage.least = stage.least.Plus(r.span().least)
		} else if complete || knapsack {
			stage.limits = append(stage.limits, r)
		}
		if complete {
			return
		}
	}
}

// next returns the cheapest valuation that has not been sent, with its key over the separator.
// It costs Forbidden if there is none, or the run has failed.
func (o *openNode) next() valuation {
	for o.run.err == nil {
		// A valuation that a child has yet to send gives a tuple no cheaper than threshold.
		threshold, toAsk := Forbidden, -1
		for i := range o.stages {
			stage := &o.stages[i]
			if bound := stage.cheapest.Plus(stage.last).Plus(stage.least).Plus(stage.after); bound < threshold {
				threshold, toAsk = bound, i
			}
		}
		if o.queue.Len() > 0 {
			first := o.queue.Pop()
			if first.bound > threshold {
				o.queue.Push(first)
				o.ask(toAsk)
			} else if first.stage < len(o.stages) {
				o.expand(first)
			} else if v, fresh := o.send(first.valuation); fresh {
				return v
			}
		} else if toAsk >= 0 {
			o.ask(toAsk)
		} else {
			break
		}
	}
	return valuation{cost: Forbidden}
}

// send eliminates the variable from a whole tuple, unless a cheaper value has come before.
func (o *openNode) send(whole valuation) (v valuation, fresh bool) {
	size := uint64(o.frame[0].Size)
	v = valuation{whole.key / size, whole.cost}
	if _, done := o.sent[v.key]; done {
		return v, false
	}
	o.sent[v.key] = int(whole.key % size)
	return v, true
}

// ask takes a child's next valuation, and joins it with the partial tuples that wait for it.
func (o *openNode) ask(i int) {
	stage := &o.stages[i]
	v := stage.child.next()
	stage.last = v.cost
	if v.cost == Forbidden {
		return
	}
	o.run.stats.record(1, 1)
	o.run.held += openEntryBytes
	separator, values := stage.child.frame[1:], stage.child.tuple[1:]
	unkey(separator, values, v.key)
	for j, variable := range separator {
		o.tuple[o.frame.Index(variable.ID)] = values[j]
	}
	shared := o.keyAt(stage.shared)
	v.key = o.keyAt(stage.added)
	stage.received[shared] = append(stage.received[shared], v)
	for _, partial := range stage.waiting[shared] {
		o.join(i, partial, v)
	}
}

// expand takes a partial tuple through its next stage.
func (o *openNode) expand(partial partialTuple) {
	stage := &o.stages[partial.stage]
	if stage.child == nil {
		for value := range o.frame[stage.added[0]].Size {
			o.tuple[stage.added[0]] = value
			o.join(partial.stage, partial.valuation, valuation{key: o.keyAt(stage.added)})
		}
		return
	}
	unkey(o.frame, o.tuple, partial.key)
	shared := o.keyAt(stage.shared)
	stage.cheapest = min(stage.cheapest, partial.cost)
	stage.waiting[shared] = append(stage.waiting[shared], partial.valuation)
	for _, v := range stage.received[shared] {
		o.join(partial.stage, partial.valuation, v)
	}
}

// keyAt returns the key of the scratch tuple's values at some places.
func (o *openNode) keyAt(places []int) (key uint64) {
	for i := len(o.frame) - 1; i >= 0; i-- {
		key *= uint64(o.frame[i].Size)
		if slices.Contains(places, i) {
			key += uint64(o.tuple[i])
		}
	}
	return key
}

// join queues a partial tuple with what a stage adds to it, unless that is forbidden.
func (o *openNode) join(i int, partial, added valuation) {
	stage, joined := &o.stages[i], valuation{partial.key + added.key, partial.cost.Plus(added.cost)}
	unkey(o.frame, o.tuple, joined.key)
	costOf := func(r Relation) Cost {
		tuple := o.run.tuple[:0]
		for _, v := range r.Scope() {
			if at := o.frame.Index(v.ID); at >= 0 && stage.known[at] {
				tuple = append(tuple, o.tuple[at])
			} else {
				tuple = append(tuple, Unset)
			}
		}
		o.run.tuple = tuple
		return r.At(tuple)
	}
	for _, r := range stage.relations {
		joined.cost = joined.cost.Plus(costOf(r))
	}
	bound := joined.cost.Plus(stage.after)
	if bound != Forbidden && !slices.ContainsFunc(stage.limits, func(r Relation) bool { return costOf(r) == Forbidden }) {
		o.queue.Push(partialTuple{joined, bound, i + 1})
		o.run.held += openEntryBytes
	}
	o.run.step()
}

// step counts work, and fails the run once it has passed a limit.
func (r *openRun) step() {
	r.stats.Work += openStepWork
	switch {
	case r.held > r.Memory:
		r.err = &TooLargeError{Variant: Open, Memory: float64(r.held), MemoryLimit: r.Memory, AtLeast: true}
	case r.stats.Work > r.Work:
		r.err = &TooLargeError{Variant: Open, Work: r.stats.Work, WorkLimit: r.Work, AtLeast: true}
	default:
		r.err = r.ctx.Err()
	}
}
