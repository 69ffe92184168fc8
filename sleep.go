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
func (w *Wheel) Sleep(d time.Duration) { w.wheel.Sleep(d, nil) }

// SleepContext is [SleepContext] on w.
func (w *Wheel) SleepContext(ctx context.Context, d time.Duration) error {
	if ctx == nil {
		panic("tock: nil context")
	}
	if ctx.Err() == nil && w.wheel.Sleep(d, ctx.Done()) {
		return nil
	}
	return ctx.Err()
}
