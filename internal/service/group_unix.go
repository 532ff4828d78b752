//go:build unix

package service

import (
	"os/exec"
	"syscall"
)

// isolate gives a worker a process group, which a terminal's Ctrl-C does not reach.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killGroup(cmd *exec.Cmd) { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // it may have ended
