package format

import (
	"go.yaml.in/yaml/v4"

	"github.com/berth-placement/berth/internal/format/text"
)

const (
	// maxYAMLBytes is lower than text.MaxBytes because a YAML document is
	// parsed into a tree some 40 times its size.
	maxYAMLBytes = 128 << 20
	// maxAliased limits the values that aliases may add to a file.
	maxAliased = 5_000_000
)

// scanYAML walks the parser's tree of each document. The library's own decoder is
// not used: it takes quadratic time on a large map, and turns the label 1.10 into 1.1.
func scanYAML(file text.File, out *feed) error {
	if len(file.Data) > maxYAMLBytes {
		return file.Errorf(0, "the file is larger than YAML's limit of %d MiB; use JSON", maxYAMLBytes>>20)
	}
	aliases, walker := aliasCounter{file: file, sizes: map[*yaml.Node]int{}}, yamlWalker{file, out}
	for root, err := range yamlDocuments(file) {
		if err == nil {
			_, err = aliases.size(root)
		}
		if err == nil && shapeOf(root) != blankShape {
			err = walker.value(root)
		}
		if err != nil || out.stopped.Load() {
			return err
		}
	}
	return nil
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
		a.added += size
		if a.added > maxAliased {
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

func shapeOf(node *yaml.Node) shape {
	switch node := resolved(node); {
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

// yamlWalker turns a tree into tokens, with its aliases and merges expanded.
type yamlWalker struct {
	file text.File
	out  *feed
}

func (w yamlWalker) value(node *yaml.Node) error {
	shape, line, target := shapeOf(node), int32(node.Line), resolved(node)
	switch shape {
	case mapShape:
		w.out.open(shape, line)
		if err := w.members(target, nil); err != nil {
			return err
		}
		w.out.close()
	case listShape:
		w.out.open(shape, line)
		for _, item := range target.Content {
			if err := w.value(item); err != nil {
				return err
			}
		}
		w.out.close()
	default:
		w.out.add(shape, target.Value, line)
	}
	return nil
}

// members sends a map's own members, then those that its "<<" keys
// bring. It leaves out the keys in taken, which have been given a value by a
// map that takes precedence, and adds its own.
func (w yamlWalker) members(node *yaml.Node, taken map[string]bool) error {
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolved(node.Content[i]), node.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return w.file.Errorf(key.Line, "a key must be a name, not a list or a map")
		case key.Tag == "!!merge" && resolved(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolved(value).Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case !taken[key.Value]:
			w.out.add(scalarShape, key.Value, int32(key.Line))
			if err := w.value(value); err != nil {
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
			return w.file.Errorf(other.Line, "<< merges only maps")
		}
		if err := w.members(resolved(other), taken); err != nil {
			return err
		}
	}
	return nil
}
