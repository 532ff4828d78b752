package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestASetRewritesOnlyItsSection(t *testing.T) {
	path := filepath.Join(t.TempDir(), "doc.md")
	if err := os.WriteFile(path, []byte("intro\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range [][2]string{{"gap", "old\n"}, {"gap-long", "other\n"}, {"gap", "new\n"}} {
		if err := rewriteSection(path, step[0], step[1]); err != nil {
			t.Fatal(err)
		}
	}
	want := "intro\n\n<!-- begin gap -->\nnew\n<!-- end gap -->\n\n<!-- begin gap-long -->\nother\n<!-- end gap-long -->\n"
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAmount(t *testing.T) {
	for x, want := range map[float64]string{0: "0", -0.2: "0", 999.6: "1,000", -1234567: "-1,234,567"} {
		if got := amount(x); got != want {
			t.Errorf("amount(%v) = %s, want %s", x, got, want)
		}
	}
}
