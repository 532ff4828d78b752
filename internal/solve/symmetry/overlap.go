package symmetry

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/instance"
)

// holding says that an item, such as a node, holds some weight of a key, such as an operator's
// replicas. All the items that hold one key are of one class.
type holding struct {
	key    uint64
	item   int32
	weight int64
}

// matchHoldings returns a permutation of the items, within their classes, under which what they
// hold now overlaps most with what they held before.
func matchHoldings(class []int32, now, before []holding) []int32 {
	now, before = merged(now), merged(before)
	m := newMatching(len(class))
	m.pairEquals(now, before)
	now = slices.DeleteFunc(now, func(h holding) bool { return m.right[h.item] != instance.None })
	before = slices.DeleteFunc(before, func(h holding) bool { return m.left[h.item] != instance.None })
	m.maximise(overlaps(len(class), now, before))
	m.complete(class)
	return m.right
}

// merged sorts holdings by key, and sums those of one item.
func merged(holdings []holding) []holding {
	slices.SortFunc(holdings, func(a, b holding) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.item, b.item)
	})
	sums := holdings[:0]
	for _, h := range holdings {
		if n := len(sums) - 1; n >= 0 && sums[n].key == h.key && sums[n].item == h.item {
			sums[n].weight += h.weight
		} else {
			sums = append(sums, h)
		}
	}
	return sums
}

// matching pairs the items as they are now, on the left, with the items as they were, on the right.
type matching struct {
	right []int32 // by left item; None if it is free
	left  []int32 // by right item
}

func newMatching(items int) matching {
	none := []int32{instance.None}
	return matching{slices.Repeat(none, items), slices.Repeat(none, items)}
}

func (m matching) pair(left, right int32) { m.right[left], m.left[right] = right, left }

// pairEquals pairs the items that hold exactly the same, which some best matching does.
func (m matching) pairEquals(now, before []holding) {
	// A content keeps one key whole, so that items of two classes never pass for equal.
	type content struct{ key, hash uint64 }
	contents := func(holdings []holding) []content {
		all := make([]content, len(m.left))
		for _, h := range holdings {
			all[h.item] = content{h.key + 1, mix(mix(all[h.item].hash, h.key), uint64(h.weight))}
		}
		return all
	}
	waiting := map[content][]int32{}
	for item, c := range contents(before) {
		if c.key != 0 {
			waiting[c] = append(waiting[c], int32(item))
		}
	}
	for item, c := range contents(now) {
		if equals := waiting[c]; len(equals) > 0 {
			m.pair(int32(item), equals[0])
			waiting[c] = equals[1:]
		}
	}
}

type edge struct {
	to     int32
	weight int64
}

// overlaps returns, for each left item, the right items that share a key with it and the weight
// that they share. A wide operator joins too many pairs to list; each item then meets those
// that hold about as much of it.
func overlaps(items int, now, before []holding) [][]edge {
	// pairBudget is how many pairs are looked at in all, and fewestPairs for each holding.
	const pairBudget, fewestPairs = 1 << 19, 4
	window := max(fewestPairs, pairBudget/max(1, len(now)))
	type reach struct {
		weight int64
		others []holding
	}
	reaches := make([][]reach, items)
	heaviestFirst := func(a, b holding) int { return cmp.Compare(b.weight, a.weight) }
	for len(now) > 0 {
		var lefts, rights []holding
		key := now[0].key
		lefts, now = cutKey(now, key)
		rights, before = cutKey(before, key)
		if len(rights) > window {
			slices.SortStableFunc(lefts, heaviestFirst)
			slices.SortStableFunc(rights, heaviestFirst)
		}
		for rank, h := range lefts {
			first := max(0, min(rank-window/2, len(rights)-window))
			reaches[h.item] = append(reaches[h.item], reach{h.weight, rights[first:min(first+window, len(rights))]})
		}
	}
	edges, shared := make([][]edge, items), make([]int64, items)
	for item := range edges {
		for _, r := range reaches[item] {
			for _, other := range r.others {
				if shared[other.item] == 0 {
					edges[item] = append(edges[item], edge{to: other.item})
				}
				shared[other.item] += min(r.weight, other.weight)
			}
		}
		for i := range edges[item] {
			e := &edges[item][i]
			e.weight, shared[e.to] = shared[e.to], 0
		}
	}
	return edges
}

