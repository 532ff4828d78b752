package insert

import "math/bits"

// buckets is the most labels in a cell: it keeps the cheapest for each of so many
// ranges of load.
const buckets = 20

func bucket(load [2]float32) int {
	greater := load[0]
	if load[1] > greater {
		greater = load[1]
	}
	return int(greater * (buckets - 0.01))
}

// merge adds a child's subtree to each of its parent's cells.
func (p *Planner) merge(child, parent int32) {
	t := &p.table
	from, into := row(t, t.cells, child), row(t, t.cells, parent)
	p.s.Work += int64(2 * t.width)
	for k := range into {
		own, joining, cut := &into[k], from[k], t.cut[k]
		if own.first == own.end {
			continue
		}
		// Costs fall along a cell, so those that beat the cut are a suffix.
		for joining.first < joining.end && joining.base+t.labels[joining.first].gain >= cut {
			joining.first++
		}
		switch {
		case cut == inf:
			p.join(own, joining, false)
		case joining.first == joining.end:
			own.base += cut
		default:
			own.base += cut
			joining.base -= cut
			p.join(own, joining, true)
		}
	}
}

// join replaces a cell's labels with the best of their unions with another's, and
// of themselves if the other may be cut.
func (p *Planner) join(own *cell, other cell, mayCut bool) {
	t := &p.table
	var (
		gains  [buckets]float64
		chosen [buckets][2]int32
		used   uint32
	)
	ours, theirs := t.labels[own.first:own.end], t.labels[other.first:other.end]
	p.s.Work += int64(8 + 2*len(ours)*(1+len(theirs)))
	for i := range ours {
		a := &ours[i]
		if b := bucket(a.load); mayCut && (used>>b&1 == 0 || a.gain < gains[b]) {
			gains[b], chosen[b], used = a.gain, [2]int32{own.first + int32(i), none}, used|1<<b
		}
		for j := range theirs {
			load := [2]float32{a.load[0] + theirs[j].load[0], a.load[1] + theirs[j].load[1]}
			if load[0] > full || load[1] > full {
				break
			}
			if b, gain := bucket(load), a.gain+other.base+theirs[j].gain; used>>b&1 == 0 || gain < gains[b] {
				gains[b], chosen[b], used = gain, [2]int32{own.first + int32(i), other.first + int32(j)}, used|1<<b
			}
		}
	}
	own.first = int32(len(t.labels))
	for least := inf; used != 0; used &= used - 1 {
		b := bits.TrailingZeros32(used)
		if gains[b] >= least {
			continue
		}
		least = gains[b]
		l := t.labels[chosen[b][0]]
		if joined := chosen[b][1]; joined != none {
			load := t.labels[joined].load
			l = label{gain: least, load: [2]float32{l.load[0] + load[0], l.load[1] + load[1]}, unit: l.unit, previous: chosen[b][0], joined: joined}
		}
		t.labels = append(t.labels, l)
	}
	own.end = int32(len(t.labels))
}
