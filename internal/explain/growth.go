package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

const (
	// mostBreaks and mostHot keep the lists short; only their heads matter.
	mostBreaks = 100
	mostHot    = 5
	// sameFactor is the ratio up to which two factors count as equal.
	sameFactor = 1 + 1e-6
)

// Growth says what happens to a plan as every rate and load grows.
type Growth struct {
	Headroom float64 `json:"headroom"`
	// Breaks lists the limits in the order in which they break.
	Breaks []Break `json:"breaks"`
	// Gains says what would raise the headroom.
	Gains []Gain `json:"gains,omitempty"`
}

// Break is a limit that breaks when the rates grow by Factor. Kind and Subject are those of a
// violation of it, and Actual is what is used of it at the stated rates.
type Break struct {
	Kind    model.ViolationKind `json:"kind"`
	Subject string              `json:"subject"`
	Limit   float64             `json:"limit"`
	Actual  float64             `json:"actual"`
	Factor  float64             `json:"factor"`
}

// HotReplica is a replica whose own load holds the headroom down, wherever it runs.
type HotReplica struct {
	Name string `json:"name"`
	// Headroom is the most that any placement can have with this replica.
	Headroom float64 `json:"headroom"`
	Why      string  `json:"why"`
}

// Breaks returns the first limits that growth would break, in order.
func (x *Examination) Breaks() (breaks []Break) {
	for _, limit := range x.firstLimits() {
		breaks = append(breaks, Break{limit.Kind, x.In.LimitName(limit), limit.Bound, limit.Stated, limit.Factor})
	}
	return breaks
}

func (x *Examination) firstLimits() []instance.Limit {
	limits := slices.Collect(x.In.Limits(x.At, x.Evaluation))
	descending(limits, func(limit *instance.Limit) float64 { return -limit.Factor })
	return limits[:min(len(limits), mostBreaks)]
}

// HotReplicas returns the running replicas that allow no more than the plan's headroom, or
// less than is required.
func (x *Examination) HotReplicas() []HotReplica {
	if x.Checked.Headroom == nil {
		return nil
	}
	enough := max(*x.Checked.Headroom*sameFactor, x.In.MinHeadroom/sameFactor)
	return hotReplicas(x.In, enough, func(op int32) bool { return x.At.Runs(x.In.Operators[op].Replicas) })
}

// hotReplicas returns, lowest first, the replicas that allow less than some headroom. It looks
// at the busiest one of each operator that matters.
func hotReplicas(in *instance.Instance, enough float64, matters func(op int32) bool) (hot []HotReplica) {
	for id := range int32(len(in.Operators)) {
		op := &in.Operators[id]
		if op.Growth == nil || !matters(id) {
			continue
		}
		replica := op.Replicas.First + op.Growth.Hottest
		if ceiling, limit := headroomAlone(in, replica, enough); ceiling < enough {
			hot = append(hot, HotReplica{in.ReplicaName(replica), ceiling, whyHot(in, replica, limit)})
		}
	}
	descending(hot, func(h *HotReplica) float64 { return -h.Headroom })
	return hot[:min(len(hot), mostHot)]
}

// headroomAlone returns the headroom of a replica that has its best node to itself, and the
// limit that sets it. Once it is sure of enough, it looks no further.
func headroomAlone(in *instance.Instance, replica int32, enough float64) (float64, instance.Limit) {
	op := in.Operator(replica)
	own, best := instance.Limit{Factor: math.Inf(1)}, instance.Limit{Factor: -1}
	tighten := func(limit *instance.Limit, kind model.ViolationKind, r int, bound, fixed float64) {
		if load := in.LoadOf(replica, r); load > 0 && (bound-fixed)/load < limit.Factor {
			*limit = instance.Limit{Kind: kind, Resource: int32(r), Bound: bound, Stated: load, Factor: max(0, bound-fixed) / load}
		}
	}
	for r, bound := range op.Growth.MaxLoad {
		tighten(&own, model.ViolatesMaxLoad, r, bound, 0)
	}
	for _, node := range op.Domain.Nodes {
		here := own
		for r := range in.Resources {
			fixed := op.DemandOf(replica, r, node) - in.LoadOf(replica, r)
			tighten(&here, model.ViolatesCapacity, r, in.Capacity[int(node)*len(in.Resources)+r], fixed)
		}
		if here.Factor > best.Factor {
			best = here
		}
		if best.Factor >= min(enough, own.Factor) {
			break
		}
	}
	if len(op.Domain.Nodes) == 0 {
		best = own
	}
	return best.Factor, best
}

func whyHot(in *instance.Instance, replica int32, limit instance.Limit) string {
	bound := "its max_load is"
	if limit.Kind == model.ViolatesCapacity {
		bound = "the best node that it may use has"
	}
	why := fmt.Sprintf("its load is %s %s, and %s %s", amount.Text(limit.Stated), in.Resources[limit.Resource], bound, amount.Text(limit.Bound))
	if op := in.Operator(replica); op.Weighted() {
		return why + fmt.Sprintf("; it takes %.3g%% of the load of %d replicas, so even out their weights", 100*in.Part(replica), op.Replicas.Len())
	}
	return why + "; more replicas would share the load"
}
