package tockprom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/durable"
)

// NewQueueCollector returns a collector of the metrics tock_queue_*.
//
// Each scrape counts the jobs in the queue's store, for tock_queue_store_*. If
// that fails or takes too long, the scrape still succeeds: it has the queue's
// own metrics, tock_queue_store_up is 0, and the counts are left out.
func NewQueueCollector(q *durable.Queue, name string, opts ...QueueOption) prometheus.Collector {
	checkNotNil(q, "Queue")
	return newQueueCollector(q.Stats, name, opts)
}

// A QueueOption configures the collector of a queue.
type QueueOption func(*queueReader)

// WithStoreTimeout sets how long a scrape waits for the store; 2 s unless set.
// It panics if d is not positive.
func WithStoreTimeout(d time.Duration) QueueOption {
	if d <= 0 {
		panic("tockprom: non-positive timeout")
	}
	return func(r *queueReader) { r.timeout = d }
}

// WithoutStore leaves out tock_queue_store_*, so that a scrape does not touch
// the database. Counting takes time in proportion to the number of jobs, and
// gives every process the same answer, so among many only a few need do it.
func WithoutStore() QueueOption {
	return func(r *queueReader) { r.skipStore = true }
}

type queueReader struct {
	stats     func(context.Context) (durable.Stats, error)
	timeout   time.Duration
	skipStore bool
	counting  chan struct{} // full while the store is asked, so that stuck calls do not pile up
}

type queueSnapshot struct {
	durable.Stats
	storeDown bool
}

func newQueueCollector(stats func(context.Context) (durable.Stats, error), name string, opts []QueueOption) prometheus.Collector {
	r := &queueReader{stats: stats, timeout: 2 * time.Second, counting: make(chan struct{}, 1)}
	for _, opt := range opts {
		opt(r)
	}
	return newCollector("queue", name, r.snapshot, r.publish)
}

func (r *queueReader) snapshot() queueSnapshot {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	if !r.skipStore {
		if snapshot, ok := r.askStore(ctx); ok {
			return snapshot
		}
	}
	cancel()
	own, _ := r.stats(ctx) // fails before it reaches the store, and fills in the rest
	return queueSnapshot{Stats: own, storeDown: true}
}

// askStore gives up when ctx ends, even if the store does not: a read from a
// stalled disk heeds no context.
func (r *queueReader) askStore(ctx context.Context) (_ queueSnapshot, answered bool) {
	select {
	case r.counting <- struct{}{}:
	case <-ctx.Done():
		return queueSnapshot{}, false
	}
	answer := make(chan queueSnapshot, 1)
	go func() {
		stats, err := r.stats(ctx)
		<-r.counting
		answer <- queueSnapshot{Stats: stats, storeDown: err != nil}
	}()
	select {
	case snapshot := <-answer:
		return snapshot, true
	case <-ctx.Done():
		return queueSnapshot{}, false
	}
}

func (r *queueReader) publish(s sheet, st queueSnapshot) {
	s.gauge("running_jobs", "Handlers in this process that have not returned.", float64(st.Running))
	s.counters("runs_total", "Runs of jobs in this process that have ended.", "outcome",
		outcomes(st.Done, st.Failed, st.Canceled, st.Refused))
	s.lateness("Time from a run's due time to its start.", st.Lateness)
	if r.skipStore {
		return
	}
	up := 0.0
	if !st.storeDown {
		up = 1
		publishStore(s, st.Store)
	}
	s.gauge("store_up", "Whether the store counted its jobs in time for this scrape.", up)
}

func publishStore(s sheet, st durable.StoreStats) {
	s.gauges("store_jobs", "Jobs in the store, whichever process they belong to.", "state", by{
		string(durable.Waiting):  float64(st.Waiting),
		string(durable.Running):  float64(st.Running),
		string(durable.Done):     float64(st.Done),
		string(durable.Dead):     float64(st.Dead),
		string(durable.Canceled): float64(st.Canceled),
	})
	s.gauge("store_due_jobs", "Waiting jobs whose time has come.", float64(st.Due))
	s.gauge("store_lag_seconds", "How long ago the time came for the earliest waiting job.", st.Lag.Seconds())
}
