package flink

import (
	_ "embed"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/template"
	"unicode/utf16"
)

//go:embed placement.java.tmpl
var javaSource string

var (
	javaTemplate = template.Must(template.New("").Funcs(template.FuncMap{"literal": javaLiteral}).Parse(javaSource))
	javaName     = regexp.MustCompile(`^([A-Za-z_]\w*\.)*[A-Za-z_]\w*$`)
)

// WriteJava writes a class that gives a job its groups. class may have a package.
func (j JobGroups) WriteJava(w io.Writer, class string) error {
	if !javaName.MatchString(class) {
		return inputf("%q cannot be the name of a Java class", class)
	}
	pkg, name, ok := cutLast(class, ".")
	if !ok {
		name = class
	}
	return javaTemplate.Execute(w, struct {
		JobGroups
		Package, Class string
	}{j, pkg, name})
}

// javaLiteral quotes text in ASCII. Java reads \uXXXX before it looks for the end
// of a string, so ASCII characters take octal escapes instead.
func javaLiteral(text string) string {
	var literal strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit > 0x7f:
			fmt.Fprintf(&literal, `\u%04x`, unit)
		case unit < ' ' || unit == 0x7f || unit == '"' || unit == '\\':
			fmt.Fprintf(&literal, `\%03o`, unit)
		default:
			literal.WriteByte(byte(unit))
		}
	}
	return `"` + literal.String() + `"`
}
