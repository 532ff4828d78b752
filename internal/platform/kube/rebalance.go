package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	evicted *member
	node    string
	expires time.Time
}

// suits reports whether a pod could be the replacement. A StatefulSet's has the
// name of the evicted pod; others have the same owner.
func (i intent) suits(m *member) bool {
	was, is := metav1.GetControllerOf(i.evicted), metav1.GetControllerOf(m)
	return is != nil && is.UID == was.UID && m.UID != i.evicted.UID && (was.Kind != "StatefulSet" || m.Name == i.evicted.Name)
}

// intend notes a move that has begun. A StatefulSet replaces a pod only once it has
// ended, so the intent outlasts the pod's grace period.
func (l *leader) intend(m move) {
	grace := time.Duration(orZero(m.pod.Spec.TerminationGracePeriodSeconds)) * time.Second
	l.intents = append(l.intents, intent{m.pod, m.to, time.Now().Add(grace + l.Deadline/2)})
}

// steer pins replacements to the nodes for which their forerunners were evicted.
// Half way to its deadline, a replacement gets a free choice.
func (l *leader) steer(b *builder) {
	open, pins := slices.Clone(l.intents), map[string]string{}
	for _, m := range b.free {
		if time.Since(m.CreationTimestamp.Time) > l.Deadline/2 {
			continue
		}
		if i := slices.IndexFunc(open, func(i intent) bool { return i.suits(m) && b.node[i.node] != nil }); i >= 0 {
			pins[m.id()] = open[i].node
			open = slices.Delete(open, i, i+1)
		}
	}
	for _, query := range b.problem.Queries {
		for i := range query.Operators {
			if node, ok := pins[query.Name+"/"+query.Operators[i].Name]; ok {
				query.Operators[i].Pin = node
			}
		}
	}
}

// fulfil drops the intent that a released pod has met.
func (l *leader) fulfil(m *member, node string) {
	if i := slices.IndexFunc(l.intents, func(i intent) bool { return i.suits(m) && i.node == node }); i >= 0 {
		l.intents = slices.Delete(l.intents, i, i+1)
	}
}

// replaceable reports whether a pod came through the gate, and has an owner that
// will send another the same way.
func replaceable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Job" &&
		(pod.Annotations[KeyNode] != "" || pod.Annotations[KeyUnplanned] != "")
}

// movable reports whether a running pod may be evicted for a saving: it has not
// asked autoscalers to leave it alone, and its replacement can be held to the plan.
func (c *cluster) movable(m *member) bool {
	return replaceable(m.Pod) && c.doubt(m.Pod) == "" &&
		m.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "false" && m.Annotations["karpenter.sh/do-not-disrupt"] != "true"
}

// move is a pod to evict, and the node for its replacement.
type move struct {
	pod *member
	to  string
}

// rebalance runs one round of evictions.
func (l *leader) rebalance(ctx context.Context) error {
	c := newCluster(l.snapshot())
	if i := slices.IndexFunc(c.pods, func(pod *corev1.Pod) bool { return l.stuck(pod) && replaceable(pod) }); i >= 0 && l.MaxMoves > 0 {
		l.event(ctx, c.pods[i], corev1.EventTypeNormal, reasonRebalancing, "evicting the pod, which has no room where it was planned")
		return l.evict(ctx, c.pods[i], nil)
	}
	budgets, err := list[*policyv1.PodDisruptionBudget](ctx, l.Client.budgets())
	if err != nil {
		return err
	}
	moves, saving, err := l.findMoves(ctx, c, budgets)
	if err != nil || len(moves) == 0 {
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
		l.event(ctx, m.pod.Pod, corev1.EventTypeNormal, reasonRebalancing,
			fmt.Sprintf("evicted for node %s; this round saves %.6g, net of the cost of its %d moves", m.to, saving, len(moves)))
	}
	return nil
}

