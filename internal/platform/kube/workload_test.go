package kube_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/model"
)

// read merges files of testdata, and texts in YAML.
func read(t *testing.T, sources ...string) *kube.Snapshot {
	t.Helper()
	var files []text.File
	for _, source := range sources {
		file := text.File{Name: "text", Data: []byte(source)}
		if !strings.Contains(source, ":") {
			var err error
			file, err = text.Open(nil, filepath.Join("testdata", source))
			must(t, err)
		}
		files = append(files, file)
	}
	s, err := kube.Read(files...)
	must(t, err)
	return s
}

func place(t *testing.T, s *kube.Snapshot, settings kube.Settings) (*kube.Imported, *model.Plan) {
	t.Helper()
	imported, err := kube.Import(s, settings)
	must(t, err)
	plan, err := berth.Place(t.Context(), imported.Problem, model.Options{Effort: 30})
	must(t, err)
	return imported, plan
}

// shape returns how many replicas whose names start with a prefix each domain has, the most first.
func shape(plan *model.Plan, prefix string, domain func(node string) string) string {
	counts := map[string]int{}
	for id, node := range plan.Placement {
		if _, name, _ := strings.Cut(id, "/"); strings.HasPrefix(name, prefix) && !strings.Contains(name, ":") {
			counts[domain(node)]++
		}
	}
	sorted := slices.Sorted(maps.Values(counts))
	slices.Reverse(sorted)
	return fmt.Sprint(sorted)
}

func host(node string) string    { return node }
func initial(node string) string { return node[:1] }

func TestTrafficDoesNotOutweighAnOwnersWishes(t *testing.T) {
	chain := kube.Settings{Traffic: []traffic.Flow{{From: "ingest", To: "enrich", Rate: 1e6}}}
	for _, c := range []struct {
		files, workload string
		settings        kube.Settings
		domain          func(string) string
		want            string
	}{
		{"soft-spread.json", "w", kube.Settings{}, host, "[4 4 1]"},
		{"nodes.yaml kafka.yaml gated.yaml", "ingest", kube.Settings{}, initial, "[1 1 1]"},
		{"nodes.yaml kafka.yaml gated.yaml", "writer", kube.Settings{}, initial, "[1 1]"},
		{"nodes.yaml kafka.yaml taskmanagers.yaml", "orders-taskmanager", kube.Settings{}, initial, "[4]"},
		{"deployment.json", "filter", kube.Settings{}, host, "[1 1]"},
		{"nodes.yaml plain.yaml", "ingest", chain, initial, "[3]"},
		{"nodes.yaml plain.yaml", "ingest", chain, host, "[2 1]"},
		{"nodes.yaml plain.yaml", "writer", chain, initial, "[1 1]"},
	} {
		if _, plan := place(t, read(t, strings.Fields(c.files)...), c.settings); shape(plan, c.workload, c.domain) != c.want {
			t.Errorf("%s: %s lies as %s, want %s", c.files, c.workload, shape(plan, c.workload, c.domain), c.want)
		}
	}
	_, plan := place(t, read(t, "preferred-zone.json"), kube.Settings{})
	if want := map[string]string{"d.j/jm": "n3", "d.j/tm0": "n3", "d.j/tm1": "n3"}; !maps.Equal(plan.Placement, want) {
		t.Errorf("placed as %v, want all in the preferred zone", plan.Placement)
	}
}

// running returns the nodes of testdata, and Deployments' pods on them: "web a1 b1" has two.
func running(t *testing.T, workloads ...string) *kube.Snapshot {
	s := read(t, "nodes.yaml")
	for _, workload := range workloads {
		fields := strings.Fields(workload)
		for i, node := range fields[1:] {
			s.Pods = append(s.Pods, kubetest.Replica(fields[0], i, 500, node))
		}
	}
	return s
}

func TestAWorkloadThatSpansZonesStaysInTwo(t *testing.T) {
	for single, want := range map[bool]string{false: "[2 1]", true: "[3]"} {
		settings := kube.Settings{SingleZone: single, Traffic: []traffic.Flow{{From: "web", To: "default/db", Rate: 90}}}
		imported, plan := place(t, running(t, "web a1 b1 c1", "db a2", "idle c1 c2"), settings)
		if got := shape(plan, "web", initial); got != want || shape(plan, "idle", host) != "[]" {
			t.Errorf("single zone allowed: %t; placed as %v", single, plan.Placement)
		}
		now, err := berth.Check(t.Context(), imported.Problem, imported.Current, model.Options{})
		if must(t, err); now.Cost != 60 || !strings.Contains(fmt.Sprint(imported.Warnings), "default/idle") {
			t.Errorf("it now costs %v, want 60; warnings %q", now.Cost, imported.Warnings)
		}
	}
}

