package kernel

import "math"

// Lanes is the number of float32 values in a vector.
const Lanes = 8

// Padded rounds n up to a whole number of vectors.
func Padded(n int) int { return (n + Lanes - 1) &^ (Lanes - 1) }

// AddOuter adds u[i]*v[k] to table[i*len(v)+k]. Rows where u is 0 cost nothing.
// v must be finite, and its length a multiple of Lanes.
func AddOuter(table, u, v []float32) {
	_ = table[: len(u)*len(v) : len(table)]
	if useAVX2 && len(u) > 0 {
		addOuter32(first[float32](table), &u[0], first[float32](v), len(u), len(v))
		return
	}
	addOuterGo(table, u, v)
}

func addOuterGo(table, u, v []float32) {
	for i, scale := range u {
		if scale != 0 {
			addScaledGo(table[i*len(v):][:len(v)], v, scale)
		}
	}
}

// PairIndex locates the pair i <= j in a triangular table. The table is a run
// of strips, each Lanes columns wide and reaching down to its last column's
// diagonal, so the cells of a column are Lanes apart. Cells with i >= j are
// padding, which callers fill with +Inf.
func PairIndex(i, j int) int {
	strip := j &^ (Lanes - 1)
	return strip*(strip+Lanes)>>1 + i*Lanes + j - strip
}

// PairCells is the length of a triangular table over n items.
func PairCells(n int) int { return PairIndex(0, Padded(n)) }

// UpdatePairs adds (u[i]-u[j])*(v[j]-v[i]) to each cell of a triangular table,
// and sets least[j] to the minimum of column j. u, v and least have one length,
// a multiple of Lanes.
func UpdatePairs(table, u, v, least []float32) {
	n := Padded(len(u))
	if n == 0 {
		return
	}
	_, _, _, _ = table[PairCells(n)-1], u[n-1], v[n-1], least[n-1]
	if useAVX2 {
		updatePairs32(&table[0], &u[0], &v[0], &least[0], n)
		return
	}
	updatePairsGo(table, u, v, least)
}

func updatePairsGo(table, u, v, least []float32) {
	for j := range u {
		low, at := float32(math.Inf(1)), PairIndex(0, j)
		for i := range Padded(j + 1) {
			table[at] += float32((u[i] - u[j]) * (v[j] - v[i]))
			if table[at] < low {
				low = table[at]
			}
			at += Lanes
		}
		least[j] = low
	}
}
