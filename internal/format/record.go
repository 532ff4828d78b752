package format

import (
	"reflect"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// record reads a struct.
type record struct {
	kind   string // as a message names it: "an operator"
	fields []field
	// check, if not nil, is called once the struct is read, with a bit for each field that was given.
	check func(d *decoder, v reflect.Value, given uint64) error
}

// field is a struct field as files name it.
type field struct {
	name string
	read reader
	// null means that a field is absent, and so does a heading with nothing under
	// it. A blank where a number or a name belongs is more likely a slip, and a
	// null that would count as 0 a failed measurement.
	mayBeNull, mayBeBlank bool
	reflect.StructField
}

func newRecord(t reflect.Type) *record {
	r := &record{kind: withArticle(t), fields: fieldsOf(t)}
	switch t {
	case reflect.TypeFor[model.Stream]():
		rates := r.bits("rate", "selectivity")
		r.check = func(d *decoder, _ reflect.Value, given uint64) error {
			if given&rates == rates {
				return d.errorf("a stream takes a rate or a selectivity, not both")
			}
			d.noteStream(given&rates != 0)
			return nil
		}
	case reflect.TypeFor[model.Query]():
		r.check = func(d *decoder, v reflect.Value, _ uint64) error {
			return d.checkRates(v.Addr().Interface().(*model.Query))
		}
	}
	return r
}

// bits returns the set of the named fields, with a bit for each by its index.
func (r *record) bits(names ...string) (set uint64) {
	for i, f := range r.fields {
		if slices.Contains(names, f.name) {
			set |= 1 << i
		}
	}
	return set
}

// fieldsOf lists a struct's fields by their json tags, in order.
func fieldsOf(t reflect.Type) (fields []field) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "" || name == "-" {
			continue
		}
		read := readerOf(f.Type)
		switch {
		case f.Type.Kind() != reflect.Int:
		case name == "parallelism" || name == "max_parallelism":
			read = checked(read, (*decoder).checkParallelism)
		case name == "version":
			read = checked(read, (*decoder).checkVersion)
		}
		fields = append(fields, field{name, read, !countsAsZero(name, f.Type), isHeading(f.Type), f})
	}
	return fields
}

// checked reads a whole number, and then checks it.
func checked(read reader, check func(*decoder, int64) error) reader {
	return func(d *decoder, v reflect.Value) error {
		if err := read(d, v); err != nil {
			return err
		}
		return check(d, v.Int())
	}
}

// checkParallelism cannot be left to Validate, for which 0 stands for absent.
func (d *decoder) checkParallelism(replicas int64) error {
	if replicas < 1 {
		return d.errorf("must be at least 1, not %d", replicas)
	}
	return nil
}

// countsAsZero reports whether a field is an amount that may be 0 when absent.
func countsAsZero(key string, t reflect.Type) bool {
	return t.Kind() == reflect.Float64 || t == reflect.TypeFor[model.Figure]() || key == "cost"
}

// isHeading reports whether an empty value of the type means the same as none.
// A list of names does not: no nodes is not every node.
func isHeading(t reflect.Type) bool {
	return t.Kind() == reflect.Map || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

func (r *record) read(d *decoder, v reflect.Value) error {
	if d.shape != mapShape {
		return d.mismatch("a map with the fields of " + r.kind)
	}
	var seen, given uint64 // no struct of the model has more than 64 fields
	for d.next(); d.shape == keyShape; {
		i := 0
		for i < len(r.fields) && r.fields[i].name != d.text {
			i++
		}
		if i == len(r.fields) {
			if err := r.unknownField(d); err != nil {
				return err
			}
			continue
		}
		f := &r.fields[i]
		d.push(f.name, -1)
		if seen&(1<<i) != 0 {
			return d.errorf("duplicate key")
		}
		seen |= 1 << i
		d.next()
		if d.shape == nullShape && f.mayBeNull || d.shape == blankShape && f.mayBeBlank {
			d.next()
		} else {
			given |= 1 << i
			if err := f.read(d, v.Field(f.Index[0])); err != nil {
				return err
			}
		}
		d.pop()
	}
	if err := d.leave(); err != nil || r.check == nil {
		return err
	}
	return r.check(d, v, given)
}

// unknownField refuses the current key, except the one by which a JSON file
// tells editors of its schema.
func (r *record) unknownField(d *decoder) error {
	if d.text == "$schema" && len(d.path) == 1 {
		d.next()
		return d.skip()
	}
	var names []string
	for _, f := range r.fields {
		names = append(names, f.name)
	}
	hint := suggest.Hint(d.text, slices.Values(names))
	if hint == "" {
		hint = "; its fields are " + strings.Join(names, ", ")
	}
	return d.file.Errorf(int(d.line), "unknown field %.60q in %s%s", d.text, r.kind, hint)
}

// withArticle names a type in a message: "an operator".
func withArticle(t reflect.Type) string {
	name := strings.ToLower(t.Name())
	if strings.IndexAny(name, "aeiou") == 0 {
		return "an " + name
	}
	return "a " + name
}
