package agent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-placement/berth/internal/format"
)

// Plan is the file that the agent follows for one job.
type Plan struct {
	Version int `json:"version"`
	// ID is new for each file written. The agent moves a job at most once for each.
	ID  string `json:"id"`
	Job string `json:"job"`
	// Vertices of one name are in Flink's topological order.
	Vertices []Vertex `json:"vertices"`
}

// Vertex gives a TaskManager's id for each subtask, and so the parallelism.
type Vertex struct {
	Name         string   `json:"name"`
	TaskManagers []string `json:"taskmanagers"`
}

// NewPlan returns a plan with an id of its own.
func NewPlan(job string, vertices []Vertex) *Plan {
	const idLength = 8
	return &Plan{Version: 1, ID: rand.Text()[:idLength], Job: job, Vertices: vertices}
}

// Write puts the plan in a folder, atomically, and returns its path. key is the
// job's name, or the id of one among namesakes.
func (p *Plan) Write(folder, key string) (string, error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return "", err
	}
	path := filepath.Join(folder, FileName(key))
	return path, format.WriteFile(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(p)
	})
}

// FileName returns the name under which the agent looks for a job's plan: one that
// any file system and a Kubernetes ConfigMap take. PlanFile.java has the same rule.
func FileName(key string) string {
	const maxLength = 100
	safe := []byte(key[:min(len(key), maxLength)])
	for i, b := range safe {
		if b != '-' && (b < '0' || b > '9') && (b < 'a' || b > 'z') && (b < 'A' || b > 'Z') {
			safe[i] = '_'
		}
	}
	if string(safe) == key {
		return key + ".json"
	}
	return fmt.Sprintf("%s.%08x.json", safe, crc32.ChecksumIEEE([]byte(key)))
}

// StatusMetric is the job metric in which the agent says what it does.
const StatusMetric = "berthAgent"

// Status is the value of StatusMetric. It is empty if the JobManager has no agent.
type Status struct {
	// State is idle, waiting, checkpointing, restarting, placed or ignored.
	State  string
	PlanID string
	Reason string
}

// ParseStatus reads the value of StatusMetric.
func ParseStatus(metric string) (s Status) {
	s.State, metric, _ = strings.Cut(metric, " ")
	s.PlanID, s.Reason, _ = strings.Cut(metric, " ")
	return s
}

// Ignored reports whether the agent has left the job to Flink.
func (s Status) Ignored() bool { return s.State == "ignored" }

// Dropped reports whether the agent has given up a plan because the job failed on it.
func (s Status) Dropped() bool {
	return s.Ignored() && s.Reason == "the job failed soon after it was placed"
}
