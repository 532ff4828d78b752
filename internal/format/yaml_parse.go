package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/berth-placement/berth/internal/format/text"
)

const (
	maxYAMLDepth = 64
	// leastRunBytes is the size of a run that is worth a goroutine.
	leastRunBytes = 256 << 10
	// maxRunsAtOnce bounds the trees in memory, however many cores there are.
	maxRunsAtOnce = 4
)

// yamlRun is some whole documents of a file. Documents share nothing, not even
// anchors, so that runs can be parsed side by side.
type yamlRun struct {
	data        []byte
	linesBefore int

	parsing sync.WaitGroup
	roots   []*yaml.Node
	err     error // what follows the roots
}

// yamlDocuments yields the tree of each document in turn, up to the first fault.
func yamlDocuments(file text.File) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		runs, started := cutRuns(file.Data), 0
		if len(runs) == 1 { // however long it is, one tree at a time is held
			if err := runs[0].parse(file, func(root *yaml.Node) bool { return yield(root, nil) }); err != nil {
				yield(nil, err)
			}
			return
		}
		defer func() {
			for _, run := range runs {
				run.parsing.Wait()
			}
		}()
		for i, run := range runs {
			for ; started < min(len(runs), i+min(runtime.GOMAXPROCS(0), maxRunsAtOnce)); started++ {
				next := runs[started]
				next.parsing.Go(func() { next.err = next.parse(file, next.keep) })
			}
			run.parsing.Wait()
			for _, root := range run.roots {
				if !yield(root, nil) {
					return
				}
			}
			if run.roots = nil; run.err != nil {
				yield(nil, run.err)
				return
			}
		}
	}
}

// cutRuns cuts a file before lines of "---", which YAML allows nowhere but at the start
// of a document (YAML 1.2.2, 9.1.2). It leaves whole a file that may have a directive,
// since that belongs to the document after it.
func cutRuns(data []byte) (runs []*yamlRun) {
	if bytes.HasPrefix(data, []byte("%")) || bytes.Contains(data, []byte("\n%")) {
		return []*yamlRun{{data: data}}
	}
	for lines := 0; len(data) > 0; {
		end := nextDocument(data, min(len(data), leastRunBytes))
		runs = append(runs, &yamlRun{data: data[:end], linesBefore: lines})
		lines, data = lines+bytes.Count(data[:end], []byte("\n")), data[end:]
	}
	return runs
}

// nextDocument returns the offset of the first line after from that starts with the
// word "---", or else len(data).
func nextDocument(data []byte, from int) int {
	const marker = "\n---"
	for {
		i := bytes.Index(data[from:], []byte(marker))
		if from += i + len(marker); i < 0 || from == len(data) {
			return len(data)
		}
		if bytes.ContainsAny(data[from:from+1], " \t\r\n") {
			return from - len("---")
		}
	}
}

func (r *yamlRun) keep(root *yaml.Node) bool {
	r.roots = append(r.roots, root)
	return true
}

// parse passes the tree of each document to take, until that returns false.
func (r *yamlRun) parse(file text.File, take func(root *yaml.Node) bool) error {
	loader, err := yaml.NewLoader(bytes.NewReader(r.data),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxYAMLDepth))))
	if err != nil {
		return err
	}
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.fault(file, err)
		}
		if r.linesBefore > 0 {
			r.renumber(&document)
		}
		for _, root := range document.Content {
			if !take(root) {
				return nil
			}
		}
	}
}

// renumber makes a tree's lines count from the start of the file.
func (r *yamlRun) renumber(node *yaml.Node) {
	node.Line += r.linesBefore
	for _, child := range node.Content {
		r.renumber(child)
	}
}

func (r *yamlRun) fault(file text.File, err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return file.Errorf(0, "invalid YAML: %v", err)
	}
	if fault.Mark.Line == 0 { // the library gives no line for a character that YAML forbids
		i := bytes.IndexFunc(file.Data, isForbidden)
		if i < 0 {
			return file.Errorf(0, "invalid YAML: %s", fault.Message)
		}
		return file.Errorf(file.LineAt(i), "invalid YAML: %s, near %q", fault.Message, excerpt(file.Data, i))
	}
	line := min(r.linesBefore+fault.Mark.Line, file.LineAt(len(bytes.TrimRight(file.Data, " \t\r\n"))))
	cause := fault.Message
	if start := r.linesBefore + fault.ContextMark.Line; fault.ContextMsg != "" && start > r.linesBefore && start < line {
		cause += fmt.Sprintf(" %s from line %d", fault.ContextMsg, start)
	}
	if i := bytes.Index(file.Data, []byte(":\u00a0")); i >= 0 && file.LineAt(i) <= line {
		return file.Errorf(file.LineAt(i), "invalid YAML: a no-break space follows a colon; use a plain space")
	}
	rest := file.Data
	for range line - 1 {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	if bytes.HasPrefix(bytes.TrimLeft(rest, " "), []byte("\t")) {
		return file.Errorf(line, "invalid YAML: the line is indented with a tab; use spaces")
	}
	if err := earlierSlip(file, line); err != nil {
		return err
	}
	rest, _, _ = bytes.Cut(rest, []byte("\n"))
	return file.Errorf(line, "invalid YAML: %s, near %q", cause, excerpt(rest, max(0, fault.Mark.Column-1)))
}

// isForbidden reports whether a character is outside YAML's set (YAML 1.2.2, 5.1).
func isForbidden(c rune) bool {
	return unicode.IsControl(c) && c != '\t' && c != '\n' && c != '\r' && c != '\u0085' || c == '\ufffe' || c == '\uffff'
}
