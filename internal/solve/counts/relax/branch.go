package relax

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// quantity is a kind of number that a branch can bound.
type quantity uint8

const (
	nodesOfType quantity = iota
	nodesOfKind
	replicasInZone
)

// branch bounds one number, on top of the branches before it.
type branch struct {
	parent *branch
	on     quantity
	// subject is a type, a kind or an operator.
	subject, zone int32
	span          span
}

// apply sets the subproblems to a chain of branches, and reports whether they all have a solution.
func (r *relaxation) apply(last *branch) (feasible bool) {
	r.fleet.release()
	latest := make([]*branch, len(r.blocks))
	for b := last; b != nil; b = b.parent {
		switch b.on {
		case nodesOfType:
			r.fleet.totals[b.subject] = r.fleet.totals[b.subject].meet(b.span)
		case nodesOfKind:
			r.fleet.nodes[b.subject] = r.fleet.nodes[b.subject].meet(b.span)
		case replicasInZone:
			if block := r.queryOf(b.subject).block; latest[block] == nil {
				latest[block] = b
			}
		}
	}
	feasible = r.fleet.feasible()
	for block, queries := range r.blocks {
		for _, q := range queries {
			if q.last != latest[block] {
				r.compile(q, latest[block])
			}
			feasible = feasible && (!q.impossible || !q.mustRun)
		}
	}
	return feasible
}

func (r *relaxation) queryOf(op int32) *query { return &r.queries[r.m.In.Operators[op].Query] }

// admits reports whether a column, which kept the branches before the last one, keeps that too.
func (r *relaxation) admits(last *branch, c *column) bool {
	switch {
	case c.block == fleetBlock:
		return r.fleet.admits(c)
	case last == nil || last.on != replicasInZone || r.queryOf(last.subject).block != c.block:
		return true
	}
	j := int(last.subject - r.queryOf(last.subject).Operators.First)
	return last.span.holds(c.values[j*len(r.siteOfZone)+int(last.zone)] * float64(r.m.Operators[last.subject].Replicas))
}

// split is a number to branch on: at most some value in one child, and above it in the other.
type split struct {
	on            quantity
	subject, zone int32
	value         float64
	// gain is an estimate of how far the bound will rise.
	gain float64
}

func (s split) children(parent *branch) [2]*branch {
	at := int32(math.Floor(s.value))
	return [2]*branch{
		{parent, s.on, s.subject, s.zone, span{0, at}},
		{parent, s.on, s.subject, s.zone, span{at + 1, math.MaxInt32}},
	}
}

func (s *split) consider(other split) {
	if other.gain > s.gain {
		*s = other
	}
}

// fraction returns how far a number is from a whole one, or 0 if only by rounding.
func fraction(x float64) float64 {
	const negligible = 1e-5
	if distance := math.Abs(x - math.Round(x)); distance > negligible {
		return distance
	}
	return 0
}

// chooseSplit returns what to branch on in a solution of the master. Its gain is 0 if the solution
// is one of whole counts that costs what the master says.
func (r *relaxation) chooseSplit(mix []weighted, tolerance float64) (best split) {
	byBlock := make([][]weighted, len(r.blocks))
	for _, w := range mix {
		byBlock[w.block] = append(byBlock[w.block], w)
	}
	best = r.splitFleet(mean(byBlock[fleetBlock]))
	for block, queries := range r.blocks {
		if len(byBlock[block]) > 1 && len(queries) == 1 && queries[0].block == block && queries[0].branchable {
			best.consider(r.splitQuery(queries[0], byBlock[block], tolerance))
		}
	}
	return best
}

func mean(mix []weighted) []float64 {
	if len(mix) == 0 {
		return nil
	}
	values := make([]float64, len(mix[0].values))
	for _, w := range mix {
		for i, value := range w.values {
			values[i] += w.weight * value
		}
	}
	return values
}

func (r *relaxation) splitFleet(nodes []float64) (best split) {
	if nodes == nil {
		return best
	}
	gain := func(kind int32, value float64) float64 {
		if fraction(value) == 0 {
			return 0
		}
		return r.m.Kinds[kind].Rent * (1 + fraction(value))
	}
	for t, kinds := range r.fleet.types {
		total := sumOver(kinds, nodes)
		best.consider(split{on: nodesOfType, subject: int32(t), value: total, gain: gain(kinds[0], total)})
	}
	if best.gain > 0 {
		return best
	}
	// Another zone can often make up for one that is bounded, so that less is gained.
	const discount = 0.1
	for _, kinds := range r.fleet.types {
		for _, k := range kinds {
			best.consider(split{on: nodesOfKind, subject: k, value: nodes[k], gain: discount * gain(k, nodes[k])})
		}
	}
	return best
}

// splitQuery looks for the count that does most to make a mix of solutions look cheaper than its
// mean, and failing that for one that is not whole.
func (r *relaxation) splitQuery(q *query, mix []weighted, tolerance float64) (best split) {
	zones, first, means := len(r.siteOfZone), q.Operators.First, mean(mix)
	// blame is, by operator, how much the mix hides of the cost of its streams.
	blame := make([]float64, len(q.choices))
	of := func(values []float64, op int32) []float64 { return values[int(op-first)*zones:][:zones] }
	hidden := func(s *aggregate.Stream, cost func(from, to []float64) float64) {
		gap := cost(of(means, s.From), of(means, s.To))
		for _, w := range mix {
			gap -= w.weight * cost(of(w.values, s.From), of(w.values, s.To))
		}
		blame[s.From-first] += max(0, gap)
		blame[s.To-first] += max(0, gap)
	}
	for _, e := range q.forest {
		s := &r.m.Streams[e.stream]
		costs := r.zoneCosts(q, s)
		hidden(s, func(from, to []float64) (cost float64) {
			for zone, share := range from {
				cost += share * dot(to, costs[zone*zones:])
			}
			return cost
		})
	}
	for _, id := range q.streams {
		if s := &r.m.Streams[id]; s.Pairing == aggregate.Self {
			hidden(s, func(shares, _ []float64) float64 { return r.selfCost(s, shares) })
		}
	}
	r.work += int64(4 * len(mix) * len(q.choices) * zones * (zones + 2))

	score := 0.0
	for cell, share := range means {
		j, variance := cell/zones, 0.0
		for _, w := range mix {
			variance += w.weight * (w.values[cell] - share) * (w.values[cell] - share)
		}
		replicas := float64(r.m.Operators[first+int32(j)].Replicas)
		s := split{on: replicasInZone, subject: first + int32(j), zone: int32(cell % zones), value: min(share*replicas, replicas-0.5)}
		switch {
		case q.choices[j].coarse || fraction(min(0.5, variance*replicas*replicas)) == 0:
			continue
		case blame[j] > tolerance:
			s.gain = blame[j]
		default:
			s.gain = tolerance * fraction(s.value)
		}
		if s.gain*variance > score {
			best, score = s, s.gain*variance
		}
	}
	return best
}
