package workers

import (
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A list is a Source of functions. It lives in a bubble, where a callback takes just as long as
// it sleeps, but has the policy of real time.
type list struct {
	mu      sync.Mutex
	pool    Pool
	ready   []func()
	alarmed bool // what JoinsBy reports
	peak    int  // of workers
}

func newList() *list {
	l := new(list)
	l.pool.Init(&l.mu, l, clock.Fake, math.MaxInt)
	l.pool.policy = newPolicy(math.MaxInt, 2)
	return l
}

func (l *list) Ready() bool        { return len(l.ready) > 0 }
func (l *list) JoinsBy(int64) bool { return l.alarmed }

func (l *list) RunNext(now int64) bool {
	f := l.ready[0]
	l.ready, l.peak = l.ready[1:], max(l.peak, l.pool.policy.workers)
	l.pool.Release(now, l.Ready())
	f()
	l.pool.Resume()
	return l.Ready()
}

// ring makes the functions ready as an alarm does, and waits until no worker can go on.
func (l *list) ring(fs ...func()) {
	go func() {
		l.mu.Lock()
		l.ready = append(l.ready, fs...)
		l.pool.Join(clock.Fake.Now())
	}()
	synctest.Wait()
}

func nop() {}

// warm has the pool see that callbacks are brief.
func (l *list) warm() {
	for range 100 {
		l.ring(nop)
	}
	l.peak = 0
}

func TestABatchOfBriefCallbacksHasOneWorkerAndSetsNoWatchdogBesideAnAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		l.alarmed = true
		l.warm()
		l.ring(nop, nop, nop, nop, nop)
		if l.peak != 1 || l.Ready() || l.pool.watchdog != nil {
			t.Errorf("%d workers; left over: %t; watchdog: %t", l.peak, l.Ready(), l.pool.watchdog != nil)
		}
	})
}

func TestABlockedCallbackHoldsUpTheNextForAboutATickAndThenForNoTime(t *testing.T) {
	for _, alarmed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			l, release, ran := newList(), make(chan struct{}), 0
			defer close(release)
			l.alarmed = alarmed
			l.warm()
			block, count := func() { <-release }, func() { l.mu.Lock(); ran++; l.mu.Unlock() }
			l.ring(block, count)
			time.Sleep(time.Millisecond)
			if alarmed {
				l.ring()
			}
			synctest.Wait()
			if ran != 1 {
				t.Fatalf("with an alarm: %t; the next callback has not run after a millisecond", alarmed)
			}
			if l.ring(block, block, count); ran != 2 {
				t.Errorf("with an alarm: %t; no spare is started after a sign of blocking", alarmed)
			}
		})
	}
}

func TestWorkersThatKeepComingBackFromOneQueueDoNotMultiply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, turn := newList(), make(chan struct{}, 1)
		var done sync.WaitGroup
		fs := make([]func(), 10_000)
		for i := range fs {
			done.Add(1)
			fs[i] = func() {
				defer done.Done()
				turn <- struct{}{}
				time.Sleep(10 * time.Microsecond)
				<-turn
			}
		}
		l.ring(fs...)
		done.Wait()
		synctest.Wait()
		if l.peak > 64 {
			t.Errorf("%d workers at once", l.peak)
		}
	})
}
