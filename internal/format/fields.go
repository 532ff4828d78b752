package format

import (
	"reflect"
	"strings"
	"sync"
)

// field is a struct field as files name it.
type field struct {
	reflect.StructField
	name string
}

// of returns the field of a struct, and makes any embedded struct that holds it.
func (f *field) of(v reflect.Value) reflect.Value {
	for _, i := range f.Index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

var fieldCache sync.Map // reflect.Type to []field

// fieldsOf lists a struct's fields by their json tags, in order. The fields of
// an embedded struct count as its own.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.IsExported() && name != "" && name != "-" {
			fields = append(fields, field{f, name})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
