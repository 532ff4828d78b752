package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-placement/berth/model"
)

// The reasons of Events.
const (
	reasonPlanned     = "Planned"
	reasonWaiting     = "Waiting"
	reasonUnplanned   = "Unplanned"
	reasonStuck       = "Stuck"
	reasonRebalancing = "Rebalancing"
)

var (
	errNoRoom    = errors.New("no node can take the pod now")
	errNoTraffic = errors.New("the pod has no annotation " + KeyJob + ", and no traffic was measured for it")
)

// round is one pass over the pods that wait.
type round struct {
	*leader
	*cluster
	flows    []*flow
	settings Settings
	// contested says that pods without a plan may take the room of those with one.
	contested bool
}

func (l *leader) newRound() (*round, error) {
	c, err := newCluster(l.snapshot())
	if err != nil {
		return nil, err
	}
	r := &round{leader: l, cluster: c, settings: l.Settings}
	r.settings.Traffic = orZero(l.measured.Load())
	r.flows, _, err = c.flows(r.settings)
	if err != nil { // a name that has become ambiguous must not hold pods up
		l.Log.Warn("cannot use the measured traffic", "cause", err)
		l.measured.Store(nil)
		return l.newRound()
	}
	return r, nil
}

// admit lifts the gate of every pod that waiting will not help, with a plan if there is one.
func (r *round) admit(ctx context.Context) {
	r.forget()
	waiting := where(r.pods, func(p *pod) bool { return waits(p.Pod) })
	slices.SortStableFunc(waiting, func(a, b *pod) int { return cmp.Compare(orZero(b.Spec.Priority), orZero(a.Spec.Priority)) })
	r.relate(waiting)
	talks := talking(r.flows)
	var ready []*pod
	for _, p := range waiting {
		switch age, awaited := time.Since(p.CreationTimestamp.Time), p.job.awaited(); {
		case p.job.fault != nil:
			r.giveUp(ctx, p, p.job.fault)
			r.contested = true
		case !p.job.annotated && !talks[p.workload]:
			r.giveUp(ctx, p, errNoTraffic)
			r.contested = true
		case !r.hasRoom(p): // only preemption or a new node can help, and neither sees a gated pod
			r.giveUp(ctx, p, errNoRoom)
		case awaited == nil:
			ready = append(ready, p)
		case age >= r.Deadline:
			r.giveUp(ctx, p, fmt.Errorf("no plan within %v: %w", r.Deadline, awaited))
			r.contested = true
		case age >= r.Deadline/10:
			r.warnOnce(p.Pod, reasonWaiting, awaited.Error())
		}
	}
	if len(ready) > 0 {
		r.placeAll(ctx, ready)
	}
	for _, p := range r.pods {
		if r.stuck(p.Pod) {
			r.warnOnce(p.Pod, reasonStuck, "the scheduler finds no room where the pod was planned; once deleted, it is planned afresh")
		}
	}
}

// awaited says which pods a job should wait for, or is nil. Only a new job waits, and not if
// it has the first pod of a StatefulSet, which by default makes the next once that is ready.
func (j *job) awaited() error {
	missing := j.incomplete()
	if missing == nil || j.running || slices.ContainsFunc(j.pods, func(p *pod) bool {
		return p.workload.kind == kindStatefulSet && len(p.workload.pods) == 1
	}) {
		return nil
	}
	return missing
}

// placeAll plans the pods that fit, the most urgent first, and then lets go of the others.
func (r *round) placeAll(ctx context.Context, pods []*pod) {
	left := r.fit(pods)
	for _, relation := range r.relations {
		if relation.kind == spreads && !relation.soft {
			relation.full = relation.least() + relation.skew
		}
	}
	fitting := where(pods, (*pod).located)
	unplace(fitting)
	r.steer(fitting)

	causes := map[*pod]error{}
	solving, cancel := context.WithTimeout(ctx, 2*r.Time) // leaves time for a second try
	defer cancel()
	r.plan(solving, fitting, causes)
	if !r.FillZones {
		r.spareReserve(solving, where(fitting, (*pod).located))
	}
	r.contested = r.contested || len(left) > 0 || len(causes) > 0 || r.cluster.contested()
	for _, p := range inTurn(where(fitting, (*pod).located)) {
		r.release(ctx, p)
	}
	for _, p := range pods {
		if !p.located() {
			r.giveUp(ctx, p, cmp.Or(causes[p], errNoRoom))
		}
	}
}

// fit places the pods that the scheduler would, or more if they fit when packed tightly, and
// returns the rest.
func (c *cluster) fit(pods []*pod) []*pod {
	left := c.placeGreedily(pods, c.asScheduler(nil))
	if len(left) == 0 {
		return nil
	}
	loose := unplace(pods)
	if fewer := c.placeGreedily(pods, tightest); len(fewer) < len(left) {
		return fewer
	}
	loose.restore()
	return left
}

