package format

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/berth-placement/berth/internal/format/text"
)

// maxRepairBytes bounds the text that the search for a repair parses in all: under a
// second's work, and some hundreds of trials for a file typed by hand.
const maxRepairBytes = 2 << 20

// A repair returns a line with one missing character put back, or the line as it is.
type repair struct {
	missing string
	apply   func(line string) string
}

var (
	comment    = regexp.MustCompile(`(^|\s)#.*|\r$`)
	bareKey    = regexp.MustCompile(`^( *(?:- +)?[\w./-]*\w)( [^:]*)?$`)
	undashed   = regexp.MustCompile(`^( *)([^ -])`)
	dashBlanks = regexp.MustCompile(`^( *)  ([^ -])`)
)

// repairs are in order of how few lines they suit.
var repairs = []repair{
	{"a closing brace or bracket", closeBrackets},
	{"a closing quote", closeQuotes},
	{"a colon", func(line string) string { return bareKey.ReplaceAllString(line, "$1:$2") }},
	{"a dash", func(line string) string { return dashBlanks.ReplaceAllString(line, "$1- $2") }},
	{"a dash", func(line string) string { return undashed.ReplaceAllString(line, "$1- $2") }},
}

// earlierSlip looks for the cause of a syntax error on a line before the one where the
// parser noticed it: the nearest line on which one more character makes the file valid
// YAML. This is single-token error repair (Burke and Fisher, 1987). It returns nil if there
// is no such line, or if the parser's own line will do.
func earlierSlip(file text.File, noticed int) error {
	trials := maxRepairBytes / max(1, len(file.Data))
	if trials == 0 {
		return nil
	}
	lines := strings.Split(string(file.Data), "\n")
	for _, r := range repairs {
		for i := min(noticed, len(lines)) - 1; i >= 0 && trials > 0; i-- {
			code := strings.TrimRight(comment.ReplaceAllString(lines[i], ""), " ")
			repaired := r.apply(code)
			if repaired == code {
				continue
			}
			trials--
			switch {
			case !isYAML(strings.Join(slices.Concat(lines[:i], []string{repaired}, lines[i+1:]), "\n")):
			case i+1 == noticed:
				return nil
			default:
				return file.Errorf(i+1, "invalid YAML: %s seems to be missing in %.60q", r.missing, strings.TrimSpace(code))
			}
		}
	}
	return nil
}

func closeBrackets(line string) string {
	var closers []byte
	for i := range len(line) {
		switch c := line[i]; {
		case c == '{':
			closers = append(closers, '}')
		case c == '[':
			closers = append(closers, ']')
		case c != '}' && c != ']' || len(closers) == 0:
		case c == closers[len(closers)-1]:
			closers = closers[:len(closers)-1]
		default:
			return line[:i] + string(closers[len(closers)-1:]) + line[i:]
		}
	}
	return line + string(closers[max(0, len(closers)-1):])
}

// closeQuotes ends an open quotation where its value would end.
func closeQuotes(line string) string {
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(line, quote)%2 == 1 {
			end := indexAnyFrom(line, strings.LastIndex(line, quote), ",]}")
			return line[:end] + quote + line[end:]
		}
	}
	return line
}

func indexAnyFrom(line string, start int, characters string) int {
	if i := strings.IndexAny(line[start:], characters); i >= 0 {
		return start + i
	}
	return len(line)
}

func isYAML(data string) bool {
	loader, err := yaml.NewLoader(strings.NewReader(data))
	for err == nil {
		err = loader.Load(new(yaml.Node))
	}
	return errors.Is(err, io.EOF)
}
