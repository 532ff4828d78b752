package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-placement/berth/model"
)

// Patch is a change to the pod template of one owner. It is valid as a JSON merge patch, as
// a strategic merge patch, and as a configuration for server-side apply.
type Patch struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		Template    *templatePatch    `json:"template,omitempty"`
		TaskManager *taskManagerPatch `json:"taskManager,omitempty"`
	} `json:"spec"`
}

type taskManagerPatch struct {
	PodTemplate *templatePatch `json:"podTemplate"`
}

type templatePatch struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Affinity struct {
			NodeAffinity struct {
				// Preferred repeats the owner's own terms, since a patch replaces the whole list.
				Preferred []corev1.PreferredSchedulingTerm `json:"preferredDuringSchedulingIgnoredDuringExecution"`
			} `json:"nodeAffinity"`
		} `json:"affinity"`
	} `json:"spec"`
}

// lesserWeight is for the zones that get one pod fewer than the others. The scheduler doubles
// the difference from fullWeight. That outweighs the usual difference in free resources
// between two nodes, and is less than its default spreading gives for a pod fewer in a zone.
const lesserWeight = 88

// Export returns patches that make workloads prefer the zones which a plan gives them, and
// warnings. It leaves alone a workload that already lies as planned, since a patch restarts it.
func Export(s *Snapshot, plan *model.Plan) (patches []Patch, warnings []string, err error) {
	c, err := newWholeCluster(s)
	if err != nil {
		return nil, nil, err
	}
	planned, unknown, err := c.plannedZones(plan)
	if err != nil {
		return nil, nil, err
	}
	var unowned, uneven []string
	for _, w := range c.workloads {
		counts := planned[w]
		if counts == nil || !w.changesTo(counts) {
			continue
		}
		if !w.takesPatches() {
			unowned = append(unowned, w.String())
			continue
		}
		if risk := w.patchRisk(); risk != "" {
			warnings = append(warnings, fmt.Sprintf("%v gets no patch: %s", w, risk))
			continue
		}
		if sorted := slices.Sorted(maps.Values(counts)); sorted[len(sorted)-1]-sorted[0] > 1 {
			uneven = append(uneven, w.String())
		}
		if patch := c.patchFor(w, counts); patch != nil {
			patches = append(patches, *patch)
		}
	}
	warn := func(names []string, message string) {
		if len(names) > 0 {
			warnings = append(warnings, message+": "+SomeOf(names))
		}
	}
	warn(unknown, "these replicas of the plan match no workload, and are left out")
	warn(unowned, "these get no patch, as they have no Deployment, StatefulSet or FlinkDeployment")
	warn(uneven, "the plan splits these unevenly, but the scheduler spreads pods evenly over the zones that they prefer, so the saving may differ")
	if len(patches) == 0 {
		warnings = append(warnings, "there is nothing to patch")
	}
	return patches, warnings, nil
}

// takesPatches reports whether an owner replaces its pods when its template changes.
func (o owner) takesPatches() bool {
	return o.kind == kindDeployment || o.kind == kindStatefulSet || o.kind == kindFlink
}

// plannedZones returns how many pods of each workload a plan has in each zone, and the
// replicas that belong to none. It reads the names that builder.addOperators gives.
func (c *cluster) plannedZones(plan *model.Plan) (planned map[*workload]map[string]int, unknown []string, err error) {
	planned = map[*workload]map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(plan.Placement)) {
		query, name, _ := strings.Cut(id, "/")
		if strings.Contains(name, ":") { // a stand-in
			continue
		}
		name, _, _ = strings.Cut(name, "#")
		name, _, _ = strings.Cut(name, "@")
		if namespace, _, _ := strings.Cut(query, "."); !strings.Contains(name, "/") {
			name = namespace + "/" + name
		}
		w, n := cmp.Or(c.named[name], c.findFormer(name), c.findUnmade(name)), c.node[plan.Placement[id]]
		switch {
		case w == nil:
			unknown = append(unknown, id)
			continue
		case n == nil:
			return nil, nil, &model.InputError{Cause: fmt.Sprintf("the plan puts %s on node %q, which the cluster does not have; plan again", id, plan.Placement[id])}
		case planned[w] == nil:
			planned[w] = map[string]int{}
		}
		planned[w][n.zone]++
	}
	if len(planned) == 0 {
		return nil, nil, &model.InputError{Cause: "the plan places no workload of this cluster; make one with kube audit --best, or from import kube"}
	}
	return planned, unknown, nil
}

// findUnmade returns the workload of an annotated pod that was planned before it was made, and
// was then called NAME-0, NAME-1 and so on; or nil.
func (c *cluster) findUnmade(name string) *workload {
	stem, numbered := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "-")
	if w := c.named[stem]; numbered && w != nil && w.String() == stem && w.pods[0].job.annotated {
		return w
	}
	return nil
}

// changesTo reports whether a workload's pods lie otherwise than a plan's counts say. A plan
// that has only some of them, as when it adds to those that run, is taken to keep the rest.
func (w *workload) changesTo(counts map[string]int) bool {
	now, waiting := map[string]int{}, 0
	for _, p := range w.pods {
		if p.located() {
			now[p.host.zone]++
		} else {
			waiting++
		}
	}
	if waiting < len(w.pods) && sum(slices.Collect(maps.Values(counts))) == waiting {
		return false
	}
	return !maps.Equal(now, counts)
}

// patchFor returns nil if a template has nothing to prefer, and nothing to stop preferring.
func (c *cluster) patchFor(w *workload, counts map[string]int) *Patch {
	newest := slices.MaxFunc(w.pods, func(a, b *pod) int { return byAge(a.Pod, b.Pod) })
	meta, spec := &newest.ObjectMeta, &newest.Spec
	if w.template != nil {
		meta, spec = &w.template.ObjectMeta, &w.template.Spec
	}
	terms := append([]corev1.PreferredSchedulingTerm{}, ownPreferences(meta, spec)...)
	zones := where(slices.Sorted(maps.Keys(counts)), func(zone string) bool { return zone != noZone })
	if open := c.admitting(c.matching(c.all, spec.NodeSelector, ownSelector(newest.Pod)), spec.Tolerations).by(byZone); len(counts) >= len(open) {
		zones = nil // to prefer every zone is to prefer none
	}
	if len(zones) == 0 && meta.Annotations[keyZones] == "" {
		return nil
	}
	most := slices.Max(slices.Collect(maps.Values(counts)))
	for _, zone := range zones {
		term := corev1.PreferredSchedulingTerm{Weight: fullWeight, Preference: zoneTerm(c.all.by(byZone)[zone][0].Node)}
		if counts[zone] < most {
			term.Weight = lesserWeight
		}
		terms = append(terms, term)
	}
	template := &templatePatch{}
	template.Metadata.Annotations = map[string]string{keyZones: strings.Join(zones, ",")}
	template.Spec.Affinity.NodeAffinity.Preferred = terms

	patch := &Patch{APIVersion: "apps/v1", Kind: w.kind}
	patch.Metadata.Name, patch.Metadata.Namespace = w.name, w.namespace
	if w.kind == kindFlink {
		patch.APIVersion, patch.Spec.TaskManager = flinkAPI, &taskManagerPatch{template}
	} else {
		patch.Spec.Template = template
	}
	return patch
}
