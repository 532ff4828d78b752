package multilevel

type heapEntry struct {
	gain   float64
	vertex int32
}

// A heap orders vertices by gain, largest first. Among equals it favours the latest, which keeps
// a search moving along one stretch of boundary.
type heap struct {
	entries []heapEntry
	place   []int32 // by vertex, one more than its index in entries; 0 if absent
}

func (h *heap) empty() bool        { return len(h.entries) == 0 }
func (h *heap) has(v int32) bool   { return h.place[v] != 0 }
func (h *heap) top() heapEntry     { return h.entries[0] }
func (h *heap) of(v int32) float64 { return h.entries[h.place[v]-1].gain }

// set inserts v or changes its gain.
func (h *heap) set(v int32, gain float64) {
	e, i := heapEntry{gain, v}, int(h.place[v])-1
	switch {
	case i < 0:
		h.entries = append(h.entries, e)
		h.rise(len(h.entries)-1, e)
	case gain >= h.entries[i].gain:
		h.rise(i, e)
	default:
		h.sink(i, e)
	}
}

func (h *heap) pop() heapEntry {
	top, last := h.entries[0], h.entries[len(h.entries)-1]
	h.entries = h.entries[:len(h.entries)-1]
	h.place[top.vertex] = 0
	if !h.empty() {
		h.sink(0, last)
	}
	return top
}

func (h *heap) clear() {
	for _, e := range h.entries {
		h.place[e.vertex] = 0
	}
	h.entries = h.entries[:0]
}

func (h *heap) put(i int, e heapEntry) {
	h.entries[i], h.place[e.vertex] = e, int32(i+1)
}

func (h *heap) rise(i int, e heapEntry) {
	for i > 0 {
		parent := (i - 1) / 2
		if h.entries[parent].gain > e.gain {
			break
		}
		h.put(i, h.entries[parent])
		i = parent
	}
	h.put(i, e)
}

func (h *heap) sink(i int, e heapEntry) {
	for child := 2*i + 1; child < len(h.entries); child = 2*i + 1 {
		if child+1 < len(h.entries) && h.entries[child+1].gain > h.entries[child].gain {
			child++
		}
		if h.entries[child].gain < e.gain {
			break
		}
		h.put(i, h.entries[child])
		i = child
	}
	h.put(i, e)
}
