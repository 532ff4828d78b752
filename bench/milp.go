package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"
)

// milpPeer is a program that solves the mixed-integer program of `berth export mps`.
type milpPeer struct {
	name string
	run  func(b *bench, program string, limit time.Duration) (outcome, error)
	// cost finds the best solution's cost in the log.
	cost *regexp.Regexp
}

var (
	highs = milpPeer{"HiGHS", runHiGHS, regexp.MustCompile(`(?m)^ *Primal bound +(\S+)`)}
	scip  = milpPeer{"SCIP", runSCIP, regexp.MustCompile(`(?m)^Primal Bound +: +(\S+)`)}
)

// scipInfinity is the cost that SCIP gives when it has no solution.
const scipInfinity = 1e20

// place is a placer. The export is not timed.
func (p milpPeer) place(b *bench, problem, limit string) (float64, outcome, error) {
	duration, err := time.ParseDuration(limit)
	if err != nil {
		return 0, outcome{}, err
	}
	program := b.scratch("program.mps")
	if _, err := b.berth("export", "mps", problem, "-o", program); err != nil {
		return 0, outcome{}, err
	}
	used, err := p.run(b, program, duration)
	match := p.cost.FindSubmatch(used.stdout)
	if match == nil { // the exit status says little: HiGHS gives 1 at its time limit
		return 0, used, fmt.Errorf("%s gave no result: %w", p.name, cmp.Or(err, errors.New("see its log")))
	}
	used.stdout = nil
	cost, err := strconv.ParseFloat(string(match[1]), 64)
	if cost >= scipInfinity {
		cost = math.Inf(1)
	}
	return math.Round(cost*1e4) / 1e4, used, err // without the noise of its tolerances
}

// runHiGHS offers it every core, and does not let it stop short of a proof.
func runHiGHS(b *bench, program string, limit time.Duration) (outcome, error) {
	options := b.scratch("highs.txt")
	settings := fmt.Appendf(nil, "mip_rel_gap = 0\nparallel = on\nthreads = %d\ntime_limit = %g\nlog_file = %s\n",
		runtime.GOMAXPROCS(0), limit.Seconds(), b.scratch("highs.log"))
	if err := os.WriteFile(options, settings, 0o600); err != nil {
		return outcome{}, err
	}
	return b.run("highs", program, "--options_file", options)
}

func runSCIP(b *bench, program string, limit time.Duration) (outcome, error) {
	settings := b.scratch("scip.set")
	if err := os.WriteFile(settings, fmt.Appendf(nil, "limits/time = %g\n", limit.Seconds()), 0o600); err != nil {
		return outcome{}, err
	}
	return b.run("scip", "-s", settings, "-f", program)
}
