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

// The annotations that berth writes.
const (
	KeyNode      = "berth/node"      // the planned node
	KeyUnplanned = "berth/unplanned" // why there is none
	keyNarrowed  = "berth/narrowed"  // what was added to the required node affinity
	keyZones     = "berth/zones"     // the zones that a patch has added to the preferred one
)

var (
	declaringKeys = []string{KeyJob, KeyOperator, KeyPods, KeyStreams, KeyEndpoints, KeyMaxLatency, KeyLatency, KeyMoveCost}
	writtenKeys   = []string{KeyNode, KeyUnplanned, keyNarrowed, keyZones}
)

func annotation(p *corev1.Pod, key string) string { return strings.TrimSpace(p.Annotations[key]) }

// job is the pods of one namespace that name the same job. A workload that names none
// is a job of its own.
type job struct {
	// name is "namespace.job", which is unique as a namespace has no dot.
	name, namespace string
	index           int
	pods            []*pod
	// running says that some pod of the job has a node, or lately had one.
	running bool

	annotated   bool
	size        int // the declared number of pods, or 0
	streams     []declaredStream
	streamIndex map[[2]string]int
	endpoints   map[string]endpoint
	maxLatency  *model.Millis
	lastRead    map[[2]string]string // by operator and key, so that replicas' annotations are parsed once

	// fault is the first error in the annotations.
	fault error
	// absent is the first end of a stream that has no pod. cluster.flows sets it.
	absent error
}

type declaredStream struct {
	from, to     string
	rate         float64
	partitioning model.Partitioning
}

// endpoint is something that berth cannot move. It has a zone, a node, or a
// selector of the pods that serve it.
type endpoint struct {
	Zone      string `json:"zone"`
	Node      string `json:"node"`
	Selector  string `json:"selector"`
	Namespace string `json:"namespace"`
}

func jobName(p *corev1.Pod, o owner) string {
	return p.Namespace + "." + cmp.Or(annotation(p, KeyJob), o.name)
}

// findJobs groups pods into jobs, in the order of their first pods.
func (c *cluster) findJobs(departures []departure) {
	byName := map[string]*job{}
	departures = slices.Clone(departures)
	for _, p := range c.pods {
		if p.workload == nil { // it is being deleted
			departures = append(departures, departure{jobName: jobName(p.Pod, ownerOf(p.Pod))})
			continue
		}
		name := jobName(p.Pod, p.workload.owner)
		if byName[name] == nil {
			byName[name] = c.newJob(name, p.Namespace)
		}
		byName[name].add(p)
	}
	for _, d := range departures {
		if j := byName[d.jobName]; j != nil {
			j.running = true
		}
	}
}

func (c *cluster) newJob(name, namespace string) *job {
	j := &job{name: name, namespace: namespace, index: len(c.jobs)}
	c.jobs = append(c.jobs, j)
	return j
}

func (j *job) add(p *pod) {
	p.job = j
	p.operator = cmp.Or(annotation(p.Pod, KeyOperator), p.workload.label)
	j.pods = append(j.pods, p)
	j.running = j.running || p.located()
	var keys []string
	for key := range p.Annotations {
		if strings.HasPrefix(key, "berth/") && !slices.Contains(writtenKeys, key) {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 && !j.annotated {
		j.annotated = true
		j.streamIndex, j.endpoints, j.lastRead = map[[2]string]int{}, map[string]endpoint{}, map[[2]string]string{}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if j.fault != nil {
			return
		}
		if err := j.declare(p, key, annotation(p.Pod, key)); err != nil {
			j.fault = fmt.Errorf("pod %v: annotation %s: %w", p, key, err)
		}
	}
}

func (j *job) declare(p *pod, key, value string) (err error) {
	switch key {
	case KeyOperator:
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
	case KeyStreams, KeyEndpoints:
		if j.lastRead[[2]string{p.operator, key}] == value {
			return nil
		}
		j.lastRead[[2]string{p.operator, key}] = value
		if key == KeyStreams {
			return j.declareStreams(p.operator, value)
		}
		return j.declareEndpoints(value)
	case KeyMaxLatency:
		limit, err := nonNegative(model.ParseMillis(value))
		if j.maxLatency == nil || limit < *j.maxLatency {
			j.maxLatency = &limit
		}
		return err
	case KeyLatency:
		p.latency, err = nonNegative(model.ParseMillis(value))
	case KeyMoveCost:
		p.moveCost = new(model.Quantity)
		*p.moveCost, err = nonNegative(model.ParseQuantity(value))
	default:
		return fmt.Errorf("it is not known%s", suggest.Hint(key, slices.Values(declaringKeys)))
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
		case d.From == "" && d.To == "":
			return errors.New("a stream needs from or to")
		case from == to && d.Partitioning != "" && d.Partitioning != model.Shuffle:
			return fmt.Errorf("the stream from %q to itself must be a shuffle", from)
		case d.Rate == nil || *d.Rate < 0:
			return fmt.Errorf("the stream from %q to %q needs a rate of 0 or more", from, to)
		case !slices.Contains([]model.Partitioning{"", model.Shuffle, model.Forward, model.Broadcast}, d.Partitioning):
			return fmt.Errorf("unknown partitioning %q (shuffle, forward or broadcast)", d.Partitioning)
		}
		stream := declaredStream{from, to, float64(*d.Rate), d.Partitioning}
		if i, known := j.streamIndex[[2]string{from, to}]; known {
			j.streams[i] = stream
			continue
		}
		j.streamIndex[[2]string{from, to}] = len(j.streams)
		j.streams = append(j.streams, stream)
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
		if given := where([]string{e.Zone, e.Node, e.Selector}, func(s string) bool { return s != "" }); len(given) != 1 {
			return fmt.Errorf("endpoint %q needs exactly one of zone, node and selector", name)
		}
		if _, err := labels.Parse(e.Selector); err != nil {
			return fmt.Errorf("endpoint %q: %w", name, err)
		}
		j.endpoints[name] = e
	}
	return nil
}

// incomplete says what a job lacks of what its annotations declare, or is nil.
func (j *job) incomplete() error {
	if len(j.pods) < j.size {
		return fmt.Errorf("the job has only %d of its %d pods", len(j.pods), j.size)
	}
	return j.absent
}

// cyclic reports whether the declared streams form a cycle, by Kahn's algorithm. A stream
// from an operator to itself is none.
func (j *job) cyclic() bool {
	entering, leaving := map[string]int{}, map[string][]string{}
	left := 0
	for _, s := range j.streams {
		if s.from != s.to {
			entering[s.to]++
			leaving[s.from] = append(leaving[s.from], s.to)
			left++
		}
	}
	ready := where(slices.Collect(maps.Keys(leaving)), func(name string) bool { return entering[name] == 0 })
	for i := 0; i < len(ready); i++ {
		for _, to := range leaving[ready[i]] {
			left--
			if entering[to]--; entering[to] == 0 {
				ready = append(ready, to)
			}
		}
	}
	return left > 0
}
