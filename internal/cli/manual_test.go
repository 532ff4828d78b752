package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/testenv"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// The commands of each page that needs no server run in turn, with only the examples at hand.
func TestTheManualsCommandsRun(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```")
	for _, name := range []string{"README.md", "docs/tutorial.md", "docs/throughput.md", "docs/commands.md", "docs/explain.md", "docs/report.md", "docs/networks.md"} {
		t.Run(name, func(t *testing.T) {
			dir, ran := t.TempDir(), 0
			if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(testenv.Root(t), "examples"))); err != nil {
				t.Fatal(err)
			}
			for _, block := range blocks.FindAllStringSubmatch(readPage(t, name), -1) {
				for line := range strings.Lines(block[1]) {
					if !strings.HasPrefix(line, "berth ") {
						continue
					}
					if strings.Contains(line, "| dot") {
						testenv.Program(t, "dot")
					}
					cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-o", "pipefail", "-c", line)
					cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
					if output, err := cmd.CombinedOutput(); err != nil {
						t.Fatalf("%s%v: %s", line, err, output)
					}
					ran++
				}
			}
			if ran == 0 {
				t.Error("found no command")
			}
		})
	}
}

func TestTheReadmeShowsItsExampleWhole(t *testing.T) {
	if !strings.Contains(readPage(t, "README.md"), "```yaml\n"+readPage(t, "examples/shop.yaml")+"```") {
		t.Error("the README's problem differs from examples/shop.yaml")
	}
}
