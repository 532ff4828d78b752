package lp

// vector is a sparse vector, in no order.
type vector struct {
	index []int32
	value []float64
}

func (v *vector) reset() { v.truncate(0) }

func (v *vector) truncate(n int) { v.index, v.value = v.index[:n], v.value[:n] }

func (v *vector) push(i int32, x float64) {
	v.index, v.value = append(v.index, i), append(v.value, x)
}

// remove takes out the entry at index i, which must exist, and returns it.
func (v *vector) remove(i int32) float64 {
	k, last := 0, len(v.index)-1
	for v.index[k] != i {
		k++
	}
	x := v.value[k]
	v.index[k], v.value[k] = v.index[last], v.value[last]
	v.truncate(last)
	return x
}

// addTo adds scale times v to a dense vector.
func (v *vector) addTo(dense []float64, scale float64) {
	value := v.value[:len(v.index)]
	for k, i := range v.index {
		dense[i] += scale * value[k]
	}
}

func (v *vector) dot(dense []float64) float64 {
	value, sum := v.value[:len(v.index)], 0.0
	for k, i := range v.index {
		sum += dense[i] * value[k]
	}
	return sum
}

// emptied returns n empty vectors, reusing the storage of vs.
func emptied(vs []vector, n int) []vector {
	for len(vs) < n {
		vs = append(vs, vector{})
	}
	for i := range vs {
		vs[i].reset()
	}
	return vs[:n]
}

// filled returns n copies of x, reusing the storage of s.
func filled[T any](s []T, n int, x T) []T {
	s = s[:0]
	for range n {
		s = append(s, x)
	}
	return s
}

// etas is a sequence of elementary matrices, each a pivot index and a vector.
type etas struct {
	pivot   []int32
	end     []int32 // of each vector in entries
	entries vector
}

func (e *etas) reset() {
	e.pivot, e.end = e.pivot[:0], e.end[:0]
	e.entries.reset()
}

// close makes the entries pushed since the last call into a matrix, unless
// there are none.
func (e *etas) close(pivot int32) {
	if end := int32(len(e.entries.index)); end > e.start(len(e.end)) {
		e.pivot, e.end = append(e.pivot, pivot), append(e.end, end)
	}
}

func (e *etas) start(k int) int32 {
	if k == 0 {
		return 0
	}
	return e.end[k-1]
}

func (e *etas) at(k int) vector {
	from, to := e.start(k), e.end[k]
	return vector{e.entries.index[from:to], e.entries.value[from:to]}
}
