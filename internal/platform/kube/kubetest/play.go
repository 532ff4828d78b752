package kubetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Play is what became of a scenario, counted without any of berth's code.
type Play struct {
	steps []stepResult
	// skew has, for each Deployment with a soft spread, how its fullest and emptiest zones differ in the end.
	skew map[string]int
	// Broken names the hard constraints that were broken.
	Broken []string
	// Pods counts the pods that are bound in the end and have a broker, and Remote those in another zone than it.
	Pods, Remote int
}

type stepResult struct {
	name          string
	bound, urgent int
	// bindings has the time from the start of the step to each.
	bindings []time.Duration
}

// A step whose pods cannot all be bound is over once nothing has happened for a lull. A
// play that is behind the one that it is compared with gets a longer one.
const lull, longLull = 700 * time.Millisecond, 4 * time.Second

// Play runs the scenario under a name that is new to the cluster, whose controllers must be
// running. If gated is set, so must berth's. rival is the play to compare with, or nil.
func (s *Scenario) Play(ctx context.Context, c *Cluster, name string, gated bool, rival *Play) (play *Play, err error) {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgentClass}, Value: 1000}
	if _, err := c.api.SchedulingV1().PriorityClasses().Create(ctx, class, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	n, err := c.NewNamespace(ctx, fmt.Sprint(name, "-", s.seed))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, n.Close(ctx)) }()
	for _, node := range s.nodes {
		if err := n.addNode(ctx, node, node[:1], scenarioCores); err != nil {
			return nil, err
		}
	}
	play = &Play{skew: map[string]int{}}
	apps := map[string]*app{}
	var pods []*corev1.Pod
	for i, step := range s.steps {
		start := time.Now()
		if err := step.take(ctx, n, apps, gated); err != nil {
			return nil, err
		}
		pods, err = n.await(ctx, func(pods []*corev1.Pod) time.Duration {
			switch result := count(pods); {
			case !resting(pods, apps) || slices.ContainsFunc(pods, step.drained(n)):
				return -1
			case finished(pods, apps):
				return 0
			case !slices.ContainsFunc(pods, refused): // nothing holds the rollout up, however slow it is
				return -1
			case rival != nil && result.behind(rival.steps[i]):
				return longLull
			}
			return lull
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step.name, err)
		}
		result, past := count(pods), n.history()
		result.name = step.name
		for _, at := range past.boundAt {
			result.bindings = append(result.bindings, at.Sub(start))
		}
		play.steps = append(play.steps, result)
		play.check(n, apps, pods, past)
	}
	for name, a := range apps {
		counts := n.byZone(pods, name)
		if a.wish == softSpread || a.wish == zoneApart {
			play.skew[name] = slices.Max(slices.Collect(maps.Values(counts))) - slices.Min(slices.Collect(maps.Values(counts)))
		}
		for zone, count := range counts {
			if a.broker != "" {
				play.Pods += count
			}
			if a.broker != "" && zone != a.broker {
				play.Remote += count
			}
		}
	}
	return play, nil
}

func (s step) take(ctx context.Context, n *Namespace, apps map[string]*app, gated bool) (err error) {
	deployments := n.api.AppsV1().Deployments(n.Name)
	switch {
	case s.add != "":
		return n.addNode(ctx, s.add, s.add[:1], scenarioCores)
	case s.drain != "":
		node := n.Name + "-" + s.drain
		_, err = n.api.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{})
		return errors.Join(err, n.api.CoreV1().Pods(n.Name).DeleteCollection(ctx, atOnce, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))
	case apps[s.app.name] == nil:
		_, err = deployments.Create(ctx, s.app.deployment(n.Name, gated), metav1.CreateOptions{})
	default:
		_, err = deployments.Update(ctx, s.app.deployment(n.Name, gated), metav1.UpdateOptions{})
	}
	apps[s.app.name] = s.app
	return err
}

// drained returns the test of whether a pod is on the node that the step drains.
func (s step) drained(n *Namespace) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Spec.NodeName == n.Name+"-"+s.drain }
}

