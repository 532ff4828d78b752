package kube

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Kinds of owner.
const (
	kindDeployment  = "Deployment"
	kindStatefulSet = "StatefulSet"
	kindReplicaSet  = "ReplicaSet"
	kindFlink       = "FlinkDeployment"
)

// owner identifies a workload.
type owner struct {
	kind, namespace, name string
	// job is set for pods without an owner, whose kind is "" and whose name is their operator's.
	job string
}

// workload is the pods of one owner.
type workload struct {
	owner
	// label is the workload's name in problems and in measurements. It is unique in its
	// namespace, if the workload has an owner.
	label string
	pods  []*pod
	// template is nil if the snapshot does not have the owner.
	template *corev1.PodTemplateSpec
	flink    *FlinkDeployment // if that is the owner
	// zones are those that hold its pods, or lately held some.
	zones    map[string]bool
	services []*corev1.Service // those with a cluster IP that select it
	end      *end              // see endOf
}

func (w *workload) String() string { return w.namespace + "/" + w.label }

// replicated reports whether an owner keeps up a number of like pods, which may run anywhere.
func (o owner) replicated() bool {
	return slices.Contains([]string{kindDeployment, kindStatefulSet, kindReplicaSet, kindFlink}, o.kind)
}

// tiedToNodes reports whether the pods can only run where they are.
func (o owner) tiedToNodes() bool { return o.kind == "DaemonSet" || o.kind == "Node" }

// routesClose reports whether a Service sends a client's traffic for the workload to the
// client's own zone, if the workload has a pod there.
func (w *workload) routesClose() bool {
	return w.routesWithinNode() || slices.ContainsFunc(w.services, func(s *corev1.Service) bool { return orZero(s.Spec.TrafficDistribution) != "" })
}

// routesWithinNode reports whether a Service drops the traffic of a client on whose node the workload has no pod.
func (w *workload) routesWithinNode() bool {
	return slices.ContainsFunc(w.services, func(s *corev1.Service) bool {
		return orZero(s.Spec.InternalTrafficPolicy) == corev1.ServiceInternalTrafficPolicyLocal
	})
}

// anchor keeps the workload's running pods where they are.
func (w *workload) anchor() {
	for _, p := range w.pods {
		p.anchored = true
	}
}

