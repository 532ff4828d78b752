package kubetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-placement/berth/internal/platform/kube"
)

// Node returns a node with so many cores.
func Node(name, zone string, cores int64) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(cores, resource.DecimalSI),
			corev1.ResourceMemory: resource.MustParse("32Gi"),
			corev1.ResourcePods:   resource.MustParse("110"),
		}},
	}
}

// Pod returns a gated pod of a job, with further annotations as keys and values.
func Pod(job, name string, millicores int64, annotations ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: corev1.NamespaceDefault,
			Labels: map[string]string{"job": job}, Annotations: map[string]string{kube.KeyJob: job},
		},
		Spec: corev1.PodSpec{
			SchedulingGates: []corev1.PodSchedulingGate{{Name: kube.Gate}},
			Containers: []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(millicores, resource.DecimalSI)},
			}}},
		},
	}
	for i := 0; i < len(annotations); i += 2 {
		pod.Annotations[annotations[i]] = annotations[i+1]
	}
	return pod
}

// Replica returns a pod of a Deployment, as its ReplicaSet makes it, bound to a node.
func Replica(deployment string, index int, millicores int64, node string) *corev1.Pod {
	const hash = "5d8f7b"
	pod := Pod("", fmt.Sprintf("%s-%s-%05d", deployment, hash, index), millicores)
	pod.Labels, pod.Annotations = map[string]string{"app": deployment, "pod-template-hash": hash}, nil
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-" + hash, Controller: new(true)}}
	pod.Spec.NodeName, pod.Spec.SchedulingGates = node, nil
	return pod
}

// Workload is pipelines that fill 85% of the cores of three zones.
type Workload struct {
	Nodes []*corev1.Node
	Jobs  []Job
}

// Job is a chain of pods from a broker to a store, each of which is in a zone.
type Job struct {
	name          string
	broker, store string
	millicores    []int64
	rates         []float64 // into each pod, and then into the store
}

const (
	nodeCores = 8
	load      = 0.85
)

var zones = []string{"a", "b", "c"}

// NewWorkload draws jobs of 4 to 8 pods, whose sizes differ up to threefold. A
// job's input rate is log-normal, and each pod multiplies it by 1/3 to 2.
func NewWorkload(nodes, jobs int, seed uint64) *Workload {
	w, random, total := &Workload{}, rand.New(rand.NewPCG(seed, 0)), 0.0
	for i := range nodes {
		w.Nodes = append(w.Nodes, Node(fmt.Sprintf("node-%d", i), zones[i%len(zones)], nodeCores))
	}
	for i := range jobs {
		job := Job{name: fmt.Sprintf("job-%d", i), broker: zones[random.IntN(len(zones))], store: zones[random.IntN(len(zones))]}
		rate := 20 * math.Exp(random.NormFloat64())
		job.rates = []float64{rate}
		for range 4 + random.IntN(5) {
			size := 500 + random.Int64N(1000)
			rate *= math.Pow(6, random.Float64()) / 3
			job.millicores, job.rates, total = append(job.millicores, size), append(job.rates, rate), total+float64(size)
		}
		w.Jobs = append(w.Jobs, job)
	}
	for _, job := range w.Jobs {
		for i, size := range job.millicores {
			job.millicores[i] = int64(math.Round(float64(size) * load * float64(nodes*nodeCores*1000) / total))
		}
	}
	return w
}

// Hint is how pods ask to be placed.
type Hint uint8

// The hints.
const (
	None         Hint = iota // leave it to the stock scheduler
	NearJob                  // prefer the zone of the job's other pods
	NearEndpoint             // that, and the zone of the job's busier endpoint
	Gate                     // leave it to berth
)

func (j Job) podName(i int) string { return fmt.Sprintf("%s-%d", j.name, i) }

// Pods returns the job's pods.
func (j Job) Pods(hint Hint) (pods []*corev1.Pod) {
	for i, size := range j.millicores {
		streams := fmt.Sprintf("{from: broker, rate: %g}", j.rates[0])
		if i > 0 {
			streams = fmt.Sprintf("{from: %s, rate: %g}", j.podName(i-1), j.rates[i])
		}
		if i == len(j.millicores)-1 {
			streams += fmt.Sprintf(", {to: store, rate: %g}", j.rates[i+1])
		}
		pod := Pod(j.name, j.podName(i), size, kube.KeyPods, strconv.Itoa(len(j.millicores)), kube.KeyStreams, "["+streams+"]",
			kube.KeyEndpoints, fmt.Sprintf("{broker: {zone: %s}, store: {zone: %s}}", j.broker, j.store))
		if hint != Gate {
			pod.Spec.SchedulingGates, pod.Spec.Affinity = nil, j.affinity(hint)
		}
		pods = append(pods, pod)
	}
	return pods
}

func (j Job) affinity(hint Hint) *corev1.Affinity {
	if hint == None {
		return nil
	}
	affinity := &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
			TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"job": j.name}},
		}}},
	}}
	if hint == NearEndpoint {
		zone := j.broker
		if j.rates[len(j.rates)-1] > j.rates[0] {
			zone = j.store
		}
		affinity.NodeAffinity = &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
			}}},
		}
	}
	return affinity
}

// Outcome is what became of a workload, counted without any of berth's code.
type Outcome struct {
	// CrossZone is the sum of the rates between zones; an unbound pod adds none.
	CrossZone float64
	// Unbound and Unplanned count pods, and Overfull nodes.
	Unbound, Unplanned, Overfull int
}

// Measure reads the outcome from the workload's pods.
func (w *Workload) Measure(pods []corev1.Pod) (o Outcome) {
	nodeOf, zoneOf, used := map[string]string{}, map[string]string{}, map[string]int64{}
	for _, pod := range pods {
		if nodeOf[pod.Name] = pod.Spec.NodeName; pod.Annotations[kube.KeyUnplanned] != "" {
			o.Unplanned++
		}
		used[pod.Spec.NodeName] += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
	}
	for _, node := range w.Nodes {
		if zoneOf[node.Name] = node.Labels[corev1.LabelTopologyZone]; used[node.Name] > nodeCores*1000 {
			o.Overfull++
		}
	}
	for _, job := range w.Jobs {
		from := job.broker
		for i, rate := range job.rates {
			to := job.store
			if i < len(job.millicores) {
				to = zoneOf[nodeOf[job.podName(i)]]
			}
			if to == "" {
				o.Unbound++
			} else if from != "" && from != to {
				o.CrossZone += rate
			}
			from = to
		}
	}
	return o
}
