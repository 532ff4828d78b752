package kube

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// mirror follows a cluster through watches.
type mirror struct {
	nodes, pods, volumes cache.Store
	// arrivals has a value after a gated pod was added or changed.
	arrivals chan struct{}
	// released holds the pods whose gate was lifted, until the watch agrees.
	released map[types.UID]*corev1.Pod

	// mutex guards departures, which has the time of each.
	mutex      sync.Mutex
	departures map[departure]time.Time
}

// departureMemory is how long a deleted pod still shows that its job runs, and that its
// workload spans zones. It outlasts the gap until a replacement is made.
const departureMemory = 10 * time.Minute

// newMirror returns once the mirror is filled, or nil if ctx ends first.
func newMirror(ctx context.Context, client *Client) *mirror {
	m := &mirror{arrivals: make(chan struct{}, 1), released: map[types.UID]*corev1.Pod{}, departures: map[departure]time.Time{}}
	notice := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok && waits(pod) {
			m.signalArrival()
		}
	}
	var filled []cache.InformerSynced
	follow := func(c collection, example runtime.Object) cache.Store {
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: c, ObjectType: example,
			Handler: cache.ResourceEventHandlerFuncs{AddFunc: notice, UpdateFunc: func(_, object any) { notice(object) }, DeleteFunc: m.noteDeparture},
			Transform: func(object any) (any, error) {
				if meta, ok := object.(metav1.Object); ok {
					trim(meta)
				}
				return object, nil
			},
		})
		go informer.RunWithContext(ctx)
		filled = append(filled, informer.HasSynced)
		return store
	}
	m.nodes = follow(client.nodes(), &corev1.Node{})
	m.pods = follow(client.pods(), &corev1.Pod{})
	m.volumes = follow(client.volumes(), &corev1.PersistentVolume{})
	if !cache.WaitForCacheSync(ctx.Done(), filled...) {
		return nil
	}
	return m
}

func (m *mirror) signalArrival() {
	select {
	case m.arrivals <- struct{}{}:
	default:
	}
}

// untilArrival returns a context that ends when a pod arrives, so that slow work holds up
// none. stop ends it too, and reports whether a pod did arrive.
func (m *mirror) untilArrival(ctx context.Context) (_ context.Context, stop func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	arrived := make(chan bool)
	go func() {
		select {
		case <-m.arrivals:
			m.signalArrival()
			cancel()
			arrived <- true
		case <-ctx.Done():
			arrived <- false
		}
	}()
	return ctx, func() bool {
		cancel()
		return <-arrived
	}
}

// noteDeparture remembers a pod that its owner may replace.
func (m *mirror) noteDeparture(object any) {
	p, ok := object.(*corev1.Pod)
	if !ok || p.Spec.NodeName == "" || !ownerOf(p).replicated() {
		return
	}
	d := departure{owner: ownerOf(p), jobName: jobName(p, ownerOf(p))}
	if n, exists, _ := m.nodes.GetByKey(p.Spec.NodeName); exists {
		d.zone = zone(n.(*corev1.Node))
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	maps.DeleteFunc(m.departures, func(_ departure, at time.Time) bool { return time.Since(at) > departureMemory })
	m.departures[d] = time.Now()
}

// snapshot returns the cluster as it is after the controller's own changes.
func (m *mirror) snapshot() *Snapshot {
	s := &Snapshot{Nodes: contents[*corev1.Node](m.nodes), Pods: contents[*corev1.Pod](m.pods), Volumes: contents[*corev1.PersistentVolume](m.volumes)}
	lagging := map[types.UID]bool{}
	for i, pod := range s.Pods {
		if newer := m.released[pod.UID]; newer != nil && Gated(pod) {
			s.Pods[i], lagging[pod.UID] = newer, true
		}
	}
	maps.DeleteFunc(m.released, func(uid types.UID, _ *corev1.Pod) bool { return !lagging[uid] })
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for d, at := range m.departures {
		if time.Since(at) <= departureMemory {
			s.departures = append(s.departures, d)
		}
	}
	return s
}

func contents[T runtime.Object](store cache.Store) (objects []T) {
	for _, object := range store.List() {
		objects = append(objects, object.(T))
	}
	return objects
}

// ListWithContext asks for the newest state. An informer would take any, which
// comes unpaged and may lack the last leader's reservations.
func (c collection) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.ResourceVersion = ""
	return c.page(ctx, options)
}

// WatchWithContext implements cache.WatcherWithContext.
func (c collection) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.request(options).Watch(ctx)
}

// List implements cache.Lister, which informers ask for but do not call.
func (c collection) List(options metav1.ListOptions) (runtime.Object, error) {
	return c.ListWithContext(context.Background(), options)
}

// Watch implements cache.Watcher, likewise.
func (c collection) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return c.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported has informers begin with a list, which every
// version of the API server serves and the client's timeout bounds.
func (collection) IsWatchListSemanticsUnSupported() bool { return true }
