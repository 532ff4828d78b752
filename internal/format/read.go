// Package format reads and writes problems and plans, as YAML or JSON, and
// imports the field's benchmark formats. A fault in the input is a
// *model.InputError. Readers check the form of a file, not its sense: that is
// for Problem.Validate.
package format

import (
	"io"
	"reflect"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// Load merges files into one problem. A path is a file, a folder as Files
// lists it, or "-" for stdin.
func Load(stdin io.Reader, paths ...string) (*model.Problem, error) {
	paths, err := Files(paths...)
	if err != nil {
		return nil, err
	}
	m := newMerger()
	for _, path := range paths {
		file, err := text.Open(stdin, path)
		if err != nil {
			return nil, err
		}
		if err := m.merge(file); err != nil {
			return nil, err
		}
	}
	return m.finish(), nil
}

// Parse reads a problem from memory. name stands for the file in errors.
func Parse(name string, data []byte) (*model.Problem, error) {
	file, err := text.Decode(name, data)
	if err != nil {
		return nil, err
	}
	m := newMerger()
	if err := m.merge(file); err != nil {
		return nil, err
	}
	return m.finish(), nil
}

// merger reads files into one problem.
type merger struct {
	problem   *model.Problem
	positions *outline
	slips     *slips
	freeLinks []int
}

func newMerger() *merger {
	positions := &outline{}
	return &merger{problem: &model.Problem{Source: positions}, positions: positions, slips: newSlips()}
}

func (m *merger) merge(file text.File) error {
	links := 0
	if m.problem.Network != nil {
		links = len(m.problem.Network.Links)
	}
	if err := m.decode(file); err != nil {
		return err
	}
	m.noteFreeLinks(file, links)
	return nil
}

func (m *merger) decode(file text.File) error {
	d := newDecoder(file, m.positions, m.slips)
	defer d.stop()
	if d.shape == endShape {
		return file.Errorf(0, "the file is empty")
	}
	for d.shape != endShape {
		if err := d.document(reflect.ValueOf(m.problem).Elem()); err != nil {
			return err
		}
	}
	return nil
}

// ReadPlan reads the plan at path, or on stdin if path is "-".
func ReadPlan(stdin io.Reader, path string) (*model.Plan, error) {
	file, err := text.Open(stdin, path)
	if err != nil {
		return nil, err
	}
	return decodePlan(file)
}

// ParsePlan reads a plan from memory. name stands for the file in errors.
func ParsePlan(name string, data []byte) (*model.Plan, error) {
	file, err := text.Decode(name, data)
	if err != nil {
		return nil, err
	}
	return decodePlan(file)
}

func decodePlan(file text.File) (*model.Plan, error) {
	positions := &outline{}
	d, plan := newDecoder(file, positions, newSlips()), &model.Plan{Source: positions}
	defer d.stop()
	if d.shape == endShape {
		return nil, file.Errorf(0, "the file is empty")
	}
	if err := d.document(reflect.ValueOf(plan).Elem()); err != nil {
		return nil, err
	}
	switch {
	case d.shape == faultShape:
		return nil, d.fault()
	case d.shape != endShape:
		return nil, file.Errorf(int(d.line), "a plan is one document, but a second starts here")
	case plan.Placement == nil && (plan.Status == "" || plan.Status.Usable() && len(plan.Rejected) == 0):
		return nil, file.Errorf(0, "the plan has no placement")
	}
	return plan, nil
}
