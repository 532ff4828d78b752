package graph

// AddTo adds terms to sum, element by element.
func AddTo(sum, terms []float64) {
	for i, x := range terms {
		sum[i] += x
	}
}

// A Bitset is a set of small integers.
type Bitset []uint64

// NewBitset returns an empty set for the integers below size.
func NewBitset(size int32) Bitset { return make(Bitset, (size+63)/64) }

// Has reports whether i is in the set.
func (s Bitset) Has(i int32) bool { return s[i>>6]>>(i&63)&1 != 0 }

// Add puts i in the set.
func (s Bitset) Add(i int32) { s[i>>6] |= 1 << (i & 63) }

// Remove takes i out of the set.
func (s Bitset) Remove(i int32) { s[i>>6] &^= 1 << (i & 63) }

// Buckets lists the indices that hold each of the labels 0..count-1, in rising order.
func Buckets(labels []int32, count int32) [][]int32 {
	sizes := make([]int32, count)
	for _, l := range labels {
		sizes[l]++
	}
	lists, backing := make([][]int32, count), make([]int32, len(labels))
	for l, size := range sizes {
		lists[l], backing = backing[:0:size], backing[size:]
	}
	for i, l := range labels {
		lists[l] = append(lists[l], int32(i))
	}
	return lists
}

// UpTo returns 0..n-1.
func UpTo(n int32) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

// Resized returns a list of length n with any contents, in the old one's space if it fits.
func Resized[T any](list []T, n int32) []T {
	if int(n) > cap(list) {
		return make([]T, n, n+n/2)
	}
	return list[:n]
}
