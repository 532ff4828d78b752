package highs

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal's Ctrl-C from the program, since an interrupt would
// look like a failure were it to die before the context ended. It still dies
// with berth.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
