package format

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/berth-placement/berth/model"
)

// outline is the source map of a problem or plan that was read: its model.Source. It holds
// a tree of marks, each the line of one value, for each document. A value on the same line as the one that
// encloses it needs no mark, so a file with one operator a line costs 12 bytes
// an operator.
type outline struct {
	marks []mark
	roots []root
	keys  []string // of the marks in maps, in order

	indexOnce sync.Once
	index     map[branch]int32 // to a position in marks
	keySteps  map[string]int32 // a negative number for each distinct key
}

// branch leads from a mark to one of its elements.
type branch struct {
	parent int32
	step   int32 // an index in the merged list, or negative in a map
}

type mark struct {
	branch
	line int32
}

type root struct {
	file string
	mark int32
}

func (o *outline) addRoot(file string, line int32) int32 {
	o.marks = append(o.marks, mark{branch{parent: -1}, line})
	o.roots = append(o.roots, root{file, int32(len(o.marks) - 1)})
	return int32(len(o.marks) - 1)
}

func (o *outline) add(parent int32, s *step) int32 {
	if s.index < 0 {
		o.keys = append(doubled(o.keys), s.key)
	}
	o.marks = append(doubled(o.marks), mark{branch{parent, s.index}, s.line})
	return int32(len(o.marks) - 1)
}

// doubled makes room in a full slice. append alone would copy a long one some five times over.
func doubled[T any](items []T) []T {
	if len(items) < cap(items) {
		return items
	}
	return slices.Grow(items, len(items))
}

func (o *outline) buildIndex() {
	o.index, o.keySteps = make(map[branch]int32, len(o.marks)), map[string]int32{}
	keys := o.keys
	for i, m := range o.marks {
		if m.step < 0 {
			m.step = o.keySteps[keys[0]]
			if m.step == 0 {
				m.step = int32(-1 - len(o.keySteps))
				o.keySteps[keys[0]] = m.step
			}
			keys = keys[1:]
		}
		o.index[m.branch] = int32(i)
	}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// Locate implements model.Source. The first call indexes the marks; later ones
// take time in proportion to the number of documents.
func (o *outline) Locate(pointer string) model.Position {
	o.indexOnce.Do(o.buildIndex)
	parts := strings.Split(pointer, "/")[1:]
	best, bestDepth := model.Position{}, -1
	for _, r := range o.roots {
		at, depth := r.mark, 0
		for ; depth < len(parts); depth++ {
			child, ok := o.child(at, pointerEscapes.Replace(parts[depth]))
			if !ok {
				break
			}
			at = child
		}
		if depth > bestDepth {
			best, bestDepth = model.Position{File: r.file, Line: int(o.marks[at].line)}, depth
		}
	}
	return best
}

func (o *outline) child(parent int32, part string) (int32, bool) {
	if code, ok := o.keySteps[part]; ok {
		if child, ok := o.index[branch{parent, code}]; ok {
			return child, true
		}
	}
	index, err := strconv.ParseUint(part, 10, 31)
	child, ok := o.index[branch{parent, int32(index)}]
	return child, ok && err == nil
}
