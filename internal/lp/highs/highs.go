// Package highs solves linear and mixed-integer programs by running the HiGHS
// program (https://highs.dev).
package highs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/lp"
)

// ErrNotInstalled means that no program named highs is on the PATH.
var ErrNotInstalled = errors.New("the highs program is not on the PATH: install HiGHS " +
	"(conda-forge's package highs, or see https://highs.dev), or choose another solver")

// Options steer a solve.
type Options struct {
	// Gap is the relative gap at which to stop. With 0, Optimal is exact to the
	// solver's tolerance.
	Gap float64
	// Tolerance is how far a row may be broken, and an integer be from whole.
	// If 0, HiGHS chooses.
	Tolerance float64
	Seed      int32
	// Deadline, if set, is when HiGHS should stop by itself.
	Deadline time.Time
	// Start gives the values of some integer columns in a known solution.
	Start map[int]float64
}

// Result is what HiGHS found.
type Result struct {
	// Status is Unsolved if the time ran out or the context ended.
	Status lp.Status
	// Values is the best solution, by column; nil if there is none.
	Values    []float64
	Objective float64
	// Bound is a lower bound on the cost, or -Inf.
	Bound float64
}

// The files of a solve, in a folder of its own.
const (
	modelFile     = "model.mps"
	optionsFile   = "options.txt"
	startFile     = "start.txt"
	solutionFile  = "solution.txt"
	improvingFile = "improving.txt"
)

// Find returns the path of the program, or ErrNotInstalled.
func Find() (string, error) {
	path, err := exec.LookPath("highs")
	if err != nil {
		return "", ErrNotInstalled
	}
	return path, nil
}

// Solve runs HiGHS on p, on one thread. When ctx ends it kills the program and
// returns the last solution and bound that it reported, without an error.
func Solve(ctx context.Context, p *lp.Problem, options Options) (Result, error) {
	program, err := Find()
	if err != nil {
		return Result{}, err
	}
	dir, err := os.MkdirTemp("", "berth-highs-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	if err := writeInput(ctx, dir, p, options); err != nil && ctx.Err() == nil {
		return Result{}, fmt.Errorf("writing the input of highs: %w", err)
	}

	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, program, modelFile, "--options_file", optionsFile)
	if options.Start != nil {
		cmd.Args = append(cmd.Args, "--read_solution_file", startFile)
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &log, &log, time.Second
	detach(cmd)
	failure := cmd.Run() // does not start if ctx has ended

	// HiGHS exits with 1 after a mere warning, so its files decide, not its code.
	result := Result{Bound: readBound(log.String())}
	final, _ := os.ReadFile(filepath.Join(dir, solutionFile))
	status := readStatus(string(final))
	result.Values, result.Objective = readSolution(string(final), len(p.Columns))
	switch {
	case status == "Optimal" && result.Values != nil:
		result.Status = lp.Optimal
	case status == "Infeasible":
		result.Status = lp.Infeasible
	case status == "Unbounded":
		result.Status = lp.Unbounded
	case status == "Time limit reached" || ctx.Err() != nil:
		if result.Values == nil {
			improving, _ := os.ReadFile(filepath.Join(dir, improvingFile))
			result.Values, result.Objective = readSolution(string(improving), len(p.Columns))
		}
	case strings.Contains(log.String(), "Parser reached timeout"): // before it wrote any file
	case status != "":
		return Result{}, fmt.Errorf("highs ended with the status %q", status)
	default:
		return Result{}, fmt.Errorf("highs failed: %w", errors.Join(failure, errors.New(lastLines(log.String(), 3))))
	}
	return result, nil
}

func writeInput(ctx context.Context, dir string, p *lp.Problem, options Options) error {
	if err := writeModel(ctx, filepath.Join(dir, modelFile), p); err != nil {
		return err
	}
	if options.Start != nil {
		if err := os.WriteFile(filepath.Join(dir, startFile), startText(p, options.Start), 0o600); err != nil {
			return err
		}
	}
	// Style 4 lists only the values that are not zero, each with its index.
	settings := fmt.Appendf(nil, `solution_file = %s
write_solution_style = 4
mip_improving_solution_file = %s
mip_improving_solution_report_sparse = true
mip_min_logging_interval = 0.5
mip_rel_gap = %g
mip_abs_gap = 0
random_seed = %d
threads = 1
`, solutionFile, improvingFile, options.Gap, options.Seed&math.MaxInt32)
	if options.Tolerance > 0 {
		settings = fmt.Appendf(settings, "mip_feasibility_tolerance = %g\n", options.Tolerance)
	}
	if !options.Deadline.IsZero() {
		settings = fmt.Appendf(settings, "time_limit = %g\n", max(time.Until(options.Deadline).Seconds(), 0))
	}
	return os.WriteFile(filepath.Join(dir, optionsFile), settings, 0o600)
}

// writeModel closes the file when ctx ends, which makes the writer give up.
func writeModel(ctx context.Context, path string, p *lp.Problem) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { file.Close() })()
	return errors.Join(p.WriteMPS(file), file.Close())
}

// startText is a solution file. HiGHS fixes the integer columns whose value is
// whole and solves for the rest, so those get a half.
func startText(p *lp.Problem, start map[int]float64) []byte {
	text := fmt.Appendf(nil, "Model status\nUnknown\n\n# Primal solution values\nFeasible\nObjective 0\n# Columns %d\n", len(p.Columns)+1)
	for j := range p.Columns {
		value, known := start[j]
		if !known {
			value = 0.5
		}
		text = fmt.Appendf(text, "%s %g\n", lp.ColumnName(j), value)
	}
	return fmt.Appendf(text, "%s 1\n", lp.ColumnName(len(p.Columns)))
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-n, 0):], "\n")
}
