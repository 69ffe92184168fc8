package timers

import (
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/load"
)

func timeLibrary() Library {
	return Library{
		Name:      "time",
		AfterFunc: func(d time.Duration, f func()) { time.AfterFunc(d, f) },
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
		Stop:  func(i int) bool { return timers[i].Stop() },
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
type timerMap struct {
	mu     sync.Mutex
	timers map[int]*time.Timer
}

// add adds a key that is known to be new, which spares it a look-up.
func (m *timerMap) add(key int, d time.Duration) {
	m.mu.Lock()
	m.timers[key] = time.AfterFunc(d, func() { m.remove(key) })
	m.mu.Unlock()
}

func (m *timerMap) remove(key int) {
	m.mu.Lock()
	if t, ok := m.timers[key]; ok {
		t.Stop()
		delete(m.timers, key)
	}
	m.mu.Unlock()
}

func timeKeyed(n int) Keyed {
	m := &timerMap{timers: make(map[int]*time.Timer, n)}
	return Keyed{
		Set: m.add,
		Postpone: func(n int, pick *load.Picker) {
			for range n {
				m.mu.Lock()
				m.timers[pick.Next()].Reset(PostponeDelay)
				m.mu.Unlock()
			}
		},
		Churn: func(n int, pick *load.Picker, keys []int) {
			for range n {
				key := &keys[pick.Next()]
				m.remove(*key)
				*key += len(keys)
				m.add(*key, RequestTimeout)
			}
		},
	}
}
