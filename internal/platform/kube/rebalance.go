package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// intent is where an evicted pod's replacement is to go. Without it, the first
// half of a swap would find its old node the best one and return there.
type intent struct {
	evicted *corev1.Pod
	node    string
	expires time.Time
}

// suits reports whether a pod could be the replacement. A StatefulSet's has the
// name of the evicted pod; others have the same owner.
func (i intent) suits(p *pod) bool {
	was, is := metav1.GetControllerOf(i.evicted), metav1.GetControllerOf(p)
	return is != nil && is.UID == was.UID && p.UID != i.evicted.UID && (was.Kind != kindStatefulSet || p.Name == i.evicted.Name)
}

// intend notes a move that has begun. A StatefulSet replaces a pod only once it has
// ended, so the intent outlasts the pod's grace period.
func (l *leader) intend(m move) {
	grace := time.Duration(orZero(m.pod.Spec.TerminationGracePeriodSeconds)) * time.Second
	l.intents = append(l.intents, intent{m.pod.Pod, m.to, time.Now().Add(grace + l.Deadline/2)})
}

// steer holds replacements to the nodes for which their forerunners were evicted. One that
// its node cannot take yet is held to the node's zone if it can be, and otherwise is free.
func (r *round) steer(pods []*pod) {
	open := slices.Clone(r.intents)
	for _, p := range pods {
		i := slices.IndexFunc(open, func(i intent) bool { return i.suits(p) && r.node[i.node] != nil })
		if i < 0 {
			continue
		}
		target := r.node[open[i].node]
		open = slices.Delete(open, i, i+1)
		p.intended = target
		nodes := where(r.eligible(p).by(byZone)[target.zone], accepts(p))
		if slices.Contains(nodes, target) {
			nodes = []*node{target}
		}
		if len(nodes) > 0 {
			p.steered = r.setOf(nodes)
		}
	}
}

// fulfil drops the intent that a released pod has used.
func (l *leader) fulfil(p *pod) {
	if i := slices.IndexFunc(l.intents, func(i intent) bool { return i.suits(p) && p.intended != nil && i.node == p.intended.Name }); i >= 0 {
		l.intents = slices.Delete(l.intents, i, i+1)
	}
}

// replaceable reports whether a pod came through the gate, and has an owner that
// will send another the same way.
func replaceable(p *corev1.Pod) bool {
	owner := metav1.GetControllerOf(p)
	return owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Job" &&
		(p.Annotations[KeyNode] != "" || p.Annotations[KeyUnplanned] != "")
}

// shielded reports whether a pod asks autoscalers to leave it alone. For Karpenter it may
// do so for a time, which runs from its start.
func shielded(p *corev1.Pod) bool {
	value := p.Annotations["karpenter.sh/do-not-disrupt"]
	if duration, err := time.ParseDuration(value); err == nil && (p.Status.StartTime == nil || time.Since(p.Status.StartTime.Time) < duration) {
		return true
	}
	return value == "true" || p.Annotations[keySafeToEvict] == "false"
}

const keySafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// losesData reports whether a pod has data on its node's disk, and has not said that it can do without.
func losesData(p *corev1.Pod) bool {
	onDisk := func(volume corev1.Volume) bool {
		return volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory
	}
	return p.Annotations[keySafeToEvict] != "true" && (hasHostPath(p) || slices.ContainsFunc(p.Spec.Volumes, onDisk))
}

// move is a pod to evict, and the node for its replacement.
type move struct {
	pod *pod
	to  string
}

// rebalance runs one round of evictions.
func (l *leader) rebalance(ctx context.Context) error {
	r, err := l.newRound()
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(r.pods, func(p *pod) bool { return l.stuck(p.Pod) && replaceable(p.Pod) }); i >= 0 && l.MaxMoves > 0 {
		l.event(r.pods[i].Pod, corev1.EventTypeNormal, reasonRebalancing, "evicting the pod, which has no room where it was planned")
		return l.evict(ctx, r.pods[i].Pod, nil)
	}
	budgets, err := list[*policyv1.PodDisruptionBudget](ctx, l.Client.budgets())
	if err != nil {
		return err
	}
	searching, stop := l.untilArrival(ctx)
	moves, saving, err := r.findMoves(searching, budgets)
	if interrupted := stop(); interrupted || len(moves) == 0 {
		return err
	}
	for _, m := range moves { // half of a swap is worse than none of it
		if err := l.evict(ctx, m.pod.Pod, []string{metav1.DryRunAll}); err != nil {
			return err
		}
	}
	l.Log.Info("rebalancing", "moves", len(moves), "saving", saving)
	for _, m := range moves {
		if err := l.evict(ctx, m.pod.Pod, nil); err != nil {
			return err
		}
		l.intend(m)
		l.event(m.pod.Pod, corev1.EventTypeNormal, reasonRebalancing,
			fmt.Sprintf("evicted for node %s; this round saves %.6g, net of the cost of its %d moves", m.to, saving, len(moves)))
	}
	return nil
}

