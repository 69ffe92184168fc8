package fair

import (
	"context"

	"github.com/tocklib/tock/internal/cpuyield"
)

// Yield is a checkpoint. It lets waiting goroutines run, and if the task's turn
// is over, blocks until its next. Nearly every call just counts and returns, in a
// few nanoseconds, so call it freely: others wait for as long as the gap between
// two calls, and 10 to 50 µs is a good one.
//
// Yield returns ctx.Err(). Once ctx has ended it does not block, and the task
// should return.
func Yield(ctx context.Context) error {
	t, ok := ctx.(*task)
	if ok {
		ctx = t.Context
	} else if t = taskOf(ctx); t == nil {
		return ctx.Err()
	}
	if t.countdown.Add(-1) < 0 {
		t.checkpoint(ctx, cpuyield.Now())
	}
	return ctx.Err()
}
