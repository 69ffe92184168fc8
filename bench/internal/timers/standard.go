package timers

import (
	"context"
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/load"
)

func timeLibrary() Library {
	return Library{
		Name:      "time",
		AfterFunc: func(d time.Duration, f func()) { time.AfterFunc(d, f) },
		Stoppable: func(d time.Duration, f func()) Stopper { return time.AfterFunc(d, f) },
		Sleep:     time.Sleep,
		Ways:      timeWays,
		Streams:   timeStreams,
		StartStop: timeStartStop,
		ChannelStartStop: func(n int) {
			for range n {
				time.NewTimer(StartStopDelay).Stop()
			}
		},
		GuardRequests: timeStartStop,
		Connections:   timeConnections,
		Read:          timeRead,
		Relay:         timeRelay,
		Population:    timePopulation,
		Keyed:         timeKeyed,
		Cache:         timeCache,
		Guard: func(request func() error) error {
			t := time.AfterFunc(RequestTimeout, load.Nop)
			defer t.Stop()
			return request()
		},
	}
}

func timeStartStop(n int) {
	for range n {
		time.AfterFunc(StartStopDelay, load.Nop).Stop()
	}
}

func timeRelay(in <-chan int, out chan<- int) {
	t := time.NewTimer(RequestTimeout)
	for {
		select {
		case v := <-in:
			out <- v
		case <-t.C:
		}
		t.Reset(RequestTimeout)
	}
}

func timePopulation(n int) Population {
	timers, stopped := make([]*time.Timer, n), make([]bool, n)
	return Population{
		Start: func(i int, d time.Duration) { timers[i] = time.AfterFunc(d, load.Nop) },
		Drop: func(i int) bool {
			t := timers[i]
			timers[i] = nil
			return t.Stop()
		},
		Replace: func(ops []Op) {
			for _, op := range ops {
				timers[op.Timer].Stop()
				timers[op.Timer] = time.AfterFunc(op.Delay, load.Nop)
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

// A timerMap is a map whose keys expire, as one writes it with package time.
type timerMap[V any] struct {
	mu      sync.Mutex
	entries map[int]timerEntry[V]
}

type timerEntry[V any] struct {
	value V
	timer *time.Timer
}

func newTimerMap[V any](n int) *timerMap[V] {
	return &timerMap[V]{entries: make(map[int]timerEntry[V], n)}
}

// add adds a key that is known to be new, which spares it a look-up.
func (m *timerMap[V]) add(key int, value V, d time.Duration) {
	m.mu.Lock()
	m.entries[key] = timerEntry[V]{value, time.AfterFunc(d, func() { m.remove(key) })}
	m.mu.Unlock()
}

func (m *timerMap[V]) remove(key int) {
	m.mu.Lock()
	if e, ok := m.entries[key]; ok {
		e.timer.Stop()
		delete(m.entries, key)
	}
	m.mu.Unlock()
}

func timeKeyed(n int) Keyed {
	m := newTimerMap[struct{}](n)
	return Keyed{
		Set: func(key int, d time.Duration) { m.add(key, struct{}{}, d) },
		Postpone: func(n int, pick *load.Picker) {
			for range n {
				m.mu.Lock()
				m.entries[pick.Next()].timer.Reset(PostponeDelay)
				m.mu.Unlock()
			}
		},
		Churn: func(n int, pick *load.Picker, keys []int) {
			for range n {
				key := &keys[pick.Next()]
				m.remove(*key)
				*key += len(keys)
				m.add(*key, struct{}{}, RequestTimeout)
			}
		},
	}
}

// timeCache holds its values by pointer, since a Go map never shrinks.
func timeCache() (set func(int, time.Duration), remove func(int)) {
	m := newTimerMap[*cacheValue](0)
	return func(key int, d time.Duration) { m.add(key, new(cacheValue), d) }, m.remove
}

func contextLibrary() Library {
	return Library{
		Name: "context",
		Guard: func(request func() error) error {
			_, cancel := context.WithTimeout(context.Background(), RequestTimeout)
			defer cancel()
			return request()
		},
	}
}

// mapLibrary is a Go map with no timers at all.
func mapLibrary() Library {
	return Library{
		Name: "map",
		StringKeys: func() func(string) {
			keys := map[string]struct{}{}
			return func(key string) { keys[key] = struct{}{} }
		},
	}
}
