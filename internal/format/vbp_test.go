package format

import (
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testkit"
)

func TestVBPCostsTheBinsUsed(t *testing.T) {
	// By volume two bins would do, but no two of the first kind fit together.
	in := must(instance.Compile(must(VBP(fileOf("2\r\n10 20\r\n3\r\n1 11 3\r\n9 9 0\r\n4 2 1\r\n")))))
	if _, bins := testkit.BruteForce(in); bins != 3 || in.Replicas() != 4 {
		t.Errorf("%d items need %v bins", in.Replicas(), bins)
	}
}

func TestVBPRefusesBrokenFiles(t *testing.T) {
	for data, want := range map[string]string{
		"":                     "f:1: the file ends before the number of dimensions",
		"65\n":                 "f:1: the number of dimensions must be a whole number from 1 to 64",
		"1\n10\n2\n5 1\n":      "announces 4 numbers, but the file ends after 2",
		"1\n10\n1\n-5 1\n":     "f:4: a size must not be negative",
		"1\n10\n1\n5 1.5\n":    "f:4: an item's count must be a whole number",
		"1\n10\n1\n5 0\n":      "nothing to pack",
		"1\n10\n1\n5 1\n5 1\n": `f:5: unexpected "5"`,
	} {
		_, err := VBP(fileOf(data))
		wantFault(t, err, want)
	}
}

func FuzzVBP(f *testing.F) {
	f.Add("2\n10 10\n2\n1 2 3\n4 5 1\n")
	f.Fuzz(func(t *testing.T, data string) {
		problem, err := VBP(fileOf(data))
		if err == nil {
			err = problem.Validate()
		}
		if err != nil {
			wantFault(t, err, "")
		}
	})
}
