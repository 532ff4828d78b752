package service

import (
	"context"
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/berth-placement/berth/model"
)

var errStuck = errors.New("the worker did not stop when told to")

// process is the server's end of a worker. One goroutine at a time uses it.
type process struct {
	cmd      *exec.Cmd
	requests *gob.Encoder
	// messages is closed once the process has ended, and cmd.ProcessState is set.
	messages chan workerMessage
}

func startProcess(command []string) (*process, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	isolate(cmd)
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, requests: gob.NewEncoder(in), messages: make(chan workerMessage)}
	go func() {
		defer close(p.messages)
		for decoder := gob.NewDecoder(out); ; {
			var n workerMessage
			if decoder.Decode(&n) != nil {
				break
			}
			p.messages <- n
		}
		killGroup(p.cmd)
		_ = cmd.Wait() // ProcessState says the same
	}()
	return p, nil
}

// ended reports whether a process that has no request is gone.
func (p *process) ended() bool {
	select {
	case _, open := <-p.messages:
		return !open
	default:
		return false
	}
}

// kill ends the process and waits for that.
func (p *process) kill() {
	if p.ended() {
		return
	}
	killGroup(p.cmd)
	for open := true; open; {
		_, open = <-p.messages
	}
}

// ask has the worker carry out a request. When ctx ends, the worker has a grace period to give
// what it has. After an error, which is errStuck or an *exec.ExitError, it has ended.
func (p *process) ask(ctx context.Context, work *workRequest, grace time.Duration, progress func(model.Progress)) (*reply, error) {
	_ = p.requests.Encode(work) // fails only if the process has ended, which messages shows
	stop := ctx.Done()
	var overdue <-chan time.Time
	for {
		select {
		case n, open := <-p.messages:
			switch {
			case !open:
				return nil, &exec.ExitError{ProcessState: p.cmd.ProcessState}
			case n.Done:
				return &n.Reply, nil
			}
			progress(n.Progress)
		case <-stop:
			_ = p.requests.Encode(&workRequest{})
			stop, overdue = nil, time.After(grace)
		case <-overdue:
			p.kill()
			return nil, errStuck
		}
	}
}
