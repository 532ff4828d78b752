package suggest

import (
	"slices"
	"testing"
)

func TestHint(t *testing.T) {
	known := slices.Values([]string{"memory", "gpu", "cpu"})
	for name, want := range map[string]string{
		"memroy":    `; did you mean "memory"?`,
		"GPU":       `; did you mean "gpu"?`,
		"tpu":       `; did you mean "cpu"?`,
		"bandwidth": "",
	} {
		if got := Hint(name, known); got != want {
			t.Errorf("Hint(%q) = %q, want %q", name, got, want)
		}
	}
}
