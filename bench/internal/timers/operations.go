package timers

import (
	"runtime"
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// part returns the range of part p, when the range from 0 to n is cut into parts.
func part(n, p, parts int) (from, to int) {
	return int(int64(n) * int64(p) / int64(parts)), int(int64(n) * int64(p+1) / int64(parts))
}

// fill starts a timer for each delay. It does so from every P, as a server
// would; otherwise the timed loop might happen on a P that has none.
func fill(delays []time.Duration, start func(i int, d time.Duration)) {
	var wg sync.WaitGroup
	procs := runtime.GOMAXPROCS(0)
	for p := range procs {
		wg.Go(func() {
			from, to := part(len(delays), p, procs)
			for i := from; i < to; i++ {
				start(i, delays[i])
			}
		})
	}
	wg.Wait()
}

// startUnkept starts a timer and drops its handle.
func (l Library) startUnkept(_ int, d time.Duration) { l.AfterFunc(d, load.Nop) }

// timeBeside times loop beside as many pending timers as the round's size.
func timeBeside(r *harness.Round, l Library, loop func(n int)) error {
	fill(load.FarDelays(r.Size), l.startUnkept)
	r.TimeLoop(r.Size, loop)
	return nil
}

// relay passes one value for each P along a chain of goroutines. An operation
// is one hop, so it blocks in a select, is woken and resets its timer.
func relay(r *harness.Round, l Library) error {
	values := runtime.GOMAXPROCS(0)
	first := make(chan int, values)
	last := first
	for range r.Size {
		next := make(chan int)
		go l.Relay(last, next)
		last = next
	}
	r.TimeBatches(r.Size, func() int {
		for v := range values {
			first <- v
		}
		for range values {
			<-last
		}
		return values * r.Size
	})
	return nil
}

func keyedReset(r *harness.Round, l Library) error {
	keyed, pick := l.Keyed(r.Size), load.NewPicker(r.Size)
	fill(load.FarDelays(r.Size), keyed.Set)
	r.TimeLoop(r.Size, func(n int) { keyed.Postpone(n, pick) })
	return nil
}

func keyedChurn(r *harness.Round, l Library) error {
	keyed, pick := l.Keyed(r.Size), load.NewPicker(r.Size)
	keys := make([]int, r.Size)
	fill(make([]time.Duration, r.Size), func(i int, _ time.Duration) {
		keys[i] = i
		keyed.Set(i, RequestTimeout)
	})
	r.TimeLoop(r.Size, func(n int) { keyed.Churn(n, pick, keys) })
	return nil
}