func count(pods []*corev1.Pod) (r stepResult) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			r.bound++
			if pod.Spec.PriorityClassName == urgentClass {
				r.urgent++
			}
		}
	}
	return r
}

func (r stepResult) behind(rival stepResult) bool {
	return r.bound < rival.bound || r.urgent < rival.urgent
}

func current(pod *corev1.Pod, apps map[string]*app) bool {
	return pod.Labels["revision"] == strconv.Itoa(apps[pod.Labels["app"]].revision)
}

// resting reports whether every Deployment has its pods, some of its newest revision, and
// each is ready or refused.
func resting(pods []*corev1.Pod, apps map[string]*app) bool {
	made, begun := map[string]int{}, map[string]bool{}
	for _, pod := range pods {
		if !ready(pod) && !refused(pod) {
			return false
		}
		name := pod.Labels["app"]
		made[name]++
		begun[name] = begun[name] || current(pod, apps)
	}
	return !slices.ContainsFunc(slices.Collect(maps.Values(apps)), func(a *app) bool { return made[a.name] < a.replicas || !begun[a.name] })
}

func finished(pods []*corev1.Pod, apps map[string]*app) bool {
	return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !ready(pod) || !current(pod, apps) })
}

// byZone counts a Deployment's bound pods in every zone.
func (n *Namespace) byZone(pods []*corev1.Pod, deployment string) map[string]int {
	counts := map[string]int{}
	for _, zone := range zones {
		counts[zone] = 0
	}
	for _, pod := range pods {
		if zone := n.zoneOf(pod); zone != "" && pod.Labels["app"] == deployment {
			counts[zone]++
		}
	}
	return counts
}

// check notes the hard constraints that a step has broken. A spread is tested in the zones
// that received a pod, and only if none was deleted, which may make it uneven by itself.
func (p *Play) check(n *Namespace, apps map[string]*app, pods []*corev1.Pod, past history) {
	onNode, ofApp := map[string]int{}, map[[2]string]int{}
	for _, pod := range pods {
		node, name := pod.Spec.NodeName, pod.Labels["app"]
		onNode[node]++
		ofApp[[2]string{node, name}]++
		if node != "" && (onNode[node] > scenarioCores || apps[name].wish == hostApart && ofApp[[2]string{node, name}] > 1) {
			p.Broken = append(p.Broken, fmt.Sprintf("node %s cannot hold %s", node, pod.Name))
		}
	}
	for _, pod := range past.bound {
		name := pod.Labels["app"]
		counts := n.byZone(pods, name)
		if apps[name].wish == hardSpread && !past.deleted && counts[n.zoneOf(pod)] > 1+slices.Min(slices.Collect(maps.Values(counts))) {
			p.Broken = append(p.Broken, fmt.Sprintf("%s is spread as %v", name, counts))
		}
	}
}

// Comparison is where one play of a scenario did worse than another.
type Comparison struct {
	// Unbound names the steps that ended with fewer pods bound, or fewer urgent ones.
	Unbound []string
	// Uneven names the soft spreads that ended more uneven.
	Uneven []string
	// Delay is the most by which the k-th binding of a step came later.
	Delay time.Duration
}

// Against compares a play with another.
func (p *Play) Against(rival *Play) (c Comparison) {
	for i, step := range p.steps {
		other := rival.steps[i]
		if step.behind(other) {
			c.Unbound = append(c.Unbound, fmt.Sprintf("%s: %d bound against %d", step.name, step.bound, other.bound))
		}
		for k := range min(len(step.bindings), len(other.bindings)) {
			c.Delay = max(c.Delay, step.bindings[k]-other.bindings[k])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.skew)) {
		if p.skew[name] > rival.skew[name] {
			c.Uneven = append(c.Uneven, fmt.Sprintf("%s: a skew of %d against %d", name, p.skew[name], rival.skew[name]))
		}
	}
	return c
}
