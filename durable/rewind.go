package durable

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// rewind moves back the repeats that a clock which was ahead has left waiting for
// a later instant than their next. A clock that steps back by less than
// [store.ClockSlack] moves none, so that no instant runs twice.
func (f *firer) rewind(ctx context.Context) (time.Duration, error) {
	kinds, read := f.handledKinds(), 0
	if len(kinds) == 0 {
		return forever, nil
	}
	for after := (store.RepeatCursor{}); ; {
		page, now, err := f.upcoming(ctx, kinds, after, batchSize)
		if err != nil {
			return 0, err
		}
		read += len(page)
		var firings []store.Firing
		for _, r := range page {
			spec, err := f.parse(r.Spec)
			if err == nil && r.Next.After(nextInstant(spec.schedule, now.Add(store.ClockSlack))) {
				firings = append(firings, store.Firing{Upcoming: r, MoveTo: nextInstant(spec.schedule, now)})
			}
		}
		verdicts, err := f.apply(ctx, firings)
		if err != nil {
			return 0, err
		}
		for i, firing := range firings {
			if verdicts[i] == store.Stored {
				f.repeatsChanged.send()
				f.logger.WarnContext(ctx, "durable: moved a repeat back, as the clock must have been ahead",
					"name", firing.Name, "from", firing.Next, "to", firing.MoveTo)
			}
		}
		if len(page) < batchSize {
			break
		}
		// Those that are due within the slack cannot be too far ahead.
		after = cursorAt(page[batchSize-1])
		if soon := now.Add(store.ClockSlack); after.Next.Before(soon) {
			after = store.RepeatCursor{Next: soon}
		}
	}
	// However many repeats and wake-ups there are, read a thousand a second at most.
	await(ctx, nil, max(time.Duration(read)*time.Millisecond, time.Second))
	return f.poll, nil
}
