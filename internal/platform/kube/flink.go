package kube

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// flinkAPI is the group and version of the Flink Kubernetes Operator's resources.
const flinkAPI = "flink.apache.org/v1beta1"

// FlinkDeployment is what berth reads of that resource of the Flink Kubernetes Operator.
type FlinkDeployment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Configuration struct {
			Slots intstr.IntOrString `json:"taskmanager.numberOfTaskSlots"`
		} `json:"flinkConfiguration"`
		Job *struct {
			Parallelism int    `json:"parallelism"`
			State       string `json:"state"`
			UpgradeMode string `json:"upgradeMode"`
		} `json:"job"`
		PodTemplate jsontext.Value `json:"podTemplate"`
		TaskManager struct {
			Replicas *int32 `json:"replicas"`
			Resource struct {
				CPU    resource.Quantity `json:"cpu"`
				Memory string            `json:"memory"`
			} `json:"resource"`
			PodTemplate jsontext.Value `json:"podTemplate"`
		} `json:"taskManager"`
	} `json:"spec"`
	Status struct {
		State string `json:"lifecycleState"`
	} `json:"status"`
}

// isTaskManager reports whether labels are those that Flink's native mode, or the operator's
// standalone mode, gives to a TaskManager.
func isTaskManager(labels map[string]string) bool {
	return labels["component"] == "taskmanager" && (labels["type"] == "flink-native-kubernetes" || labels["type"] == "flink-standalone-kubernetes")
}

// flinkCluster returns the Flink cluster of which a pod is a TaskManager, or "".
func flinkCluster(p *corev1.Pod) string {
	if isTaskManager(p.Labels) {
		return p.Labels["app"]
	}
	return ""
}

// taskManagers returns the template of the TaskManagers, and how many are yet to be asked
// for. Once the operator has deployed the job, Flink decides that, and only its pods tell.
func (f *FlinkDeployment) taskManagers() (template *corev1.PodTemplateSpec, replicas int32, err error) {
	template = &corev1.PodTemplateSpec{}
	manager := &f.Spec.TaskManager
	for _, layer := range []jsontext.Value{f.Spec.PodTemplate, manager.PodTemplate} {
		if len(layer) > 0 && layer.Kind() != 'n' {
			if err := json.Unmarshal(layer, template, lenient); err != nil {
				return nil, 0, fmt.Errorf("podTemplate: %w", err)
			}
		}
	}
	labels := map[string]string{}
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, map[string]string{"app": f.Name, "component": "taskmanager", "type": "flink-native-kubernetes"})
	template.Labels = labels

	const main = "flink-main-container"
	memory, err := flinkMemory(cmp.Or(manager.Resource.Memory, "0"))
	if err != nil {
		return nil, 0, err
	}
	sidecars := slices.DeleteFunc(template.Spec.Containers, func(c corev1.Container) bool { return c.Name == main })
	template.Spec.Containers = append(sidecars, corev1.Container{Name: main, Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: manager.Resource.CPU, corev1.ResourceMemory: memory},
	}})

	switch job := f.Spec.Job; {
	case f.Status.State != "" || job != nil && job.State == "suspended":
	case manager.Replicas != nil:
		replicas = *manager.Replicas
	case job != nil:
		replicas = int32(min(maxReplicas+1, divideUp(max(1, job.Parallelism), max(1, f.Spec.Configuration.Slots.IntValue()))))
	}
	return template, replicas, nil
}

// patchRisk says why the TaskManagers of a workload must not be patched, or is "".
func (w *workload) patchRisk() string {
	if w.kind != kindFlink {
		return ""
	}
	if w.flink == nil {
		return "its FlinkDeployment was not read; without the Flink Kubernetes Operator, put the affinity in kubernetes.pod-template-file"
	}
	deployed := w.flink.Status.State != "" || slices.ContainsFunc(w.pods, func(p *pod) bool { return !p.unmade })
	if mode := orZero(w.flink.Spec.Job).UpgradeMode; deployed && mode != "savepoint" && mode != "last-state" {
		return "the Operator would restart it with empty state; set spec.job.upgradeMode to savepoint or last-state"
	}
	return ""
}

// flinkMemory reads a size as Flink writes it: 2048m, 2 gb and 2Gi are the same.
func flinkMemory(size string) (resource.Quantity, error) {
	parts := regexp.MustCompile(`^([\d.]+) *(?:([kmgt])(?:i|i?b)?|b)?$`).FindStringSubmatch(strings.ToLower(strings.TrimSpace(size)))
	if parts == nil {
		return resource.Quantity{}, fmt.Errorf("memory: %s is not a size such as 2048m", strconv.Quote(size))
	}
	if parts[2] == "" {
		return resource.ParseQuantity(parts[1])
	}
	return resource.ParseQuantity(parts[1] + strings.ToUpper(parts[2]) + "i")
}
