package kube

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-placement/berth/model"
)

// pod is a Pod and what berth has found out about it.
type pod struct {
	*corev1.Pod
	host     *node // where it is or is planned to be; nil if nowhere
	requests []request
	eligible *nodeSet // see cluster.eligible
	// unmade says that the pod does not exist yet: it stands for a replica that its owner wants.
	unmade bool
	// assumed says that the host is an audit's guess at what the scheduler will choose.
	assumed bool

	// A pod that is being deleted has no workload and no job.
	workload *workload
	job      *job
	operator string // the name by which the job's streams know it
	latency  model.Millis
	moveCost *model.Quantity

	carries, selectedBy []*relation
	// anchored says that the pod keeps its host, as when other pods are planned around it.
	anchored bool
	// single says that the pod must be an operator of its own, not one of several replicas.
	single bool
	// For the replacement of an evicted pod, intended is the node for which that was
	// evicted, and steered the nodes to which it is held. Otherwise they are nil.
	intended *node
	steered  *nodeSet
}

func (p *pod) String() string { return p.Namespace + "/" + p.Name }

func (p *pod) located() bool { return p.host != nil }

// revision tells the pods of a workload's successive templates apart.
func (p *pod) revision() string {
	return cmp.Or(p.Labels[appsv1.DefaultDeploymentUniqueLabelKey], p.Labels[appsv1.StatefulSetRevisionLabel])
}

// Gated reports whether a pod has berth's gate.
func Gated(p *corev1.Pod) bool { return slices.ContainsFunc(p.Spec.SchedulingGates, isGate) }

func isGate(gate corev1.PodSchedulingGate) bool { return gate.Name == Gate }

// waits reports whether berth's gate is all that keeps a pod from the scheduler.
func waits(p *corev1.Pod) bool {
	return len(p.Spec.SchedulingGates) == 1 && Gated(p) && p.DeletionTimestamp == nil
}

// refused reports whether the scheduler has found no node for a pod.
func refused(p *corev1.Pod) bool {
	return p.Spec.NodeName == "" && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// location returns the node on which a pod takes room: that to which it is bound, on
// which it preempts others, or for which it was planned. The annotation makes a
// reservation that outlives the controller.
func location(p *corev1.Pod) string {
	switch {
	case p.Spec.NodeName != "" || len(p.Spec.SchedulingGates) > 0 || p.DeletionTimestamp != nil:
		return p.Spec.NodeName
	case refused(p):
		return p.Status.NominatedNodeName
	}
	return p.Annotations[KeyNode]
}

// requests returns what the scheduler counts a pod as using.
func requests(p *corev1.Pod) corev1.ResourceList {
	list := resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	maps.DeleteFunc(list, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.Sign() <= 0 })
	return list
}

// claims returns the pod's volume claims as "namespace/name".
func claims(p *corev1.Pod) (names []string) {
	for _, volume := range p.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, p.Namespace+"/"+claim.ClaimName)
		}
	}
	return names
}

func hasHostPath(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil })
}

// hostPorts returns the ports that a pod takes on its node.
func hostPorts(p *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if p.Spec.HostNetwork {
					port.HostPort = port.ContainerPort
				}
				if port.HostPort > 0 {
					ports = append(ports, corev1.ContainerPort{HostPort: port.HostPort, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
				}
			}
		}
	}
	return ports
}
