package qap

import "math/rand/v2"

// metricViolations is the share of violated triangles up to which a matrix passes for a
// geometry. Independent uniform entries have one in six.
const metricViolations = 0.05

// triangleViolations estimates the share of triples in a square matrix that break the
// triangle inequality.
func triangleViolations(n int, m []float64) float64 {
	const samples = 4000
	r, count := rand.New(rand.NewPCG(0, 0)), 0
	for range samples {
		if i, j, k := r.IntN(n), r.IntN(n), r.IntN(n); m[i*n+k]+m[k*n+j] < m[i*n+j] {
			count++
		}
	}
	return float64(count) / samples
}

// transposed returns the transpose of a square matrix.
func transposed(n int, m []float64) []float64 {
	t := make([]float64, len(m))
	for cell, v := range m {
		t[cell%n*n+cell/n] = v
	}
	return t
}

// inverse returns the inverse of a permutation.
func inverse(p []int32) []int32 {
	q := make([]int32, len(p))
	for i, k := range p {
		q[k] = int32(i)
	}
	return q
}
