// Package flinktest runs a real Flink on loopback, for tests and benchmarks.
package flinktest

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/testenv"
)

//go:embed Clicks.java
var jobSource []byte

// smallJVM trades peak speed for a quick start and little memory.
var smallJVM = []string{"-Xmx320m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
	"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED"}

// settings spells out every size, since no start script works them out.
const settings = `jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
jobmanager.rpc.port: %d
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.port: %d
io.tmp.dirs: %[3]q
web.tmpdir: %[3]q
metrics.fetcher.update-interval: 2s
heartbeat.timeout: 5min
pekko.ask.timeout: 2min
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.numberOfTaskSlots: 4
taskmanager.cpu.cores: 4
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.task.heap.size: 128m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.managed.size: 16m
taskmanager.memory.network.min: 32m
taskmanager.memory.network.max: 32m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
`

// Library returns the folder of Flink's jars: $FLINK_LIB, or where .ci/run installs them.
func Library() (string, error) {
	for _, program := range []string{"java", "javac"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", errors.New(program + " is not installed")
		}
	}
	dir := os.Getenv("FLINK_LIB")
	if dir == "" {
		tools := os.Getenv("BERTH_TOOLS")
		if tools == "" {
			tools = filepath.Join(os.Getenv("HOME"), ".cache", "berth-tools")
		}
		dir = filepath.Join(tools, "flink", "lib", "python3.11", "site-packages", "pyflink", "lib")
	}
	if jars, _ := filepath.Glob(filepath.Join(dir, "flink-dist*.jar")); len(jars) == 0 {
		return "", errors.New("no flink-dist jar is in " + dir + "; set FLINK_LIB")
	}
	return dir, nil
}

// cluster is a JobManager, and a TaskManager in each of the zones a, b and c.
type cluster struct {
	url            string
	port           int
	dir, classpath string
	servers        []*exec.Cmd
}

// start keeps its files in dir. The caller must call stop, even after an error.
func (c *cluster) start(ctx context.Context, dir string) error {
	library, err := Library()
	if err != nil {
		return err
	}
	jars, _ := filepath.Glob(filepath.Join(library, "flink-dist*.jar"))
	logging, _ := filepath.Glob(filepath.Join(library, "log4j*.jar"))
	ports, err := testenv.FreePorts(2)
	if err != nil {
		return err
	}
	c.dir, c.port, c.url = dir, ports[1], fmt.Sprint("http://127.0.0.1:", ports[1])
	c.classpath = strings.Join(append(append(jars, logging...), dir), string(os.PathListSeparator))
	if err := errors.Join(
		os.WriteFile(c.file("config.yaml"), fmt.Appendf(nil, settings, ports[0], ports[1], dir), 0o600),
		os.WriteFile(c.file("Clicks.java"), jobSource, 0o600),
	); err != nil {
		return err
	}
	if err := c.compile(ctx, "Clicks.java"); err != nil {
		return err
	}
	if err := c.serve(ctx, "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"); err != nil {
		return err
	}
	if err := c.awaitTaskManagers(ctx, 0); err != nil {
		return err
	}
	for _, zone := range []string{"a", "b", "c"} {
		if err := c.serve(ctx, "org.apache.flink.runtime.taskexecutor.TaskManagerRunner", "-Dtaskmanager.resource-id=tm-"+zone,
			"-Dexternal-resources=zone-"+zone, "-Dexternal-resource.zone-"+zone+".amount=1000"); err != nil {
			return err
		}
	}
	return c.awaitTaskManagers(ctx, 3)
}

func (c *cluster) file(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) java(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "java", append(append([]string{"-cp", c.classpath, "-Djava.io.tmpdir=" + c.dir}, smallJVM...), args...)...)
}

func (c *cluster) serve(ctx context.Context, class string, args ...string) error {
	log, err := os.OpenFile(c.file("servers.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := c.java(ctx, append([]string{"-Dorg.apache.logging.log4j.level=INFO", class, "--configDir", c.dir}, args...)...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		return err
	}
	c.servers = append(c.servers, server)
	return nil
}

func (c *cluster) stop() {
	for _, server := range c.servers {
		_ = server.Process.Kill() // it may have ended
		_ = server.Wait()
	}
}

func (c *cluster) compile(ctx context.Context, source string) error {
	javac := exec.CommandContext(ctx, "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-cp", c.classpath, "-d", c.dir, c.file(source))
	if output, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w: %s", err, output)
	}
	return nil
}

// call sends a request to the JobManager, and decodes its answer.
func call[T any](ctx context.Context, c *cluster, method, path string) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, nil)
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return answer, fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}

// await polls until done. It is patient, because a loaded machine starts JVMs slowly.
func (c *cluster) await(ctx context.Context, what string, done func() bool) error {
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(500 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			log, _ := os.ReadFile(c.file("servers.log"))
			return fmt.Errorf("gave up waiting for %s; the servers said: %s", what, log[max(0, len(log)-4000):])
		}
	}
	return nil
}

func (c *cluster) awaitTaskManagers(ctx context.Context, n int) error {
	return c.await(ctx, fmt.Sprint(n, " TaskManagers"), func() bool {
		overview, err := call[struct{ TaskManagers int }](ctx, c, http.MethodGet, "/overview")
		return err == nil && overview.TaskManagers == n
	})
}

type jobState struct {
	State    string
	Vertices []struct{ ID, Status string }
}

// submit starts the job, and returns its id once every vertex runs.
func (c *cluster) submit(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	client := c.java(ctx, append([]string{"-Dclicks.port=" + strconv.Itoa(c.port), "Clicks"}, args...)...)
	client.Stderr = &stderr
	output, err := client.Output()
	words := strings.Fields(string(output))
	if err != nil || len(words) == 0 {
		return "", fmt.Errorf("the job was not submitted: %w: %s", err, &stderr)
	}
	id := words[len(words)-1]
	return id, c.await(ctx, "the job to run", func() bool {
		job, err := call[jobState](ctx, c, http.MethodGet, "/jobs/"+id)
		for _, v := range job.Vertices {
			if v.Status != "RUNNING" {
				return false
			}
		}
		return err == nil && len(job.Vertices) > 0
	})
}

func (c *cluster) cancel(ctx context.Context, id string) error {
	if _, err := call[struct{}](ctx, c, http.MethodPatch, "/jobs/"+id+"?mode=cancel"); err != nil {
		return err
	}
	return c.await(ctx, "the job to end", func() bool {
		job, err := call[jobState](ctx, c, http.MethodGet, "/jobs/"+id)
		return err == nil && job.State == "CANCELED"
	})
}
