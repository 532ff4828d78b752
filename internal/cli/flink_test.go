package cli

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/internal/platform/flink/flinktest"
	"github.com/berth-placement/berth/internal/testenv"
)

// realFlink is a cluster with the agent, and a TaskManager in each of the zones a, b and c.
type realFlink struct {
	*flinktest.Cluster
	t *testing.T
}

func startFlink(t *testing.T, version, scheduler string) realFlink {
	if testing.Short() {
		t.Skip("starts a Flink cluster")
	}
	library, err := flinktest.Library(version)
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	f, jar := realFlink{t: t}, filepath.Join(t.TempDir(), "berth-agent.jar")
	f.berth(0, "flink", "agent", "--flink-lib", library, "-o", jar)
	f.Cluster, err = flinktest.Start(t.Context(), t.TempDir(), flinktest.Config{
		Library: library, TaskManagers: 3, Slots: 16, Zoned: true, Agent: jar, Settings: []string{"jobmanager.scheduler: " + scheduler}})
	f.check(err)
	t.Cleanup(f.Stop)
	return f
}

func (f realFlink) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// berth runs the command, which must end with a status, and returns its standard output.
func (f realFlink) berth(status int, args ...string) []byte {
	f.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(f.t.Context(), "berth", args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		f.t.Fatalf("berth %q: %v, want the status %d\n%s%s", args, err, status, stdout, &stderr)
	}
	return stdout
}

func (f realFlink) submit(class string, args ...string) []string {
	f.t.Helper()
	ids, err := f.Submit(f.t.Context(), class, args...)
	f.check(err)
	return ids
}

func (f realFlink) running(id string, wanted func(flinktest.Placement) bool) flinktest.Placement {
	f.t.Helper()
	p, err := f.AwaitRunning(f.t.Context(), id, wanted)
	f.check(err)
	return p
}

func anywhere(flinktest.Placement) bool { return true }

func (f realFlink) steer(id string, flags ...string) flink.Step {
	f.t.Helper()
	var steps flink.Steps
	f.check(json.Unmarshal(f.berth(0, append([]string{"flink", "steer", f.URL, "--plans", f.Plans, "--job", id, "--json"}, flags...)...), &steps))
	if steps.Steps[0].Action != flink.Moved {
		f.t.Fatalf("steer gave %+v", steps)
	}
	return steps.Steps[0]
}

// submitPlaced submits the job "regions", which has a plan beforehand, and then others.
func (f realFlink) submitPlaced(others ...string) []string {
	vertices := []agent.Vertex{
		{Name: "Source: events", TaskManagers: []string{"tm-a", "tm-b", "tm-c"}},
		{Name: "pass -> store: Writer", TaskManagers: []string{"tm-b", "tm-b", "tm-c"}},
	}
	_, err := agent.NewPlan("regions", vertices).Write(f.Plans, "regions")
	f.check(err)
	ids := f.submit("Jobs", append([]string{"regions"}, others...)...)
	f.running(ids[0], func(p flinktest.Placement) bool { return reflect.DeepEqual(p.Vertices, vertices) })
	return ids
}

// steerSQL moves a job that may never restart, and makes it fail on its new plan. It ends if either spends an attempt.
func (f realFlink) steerSQL(id string) {
	f.steer(id, "--pin", "bids=a", "--pin", "GroupAggregate=b", "--window", "1s", "--settle", "0s")
	placed := f.running(id, func(p flinktest.Placement) bool {
		return slices.Equal(p.Vertices[0].TaskManagers, []string{"tm-a"}) && slices.Equal(p.Vertices[2].TaskManagers, []string{"tm-b", "tm-b"})
	})
	f.failOnProbation("sql", id, func(p flinktest.Placement) bool { return p.Attempt > placed.Attempt })
}

// failOnProbation makes one subtask of a newly placed job fail, and waits until the job has recovered as wanted.
func (f realFlink) failOnProbation(name, id string, wanted func(flinktest.Placement) bool) {
	f.check(os.WriteFile(f.File("fail-"+name), nil, 0o600))
	f.running(id, wanted)
	if !strings.Contains(f.Log(), id+" as it would: the job failed soon after it was placed") {
		f.t.Errorf("the agent kept the plan on which %s failed", name)
	}
}

// moveByHand follows the guide's steps, which leave the vertex "count" in zone c.
func (f realFlink) moveByHand(id string) {
	problem, plan := f.File("count.yaml"), f.File("count-plan.yaml")
	f.berth(0, "flink", "audit", f.URL, "--job", id, "--pin", "events=a", "--pin", "count=c", "--window", "1s",
		"--save-problem", problem, "--save-plan", plan, "--report", f.File("audit.html"))
	f.berth(1, "flink", "verify", f.URL, "--plan", plan)
	before := f.running(id, anywhere)
	f.berth(0, "export", "flink", problem, "--plan", plan, "--plans", f.Plans)
	f.running(id, func(p flinktest.Placement) bool { return p.Attempt > before.Attempt })
	f.berth(0, "flink", "verify", f.URL, "--plan", plan)
}

