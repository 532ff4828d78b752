package format

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// decoder fills the model's structs from a cursor, strictly. Decoding several
// documents into one value merges them: lists grow.
type decoder struct {
	cursor
	file    text.File
	path    []step   // from the document's root to the current value
	outline *outline // nil if positions need not be kept
}

// step leads to an element of a map or a list.
type step struct {
	key   string
	index int // in the merged list; -1 in a map
	line  int
	mark  int32 // in the outline; -1 while it has none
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
	return d.file.Errorf(d.path[len(d.path)-1].line, "%s", cause)
}

// push makes an element the current value.
func (d *decoder) push(key string, index, line int) {
	d.path = append(d.path, step{key, index, line, -1})
	depth := len(d.path) - 1
	// What documents merge always has a mark, which tells whose it is.
	merged := depth <= 2 || depth == 3 && index >= 0
	if d.outline != nil && (merged || line != d.path[depth-1].line) {
		d.markStep(depth)
	}
}

func (d *decoder) pop() { d.path = d.path[:len(d.path)-1] }

func (d *decoder) markStep(depth int) int32 {
	if d.path[depth].mark < 0 {
		d.path[depth].mark = d.outline.add(d.markStep(depth-1), d.path[depth])
	}
	return d.path[depth].mark
}

// expect checks the current value's shape; what describes the value wanted.
func (d *decoder) expect(want shape, what string) error {
	got := d.shape()
	if got == want {
		return nil
	}
	if got == scalarShape {
		found, err := d.scalar()
		if err != nil {
			return err
		}
		return d.errorf("expected %s, found %.40q", what, found)
	}
	return d.errorf("expected %s, found %s", what, got)
}

// value decodes the current value into v, which must be addressable.
func (d *decoder) value(v reflect.Value) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *model.Quantity:
		*target, err = d.quantity()
	case *model.Millis:
		*target, err = parsed(d, "a duration", model.ParseMillis)
	case *model.Figure:
		*target, err = d.figure()
	case *model.Values:
		if d.shape() == listShape {
			return d.list(v)
		}
		*target = model.Values{""}
		(*target)[0], err = d.name()
	case *model.Location:
		if d.shape() == nullShape {
			return d.skip()
		}
		return d.byKind(v)
	case **model.Hop:
		if *target != nil {
			return d.errorf("is already given in another file or document")
		}
		return d.byKind(v)
	// The maps that a large file is made of avoid reflection.
	case *map[string]model.Quantity:
		*target, err = mapOf(d, d.quantity)
	case *map[string]model.Figure:
		*target, err = mapOf(d, d.figure)
	case *map[string]string:
		*target, err = mapOf(d, d.name)
	default:
		return d.byKind(v)
	}
	return err
}

func (d *decoder) byKind(v reflect.Value) error {
	switch {
	case v.Kind() == reflect.String:
		name, err := d.name()
		v.SetString(name)
		return err
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return d.value(v.Elem())
	case v.Kind() == reflect.Struct:
		return d.object(v)
	case v.Kind() == reflect.Slice:
		return d.list(v)
	case v.Kind() == reflect.Map:
		return d.anyMap(v)
	case v.Kind() == reflect.Bool:
		truth, err := parsed(d, "true or false", strconv.ParseBool)
		v.SetBool(truth)
		return err
	case v.CanFloat():
		number, err := d.quantity()
		v.SetFloat(float64(number))
		return err
	case v.CanInt():
		number, err := parsed(d, "a whole number", parseWhole)
		v.SetInt(number)
		return err
	case v.CanUint():
		number, err := parsed(d, "a whole number", func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) })
		v.SetUint(number)
		return err
	}
	return fmt.Errorf("format: cannot decode a %s", v.Type())
}

