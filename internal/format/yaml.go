package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/berth-placement/berth/internal/format/text"
)

const (
	// maxYAMLBytes is lower than text.MaxBytes because a YAML document is
	// parsed into a tree some 40 times its size.
	maxYAMLBytes = 128 << 20
	maxYAMLDepth = 64
	// maxAliased limits the values that aliases may add to a file.
	maxAliased = 5_000_000
)

// yamlCursor walks the parser's tree. The library's own decoder is not used:
// it takes quadratic time on a large map, and turns the label 1.10 into 1.1.
type yamlCursor struct {
	file       text.File
	root, node *yaml.Node
}

func yamlDocuments(file text.File) iter.Seq2[cursor, error] {
	if len(file.Data) > maxYAMLBytes {
		return failed(file.Errorf(0, "the file is larger than YAML's limit of %d MiB; use JSON", maxYAMLBytes>>20))
	}
	loader, err := yaml.NewLoader(bytes.NewReader(file.Data),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxYAMLDepth))))
	if err != nil {
		return failed(err)
	}
	return func(yield func(cursor, error) bool) {
		aliases := aliasCounter{file: file, sizes: map[*yaml.Node]int{}}
		for {
			var document yaml.Node
			if err := loader.Load(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, yamlFault(file, err))
				}
				return
			}
			for _, root := range document.Content {
				c := &yamlCursor{file: file, root: root, node: root}
				_, err := aliases.size(root)
				if c.shape() != blankShape && !yield(c, err) {
					return
				}
			}
		}
	}
}

func yamlFault(file text.File, err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return file.Errorf(0, "invalid YAML: %v", err)
	}
	line := min(fault.Mark.Line, file.LineAt(len(bytes.TrimRight(file.Data, " \t\r\n"))))
	cause := fault.Message
	if start := fault.ContextMark.Line; fault.ContextMsg != "" && start > 0 && start < line {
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
	rest, _, _ = bytes.Cut(rest, []byte("\n"))
	return file.Errorf(line, "invalid YAML: %s, near %q", cause, excerpt(rest, max(0, fault.Mark.Column-1)))
}

// aliasCounter measures what aliases would expand to, without expanding them.
type aliasCounter struct {
	file  text.File
	sizes map[*yaml.Node]int // of each anchored value that has ended
	added int
}

// size returns the number of values under node, with aliases expanded. A long
// scalar counts as several.
func (a *aliasCounter) size(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		size, ended := a.sizes[node.Alias]
		if !ended {
			return 0, a.file.Errorf(node.Line, "the alias *%s is inside its own anchor", node.Value)
		}
		if a.added += size; a.added > maxAliased {
			return 0, a.file.Errorf(node.Line, "YAML aliases expand to more than the limit of %d values", maxAliased)
		}
		return size, nil
	}
	total := 1 + len(node.Value)/64
	for _, child := range node.Content {
		size, err := a.size(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if node.Anchor != "" {
		a.sizes[node] = total
	}
	return total, nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (c *yamlCursor) restart() cursor { return &yamlCursor{file: c.file, root: c.root, node: c.root} }

func (c *yamlCursor) shape() shape {
	switch node := resolved(c.node); {
	case node.Kind == yaml.MappingNode:
		return mapShape
	case node.Kind == yaml.SequenceNode:
		return listShape
	case node.Tag != "!!null":
		return scalarShape
	case node.Value == "":
		return blankShape
	}
	return nullShape
}

func (c *yamlCursor) line() int { return c.node.Line }

func (c *yamlCursor) scalar() (string, error) { return resolved(c.node).Value, nil }

func (c *yamlCursor) skip() error { return nil }

func (c *yamlCursor) items(visit func() error) error {
	for _, c.node = range resolved(c.node).Content {
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

func (c *yamlCursor) members(visit func(key string, line int) error) error {
	return c.mergedMembers(resolved(c.node), nil, visit)
}

// mergedMembers visits a map's own members, then those that its "<<" keys
// bring. It leaves out the keys in taken, which have been given a value by a
// map that takes precedence, and adds its own.
func (c *yamlCursor) mergedMembers(node *yaml.Node, taken map[string]bool, visit func(key string, line int) error) error {
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolved(node.Content[i]), node.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return c.file.Errorf(key.Line, "a key must be a name, not a list or a map")
		case key.Tag == "!!merge" && resolved(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolved(value).Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case !taken[key.Value]:
			c.node = value
			if err := visit(key.Value, key.Line); err != nil {
				return err
			}
		}
	}
	if taken == nil {
		if len(merged) == 0 {
			return nil
		}
		taken = map[string]bool{}
	}
	for i := 0; i < len(node.Content); i += 2 {
		taken[resolved(node.Content[i]).Value] = true
	}
	for _, other := range merged {
		if resolved(other).Kind != yaml.MappingNode {
			return c.file.Errorf(other.Line, "<< merges only maps")
		}
		if err := c.mergedMembers(resolved(other), taken, visit); err != nil {
			return err
		}
	}
	return nil
}
