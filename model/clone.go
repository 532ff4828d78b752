package model

import "reflect"

// Clone returns a deep copy of the problem, with the same Source.
func (p *Problem) Clone() *Problem {
	clone := *p
	unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

// unshare replaces every pointer, slice and map under an addressable value by a copy.
func unshare(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	case kind == reflect.Pointer && !v.IsNil():
		target := reflect.New(v.Type().Elem())
		target.Elem().Set(v.Elem())
		unshare(target.Elem())
		v.Set(target)
	case kind == reflect.Slice && !v.IsNil():
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			unshare(v.Index(i))
		}
	case kind == reflect.Map && !v.IsNil():
		entries := reflect.MakeMapWithSize(v.Type(), v.Len())
		value := reflect.New(v.Type().Elem()).Elem()
		for entry := v.MapRange(); entry.Next(); {
			value.SetIterValue(entry)
			unshare(value)
			entries.SetMapIndex(entry.Key(), value)
		}
		v.Set(entries)
	}
}
