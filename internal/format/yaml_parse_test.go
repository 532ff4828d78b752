package format

import (
	"strings"
	"testing"
)

// longDocument has two lines, and is a run of its own.
var longDocument = "nodes:\n- name: " + strings.Repeat("n", leastChunkBytes) + "\n"

func TestChunksAreCutOnlyBetweenDocuments(t *testing.T) {
	for between, want := range map[string]int{
		"---\n": 2, "---\r\n": 2, "--- # the second\n": 2, "---\t\n": 2, "...\n---\n": 2,
		"----\n": 1, "---a: b\n": 1, "  ---\n": 1, "...\n%YAML 1.1\n---\n": 1,
	} {
		if chunks := cutChunks([]byte(longDocument + between + "nodes: []\n---")); len(chunks) != want {
			t.Errorf("%q: %d chunks, want %d", between, len(chunks), want)
		} else if want > 1 && !strings.HasPrefix(string(chunks[1].data), "---") {
			t.Errorf("%q: the second run is %q", between, chunks[1].data)
		}
	}
}

func TestLaterDocumentsKeepTheirLines(t *testing.T) {
	for _, first := range []string{"nodes:\n- name: n\n", longDocument} {
		for rest, want := range map[string]string{
			"---\r\nnodes: []\r\nnodez: []\r\n":      `p.yaml:5: unknown field "nodez"`,
			"--- {nodez: []}\n":                      `p.yaml:3: unknown field "nodez"`,
			"...\n%YAML 1.1\n---\nnodez: []\n---\n[": `p.yaml:6: unknown field "nodez"`,
			"---\nnodes:\n- {name: a\x1bb}\n":        `p.yaml:5: invalid YAML: control characters are not allowed`,
		} {
			_, err := Parse("p.yaml", []byte(first+rest))
			wantFault(t, err, want)
		}
	}
}
