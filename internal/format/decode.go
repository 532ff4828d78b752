package format

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/model"
)

// decoder fills the model's structs from a cursor, strictly. Decoding several
// documents into one value merges them: lists grow.
//
// A library's Unmarshal keeps no lines for later errors, and with json/v2's, partitioning
// a graph at --effort 1 takes 18% to 27% longer.
type decoder struct {
	cursor
	file    text.File
	path    []step // from the document's root to the current value
	outline *outline
	slips   *slips
	names   names.Store
}

// step leads to an element of a map or a list.
type step struct {
	key   string
	index int32 // in the merged list; -1 in a map
	line  int32
	mark  int32 // in the outline; -1 while it has none
}

// newDecoder stands on the file's first document. The caller must stop it.
func newDecoder(file text.File, positions *outline, found *slips) *decoder {
	return &decoder{cursor: startCursor(file), file: file, outline: positions, slips: found}
}

// document decodes the next document into a problem or a plan.
func (d *decoder) document(target reflect.Value) error {
	d.path = append(d.path[:0], step{line: d.line, mark: d.outline.addRoot(d.file.Name, d.line)})
	err := readerOf(target.Type())(d, target)
	if err == nil {
		return nil
	}
	// A newer format explains any other fault, and its version may come last.
	if newer := d.findNewerVersion(); newer != nil {
		return newer
	}
	return err
}

// findNewerVersion returns a fault if the rest of the document states a version
// that this release does not read. It passes over every other fault.
func (d *decoder) findNewerVersion() error {
	for ; d.depth > 0 && d.shape != faultShape; d.next() {
		if d.depth == 1 && d.shape == keyShape && d.text == "version" {
			d.path = append(d.path[:1], step{key: "version", index: -1, line: d.line})
			d.next()
			if version, err := parsed(d, "a whole number", parseWhole); err == nil {
				return d.checkVersion(version)
			}
			break
		}
	}
	return nil
}

func (d *decoder) checkVersion(version int64) error {
	if version < 0 || version > model.Version {
		return d.errorf("this berth reads format version %d, not %d; a newer file needs a newer berth", model.Version, version)
	}
	return nil
}

// errorf reports a fault in the current value, under its nearest key.
func (d *decoder) errorf(format string, args ...any) error {
	cause := fmt.Sprintf(format, args...)
	for _, s := range slices.Backward(d.path[1:]) {
		if s.index < 0 {
			cause = fmt.Sprintf("%.60s: %s", s.key, cause)
			break
		}
	}
	return d.file.Errorf(int(d.path[len(d.path)-1].line), "%s", cause)
}

// mismatch reports that the current token is not what is wanted.
func (d *decoder) mismatch(wanted string) error {
	switch d.shape {
	case faultShape:
		return d.fault()
	case scalarShape:
		d.path[len(d.path)-1].line = d.line // the value may be on a line below its key
		return d.errorf("expected %s, found %.40q", wanted, d.text)
	case listShape, mapShape:
		d.path[len(d.path)-1].line = d.line
	}
	return d.errorf("expected %s, found %s", wanted, d.shape)
}

// push adds to the path the element that starts with the current token.
func (d *decoder) push(key string, index int) {
	depth := len(d.path)
	d.path = append(d.path, step{})
	s := &d.path[depth]
	s.key, s.index, s.line, s.mark = key, int32(index), d.line, -1
	// What documents merge always has a mark, which tells whose it is.
	if merged := depth <= 2 || depth == 3 && index >= 0; merged || s.line != d.path[depth-1].line {
		d.markStep(depth)
	}
}

func (d *decoder) pop() { d.path = d.path[:len(d.path)-1] }

func (d *decoder) markStep(depth int) int32 {
	if d.path[depth].mark < 0 {
		d.path[depth].mark = d.outline.add(d.markStep(depth-1), &d.path[depth])
	}
	return d.path[depth].mark
}

// name reads any scalar as text, so that true and 1 need no quotes.
func (d *decoder) name() (string, error) {
	if d.shape != scalarShape {
		return "", d.mismatch("text")
	}
	name := d.names.Keep(d.text)
	d.next()
	return name, nil
}

// parsed reads a scalar, whether quoted or not, with parse.
func parsed[T any](d *decoder, wanted string, parse func(string) (T, error)) (value T, err error) {
	if d.shape != scalarShape {
		return value, d.mismatch(wanted)
	}
	if value, err = parse(d.text); err != nil {
		return value, d.errorf("%v", err)
	}
	d.next()
	return value, nil
}

// parseWhole also accepts 2.0 and 1e3, which programs write for 2 and 1000.
func parseWhole(written string) (int64, error) {
	if number, err := strconv.ParseInt(written, 10, 64); err == nil {
		return number, nil
	}
	number, err := strconv.ParseFloat(written, 64)
	if err != nil || number != math.Trunc(number) {
		return 0, fmt.Errorf("%.40q is not a whole number", written)
	}
	if math.Abs(number) > 1<<53 {
		return 0, fmt.Errorf("%.40s is too large", written)
	}
	return int64(number), nil
}

func (d *decoder) quantity() (model.Quantity, error) {
	return d.amount("a number")
}

// amount reads a quantity in a map or a figure, where it may be that of a resource.
func (d *decoder) amount(wanted string) (model.Quantity, error) {
	written := d.text
	amount, err := parsed(d, wanted, model.ParseQuantity)
	if err != nil {
		return 0, err
	}
	return amount, d.checkSuffix(written, amount)
}

func (d *decoder) figure() (f model.Figure, err error) {
	if d.shape == mapShape {
		f.ByNode, err = mapOf(d, (*decoder).quantity)
	} else {
		f.Value, err = d.amount("a number, or a map from node to number")
	}
	return f, err
}

func (d *decoder) values() (model.Values, error) {
	if d.shape != listShape {
		name, err := d.name()
		return model.Values{name}, err
	}
	var values model.Values
	err := d.list(reflect.ValueOf(&values).Elem(), readName)
	return values, err
}

func mapOf[T any](d *decoder, element func(*decoder) (T, error)) (map[string]T, error) {
	if d.shape != mapShape {
		return nil, d.mismatch("a map")
	}
	result := make(map[string]T, d.size)
	for d.next(); d.shape == keyShape; d.pop() {
		key, before := d.names.Keep(d.text), len(result)
		d.push(key, -1)
		d.next()
		value, err := element(d)
		if err != nil {
			return nil, err
		}
		result[key] = value
		if len(result) == before {
			return nil, d.errorf("duplicate key")
		}
	}
	return result, d.leave()
}

// list appends to v. An empty list leaves v empty but not nil.
func (d *decoder) list(v reflect.Value, item reader) error {
	if d.shape != listShape {
		return d.mismatch("a list")
	}
	v.Grow(int(d.size))
	for d.next(); d.shape != endShape && d.shape != faultShape; d.pop() {
		index := v.Len()
		if index == v.Cap() {
			v.Grow(max(index, 1))
		}
		v.SetLen(index + 1)
		d.push("", index)
		if err := item(d, v.Index(index)); err != nil {
			return err
		}
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return d.leave()
}
