package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Gate is the scheduling gate that holds a pod for berth.
const Gate = "berth/placement"

// The annotations by which pods declare their job.
const (
	KeyJob        = "berth/job"
	KeyOperator   = "berth/operator"
	KeyPods       = "berth/pods"
	KeyStreams    = "berth/streams"
	KeyEndpoints  = "berth/endpoints"
	KeyMaxLatency = "berth/max-latency"
	KeyLatency    = "berth/latency"
	KeyMoveCost   = "berth/move-cost"
)

// The annotations that the controller writes.
const (
	KeyNode      = "berth/node"      // the planned node
	KeyUnplanned = "berth/unplanned" // why there is none
	keyNarrowed  = "berth/narrowed"  // what was added to the required node affinity
)

var knownKeys = []string{
	KeyJob, KeyOperator, KeyPods, KeyStreams, KeyEndpoints, KeyMaxLatency, KeyLatency, KeyMoveCost,
	KeyNode, KeyUnplanned, keyNarrowed,
}

// job is the pods of one namespace that name the same job.
type job struct {
	// name is "namespace.job", which is unique as a namespace has no dot.
	name, namespace string
	pods            []*member
	operators       map[string][]*member
	size            int // the declared number of pods, or 0
	streams         []model.Stream
	streamIndex     map[[2]string]int
	endpoints       map[string]endpoint
	maxLatency      *model.Millis
	// fault is the first error in the annotations.
	fault error
}

// member is a pod of a job.
type member struct {
	*corev1.Pod
	job      *job
	operator string
	latency  model.Millis
	moveCost *model.Quantity
}

// id is the pod's name in a plan.
func (m *member) id() string { return m.job.name + "/" + m.Name }

// endpoint is something that berth cannot move. It has a zone, a node, or a
// selector of the pods that serve it.
type endpoint struct {
	Zone      string `json:"zone"`
	Node      string `json:"node"`
	Selector  string `json:"selector"`
	Namespace string `json:"namespace"`
}

func jobName(pod *corev1.Pod) string { return strings.TrimSpace(pod.Annotations[KeyJob]) }

// findJobs groups pods into jobs, in the order of their first pods.
func findJobs(pods []*corev1.Pod) []*job {
	var jobs []*job
	byName := map[string]*job{}
	for _, pod := range pods {
		if jobName(pod) == "" || pod.DeletionTimestamp != nil {
			continue
		}
		name := pod.Namespace + "." + jobName(pod)
		j := byName[name]
		if j == nil {
			j = &job{
				name: name, namespace: pod.Namespace,
				operators: map[string][]*member{}, streamIndex: map[[2]string]int{}, endpoints: map[string]endpoint{},
			}
			byName[name], jobs = j, append(jobs, j)
		}
		j.add(pod)
	}
	return jobs
}

func (j *job) add(pod *corev1.Pod) {
	m := &member{Pod: pod, job: j, operator: cmp.Or(strings.TrimSpace(pod.Annotations[KeyOperator]), pod.Name)}
	j.pods, j.operators[m.operator] = append(j.pods, m), append(j.operators[m.operator], m)
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if j.fault != nil {
			return
		}
		if err := j.declare(m, key, strings.TrimSpace(pod.Annotations[key])); err != nil {
			j.fault = fmt.Errorf("pod %s/%s: annotation %s: %w", pod.Namespace, pod.Name, key, err)
		}
	}
}

