// Package flinktest runs a real Flink on loopback, for tests and benchmarks.
package flinktest

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/testenv"
)

//go:embed *.java
var jobSources embed.FS

// smallJVM trades peak speed for a quick start and little memory.
var smallJVM = []string{"-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
	"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED"}

// settings spells out every size, since no start script works them out. A dead
// TaskManager is noticed by its refused heartbeats, never by a slow one. Flink fetches no
// metrics while it waits for a dead one to answer, so the other timeouts stay short.
const settings = `jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
jobmanager.rpc.port: %d
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.port: %d
io.tmp.dirs: %[3]q
web.tmpdir: %[3]q
metrics.fetcher.update-interval: 1s
heartbeat.interval: 1s
heartbeat.timeout: 5min
web.timeout: 30000
pekko.ask.timeout: 30s
pekko.lookup.timeout: 30s
pekko.tcp.timeout: 30s
pekko.startup-timeout: 2min
pekko.logger-startup-timeout: 2min
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 1000
restart-strategy.fixed-delay.delay: 1s
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.numberOfTaskSlots: %[4]d
taskmanager.cpu.cores: %[5]g
taskmanager.memory.segment-size: 4kb
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.task.heap.size: 128m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.managed.size: 16m
taskmanager.memory.network.min: 16m
taskmanager.memory.network.max: 16m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
`

// Library returns the folder of the jars of Flink "2.2" or "1.20": $FLINK_LIB or
// $FLINK_1_20_LIB, or where .ci/run installs them.
func Library(version string) (string, error) {
	for _, program := range []string{"java", "javac"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", errors.New(program + " is not installed")
		}
	}
	variable, folder := "FLINK_LIB", "flink"
	if version == "1.20" {
		variable, folder = "FLINK_1_20_LIB", "flink-1.20"
	}
	tools := cmp.Or(os.Getenv("BERTH_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache", "berth-tools"))
	dir := cmp.Or(os.Getenv(variable), filepath.Join(tools, folder, "lib", "python3.11", "site-packages", "pyflink", "lib"))
	if jars, _ := filepath.Glob(filepath.Join(dir, "flink-dist*.jar")); len(jars) == 0 {
		return "", errors.New("no flink-dist jar is in " + dir + "; set " + variable)
	}
	return dir, nil
}

// Config describes a cluster. Its TaskManagers are tm-a, tm-b and so on.
type Config struct {
	// Library is a folder of Flink's jars.
	Library             string
	TaskManagers, Slots int
	// Zoned puts tm-a in zone a, and so on.
	Zoned bool
	// Cores, if set, is each TaskManager's fixed share of the CPU. It takes Linux, and root.
	Cores float64
	// Agent is the jar of the JobManager's agent, if it has one.
	Agent string
	// Settings are more lines of config.yaml.
	Settings []string
}

// Cluster is a JobManager and its TaskManagers, which can run the jobs of Jobs.java and Clicks.java.
type Cluster struct {
	URL string
	// Plans is the folder that the agent reads.
	Plans string

	port           int
	dir, classpath string
	servers        map[string]server
	cgroups        []string
}

// Start returns a cluster that keeps its files in dir. The caller must stop it.
func Start(ctx context.Context, dir string, config Config) (*Cluster, error) {
	c := &Cluster{dir: dir, Plans: filepath.Join(dir, "plans"), servers: map[string]server{}}
	if err := c.start(ctx, config); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, config Config) error {
	jars, _ := filepath.Glob(filepath.Join(config.Library, "*.jar"))
	jars = slices.DeleteFunc(jars, func(jar string) bool { return strings.HasPrefix(filepath.Base(jar), "flink-scala") })
	c.classpath = strings.Join(append(jars, c.dir), string(os.PathListSeparator))
	ports, err := testenv.FreePorts(2)
	if err != nil {
		return err
	}
	c.port, c.URL = ports[1], fmt.Sprint("http://127.0.0.1:", ports[1])
	yaml := fmt.Sprintf(settings, ports[0], ports[1], c.dir, config.Slots, cmp.Or(config.Cores, float64(config.Slots))) + strings.Join(config.Settings, "\n")
	if err := errors.Join(os.MkdirAll(c.Plans, 0o700), os.CopyFS(c.dir, jobSources), os.WriteFile(c.File("config.yaml"), []byte(yaml), 0o600)); err != nil {
		return err
	}
	var options []string
	if config.Agent != "" {
		options = append(options, "-javaagent:"+config.Agent+"="+c.Plans)
	}
	if err := c.serve(ctx, "jobmanager", 0, append(options, "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint")...); err != nil {
		return err
	}
	if err := c.Compile(ctx, "Clicks.java", "Jobs.java"); err != nil {
		return err
	}
	for i := range config.TaskManagers {
		letter := string(rune('a' + i))
		args := []string{"org.apache.flink.runtime.taskexecutor.TaskManagerRunner", "-Dtaskmanager.resource-id=tm-" + letter}
		if config.Zoned {
			args = append(args, "-Dexternal-resources=zone-"+letter, "-Dexternal-resource.zone-"+letter+".amount=1000")
		}
		if err := c.serve(ctx, "tm-"+letter, i+1, args...); err != nil {
			return err
		}
	}
	for name, server := range c.servers {
		if config.Cores > 0 && name != "jobmanager" {
			if err := c.limit(server.Pid, config.Cores); err != nil {
				return fmt.Errorf("cannot give a TaskManager a fixed share of the CPU: %w", err)
			}
		}
	}
	return nil
}

