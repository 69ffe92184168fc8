package durable

import (
	"context"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable/internal/store"
)

// Stats is a snapshot of a queue. All but Store is about this [Queue] alone,
// since it was made.
type Stats struct {
	Store StoreStats

	Running int // handlers that have not returned

	// Each run is counted once, when the store has answered for its result.
	Done     uint64 // succeeded
	Failed   uint64 // failed, whether or not the job is to be retried
	Canceled uint64 // put back unfinished, as at shutdown
	Refused  uint64 // lost its lease, so its result did not count
	Snoozed  uint64 // returned the error of [Snooze]
	Aborted  uint64 // ended by [Queue.Abort]

	// Lateness is from each run's due time to its start.
	Lateness tock.Histogram
}

// StoreStats counts the jobs of every kind in a store, by [State].
type StoreStats struct {
	Waiting, Running, Done, Dead, Canceled int

	Due int           // waiting jobs whose time has come
	Lag time.Duration // how long ago it came for the earliest of them
}

// Stats returns a snapshot of the queue. Counting the store's jobs takes time in
// proportion to their number. If it fails, the rest is still filled in: so a
// ctx that has ended gets this queue's own figures at once, with an error.
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	c, err := q.db.Count(ctx)
	q.mu.Lock()
	stats := q.stats
	q.mu.Unlock()
	if err != nil {
		return stats, wrap("stats", err)
	}
	stats.Store = StoreStats{Waiting: c.Waiting, Running: c.Running, Done: c.Done, Dead: c.Dead, Canceled: c.Canceled, Due: c.Due, Lag: lag(c)}
	return stats, nil
}

func lag(c store.Census) time.Duration {
	if c.Due == 0 {
		return 0
	}
	return c.Now.Sub(c.Oldest)
}