func (j *job) declare(m *member, key, value string) (err error) {
	switch key {
	case KeyJob:
		if strings.Contains(value, "/") {
			return errors.New("a job's name must not contain /")
		}
	case KeyPods:
		size, err := strconv.Atoi(value)
		if err != nil || size < 1 {
			return fmt.Errorf("%.40q is not a number of pods", value)
		}
		j.size = max(j.size, size)
	case KeyStreams:
		return j.declareStreams(m.operator, value)
	case KeyEndpoints:
		return j.declareEndpoints(value)
	case KeyMaxLatency:
		limit, err := nonNegative(model.ParseMillis(value))
		if j.maxLatency == nil || limit < *j.maxLatency {
			j.maxLatency = &limit
		}
		return err
	case KeyLatency:
		m.latency, err = nonNegative(model.ParseMillis(value))
	case KeyMoveCost:
		m.moveCost = new(model.Quantity)
		*m.moveCost, err = nonNegative(model.ParseQuantity(value))
	default:
		if strings.HasPrefix(key, "berth/") && !slices.Contains(knownKeys, key) {
			return fmt.Errorf("it is not known%s", suggest.Hint(key, slices.Values(knownKeys)))
		}
	}
	return err
}

func nonNegative[T ~float64](amount T, err error) (T, error) {
	if err == nil && amount < 0 {
		err = errors.New("it must not be negative")
	}
	return amount, err
}

// declareStreams adds streams whose missing end is operator. Pods may repeat a
// stream; the last, which is the newest, has the say, so a rolling update can
// change a rate.
func (j *job) declareStreams(operator, value string) error {
	var declared []struct {
		From         string             `json:"from"`
		To           string             `json:"to"`
		Rate         *model.Quantity    `json:"rate"`
		Partitioning model.Partitioning `json:"partitioning"`
	}
	if err := yaml.UnmarshalStrict([]byte(value), &declared); err != nil {
		return fmt.Errorf("want a list such as [{to: sink, rate: 20}]: %w", err)
	}
	for _, d := range declared {
		from, to := cmp.Or(d.From, operator), cmp.Or(d.To, operator)
		switch {
		case from == to:
			return fmt.Errorf("a stream leads from %q to itself", from)
		case d.Rate == nil || *d.Rate < 0:
			return fmt.Errorf("the stream from %q to %q needs a rate of 0 or more", from, to)
		case !slices.Contains([]model.Partitioning{"", model.Shuffle, model.Forward, model.Broadcast}, d.Partitioning):
			return fmt.Errorf("unknown partitioning %q (shuffle, forward or broadcast)", d.Partitioning)
		}
		stream := model.Stream{From: from, To: to, Rate: *d.Rate, Partitioning: d.Partitioning}
		if i, known := j.streamIndex[[2]string{from, to}]; known {
			j.streams[i] = stream
			continue
		}
		j.streamIndex[[2]string{from, to}], j.streams = len(j.streams), append(j.streams, stream)
	}
	return nil
}

func (j *job) declareEndpoints(value string) error {
	var declared map[string]endpoint
	if err := yaml.UnmarshalStrict([]byte(value), &declared); err != nil {
		return fmt.Errorf("want a map such as {broker: {zone: a}}: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		e := declared[name]
		if given := slices.DeleteFunc([]string{e.Zone, e.Node, e.Selector}, func(s string) bool { return s == "" }); len(given) != 1 {
			return fmt.Errorf("endpoint %q needs exactly one of zone, node and selector", name)
		}
		if _, err := labels.Parse(e.Selector); err != nil {
			return fmt.Errorf("endpoint %q: %w", name, err)
		}
		j.endpoints[name] = e
	}
	return nil
}

// missing says what the job still lacks, or is nil if the job is whole.
func (j *job) missing() error {
	if len(j.pods) < j.size {
		return fmt.Errorf("the job has only %d of its %d pods", len(j.pods), j.size)
	}
	for _, stream := range j.streams {
		for _, name := range []string{stream.From, stream.To} {
			if _, fixed := j.endpoints[name]; !fixed && j.operators[name] == nil {
				return fmt.Errorf("a stream names %q, which is neither an endpoint nor any pod's operator%s",
					name, suggest.Hint(name, maps.Keys(j.operators)))
			}
		}
	}
	return nil
}

// gatedPods returns the pods that wait for berth.
func (j *job) gatedPods() []*member {
	return slices.DeleteFunc(slices.Clone(j.pods), func(m *member) bool { return !Gated(m.Pod) })
}
