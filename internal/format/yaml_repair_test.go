package format

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-placement/berth/model"
)

func TestAMissingCharacterIsReportedOnItsOwnLine(t *testing.T) {
	const valid = `nodes:
  - {name: a, capacity: {cpu: 8}} # it's the large one
  - {name: "b", site: far}
  - name: "c"
    site: 'near'
    capacity:
      cpu: 4
      memory: 1Gi
queries:
  - name: q
    operators:
      - {name: x, nodes: [a, b]}
      - {name: y}
    rules:
      - {apart: [x, y]}
      - {spread: [x]}
  - name: r
    operators: [{name: x}]
`
	for _, ending := range []string{"\n", "\r\n"} {
		data := strings.ReplaceAll(valid, "\n", ending)
		for _, at := range regexp.MustCompile(`[}\]:]|- |(?:\w)(["'])\W`).FindAllStringSubmatchIndex(data, -1) {
			first, end := max(at[0], at[2]), at[1]
			if at[2] >= 0 {
				end = at[3]
			}
			for _, blank := range []string{"", strings.Repeat(" ", end-first)} {
				_, err := Parse("p.yaml", []byte(data[:first]+blank+data[end:]))
				fault, ok := errors.AsType[*model.InputError](err)
				if want := 1 + strings.Count(data[:first], "\n"); !ok || fault.Position.Line != want {
					t.Errorf("without %q on line %d: %v", data[first:end], want, err)
				}
			}
		}
	}
}
