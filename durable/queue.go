package durable

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/internal/testhook"
)

// A Store is a database of jobs, from package sqlite or postgres. It cannot be
// implemented elsewhere, so that it can grow.
type Store interface {
	sealed
	// Close releases the database. Call it once [Queue.Run] has returned.
	Close() error
}

type (
	sealed    interface{ store.Sealed }
	testHooks = testhook.Hooks
)

// A Queue adds jobs to a store, runs them and inspects them. It is safe for
// concurrent use, and any number of queues and processes may share a store.
type Queue struct {
	config
	testHooks
	db          store.Backend
	storeConfig storeConfig
	listeners   *store.Listeners
	waiters     *waiters

	inRun atomic.Bool

	mu     sync.Mutex
	kinds  map[string]kindSetup
	warned map[string]bool // the repeats whose specs have been warned of
	worker *worker         // while Run may start jobs
	stats  Stats           // all but Store
}

// New returns a queue on s. It starts nothing until Run is called.
func New(s Store, opts ...Option) *Queue {
	require(!isNil(s), "nil store")
	q := &Queue{config: defaults(), kinds: make(map[string]kindSetup), warned: make(map[string]bool)}
	for _, opt := range opts {
		require(opt != nil, "nil option")
		opt(&q.config)
	}
	q.db, q.storeConfig = store.Unseal(s)
	q.listeners = q.storeConfig.Listeners
	q.waiters = newWaiters(q.db, q.listeners)
	q.testHooks = testhook.New(q.runUntilIdle, q.advance)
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
	checked, err := store.Check(jobs, q.storeConfig)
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
//
// With the scope [OfTenant] it looks only at that tenant's key, as a call on a
// tenant's behalf should. With no scope it looks at every tenant's, and fails with
// [ErrAmbiguous] if several have such a job.
func (q *Queue) Cancel(ctx context.Context, kind, key string, scope ...Scope) (bool, error) {
	checked, err := store.CheckKey(kind, key, scope)
	if err != nil {
		return false, wrap("cancel", err)
	}
	canceled, err := q.db.Cancel(ctx, kind, key, checked)
	if err != nil {
		return false, wrap("cancel", err)
	}
	if canceled {
		q.listeners.Wake(kind) // in an ordered kind, it may have held up the next
	}
	return canceled, nil
}
