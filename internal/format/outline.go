package format

import (
	"strconv"
	"strings"
	"sync"

	"github.com/berth-placement/berth/model"
)

// outline is the model.Source of a problem or plan that was read. It holds
// a tree of marks for each document. A value on the same line as the one that
// encloses it needs no mark, so a file with one operator a line costs 12 bytes
// an operator.
type outline struct {
	marks []mark
	roots []root
	keys  map[string]int32 // the step of each map key: a negative number

	indexOnce sync.Once
	index     map[branch]int32 // to a position in marks
}

// branch leads from a mark to one of its elements.
type branch struct {
	parent int32
	step   int32 // an index in the merged list, or a value of outline.keys
}

type mark struct {
	branch
	line int32
}

type root struct {
	file string
	mark int32
}

func newOutline() *outline { return &outline{keys: map[string]int32{}} }

func (o *outline) addRoot(file string, line int) int32 {
	o.marks = append(o.marks, mark{branch{parent: -1}, int32(line)})
	o.roots = append(o.roots, root{file, int32(len(o.marks) - 1)})
	return int32(len(o.marks) - 1)
}

func (o *outline) add(parent int32, s step) int32 {
	code := int32(s.index)
	if s.index < 0 {
		if code = o.keys[s.key]; code == 0 {
			code = int32(-1 - len(o.keys))
			o.keys[s.key] = code
		}
	}
	o.marks = append(o.marks, mark{branch{parent, code}, int32(s.line)})
	return int32(len(o.marks) - 1)
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// Locate implements model.Source. The first call indexes the marks; later ones
// take time in proportion to the number of documents.
func (o *outline) Locate(pointer string) model.Position {
	o.indexOnce.Do(func() {
		o.index = make(map[branch]int32, len(o.marks))
		for i, m := range o.marks {
			o.index[m.branch] = int32(i)
		}
	})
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
	if code, ok := o.keys[part]; ok {
		if child, ok := o.index[branch{parent, code}]; ok {
			return child, true
		}
	}
	index, err := strconv.ParseUint(part, 10, 31)
	child, ok := o.index[branch{parent, int32(index)}]
	return child, ok && err == nil
}