// findMoves returns moves that together keep within MaxMoves and every budget,
// and what they save net of their own cost, which is positive.
func (r *round) findMoves(ctx context.Context, budgets []*policyv1.PodDisruptionBudget) (moves []move, saving float64, err error) {
	free := where(r.movable(ctx), func(p *pod) bool { return evictable(p, budgets) })
	for len(free) > 0 && ctx.Err() == nil { // each turn but the last brings one more budget within its allowance, for good
		b, before, err := r.assess(ctx, free)
		if err != nil {
			return nil, 0, err
		}
		plan, err := r.solve(ctx, b, model.Options{From: b.current, MaxMoves: &r.MaxMoves})
		if err != nil {
			return nil, 0, err
		}
		moves = nil
		for _, p := range b.free {
			if to := plan.Placement[b.ids[p]]; to != p.Spec.NodeName {
				moves = append(moves, move{p, to})
			}
		}
		if saving = before.Cost - plan.Cost; saving <= 1e-9*before.Cost || len(moves) > r.MaxMoves {
			break
		}
		within := true
		for _, budget := range budgets {
			charged := where(moves, func(m move) bool { return protects(budget, m.pod) })
			if allowed := allowance(budget); len(charged) > allowed {
				within = false
				free = where(free, func(p *pod) bool {
					return !protects(budget, p) || slices.ContainsFunc(charged[:allowed], func(m move) bool { return m.pod == p })
				})
			}
		}
		if within {
			return moves, saving, nil
		}
	}
	return nil, 0, nil
}

// assess builds a problem and evaluates the placement in force.
func (r *round) assess(ctx context.Context, free []*pod) (*builder, *model.Plan, error) {
	b, err := r.build(free, r.flows, r.settings, false)
	if err != nil {
		return nil, nil, err
	}
	plan, err := berth.Check(ctx, b.problem, b.current, model.Options{})
	return b, plan, err
}

// movable returns the pods that may be evicted for a saving. Their jobs are bound and within
// their limits, and their replacements can be held to the plan.
func (r *round) movable(ctx context.Context) (pods []*pod) {
	for _, j := range r.jobs {
		if j.absent == nil && !slices.ContainsFunc(j.pods, func(p *pod) bool { return r.node[p.Spec.NodeName] == nil }) {
			pods = append(pods, where(j.pods, func(p *pod) bool {
				return replaceable(p.Pod) && !shielded(p.Pod) && !losesData(p.Pod) && r.pinRisk(p) == ""
			})...)
		}
	}
	wanted := map[*pod]bool{}
	for _, p := range r.ofInterest(r.flows) {
		wanted[p] = len(r.flows) > 0
	}
	r.relate(pods)
	pods = where(pods, func(p *pod) bool { return wanted[p] && p.job.fault == nil && !p.anchored })
	sound := func(pods []*pod) bool {
		_, plan, err := r.assess(ctx, pods)
		return err == nil && plan.Status.Usable()
	}
	if sound(pods) {
		return pods
	}
	var kept []*pod
	for len(pods) > 0 && ctx.Err() == nil { // the pods are in the order of their jobs
		n := 1
		for n < len(pods) && pods[n].job == pods[0].job {
			n++
		}
		if sound(pods[:n]) {
			kept = append(kept, pods[:n]...)
		}
		pods = pods[n:]
	}
	return kept
}

// allowance is how many pods a budget lets go now.
func allowance(budget *policyv1.PodDisruptionBudget) int {
	if budget.Status.ObservedGeneration < budget.Generation {
		return 0
	}
	return int(max(0, budget.Status.DisruptionsAllowed))
}

func protects(budget *policyv1.PodDisruptionBudget, p *pod) bool {
	if budget.Namespace != p.Namespace {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(p.Labels))
}

// evictable reports whether the API server would evict a pod: not if its budget is spent,
// or if it has more than one.
func evictable(p *pod, budgets []*policyv1.PodDisruptionBudget) bool {
	own := where(budgets, func(budget *policyv1.PodDisruptionBudget) bool { return protects(budget, p) })
	return len(own) == 0 || len(own) == 1 && allowance(own[0]) > 0
}

// evict asks the API server, which has the last word on budgets, to delete a pod.
func (l *leader) evict(ctx context.Context, p *corev1.Pod, dryRun []string) error {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun, Preconditions: metav1.NewUIDPreconditions(string(p.UID))},
	})
	if err != nil {
		return err
	}
	request := l.Client.core.Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("eviction").
		SetHeader("Content-Type", "application/json").MaxRetries(0).Body(body)
	return l.Client.do(ctx, fmt.Sprintf("evicting %s/%s", p.Namespace, p.Name), request, nil)
}
