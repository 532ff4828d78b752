package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

const (
	serviceProblems = 20
	// retryPause is shorter than Retry-After asks, to keep the queue full.
	retryPause = 100 * time.Millisecond
)

func runService(b *bench, s *section) error {
	s.textf("`berth serve` with no flags, and clients on the same cores that post %d problems in turn "+
		"(`berth generate edge --operators 50 --seed N`, as YAML) to `/v1/place` with no options. A client waits %v after a 429. "+
		"Each plan is evaluated again. Latency is that of the plans; memory is the most that the server and its workers held "+
		"resident together, sampled each second, in each half of the run.", serviceProblems, retryPause)
	server, err := b.startService()
	if err != nil {
		return err
	}
	defer server.stop()
	var rows [][]string
	for _, c := range []struct {
		clients int
		length  time.Duration
	}{{1, 6 * time.Second}, {64, time.Minute}} {
		if !b.wants(fmt.Sprint("clients-", c.clients)) {
			continue
		}
		t, err := server.load(b.ctx, c.clients, c.length)
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			strconv.Itoa(c.clients), c.length.String(), amount(float64(len(t.latencies))), amount(float64(t.refused)),
			milliseconds(t.quantile(0.5)), milliseconds(t.quantile(0.99)), mebibytes(t.memory[0]) + ", " + mebibytes(t.memory[1]),
		})
	}
	s.table("Clients | Length | Valid plans | 429 | Median | 99th percentile | Memory", rows)
	freed, err := server.hangUp(b.ctx)
	s.textf("A client that hangs up on a solve of a minute frees its worker in %s.", milliseconds(freed))
	return err
}

// service is a running berth serve, and the problems for it.
type service struct {
	cmd       *exec.Cmd
	url       string
	client    *http.Client
	bodies    [][]byte
	instances []*instance.Instance
}

func (b *bench) startService() (*service, error) {
	s := &service{client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	for seed := range serviceProblems {
		made, err := b.berth("generate", "edge", "--operators", "50", "--seed", strconv.Itoa(seed+1))
		if err != nil {
			return nil, err
		}
		problem, err := format.Parse("problem", made.stdout)
		if err != nil {
			return nil, err
		}
		in, err := instance.Compile(problem)
		if err != nil {
			return nil, err
		}
		s.bodies, s.instances = append(s.bodies, made.stdout), append(s.instances, in)
	}
	s.cmd = exec.Command(b.scratch("berth"), "serve", "--listen", "127.0.0.1:0")
	s.cmd.Env = append(os.Environ(), "BERTH_TOKEN=")
	messages, err := s.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(messages).ReadString('\n') // judged below
	var serving bool
	if s.url, serving = strings.CutPrefix(strings.TrimSpace(line), "berth: serving on "); !serving {
		s.stop()
		return nil, fmt.Errorf("berth serve said %q", line)
	}
	return s, nil
}

func (s *service) stop() {
	_ = s.cmd.Process.Signal(os.Interrupt) // it may have ended
	_ = s.cmd.Wait()
}

func (s *service) call(ctx context.Context, method, path string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// traffic is what clients saw.
type traffic struct {
	latencies []time.Duration
	refused   int
	memory    [2]int64 // bytes, in each half of the run
}

// quantile needs the latencies sorted.
func (t *traffic) quantile(q float64) time.Duration {
	return t.latencies[int(q*float64(len(t.latencies)))]
}

// load fails at any answer but a valid plan or a 429.
func (s *service) load(ctx context.Context, clients int, length time.Duration) (*traffic, error) {
	group, ctx := errgroup.WithContext(ctx)
	start, total, each := time.Now(), &traffic{}, make([]traffic, clients)
	for client := range clients {
		group.Go(func() (err error) {
			for turn := client; err == nil && time.Since(start) < length; turn++ {
				err = s.place(ctx, turn%serviceProblems, &each[client])
			}
			return err
		})
	}
	group.Go(func() error {
		for elapsed := time.Duration(0); elapsed < length && ctx.Err() == nil; elapsed = time.Since(start) {
			held, err := s.resident()
			if err != nil {
				return err
			}
			half := 2 * elapsed / length
			total.memory[half] = max(total.memory[half], held)
			time.Sleep(time.Second)
		}
		return nil
	})
	err := group.Wait()
	for _, t := range each {
		total.latencies, total.refused = append(total.latencies, t.latencies...), total.refused+t.refused
	}
	if slices.Sort(total.latencies); err == nil && len(total.latencies) == 0 {
		err = errors.New("no request got a plan")
	}
	return total, err
}

func (s *service) place(ctx context.Context, problem int, t *traffic) error {
	start := time.Now()
	status, answer, err := s.call(ctx, http.MethodPost, "/v1/place", s.bodies[problem])
	switch {
	case err != nil:
		return err
	case status == http.StatusTooManyRequests:
		t.refused++
		time.Sleep(retryPause)
		return nil
	}
	t.latencies = append(t.latencies, time.Since(start))
	var plan model.Plan
	if status == http.StatusOK && json.Unmarshal(answer, &plan) == nil && plan.Status.Usable() {
		in := s.instances[problem]
		if a, err := in.Assignment(&plan); err == nil {
			if e := in.Evaluate(a); e.Feasible() && e.Cost == plan.Cost {
				return nil
			}
		}
	}
	return fmt.Errorf("problem %d got no valid plan: %d %.300s", problem+1, status, answer)
}

// resident returns the bytes that the server and its workers hold.
func (s *service) resident() (total int64, err error) {
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=").Output()
	for line := range strings.Lines(string(table)) {
		var pid, parent, kibibytes int64
		if _, err := fmt.Sscan(line, &pid, &parent, &kibibytes); err != nil {
			return 0, err
		}
		if server := int64(s.cmd.Process.Pid); pid == server || parent == server {
			total += kibibytes << 10
		}
	}
	return total, err
}

// hangUp returns how long a worker stays busy after its client has gone.
func (s *service) hangUp(ctx context.Context) (time.Duration, error) {
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if _, _, err := s.call(brief, http.MethodPost, "/v1/place?solver=search&time=1m", s.bodies[0]); !errors.Is(err, context.DeadlineExceeded) {
		return 0, errors.Join(errors.New("the solve ended before its client hung up"), err)
	}
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		if _, metrics, err := s.call(ctx, http.MethodGet, "/metrics", nil); err != nil || bytes.Contains(metrics, []byte("berth_workers_busy 0")) {
			return time.Since(start), err
		}
	}
}
