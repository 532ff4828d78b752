//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/model"
)

func TestInterruptGivesTheBestPlanSoFar(t *testing.T) {
	problem, err := generate.Trees(30, 0)
	if err != nil {
		t.Fatal(err)
	}
	caught := make(chan os.Signal, 1) // keeps a signal that comes early from ending the test
	signal.Notify(caught, os.Interrupt)
	defer signal.Stop(caught)

	// On a busy machine the signal may come before any plan: then wait longer.
	for wait := 100 * time.Millisecond; wait < time.Minute; wait *= 4 {
		var in, out bytes.Buffer
		if err := format.WriteProblem(&in, problem, format.JSON); err != nil {
			t.Fatal(err)
		}
		root := newRoot()
		root.SetIn(&in)
		root.SetOut(&out)
		root.SetArgs([]string{"place", "-", "--solver", "search", "--time", "1h"})
		if err := interruptEvery(wait, root.Execute); err != nil {
			t.Log(err)
			continue
		}
		if plan, err := format.ParsePlan("stdout", out.Bytes()); err != nil || len(plan.Placement) != 150 {
			t.Errorf("got %v from:\n%s", err, &out)
		}
		return
	}
	t.Error("no interrupted run gave a plan")
}

// interruptEvery sends this process SIGINT until run returns.
func interruptEvery(wait time.Duration, run func() error) error {
	done := make(chan error)
	go func() { done <- run() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(wait):
			if err := syscall.Kill(os.Getpid(), syscall.SIGINT); err != nil {
				return err
			}
		}
	}
}

func TestProgressLine(t *testing.T) {
	for want, progress := range map[string]model.Progress{
		"1.5 s  no plan yet": {Cost: math.Inf(1), Bound: math.Inf(-1)},
		"1.5 s  cost 1234568  bound 0.25  (Ctrl-C keeps this plan)": {Cost: 1234567.8, Bound: 0.25},
	} {
		if got := progressLine(progress, 1500*time.Millisecond); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARepeatedSignalDoesNotLoseThePlan(t *testing.T) {
	const replicas = 20000 // the plan overfills a pipe, so berth lives until it is read
	cmd := exec.CommandContext(t.Context(), "berth-of-patient-signals", "place", "-", "--effort", "1")
	cmd.Stdin = strings.NewReader(fmt.Sprintf("{nodes: [{name: a}], queries: [{name: q, operators: [{name: op, parallelism: %d}]}]}", replicas))
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stdout := bufio.NewReader(pipe)
	_, peekErr := stdout.Peek(1)
	firstErr := cmd.Process.Signal(os.Interrupt)
	start := make([]byte, 2<<16) // more than a pipe holds, so berth has run since the first signal
	_, startErr := io.ReadFull(stdout, start)
	secondErr := cmd.Process.Signal(os.Interrupt)
	rest, restErr := io.ReadAll(stdout)
	if err := errors.Join(peekErr, firstErr, startErr, secondErr, restErr, cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	written := append(start, rest...)
	if plan, err := format.ParsePlan("stdout", written); err != nil || len(plan.Placement) != replicas {
		t.Errorf("the plan is not whole: %v", err)
	}
}
