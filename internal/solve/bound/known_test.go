package bound

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestNeverAboveTheBestKnown(t *testing.T) {
	for _, set := range []struct {
		name string
		read func(text.File) (*model.Problem, error)
		// share is the least part of the best known cost that must be proved.
		share float64
	}{
		{"gap", func(f text.File) (*model.Problem, error) { return format.GAP(f, 0) }, 0.99},
		{"gqap", format.GQAP, 0},
		{"qaplib", format.QAPLIB, 0},
	} {
		folder := testenv.Data(t, set.name)
		table, err := os.ReadFile(filepath.Join(folder, "known.tsv"))
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
			var name, size string
			var best float64
			if _, err := fmt.Sscan(line, &name, &size, &best); err != nil {
				t.Fatal(err)
			}
			// Large dense problems take long to compile, and show nothing more.
			if n, err := strconv.Atoi(size); err == nil && n > 40 {
				continue
			}
			file, err := text.Open(nil, filepath.Join(folder, name))
			if err != nil {
				t.Fatal(err)
			}
			problem, err := set.read(file)
			if err != nil {
				t.Fatal(err)
			}
			in := testkit.Case{Problem: problem}.Instance(t)
			ctx, run := solve.Start(t.Context(), in, model.Options{Effort: 60})
			Prove(ctx, run, presolve(t, in))
			if run.Stop(); run.Bound() > best || run.Bound() < set.share*best {
				t.Errorf("%s: bound %v, best known %v", name, run.Bound(), best)
			}
		}
	}
}