func TestSizesComeFromOwners(t *testing.T) {
	const flink = `
kind: FlinkDeployment
metadata: {name: orders}
spec:
  flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"}
  job: {parallelism: 5}
  podTemplate: {spec: {nodeSelector: {topology.kubernetes.io/zone: b}}}
  taskManager: {resource: {cpu: 1.5, memory: 2048m}}
---
kind: StatefulSet
metadata: {name: db, namespace: data}
spec: {replicas: 2, template: {spec: {containers: [{name: c, resources: {limits: {cpu: 3}}}]}}}`
	s := read(t, "nodes.yaml", "plain.yaml", flink)
	s.Pods = append(s.Pods, kubetest.Replica("writer", 0, 1000, "c1"))
	s.Pods[0].Spec.Containers = s.Deployments[2].Spec.Template.Spec.Containers
	imported, err := kube.Import(s, kube.Settings{})
	must(t, err)
	got := map[string]string{}
	for _, query := range imported.Problem.Queries {
		for _, op := range query.Operators {
			got[query.Name+"/"+op.Name] = fmt.Sprint(op.Replicas(), " ", op.Demand["cpu"].Value, " ", float64(op.Demand["memory"].Value)/(1<<30), " ", op.Nodes)
		}
	}
	want := map[string]string{
		"default.ingest/ingest": "3 1 1 []", "default.enrich/enrich": "3 1 1 []", "default.writer/writer": "2 1 1 []",
		"default.orders/orders-taskmanager": "3 1.5 2 [b1 b2]", "data.db/db": "2 3 0 []",
	}
	if !maps.Equal(got, want) || len(imported.Current.Placement) != 1 || !strings.Contains(fmt.Sprint(imported.Warnings), "found no traffic") {
		t.Errorf("%v, want %v; now %v; warnings %q", got, want, imported.Current.Placement, imported.Warnings)
	}
}

func TestASpreadCountsACordonedZone(t *testing.T) {
	for replicas, usable := range map[int32]bool{2: true, 4: false} {
		s := read(t, "nodes.yaml", "kafka.yaml")
		s.StatefulSets[0].Spec.Replicas = &replicas
		s.Nodes[4].Spec.Unschedulable, s.Nodes[5].Spec.Unschedulable = true, true
		if _, plan := place(t, s, kube.Settings{}); plan.Status.Usable() != usable {
			t.Errorf("%d replicas: %s with %v", replicas, plan.Status, plan.Placement)
		}
	}
}

func TestALargeJobMakesASmallProblem(t *testing.T) {
	s := read(t, "nodes.yaml", "kafka.yaml", "gated.yaml")
	for _, deployment := range s.Deployments {
		deployment.Spec.Replicas = new(int32(2000))
	}
	imported, err := kube.Import(s, kube.Settings{})
	must(t, err)
	if q := imported.Problem.Queries[0]; len(q.Operators) != 5 || len(q.Streams) != 4 {
		t.Errorf("%d operators and %d streams, want 5 and 4", len(q.Operators), len(q.Streams))
	}
}

func TestMeasurementsFindTheirWorkloads(t *testing.T) {
	const others = `
- {kind: Service, metadata: {name: store}, spec: {selector: {app: db}}}
- {kind: Pod, metadata: {name: web, namespace: staging}, spec: {nodeName: c1}}
- {kind: Pod, metadata: {name: db, namespace: third}, spec: {nodeName: c1}}`
	for name, c := range map[string]struct {
		flows []traffic.Flow
		want  string
	}{
		"a Service":     {[]traffic.Flow{{From: "default/web", To: "default/store", Rate: 5}}, "5"},
		"a former pod":  {[]traffic.Flow{{From: "default/web-7d9f-x2k9q", To: "default/db", Rate: 5, Names: traffic.Pods}}, "5"},
		"rows add up":   {[]traffic.Flow{{From: "web", To: "store", Rate: 5}, {From: "default/web", To: "db", Rate: 2}}, "7"},
		"two reporters": {[]traffic.Flow{{From: "web", To: "store", Rate: 5, Reporter: "1"}, {From: "default/web", To: "db", Rate: 5, Reporter: "2"}}, "5"},
		"a stranger":    {[]traffic.Flow{{From: "default/web", To: "web-api", Rate: 5}}, "5 GB a month of the measured traffic matches no workload"},
		"a namesake":    {[]traffic.Flow{{From: "default/web-canary", To: "default/db", Rate: 5, Names: traffic.Pods}}, "matches no workload"},
		"ambiguous":     {[]traffic.Flow{{From: "web", To: "db", Rate: 5}}, `"web" is in several namespaces`},
	} {
		s, more := running(t, "web a1", "db b1"), read(t, others)
		s.Pods, s.Services = append(s.Pods, more.Pods...), more.Services
		audit, err := kube.NewAudit(t.Context(), s, kube.Settings{Traffic: c.flows})
		if err == nil && fmt.Sprint(audit.Now.Cost) != c.want || err != nil && (len(c.want) == 1 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: %+v, %v; want %s", name, audit, err, c.want)
		}
	}
}
