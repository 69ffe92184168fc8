package durable

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// rewind moves back the repeats that were last moved by a clock that was ahead, and so
// wait for a later instant than their next. A clock that steps back by less than
// [store.ClockSlack] moves none, so that no instant runs twice.
func (s *repeatScheduler) rewind(ctx context.Context) (time.Duration, error) {
	kinds := s.handledKinds()
	if len(kinds) == 0 {
		return forever, nil
	}
	repeats, now, err := s.movedInFuture(ctx, kinds)
	if err != nil {
		return 0, err
	}
	var firings []store.Firing
	for _, r := range repeats {
		if spec, err := s.parse(r.Spec); err == nil {
			firing := store.Firing{Upcoming: r, MoveTo: r.Next}
			if next := s.storeConfig.Calendar.Next(spec.schedule, now); next.Before(r.Next) {
				firing.MoveTo = next
			}
			firings = append(firings, firing)
		}
	}
	verdicts, err := s.apply(ctx, firings)
	if err != nil {
		return 0, err
	}
	for i, firing := range firings {
		if verdicts[i] == store.Stored && firing.MoveTo.Before(firing.Next) {
			s.repeatsChanged.send()
			s.logger.WarnContext(ctx, "durable: moved a repeat back, as the clock must have been ahead",
				"name", firing.Name, "from", firing.Next, "to", firing.MoveTo)
		}
	}
	s.rest(ctx, time.Second)
	if len(repeats) == batchSize {
		return 0, nil
	}
	return s.poll, nil
}

func (s *repeatScheduler) movedInFuture(ctx context.Context, kinds []string) ([]store.Upcoming, time.Time, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	return s.db.MovedInFuture(ctx, kinds, batchSize)
}
