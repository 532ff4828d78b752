package kube

import (
	"cmp"
	"context"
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

// setback is why a job could not be planned, and when to try again.
type setback struct {
	cause error
	retry time.Time
}

// admit plans the whole jobs that wait, and then lets go of what is overdue.
func (l *leader) admit(ctx context.Context) {
	c := newCluster(l.snapshot())
	l.forget(c)
	var fresh, retried []string
	for _, j := range c.jobs {
		if j.fault != nil || len(j.gatedPods()) == 0 || j.missing() != nil {
			continue
		}
		if s, failed := l.setbacks[j.name]; !failed {
			fresh = append(fresh, j.name)
		} else if time.Now().After(s.retry) {
			retried = append(retried, j.name)
		}
	}
	until := time.Now().Add(l.Deadline / 2)
	l.placeSome(ctx, fresh, until)
	for _, name := range retried {
		l.placeSome(ctx, []string{name}, until)
	}
	l.sweep(ctx, newCluster(l.snapshot()))
}

// placeSome plans jobs together or, failing that, each half in turn, so that
// older jobs come first and one that cannot run holds up no other. It begins no
// solve after until.
func (l *leader) placeSome(ctx context.Context, names []string, until time.Time) {
	if len(names) == 0 || ctx.Err() != nil || time.Now().After(until) {
		return
	}
	switch err := l.place(ctx, names); {
	case err == nil:
	case len(names) == 1:
		l.setbacks[names[0]] = setback{err, time.Now().Add(min(5*tick, l.Deadline/4))}
	default:
		l.placeSome(ctx, names[:len(names)/2], until)
		l.placeSome(ctx, names[len(names)/2:], until)
	}
}

// place plans the gated pods of the named jobs, and releases them.
func (l *leader) place(ctx context.Context, names []string) error {
	c := newCluster(l.snapshot())
	jobs := slices.DeleteFunc(slices.Clone(c.jobs), func(j *job) bool {
		return !slices.Contains(names, j.name) || j.fault != nil || j.missing() != nil
	})
	if len(jobs) == 0 {
		return nil
	}
	b, err := c.build(jobs, l.Costs, func(m *member) bool { return Gated(m.Pod) })
	if err != nil {
		return err
	}
	l.steer(b)
	plan, err := l.solve(ctx, b, model.Options{})
	if err != nil {
		return err
	}
	l.Log.Info("planned", "jobs", len(jobs), "pods", len(b.free), "cost", plan.Cost, "seconds", plan.Seconds)
	for _, m := range b.free {
		if Gated(m.Pod) && ctx.Err() == nil {
			l.release(ctx, m, c.node[plan.Placement[m.id()]], b.doubtOf(m))
		}
	}
	return nil
}

// release narrows a pod to a node, or in doubt only prefers that, and lifts its
// gate. If that fails, a later round plans the pod around the rest of its job.
func (l *leader) release(ctx context.Context, m *member, node *corev1.Node, doubt string) {
	affinity, annotations := nudged(m.Pod, node), map[string]string{KeyNode: node.Name}
	message := fmt.Sprintf("planned for node %s in zone %s", node.Name, zone(node))
	if doubt == "" {
		affinity, annotations[keyNarrowed] = narrowed(m.Pod, node, l.ExactNode)
	} else {
		message += "; these are only preferred, as " + doubt
	}
	switch err := l.lift(ctx, m.Pod, annotations, affinity); {
	case err == nil:
		l.fulfil(m, node.Name)
		l.event(ctx, m.Pod, corev1.EventTypeNormal, reasonPlanned, message)
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		l.setbacks[m.job.name] = setback{err, time.Now().Add(tick)}
	}
}

// sweep lifts the gates that waiting will not help, and explains the others.
func (l *leader) sweep(ctx context.Context, c *cluster) {
	for _, j := range c.jobs {
		cause := cmp.Or(j.fault, j.missing(), l.setbacks[j.name].cause)
		for _, m := range j.gatedPods() {
			switch age := time.Since(m.CreationTimestamp.Time); {
			case j.fault != nil:
				l.giveUp(ctx, m.Pod, cause.Error())
			case age >= l.Deadline && cause == nil:
				l.giveUp(ctx, m.Pod, fmt.Sprintf("no plan within %v", l.Deadline))
			case age >= l.Deadline:
				l.giveUp(ctx, m.Pod, fmt.Sprintf("no plan within %v: %v", l.Deadline, cause))
			case cause != nil && age >= l.Deadline/10:
				l.warnOnce(ctx, m.Pod, reasonWaiting, cause.Error())
			}
		}
	}
	for _, pod := range c.pods {
		if unbound(pod) && Gated(pod) && jobName(pod) == "" {
			l.giveUp(ctx, pod, "the pod has no annotation "+KeyJob)
		} else if l.stuck(pod) {
			l.warnOnce(ctx, pod, reasonStuck, "the scheduler finds no room where the pod was planned; once deleted, it is planned afresh")
		}
	}
}

// giveUp leaves a pod to the scheduler as it is.
func (l *leader) giveUp(ctx context.Context, pod *corev1.Pod, cause string) {
	if err := l.lift(ctx, pod, map[string]string{KeyUnplanned: brief(cause)}, nil); err == nil {
		l.warnOnce(ctx, pod, reasonUnplanned, cause)
	} else if ctx.Err() == nil {
		l.Log.Warn("cannot lift a gate", "cause", err)
	}
}

// stuck reports whether the scheduler refuses a narrowed pod that is twice as
// old as the deadline.
func (l *leader) stuck(pod *corev1.Pod) bool {
	return unbound(pod) && !Gated(pod) && pod.Annotations[keyNarrowed] != "" && time.Since(pod.CreationTimestamp.Time) >= 2*l.Deadline &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		})
}