// ownerOf returns the owner that a pod's own metadata shows. A Deployment names each
// ReplicaSet after itself and the hash that labels its pods.
func ownerOf(p *corev1.Pod) owner {
	if cluster := flinkCluster(p); cluster != "" {
		return owner{kind: kindFlink, namespace: p.Namespace, name: cluster}
	}
	ref := metav1.GetControllerOfNoCopy(p)
	if ref == nil {
		return owner{namespace: p.Namespace, name: cmp.Or(annotation(p, KeyOperator), p.Name), job: annotation(p, KeyJob)}
	}
	if name, ok := strings.CutSuffix(ref.Name, "-"+p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && ref.Kind == kindReplicaSet {
		return owner{kind: kindDeployment, namespace: p.Namespace, name: name}
	}
	return owner{kind: ref.Kind, namespace: p.Namespace, name: ref.Name}
}

// departure is a pod that was bound and has been deleted.
type departure struct {
	owner
	jobName, zone string
}

// manifest is what an owner's object asks for.
type manifest struct {
	owner
	replicas int
	selector *metav1.LabelSelector
	template *corev1.PodTemplateSpec
	flink    *FlinkDeployment
	claims   []corev1.PersistentVolumeClaim // each replica has its own of each
}

func manifests(s *Snapshot) (list []manifest, err error) {
	add := func(kind string, meta *metav1.ObjectMeta, replicas *int32, m manifest) {
		m.owner = owner{kind: kind, namespace: meta.Namespace, name: meta.Name}
		m.replicas = int(*cmp.Or(replicas, new(int32(1))))
		if meta.DeletionTimestamp == nil {
			list = append(list, m)
		}
	}
	for _, d := range s.Deployments {
		if !isTaskManager(d.Spec.Template.Labels) {
			add(kindDeployment, &d.ObjectMeta, d.Spec.Replicas, manifest{selector: d.Spec.Selector, template: &d.Spec.Template})
		}
	}
	for _, set := range s.StatefulSets {
		add(kindStatefulSet, &set.ObjectMeta, set.Spec.Replicas, manifest{selector: set.Spec.Selector, template: &set.Spec.Template, claims: set.Spec.VolumeClaimTemplates})
	}
	for _, f := range s.Flink {
		template, replicas, err := f.taskManagers()
		if err != nil {
			return nil, fmt.Errorf("%s %s/%s: %w", kindFlink, f.Namespace, f.Name, err)
		}
		add(kindFlink, &f.ObjectMeta, &replicas, manifest{template: template, flink: f})
	}
	return list, nil
}

// findWorkloads groups pods by owner, and adds those that owners want and do not have yet.
func (c *cluster) findWorkloads(s *Snapshot) error {
	wanted, err := manifests(s)
	if err != nil {
		return err
	}
	byOwner := map[owner]*workload{}
	get := func(o owner) *workload {
		if byOwner[o] == nil {
			byOwner[o] = &workload{owner: o, zones: map[string]bool{}}
			c.workloads = append(c.workloads, byOwner[o])
		}
		return byOwner[o]
	}
	adopted := c.adopt(wanted)
	for _, p := range c.pods {
		w := get(cmp.Or(adopted[p], ownerOf(p.Pod)))
		if p.located() {
			w.zones[p.host.zone] = true
		}
		if p.DeletionTimestamp == nil {
			p.workload = w
			w.pods = append(w.pods, p)
		}
	}
	for _, d := range s.departures {
		if w := byOwner[d.owner]; w != nil && d.zone != "" {
			w.zones[d.zone] = true
		}
	}
	for _, m := range wanted {
		if err := c.complete(get(m.owner), m); err != nil {
			return fmt.Errorf("%s %s/%s: %w", m.kind, m.namespace, m.name, err)
		}
	}
	c.workloads = where(c.workloads, func(w *workload) bool { return len(w.pods) > 0 })
	c.nameWorkloads(s.Services)
	return nil
}

// adopt returns owners, by their selectors, for the pods whose metadata does not lead to one.
func (c *cluster) adopt(wanted []manifest) map[*pod]owner {
	adopted := map[*pod]owner{}
	for _, m := range wanted {
		selector, err := metav1.LabelSelectorAsSelector(m.selector)
		if err != nil || m.selector == nil || selector.Empty() {
			continue
		}
		for _, p := range c.match(m.namespace, selector) {
			if kind := ownerOf(p.Pod).kind; kind == "" || kind == kindReplicaSet {
				adopted[p] = m.owner
			}
		}
	}
	return adopted
}

// The most replicas of one owner, as of one operator, and the most pods with them.
const (
	maxReplicas = 100_000
	maxPods     = 1_000_000
)

// complete adds the pods that a workload lacks.
func (c *cluster) complete(w *workload, m manifest) error {
	w.template, w.flink = m.template, m.flink
	switch {
	case m.replicas < 0 || m.replicas > maxReplicas:
		return fmt.Errorf("replicas must be from 0 to %d", maxReplicas)
	case len(c.pods)+m.replicas-len(w.pods) > maxPods:
		return fmt.Errorf("with its replicas there are more pods than the limit of %d", maxPods)
	case len(w.pods) >= m.replicas:
		return nil
	}
	taken := map[string]bool{}
	for _, p := range w.pods {
		taken[p.Name] = true
	}
	spec := defaulted(&m.template.Spec)
	for i := 0; len(w.pods) < m.replicas; i++ {
		object := &corev1.Pod{ObjectMeta: m.template.ObjectMeta, Spec: spec}
		object.Namespace = m.namespace
		object.Name = fmt.Sprintf("%s-%d", m.baseName(), i)
		if taken[object.Name] {
			continue
		}
		for _, claim := range m.claims {
			source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + object.Name}
			object.Spec.Volumes = append(slices.Clip(object.Spec.Volumes), corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		}
		p := c.addPod(object)
		p.workload = w
		p.unmade = true
		w.pods = append(w.pods, p)
	}
	c.labelIndex = nil
	return nil
}

// defaulted returns a template's spec as the API server fills it in for a pod: a limit
// without a request is also the request.
func defaulted(template *corev1.PodSpec) corev1.PodSpec {
	spec := template.DeepCopy()
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			requests := corev1.ResourceList{}
			maps.Copy(requests, resources.Limits)
			maps.Copy(requests, resources.Requests)
			resources.Requests = requests
		}
	}
	return *spec
}

