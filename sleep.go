package tock

import (
	"context"
	"time"
)

// Sleep pauses the calling goroutine for at least d. It returns at once if d is
// not positive.
func Sleep(d time.Duration) { time.Sleep(defaultWheel.wheel.BeforeSleep(d)) }

// SleepContext is [Sleep], but returns ctx.Err() as soon as ctx ends, or if it
// already has.
func SleepContext(ctx context.Context, d time.Duration) error {
	return defaultWheel.SleepContext(ctx, d)
}

// Sleep is [Sleep] on w.
func (w *Wheel) Sleep(d time.Duration) { time.Sleep(w.wheel.BeforeSleep(d)) }

// SleepContext is [SleepContext] on w.
func (w *Wheel) SleepContext(ctx context.Context, d time.Duration) error {
	if ctx == nil {
		panic("tock: nil context")
	}
	if ctx.Err() == nil && w.wheel.SleepUnless(ctx.Done(), d) {
		return nil
	}
	return ctx.Err()
}
