package tockweb

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable"
)

// storeWait is how long a screen waits for a reading that it cannot do without.
// After that it says so, and shows the reading when it comes.
const storeWait = 2 * time.Second

// A queueStore is the page's way to a queue's store. Each type of reading has a
// cache of its own, so that looking up a job never waits behind a count.
type queueStore struct {
	queue *durable.Queue

	summary   *cache[struct{}, summary]
	lists     *cache[durable.Filter, []durable.JobInfo]
	jobs      *cache[int64, jobDetail]
	retryable *cache[durable.Filter, retryable]
	downloads chan struct{} // one for each payload that is being read

	backlog history // has a sample of each summary
}

// A summary is all that is shown of a store without listing its jobs.
type summary struct {
	kinds   []durable.KindInfo
	total   durable.KindInfo
	repeats []durable.RepeatInfo
}

// A jobDetail is a job with only as much of its payload as is shown.
type jobDetail struct {
	durable.JobInfo
	Shown payloadView
}

// retryable is how many jobs a RetryAll would retry, of those with IDs below before.
type retryable struct {
	count  int
	before int64
}

func newQueueStore(q *durable.Queue) *queueStore {
	s := &queueStore{queue: q, lists: newCache(2, q.List), downloads: make(chan struct{}, 2)}
	s.summary = newCache(1, s.readSummary)
	s.jobs = newCache(2, s.readJob)
	s.retryable = newCache(1, s.countRetryable)
	return s
}

func (s *queueStore) invalidate() {
	s.summary.invalidate()
	s.lists.invalidate()
	s.jobs.invalidate()
	s.retryable.invalidate()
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
	t := &sum.total
	for _, k := range sum.kinds {
		t.Waiting += k.Waiting
		t.Running += k.Running
		t.Done += k.Done
		t.Dead += k.Dead
		t.Canceled += k.Canceled
		t.Due += k.Due
		t.Retrying += k.Retrying
		t.Lag, t.LongestRunning = max(t.Lag, k.Lag), max(t.LongestRunning, k.LongestRunning)
	}
	s.backlog.observe(func() sample { return sample{pending: t.Due, running: t.Running, lag: t.Lag} })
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
	shown := viewPayload(job.Payload)
	job.Payload = nil
	return jobDetail{job, shown}, err
}

func (s *queueStore) countRetryable(ctx context.Context, f durable.Filter) (retryable, error) {
	newest := f
	newest.Descending, newest.Brief, newest.Limit = true, true, 1
	jobs, err := s.queue.List(ctx, newest)
	if err != nil || len(jobs) == 0 {
		return retryable{}, err
	}
	r := retryable{before: jobs[0].ID + 1}
	f.Descending, f.After = true, r.before
	r.count, err = s.queue.Retryable(ctx, f)
	return r, err
}

// payload reads a job's whole payload, which is too large to keep in a cache.
func (s *queueStore) payload(ctx context.Context, id int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	select {
	case s.downloads <- struct{}{}:
		defer func() { <-s.downloads }()
	case <-ctx.Done():
		return nil, errTooManyReadings
	}
	job, err := s.queue.Get(ctx, id)
	return job.Payload, err
}
