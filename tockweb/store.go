package tockweb

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

// storeWait is how long a screen waits for a reading that it cannot do without.
// After that it says so, and shows the reading when it comes.
const storeWait = 2 * time.Second

// A queueStore is the page's way to a queue's store. Each type of reading has a
// cache of its own, so that looking up a job never waits behind a count.
type queueStore struct {
	queue *durable.Queue

	summary *cache[struct{}, summary]
	tenants *cache[tenantFilter, []durable.TenantInfo]
	batches *cache[struct{}, []durable.BatchInfo]
	batch   *cache[batchID, durable.StoreStats]
	lists   *cache[durable.Filter, []durable.JobInfo]
	jobs    *cache[int64, jobDetail]
	large   chan struct{} // one for each reading under way that is too large for a cache

	rules   sync.Mutex // held while a rule is compared with what was shown, and changed
	bulks   bulkSet
	apply   func(context.Context, durable.Action, ...durable.Ref) (int, error) // a step of a bulk
	backlog history                                                            // has a sample of the summary from each look at it
}

// A summary is what the first screen shows of a store.
type summary struct {
	kinds   []durable.KindInfo
	total   durable.KindInfo
	repeats []durable.RepeatInfo
}

// A tenantFilter selects tenants as [durable.Queue.Tenants] does. The zero one selects all.
type tenantFilter struct {
	kind  string
	scope durable.Scope
}

type batchID struct{ name, tenant string }

// A jobDetail is a job with only as much of its payload and result as is shown.
type jobDetail struct {
	durable.JobInfo
	payload, result payloadView
}

func newQueueStore(q *durable.Queue) *queueStore {
	s := &queueStore{queue: q, apply: q.Apply, lists: newCache(2, q.List), large: make(chan struct{}, 2)}
	s.summary = newCache(1, s.readSummary)
	s.jobs = newCache(2, s.readJob)
	s.tenants = newCache(2, func(ctx context.Context, f tenantFilter) ([]durable.TenantInfo, error) {
		return q.Tenants(ctx, f.kind, f.scope)
	})
	s.batches = newCache(1, func(ctx context.Context, _ struct{}) ([]durable.BatchInfo, error) { return q.Batches(ctx) })
	s.batch = newCache(1, func(ctx context.Context, id batchID) (durable.StoreStats, error) {
		return q.Batch(ctx, id.name, durable.OfTenant(id.tenant))
	})
	return s
}

// jobsChanged makes the next screen show the jobs as they are. It does not wait for a
// large store to be counted again.
func (s *queueStore) jobsChanged() {
	s.lists.invalidate()
	s.jobs.invalidate()
	s.summary.outdate()
	s.tenants.outdate()
	s.batches.outdate()
	s.batch.outdate()
}

// rulesChanged makes the next screen wait for the counts, which come with the rules.
func (s *queueStore) rulesChanged() {
	s.summary.invalidate()
	s.tenants.invalidate()
}

func (s *queueStore) readSummary(ctx context.Context, _ struct{}) (sum summary, err error) {
	if sum.kinds, err = s.queue.Kinds(ctx); err != nil {
		return summary{}, err
	}
	if sum.repeats, err = s.queue.Repeats(ctx); err != nil {
		return summary{}, err
	}
	for i := range sum.repeats {
		sum.repeats[i].Job.Payload = nil // not shown, so not kept
	}
	sum.total = display.SumKinds(sum.kinds...)
	return sum, nil
}

// kind returns the figures of one kind, which are all zero if it has no jobs, or
// of all kinds if name is empty.
func (s summary) kind(name string) durable.KindInfo {
	if name == "" {
		return s.total
	}
	for _, k := range s.kinds {
		if k.Kind == name {
			return k
		}
	}
	return durable.KindInfo{Kind: name}
}

func (s *queueStore) readJob(ctx context.Context, id int64) (jobDetail, error) {
	job, err := s.queue.Get(ctx, id)
	detail := jobDetail{job, viewPayload(job.Payload), viewPayload(job.Result)}
	detail.Payload, detail.Result = nil, nil
	return detail, err
}

// readLarge makes a reading that no other viewer shares.
func readLarge[V any](ctx context.Context, s *queueStore, read func(context.Context) (V, error)) (value V, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	select {
	case s.large <- struct{}{}:
		defer func() { <-s.large }()
		return read(ctx)
	case <-ctx.Done():
		return value, errTooManyReadings
	}
}

// storeStatus says how far the figures of a store can be relied on.
type storeStatus struct {
	Queue  string
	ReadAt time.Time // zero if there are no figures
	Error  string
	Slow   bool // the error is only that the answer has yet to come
}

// Old reports whether the figures are old enough for a viewer to be told.
func (s storeStatus) Old() bool { return !s.ReadAt.IsZero() && time.Since(s.ReadAt) > 2*sampleSpacing }

// need returns a reading that a screen cannot do without. If that fails or is old, the
// status of the queue's store says so from then on.
func need[K comparable, V any](r *request, queue *Source, c *cache[K, V], key K) reading[V] {
	read := c.get(r.Context(), key, storeWait)
	_, slow := errors.AsType[slowError](read.Err)
	if worst, known := r.stores[queue]; !known || worst.Error == "" && (read.Err != nil || read.At.Before(worst.ReadAt)) {
		r.stores[queue] = storeStatus{queue.name, read.At, display.Message(read.Err), slow}
	}
	return read
}

// want returns a value that a screen can do without until it is next refreshed.
func want[K comparable, V any](r *request, c *cache[K, V], key K) reading[V] {
	return c.get(r.Context(), key, refreshWait)
}

// start begins a reading, so that it is made while the screen waits for others.
func start[K comparable, V any](r *request, c *cache[K, V], key K) { c.get(r.Context(), key, 0) }

func (r *request) storeStatuses() (all []storeStatus) {
	for _, queue := range r.sourcesOf(queueType) {
		if status, ok := r.stores[queue]; ok {
			all = append(all, status)
		}
	}
	return all
}

func (r *request) startReadings() {
	for _, queue := range r.sourcesOf(queueType) {
		start(r, queue.store.summary, struct{}{})
	}
}

func (r *request) summaryOf(queue *Source) reading[summary] {
	sum := need(r, queue, queue.store.summary, struct{}{})
	if t := sum.Value.total; sum.Err == nil {
		queue.store.backlog.observe(func() sample { return sample{pending: t.Due, running: t.Running, overdue: t.Lag} })
	}
	return sum
}