// baseName is how the names of an owner's pods begin.
func (o owner) baseName() string {
	if o.kind == kindFlink {
		return o.name + "-taskmanager"
	}
	return o.name
}

// nameWorkloads records the names by which measurements and plans may know a workload:
// first its own, then those of its Services and of its pods.
func (c *cluster) nameWorkloads(services []*corev1.Service) {
	c.named, c.namesakes = map[string]*workload{}, map[string][]*workload{}
	name := func(w *workload, name string) {
		if key := w.namespace + "/" + name; c.named[key] == nil {
			c.named[key] = w
			c.namesakes[name] = append(c.namesakes[name], w)
		}
	}
	for _, owned := range []bool{true, false} {
		for _, w := range where(c.workloads, func(w *workload) bool { return (w.kind != "") == owned }) {
			w.label = w.baseName()
			if owned && c.named[w.String()] != nil {
				w.label += "." + strings.ToLower(w.kind)
			}
			name(w, w.label)
		}
	}
	for _, service := range services {
		if len(service.Spec.Selector) == 0 {
			continue
		}
		var selected []*workload
		for _, p := range c.match(service.Namespace, labels.SelectorFromValidatedSet(service.Spec.Selector)) {
			if w := p.workload; w != nil && !slices.Contains(selected, w) {
				selected = append(selected, w)
				if service.Spec.ClusterIP != corev1.ClusterIPNone {
					w.services = append(w.services, service)
				}
			}
		}
		if len(selected) == 1 {
			name(selected[0], service.Name)
		}
	}
	for _, w := range c.workloads {
		for _, p := range w.pods {
			name(w, p.Name)
		}
	}
}

// find returns the workload that NAMESPACE/NAME or NAME stands for, or nil. A bare name is
// looked up in the namespace near first; it is an error if that leaves several.
func (c *cluster) find(name, near string) (*workload, error) {
	if w := c.named[near+"/"+name]; w != nil {
		return w, nil
	}
	switch found := c.namesakes[name]; len(found) {
	case 0:
		return c.named[name], nil
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%q is in several namespaces; write it as %s/%s or %s/%[3]s", name, found[0].namespace, name, found[1].namespace)
	}
}

// podSuffix matches what an owner of a kind adds to its name for that of a pod. Kubernetes
// writes hashes and random parts without vowels, and without 0, 1 and 3.
var podSuffix = sync.OnceValue(func() map[string]*regexp.Regexp {
	const letter = `[bcdfghjklmnpqrstvwxz24-9]`
	return map[string]*regexp.Regexp{
		kindDeployment:  regexp.MustCompile(`^-` + letter + `{1,10}-` + letter + `{5}$`),
		kindStatefulSet: regexp.MustCompile(`^-\d+$`),
		kindFlink:       regexp.MustCompile(`^-(\d+-\d+|` + letter + `{1,10}-` + letter + `{5})$`),
		kindReplicaSet:  regexp.MustCompile(`^-` + letter + `{5}$`),
		"DaemonSet":     regexp.MustCompile(`^-` + letter + `{5}$`),
	}
})

// findFormer returns the workload of a pod that may be gone, such as shop/web-5d8f7-x2k9q, or nil.
func (c *cluster) findFormer(name string) *workload {
	stem := name
	for range 2 {
		stem = stem[:max(0, strings.LastIndex(stem, "-"))]
		if w := c.named[stem]; w != nil && w.String() == stem && podSuffix()[w.kind] != nil && podSuffix()[w.kind].MatchString(name[len(stem):]) {
			return w
		}
	}
	return nil
}
