//go:build unix

package fair

import (
	"context"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

// This pins what the package assumes of the runtime: that a P with nothing to run polls
// before anything else, and runs its timers on Gosched. A pause is due at every step, and
// the steps are all over long before the runtime would preempt. Noise can only make it
// preempt, which serves the event too.
func TestUnmanagedGoroutinesAreServed(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	var seen atomic.Bool
	go func() {
		for {
			if _, err := r.Read(make([]byte, 1)); err != nil {
				return
			}
			seen.Store(true)
		}
	}()

	s := New()
	due := func(ctx context.Context) context.Context {
		task := taskOf(ctx)
		task.countdown.Store(0)
		task.paused.store(task.paused.load() - ms)
		return ctx
	}
	for event, raise := range map[string]func(){
		"input": func() { _, _ = w.Write([]byte{0}) },
		"timer": func() { time.AfterFunc(0, func() { seen.Store(true) }) },
	} {
		// Earlier tests may have lost time, which takes up to 700 skipped pauses to make up.
		const events, steps = 9, 1000
		check := func(name string, step func()) {
			served := 0
			for range events {
				time.Sleep(ms) // so that a poll is due
				seen.Store(false)
				raise()
				for i := 0; i < steps && !seen.Load(); i++ {
					step()
				}
				if seen.Load() {
					served++
				}
			}
			// The runtime's monitor polls too, and may be held up with an event in hand.
			if served <= events/2 {
				t.Errorf("%s at %s: %d of %d events were served", event, name, served, events)
			}
		}
		check("Do", func() { _ = s.Do(t.Context(), func(context.Context) error { return nil }) })
		_ = s.Do(t.Context(), func(ctx context.Context) error {
			check("Yield", func() { _ = Yield(due(ctx)) })
			check("Wait", func() { _ = Wait(due(ctx), func() error { return nil }) })
			return nil
		})
	}
}
