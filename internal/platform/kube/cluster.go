package kube

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-placement/berth/model"
)

// noZone is the zone of the nodes that have no zone label.
const noZone = "no-zone"

// cluster is a snapshot, ordered and indexed. Placing a pod changes the cluster, but
// not the snapshot.
type cluster struct {
	nodes []*node // by name
	node  map[string]*node
	zones map[string]bool
	pods  []*pod // those that have not ended, oldest first

	workloads []*workload
	named     map[string]*workload   // by NAMESPACE/NAME; see find
	namesakes map[string][]*workload // by NAME
	jobs      []*job
	relations []*relation

	resources  []corev1.ResourceName
	volumes    map[string]*corev1.NodeSelector // by claim; nil if any node will do
	labelIndex map[labelKey][]*pod             // made on first use
	nodeSets
}

// node is a Node and the room on it.
type node struct {
	*corev1.Node
	index int
	zone  string
	size  []int64 // by resource: what is allocatable
	free  []int64 // what the pods that it hosts leave of that
}

// newCluster indexes a snapshot. Its error is an *model.InputError.
func newCluster(s *Snapshot) (*cluster, error) {
	c := &cluster{node: map[string]*node{}, zones: map[string]bool{}, volumes: map[string]*corev1.NodeSelector{}}
	for i, object := range slices.SortedFunc(slices.Values(s.Nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		n := &node{Node: object, index: i, zone: zone(object)}
		c.nodes = append(c.nodes, n)
		c.node[n.Name] = n
		c.zones[n.zone] = true
	}
	c.nodeSets = newNodeSets(c.nodes)
	for _, n := range c.nodes {
		for _, r := range c.amounts(allocatable(n.Node)) {
			n.free = append(n.free, make([]int64, len(c.resources)-len(n.free))...)
			n.free[r.resource] = r.amount
		}
		n.size = slices.Clone(n.free)
	}
	for _, volume := range s.Volumes {
		if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase != corev1.VolumeReleased {
			c.volumes[claim.Namespace+"/"+claim.Name] = reach(volume)
		}
	}
	for _, object := range slices.SortedFunc(slices.Values(s.Pods), byAge) {
		if object.Status.Phase != corev1.PodSucceeded && object.Status.Phase != corev1.PodFailed {
			c.addPod(object)
		}
	}
	if err := c.findWorkloads(s); err != nil {
		return nil, &model.InputError{Cause: err.Error()}
	}
	c.findJobs(s.departures)
	return c, nil
}

func allocatable(n *corev1.Node) corev1.ResourceList {
	if len(n.Status.Allocatable) == 0 {
		return n.Status.Capacity
	}
	return n.Status.Allocatable
}

func (c *cluster) addPod(object *corev1.Pod) *pod {
	p := &pod{Pod: object, requests: c.amounts(requests(object))}
	c.pods = append(c.pods, p)
	p.moveTo(c.node[location(object)])
	return p
}

// request is an amount of a resource: millicores of cpu, and whole units of the others,
// rounded up as the scheduler rounds them.
type request struct {
	resource int // an index of cluster.resources
	amount   int64
}

func (c *cluster) amounts(list corev1.ResourceList) []request {
	amounts := make([]request, 0, len(list))
	for _, name := range slices.Sorted(maps.Keys(list)) {
		i := slices.Index(c.resources, name)
		if i < 0 {
			i = len(c.resources)
			c.resources = append(c.resources, name)
		}
		amount := list[name]
		amounts = append(amounts, request{i, amount.ScaledValue(scaleOf(name))})
	}
	return amounts
}

func scaleOf(name corev1.ResourceName) resource.Scale {
	if name == corev1.ResourceCPU {
		return resource.Milli
	}
	return 0
}

// quantity returns an amount as a problem has it. What is negative becomes 0.
func (c *cluster) quantity(r request) (name string, amount model.Quantity) {
	amount = model.Quantity(max(0, r.amount))
	if c.resources[r.resource] == corev1.ResourceCPU {
		amount /= 1000
	}
	return string(c.resources[r.resource]), amount
}

func byAge(a, b *corev1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), byOrdinal(a.Name, b.Name))
}

// byOrdinal puts web-9 before web-10.
func byOrdinal(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// zoneLabels are the present name of a zone's label, and the former.
var zoneLabels = []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}

// zoneLabelIn returns the label that gives an object's zone, or "".
func zoneLabelIn(labels map[string]string) string {
	for _, label := range zoneLabels {
		if labels[label] != "" {
			return label
		}
	}
	return ""
}

func zone(n *corev1.Node) string { return cmp.Or(n.Labels[zoneLabelIn(n.Labels)], noZone) }

// labelKey stands for the pods of a namespace that have a label. An empty namespace
// stands for all, and an empty label for any.
type labelKey struct{ namespace, label, value string }

// match returns the pods that a selector matches in a namespace, or in all if that is
// empty. It tests only the pods that have the rarest of the labels which the selector asks for.
func (c *cluster) match(namespace string, selector labels.Selector) []*pod {
	if c.labelIndex == nil {
		c.indexLabels()
	}
	candidates := c.labelIndex[labelKey{namespace: namespace}]
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		var lists [][]*pod
		size := 0
		for _, value := range r.Values().List() {
			list := c.labelIndex[labelKey{namespace, r.Key(), value}]
			lists = append(lists, list)
			size += len(list)
		}
		if size < len(candidates) {
			candidates = slices.Concat(lists...)
		}
	}
	return where(candidates, func(p *pod) bool { return selector.Matches(labels.Set(p.Labels)) })
}

func (c *cluster) indexLabels() {
	c.labelIndex = map[labelKey][]*pod{}
	for _, p := range c.pods {
		for _, namespace := range []string{"", p.Namespace} {
			key := labelKey{namespace: namespace}
			c.labelIndex[key] = append(c.labelIndex[key], p)
			for key.label, key.value = range p.Labels {
				c.labelIndex[key] = append(c.labelIndex[key], p)
			}
		}
	}
}

// where returns a new list of the items that are wanted.
func where[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// divideUp returns a/b, rounded up.
func divideUp(a, b int) int { return (a + b - 1) / b }
