package memory

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestExpectPutsOffOneCollection(t *testing.T) {
	t.Setenv("GOGC", "")
	expectOnce = sync.Once{}
	usual := gcPercent()
	Expect(16 * leastHeap)
	if got := gcPercent(); got != 1600 {
		t.Fatalf("the heap may grow by %d%%, want 1600%%", got)
	}
	awaitPercent(t, usual)
}

func TestExpectAllowsForWhatIsInUse(t *testing.T) {
	t.Setenv("GOGC", "")
	expectOnce = sync.Once{}
	usual, inUse := gcPercent(), make([]byte, 4*leastHeap)
	runtime.GC()
	Expect(4 * len(inUse))
	if got := gcPercent(); got > 400 {
		t.Errorf("the heap may grow by %d%%, want at most 400%%", got)
	}
	runtime.KeepAlive(inUse)
	awaitPercent(t, usual)
}

func awaitPercent(t *testing.T, usual uint64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); gcPercent() != usual; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("collections never went back to their usual pace")
		}
	}
}
