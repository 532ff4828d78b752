// Package memory spares a program that builds large tables the cost of getting
// memory piece by piece. Without it, partitioning a graph at --effort 1 takes 18% to 31%
// longer, and 30% more CPU time.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// leastHeap is the size below which Go collects no garbage at its default percentage.
const leastHeap = 4 << 20

var expectOnce sync.Once

// Expect prepares the heap to grow by some bytes, most of which will stay in use. It
// puts off the next collection until then, and has that much of the heap backed by huge
// pages. Memory that is never touched costs nothing. Only a program may call it, not a
// library; it acts once, and not at all if GOGC is set.
func Expect(bytes int) {
	if bytes <= leastHeap || os.Getenv("GOGC") != "" {
		return
	}
	expectOnce.Do(func() {
		usual := debug.SetGCPercent(-1)
		// The advice outlasts the block, whose pages serve the allocations that follow.
		if AdviseHugePages(make([]byte, bytes)) {
			runtime.GC()
		}
		// The percentage is of what the last collection left.
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(100 * max(1, bytes/max(leastHeap, int(live[0].Value.Uint64()))))
		runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
	})
}
