package durable

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/internal/cronspec"
	"github.com/tocklib/tock/internal/retry"
	"github.com/tocklib/tock/sched"
)

const (
	// catchUp is how far behind a repeat may fall and still get a job for each
	// instant. Beyond it, as after a suspension, it gets one make-up run.
	catchUp = time.Minute
	// maxInstants bounds the jobs of one repeat in one call to the store.
	maxInstants = 16
	// firstPage is how many repeats are read at first, since mostly few are due.
	firstPage = 16
	// maxSchedules bounds the cache of parsed specs.
	maxSchedules = 10_000
)

// A repeatScheduler is the state of a loop over repeats. Every worker that handles
// a repeat's kind tries to fire it, and the store lets one succeed.
type repeatScheduler struct {
	*worker
	schedules map[string]parsedSpec // by spec
	since     map[string]time.Time  // by kind: since when, by the store's clock, this worker has handled it
	broken    map[store.Upcoming]backoff
}

// A parsedSpec is what came of parsing the spec of a stored repeat.
type parsedSpec struct {
	schedule sched.Schedule
	warning  error // why the spec would be refused in a new repeat
}

// A backoff says when to try again a repeat whose spec this machine cannot read.
type backoff struct {
	failures int
	until    time.Time
}

func newRepeatScheduler(w *worker) *repeatScheduler {
	return &repeatScheduler{
		worker: w, schedules: make(map[string]parsedSpec),
		since: make(map[string]time.Time), broken: make(map[store.Upcoming]backoff),
	}
}

// parse parses the spec of a stored repeat. That fails if this machine lacks the
// spec's time zone, or a newer release wrote it.
func (s *repeatScheduler) parse(spec string) (parsedSpec, error) {
	if p, ok := s.schedules[spec]; ok {
		return p, nil
	}
	schedule, warning, err := cronspec.ParseStored(spec)
	if err != nil {
		return parsedSpec{}, err
	}
	if len(s.schedules) == maxSchedules {
		clear(s.schedules)
	}
	s.schedules[spec] = parsedSpec{schedule, warning}
	return s.schedules[spec], nil
}

// fire enqueues the jobs of the repeats that were due when it began.
func (s *repeatScheduler) fire(ctx context.Context) (time.Duration, error) {
	kinds := s.handledKinds()
	if len(kinds) == 0 {
		return forever, nil
	}
	// Forget the broken repeats that have since been mended or removed.
	maps.DeleteFunc(s.broken, func(_ store.Upcoming, b backoff) bool { return time.Since(b.until) > store.Horizon })
	var (
		began time.Time // by the store's clock
		after store.RepeatCursor
		pause = s.pollInterval()
	)
	for limit := firstPage; ; limit = min(8*limit, batchSize) {
		page, now, err := s.upcoming(ctx, kinds, after, limit)
		if err != nil {
			return 0, err
		}
		if began.IsZero() {
			began = now
			s.noteWatching(kinds, now)
		}
		due := page
		if i := slices.IndexFunc(page, func(r store.Upcoming) bool { return r.Next.After(began) }); i >= 0 {
			due, pause = page[:i], min(pause, page[i].Next.Sub(began))
		}
		var firings []store.Firing
		for _, r := range due {
			if firing, ok := s.plan(ctx, r, now); ok {
				firings = append(firings, firing)
			}
		}
		verdicts, err := s.apply(ctx, firings)
		if err != nil {
			return 0, err
		}
		for i, firing := range firings {
			switch {
			case verdicts[i] == store.Busy:
				pause = min(pause, s.storeNow().Sub(began)+busyPause)
			case firing.Problem == nil:
				pause = min(pause, firing.MoveTo.Sub(began))
			}
		}
		if len(due) < limit {
			return pause, nil
		}
		after = cursorAt(due[limit-1])
	}
}

func cursorAt(r store.Upcoming) store.RepeatCursor {
	return store.RepeatCursor{Next: r.Next, Name: r.Name}
}

func (s *repeatScheduler) noteWatching(kinds []string, now time.Time) {
	for _, kind := range kinds {
		if since, ok := s.since[kind]; !ok || since.After(now) {
			s.since[kind] = now
		}
	}
}

// plan returns what to do with a repeat that is due, if anything. One whose spec
// cannot be read is left due, for a worker that can.
func (s *repeatScheduler) plan(ctx context.Context, r store.Upcoming, now time.Time) (store.Firing, bool) {
	wait := s.broken[r]
	if time.Now().Before(wait.until) {
		return store.Firing{}, false
	}
	spec, err := s.parse(r.Spec)
	if err != nil {
		wait.failures++
		wait.until = time.Now().Add(retry.Backoff(wait.failures, time.Second, 10*time.Minute))
		s.broken[r] = wait
		s.logger.ErrorContext(ctx, "durable: cannot fire a repeat", "name", r.Name, "error", err, "failures", wait.failures)
		return store.Firing{Upcoming: r, MoveTo: r.Next, Problem: cut(err.Error(), store.BriefError)}, true
	}
	if spec.warning != nil {
		s.warnOfSpec(ctx, r.Name, spec.warning)
	}
	instants, next := s.dueInstants(spec.schedule, r, now)
	return store.Firing{Upcoming: r, Instants: instants, MoveTo: next}, true
}

// dueInstants returns the instants to enqueue, and the one after them. The job for the
// first also covers the instants from before this worker handled the kind.
func (s *repeatScheduler) dueInstants(schedule sched.Schedule, r store.Upcoming, now time.Time) (instants []time.Time, next time.Time) {
	calendar, first := s.storeConfig.Calendar, r.Next
	if r.ExpireAfter > 0 && now.Sub(first) >= r.ExpireAfter {
		// If all have expired, the first is enqueued all the same, and shows as canceled.
		if unexpired := calendar.Next(schedule, now.Add(-r.ExpireAfter)); !unexpired.After(now) {
			first = unexpired
		}
	}
	from := first
	switch watched := s.since[r.Kind]; {
	case now.Sub(r.Next) > catchUp:
		from = now
	case first.Before(watched):
		from = watched
	}
	instants, next = []time.Time{first}, calendar.Next(schedule, from)
	for !next.After(now) && len(instants) < maxInstants {
		instants, next = append(instants, next), calendar.Next(schedule, next)
	}
	return instants, next
}

func (s *repeatScheduler) upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) ([]store.Upcoming, time.Time, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	page, now, err := s.db.Upcoming(ctx, kinds, after, limit)
	if err == nil {
		s.sawClock(now)
	}
	return page, now, err
}

// apply stores firings, and wakes the kinds that they may have enqueued.
func (s *repeatScheduler) apply(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	if len(firings) == 0 {
		return nil, nil
	}
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	verdicts, err := s.db.Fire(ctx, firings)
	for _, firing := range firings {
		if len(firing.Instants) > 0 {
			s.listeners.Wake(firing.Kind)
		}
	}
	return verdicts, err
}
