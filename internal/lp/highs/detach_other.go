//go:build !linux

package highs

import "os/exec"

// detach does nothing where a detached program could outlive berth.
func detach(*exec.Cmd) {}
