package format

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
)

// Files replaces each folder among paths with the files directly in it that are
// Listed, in order of name. It passes over the plans that berth has written there.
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
			if file := filepath.Join(path, entry.Name()); !entry.IsDir() && Listed(file) && !isPlanFile(file) {
				files = append(files, file)
			}
		}
		if len(files) == before {
			return nil, text.File{Name: path}.Errorf(0, "the folder holds no .yaml, .yml or .json file, other than plans")
		}
	}
	return files, nil
}

// Listed reports whether a file of this name counts as a part of its folder: it
// ends in .yaml, .yml or .json, and does not start with a dot.
func Listed(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return filepath.Base(path)[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
}

// planStart matches the first fields that WritePlan writes, in either syntax and with any
// comments that a person has added. No problem starts with them.
var planStart = regexp.MustCompile(`^(?:[-{,\s"']|#.*\n|(?:version|status|solver)["']?: *["']?[\w,-]+)*seconds["']?:`)

// isPlanFile reports whether a regular file starts as WritePlan's output does.
func isPlanFile(path string) bool {
	const startBytes = 1024
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, startBytes)) // reading it as a problem reports a fault
	start, _ := text.Decode(path, data)
	return planStart.Match(start.Data)
}
