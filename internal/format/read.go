// Package format reads and writes problems and plans, as YAML or JSON, and
// imports the field's benchmark formats. A fault in the input is a
// *model.InputError. Readers check the form of a file, not its sense: that is
// for Problem.Validate.
package format

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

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
	problem, positions := newProblem()
	for _, path := range paths {
		file, err := text.Open(stdin, path)
		if err != nil {
			return nil, err
		}
		if err := merge(problem, positions, file); err != nil {
			return nil, err
		}
	}
	return problem, nil
}

// Parse reads a problem from memory. name stands for the file in errors.
func Parse(name string, data []byte) (*model.Problem, error) {
	file, err := text.Decode(name, data)
	if err != nil {
		return nil, err
	}
	problem, positions := newProblem()
	if err := merge(problem, positions, file); err != nil {
		return nil, err
	}
	return problem, nil
}

// Files replaces each folder among paths with the .yaml, .yml and .json files
// directly in it, in order of name, less those whose name starts with a dot.
func Files(paths ...string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); path == text.Stdin || err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, text.Unreadable(path, err)
		}
		before := len(files)
		for _, entry := range entries {
			extension := strings.ToLower(filepath.Ext(entry.Name()))
			if !entry.IsDir() && entry.Name()[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		if len(files) == before {
			return nil, text.File{Name: path}.Errorf(0, "the folder holds no .yaml, .yml or .json file")
		}
	}
	return files, nil
}

func newProblem() (*model.Problem, *outline) {
	positions := newOutline()
	return &model.Problem{Source: positions}, positions
}

func merge(problem *model.Problem, positions *outline, file text.File) error {
	empty := true
	for document, err := range documents(file) {
		if err != nil {
			return err
		}
		if err := decodeDocument(file, document, positions, problem); err != nil {
			return err
		}
		empty = false
	}
	if empty {
		return file.Errorf(0, "the file is empty")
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
	var plan *model.Plan
	for document, err := range documents(file) {
		if err != nil {
			return nil, err
		}
		if plan != nil {
			return nil, file.Errorf(document.line(), "a plan is one document, but a second starts here")
		}
		positions := newOutline()
		plan = &model.Plan{Source: positions}
		if err := decodeDocument(file, document, positions, plan); err != nil {
			return nil, err
		}
	}
	switch {
	case plan == nil:
		return nil, file.Errorf(0, "the file is empty")
	case plan.Placement == nil && (plan.Status == "" || plan.Status.Usable() && len(plan.Rejected) == 0):
		return nil, file.Errorf(0, "the plan has no placement")
	}
	return plan, nil
}

func decodeDocument[T model.Problem | model.Plan](file text.File, document cursor, positions *outline, target *T) error {
	top := step{line: document.line()}
	top.mark = positions.addRoot(file.Name, top.line)
	d := decoder{cursor: document, file: file, path: []step{top}, outline: positions}
	err := d.object(reflect.ValueOf(target).Elem())
	if err == nil {
		return nil
	}
	// A newer format explains any other fault, and its version may come last.
	d = decoder{cursor: document.restart(), file: file, path: []step{top}}
	if newer := d.findNewerVersion(); newer != nil {
		return newer
	}
	return err
}

// findNewerVersion returns a fault if the document states a version that this
// release does not read. It passes over every other fault.
func (d *decoder) findNewerVersion() (newer error) {
	if d.shape() != mapShape {
		return nil
	}
	_ = d.members(func(key string, line int) error {
		if key != "version" {
			return d.skip()
		}
		d.push(key, -1, line)
		if version, err := parsed(d, "a whole number", parseWhole); err == nil {
			newer = d.checkVersion(version)
		}
		return io.EOF
	})
	return newer
}
