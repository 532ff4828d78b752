package local_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/cli"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// TestMain lets the test binary stand in for berth, and for nats-server.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv("BERTH_TEST_CHILD") == "":
		os.Setenv("BERTH_TEST_CHILD", "1")
		os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
		os.Exit(m.Run())
	case os.Args[1] == "nats-server":
		runNode(os.Args[2], os.Args[3:])
	case os.Args[1] == "server" && os.Getenv("BERTH_TEST_SLOW") != "":
		runSlowServer()
	case os.Getenv("BERTH_TEST_ONE_CORE") != "" && runtime.GOMAXPROCS(0) > 1:
		os.Exit(1)
	default:
		os.Exit(cli.Main())
	}
}

// runSlowServer is a server whose plan appears 200 ms late, or never if its input
// ends before that.
func runSlowServer() {
	at := slices.IndexFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "--output=") })
	plan := strings.TrimPrefix(os.Args[at], "--output=")
	os.Args[at] += ".held"
	os.Args = append(os.Args, "--supervised=false")
	go cli.Main()
	go func() {
		for {
			_, err := os.Stat(plan + ".held")
			if time.Sleep(200 * time.Millisecond); err == nil {
				must(0, os.Rename(plan+".held", plan))
			}
		}
	}()
	must(io.Copy(io.Discard, os.Stdin))
}

func TestClearWaitsForEveryServersPlan(t *testing.T) {
	t.Setenv("BERTH_TEST_SLOW", "1")
	problem, dir := crowded(rand.New(rand.NewPCG(1, 0))), t.TempDir()
	problem.Queries = problem.Queries[:1] // so one server hosts nothing
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	must(local.Clear(t.Context(), problem, model.Options{}, local.Options{Program: must(os.Executable()), Log: log, Servers: 2, Dir: dir}))
	if plans := must(filepath.Glob(filepath.Join(dir, "*.plan.json"))); len(plans) != 2 {
		t.Errorf("the servers left %q", plans)
	}
}

func TestThreadsBoundEveryProcess(t *testing.T) {
	t.Setenv("BERTH_TEST_ONE_CORE", "1")
	t.Setenv("GOMAXPROCS", "4")
	problem := crowded(rand.New(rand.NewPCG(1, 0)))
	problem.Queries = problem.Queries[:1]
	for threads, fits := range map[int]bool{0: false, 1: true} {
		options := local.Options{Program: must(os.Executable()), Log: os.Stderr, Servers: 1}
		if _, err := local.Clear(t.Context(), problem, model.Options{Threads: threads}, options); (err == nil) != fits {
			t.Errorf("with threads %d, processes that refuse a second core gave the error %v", threads, err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// setting returns a number from the environment, with which a test runs at full size.
func setting(name string, otherwise int) int {
	if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return n
	}
	return otherwise
}

func newMarket(t *testing.T, problem *model.Problem, servers int, bankFlags ...string) *local.Market {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() {
		if log.Close(); t.Failed() {
			text := must(os.ReadFile(log.Name()))
			t.Logf("the log ends:\n%s", text[max(len(text)-8000, 0):])
		}
	})
	return &local.Market{Files: must(local.Divide(t.TempDir(), problem, servers)), Program: must(os.Executable()), Log: log, BankFlags: bankFlags}
}

func start(t *testing.T, m *local.Market) {
	t.Cleanup(func() { m.Stop() })
	if err := m.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func next(t *testing.T, m *local.Market) *overlay.Report {
	t.Helper()
	report, err := m.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// runNode is one server of a cluster. It prints its client and cluster addresses
// once it has reached the others, and runs until its input ends.
func runNode(config string, others []string) {
	options := must(server.ProcessConfigFile(config))
	if options.NoLog = true; len(others) > 0 {
		options.Routes = server.RoutesFromStr(strings.Join(others, ","))
	}
	node := must(server.NewServer(options))
	node.Start()
	for !node.ReadyForConnections(time.Second) || node.NumRemotes() < len(others) {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Printf("%s nats://%s\n", node.ClientURL(), node.ClusterAddr())
	must(io.Copy(io.Discard, os.Stdin))
}

// startCluster starts three NATS processes that admit a market's parties.
func startCluster(t *testing.T, m *local.Market) (nodes []*exec.Cmd) {
	config := filepath.Join(m.Dir, "nats.conf")
	must(exec.Command(m.Program, "bank", "permissions", "--dir", m.Bank(), "-o", filepath.Join(m.Dir, "users.conf")).Output())
	must(0, os.WriteFile(config, []byte(`
listen: "127.0.0.1:-1"
authorization { timeout: 60 }
cluster { name: test, listen: "127.0.0.1:-1" }
accounts { BERTH { include "users.conf" } }`), 0o600))
	var urls, routes []string
	for range 3 {
		node := exec.Command(m.Program, append([]string{"nats-server", config}, routes...)...)
		input, output := must(node.StdinPipe()), must(node.StdoutPipe())
		node.Stderr = m.Log
		must(0, node.Start())
		t.Cleanup(func() {
			input.Close()
			_ = node.Wait() // one has been killed
		})
		addresses := strings.Fields(must(bufio.NewReader(output).ReadString('\n')))
		nodes, urls, routes = append(nodes, node), append(urls, addresses[0]), append(routes, addresses[1])
	}
	m.NATS = strings.Join(urls, ",")
	return nodes
}

func TestAClusterOutlivesOneOfItsNodes(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts 28 processes")
	}
	name := fmt.Sprintf("market/tenants-%d", setting("BERTH_TENANTS", 20))
	var want struct {
		Welfare float64
		Gain    map[string]float64
	}
	must(0, json.Unmarshal(must(os.ReadFile(testenv.Data(t, name+".expected.json"))), &want))
	m := newMarket(t, must(berth.Load(testenv.Data(t, name+".json"))), 4, "--period=0", "--timeout=2m")
	nodes := startCluster(t, m)
	start(t, m)
	// Periods follow one another without a pause, so the kill falls within one.
	for range 5 {
		r := next(t, m)
		t.Logf("period %d: %d rounds, %.2f s, %+v", r.Period, r.Rounds, r.Seconds, r.Traffic)
		if r.Repeated || len(r.Tenants) != len(want.Gain) || !testkit.Close(r.Welfare, want.Welfare) {
			t.Fatalf("got %+v", r)
		}
		for tenant, gain := range want.Gain {
			if a := r.Tenants[tenant]; !testkit.Close(a.Value-a.Payment, gain) {
				t.Fatalf("tenant %s has %+v, want a gain of %v", tenant, a, gain)
			}
		}
		if r.Period == 2 {
			must(0, nodes[0].Process.Kill())
		}
	}
}
