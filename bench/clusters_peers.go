package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
)

const clusterPeerLimit = time.Minute

// countPeer solves an MPS file. Its output gives the bound and the solution in the words of HiGHS.
type countPeer func(b *bench, program string) (outcome, error)

var (
	peerBound  = regexp.MustCompile(`(?m)^ *Dual bound +(\S+)`)
	peerColumn = regexp.MustCompile(`(?m)^x\d+ \S+`)
)

func highsOnCounts(b *bench, program string) (outcome, error) {
	options, solution := b.scratch("highs.txt"), b.scratch("solution.txt")
	settings := fmt.Appendf(nil, "mip_rel_gap = 0\nparallel = on\nthreads = %d\ntime_limit = %g\nlog_file = %s\nsolution_file = %s\nwrite_solution_style = 4\n",
		runtime.GOMAXPROCS(0), clusterPeerLimit.Seconds(), b.scratch("highs.log"), solution)
	if err := os.WriteFile(options, settings, 0o600); err != nil {
		return outcome{}, err
	}
	used, err := b.run("highs", program, "--options_file", options)
	if !peerBound.Match(used.stdout) { // the exit status says little: HiGHS gives 1 at its time limit
		return used, fmt.Errorf("HiGHS gave no result: %w", cmp.Or(err, os.ErrInvalid))
	}
	columns, err := os.ReadFile(solution)
	used.stdout = append(used.stdout, columns...)
	return used, err
}

func cpsatOnCounts(b *bench, program string) (outcome, error) {
	return b.run(cmp.Or(os.Getenv("ORTOOLS_PYTHON"), "python3"), "bench/cpsat/solve.py", program, fmt.Sprint(clusterPeerLimit.Seconds()))
}

func runClusterPeers(b *bench, s *section) error {
	s.textf("`berth place --time 10s` on `data/clusters`, beside HiGHS and OR-Tools CP-SAT for up to %s on one exact integer program on counts "+
		"(`bench/clusters_program.go`). It counts each operator by zone, and operators of equal demand together by node, and rents equal nodes in order. "+
		"CP-SAT has eight workers, and runs under the Python that `ORTOOLS_PYTHON` names. `berth check` costs each peer's plan. "+
		"Each cell gives the cost, the bound and the wall time.", seconds(clusterPeerLimit))
	files, err := readTable(b, "clusters")
	if err != nil {
		return err
	}
	var rows [][]string
	for _, file := range files {
		problem := b.data("clusters", file["file"])
		plan, used, err := b.provedPlan(problem, "--time", "10s")
		if err != nil {
			return err
		}
		row := []string{file["file"], fmt.Sprintf("%s, %s, %s", hundredths(plan.Cost), hundredths(*plan.Bound), seconds(used.wall))}
		for _, peer := range []countPeer{highsOnCounts, cpsatOnCounts} {
			cell, err := peer.solve(b, problem)
			if err != nil {
				return fmt.Errorf("%s: %w", file["file"], err)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	s.table("Problem | berth | HiGHS | CP-SAT", rows)
	return nil
}

// solve returns the peer's cell of the table.
func (peer countPeer) solve(b *bench, problem string) (string, error) {
	given, err := format.Load(nil, problem)
	if err != nil {
		return "", err
	}
	in, err := instance.Compile(given)
	if err != nil {
		return "", err
	}
	program, err := newCountProgram(in)
	if err != nil {
		return "", err
	}
	// Programs differ on the sign of a constant in an MPS file, so it is added here.
	path, offset := b.scratch("counts.mps"), program.Offset
	program.Offset = 0
	if err := format.WriteFile(path, program.WriteMPS); err != nil {
		return "", err
	}
	used, err := peer(b, path)
	if err != nil {
		return "", err
	}
	bound, values := "no bound", map[int]int{}
	if match := peerBound.FindSubmatch(used.stdout); match != nil {
		if value, err := strconv.ParseFloat(string(match[1]), 64); err == nil && !math.IsInf(value, 0) {
			bound = hundredths(max(0, value+offset))
		}
	}
	for _, match := range peerColumn.FindAll(used.stdout, -1) {
		var column int
		var value float64
		if _, err := fmt.Sscanf(string(match), "x%d %g", &column, &value); err != nil {
			return "", err
		}
		values[column] = int(math.Round(value))
	}
	if len(values) == 0 {
		return fmt.Sprintf("no plan, %s, %s", bound, seconds(used.wall)), nil
	}
	plan, err := b.check(problem, program.placement(values))
	if err == nil {
		err = needUsable(plan)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, %s, %s", hundredths(plan.Cost), bound, seconds(used.wall)), nil
}
