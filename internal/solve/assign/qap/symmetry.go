package qap

import (
	"math"
	"slices"
)

// Limits of the search for symmetries. A mesh has up to 8; where there are
// very many, as in a hypercube, a few of them would not help.
const (
	maxSymmetries    = 16
	symmetryAttempts = 16 // times n^2
)

// findSymmetries lists the permutations of the nodes that change no cost, the
// identity among them, or nothing if there are too many. Mirror images of one
// placement look unrelated, and make poor parents, until they are aligned.
func (p *problem) findSymmetries() (found [][]int32) {
	n := p.n
	image, used := make([]int32, n), make([]bool, n)
	attempts := symmetryAttempts * n * n
	// A node can only map to one with the same distances, in some order.
	signature := make([]uint64, n)
	for cell, d := range p.distance {
		h := math.Float64bits(d)
		signature[cell/n] += (h ^ h>>32) * (h>>40 | 1)
	}
	var extend func(node int) bool
	extend = func(node int) bool {
		if node == n {
			found = append(found, slices.Clone(image))
			return len(found) <= maxSymmetries
		}
		for k := range n {
			if used[k] || signature[k] != signature[node] {
				continue
			}
			if attempts--; attempts < 0 {
				return false
			}
			if p.mapsAlike(image[:node], k) {
				image[node], used[k] = int32(k), true
				if !extend(node + 1) {
					return false
				}
				used[k] = false
			}
		}
		return true
	}
	if !extend(0) || len(found) == 1 {
		return nil
	}
	return found
}

// mapsAlike reports whether the node after those in image may map to node k.
func (p *problem) mapsAlike(image []int32, k int) bool {
	n, node := p.n, len(image)
	for other, to := range image {
		if p.distance[node*n+other] != p.distance[k*n+int(to)] || p.distance[other*n+node] != p.distance[int(to)*n+k] {
			return false
		}
	}
	for i := range n {
		if p.linear[i*n+node] != p.linear[i*n+k] {
			return false
		}
	}
	return true
}

// align turns a placement into whichever of its images is nearest to a model.
func (p *problem) align(at, model []int32) {
	var nearest []int32
	var least float64
	for _, image := range p.symmetries {
		sum := 0.0
		for i, node := range model {
			sum += p.distance[int(node)*p.n+int(image[at[i]])]
		}
		if nearest == nil || sum < least {
			nearest, least = image, sum
		}
	}
	if nearest != nil {
		for i, node := range at {
			at[i] = nearest[node]
		}
	}
}
