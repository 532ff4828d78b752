// Package agent builds the Java agent that places single subtasks from inside a
// JobManager, and writes the plan files that it follows. The agent's source is in
// the folder java: what all versions of Flink share, and an adapter for each.
package agent

import (
	"archive/zip"
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/berth-placement/berth/internal/format/text"
)

//go:embed java
var sources embed.FS

// projectVersion finds Flink's version, and its first two numbers, where Flink itself reads it.
var projectVersion = regexp.MustCompile(`(?m)^project\.version=((\d+\.\d+)[\w.+-]*)`)

// Build compiles the agent against the Flink in a lib folder, and writes its jar.
// It returns Flink's version, the only one under which that jar does anything.
func Build(ctx context.Context, library string, jar io.Writer) (version string, err error) {
	dist, err := DistJar(library)
	if err != nil {
		return "", err
	}
	version, adapter, err := adapterFor(dist)
	if err != nil {
		return "", err
	}
	work, err := os.MkdirTemp("", "berth-agent-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, sources); err != nil {
		return "", err
	}
	// Java 8 is the oldest on which a supported Flink runs.
	args := []string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "--release", "8", "-proc:none", "-Xlint:all,-options,-path", "-cp", dist, "-d", "classes"}
	for _, folder := range []string{"java/common", adapter} {
		if err := fs.WalkDir(sources, folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				args = append(args, filepath.FromSlash(path))
			}
			return err
		}); err != nil {
			return "", err
		}
	}
	javac := exec.CommandContext(ctx, "javac", args...)
	javac.Dir = work
	if output, err := javac.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot compile the agent for Flink %s, which takes the javac of Java 11 or later: %w\n%s", version, err, output)
	}
	return version, writeJar(jar, os.DirFS(filepath.Join(work, "classes")), version)
}

func writeJar(w io.Writer, classes fs.FS, version string) error {
	archive := zip.NewWriter(w)
	manifest, err := archive.Create("META-INF/MANIFEST.MF")
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(manifest, "Manifest-Version: 1.0\r\nPremain-Class: berth.agent.Agent\r\nSpecification-Version: %s\r\n\r\n", version); err != nil {
		return err
	}
	if err := archive.AddFS(classes); err != nil {
		return err
	}
	return archive.Close()
}

// DistJar returns the path of the flink-dist jar in a lib folder.
func DistJar(library string) (string, error) {
	if _, err := os.Stat(library); err != nil {
		return "", text.Unreadable(library, err)
	}
	jars, _ := fs.Glob(os.DirFS(library), "flink-dist*.jar") // the pattern is well formed
	if len(jars) != 1 {
		return "", text.File{Name: library}.Errorf(0, "it has %d jars named flink-dist*.jar, not 1; give the lib folder of the Flink that runs the JobManager", len(jars))
	}
	return filepath.Abs(filepath.Join(library, jars[0]))
}

// adapterFor returns the version of a flink-dist jar, and the folder of its adapter.
func adapterFor(dist string) (version, adapter string, err error) {
	archive, err := zip.OpenReader(dist)
	if err != nil {
		return "", "", text.Unreadable(dist, err)
	}
	defer archive.Close()
	properties, _ := fs.ReadFile(archive, ".flink-runtime.version.properties") // without it there is no match
	match := projectVersion.FindStringSubmatch(string(properties))
	if match == nil {
		return "", "", text.File{Name: dist}.Errorf(0, "the jar does not say which Flink it is")
	}
	adapter = "java/flink-" + match[2]
	if _, err := fs.Stat(sources, adapter); err != nil {
		return "", "", text.File{Name: dist}.Errorf(0, "this is Flink %s, and the agent knows 1.20 and 2.2; slot sharing groups need no agent", match[1])
	}
	return match[1], adapter, nil
}
