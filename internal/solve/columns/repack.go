package columns

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A repacking takes the cheapestUsers of a bin, and then its displaced users, up to the
	// bits in a word.
	cheapestUsers, maxUsers = 24, 64
	packingSteps            = 3000
	// A repacking raises the penalty on an overload by strictness times itself.
	strictness = 10
)

// packer finds the best way to fill one bin. It first gives each user its cheapest load class,
// whether or not they all fit, and then tries sets of swaps to other classes, depth first. Few
// swaps cost less than the present packing, so the search is short.
type packer struct {
	// saved is the bin's cells, and cells the same with stricter penalties.
	saved, cells []cell
	// columns holds the column of each of queries, before any swap.
	queries, columns []int32
	swaps            []swap
	// rooms has a row, by resource, for each depth.
	rooms       []float64
	taken, best []int32
	// least is the loss and energy of the best packing; at first, of the present one.
	least float64
	steps int
	// energies and picks give, by load class, one user's best column.
	energies []float64
	picks    []int32
}

// swap gives a user another load class.
type swap struct {
	loss         float64
	user, column int32
	from, to     []float64
}

// repack changes the columns of a bin's users all at once. Single changes cannot refill a small
// bin, since each overloads it or leaves it part empty. How the changes interact on other bins
// is left to later sweeps.
func (a *annealer) repack(h *bin, temperature float64) {
	p, cells := &a.packer, a.cells[h.cells.First:h.cells.End]
	p.begin(cells)
	for k := range cells {
		cells[k].slope, cells[k].absSlope = 0, 0
	}
	for i := range h.users {
		if r := &h.users[i]; len(p.queries) < maxUsers && (i < cheapestUsers || a.displaced(r)) {
			a.addUser(r, temperature)
		}
	}
	copy(cells, p.saved)
	improved := p.solve()
	a.work += 4*(packingSteps-p.steps) + 20*len(p.swaps) + len(h.users)
	if !improved {
		return
	}
	for _, i := range p.best {
		p.columns[p.swaps[i].user] = p.swaps[i].column
	}
	for i, j := range p.columns {
		if q := p.queries[i]; a.columns[q] != j {
			a.remove(q)
			a.insert(q, j)
		}
	}
	a.record()
}

// addUser gives the packer a user's cheapest load class, and the swaps to its others. The bin's
// own cells must have no energy.
func (a *annealer) addUser(r *user, temperature float64) {
	p, columns, chosen := &a.packer, a.options[r.query], a.columns[r.query]
	p.energies, p.picks = p.energies[:0], p.picks[:0]
	a.remove(r.query)
	i, present, best := int32(len(p.queries)), r.classOf[chosen], 0
	for k, class := range r.classes {
		least, pick := math.Inf(1), int32(0)
		for _, j := range class.columns {
			if energy := a.energy(&columns[j]); energy < least {
				least, pick = energy, j
			}
		}
		least -= temperature * noise[a.source.Uint64()%uint64(len(noise))]
		p.energies, p.picks = append(p.energies, least), append(p.picks, pick)
		if least < p.energies[best] {
			best = k
		}
	}
	a.insert(r.query, chosen)
	p.queries, p.picks[present] = append(p.queries, r.query), chosen
	p.columns, p.least = append(p.columns, p.picks[best]), p.least+p.energies[present]-p.energies[best]
	for k, load := range r.classes[best].load {
		p.rooms[k] += r.classes[present].load[k] - load
	}
	for k := range r.classes {
		if k != best {
			p.swaps = append(p.swaps, swap{p.energies[k] - p.energies[best], i, p.picks[k], r.classes[best].load, r.classes[k].load})
		}
	}
}

// begin starts from a bin as it is.
func (p *packer) begin(cells []cell) {
	p.saved, p.cells = append(p.saved[:0], cells...), p.cells[:0]
	p.queries, p.columns, p.swaps, p.rooms, p.least = p.queries[:0], p.columns[:0], p.swaps[:0], p.rooms[:0], 0
	for _, c := range cells {
		more := strictness * (c.absSlope - c.slope) / 2
		c.slope, c.absSlope = c.slope-more, c.absSlope+more
		p.cells, p.rooms, p.least = append(p.cells, c), append(p.rooms, c.room), p.least+c.energy(c.room)
	}
}

// solve reports whether it found a better packing than the present one.
func (p *packer) solve() bool {
	present := p.least
	p.swaps = slices.DeleteFunc(p.swaps, func(s swap) bool { return s.loss >= present })
	slices.SortFunc(p.swaps, func(s, t swap) int { return cmp.Compare(s.loss, t.loss) })
	p.rooms = append(p.rooms, make([]float64, len(p.cells)*len(p.columns))...)
	p.taken, p.steps = p.taken[:0], packingSteps
	p.search(0, 0, 0)
	return p.least < present
}

// search adds swaps from first on to those taken. busy has a bit for each of their users.
func (p *packer) search(first int, loss float64, busy uint64) {
	rooms := p.rooms[len(p.taken)*len(p.cells):]
	total := loss
	for k := range p.cells {
		total += p.cells[k].energy(rooms[k])
	}
	if total < p.least {
		p.least, p.best = total, append(p.best[:0], p.taken...)
	}
	for i := first; i < len(p.swaps) && loss+p.swaps[i].loss < p.least && p.steps > 0; i++ {
		s := &p.swaps[i]
		p.steps--
		if busy>>s.user&1 != 0 {
			continue
		}
		for k, load := range s.to {
			rooms[len(p.cells)+k] = rooms[k] + s.from[k] - load
		}
		p.taken = append(p.taken, int32(i))
		p.search(i+1, loss+s.loss, busy|1<<s.user)
		p.taken = p.taken[:len(p.taken)-1]
	}
}
