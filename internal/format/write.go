package format

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/berth-placement/berth/model"
)

// documentOperators is how many operators a YAML document holds before the
// next query starts another. A reader parses a few documents at once, and holds
// the trees of those alone.
const documentOperators = 20_000

// WriteProblem writes a problem, with its format version.
func WriteProblem(w io.Writer, problem *model.Problem, syntax Syntax) error {
	document := *problem
	document.Version = model.Version
	first, operators := 0, 0
	for i, query := range problem.Queries {
		if syntax == YAML && operators >= documentOperators {
			document.Queries = problem.Queries[first:i]
			if err := Write(w, &document, syntax); err != nil {
				return err
			}
			if _, err := io.WriteString(w, "---\n"); err != nil {
				return err
			}
			document, first, operators = model.Problem{Version: model.Version}, i, 0
		}
		operators += len(query.Operators)
	}
	document.Queries = problem.Queries[first:]
	return Write(w, &document, syntax)
}

// WritePlan writes a plan, with its format version, and with its placement,
// rejected queries and violations even if there are none.
func WritePlan(w io.Writer, plan *model.Plan, syntax Syntax) error {
	whole := *plan
	whole.Version = model.Version
	whole.Placement = map[string]string{}
	whole.Rejected = append([]string{}, plan.Rejected...)
	whole.Violations = append([]model.Violation{}, plan.Violations...)
	return write(w, &whole, layout{syntax: syntax, placement: plan.Placement})
}

// unusedRate is how encoding/json writes a stream that has a selectivity. No tag can omit the
// rate only there, and a MarshalJSON method would be called for each of millions of streams.
// Quotes within names are escaped, so nothing else matches.
var unusedRate = []byte(`","rate":0,"selectivity":`)

// Write writes whatever encoding/json can marshal. Both syntaxes give a line
// to each record, such as a node, an operator or an entry of a placement.
func Write(w io.Writer, value any, syntax Syntax) error {
	return write(w, value, layout{syntax: syntax})
}

func write(w io.Writer, value any, l layout) error {
	var compact bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	l.out = w
	raw := bytes.TrimSpace(compact.Bytes())
	if bytes.Contains(raw, unusedRate) {
		raw = bytes.ReplaceAll(raw, unusedRate, []byte(`","selectivity":`))
	}
	l.value(raw, 0, isBlock(raw, 0, false))
	l.text("\n")
	l.flush()
	return l.err
}
