package kubetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// Namespace is a new namespace in which it plays the kubelets: a pod is ready once it is
// bound, and gone once it is deleted.
type Namespace struct {
	*Cluster
	Name string

	pods    cache.Store
	changed chan struct{}
	stop    func()

	// mutex guards what has happened since the last call of history.
	mutex sync.Mutex
	past  history
}

// history is what happened to pods.
type history struct {
	bound   []*corev1.Pod
	boundAt []time.Time
	deleted bool
}

// NewNamespace makes a namespace. The caller must call Close.
func (c *Cluster) NewNamespace(ctx context.Context, name string) (*Namespace, error) {
	if _, err := c.api.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	n := &Namespace{Cluster: c, Name: name, changed: make(chan struct{}, 1)}
	ctx, n.stop = context.WithCancel(ctx)
	var informer cache.Controller
	n.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.api.CoreV1().RESTClient(), "pods", name, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { n.notice(ctx, &corev1.Pod{}, pod.(*corev1.Pod)) },
			UpdateFunc: func(old, pod any) { n.notice(ctx, old.(*corev1.Pod), pod.(*corev1.Pod)) },
			DeleteFunc: func(any) { n.record(func(h *history) { h.deleted = true }) },
		},
	})
	go informer.RunWithContext(ctx)
	return n, nil
}

func (n *Namespace) record(change func(*history)) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	change(&n.past)
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func (n *Namespace) notice(ctx context.Context, old, pod *corev1.Pod) {
	bound := old.Spec.NodeName == "" && pod.Spec.NodeName != ""
	n.record(func(h *history) {
		if bound {
			h.bound, h.boundAt = append(h.bound, pod), append(h.boundAt, time.Now())
		}
	})
	// Either fails only if the pod has gone.
	if pod.DeletionTimestamp != nil && old.DeletionTimestamp == nil {
		go func() { _ = n.api.CoreV1().Pods(n.Name).Delete(ctx, pod.Name, atOnce) }()
	} else if bound {
		go func() { _ = n.MarkReady(ctx, pod) }()
	}
}

// history returns what has happened since its last call.
func (n *Namespace) history() history {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	past := n.past
	n.past = history{}
	return past
}

// Pods returns the namespace's pods.
func (n *Namespace) Pods() (pods []*corev1.Pod) {
	for _, pod := range n.pods.List() {
		pods = append(pods, pod.(*corev1.Pod))
	}
	return pods
}

func ready(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

// refused reports whether the scheduler has found no node for a pod, not even by preemption.
func refused(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// await returns the pods once they have gone unchanged for as long as patience asks of them.
// If that is negative they must change first.
func (n *Namespace) await(ctx context.Context, patience func([]*corev1.Pod) time.Duration) ([]*corev1.Pod, error) {
	for {
		pods := n.Pods()
		wait, failure := patience(pods), error(nil)
		if wait < 0 {
			wait, failure = patienceLimit, fmt.Errorf("the %d pods of namespace %s do not come to rest", len(pods), n.Name)
		}
		select {
		case <-n.changed:
		case <-time.After(wait):
			return pods, failure
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close deletes the namespace's workloads, and the nodes that have the label pool with its name.
func (n *Namespace) Close(ctx context.Context) error {
	defer n.stop()
	all := metav1.ListOptions{}
	return errors.Join(
		n.api.AppsV1().Deployments(n.Name).DeleteCollection(ctx, atOnce, all),
		n.api.AppsV1().ReplicaSets(n.Name).DeleteCollection(ctx, atOnce, all),
		n.api.CoreV1().Pods(n.Name).DeleteCollection(ctx, atOnce, all),
		n.api.CoreV1().Nodes().DeleteCollection(ctx, atOnce, metav1.ListOptions{LabelSelector: "pool=" + n.Name}),
	)
}

// addNode adds a node that Close deletes.
func (n *Namespace) addNode(ctx context.Context, name, zone string, cores int64) error {
	node := Node(n.Name+"-"+name, zone, cores)
	node.Labels["pool"] = n.Name
	return Create(ctx, n.Cluster, node)
}

// zoneOf returns the zone of a pod on a node from addNode whose name starts with its zone; "" if it is not bound.
func (n *Namespace) zoneOf(pod *corev1.Pod) string {
	if pod.Spec.NodeName == "" {
		return ""
	}
	return pod.Spec.NodeName[len(n.Name)+1:][:1]
}
