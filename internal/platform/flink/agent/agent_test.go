package agent_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/internal/platform/flink/flinktest"
	"github.com/berth-placement/berth/internal/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func library(t *testing.T, version string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("starts JVMs")
	}
	library, err := flinktest.Library(version)
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	return library
}

func build(t *testing.T, library string) (path string) {
	t.Helper()
	var jar bytes.Buffer
	_, err := agent.Build(t.Context(), library, &jar)
	check(t, err)
	path = filepath.Join(t.TempDir(), "berth-agent.jar")
	check(t, os.WriteFile(path, jar.Bytes(), 0o600))
	return path
}

// The agent that runs the Java tests was built for another Flink, so it must say so and stand aside.
func TestJavaUnitsUnderAnAgentOfAnotherVersion(t *testing.T) {
	old, dir := library(t, "1.20"), t.TempDir()
	jar := build(t, library(t, "2.2"))
	names := []string{"plain-name_1", "../up", "insert-into_db.sink", "größe 😀", strings.Repeat("long", 100)}
	for _, name := range names {
		_, err := agent.NewPlan(name, []agent.Vertex{{Name: name, TaskManagers: []string{"x"}}}).Write(dir, name)
		check(t, err)
	}
	list := filepath.Join(dir, "names")
	check(t, os.WriteFile(list, []byte(strings.Join(names, "\n")), 0o600))
	classpath := strings.Join([]string{filepath.Join(old, "*"), jar, dir}, string(os.PathListSeparator))
	output, err := exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror",
		"-cp", classpath, "-d", dir, "testdata/berth/agent/LayoutTest.java").CombinedOutput()
	if err == nil {
		output, err = exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-javaagent:"+jar+"="+dir, "-cp", classpath, "berth.agent.LayoutTest", dir, list).CombinedOutput()
	}
	if err != nil || strings.Count(string(output), "berth:") != 1 || !strings.Contains(string(output), "built for Flink 2.2") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestBuildRefuses(t *testing.T) {
	withVersion := func(version string) string {
		var jar bytes.Buffer
		archive := zip.NewWriter(&jar)
		properties, err := archive.Create(".flink-runtime.version.properties")
		check(t, err)
		fmt.Fprintln(properties, "project.version="+version)
		check(t, archive.Close())
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "flink-dist-0.jar"), jar.Bytes(), 0o600))
		return dir
	}
	for library, cause := range map[string]string{
		t.TempDir():               "give the lib folder",
		withVersion("1.18.1"):     "this is Flink 1.18.1",
		withVersion("${version}"): "does not say which Flink",
	} {
		if _, err := agent.Build(t.Context(), library, io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}
