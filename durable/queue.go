package durable

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A Store is a database of jobs, from package sqlite or postgres. It cannot be
// implemented elsewhere, so that it can grow.
type Store interface {
	store.Sealed
	// Close releases the database. Call it once [Queue.Run] has returned.
	Close() error
}

// A Queue adds jobs to a store, runs them and inspects them. It is safe for
// concurrent use, and any number of queues and processes may share a store.
type Queue struct {
	config
	db        store.Backend
	limits    store.Config
	listeners *store.Listeners

	inRun atomic.Bool

	mu sync.Mutex
	*queueMaps
	worker *worker // while Run may start jobs
	stats  Stats   // all but Store
}

// queueMaps is behind a pointer because a Queue must stay a comparable type.
type queueMaps struct {
	kinds  map[string]kindSetup
	warned map[string]bool // the repeats whose specs have been warned of
}

// New returns a queue on s. It starts nothing until Run is called.
func New(s Store, opts ...Option) *Queue {
	require(!isNil(s), "nil store")
	q := &Queue{config: defaults(), listeners: store.ListenersOf(s)}
	q.queueMaps = &queueMaps{kinds: make(map[string]kindSetup), warned: make(map[string]bool)}
	for _, opt := range opts {
		require(opt != nil, "nil option")
		opt(&q.config)
	}
	q.db, q.limits = store.Unseal(s)
	return q
}

// isNil also finds the nil pointer that a failed Open returns.
func isNil(s Store) bool {
	v := reflect.ValueOf(s)
	return s == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// Enqueue stores all of the jobs or none, and returns their IDs in order. When
// it returns, they are on disk. Concurrent calls share commits.
//
// A job that replaces a waiting one, even from earlier in the same call, takes
// over its ID and starts afresh.
//
// If the connection or ctx fails during the commit, Enqueue returns an error
// although the jobs may be stored. Keys make it safe to call again.
func (q *Queue) Enqueue(ctx context.Context, jobs ...Job) (ids []int64, err error) {
	checked, err := store.Check(jobs, q.limits)
	if err == nil && len(jobs) > 0 {
		ids, err = q.db.Enqueue(ctx, checked)
	}
	if err != nil {
		return nil, wrap("enqueue", err)
	}
	horizon, woken := time.Now().Add(store.Horizon), ""
	for _, job := range jobs {
		if job.Kind != woken && job.Due.Before(horizon) {
			woken = job.Kind
			q.listeners.Wake(woken)
		}
	}
	return ids, nil
}

// Cancel cancels the waiting job with that kind and key. True means that the
// job will not run. False means that there was none, and that nothing changed:
// a running job is left to run, and to be retried.
func (q *Queue) Cancel(ctx context.Context, kind, key string) (bool, error) {
	if err := store.CheckKey(kind, key); err != nil {
		return false, wrap("cancel", err)
	}
	canceled, err := q.db.Cancel(ctx, kind, key)
	return canceled && err == nil, wrap("cancel", err)
}