// plan gives hosts to pods: all together or, failing that, half of their jobs at a time, so
// that one job that cannot run holds up no other. It records why a pod has none.
func (r *round) plan(ctx context.Context, pods []*pod, causes map[*pod]error) {
	if len(pods) == 0 {
		return
	}
	err := r.planTogether(ctx, pods)
	if err == nil {
		return
	}
	turn := map[*job]int{}
	for _, p := range pods {
		turn[p.job] = cmp.Or(turn[p.job], len(turn)+1)
	}
	if len(turn) == 1 || ctx.Err() != nil {
		for _, p := range pods {
			causes[p] = err
		}
		return
	}
	r.plan(ctx, where(pods, func(p *pod) bool { return turn[p.job] <= len(turn)/2 }), causes)
	r.plan(ctx, where(pods, func(p *pod) bool { return turn[p.job] > len(turn)/2 }), causes)
}

// planTogether gives hosts to all of some pods, or to none.
func (r *round) planTogether(ctx context.Context, pods []*pod) error {
	b, err := r.build(pods, r.flows, r.settings, false)
	if err != nil {
		return err
	}
	plan, err := r.solve(ctx, b, model.Options{})
	if err != nil {
		return err
	}
	r.Log.Info("planned", "pods", len(pods), "cost", plan.Cost, "seconds", plan.Seconds)
	for _, p := range pods {
		p.moveTo(r.node[plan.Placement[b.ids[p]]])
	}
	return nil
}

// inTurn orders planned pods so that each workload stays as even over zones as it can while
// the scheduler binds them one by one. Its own filters and scores then agree with the plan.
func inTurn(pods []*pod) []*pod {
	type share struct {
		*workload
		zone string
	}
	counts, turn := map[share]int{}, map[*pod]int{}
	seen := map[*workload]bool{}
	for _, p := range pods {
		if !seen[p.workload] {
			seen[p.workload] = true
			for _, sibling := range where(p.workload.pods, func(p *pod) bool { return p.located() && !Gated(p.Pod) }) {
				counts[share{p.workload, sibling.host.zone}]++
			}
		}
		turn[p] = counts[share{p.workload, p.host.zone}]
		counts[share{p.workload, p.host.zone}]++
	}
	slices.SortStableFunc(pods, func(a, b *pod) int { return turn[a] - turn[b] })
	return pods
}

// release steers a pod to its host and lifts its gate. If that fails, a later round plans
// the pod around the rest of its job.
func (r *round) release(ctx context.Context, p *pod) {
	affinity := preferring(p.Pod, p.host.Node, !r.runsKarpenter())
	annotations := map[string]string{KeyNode: p.host.Name}
	message := fmt.Sprintf("planned for node %s in zone %s", p.host.Name, p.host.zone)
	risk := r.pinRisk(p)
	if r.contested {
		risk = cmp.Or(risk, "other pods compete for the room")
	}
	if risk == "" && !r.ExactNode {
		risk = r.zoneRisk(p)
	}
	if risk == "" {
		annotations[keyNarrowed] = narrow(affinity, p.host.Node, r.ExactNode)
	} else {
		message += "; these are only preferred, as " + risk
	}
	if r.lift(ctx, p.Pod, annotations, affinity) {
		r.fulfil(p)
		r.event(p.Pod, corev1.EventTypeNormal, reasonPlanned, message)
	}
}

// giveUp leaves a pod to the scheduler as it is.
func (r *round) giveUp(ctx context.Context, p *pod, cause error) {
	if r.lift(ctx, p.Pod, map[string]string{KeyUnplanned: brief(cause.Error())}, nil) {
		r.warnOnce(p.Pod, reasonUnplanned, cause.Error())
	}
}

// lift removes a pod's gate, and in the same write annotates it and, unless affinity is
// nil, steers it. It reports whether it did; the write fails if the pod has changed.
func (l *leader) lift(ctx context.Context, p *corev1.Pod, annotations map[string]string, affinity *corev1.NodeAffinity) bool {
	lifted, err := l.Client.liftGate(ctx, p, annotations, affinity)
	switch {
	case err == nil:
		l.released[p.UID] = lifted
	case ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		l.Log.Warn("cannot lift a gate", "cause", err)
		if affinity != nil && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) { // by an admission policy
			l.lift(ctx, p, map[string]string{KeyUnplanned: brief(err.Error())}, nil)
		}
	}
	return err == nil
}

// stuck reports whether the scheduler refuses a narrowed pod that is twice as
// old as the deadline.
func (l *leader) stuck(p *corev1.Pod) bool {
	return unbound(p) && !Gated(p) && p.Annotations[keyNarrowed] != "" && refused(p) && time.Since(p.CreationTimestamp.Time) >= 2*l.Deadline
}
