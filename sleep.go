package tock

import (
	"context"
	"time"
)

// Sleep pauses the calling goroutine for at least d. It returns at once if d is
// not positive.
func Sleep(d time.Duration) { defaultWheel.Sleep(d) }

// SleepContext is [Sleep], but returns ctx.Err() as soon as ctx ends, or if it
// already has.
func SleepContext(ctx context.Context, d time.Duration) error {
	return defaultWheel.SleepContext(ctx, d)
}

// Sleep is [Sleep] on w.
func (w *Wheel) Sleep(d time.Duration) { w.sleep(d, nil) }

// SleepContext is [SleepContext] on w.
func (w *Wheel) SleepContext(ctx context.Context, d time.Duration) error {
	if ctx == nil {
		panic("tock: nil context")
	}
	if ctx.Err() == nil && w.sleep(d, ctx.Done()) {
		return nil
	}
	return ctx.Err()
}

// sleep reports whether d passed before done was closed.
func (w *Wheel) sleep(d time.Duration, done <-chan struct{}) bool {
	if d <= 0 {
		return true
	}
	var c <-chan time.Time
	if now, ok := w.now(); ok {
		t := w.startSleeper(now, d)
		defer w.sleepers.Put(t)
		defer t.Stop()
		c = t.C
	} else {
		c = time.After(d)
	}
	if done == nil {
		<-c
		return true
	}
	select {
	case <-c:
		return true
	case <-done:
		return false
	}
}

// startSleeper starts a channel timer, which an earlier sleep may have used.
func (w *Wheel) startSleeper(now int64, d time.Duration) *Timer {
	t, ok := w.sleepers.Get().(*Timer)
	if !ok {
		return w.NewTimer(d)
	}
	t.shard().reset(t, now, d)
	return t
}
