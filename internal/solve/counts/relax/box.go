package relax

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// box bounds a running operator's replicas in each zone.
type box []span

func (b box) meet(other box) box {
	both := slices.Clone(b)
	for zone := range other {
		both[zone] = b[zone].meet(other[zone])
	}
	return both
}

// openBox returns the box that only keeps an operator out of the zones that it may not use.
func (r *relaxation) openBox(op int32) box {
	b, o := make(box, len(r.siteOfZone)), &r.m.Operators[op]
	for _, pool := range o.Pools {
		b[r.zoneOf[pool]].high = o.Replicas
	}
	return b
}

// capacityBox returns the box of what each zone's nodes could hold of an operator by itself.
func (r *relaxation) capacityBox(op int32) box {
	b, o := make(box, len(r.siteOfZone)), &r.m.Operators[op]
	for _, pool := range o.Pools {
		high := &b[r.zoneOf[pool]].high
		for _, k := range r.m.Pools[pool].Kinds {
			if *high == o.Replicas {
				break
			}
			kind := &r.m.Kinds[k]
			copies := int64(aggregate.Copies(r.m.Demand(op, pool), kind.Capacity, o.Replicas))
			*high = int32(min(int64(o.Replicas), int64(*high)+copies*int64(len(kind.Nodes))))
		}
	}
	return b
}

// ruleBox returns the box of an operator that keeps a rule.
func (r *relaxation) ruleBox(op int32, rule *aggregate.Rule) box {
	const several = -2
	o := &r.m.Operators[op]
	fewest, most := rule.Range()
	if len(rule.Operators) > 1 {
		fewest = 0
	}
	// The groups that reach into a zone bound it from above, and those inside it from below.
	reaching, inside := make([]int64, len(r.siteOfZone)), make([]int32, len(r.siteOfZone))
	zoneOfGroup := slices.Repeat([]int32{none}, rule.Groups)
	for i, pool := range o.Pools {
		zone, group := r.zoneOf[pool], rule.Group[pool]
		if group == aggregate.OwnNode {
			reaching[zone] += int64(r.m.Pools[pool].Nodes)
			inside[zone] += r.m.Pools[pool].Nodes
			continue
		}
		if !slices.ContainsFunc(o.Pools[:i], func(other int32) bool { return r.zoneOf[other] == zone && rule.Group[other] == group }) {
			reaching[zone]++
			if zoneOfGroup[group] != none {
				zone = several
			}
			zoneOfGroup[group] = zone
		}
	}
	for _, zone := range zoneOfGroup {
		if zone >= 0 {
			inside[zone]++
		}
	}
	b := make(box, len(reaching))
	for zone := range b {
		b[zone] = span{inside[zone] * fewest, int32(min(int64(o.Replicas), reaching[zone]*int64(most)))}
	}
	return b
}

// limits is what bounds an operator's counts before any branching.
type limits struct {
	hard box
	// soft lists ever wider boxes, each with the least that it costs to leave it.
	soft []softBox
}

type softBox struct {
	box
	penalty float64
}

// ruleLimits returns an operator's limits under its rules, and whether they bound anything.
func (r *relaxation) ruleLimits(op int32) (l limits, narrowed bool) {
	open := r.openBox(op)
	l.hard = open
	for _, i := range r.m.Operators[op].Rules {
		rule := &r.m.Rules[i]
		// A soft rule over several operators is paid for once, not by each.
		if rule.Kind == instance.Together || !rule.Hard() && len(rule.Operators) > 1 {
			continue
		}
		switch b, penalty := r.ruleBox(op, rule), rule.Penalty+rule.SkewPenalty; {
		case slices.Equal(b, open):
		case rule.Hard():
			l.hard, narrowed = l.hard.meet(b), true
		case l.soft == nil || penalty > l.soft[0].penalty:
			l.soft, narrowed = r.softBoxes(op, rule, open), true
		}
	}
	return l, narrowed
}

