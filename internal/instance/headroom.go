package instance

import (
	"iter"
	"math"

	"github.com/berth-placement/berth/model"
)

// unlimited is the limit of what has none.
var unlimited = math.Inf(1)

// Load returns what an assignment uses of each Capacity, at the stated rates.
func (in *Instance) Load(a Assignment) []float64 { return in.LoadAt(a, 1) }

// LoadAt returns what an assignment would use of each Capacity if every load grew by a factor.
func (in *Instance) LoadAt(a Assignment, factor float64) []float64 {
	load := make([]float64, len(in.Capacity))
	if factor == 1 {
		in.eachUse(a, 1, func(cell int, _ int32, stated float64) { load[cell] += stated })
		return load
	}
	stated, growing := in.loadLines(a, factor)
	for cell := range load {
		load[cell] = grown(stated[cell], growing[cell], factor)
	}
	return load
}

// grown returns what an amount becomes when a part of it grows by a factor.
func grown(stated, growing, factor float64) float64 {
	const rounding = 1e-14 // of the subtraction, which a limit of 0 would not forgive
	fixed := stated - growing
	if fixed <= rounding*stated {
		fixed = 0
	}
	return fixed + factor*growing
}

// loadLines returns the load on each Capacity at the stated rates, and the part of it that
// grows. Of replicas that share, it counts the one that takes the most at a factor.
func (in *Instance) loadLines(a Assignment, factor float64) (stated, growing []float64) {
	stated, growing = make([]float64, len(in.Capacity)), make([]float64, len(in.Capacity))
	in.eachUse(a, factor, func(cell int, replica int32, amount float64) {
		stated[cell] += amount
		growing[cell] += in.LoadOf(replica, cell%len(in.Resources))
	})
	return stated, growing
}

// eachUse visits what each running replica takes of each Capacity at the stated rates. Of
// replicas that share on one node, it visits the one that takes the most at a factor.
func (in *Instance) eachUse(a Assignment, factor float64, visit func(cell int, replica int32, stated float64)) {
	resources := len(in.Resources)
	for i, node := range a {
		if replica := int32(i); node != None && in.ShareOf[replica] == None {
			op := in.Operator(replica)
			for r := range resources {
				visit(int(node)*resources+r, replica, op.DemandOf(replica, r, node))
			}
		}
	}
	if len(in.Shares) == 0 {
		return
	}
	stated := func(replica int32, r int) float64 { return in.Operator(replica).DemandOf(replica, r, a[replica]) }
	use := func(replica int32, r int) float64 { return stated(replica, r) + (factor-1)*in.LoadOf(replica, r) }
	largest := make([]int32, len(in.Nodes)) // 1 + a replica, and 0 between groups
	for _, group := range in.Shares {
		for r := range resources {
			for _, replica := range group {
				if node := a[replica]; node != None && (largest[node] == 0 || use(replica, r) > use(largest[node]-1, r)) {
					largest[node] = replica + 1
				}
			}
			for _, replica := range group {
				if node := a[replica]; node != None && largest[node] != 0 {
					visit(int(node)*resources+r, largest[node]-1, stated(largest[node]-1, r))
					largest[node] = 0
				}
			}
		}
	}
}

// Limit is a capacity, a bandwidth or a max_load, with the factor by which every rate and
// load can grow before it breaks.
type Limit struct {
	Kind model.ViolationKind
	// Index is the node, the link or the replica. A link has no Resource.
	Index, Resource int32
	// Stated is what is used of Bound at the stated rates.
	Bound, Stated, Factor float64
}

// Limits yields the limits that growth would break, given an assignment and its evaluation.
// The least Factor is exact. On a node where replicas share, another may be overstated.
func (in *Instance) Limits(a Assignment, e *Evaluation) iter.Seq[Limit] {
	return func(yield func(Limit) bool) {
		for link, load := range e.LinkLoad {
			bound := in.Network.Links[link].Bandwidth
			if load > 0 && bound < unlimited && !yield(Limit{model.ViolatesBandwidth, int32(link), None, bound, load, bound / load}) {
				return
			}
		}
		grows := false
		for i := range in.Operators {
			op := &in.Operators[i]
			if op.Growth == nil || !a.Runs(op.Replicas) {
				continue
			}
			grows = true
			replica := op.Replicas.First + op.Growth.Hottest
			for r, bound := range op.Growth.MaxLoad {
				load := in.LoadOf(replica, r)
				if load > 0 && bound < unlimited && !yield(Limit{model.ViolatesMaxLoad, replica, int32(r), bound, load, bound / load}) {
					return
				}
			}
		}
		if !grows {
			return
		}
		for cell, factor := range in.capacityFactors(a) {
			node, resource := int32(cell/len(in.Resources)), int32(cell%len(in.Resources))
			if factor < unlimited && !yield(Limit{model.ViolatesCapacity, node, resource, in.Capacity[cell], e.Load[cell], factor}) {
				return
			}
		}
	}
}

// capacityFactors returns the factor at which each Capacity breaks, or +Inf. Where replicas
// share, load is convex and piecewise linear in the factor, so Newton's method from above
// reaches the least of them in a few steps.
func (in *Instance) capacityFactors(a Assignment) []float64 {
	const start = 1e15
	factors := make([]float64, len(in.Capacity))
	for at := start; ; {
		stated, growing := in.loadLines(a, at)
		least := unlimited
		for cell, capacity := range in.Capacity {
			switch fixed := grown(stated[cell], growing[cell], 0); {
			case !Within(fixed, capacity):
				factors[cell] = 0
			case growing[cell] > 0:
				factors[cell] = max(0, capacity-fixed) / growing[cell]
			default:
				factors[cell] = unlimited
			}
			least = min(least, factors[cell])
		}
		if least >= at || least == 0 || len(in.Shares) == 0 {
			return factors
		}
		at = least
	}
}

// Headroom returns the limit that breaks first as the rates grow. Its Factor is the
// assignment's headroom, and +Inf if nothing that grows meets a limit.
func (in *Instance) Headroom(a Assignment, e *Evaluation) Limit {
	first := Limit{Factor: unlimited}
	for limit := range in.Limits(a, e) {
		if limit.Factor < first.Factor {
			first = limit
		}
	}
	return first
}

// LimitName returns the subject of a limit, as a violation would give it.
func (in *Instance) LimitName(limit Limit) string {
	switch limit.Kind {
	case model.ViolatesBandwidth:
		return in.Network.LinkName(limit.Index)
	case model.ViolatesMaxLoad:
		return in.ReplicaName(limit.Index) + "/" + in.Resources[limit.Resource]
	}
	return in.Nodes[limit.Index].Name + "/" + in.Resources[limit.Resource]
}

// Peak returns the greatest share of any node's capacity that is in use at the stated
// rates, and false if no node has a capacity above 0.
func (in *Instance) Peak(e *Evaluation) (peak float64, limited bool) {
	for cell, capacity := range in.Capacity {
		if 0 < capacity && capacity < unlimited {
			peak, limited = max(peak, e.Load[cell]/capacity), true
		}
	}
	return peak, limited
}
