package timers

import (
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// tockLibrary repeats much of [timeLibrary], with one package for the other.
// Sharing the code, even through type parameters, would make the calls indirect.
func tockLibrary() Library {
	return Library{
		Name:      harness.Tock,
		AfterFunc: func(d time.Duration, f func()) { tock.AfterFunc(d, f) },
		Sleep:     tock.Sleep,
		Ways:      tockWays,
		Streams:   tockStreams,
		StartStop: func(n int) {
			for range n {
				tock.AfterFunc(StartStopDelay, load.Nop).Stop()
			}
		},
		ChannelStartStop: func(n int) {
			for range n {
				tock.NewTimer(StartStopDelay).Stop()
			}
		},
		GuardRequests: tockGuardRequests,
		Connections:   tockConnections,
		Read:          tockRead,
		Relay:         tockRelay,
		Population:    tockPopulation,
		Keyed:         tockKeyed,
	}
}

func tockRelay(in <-chan int, out chan<- int) {
	t := tock.NewTimer(RequestTimeout)
	for {
		select {
		case v := <-in:
			out <- v
		case <-t.C:
		}
		t.Reset(RequestTimeout)
	}
}

func tockPopulation(n int) Population {
	timers, stopped := make([]*tock.Timer, n), make([]bool, n)
	return Population{
		Start: func(i int, d time.Duration) { timers[i] = tock.AfterFunc(d, load.Nop) },
		Stop:  func(i int) bool { return timers[i].Stop() },
		Replace: func(ops []Op) {
			for _, op := range ops {
				timers[op.Timer].Stop()
				timers[op.Timer] = tock.AfterFunc(op.Delay, load.Nop)
			}
		},
		StopReset: func(ops []Op) {
			for _, op := range ops {
				t := timers[op.Timer]
				t.Stop()
				t.Reset(op.Delay)
			}
		},
		Toggle: func(ops []Op) {
			for _, op := range ops {
				if stopped[op.Timer] {
					timers[op.Timer].Reset(op.Delay)
				} else {
					timers[op.Timer].Stop()
				}
				stopped[op.Timer] = !stopped[op.Timer]
			}
		},
		Reset: func(ops []Op) {
			for _, op := range ops {
				timers[op.Timer].Reset(op.Delay)
			}
		},
	}
}

func tockKeyed(int) Keyed {
	timeouts := tock.NewTimeouts(func(int, struct{}) {})
	return Keyed{
		Set: func(key int, d time.Duration) { timeouts.Set(key, struct{}{}, d) },
		Postpone: func(n int, pick *load.Picker) {
			for range n {
				timeouts.Reset(pick.Next(), PostponeDelay)
			}
		},
		Churn: func(n int, pick *load.Picker, keys []int) {
			for range n {
				key := &keys[pick.Next()]
				timeouts.Delete(*key)
				*key += len(keys)
				timeouts.Set(*key, struct{}{}, RequestTimeout)
			}
		},
	}
}
