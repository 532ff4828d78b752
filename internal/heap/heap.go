// Package heap holds binary heaps that, unlike container/heap, keep their items unboxed and so
// allocate only to grow.
package heap

// Heap yields its items least first.
type Heap[T any] struct {
	less  func(a, b T) bool
	items []T
}

// New returns an empty heap.
func New[T any](less func(a, b T) bool) *Heap[T] { return &Heap[T]{less: less} }

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.items) }

// Push adds an item.
func (h *Heap[T]) Push(item T) {
	i := len(h.items)
	h.items = append(h.items, item)
	for ; i > 0 && h.less(item, h.items[(i-1)/2]); i = (i - 1) / 2 {
		h.items[i] = h.items[(i-1)/2]
	}
	h.items[i] = item
}

// Pop removes and returns the least item of a heap that is not empty.
func (h *Heap[T]) Pop() T {
	n := len(h.items) - 1
	least, item, i := h.items[0], h.items[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && h.less(h.items[child+1], h.items[child]) {
			child++
		}
		if !h.less(h.items[child], item) {
			break
		}
		h.items[i] = h.items[child]
	}
	h.items[i] = item
	h.items = h.items[:n]
	return least
}
