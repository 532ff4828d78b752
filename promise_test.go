package berth_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/testenv/promise"
	"github.com/berth-placement/berth/model"
)

func TestGoNamesStay(t *testing.T) {
	var public []string
	for path := range strings.FieldsSeq(goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")) {
		if !strings.Contains(path, "/internal/") {
			public = append(public, path)
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(goList(t, "-export", "-f", "{{.Export}}", path)))
	})
	var lines []string
	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				lines = append(lines, declarations(pkg.Name()+"."+name, pkg.Scope().Lookup(name))...)
			}
		}
	}
	promise.Hold(t, "go.txt", lines)
}

func TestStoredFieldsStay(t *testing.T) {
	promise.Hold(t, "files.txt", slices.Concat(promise.JSON[model.Problem]("problem"), promise.JSON[model.Plan]("plan")))
}

// declarations gives a line to a name, and to each of its fields and methods. An
// interface is one line, since it cannot gain a method either.
func declarations(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		if name == "model.Version" { // it rises with the format
			return []string{name + " const " + spell(object.Type())}
		}
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val())}
	case *types.TypeName:
		if object.IsAlias() {
			return []string{name + " type"} // its fields are kept as those of a document
		}
		return members(name, object.Type())
	}
	return []string{name + " " + spell(object.Type())}
}

func members(name string, t types.Type) (lines []string) {
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+" "+spell(method.Type()))
		}
		return []string{name + " type interface{" + strings.Join(methods, "; ") + "}"}
	case *types.Struct:
		lines = append(lines, name+" type struct")
		for i := range underlying.NumFields() {
			field, kind := underlying.Field(i), " field "
			if key, _, _ := strings.Cut(reflect.StructTag(underlying.Tag(i)).Get("json"), ","); key != "" && key != "-" {
				kind += "json:" + key + " "
			}
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+kind+spell(field.Type()))
			}
		}
	default:
		lines = append(lines, name+" type "+spell(underlying))
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("%s.%s method %s", name, method.Obj().Name(), spell(method.Type())))
		}
	}
	return lines
}

// spell writes a type without the names of its parameters, which may change.
func spell(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for v := range tuple.Variables() {
				variables = append(variables, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(variables...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
