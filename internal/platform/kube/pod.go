package kube

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Gated reports whether a pod waits for berth.
func Gated(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.SchedulingGates, isGate) }

func isGate(gate corev1.PodSchedulingGate) bool { return gate.Name == Gate }

// location returns the node that a pod is bound to or, until then, was planned
// for. The annotation makes a reservation that outlives the controller.
func location(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" || Gated(pod) || pod.DeletionTimestamp != nil {
		return pod.Spec.NodeName
	}
	return pod.Annotations[KeyNode]
}

// requests returns what the scheduler counts a pod as using.
func requests(pod *corev1.Pod) corev1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	maps.DeleteFunc(list, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.Sign() <= 0 })
	return list
}

// claims returns the pod's volume claims as "namespace/name".
func claims(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, pod.Namespace+"/"+claim.ClaimName)
		}
	}
	return names
}

// hostPorts returns the ports that a pod takes on its node.
func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostPort > 0 {
					ports = append(ports, corev1.ContainerPort{HostPort: port.HostPort, Protocol: port.Protocol})
				}
			}
		}
	}
	return ports
}