// failOpen spoils the plan of a job that counts, and then kills a TaskManager under it and the other jobs.
func (f realFlink) failOpen(name, id string, others ...string) {
	before := f.running(id, anywhere)
	path := filepath.Join(f.Plans, agent.FileName(name))
	plan, err := os.ReadFile(path)
	f.check(err)
	f.check(os.WriteFile(path, []byte("\x00garbage"), 0o600))
	f.check(f.Await(f.t.Context(), "a word on the plan", func() bool { return strings.Contains(f.Log(), id+" as it would: the plan file is not JSON") }))
	placed := strings.Count(f.Log(), id+": placed")
	f.check(os.WriteFile(path, plan, 0o600))
	f.check(f.Await(f.t.Context(), "the plan to be in force again", func() bool { return strings.Count(f.Log(), id+": placed") > placed }))
	if after := f.running(id, anywhere); !reflect.DeepEqual(before, after) || !after.Uses("tm-c") {
		f.t.Errorf("the job went from %v to %v", before, after)
	}

	earlier := len(f.Log())
	f.Kill("tm-c")
	for _, id := range append(others, id) {
		f.running(id, func(p flinktest.Placement) bool { return !p.Uses("tm-c") })
		if lines := strings.Count(f.Log()[earlier:], id+" as it would"); lines != 1 {
			f.t.Errorf("the agent logged the loss %d times", lines)
		}
	}
	rates, err := f.Measure(f.t.Context(), id, 0, time.Second)
	f.check(err)
	if miscount, err := os.ReadFile(f.File("miscount")); err == nil || !(rates.Records > 0) {
		f.t.Errorf("at %v records a second: %s", rates.Records, miscount)
	}
}

// pinWithGroups follows the guide for those without the agent, and returns the plan's file.
func (f realFlink) pinWithGroups() string {
	const warmUp, window = 5 * time.Second, 6 * time.Second
	problem, plan, id := f.File("clicks.yaml"), f.File("clicks-plan.yaml"), f.submit("Clicks")[0]
	before, err := f.Measure(f.t.Context(), id, warmUp, window)
	f.check(err)
	var audit flink.Audit
	f.check(json.Unmarshal(f.berth(0, "flink", "audit", f.URL, "--groups", "--pin", "ingest=a", "--pin", "archive=c", "--window", window.String(),
		"--save-problem", problem, "--save-plan", plan, "--json"), &audit))
	f.berth(1, "flink", "verify", f.URL, "--plan", plan)
	f.berth(0, "export", "flink", problem, "--plan", plan, "--java", f.File("Placement.java"))
	f.check(f.Compile(f.t.Context(), "Placement.java"))
	f.check(f.Cancel(f.t.Context(), id))
	id = f.submit("Clicks", "Placement")[0]
	f.berth(0, "flink", "verify", f.URL, "--plan", plan)
	after, err := f.Measure(f.t.Context(), id, warmUp, window)
	f.check(err)
	// Traffic is compared by the record, since a busy machine holds the source up. With
	// the plan, the first vertex ends in the filter, which keeps a tenth.
	fall := (after.RemoteBytes / (10 * after.Records)) / (before.RemoteBytes / before.Records)
	for what, pair := range map[string][2]float64{
		"the traffic":        {audit.Remote.Predicted, audit.Remote.Measured},
		"what is left of it": {audit.Best.GB / audit.Now.GB, fall},
	} {
		if !(math.Abs(pair[0]/pair[1]-1) <= 0.15) {
			f.t.Errorf("%s: the audit predicted %.3g, and numBytesInRemote gave %.3g", what, pair[0], pair[1])
		}
	}
	if fall > 1.0/3 || audit.OneZoneAsGood { // at least half crossed before
		f.t.Errorf("%.2f of the traffic is left; one zone as good: %v", fall, audit.OneZoneAsGood)
	}
	return plan
}

func TestRealFlinkWithTheDefaultScheduler(t *testing.T) {
	for _, version := range []string{"2.2", "1.20"} {
		t.Run(version, func(t *testing.T) {
			f, pinned := startFlink(t, version, "default"), ""
			if version == "2.2" {
				pinned = f.pinWithGroups()
			}
			ids := f.submitPlaced("count", "restart-strategy.type=none", "sql-light")
			f.steerSQL(ids[2])
			f.moveByHand(ids[1])
			if pinned == "" { // the regions that did not fail must leave the plan too
				placed := f.running(ids[0], anywhere)
				f.failOnProbation("regions", ids[0], func(p flinktest.Placement) bool { return p.Attempt > placed.Attempt+1 })
				f.failOpen("count", ids[1])
				return
			}
			f.failOpen("count", ids[1], ids[0])
			if verdict := f.berth(1, "flink", "verify", f.URL, "--plan", pinned, "--format", "table"); !bytes.Contains(verdict, []byte(`zone "c"`)) {
				t.Errorf("verify does not name the zone that a pinned job waits for:\n%s", verdict)
			}
		})
	}
}

func TestRealFlinkWithTheAdaptiveScheduler(t *testing.T) {
	f := startFlink(t, "2.2", "adaptive")
	ids := f.submitPlaced("slow-count", "restart-strategy.type=none", "sql-light")
	step := f.steer(ids[1], "--pin", "count=c", "--window", "3s", "--settle", "2s")
	if p := f.running(ids[1], anywhere); len(p.Vertices[1].TaskManagers) < 2 || step.RecordsAfter < 1.2*step.RecordsBefore {
		t.Errorf("the step %+v led to %v", step, p)
	}
	f.steerSQL(ids[2])
	f.failOnProbation("count", ids[1], func(p flinktest.Placement) bool { return len(p.Vertices[1].TaskManagers) == 1 })
	f.steer(ids[1], "--pin", "count=c", "--window", "3s", "--settle", "2s")
	f.failOpen("slow-count", ids[1], ids[0])
}
