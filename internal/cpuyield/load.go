package cpuyield

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// sampleInterval is how stale the answer of Saturated may be.
const sampleInterval = time.Millisecond

var (
	sampled   atomic.Int64 // when saturated was last set
	saturated atomic.Bool

	samplesMu sync.Mutex
	samples   = [...]metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
	}
)

// Saturated reports whether every P was busy a moment ago. If one is idle it
// serves timers and the network, and a Pause would only wake its thread in vain.
func Saturated(now time.Duration) bool {
	if claim(&sampled, now, sampleInterval) {
		saturated.Store(Active() >= runtime.GOMAXPROCS(0))
	}
	return saturated.Load()
}

// Active estimates how many goroutines are running or ready to, the caller
// included.
func Active() int {
	samplesMu.Lock()
	defer samplesMu.Unlock()
	metrics.Read(samples[:])
	n := 0
	if poller.polling() {
		n++ // the runtime counts it as blocked, but what it waits for is ready
	}
	for _, s := range samples {
		if s.Value.Kind() == metrics.KindUint64 {
			n += int(s.Value.Uint64())
		}
	}
	return n
}

// Procs returns how many goroutines can compute, pausing as they should,
// without starving the network: GOMAXPROCS, or one fewer where Pause has no way
// to poll.
func Procs() int {
	n := runtime.GOMAXPROCS(0)
	if !poller.works() {
		n--
	}
	return max(n, 1)
}
