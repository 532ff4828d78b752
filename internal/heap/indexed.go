package heap

// Indexed is an addressable priority queue of small integers: it yields the item of the greatest
// priority first, and an item's priority can change. Among equal priorities it favours the item
// set last, which keeps a local search moving along one stretch of a boundary.
//
// It is not built on Heap because comparisons through a function do not inline, and these are the
// inner loop of graph refinement.
type Indexed struct {
	entries []entry
	place   []int32 // by item, one more than its index in entries; 0 if absent
}

type entry struct {
	priority float64
	item     int32
}

// NewIndexed returns an empty queue for the items below n.
func NewIndexed(n int32) Indexed { return Indexed{place: make([]int32, n)} }

// Sibling returns an empty queue that shares h's index. No item may be in both at once.
func (h *Indexed) Sibling() Indexed { return Indexed{place: h.place} }

// Empty reports whether no item is queued.
func (h *Indexed) Empty() bool { return len(h.entries) == 0 }

// Has reports whether an item is queued.
func (h *Indexed) Has(item int32) bool { return h.place[item] != 0 }

// Max returns the greatest priority in a queue that is not empty.
func (h *Indexed) Max() float64 { return h.entries[0].priority }

// Priority returns that of a queued item.
func (h *Indexed) Priority(item int32) float64 { return h.entries[h.place[item]-1].priority }

// Set inserts an item or changes its priority.
func (h *Indexed) Set(item int32, priority float64) {
	e, i := entry{priority, item}, int(h.place[item])-1
	switch {
	case i < 0:
		h.entries = append(h.entries, e)
		h.siftUp(len(h.entries)-1, e)
	case priority >= h.entries[i].priority:
		h.siftUp(i, e)
	default:
		h.siftDown(i, e)
	}
}

// Pop removes and returns the item of the greatest priority.
func (h *Indexed) Pop() int32 {
	top, last := h.entries[0].item, h.entries[len(h.entries)-1]
	h.entries = h.entries[:len(h.entries)-1]
	h.place[top] = 0
	if !h.Empty() {
		h.siftDown(0, last)
	}
	return top
}

// Clear empties the queue, in time proportional to its length.
func (h *Indexed) Clear() {
	for _, e := range h.entries {
		h.place[e.item] = 0
	}
	h.entries = h.entries[:0]
}

func (h *Indexed) put(i int, e entry) { h.entries[i], h.place[e.item] = e, int32(i+1) }

func (h *Indexed) siftUp(i int, e entry) {
	for ; i > 0 && h.entries[(i-1)/2].priority <= e.priority; i = (i - 1) / 2 {
		h.put(i, h.entries[(i-1)/2])
	}
	h.put(i, e)
}

func (h *Indexed) siftDown(i int, e entry) {
	for child := 2*i + 1; child < len(h.entries); i, child = child, 2*child+1 {
		if child+1 < len(h.entries) && h.entries[child+1].priority > h.entries[child].priority {
			child++
		}
		if h.entries[child].priority < e.priority {
			break
		}
		h.put(i, h.entries[child])
	}
	h.put(i, e)
}
