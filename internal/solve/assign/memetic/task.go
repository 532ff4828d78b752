package memetic

import (
	"math"
	"math/rand/v2"
)

// Member is one placement of a population.
type Member struct {
	// At is the node of each operator.
	At []int32
	// Cost is the placement's cost, up to a constant.
	Cost float64
	// Excess measures how far it breaks its limits; 0 if it is feasible.
	Excess float64
}

// Beats orders members by excess, then by cost.
func (m *Member) Beats(other *Member) bool {
	if m.Excess != other.Excess {
		return m.Excess < other.Excess
	}
	return m.Cost < other.Cost
}

// Keep records a placement if it beats the member, and says whether it did.
func (m *Member) Keep(at []int32, cost, excess float64) bool {
	if !(&Member{Cost: cost, Excess: excess}).Beats(m) {
		return false
	}
	copy(m.At, at)
	m.Cost, m.Excess = cost, excess
	return true
}

// Worker makes one child at a time. The child must depend on the task alone,
// never on what the worker did before: that keeps threads out of the result.
type Worker interface {
	MakeChild(t *Task)
}

// Task asks for one child.
type Task struct {
	// First and Second are placements to recombine, which must not be changed.
	// They are one placement if it is only to be improved, and nil for an initial member.
	First, Second []int32
	// Best is the best placement so far; nil in the first round.
	Best []int32
	// Method is the local search to use, below Engine.Methods.
	Method int
	Rand   *rand.Rand
	// Child receives the best placement found, through Keep. Any beats it at first.
	Child *Member

	source      rand.PCG
	work, spent float64 // ns
	nextPoll    float64
	stopped     func() bool
	pause       func()
	nextPause   float64
	_           [64]byte // keeps two threads' counters off one cache line
}

// pollWork is the work, in ns, between two looks at whether the run has ended.
const pollWork = 200e3

// NewTask returns a task for an initial member of the given size, with work ns to spend.
func NewTask(size int, seed uint64, work float64) *Task {
	t := &Task{stopped: func() bool { return false }, pause: func() {}}
	t.Rand = rand.New(&t.source)
	t.reset(&Member{At: make([]int32, size)}, seed, work)
	return t
}

func (t *Task) reset(child *Member, seed uint64, work float64) {
	t.source.Seed(seed, ^seed)
	t.work, t.spent, t.nextPoll = max(0, work), 0, 0
	t.nextPause = t.turnEnd()
	child.Cost, child.Excess = math.Inf(1), math.Inf(1)
	t.Child = child
}

// Spend counts work, in estimated nanoseconds, and says whether to go on.
func (t *Task) Spend(ns int) bool {
	t.spent += float64(ns)
	if t.spent >= t.nextPoll {
		t.nextPoll = t.spent + pollWork
		if t.spent >= t.nextPause {
			t.nextPause = t.turnEnd()
			t.pause()
		}
		if t.stopped() {
			t.work = -1
		}
	}
	return t.spent < t.work
}

// turnEnd is the work at which the task next offers its thread to another. Long turns repay filling the
// cache, and short last ones let the threads end together. Some tasks run over.
func (t *Task) turnEnd() float64 { return t.spent + math.Abs(t.work-t.spent)*2/3 }

// Left is the work that remains, in ns.
func (t *Task) Left() float64 { return max(0, t.work-t.spent) }

// Stopped says whether the whole search has ended, as of the last Spend.
func (t *Task) Stopped() bool { return t.work < 0 }
