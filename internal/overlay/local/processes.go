package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// Market is the processes of some Files. One goroutine may use it.
type Market struct {
	*Files
	// Program is berth, and BankFlags are added to the bank's command line.
	Program   string
	BankFlags []string
	// NATS, if set, lists existing servers that admit the parties. Otherwise the bank
	// embeds one, on a free port of loopback.
	NATS string
	// Log takes the bank's log, and the other parties' warnings.
	Log *os.File
	// Cores, if set, is the most that each process uses.
	Cores int

	url       string // of the embedded server
	processes map[party.ID]*process
	reports   chan *overlay.Report
	failures  chan error
	stopping  chan struct{}
}

type process struct {
	cmd *exec.Cmd
	// The process stops when its input closes, as that does however this one ends.
	input  io.Closer
	killed atomic.Bool
	ended  chan struct{}
}

// Start starts every party. Call Stop even if it fails.
func (m *Market) Start(ctx context.Context) error {
	m.processes, m.stopping = map[party.ID]*process{}, make(chan struct{})
	m.reports, m.failures = make(chan *overlay.Report, 1024), make(chan error, 1)
	if err := m.Launch(party.Bank); err != nil {
		return err
	}
	if m.NATS == "" {
		if err := m.await(ctx, func() bool {
			url, _ := os.ReadFile(filepath.Join(m.Bank(), overlay.URLFile)) // empty until the bank listens
			m.url = strings.TrimSpace(string(url))
			return m.url != ""
		}); err != nil {
			return err
		}
	}
	for _, id := range slices.Concat(m.Servers, m.Tenants) {
		if err := m.Launch(id); err != nil {
			return err
		}
	}
	return nil
}

// await polls until a condition holds, ctx ends, or a process ends by itself.
func (m *Market) await(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-m.failures:
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// planPatience is how long servers may take to write the plan of a solved period.
const planPatience = time.Minute

// awaitPlans waits until every server has written its first plan. The bank reports
// a period while the allocations are still on their way.
func (m *Market) awaitPlans(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, planPatience)
	defer cancel()
	for _, id := range m.Servers {
		if err := m.await(ctx, func() bool { _, err := os.Stat(m.Plan(id)); return err == nil }); err != nil {
			return fmt.Errorf("%s has not written its plan: %w", id, err)
		}
	}
	return nil
}

func (m *Market) arguments(id party.ID) []string {
	if id == party.Bank {
		where := "--nats=" + m.NATS
		if m.NATS == "" {
			where = "--listen=" + cmp.Or(strings.TrimPrefix(m.url, "nats://"), "127.0.0.1:0")
		}
		return append([]string{"bank", "--supervised", "--json", "--dir=" + m.Bank(), where}, m.BankFlags...)
	}
	flags := []string{"--supervised", "--log-level=warn", "--credentials=" + m.Credentials(id), "--nats=" + cmp.Or(m.NATS, m.url)}
	if id.Role() == party.Server {
		return append([]string{"server", m.File(id), "--output=" + m.Plan(id)}, flags...)
	}
	return append([]string{"agent", m.File(id)}, flags...)
}

// Launch starts a party that is not running.
func (m *Market) Launch(id party.ID) (err error) {
	p := &process{cmd: exec.Command(m.Program, m.arguments(id)...), ended: make(chan struct{})}
	p.cmd.Stderr = m.Log
	if m.Cores > 0 {
		p.cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", m.Cores))
	}
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	var stdout io.Reader
	if id == party.Bank {
		if stdout, err = p.cmd.StdoutPipe(); err != nil {
			return err
		}
	}
	if err := p.cmd.Start(); err != nil {
		return fmt.Errorf("cannot start %s: %w", id, err)
	}
	m.processes[id] = p
	go func() {
		defer close(p.ended)
		if stdout != nil {
			m.readReports(stdout)
		}
		err := p.cmd.Wait()
		if !p.killed.Load() {
			select {
			case m.failures <- fmt.Errorf("%s has ended: %w", id, cmp.Or(err, errors.New("it was stopped"))):
			default:
			}
		}
	}()
	return nil
}

func (m *Market) readReports(stdout io.Reader) {
	for decoder := json.NewDecoder(stdout); ; {
		report := &overlay.Report{}
		if decoder.Decode(report) != nil {
			return // the bank has ended
		}
		select {
		case m.reports <- report:
		case <-m.stopping:
		}
	}
}

// Kill ends a party as kill -9 does, and waits for that.
func (m *Market) Kill(id party.ID) {
	p := m.processes[id]
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it fails only if the process has ended
	<-p.ended
}

// Next returns the bank's next report, or an error once a process has ended by itself.
func (m *Market) Next(ctx context.Context) (*overlay.Report, error) {
	select {
	case report := <-m.reports:
		return report, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-m.failures:
		if len(m.reports) == 0 {
			return nil, err
		}
		return <-m.reports, nil
	}
}

// stopPatience is how long a process may take to stop before it is killed.
const stopPatience = 10 * time.Second

// Stop ends every process, and returns the CPU time of those last started.
func (m *Market) Stop() (cpu time.Duration) {
	close(m.stopping)
	impatience := time.AfterFunc(stopPatience, func() {
		for id := range m.processes {
			m.Kill(id)
		}
	})
	defer impatience.Stop()
	// The bank goes last, so that nobody warns of having lost it.
	for _, bank := range []bool{false, true} {
		var ending []*process
		for id, p := range m.processes {
			if (id == party.Bank) == bank {
				p.input.Close()
				ending = append(ending, p)
			}
		}
		for _, p := range ending {
			<-p.ended
		}
	}
	for _, p := range m.processes {
		cpu += p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	}
	return cpu
}
