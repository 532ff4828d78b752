package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/model"
)

// Controller plans the pods that carry Gate, and lifts it. What it must not
// forget it writes on the pods, so it may be killed at any moment.
type Controller struct {
	Client   *Client
	Log      *slog.Logger
	Settings Settings
	// Measure, if set, is called now and then for traffic that replaces that of Settings.
	Measure func(context.Context) ([]traffic.Flow, error)

	// Namespace holds the Lease, and Term is how long that lasts unrenewed.
	Namespace string
	Term      time.Duration
	// Settle is the lull in arrivals after which the waiting jobs are planned together.
	Settle time.Duration
	// Deadline is the age up to which the pods of a new job wait for the rest.
	Deadline time.Duration
	// Time bounds each solve.
	Time time.Duration
	// ExactNode requires the planned node, rather than its zone.
	ExactNode bool
	// FillZones lets a plan take the room that each zone keeps for later pods.
	FillZones bool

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
	return c.whileLeading(ctx, func(ctx context.Context) {
		if m := newMirror(ctx, c.Client); m != nil {
			newLeader(c, m).run(ctx)
		}
	})
}

// leader is the state of one spell as leader.
type leader struct {
	*Controller
	*mirror
	measured atomic.Pointer[[]traffic.Flow]
	events   chan *corev1.Event // yet to be written
	warned   map[warning]bool
	intents  []intent
}

// eventBacklog is how many Events may wait to be written; more are dropped.
const eventBacklog = 10_000

func newLeader(c *Controller, m *mirror) *leader {
	l := &leader{Controller: c, mirror: m, warned: map[warning]bool{}, events: make(chan *corev1.Event, eventBacklog)}
	l.measured.Store(&c.Settings.Traffic)
	return l
}

// warning is a reason that has been given for a pod.
type warning struct {
	pod    types.UID
	reason string
}

const (
	// tick is how often deadlines are looked at.
	tick = time.Second
	// measureEvery is the time between measurements of traffic.
	measureEvery = 10 * time.Minute
	// maxLulls bounds the wait for a lull, as a multiple of its length.
	maxLulls = 4
)

func (l *leader) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { l.writeEvents(ctx) })
	if l.Measure != nil {
		helpers.Go(func() { wait.UntilWithContext(ctx, l.measure, measureEvery) })
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	rebalanced := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.arrivals:
			l.settle(ctx)
		}
		l.intents = slices.DeleteFunc(l.intents, func(i intent) bool { return time.Now().After(i.expires) })
		var err error
		if slices.ContainsFunc(contents[*corev1.Pod](l.pods), l.needsAttention) {
			var r *round
			if r, err = l.newRound(); err == nil {
				r.admit(ctx)
			}
		}
		if err == nil && l.Rebalance > 0 && time.Since(rebalanced) >= l.Rebalance && len(l.intents) == 0 {
			err = l.rebalance(ctx)
			rebalanced = time.Now()
		}
		if err != nil && ctx.Err() == nil {
			l.Log.Warn("the round failed", "cause", err)
		}
	}
}

func (l *leader) needsAttention(p *corev1.Pod) bool {
	return waits(p) || l.stuck(p) && !l.warned[warning{p.UID, reasonStuck}]
}

// measure keeps the last measurement if a new one fails.
func (l *leader) measure(ctx context.Context) {
	if flows, err := l.Measure(ctx); err == nil {
		l.measured.Store(&flows)
	} else if ctx.Err() == nil {
		l.Log.Warn("cannot measure traffic", "cause", err)
	}
}

// unbound reports whether a pod that is berth's concern waits for a node.
func unbound(p *corev1.Pod) bool {
	return p.Spec.NodeName == "" && p.DeletionTimestamp == nil && (Gated(p) || p.Annotations[KeyNode] != "")
}

// settle waits for a lull in arrivals.
func (l *leader) settle(ctx context.Context) {
	limit := time.After(min(maxLulls*l.Settle, l.Deadline/2))
	for {
		select {
		case <-l.arrivals:
			continue
		case <-time.After(l.Settle):
		case <-limit:
		case <-ctx.Done():
		}
		return
	}
}

// A solve gets an effort, in milliseconds of one core, by its number of free pods.
const baseEffort, effortPerPod = 50, 10

// solve returns a usable plan, or an error that says why there is none.
func (l *leader) solve(ctx context.Context, b *builder, options model.Options) (*model.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Time)
	defer cancel()
	options.Effort = baseEffort + effortPerPod*len(b.free)
	plan, err := berth.Place(ctx, b.problem, options)
	if err == nil && !plan.Status.Usable() {
		err = errors.New(strings.Join(append([]string{"found no placement within every limit"}, plan.Causes...), "; "))
	}
	return plan, err
}

// brief keeps a message within what an Event should hold.
func brief(message string) string { return fmt.Sprintf("%.1000s", message) }

// event records what happened to a pod. No pod waits for that.
func (l *leader) event(p *corev1.Pod, kind, reason, message string) {
	now := metav1.Now()
	select {
	case l.events <- &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: p.Namespace, GenerateName: p.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID},
		Type:           kind, Reason: reason, Message: brief(message),
		Source: corev1.EventSource{Component: "berth"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}:
	default:
	}
}

func (l *leader) writeEvents(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-l.events:
			request := l.Client.core.Post().Namespace(event.Namespace).Resource("events").Body(event)
			if err := l.Client.do(ctx, "writing an event", request, nil); err != nil && ctx.Err() == nil {
				l.Log.Warn("cannot write an event", "cause", err)
			}
		}
	}
}

// warnOnce records a warning, unless the pod has had one for that reason.
func (l *leader) warnOnce(p *corev1.Pod, reason, message string) {
	if key := (warning{p.UID, reason}); !l.warned[key] {
		l.warned[key] = true
		l.Log.Warn(strings.ToLower(reason), "pod", p.Namespace+"/"+p.Name, "cause", brief(message))
		l.event(p, corev1.EventTypeWarning, reason, message)
	}
}

// forget drops the warnings of pods that no longer wait.
func (r *round) forget() {
	waiting := map[types.UID]bool{}
	for _, p := range r.pods {
		if unbound(p.Pod) {
			waiting[p.UID] = true
		}
	}
	maps.DeleteFunc(r.warned, func(w warning, _ bool) bool { return !waiting[w.pod] })
}
