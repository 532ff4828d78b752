package kube

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/berth-placement/berth/model"
)

const (
	// labelSchedulable is "true" on the nodes that take a pod with no tolerations.
	labelSchedulable = "berth/schedulable"
	// noZone is the site of the nodes that have no zone label.
	noZone = "no-zone"
)

// cluster is a snapshot, ordered and indexed.
type cluster struct {
	nodes   []*corev1.Node // by name
	node    map[string]*corev1.Node
	zones   map[string]bool
	pods    []*corev1.Pod // those that have not ended, oldest first
	jobs    []*job
	volumes map[string]*corev1.NodeSelector // by claim; nil if any node will do
	crosses map[string]bool                 // by label: what crossesZones has found
}

func newCluster(s *Snapshot) *cluster {
	c := &cluster{node: map[string]*corev1.Node{}, zones: map[string]bool{}, volumes: map[string]*corev1.NodeSelector{}, crosses: map[string]bool{}}
	c.nodes = slices.SortedFunc(slices.Values(s.Nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range c.nodes {
		c.node[node.Name], c.zones[zone(node)] = node, true
	}
	c.pods = slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	slices.SortFunc(c.pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), byOrdinal(a, b))
	})
	c.jobs = findJobs(c.pods)
	for _, volume := range s.Volumes {
		if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase != corev1.VolumeReleased {
			c.volumes[claim.Namespace+"/"+claim.Name] = reach(volume)
		}
	}
	return c
}

// reach selects the nodes that can use a volume; nil if all can. An older volume has
// its zones in a label instead, joined by "__", which the scheduler also obeys.
func reach(volume *corev1.PersistentVolume) *corev1.NodeSelector {
	zones := volume.Labels[zoneLabelIn(volume.Labels)]
	if required := orZero(volume.Spec.NodeAffinity).Required; required != nil || zones == "" {
		return required
	}
	selector, unlabelled := &corev1.NodeSelector{}, corev1.NodeSelectorTerm{}
	for _, label := range zoneLabels {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: oneOf(label, strings.Split(zones, "__")...)})
		unlabelled.MatchExpressions = append(unlabelled.MatchExpressions, corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, unlabelled)
	return selector
}

// byOrdinal puts web-9 before web-10.
func byOrdinal(a, b *corev1.Pod) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

// host returns the node of a pod's location; nil if it has none, or that is gone.
func (c *cluster) host(pod *corev1.Pod) *corev1.Node { return c.node[location(pod)] }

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

func zoneLabel(node *corev1.Node) string { return zoneLabelIn(node.Labels) }

func zone(node *corev1.Node) string { return cmp.Or(node.Labels[zoneLabel(node)], noZone) }

// admits reports whether a node is ready, and takes a new pod with these tolerations.
func admits(node *corev1.Node, tolerations []corev1.Toleration) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			return false
		}
	}
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, barred := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, binding, true)
	return !barred && node.DeletionTimestamp == nil
}

// modelNodes returns the nodes with what the given pods leave free.
func (c *cluster) modelNodes(staying []*corev1.Pod) []model.Node {
	free := make(map[string]corev1.ResourceList, len(c.nodes))
	for _, node := range c.nodes {
		if free[node.Name] = node.Status.Allocatable.DeepCopy(); len(node.Status.Allocatable) == 0 {
			free[node.Name] = node.Status.Capacity.DeepCopy()
		}
	}
	for _, pod := range staying {
		left := free[location(pod)]
		for name, amount := range requests(pod) {
			if rest, ok := left[name]; ok {
				rest.Sub(amount)
				left[name] = rest
			}
		}
	}
	nodes := make([]model.Node, len(c.nodes))
	for i, node := range c.nodes {
		nodes[i] = model.Node{
			Name: node.Name, Site: zone(node), Capacity: map[string]model.Quantity{}, Labels: map[string]string{},
		}
		maps.Copy(nodes[i].Labels, node.Labels)
		nodes[i].Labels[labelSchedulable] = strconv.FormatBool(admits(node, nil))
		for name, amount := range free[node.Name] {
			nodes[i].Capacity[string(name)] = quantity(name, amount)
		}
	}
	return nodes
}

// quantity rounds as the scheduler does: up to millicores, or to whole units.
// What is negative becomes 0.
func quantity(name corev1.ResourceName, amount resource.Quantity) model.Quantity {
	if name == corev1.ResourceCPU {
		return model.Quantity(max(0, amount.MilliValue())) / 1000
	}
	return model.Quantity(max(0, amount.Value()))
}
