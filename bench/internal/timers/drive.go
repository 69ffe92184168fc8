package timers

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// A server is a population of timers, ready for one cell of a serve workload.
// The drive functions choose its timers, and time the steps.
type server struct {
	step   func([]Op)
	inTurn bool
	delays []time.Duration // to pick from; nil means [RequestTimeout]
}

// opsPerCall spreads the indirect call of a step over so many operations that
// it costs nothing. The buffer still fits the fastest cache.
const opsPerCall = 256

func newOps() []Op { return slices.Repeat([]Op{{Delay: RequestTimeout}}, opsPerCall) }

// loop returns a function that does n steps on timers in a range.
func (s server) loop(from, to int) func(n int) {
	buffer, next := newOps(), from
	pick, pickDelay := load.NewPicker(to-from), load.NewPicker(len(s.delays))
	pickDelay.Next() // or the two would pick alike, and a timer would always get the same delay
	return func(n int) {
		for ; n > 0; n -= opsPerCall {
			ops := buffer[:min(n, opsPerCall)]
			if s.inTurn {
				for i := range ops {
					ops[i].Timer = next
					next++
					if next == to {
						next = from
					}
				}
			} else {
				local := *pick // stays in registers
				for i := range ops {
					ops[i].Timer = from + local.Next()
				}
				*pick = local
			}
			if s.delays != nil {
				for i := range ops {
					ops[i].Delay = s.delays[pickDelay.Next()]
				}
			}
			s.step(ops)
		}
	}
}

func driveOneP(r *harness.Round, s server) { r.TimeLoop(r.Size, s.loop(0, r.Size)) }

// driveAcrossPs works in passes, with a goroutine for each P. In a pass each
// goroutine does one step on every timer of one part of the population, and for
// the next pass the parts move on by one goroutine. So no P does two steps in a
// row on one timer, unless the runtime moves a goroutine.
func driveAcrossPs(r *harness.Round, s server) {
	procs := min(runtime.GOMAXPROCS(0), r.Size)
	partSize := r.Size / procs
	orders := visitingOrders(partSize, s.inTurn)
	buffers := make([][]Op, procs)
	for p := range buffers {
		buffers[p] = newOps()
	}
	passesPerBatch := max(1, min(100, 100_000/r.Size))

	var finished atomic.Int64 // passes, summed over the goroutines
	work := func(p, firstPass int) {
		for pass := firstPass; pass < firstPass+passesPerBatch; pass++ {
			from := (p + pass) % procs * partSize
			for chunk := range slices.Chunk(orders[pass%len(orders)], opsPerCall) {
				ops := buffers[p][:len(chunk)]
				for i, offset := range chunk {
					ops[i].Timer = from + int(offset)
				}
				s.step(ops)
			}
			finished.Add(1)
			spinUntil(&finished, int64((pass+1)*procs))
		}
	}
	nextPass := 0
	r.TimeBatches(r.Size, func() int {
		for p := 1; p < procs; p++ {
			go work(p, nextPass)
		}
		work(0, nextPass)
		nextPass += passesPerBatch
		return passesPerBatch * procs * partSize
	})
}

// visitingOrders returns orders in which to visit n timers once each. If they
// are random there are several, so that timers are not stopped in the order in
// which they were started.
func visitingOrders(n int, inTurn bool) [][]int32 {
	ascending := make([]int32, n)
	for i := range ascending {
		ascending[i] = int32(i)
	}
	if inTurn {
		return [][]int32{ascending}
	}
	random := load.Seeded()
	orders := make([][]int32, max(3, 1<<16/n)|1)
	for k := range orders {
		order := slices.Clone(ascending)
		random.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
		orders[k] = order
	}
	return orders
}

// spinUntil waits for counter to reach n. It does not block, because a goroutine
// that is woken runs on its waker's P. It yields now and then, in case the one
// that it waits for has lost its P to the collector.
func spinUntil(counter *atomic.Int64, n int64) {
	for spins := 1; counter.Load() < n; spins++ {
		if spins%50_000 == 0 {
			runtime.Gosched()
		}
	}
}