// softBoxes returns a soft rule's box and, if it is soft by degrees, those of greater and greater skews.
func (r *relaxation) softBoxes(op int32, rule *aggregate.Rule, open box) (boxes []softBox) {
	const verticesPerBox = 6 // as with three zones
	looser, most := *rule, max(1, int32(r.vertices/verticesPerBox))
	for left := most; left > 0; left-- {
		b := r.ruleBox(op, &looser)
		if len(boxes) > 0 && (rule.SkewPenalty == 0 || slices.Equal(b, open)) {
			break
		}
		boxes = append(boxes, softBox{b, leastPenalty(rule, looser.MaxSkew+1)})
		looser.MaxSkew += max(1, (rule.Replicas-looser.MaxSkew)/left)
	}
	return boxes
}

// leastPenalty returns the least that a soft rule costs if two groups differ by a skew beyond its
// limit. Every other group then differs by at least half of that from one of the two.
func leastPenalty(rule *aggregate.Rule, skew int32) float64 {
	units := float64(skew-rule.MaxSkew) + float64(max(0, rule.Counted-2))*float64(max(0, skew-2*rule.MaxSkew))
	return rule.Penalty + rule.SkewPenalty*units
}

// A stream takes time and memory in the product of its ends' vertices. mostVertices bounds those of
// a box, and mostTableCells the products over all streams.
const mostVertices, mostTableCells = 32, 4 << 20

// appendVertices appends, as shares by zone, the vertices of the counts in a box that sum to some
// replicas: those with at most one zone strictly between its bounds. If there are more than some
// number it appends those of a wider box, and reports false.
func (b box) appendVertices(shares []float64, replicas int32, most int) (_ []float64, exact bool) {
	mostSteps := 8 * (most + len(b)) * (1 + len(b))
	e := enumeration{box: b, replicas: replicas, shares: shares, counts: make([]int32, len(b)), room: make([]int64, len(b)+1), steps: mostSteps}
	left := int64(replicas)
	for zone, s := range slices.Backward(b) {
		if s.low > s.high {
			return shares, true
		}
		left -= int64(s.low)
		e.room[zone] = e.room[zone+1] + int64(s.high-s.low)
	}
	e.limit = len(shares) + most*len(b)
	if e.extend(0, left, none) {
		return e.shares, true
	}
	for zone, s := range b {
		if s.high > 0 {
			shares = append(shares, make([]float64, len(b))...)
			shares[len(shares)-len(b)+zone] = 1
		}
	}
	return shares, false
}

type enumeration struct {
	box          box
	replicas     int32
	shares       []float64
	counts       []int32
	room         []int64 // above the lower bounds, from each zone on
	limit, steps int
}

// extend deals what is left, beyond the lower bounds, to the zones from one on. The zone between
// its bounds, if one has been chosen, takes the remainder. It reports false if it must give up.
func (e *enumeration) extend(zone int, left int64, between int32) bool {
	spare := int64(0)
	if between != none {
		spare = int64(e.box[between].high-e.box[between].low) - 1
	}
	if left < 0 || left > e.room[zone]+spare || between != none && left == 0 {
		return true
	}
	if zone == len(e.box) {
		if between != none {
			e.counts[between] = e.box[between].low + int32(left)
		}
		for _, count := range e.counts {
			e.shares = append(e.shares, float64(count)/float64(e.replicas))
		}
		return len(e.shares) <= e.limit
	}
	if e.steps--; e.steps < 0 {
		return false
	}
	s := e.box[zone]
	width := int64(s.high - s.low)
	if e.counts[zone] = s.high; width > 0 && !e.extend(zone+1, left-width, between) {
		return false
	}
	if between == none && width > 1 && !e.extend(zone+1, left, int32(zone)) {
		return false
	}
	e.counts[zone] = s.low
	return e.extend(zone+1, left, between)
}
