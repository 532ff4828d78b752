package berth

import (
	"io"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// Syntax is the notation in which a problem or a plan is written. Readers tell it from the content.
type Syntax = format.Syntax

// The notations.
const (
	YAML = format.YAML
	JSON = format.JSON
)

// Read reads a problem in YAML or JSON, and validates it. name stands for the file in errors.
func Read(name string, r io.Reader) (*model.Problem, error) {
	file, err := text.Read(name, r)
	if err != nil {
		return nil, err
	}
	problem, err := format.Parse(name, file.Data)
	if err != nil {
		return nil, err
	}
	if err := problem.Validate(); err != nil {
		return nil, err
	}
	return problem, nil
}

// ReadPlan reads a plan in YAML or JSON. name stands for the file in errors.
func ReadPlan(name string, r io.Reader) (*model.Plan, error) {
	file, err := text.Read(name, r)
	if err != nil {
		return nil, err
	}
	return format.ParsePlan(name, file.Data)
}

// WritePlan writes a plan as the command does, for [ReadPlan], [LoadPlan] or --from to read.
func WritePlan(w io.Writer, plan *model.Plan, syntax Syntax) error {
	if plan == nil {
		return &model.InputError{Cause: "no plan was given"}
	}
	return format.WritePlan(w, plan, syntax)
}

// WriteProblem writes a problem as the command does, for [Read], [Load] or the command to read.
func WriteProblem(w io.Writer, problem *model.Problem, syntax Syntax) error {
	if problem == nil {
		return &model.InputError{Cause: "no problem was given"}
	}
	return format.WriteProblem(w, problem, syntax)
}
