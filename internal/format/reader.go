package format

import (
	"fmt"
	"reflect"
	"strconv"
	"sync"

	"github.com/berth-placement/berth/model"
)

// reader decodes the current value into v, which must be addressable. All that
// depends only on v's type is settled when the reader is made.
type reader func(d *decoder, v reflect.Value) error

var readers sync.Map // reflect.Type to reader

// readerOf returns the reader of a type, which must not contain itself.
func readerOf(t reflect.Type) reader {
	cached, ok := readers.Load(t)
	if !ok {
		cached, _ = readers.LoadOrStore(t, newReader(t))
	}
	return cached.(reader)
}

func newReader(t reflect.Type) reader {
	switch t {
	case reflect.TypeFor[model.Millis]():
		return scalarReader("a duration", model.ParseMillis, setFloat)
	case reflect.TypeFor[model.Figure]():
		return func(d *decoder, v reflect.Value) (err error) {
			*v.Addr().Interface().(*model.Figure), err = d.figure()
			return err
		}
	case reflect.TypeFor[model.Location]():
		return func(d *decoder, v reflect.Value) error {
			if d.shape == nullShape {
				return d.skip()
			}
			return readName(d, v)
		}
	case reflect.TypeFor[*model.Hop]():
		read := readerByKind(t)
		return func(d *decoder, v reflect.Value) error {
			if !v.IsNil() {
				return d.errorf("is already given in another file or document")
			}
			return read(d, v)
		}
	case reflect.TypeFor[map[string]model.Quantity]():
		return mapReader((*decoder).quantity)
	case reflect.TypeFor[map[string]model.Figure]():
		return mapReader((*decoder).figure)
	case reflect.TypeFor[map[string]model.Values]():
		return mapReader((*decoder).values)
	case reflect.TypeFor[map[string]string]():
		return mapReader((*decoder).name)
	}
	return readerByKind(t)
}

func readerByKind(t reflect.Type) reader {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return readName
	case t.Kind() == reflect.Pointer:
		read := readerOf(t.Elem())
		return func(d *decoder, v reflect.Value) error {
			if v.IsNil() {
				v.Set(reflect.New(t.Elem()))
			}
			return read(d, v.Elem())
		}
	case t.Kind() == reflect.Struct:
		return newRecord(t).read
	case t.Kind() == reflect.Slice:
		item := readerOf(t.Elem())
		return func(d *decoder, v reflect.Value) error { return d.list(v, item) }
	case t.Kind() == reflect.Map:
		return anyMapReader(t)
	case t.Kind() == reflect.Bool:
		return scalarReader("true or false", strconv.ParseBool, reflect.Value.SetBool)
	case zero.CanFloat():
		return scalarReader("a number", model.ParseQuantity, setFloat)
	case zero.CanInt():
		return scalarReader("a whole number", parseWhole, reflect.Value.SetInt)
	case zero.CanUint():
		return scalarReader("a whole number", func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) }, reflect.Value.SetUint)
	}
	return func(*decoder, reflect.Value) error { return fmt.Errorf("format: cannot decode a %s", t) }
}

func readName(d *decoder, v reflect.Value) error {
	name, err := d.name()
	v.SetString(name)
	return err
}

func setFloat[T ~float64](v reflect.Value, x T) { v.SetFloat(float64(x)) }

func scalarReader[T any](wanted string, parse func(string) (T, error), set func(reflect.Value, T)) reader {
	return func(d *decoder, v reflect.Value) error {
		value, err := parsed(d, wanted, parse)
		set(v, value)
		return err
	}
}

// mapReader reads one of the maps that a large file is made of.
func mapReader[T any](element func(*decoder) (T, error)) reader {
	return func(d *decoder, v reflect.Value) error {
		elements, err := mapOf(d, element)
		v.Set(reflect.ValueOf(elements))
		return err
	}
}

func anyMapReader(t reflect.Type) reader {
	read := readerOf(t.Elem())
	return func(d *decoder, v reflect.Value) error {
		elements, err := mapOf(d, func(d *decoder) (reflect.Value, error) {
			element := reflect.New(t.Elem()).Elem()
			return element, read(d, element)
		})
		v.Set(reflect.MakeMapWithSize(t, len(elements)))
		for key, element := range elements {
			v.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), element)
		}
		return err
	}
}
