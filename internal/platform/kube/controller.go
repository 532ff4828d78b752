package kube

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// Controller plans the pods that carry Gate, and lifts it. What it must not
// forget it writes on the pods, so it may be killed at any moment.
type Controller struct {
	Client *Client
	Log    *slog.Logger
	Costs  Costs

	// Namespace holds the Lease, and Term is how long that lasts unrenewed.
	Namespace string
	Term      time.Duration
	// Settle is the lull in arrivals after which the waiting jobs are planned together.
	Settle time.Duration
	// Deadline is the age at which a pod's gate is lifted, planned or not.
	Deadline time.Duration
	// Time bounds each solve.
	Time time.Duration
	// ExactNode requires the planned node, rather than its zone.
	ExactNode bool

	// Rebalance is the time between rounds of evictions; there are none if it is 0.
	Rebalance time.Duration
	// MaxMoves limits the evictions of a round.
	MaxMoves int
}

// Run works whenever it is the leader, until ctx ends. It returns an error if
// the cluster cannot be used at the start; later failures it logs and retries.
func (c *Controller) Run(ctx context.Context) error {
	needed := []collection{c.Client.nodes(), c.Client.pods(), c.Client.volumes()}
	if c.Rebalance > 0 {
		needed = append(needed, c.Client.budgets())
	}
	for _, resource := range needed {
		if _, err := resource.page(ctx, metav1.ListOptions{Limit: 1}); err != nil && ctx.Err() == nil {
			return err
		}
	}
	host, _ := os.Hostname() // only a courtesy to whoever reads the lease
	e := &elector{client: c.Client, namespace: c.Namespace, identity: host + "_" + rand.Text(), term: c.Term, log: c.Log}
	return e.run(ctx, func(ctx context.Context) {
		if m := newMirror(ctx, c.Client); m != nil {
			l := &leader{Controller: c, mirror: m, setbacks: map[string]setback{}, warned: map[warning]bool{}}
			l.run(ctx)
		}
	})
}

// leader is the state of one spell as leader. One goroutine uses it.
type leader struct {
	*Controller
	*mirror
	setbacks map[string]setback // by job
	warned   map[warning]bool
	intents  []intent
}

// warning is a reason that has been given for a pod.
type warning struct {
	pod    types.UID
	reason string
}

// tick is how often deadlines are looked at.
const tick = time.Second

func (l *leader) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	rebalanced := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.arrivals:
		}
		l.intents = slices.DeleteFunc(l.intents, func(i intent) bool { return time.Now().After(i.expires) })
		if slices.ContainsFunc(contents[*corev1.Pod](l.pods), unbound) {
			l.settle(ctx)
			l.admit(ctx)
		}
		if l.Rebalance > 0 && time.Since(rebalanced) >= l.Rebalance && len(l.intents) == 0 {
			if err := l.rebalance(ctx); err != nil && ctx.Err() == nil {
				l.Log.Warn("cannot rebalance", "cause", err)
			}
			rebalanced = time.Now()
		}
	}
}

// unbound reports whether a pod that is berth's concern waits for a node.
func unbound(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && (Gated(pod) || pod.Annotations[KeyNode] != "")
}

// settle waits for a lull in arrivals, but for no more than half the deadline.
func (l *leader) settle(ctx context.Context) {
	limit := time.Now().Add(min(10*l.Settle, l.Deadline/2))
	for sleep(ctx, min(l.Settle, time.Until(limit))) && time.Now().Before(limit) {
		select {
		case <-l.arrivals:
		default:
			return
		}
	}
}

// solve returns a usable plan, or an error that says why there is none.
func (l *leader) solve(ctx context.Context, b *builder, options model.Options) (*model.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Time)
	defer cancel()
	options.Effort = 50 + 10*len(b.free)
	plan, err := berth.Place(ctx, b.problem, options)
	if err == nil && !plan.Status.Usable() {
		err = errors.New(strings.Join(append([]string{"found no placement within every limit"}, plan.Causes...), "; "))
	}
	return plan, err
}

// lift removes a pod's gate, and in the same write annotates it and, unless
// affinity is nil, narrows it. The write fails if the pod has changed.
func (l *leader) lift(ctx context.Context, pod *corev1.Pod, annotations map[string]string, affinity *corev1.NodeAffinity) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			Gates    []corev1.PodSchedulingGate `json:"schedulingGates"`
			Affinity *corev1.Affinity           `json:"affinity,omitempty"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	// null clears what a pod that was copied from another has inherited.
	patch.Metadata.Annotations = map[string]*string{KeyNode: nil, KeyUnplanned: nil, keyNarrowed: nil}
	for key, value := range annotations {
		patch.Metadata.Annotations[key] = &value
	}
	patch.Spec.Gates = slices.DeleteFunc(slices.Clone(pod.Spec.SchedulingGates), isGate)
	if affinity != nil {
		patch.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	lifted := &corev1.Pod{}
	request := l.Client.core.Patch(types.MergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Body(body)
	if err := l.Client.do(ctx, fmt.Sprintf("lifting the gate of %s/%s", pod.Namespace, pod.Name), request, lifted); err != nil {
		return err
	}
	l.released[pod.UID] = lifted
	return nil
}

// brief keeps a message within what an Event should hold.
func brief(message string) string { return fmt.Sprintf("%.1000s", message) }

// event records what happened to a pod. A failure to do so stops nothing.
func (l *leader) event(ctx context.Context, pod *corev1.Pod, kind, reason, message string) {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           kind, Reason: reason, Message: brief(message),
		Source: corev1.EventSource{Component: "berth"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	request := l.Client.core.Post().Namespace(pod.Namespace).Resource("events").Body(event)
	if err := l.Client.do(ctx, "writing an event", request, nil); err != nil && ctx.Err() == nil {
		l.Log.Warn("cannot write an event", "cause", err)
	}
}

// warnOnce records a warning, unless the pod has had one for that reason.
func (l *leader) warnOnce(ctx context.Context, pod *corev1.Pod, reason, message string) {
	if key := (warning{pod.UID, reason}); !l.warned[key] {
		l.warned[key] = true
		l.Log.Warn(strings.ToLower(reason), "pod", pod.Namespace+"/"+pod.Name, "cause", brief(message))
		l.event(ctx, pod, corev1.EventTypeWarning, reason, message)
	}
}

// forget drops what is known of pods and jobs that no longer wait.
func (l *leader) forget(c *cluster) {
	pods, jobs := map[types.UID]bool{}, map[string]bool{}
	for _, pod := range c.pods {
		if unbound(pod) {
			pods[pod.UID] = true
		}
	}
	for _, j := range c.jobs {
		jobs[j.name] = len(j.gatedPods()) > 0
	}
	maps.DeleteFunc(l.warned, func(w warning, _ bool) bool { return !pods[w.pod] })
	maps.DeleteFunc(l.setbacks, func(name string, _ setback) bool { return !jobs[name] })
}
