package harness

import (
	"runtime/metrics"
	"time"
)

// TimeLoop is [Round.TimeBatches] for a loop that does n operations.
func (r *Round) TimeLoop(pending int, loop func(n int)) {
	n := 1000
	for ; ; n *= 2 { // until a batch is long beside the work between batches
		start := time.Now()
		loop(n)
		if time.Since(start) > min(r.loopTime, 4*time.Millisecond) {
			break
		}
	}
	r.TimeBatches(pending, func() int {
		loop(n)
		return n
	})
}

// TimeBatches warms up, calls batch for the round's loop time, and reports as
// [Round.PerOp] does. Each call of batch returns how many operations it did.
//
// Some costs come only now and then, and more rarely the more items are
// pending: a sweep of stopped timers, or a collection. A loop that ended before
// them would look cheap. So it does at least half as many operations as there
// are items pending, and if it makes garbage it runs on to the end of a cycle.
func (r *Round) TimeBatches(pending int, batch func() (ops int)) {
	for ops := 0; ops <= pending/4; {
		ops += batch()
	}
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/allocs:bytes"}}
	read := func() (cycles, bytes uint64) {
		metrics.Read(samples)
		return samples[0].Value.Uint64(), samples[1].Value.Uint64()
	}
	read() // the first read allocates
	longest := r.loopTime + 2*time.Duration(pending)*time.Microsecond

	r.PerCountedOp(func() (ops int) {
		start := time.Now()
		lastCycle, bytesAtStart := read()
		for {
			ops += batch()
			cycle, bytes := read()
			paidForGarbage := cycle != lastCycle || bytes-bytesAtStart < 4*uint64(ops)
			elapsed := time.Since(start)
			if elapsed >= longest || elapsed >= r.loopTime && ops >= pending/2 && paidForGarbage {
				return ops
			}
			lastCycle = cycle
		}
	})
}