// cutKey returns the sorted holdings of one key, and those of later keys.
func cutKey(holdings []holding, key uint64) (found, later []holding) {
	for len(holdings) > 0 && holdings[0].key < key {
		holdings = holdings[1:]
	}
	n := 0
	for n < len(holdings) && holdings[n].key == key {
		n++
	}
	return holdings[:n], holdings[n:]
}

// maximise adds a matching of greatest weight, by the Hungarian method with Dijkstra's shortest
// augmenting paths. Right items have prices, and each left item holds the one that profits it
// most, or none. A search that outgrows its share of the work takes the best path so far.
func (m matching) maximise(edges [][]edge) {
	// baseWork and workPerEdge bound the edges that all searches together visit.
	const baseWork, workPerEdge = 1 << 22, 8
	type label struct {
		loss  int64
		right int32
	}
	items := len(edges)
	price, profit, loss := make([]int64, items), make([]int64, items), make([]int64, items)
	via, seenBy := make([]int32, items), slices.Repeat([]int32{instance.None}, items)
	var scanned []int32
	work := baseWork
	for root := range int32(items) {
		if len(edges[root]) == 0 {
			continue
		}
		work += workPerEdge * len(edges[root])
		for _, e := range edges[root] {
			profit[root] = max(profit[root], e.weight-price[e.to])
		}
		// The best path so far ends with a left item that takes a free right item, or none.
		least, lastLeft, lastRight := profit[root], root, instance.None
		queue := heap.New(func(a, b label) bool { return a.loss < b.loss })
		scan := func(left int32, base int64) {
			if base+profit[left] < least {
				least, lastLeft, lastRight = base+profit[left], left, instance.None
			}
			work -= len(edges[left])
			for _, e := range edges[left] {
				switch total := base + max(0, profit[left]+price[e.to]-e.weight); {
				case total >= least:
				case m.left[e.to] == instance.None:
					least, lastLeft, lastRight = total, left, e.to
				case seenBy[e.to] != root || total < loss[e.to]:
					seenBy[e.to], loss[e.to], via[e.to] = root, total, left
					queue.Push(label{total, e.to})
				}
			}
		}
		scanned = scanned[:0]
		for scan(root, 0); queue.Len() > 0 && work > 0; {
			next := queue.Pop()
			if next.loss >= least {
				break
			}
			if next.loss == loss[next.right] {
				scanned = append(scanned, next.right)
				scan(m.left[next.right], next.loss)
			}
		}
		profit[root] -= least
		for _, right := range scanned {
			rise := max(0, least-loss[right])
			price[right] += rise
			profit[m.left[right]] -= rise
		}
		m.augment(lastLeft, lastRight, via)
	}
}

// augment gives a left item a right one, or None, and passes what it held back along the path.
func (m matching) augment(left, right int32, via []int32) {
	for {
		held := m.right[left]
		if m.right[left] = right; right != instance.None {
			m.left[right] = left
		}
		if held == instance.None {
			return
		}
		left, right = via[held], held
	}
}

// complete pairs the items that are still free, each with itself if it can.
func (m matching) complete(class []int32) {
	free := map[int32][]int32{}
	for item := range int32(len(class)) {
		switch {
		case m.left[item] != instance.None:
		case m.right[item] == instance.None:
			m.pair(item, item)
		default:
			free[class[item]] = append(free[class[item]], item)
		}
	}
	for item, c := range class {
		if m.right[item] == instance.None {
			m.pair(int32(item), free[c][0])
			free[c] = free[c][1:]
		}
	}
}
