package overlay

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/telemetry"
	"github.com/berth-placement/berth/model"
)

// commandTimeout bounds one run of the host's command.
const commandTimeout = time.Minute

// host hands placements to the machine: as a file, and then by a command. A step
// that fails is tried again in the next period.
type host struct {
	path    string
	command []string
	log     *slog.Logger
	metrics *telemetry.Metrics

	written map[string]string // nil until the first
	// due holds the latest period for which the command has yet to start.
	due    chan int64
	failed atomic.Bool
}

func newHost(path string, command []string, env Environment, self party.ID) *host {
	return &host{path: path, command: command, log: env.Log.With("party", self), metrics: env.Metrics, due: make(chan int64, 1)}
}

// placementFile is a plan that holds only a placement.
type placementFile struct {
	Version   int               `json:"version"`
	Placement map[string]string `json:"placement"`
}

// apply does not wait for the command.
func (h *host) apply(period int64, placement map[string]string) {
	if retry := h.failed.Swap(false); h.path == "" || !retry && h.written != nil && maps.Equal(placement, h.written) {
		return
	}
	if err := format.WriteFile(h.path, func(w io.Writer) error {
		return format.Write(w, placementFile{model.Version, placement}, format.SyntaxOf(h.path))
	}); err != nil {
		h.fail(period, err)
		return
	}
	h.written = placement
	if len(h.command) > 0 {
		select {
		case <-h.due:
		default:
		}
		h.due <- period
	}
}

// runCommands runs the command, one at a time and with no shell, until ctx ends.
func (h *host) runCommands(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case period := <-h.due:
			h.runCommand(ctx, period)
		}
	}
}

func (h *host) runCommand(ctx context.Context, period int64) {
	limited, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(limited, h.command[0], h.command[1:]...)
	cmd.Env = append(os.Environ(), "BERTH_PLAN="+h.path, fmt.Sprintf("BERTH_PERIOD=%d", period))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil && ctx.Err() == nil {
		h.fail(period, fmt.Errorf("%s: %w", h.command[0], err))
	}
}

func (h *host) fail(period int64, err error) {
	h.log.Error("cannot hand over the plan", "period", period, "error", err)
	h.metrics.Faults.WithLabelValues("host").Inc()
	h.failed.Store(true)
}
