package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

// bench runs programs for the sets.
type bench struct {
	ctx                 context.Context
	dataDir, scratchDir string
	filter              *regexp.Regexp
	// record is whether files under docs/ are to be rewritten.
	record bool
}

// data returns the path of a benchmark file.
func (b *bench) data(elements ...string) string {
	return filepath.Join(b.dataDir, filepath.Join(elements...))
}

// scratch returns a path in a folder that is removed at the end.
func (b *bench) scratch(name string) string { return filepath.Join(b.scratchDir, name) }

// wants reports whether -only admits an instance.
func (b *bench) wants(instance string) bool { return b.filter.MatchString(instance) }

// outcome is what one run of a program printed and used.
type outcome struct {
	stdout    []byte
	exit      int
	wall, cpu time.Duration
	peakBytes int64 // of resident memory
}

// run runs a program to its end. If it exits with a status other than 0, the
// outcome comes with an error that quotes its standard error.
func (b *bench) run(program string, args ...string) (outcome, error) {
	fmt.Fprintln(os.Stderr, "+", strings.ReplaceAll(program+" "+strings.Join(args, " "), b.scratchDir+"/", ""))
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr

	// On Linux a child's peak memory starts from its parent's: lower ours.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)

	start := time.Now()
	err := cmd.Run()
	result := outcome{stdout: stdout.Bytes(), exit: cmd.ProcessState.ExitCode(), wall: time.Since(start)}
	if state := cmd.ProcessState; state != nil {
		result.cpu = state.UserTime() + state.SystemTime()
		result.peakBytes = peakBytes(state)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w: %s", filepath.Base(program), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return result, nil
}

// berth runs the binary under test.
func (b *bench) berth(args ...string) (outcome, error) { return b.run(b.scratch("berth"), args...) }

// problem runs a berth command that makes a problem, and returns the path of
// that problem, which the next call replaces.
func (b *bench) problem(args ...string) (string, error) {
	path := b.scratch("problem.json")
	_, err := b.berth(append(args, "-o", path)...)
	return path, err
}

// fileOrProblem returns the path of a benchmark file or, given a command, of its problem.
func (b *bench) fileOrProblem(file string, command []string) (string, error) {
	if command == nil {
		return b.data(file), nil
	}
	return b.problem(command...)
}

// plan runs a berth command that prints a plan. A plan that is not usable is a
// result, not an error.
func (b *bench) plan(args ...string) (*model.Plan, outcome, error) {
	result, err := b.berth(append(args, "--json")...)
	if err != nil && result.exit != 1 {
		return nil, result, err
	}
	plan := &model.Plan{}
	if fault := json.Unmarshal(result.stdout, plan); fault != nil {
		return nil, result, errors.Join(err, fault)
	}
	result.stdout = nil
	return plan, result, nil
}

// placeBySeed runs berth place with seeds from 0, and returns each run's cost and wall
// time. A plan that is not usable is an error.
func (b *bench) placeBySeed(seeds int, args ...string) (costs []float64, walls []time.Duration, err error) {
	for seed := range seeds {
		plan, used, err := b.plan(slices.Concat([]string{"place"}, args, []string{"--seed", strconv.Itoa(seed)})...)
		if err != nil {
			return nil, nil, err
		}
		if err := needUsable(plan); err != nil {
			return nil, nil, err
		}
		costs, walls = append(costs, plan.Cost), append(walls, used.wall)
	}
	return costs, walls, nil
}

// check has berth cost a placement, such as a peer's.
func (b *bench) check(problem string, placement map[string]string) (*model.Plan, error) {
	path := b.scratch("placement.json")
	if err := format.WriteFile(path, func(w io.Writer) error {
		return format.WritePlan(w, &model.Plan{Placement: placement}, format.JSON)
	}); err != nil {
		return nil, err
	}
	plan, _, err := b.plan("check", problem, "--plan", path)
	return plan, err
}

// hardware describes this machine.
func hardware() string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // absent except on Linux
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		processor = string(match[1])
	}
	return fmt.Sprintf("%d cores of %s, %s, %s", runtime.GOMAXPROCS(0), processor, runtime.GOOS, runtime.Version())
}

// needUsable is an error for a plan without a feasible placement.
func needUsable(plan *model.Plan) error {
	if plan.Status.Usable() {
		return nil
	}
	return fmt.Errorf("the plan's status is %s", plan.Status)
}
