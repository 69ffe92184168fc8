package tockprom

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/durable"
)

// NewQueueCollector returns a collector of the metrics tock_queue_*.
//
// Each scrape counts the jobs in the queue's store and reads its repeats, for
// tock_queue_store_*. If that fails or takes too long, the scrape still
// succeeds: it has the queue's own metrics and whatever the store did answer.
// Without the counts, tock_queue_store_up is 0.
func NewQueueCollector(q *durable.Queue, name string, opts ...QueueOption) prometheus.Collector {
	checkNotNil(q, "Queue")
	return newQueueCollector(q, name, opts)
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

// WithLabelLimit sets how many kinds, and how many failing or overdue repeats, get a
// label value of their own; 100 of each unless set. The rest are reported together as
// "(other)", so alerts still cover them. It panics if n is negative.
func WithLabelLimit(n int) QueueOption {
	if n < 0 {
		panic("tockprom: negative label limit")
	}
	return func(r *queueReader) { r.kindLabels.limit, r.failingLabels.limit, r.overdueLabels.limit = n, n, n }
}

// A queueSource is what a collector reads of a [durable.Queue].
type queueSource interface {
	LocalStats() durable.Stats
	Health() error
	Kinds(context.Context) ([]durable.KindInfo, error)
	Repeats(context.Context) ([]durable.RepeatInfo, error)
}

type queueReader struct {
	queue     queueSource
	timeout   time.Duration
	skipStore bool
	asking    chan struct{} // full while the store is asked, so that stuck calls do not pile up

	kindLabels, failingLabels, overdueLabels labelSet
}

type queueSnapshot struct {
	own       durable.Stats
	health    error
	kinds     map[string]durable.KindInfo // by label value
	repeats   repeatSummary
	noKinds   bool // the store did not answer
	noRepeats bool
}

func newQueueCollector(q queueSource, name string, opts []QueueOption) prometheus.Collector {
	r := &queueReader{queue: q, timeout: 2 * time.Second, asking: make(chan struct{}, 1)}
	WithLabelLimit(defaultLabelLimit)(r)
	for _, opt := range opts {
		opt(r)
	}
	return newCollector("queue", name, r.snapshot, r.publish)
}

func (r *queueReader) snapshot() queueSnapshot {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	s := queueSnapshot{noKinds: true, noRepeats: true}
	if !r.skipStore {
		if kinds, ok := ask(ctx, r.asking, r.queue.Kinds); ok {
			s.kinds, s.noKinds = groupKinds(kinds, &r.kindLabels), false
		}
		if repeats, ok := ask(ctx, r.asking, r.queue.Repeats); ok {
			s.repeats, s.noRepeats = r.summarizeRepeats(repeats), false
		}
	}
	s.own, s.health = r.queue.LocalStats(), r.queue.Health()
	return s
}

// ask runs a query once asking has room. It gives up when ctx ends, even if the
// query does not: a read from a stalled disk heeds no context.
func ask[T any](ctx context.Context, asking chan struct{}, query func(context.Context) ([]T, error)) (_ []T, ok bool) {
	select {
	case asking <- struct{}{}:
	case <-ctx.Done():
		return nil, false
	}
	var answer []T
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = query(ctx)
		<-asking
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err == nil
	case <-ctx.Done():
		return nil, false
	}
}

func (r *queueReader) publish(s metricWriter, st queueSnapshot) {
	runs := outcomes(st.own.Done, st.own.Failed, st.own.Canceled, st.own.Refused)
	runs["snoozed"], runs["aborted"] = float64(st.own.Snoozed), float64(st.own.Aborted)
	s.gauge("running_jobs", "Handlers in this process that have not returned.", float64(st.own.Running))
	s.counters("runs_total", "Runs of jobs in this process that have ended.", "outcome", runs)
	s.lateness("Time from a run's due time to its start.", st.own.Lateness)
	stopped := errors.Is(st.health, durable.ErrNotRunning)
	s.gauges("health", "Whether Run is going in this process, and reaches the store.", "state",
		by{"ok": oneIf(st.health == nil), "failing": oneIf(st.health != nil && !stopped), "stopped": oneIf(stopped)})
	if r.skipStore {
		return
	}
	if !st.noKinds {
		publishTotals(s, st.kinds)
		publishKinds(s, st.kinds)
	}
	if !st.noRepeats {
		publishRepeats(s, st.repeats)
	}
	s.gauge("store_up", "Whether the store counted its jobs in time for this scrape.", oneIf(!st.noKinds))
}