// findMoves returns moves that together keep within MaxMoves and every budget,
// and what they save net of their own cost, which is positive.
func (l *leader) findMoves(ctx context.Context, c *cluster, budgets []*policyv1.PodDisruptionBudget) (moves []move, saving float64, err error) {
	jobs := l.steadyJobs(ctx, c)
	held := refused(jobs, budgets)
	for len(jobs) > 0 { // each turn but the last holds crowded pods, or brings one more budget within its allowance, for good
		b, before, err := l.assess(ctx, c, jobs, func(m *member) bool { return c.movable(m) && !held[m] })
		if err != nil || len(b.free) == 0 {
			return nil, 0, err
		}
		if len(b.crowded) > 0 {
			maps.Copy(held, b.crowded)
			continue
		}
		plan, err := l.solve(ctx, b, model.Options{From: b.current, MaxMoves: &l.MaxMoves})
		if err != nil {
			return nil, 0, err
		}
		moves = nil
		for _, m := range b.free {
			if to := plan.Placement[m.id()]; to != m.Spec.NodeName {
				moves = append(moves, move{m, to})
			}
		}
		if saving = before.Cost - plan.Cost; saving <= 1e-9*before.Cost || len(moves) > l.MaxMoves {
			break
		}
		within := true
		for _, budget := range budgets {
			charged := slices.DeleteFunc(slices.Clone(moves), func(m move) bool { return !protects(budget, m.pod.Pod) })
			if allowed := allowance(budget); len(charged) > allowed {
				holdAllBut(charged[:allowed], budget, jobs, held)
				within = false
			}
		}
		if within {
			return moves, saving, nil
		}
	}
	return nil, 0, nil
}

// assess builds a problem and evaluates the placement in force.
func (l *leader) assess(ctx context.Context, c *cluster, jobs []*job, isFree func(*member) bool) (*builder, *model.Plan, error) {
	b, err := c.build(jobs, l.Costs, isFree)
	if err != nil {
		return nil, nil, err
	}
	plan, err := berth.Check(ctx, b.problem, b.current, model.Options{})
	return b, plan, err
}

// steadyJobs returns the jobs that are whole, bound and within their limits.
func (l *leader) steadyJobs(ctx context.Context, c *cluster) []*job {
	jobs := slices.DeleteFunc(slices.Clone(c.jobs), func(j *job) bool {
		return j.fault != nil || j.missing() != nil || slices.ContainsFunc(j.pods, func(m *member) bool { return c.node[m.Spec.NodeName] == nil })
	})
	sound := func(jobs ...*job) bool {
		_, plan, err := l.assess(ctx, c, jobs, c.movable)
		return err == nil && plan.Status.Usable()
	}
	if sound(jobs...) {
		return jobs
	}
	return slices.DeleteFunc(jobs, func(j *job) bool { return !sound(j) })
}

// allowance is how many pods a budget lets go now.
func allowance(budget *policyv1.PodDisruptionBudget) int {
	if budget.Status.ObservedGeneration < budget.Generation {
		return 0
	}
	return int(max(0, budget.Status.DisruptionsAllowed))
}

func protects(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	if budget.Namespace != pod.Namespace {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

// refused returns the pods that the API server would not evict: those whose budget
// is spent, and those with more than one.
func refused(jobs []*job, budgets []*policyv1.PodDisruptionBudget) map[*member]bool {
	held := map[*member]bool{}
	for _, j := range jobs {
		for _, m := range j.pods {
			own := slices.DeleteFunc(slices.Clone(budgets), func(budget *policyv1.PodDisruptionBudget) bool { return !protects(budget, m.Pod) })
			held[m] = len(own) > 1 || len(own) == 1 && allowance(own[0]) == 0
		}
	}
	return held
}

// holdAllBut holds the pods that a budget protects, except those of some moves.
func holdAllBut(moves []move, budget *policyv1.PodDisruptionBudget, jobs []*job, held map[*member]bool) {
	for _, j := range jobs {
		for _, m := range j.pods {
			if protects(budget, m.Pod) && !slices.ContainsFunc(moves, func(kept move) bool { return kept.pod == m }) {
				held[m] = true
			}
		}
	}
}

// evict asks the API server, which has the last word on budgets, to delete a pod.
func (l *leader) evict(ctx context.Context, pod *corev1.Pod, dryRun []string) error {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
	if err != nil {
		return err
	}
	request := l.Client.core.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		SetHeader("Content-Type", "application/json").MaxRetries(0).Body(body)
	return l.Client.do(ctx, fmt.Sprintf("evicting %s/%s", pod.Namespace, pod.Name), request, nil)
}
