package harness

import (
	"runtime"
	"runtime/debug"
	"time"
)

// Usage is what the process has used since it started.
type Usage struct {
	CPU time.Duration // user and system
}

// LiveMemory collects the garbage and returns the bytes of heap and of
// goroutine stacks that are still in use. It leaves the runtime no memory to
// release in the background.
func LiveMemory() int64 {
	runtime.GC() // only demotes what is in a sync.Pool
	debug.FreeOSMemory()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}
