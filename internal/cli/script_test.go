package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth-placement/berth/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"berth": func() { os.Exit(Main()) },
		"berth-of-patient-signals": func() { // takes any two signals as one, however slow the machine
			signalWindow = time.Hour
			os.Exit(Main())
		},
		"berth-of-4-cores": func() { // says how many it has kept
			runtime.GOMAXPROCS(4)
			status := Main()
			fmt.Fprintln(os.Stderr, "cores:", runtime.GOMAXPROCS(0))
			os.Exit(status)
		},
	})
}

// TestScripts runs each file of testdata/script. A script finds the
// repository's examples in $EXAMPLES, and has two commands of ours:
//
//	status N COMMAND...  runs a program that must exit with status N
//	need PROGRAM         skips the script if PROGRAM is absent, or fails it in CI
func TestScripts(t *testing.T) {
	examples := filepath.Join(testenv.Root(t), "examples")
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[testKey{}] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": statusCommand, "need": needCommand},
	})
}

type testKey struct{}

func statusCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N COMMAND...")
	}
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("%s exited with %d, want %s", strings.Join(args[1:], " "), got, args[0])
	}
}

func needCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: need PROGRAM")
	}
	testenv.Program(ts.Value(testKey{}).(testing.TB), args[0])
}
