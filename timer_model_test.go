package tock_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
)

// A timerModel is some timers, and for each the time at which it must fire.
type timerModel struct {
	t      *testing.T
	wheel  *tock.Wheel
	timers []*tock.Timer

	mu             sync.Mutex
	due            map[*tock.Timer]time.Time // of those that are pending
	fired, stopped uint64
}

// callback returns a function that checks the firing of the timer that *p will point at.
func (m *timerModel) callback(p **tock.Timer) func() {
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if due, ok := m.due[*p]; !ok || !due.Equal(time.Now()) {
			m.t.Errorf("a timer fired at %v; pending %v, due at %v", time.Now(), ok, due)
		}
		delete(m.due, *p)
		m.fired++
	}
}

func (m *timerModel) stop(timer *tock.Timer) {
	_, pending := m.due[timer]
	equal(m.t, "Stop", timer.Stop(), pending)
	if pending {
		m.stopped++
	}
	delete(m.due, timer)
}

// step does one random thing to timer i.
func (m *timerModel) step(random *rand.Rand, i int, d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	timer := m.timers[i]
	_, pending := m.due[timer]
	switch op := random.IntN(10); {
	case timer == nil || op < 3:
		if timer != nil && op > 0 {
			m.stop(timer)
		}
		var fresh *tock.Timer
		fresh = m.wheel.AfterFunc(d, m.callback(&fresh))
		m.timers[i], m.due[fresh] = fresh, time.Now().Add(d)
	case op < 6:
		m.stop(timer)
	case op < 9 || pending:
		equal(m.t, "Reset", timer.Reset(d), pending)
		m.due[timer] = time.Now().Add(d)
	default:
		m.wheel.InitTimer(timer, m.callback(&timer))
	}
}

func (m *timerModel) checkStats() {
	m.mu.Lock()
	defer m.mu.Unlock()
	equal(m.t, "the rules", m.wheel.Verify(), nil)
	stats := m.wheel.Stats()
	equal(m.t, "pending", stats.Pending, len(m.due))
	equal(m.t, "fired", stats.Fired, m.fired)
	equal(m.t, "stopped", stats.Stopped, m.stopped)
}

// The pauses and delays lie on both sides of the time between two cleanups, so that calls
// meet timers that are filed, stopped, swept and fired.
func TestTimersMatchAModel(t *testing.T) {
	for seed, size := range []int{1, 5, 40, 300, 3000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				upTo := func(longest time.Duration) time.Duration {
					return time.Duration(math.Pow(float64(longest/time.Microsecond), random.Float64())) * time.Microsecond
				}
				m := &timerModel{t: t, wheel: tock.NewWheel(), timers: make([]*tock.Timer, size), due: map[*tock.Timer]time.Time{}}
				for range 300 {
					d, alike := upTo(time.Hour), random.IntN(2) == 0
					for range random.IntN(150) {
						if !alike {
							d = upTo(time.Hour)
						}
						m.step(random, random.IntN(size), d)
					}
					equal(t, "the rules", m.wheel.Verify(), nil)
					pass(upTo(2 * time.Second))
					if random.IntN(10) == 0 {
						m.checkStats()
					}
				}
				pass(time.Hour)
				m.checkStats()
				equal(t, "timers that never fired", len(m.due), 0)
			})
		})
	}
}
