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
	// leastChunkBytes is the size of a chunk that is worth a goroutine.
	leastChunkBytes = 256 << 10
	// maxChunksAtOnce bounds the trees in memory, however many cores there are.
	maxChunksAtOnce = 4
)

// yamlChunk is a part of a file that holds whole documents. Documents share nothing, not even
// anchors, so that chunks can be parsed side by side.
type yamlChunk struct {
	data        []byte
	linesBefore int

	parsing sync.WaitGroup
	roots   []*yaml.Node
	err     error // what follows the roots
}

// yamlDocuments yields the tree of each document in turn, up to the first fault.
func yamlDocuments(file text.File) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		chunks, started := cutChunks(file.Data), 0
		if len(chunks) == 1 { // however long it is, one tree at a time is held
			if err := chunks[0].parse(file, func(root *yaml.Node) bool { return yield(root, nil) }); err != nil {
				yield(nil, err)
			}
			return
		}
		defer func() {
			for _, chunk := range chunks {
				chunk.parsing.Wait()
			}
		}()
		for i, chunk := range chunks {
			for ; started < min(len(chunks), i+min(runtime.GOMAXPROCS(0), maxChunksAtOnce)); started++ {
				next := chunks[started]
				next.parsing.Go(func() { next.err = next.parse(file, next.keep) })
			}
			chunk.parsing.Wait()
			for _, root := range chunk.roots {
				if !yield(root, nil) {
					return
				}
			}
			chunk.roots = nil
			if chunk.err != nil {
				yield(nil, chunk.err)
				return
			}
		}
	}
}

// cutChunks cuts a file before lines of "---", which YAML allows nowhere but at the start
// of a document (YAML 1.2.2, 9.1.2). It leaves whole a file that may have a directive,
// since that belongs to the document after it.
func cutChunks(data []byte) (chunks []*yamlChunk) {
	if bytes.HasPrefix(data, []byte("%")) || bytes.Contains(data, []byte("\n%")) {
		return []*yamlChunk{{data: data}}
	}
	for lines := 0; len(data) > 0; {
		end := nextDocument(data, min(len(data), leastChunkBytes))
		chunks = append(chunks, &yamlChunk{data: data[:end], linesBefore: lines})
		lines, data = lines+bytes.Count(data[:end], []byte("\n")), data[end:]
	}
	return chunks
}

// nextDocument returns the offset of the first line after from that starts with the
// word "---", or else len(data).
func nextDocument(data []byte, from int) int {
	const marker = "\n---"
	for {
		i := bytes.Index(data[from:], []byte(marker))
		from += i + len(marker)
		if i < 0 || from == len(data) {
			return len(data)
		}
		if bytes.ContainsAny(data[from:from+1], " \t\r\n") {
			return from - len("---")
		}
	}
}

func (c *yamlChunk) keep(root *yaml.Node) bool {
	c.roots = append(c.roots, root)
	return true
}

// parse passes the tree of each document to take, until that returns false.
func (c *yamlChunk) parse(file text.File, take func(root *yaml.Node) bool) error {
	loader, err := yaml.NewLoader(bytes.NewReader(c.data),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxYAMLDepth))))
	if err != nil {
		return err
	}
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.fault(file, err)
		}
		if c.linesBefore > 0 {
			c.renumber(&document)
		}
		for _, root := range document.Content {
			if !take(root) {
				return nil
			}
		}
	}
}

// renumber makes a tree's lines count from the start of the file.
func (c *yamlChunk) renumber(node *yaml.Node) {
	node.Line += c.linesBefore
	for _, child := range node.Content {
		c.renumber(child)
	}
}

func (c *yamlChunk) fault(file text.File, err error) error {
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
	line := min(c.linesBefore+fault.Mark.Line, file.LineAt(len(bytes.TrimRight(file.Data, " \t\r\n"))))
	cause := fault.Message
	if start := c.linesBefore + fault.ContextMark.Line; fault.ContextMsg != "" && start > c.linesBefore && start < line {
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