// parsed reads a scalar, whether quoted or not, with parse.
func parsed[T any](d *decoder, what string, parse func(string) (T, error)) (value T, err error) {
	if err := d.expect(scalarShape, what); err != nil {
		return value, err
	}
	written, err := d.scalar()
	if err != nil {
		return value, err
	}
	if value, err = parse(written); err != nil {
		return value, d.errorf("%v", err)
	}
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

// name reads any scalar as text, so that true and 1 need no quotes.
func (d *decoder) name() (string, error) {
	if err := d.expect(scalarShape, "text"); err != nil {
		return "", err
	}
	return d.scalar()
}

func (d *decoder) quantity() (model.Quantity, error) {
	return parsed(d, "a number", model.ParseQuantity)
}

func (d *decoder) figure() (f model.Figure, err error) {
	if d.shape() == mapShape {
		f.ByNode, err = mapOf(d, d.quantity)
	} else {
		f.Value, err = parsed(d, "a number, or a map from node to number", model.ParseQuantity)
	}
	return f, err
}

func mapOf[T any](d *decoder, element func() (T, error)) (map[string]T, error) {
	if err := d.expect(mapShape, "a map"); err != nil {
		return nil, err
	}
	result := map[string]T{}
	return result, d.members(func(key string, line int) error {
		d.push(key, -1, line)
		defer d.pop()
		value, err := element()
		before := len(result)
		if result[key] = value; err == nil && len(result) == before {
			return d.errorf("duplicate key")
		}
		return err
	})
}

func (d *decoder) anyMap(v reflect.Value) error {
	elements, err := mapOf(d, func() (reflect.Value, error) {
		element := reflect.New(v.Type().Elem()).Elem()
		return element, d.value(element)
	})
	v.Set(reflect.MakeMapWithSize(v.Type(), len(elements)))
	for key, element := range elements {
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), element)
	}
	return err
}

// list appends to v. An empty list leaves v empty but not nil.
func (d *decoder) list(v reflect.Value) error {
	if err := d.expect(listShape, "a list"); err != nil {
		return err
	}
	err := d.items(func() error {
		index := v.Len()
		d.push("", index, d.line())
		defer d.pop()
		v.Grow(1)
		v.SetLen(index + 1)
		return d.value(v.Index(index))
	})
	if v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return err
}

func (d *decoder) object(v reflect.Value) error {
	if d.shape() != mapShape {
		return d.expect(mapShape, "a map with the fields of "+withArticle(v.Type()))
	}
	fields := fieldsOf(v.Type())
	var seen uint64 // no struct of the model has more than 64 fields
	return d.members(func(key string, line int) error {
		i := 0
		for i < len(fields) && fields[i].name != key {
			i++
		}
		if i == len(fields) {
			if key == "$schema" && len(d.path) == 1 {
				return d.skip() // how a JSON file tells editors of its schema
			}
			return d.unknownField(v.Type(), key, line)
		}
		d.push(key, -1, line)
		defer d.pop()
		if seen&(1<<i) != 0 {
			return d.errorf("duplicate key")
		}
		seen |= 1 << i
		return d.field(key, fields[i].of(v))
	})
}

// field decodes one field of a struct. null means that it is absent, and so
// does a heading with nothing under it. A blank where a number or a name belongs
// is more likely a slip, and a null that would count as 0 a failed measurement.
func (d *decoder) field(key string, v reflect.Value) error {
	if s := d.shape(); s == nullShape && !countsAsZero(key, v) || s == blankShape && isHeading(v.Type()) {
		return d.skip()
	}
	if err := d.value(v); err != nil {
		return err
	}
	switch {
	case key == "parallelism" && v.Int() < 1: // in Go, 0 stands for absent
		return d.errorf("must be at least 1, not %d", v.Int())
	case key == "version" && len(d.path) == 2:
		return d.checkVersion(v.Int())
	}
	return nil
}

// countsAsZero reports whether a field is an amount that may be 0 when absent.
func countsAsZero(key string, v reflect.Value) bool {
	return v.CanFloat() || v.Type() == reflect.TypeFor[model.Figure]() || key == "cost"
}

// isHeading reports whether an empty value of the type means the same as none.
// A list of names does not: no nodes is not every node.
func isHeading(t reflect.Type) bool {
	return t.Kind() == reflect.Map || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

func (d *decoder) checkVersion(version int64) error {
	if version < 0 || version > model.Version {
		return d.errorf("this berth reads format version %d, not %d; a newer file needs a newer berth", model.Version, version)
	}
	return nil
}

func (d *decoder) unknownField(t reflect.Type, key string, line int) error {
	var names []string
	for _, f := range fieldsOf(t) {
		names = append(names, f.name)
	}
	hint := suggest.Hint(key, slices.Values(names))
	if hint == "" {
		hint = "; its fields are " + strings.Join(names, ", ")
	}
	return d.file.Errorf(line, "unknown field %.60q in %s%s", key, withArticle(t), hint)
}

// withArticle names a type in a message: "an operator".
func withArticle(t reflect.Type) string {
	name := strings.ToLower(t.Name())
	if strings.IndexAny(name, "aeiou") == 0 {
		return "an " + name
	}
	return "a " + name
}
