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
	cmd    *exec.Cmd
	orders *gob.Encoder
	// notices is closed once the process has ended, and cmd.ProcessState is set.
	notices chan notice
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
	p := &process{cmd: cmd, orders: gob.NewEncoder(in), notices: make(chan notice)}
	go func() {
		defer close(p.notices)
		for decoder := gob.NewDecoder(out); ; {
			var n notice
			if decoder.Decode(&n) != nil {
				break
			}
			p.notices <- n
		}
		killGroup(p.cmd)
		_ = cmd.Wait() // ProcessState says the same
	}()
	return p, nil
}

// ended reports whether a process that has no order is gone.
func (p *process) ended() bool {
	select {
	case _, open := <-p.notices:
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
		_, open = <-p.notices
	}
}

// ask has the worker carry out an order. When ctx ends, the worker has patience to give
// what it has. After an error, which is errStuck or an *exec.ExitError, it has ended.
func (p *process) ask(ctx context.Context, o *order, patience time.Duration, progress func(model.Progress)) (*reply, error) {
	_ = p.orders.Encode(o) // fails only if the process has ended, which notices shows
	stop := ctx.Done()
	var overdue <-chan time.Time
	for {
		select {
		case n, open := <-p.notices:
			switch {
			case !open:
				return nil, &exec.ExitError{ProcessState: p.cmd.ProcessState}
			case n.Done:
				return &n.Reply, nil
			}
			progress(n.Progress)
		case <-stop:
			_ = p.orders.Encode(&order{})
			stop, overdue = nil, time.After(patience)
		case <-overdue:
			p.kill()
			return nil, errStuck
		}
	}
}
