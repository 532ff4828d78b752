//go:build !unix

package main

import (
	"os"
	"time"
)

// Only Unix reports these figures. Elsewhere they show as 0.

func peakBytes(*os.ProcessState) int64 { return 0 }
func cpuTime() time.Duration           { return 0 }