// limit puts a process in a control group of its own, with a quota of CPU and the weight to get it.
func (c *Cluster) limit(pid int, cores float64) error {
	const root, period = "/sys/fs/cgroup", 20_000 // µs
	group, quota := fmt.Sprint("berth-flink-", pid), int(cores*period)
	dir, files := filepath.Join(root, group), [][2]string{{"cpu.max", fmt.Sprint(quota, period)}, {"cpu.weight", "1000"}}
	if _, err := os.Stat(filepath.Join(root, "cpu", "cpu.shares")); err == nil { // version 1
		dir = filepath.Join(root, "cpu", group)
		files = [][2]string{{"cpu.cfs_period_us", fmt.Sprint(period)}, {"cpu.cfs_quota_us", fmt.Sprint(quota)}, {"cpu.shares", "10240"}}
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	c.cgroups = append(c.cgroups, dir)
	for _, file := range append(files, [2]string{"cgroup.procs", fmt.Sprint(pid)}) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// File returns a path in the cluster's folder.
func (c *Cluster) File(name string) string { return filepath.Join(c.dir, name) }

// Log returns what the JobManager has written.
func (c *Cluster) Log() string {
	log, _ := os.ReadFile(c.File("jobmanager.log")) // it is empty until then
	return string(log)
}

func (c *Cluster) java(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "java", slices.Concat([]string{"-cp", c.classpath, "-Djava.io.tmpdir=" + c.dir}, smallJVM, args)...)
}

// server is a JobManager's or a TaskManager's process.
type server struct {
	*os.Process
	ended chan struct{}
}

// serve starts a server, and waits until the cluster has a number of TaskManagers. It tries
// again if the server ends, as one does that a busy machine holds up for 20 s at its start.
func (c *Cluster) serve(ctx context.Context, name string, taskManagers int, args ...string) error {
	const tries = 3
	for range tries {
		log, err := os.Create(c.File(name + ".log"))
		if err != nil {
			return err
		}
		cmd := c.java(ctx, slices.Concat([]string{"-Dorg.apache.logging.log4j.level=INFO"}, args, []string{"--configDir", c.dir})...)
		cmd.Stdout, cmd.Stderr = log, log
		if err := errors.Join(cmd.Start(), log.Close()); err != nil {
			return err
		}
		s := server{cmd.Process, make(chan struct{})}
		c.servers[name] = s
		alive, end := context.WithCancel(ctx)
		go func() {
			_ = cmd.Wait() // it is killed in the end
			end()
			close(s.ended)
		}()
		if err = c.awaitTaskManagers(alive, taskManagers); alive.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
	return fmt.Errorf("%s ended %d times as it started%s", name, tries, c.lastWords())
}

// Kill ends a TaskManager without warning.
func (c *Cluster) Kill(taskManager string) {
	if s, ok := c.servers[taskManager]; ok {
		_ = s.Kill() // it may have ended
		<-s.ended
		delete(c.servers, taskManager)
	}
}

// lastWords returns the end of each server's log.
func (c *Cluster) lastWords() (said string) {
	for name := range c.servers {
		log, _ := os.ReadFile(c.File(name + ".log")) // it may have none
		said += fmt.Sprintf("\n%s said last: %s", name, log[max(0, len(log)-1500):])
	}
	return said
}

// Stop ends every process.
func (c *Cluster) Stop() {
	for name := range c.servers {
		c.Kill(name)
	}
	for _, dir := range c.cgroups {
		_ = os.Remove(dir) // an empty group does no harm
	}
}

// Compile compiles files of the cluster's folder onto its class path. A warning is an error.
func (c *Cluster) Compile(ctx context.Context, sources ...string) error {
	javac := exec.CommandContext(ctx, "javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none",
		"-Xlint:all,-path,-classfile", "-Werror", "-cp", c.classpath, "-d", c.dir}, sources...)...)
	javac.Dir = c.dir
	if output, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w: %s", err, output)
	}
	return nil
}

// Submit runs a main class, and returns the ids of its jobs once they all run.
func (c *Cluster) Submit(ctx context.Context, class string, args ...string) (ids []string, err error) {
	output, err := c.java(ctx, append([]string{fmt.Sprint("-Djobs.port=", c.port), "-Djobs.dir=" + c.dir, class}, args...)...).CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if id, ok := strings.CutPrefix(strings.TrimSpace(line), "job "); ok {
			ids = append(ids, id)
		}
	}
	if err != nil || len(ids) == 0 {
		return nil, fmt.Errorf("no job was submitted: %w: %s", cmp.Or(err, io.EOF), output)
	}
	for _, id := range ids {
		if _, err := c.AwaitRunning(ctx, id, func(Placement) bool { return true }); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
