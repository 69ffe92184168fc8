package durable

import (
	"context"

	"github.com/tocklib/tock"
)

// Stats is a snapshot of a queue. All but Store is about this [Queue] alone,
// since it was made.
type Stats struct {
	Store StoreStats // of every kind

	Running int // handlers that have not returned

	// Each run is counted once, when the store has answered for its outcome.
	Done     uint64 // succeeded
	Failed   uint64 // failed, whether or not the job is to be retried
	Canceled uint64 // put back unfinished, as at shutdown
	Refused  uint64 // lost its lease, so its outcome did not count
	Snoozed  uint64 // returned the error of [Snooze]
	Aborted  uint64 // ended by [Queue.Abort]

	// Lateness is from each run's due time to its start. It begins no earlier than the
	// job was stored, and its key and its batch let it go.
	Lateness tock.Histogram
}

// Stats returns a snapshot of the queue. Counting the store's jobs takes time in
// proportion to their number. If it fails, the rest is still filled in.
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	kinds, err := q.db.Kinds(ctx)
	stats := q.LocalStats()
	if err != nil {
		return stats, wrap("stats", err)
	}
	for _, k := range kinds {
		stats.Store.add(k.Census)
	}
	return stats, nil
}

// LocalStats is [Queue.Stats] without Store. It makes no query.
func (q *Queue) LocalStats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stats
}
