package highs

import (
	"math"
	"strconv"
	"strings"
)

// readStatus returns the model status that heads a solution file, or "".
func readStatus(text string) string {
	rest, ok := strings.CutPrefix(strings.ReplaceAll(text, "\r", ""), "Model status\n")
	if !ok {
		return ""
	}
	status, _, _ := strings.Cut(rest, "\n")
	return status
}

// readSolution returns the last whole solution in a file of sparse ones, each
//
//	Objective 12.5
//	# Columns -2
//	x0 1 0
//	x7 0.5 7
//
// A killed program may have left the last cut short. It returns nil if there is
// none.
func readSolution(text string, columns int) (values []float64, objective float64) {
	records := strings.Split("\n"+strings.ReplaceAll(text, "\r", ""), "\nObjective ")
	for k := len(records) - 1; k > 0; k-- {
		record := records[k]
		if k < len(records)-1 {
			record += "\n"
		}
		if values, objective = readRecord(record, columns); values != nil {
			return values, objective
		}
	}
	return nil, 0
}

func readRecord(record string, columns int) ([]float64, float64) {
	lines := strings.Split(record, "\n")
	lines = lines[:len(lines)-1] // what follows the last line end is not whole
	if len(lines) < 2 {
		return nil, 0
	}
	objective, err := strconv.ParseFloat(lines[0], 64)
	if err != nil {
		return nil, 0
	}
	negated, err := strconv.ParseInt(strings.TrimPrefix(lines[1], "# Columns "), 10, 32)
	if err != nil || negated > 0 || int64(len(lines)) < 2-negated {
		return nil, 0
	}
	values := make([]float64, columns+1) // with the writer's column for the offset
	for _, line := range lines[2 : 2-negated] {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			return nil, 0
		}
		j, err := strconv.Atoi(fields[2])
		if err != nil || j < 0 || j > columns {
			return nil, 0
		}
		if values[j], err = strconv.ParseFloat(fields[1], 64); err != nil {
			return nil, 0
		}
	}
	return values[:columns], objective
}

// readBound returns the last lower bound in the log of a mixed-integer solve,
// or -Inf. It stands in the closing report, and in each progress line after the
// share of the tree explored. The log rounds it, so it is lowered to be safe.
//
// HiGHS completes a start by a solve of its own, with the same kind of log. That
// one's bound holds only for the start's values.
func readBound(log string) float64 {
	const rounding = 1e-9
	bound, completing := math.Inf(-1), false
	for line := range strings.Lines(log) {
		fields, text := strings.Fields(line), ""
		switch n := len(fields); {
		case !strings.HasSuffix(line, "\n"):
		case strings.Contains(line, "solving MIP for user-supplied values"):
			completing = true
		case n == 3 && fields[0] == "Dual" && fields[1] == "bound":
			if !completing {
				text = fields[2]
			}
			completing = false
		case completing:
		case (n == 12 || n == 13) && strings.HasSuffix(fields[n-9], "%"):
			text = fields[n-8]
		}
		if value, err := strconv.ParseFloat(text, 64); err == nil && value < math.Inf(1) {
			bound = value - rounding*max(math.Abs(value), 1)
		}
	}
	return bound
}
