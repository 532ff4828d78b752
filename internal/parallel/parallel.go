// Package parallel holds every fork and join: it shares work among goroutines and waits for them.
package parallel

import (
	"runtime"
	"sync"
)

// Spans cuts the indices from 0 up to n into a span for each core, of at least
// grain indices, calls do for all of them at once, and waits.
func Spans(n, grain int, do func(first, end int)) {
	spans := 1
	if n >= 2*grain {
		spans = min(n/grain, runtime.GOMAXPROCS(0))
	}
	var group sync.WaitGroup
	for i := 1; i < spans; i++ {
		group.Go(func() { do(n*i/spans, n*(i+1)/spans) })
	}
	do(0, n/spans)
	group.Wait()
}

// Both calls a and b, at once if they are worth a goroutine, and waits.
func Both(worthwhile bool, a, b func()) {
	var group sync.WaitGroup
	if worthwhile {
		group.Go(a)
	} else {
		a()
	}
	b()
	group.Wait()
}
