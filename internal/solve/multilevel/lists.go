package multilevel

func addTo(sum, terms []float64) {
	for i, x := range terms {
		sum[i] += x
	}
}

// A bitset is a set of small integers.
type bitset []uint64

func newBitset(size int32) bitset { return make(bitset, (size+63)/64) }

func (s bitset) has(i int32) bool { return s[i>>6]>>(i&63)&1 != 0 }
func (s bitset) add(i int32)      { s[i>>6] |= 1 << (i & 63) }
func (s bitset) remove(i int32)   { s[i>>6] &^= 1 << (i & 63) }

// buckets lists the indices that hold each of the labels 0..count-1, in rising order.
func buckets(labels []int32, count int32) [][]int32 {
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

// upTo returns 0..n-1.
func upTo(n int32) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

func resized[T any](list []T, n int32) []T {
	if int(n) > cap(list) {
		return make([]T, n, n+n/2)
	}
	return list[:n]
}
