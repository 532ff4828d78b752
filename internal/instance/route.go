package instance

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
)

// addRoutes fills in the cheapest route for each pair of classes without a link,
// by Dijkstra's method from each class that lacks one.
func (n *Network) addRoutes(classSites []int32) {
	r := router{n: n, out: make([][]int32, len(classSites)), reach: make([]reach, len(classSites)), done: make([]bool, len(classSites))}
	r.queue = heap.New(func(a, b reach) bool { return a.compare(b) < 0 })
	for i, link := range n.Links {
		r.out[link.fromClass] = append(r.out[link.fromClass], int32(i))
	}
	for from := range classSites {
		if len(r.out[from]) == len(classSites)-1 {
			continue
		}
		if n.last == nil {
			n.last = slices.Repeat([]int32{None}, n.SiteClasses*n.SiteClasses)
		}
		row := from * n.SiteClasses
		r.last = n.last[row : row+n.SiteClasses]
		r.search(int32(from))
		for to, reach := range r.reach {
			if to != from && n.direct[row+to] == None {
				n.ClassCost[row+to], n.ClassLatency[row+to] = reach.cost, reach.latency
			}
		}
	}
}

// reach measures a route to a class.
type reach struct {
	cost, latency float64
	hops, class   int32
}

// compare orders routes by cost, latency and links. Sums that differ by
// rounding alone, such as 0.1+0.2 and 0.3, are a tie.
func (a reach) compare(b reach) int {
	const rounding = 1e-12
	for _, pair := range [2][2]float64{{a.cost, b.cost}, {a.latency, b.latency}} {
		if pair[0] < pair[1]*(1-rounding) {
			return -1
		}
		if pair[1] < pair[0]*(1-rounding) {
			return 1
		}
	}
	return int(a.hops - b.hops)
}

type router struct {
	n     *Network
	out   [][]int32 // links by class
	reach []reach
	done  []bool
	last  []int32
	queue *heap.Heap[reach]
}

func (r *router) search(from int32) {
	for class := range r.reach {
		r.reach[class], r.done[class] = reach{cost: math.Inf(1), latency: math.Inf(1)}, false
	}
	r.reach[from] = reach{class: from}
	r.queue.Push(r.reach[from])
	for r.queue.Len() > 0 {
		class := r.queue.Pop().class
		if r.done[class] {
			continue
		}
		r.done[class] = true
		here := r.reach[class]
		for _, i := range r.out[class] {
			link := &r.n.Links[i]
			if r.done[link.toClass] {
				continue
			}
			next := reach{here.cost + link.Cost, here.latency + link.Latency, here.hops + 1, link.toClass}
			order := next.compare(r.reach[next.class])
			if order < 0 || order == 0 && r.namedFirst(i, r.last[next.class]) {
				r.reach[next.class], r.last[next.class] = next, i
			}
			if order < 0 {
				r.queue.Push(next)
			}
		}
	}
}

// namedFirst reports whether the route that ends with link a comes before the
// equally long one that ends with b, by the first site name in which they differ.
func (r *router) namedFirst(a, b int32) (first bool) {
	for a != b {
		x, y := &r.n.Links[a], &r.n.Links[b]
		if x.From != y.From {
			first = r.n.Sites[x.From] < r.n.Sites[y.From]
		}
		a, b = r.last[x.fromClass], r.last[y.fromClass]
	}
	return first
}
