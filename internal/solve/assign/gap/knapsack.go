package gap

import "math"

// item is a job that a node may take.
type item struct {
	job          int32
	taken        bool
	cost, weight float64
}

// flip is a departure from the choice that a price on weight would make.
type flip struct {
	item           int32
	profit, weight float64
	loss           float64 // |profit - price*weight|
}

// knapsack improves a node's choice of items, whose weights are real numbers.
//
// For any price >= 0, the base choice takes the items with profit > price*weight.
// A choice that fits falls short of the Lagrangian bound by the loss of each
// item on which it differs from the base, plus price times the room it leaves.
// The present choice's shortfall thus fixes most items, and the rest are
// enumerated by rising loss: dropped while the node is over, added while not.
type knapsack struct {
	free, adds, drops []flip
	path, best        []int32 // flipped items
	price, shortfall  float64 // that of the best choice so far
	improved          bool
	visits            int
}

// maxVisits bounds an enumeration, which then keeps the best that it has seen.
const maxVisits = 3000

// maxFlips bounds the items that an enumeration may add, and those it may drop.
const maxFlips = 64

func newKnapsack(items int) knapsack {
	return knapsack{
		free: make([]flip, items), adds: make([]flip, maxFlips), drops: make([]flip, maxFlips),
		path: make([]int32, 2*maxFlips), best: make([]int32, 2*maxFlips),
	}
}

// improve looks for a choice more profitable than that in items, which must fit.
// price is a guess at the critical profit per weight. If it returns true, want
// holds the choice. Either way k.price is a better guess.
func (k *knapsack) improve(items []item, profit []float64, want []bool, capacity, price float64) bool {
	k.visits, k.improved, k.price = 0, false, price
	profit, want = profit[:len(items)], want[:len(items)]
	shortfall, room, slack := 0.0, capacity, capacity
	for i := range items {
		it := &items[i]
		gain := profit[i] - price*it.weight
		want[i] = gain > 0
		if it.taken {
			slack -= it.weight
		}
		if it.taken != want[i] {
			shortfall += math.Abs(gain)
		}
	}
	shortfall += price * slack
	free := k.free[:0]
	for i := range items {
		weight := items[i].weight
		if math.Abs(profit[i]-price*weight) <= shortfall && profit[i] > 0 && weight > 0 {
			free = append(free, flip{item: int32(i), profit: profit[i], weight: weight})
		} else if want[i] {
			room -= weight
		}
	}
	k.free = free
	k.price = criticalPrice(free, room, price)

	// Restate the shortfall, and the base, at the new price.
	k.shortfall = shortfall + (k.price-price)*room
	for i := range free {
		f := &free[i]
		gain := f.profit - k.price*f.weight
		k.shortfall += positive(gain) - positive(f.profit-price*f.weight)
		f.loss, want[f.item] = math.Abs(gain), gain > 0
		if gain > 0 {
			room -= f.weight
		}
	}
	k.shortfall -= 1e-9 * (k.shortfall + k.price*capacity)
	k.adds, k.drops = k.adds[:0], k.drops[:0]
	for _, f := range free {
		switch {
		case f.loss >= k.shortfall:
		case want[f.item]:
			k.drops = insertByLoss(k.drops, f)
		default:
			k.adds = insertByLoss(k.adds, f)
		}
	}
	k.deepen(room)
	if k.improved {
		for _, i := range k.best {
			want[i] = !want[i]
		}
	}
	return k.improved
}

func positive(x float64) float64 { return (x + math.Abs(x)) / 2 }

// criticalPrice returns the profit per weight of the first item that a greedy
// packing leaves out, or 0 if all fit. It is a quickselect from a guess, and
// reorders the items.
func criticalPrice(items []flip, room, guess float64) float64 {
	price := 0.0
	for pivot := -1; len(items) > 0; {
		if pivot >= 0 {
			last := len(items) - 1
			items[pivot], items[last] = items[last], items[pivot]
			guess = items[last].profit / items[last].weight
			items = items[:last]
		}
		above, weight := 0, 0.0
		for i := range items {
			if items[i].profit > guess*items[i].weight {
				weight += items[i].weight
				items[i], items[above] = items[above], items[i]
				above++
			}
		}
		own := 0.0
		if pivot >= 0 {
			own = items[:len(items)+1][len(items)].weight
		}
		switch {
		case weight > room:
			items, price = items[:above], guess
		case weight+own > room:
			return guess
		default:
			items, room = items[above:], room-weight-own
		}
		pivot = len(items) / 2
	}
	return price
}

// insertByLoss keeps a list sorted. Once it is full, the greatest loss drops out.
func insertByLoss(list []flip, f flip) []flip {
	if len(list) < maxFlips {
		list = append(list, f)
	} else if f.loss >= list[maxFlips-1].loss {
		return list
	}
	i := len(list) - 1
	for ; i > 0 && list[i-1].loss > f.loss; i-- {
		list[i] = list[i-1]
	}
	list[i] = f
	return list
}

// deepen enumerates under a rising limit on the shortfall. The work grows
// steeply with the limit, and whatever is found under one is optimal.
func (k *knapsack) deepen(room float64) {
	const few = 4
	shortfall := k.shortfall
	limit := shortfall
	if len(k.adds) > few && len(k.drops) > few {
		limit = max(shortfall/64, min(k.adds[few].loss, k.drops[few].loss))
	}
	for k.shortfall = 0; !k.improved && k.shortfall < shortfall; limit *= 2 {
		k.shortfall = limit
		if 1.5*limit >= shortfall {
			k.shortfall = shortfall
		}
		k.path = k.path[:0]
		k.branch(0, 0, 0, room)
	}
}

// branch extends the path with flips from adds[add:] and drops[drop:].
func (k *knapsack) branch(add, drop int, loss, room float64) {
	k.visits++
	depth := len(k.path)
	if room < 0 {
		for ; drop < len(k.drops) && loss+k.drops[drop].loss < k.shortfall && k.visits < maxVisits; drop++ {
			f := &k.drops[drop]
			k.path = append(k.path[:depth], f.item)
			k.branch(add, drop+1, loss+f.loss, room+f.weight)
		}
		return
	}
	if total := loss + k.price*room; total < k.shortfall {
		k.shortfall, k.improved = total, true
		k.best = append(k.best[:0], k.path...)
	}
	for ; add < len(k.adds) && loss+k.adds[add].loss < k.shortfall && k.visits < maxVisits; add++ {
		f := &k.adds[add]
		k.path = append(k.path[:depth], f.item)
		k.branch(add+1, drop, loss+f.loss, room-f.weight)
	}
}
