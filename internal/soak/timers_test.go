package soak

import (
	"context"
	"time"
	"unsafe"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/timers"
)

// verify checks the rules of a wheel on which no call is under way.
func verify(w *tock.Wheel) error { return (*timers.Wheel)(unsafe.Pointer(w)).Verify() }

func (r *round) verify(w *tock.Wheel) {
	if err := verify(w); err != nil {
		r.failf("%v", err)
	}
}

// onWheel plays f on the shared wheel, or on a new one that must end up empty.
func (r *round) onWheel(f func(*tock.Wheel)) {
	if r.oneIn(2) {
		f(r.wheel)
		return
	}
	w := tock.NewWheel(r.wheelOptions()...)
	f(w)
	r.settle()
	r.verify(w)
	if pending := w.Stats().Pending; pending != 0 {
		r.failf("%d pending on a wheel that owes nothing", pending)
	}
}

func playTimers(r *round) {
	r.onWheel(func(w *tock.Wheel) {
		r.churn(func(a *account, d time.Duration, f func()) handle {
			t := w.AfterFunc(d, f)
			return handle{a, t.Stop, t.Reset, true}
		})
	})
}

func playEmbeddedTimers(r *round) {
	r.onWheel(func(w *tock.Wheel) {
		r.churn(func(a *account, d time.Duration, f func()) handle {
			t := new(tock.Timer)
			if r.oneIn(5) { // an earlier use, on any wheel, that must leave no trace
				r.wheel.InitTimer(t, func() { r.failf("doubled: a replaced function ran") })
				t.Reset(far)
				t.Stop()
			}
			w.InitTimer(t, f)
			t.Reset(d)
			return handle{a, t.Stop, t.Reset, true}
		})
	})
}

// Long timers are reset both ways so often that most calls read no clock and take no lock.
func playLongTimers(r *round) {
	w, handles := tock.NewWheel(), make([]handle, r.spread(1, 5000))
	long := func() time.Duration { return time.Second + time.Duration(r.spread(1, 2e8)) }
	for i := range handles {
		a, d, t := r.open(), long(), new(tock.Timer)
		w.InitTimer(t, callback(a, r.mischief()))
		a.start(d, func() { t.Reset(d) })
		handles[i] = handle{a, t.Stop, t.Reset, true}
	}
	for range r.spread(1, 10) {
		for range 10_000 {
			handles[r.IntN(len(handles))].disturb(long())
		}
		r.verify(w)
		time.Sleep(r.delay())
	}
}

// Each Deadline is moved about while a reader waits, and must be exceeded at its last time.
func playDeadlines(r *round) {
	for range r.spread(1, 500) {
		a, d := r.open(), r.delay()
		deadline := new(tock.Deadline)
		deadline.Set(time.Now().Add(-d))
		deadline.Set(time.Now().Add(far))
		done := deadline.Done()
		go func() {
			<-done
			if deadline.Err() == nil {
				r.failf("a Deadline is done, but has no error")
			}
			a.record(now())
		}()
		for r.oneIn(2) {
			deadline.Set(time.Time{})
			deadline.Set(time.Now().Add(far + r.delay()))
		}
		a.start(d, func() { deadline.Set(time.Now().Add(d)) })
	}
	r.settle()
}

// A value counts as a run at the time that it carries, so one that is left over
// from before a Reset is early, and one from before a Stop is doubled.
func playChannelTimers(r *round) {
	r.onWheel(func(w *tock.Wheel) {
		all := make([]*tock.Timer, r.spread(1, 10_000))
		for i := range all {
			d := r.delay()
			r.open().start(d, func() { all[i] = w.NewTimer(d) })
			for r.oneIn(2) {
				j := r.IntN(i + 1)
				a, t := r.accounts[j], all[j]
				if r.oneIn(3) {
					receiveIfReady(a, t.C)
				}
				handle{a, t.Stop, t.Reset, true}.disturb(r.delay())
			}
		}
		for i, t := range all {
			a := r.accounts[i]
			if !a.close() {
				a.record((<-t.C).Sub(origin))
			}
			receiveIfReady(a, t.C)
		}
	})
}

func receiveIfReady(a *account, c <-chan time.Time) {
	select {
	case at := <-c:
		a.record(at.Sub(origin))
	default:
	}
}

func playTickers(r *round) {
	r.onWheel(func(w *tock.Wheel) {
		const ticks = 3
		tickers := make([]*tock.Ticker, r.spread(1, 50))
		period := func() time.Duration { return r.period() + 100*time.Microsecond }
		for i := range tickers {
			d := period()
			r.open().startRepeating(ticks, d, func() { tickers[i] = w.NewTicker(d) })
		}
		receive := func(a *account, t *tock.Ticker) {
			for range ticks {
				a.record((<-t.C).Sub(origin))
			}
		}
		for i, t := range tickers {
			receive(r.accounts[i], t)
			d := period()
			r.accounts[i].startRepeating(ticks, d, func() { t.Reset(d) })
		}
		for i, t := range tickers {
			receive(r.accounts[i], t)
			r.accounts[i].stop(func() bool { t.Stop(); return false })
		}
		for i, t := range tickers {
			receiveIfReady(r.accounts[i], t.C)
		}
	})
}

func playSleeps(r *round) {
	r.onWheel(func(w *tock.Wheel) {
		ctx, cancel := context.WithTimeout(context.Background(), r.delay())
		defer cancel()
		for range r.spread(1, 500) {
			a, d := r.open(), r.anyDelay()
			if d < far && r.oneIn(2) {
				a.start(d, func() { go func() { w.Sleep(d); a.record(now()) }() })
			} else {
				a.start(d, func() { go a.sleep(ctx, func() error { return w.SleepContext(ctx, d) }) })
			}
		}
		r.settle()
	})
}

// sleep counts f's return as a run, unless ctx cut it short.
func (a *account) sleep(ctx context.Context, f func() error) {
	switch err := f(); {
	case err == nil:
		a.record(now())
	case ctx.Err() != nil:
		a.drop()
	default:
		a.round.failf("a sleep failed with %v, though its context is live", err)
	}
}
