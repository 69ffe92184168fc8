package sched

import (
	"container/list"
	"context"
	"time"
)

// A Batcher gathers values by key, and flushes a key's values when it has a batch of
// them, or some time after the first. It is safe for concurrent use, also from a flush.
//
// A key's batches are flushed one at a time and in order, so one that waits for a retry
// holds up the next. A batch that waits for a limit, a worker or the batch before it
// takes more values meanwhile, until it is full.
//
// Each batch is a task of the group. [Group.Shutdown] flushes all without waiting for
// them to fill. A batch that fails, or that is dropped because the group or its
// [Context] has ended, is reported as a [*BatchError], which has its values. A failure
// is an error of the group. A dropped batch goes to [OnDone], or else to the group's
// error handler, or else is part of what [Group.Wait] returns.
type Batcher[K comparable, V any] struct {
	g        *Group
	size     int
	wait     time.Duration
	flush    func(context.Context, K, []V) error
	options  *taskOptions
	settings *settings
	keys     table[K, batchKey]
}

// NewBatcher returns a Batcher that calls flush in g with at most size values of a key,
// and no later than wait after the first of them, as far as limits and workers allow.
// flush may keep the slice. If it is retried it gets the same one again.
//
// The options apply to each batch. NewBatcher panics if g or flush is nil, size is
// under 1, or an option is Coalesce or is only for a series.
func NewBatcher[K comparable, V any](g *Group, size int, wait time.Duration,
	flush func(context.Context, K, []V) error, opts ...TaskOption,
) *Batcher[K, V] {
	require(size > 0, "size of a batch is under 1")
	require(flush != nil, "nil function")
	o := g.newOptions(opts)
	o.requireSingle("a Batcher")
	o.holdsValues = true
	return &Batcher[K, V]{g: g, size: size, wait: wait, flush: flush, options: o, settings: o.clone()}
}

// Add takes v for the next batch of key. It never blocks. If it would need a new batch
// and the group refuses that, it returns [ErrFull] or [ErrTooCostly]; once the group
// or the Batcher's [Context] has ended, [ErrStopped]. The error is the caller's alone.
// Add panics if key is not equal to itself.
func (b *Batcher[K, V]) Add(key K, v V) error {
	require(b != nil && b.g != nil, "nil or uninitialized Batcher; use NewBatcher")
	g, hash := b.g, hashOf(key)
	now := g.lock()
	defer g.unlock()
	last, why := b.openBatch(key, hash, now)
	if why != nil {
		g.refused++
		return why
	}
	last.values = append(last.values, v)
	if len(last.values) == b.size {
		last.closed = true
		g.bringForward(last.task, now, dueAfter(now, 0))
	}
	return nil
}

// openBatch returns the batch of key that takes values, which is made if need be.
func (b *Batcher[K, V]) openBatch(key K, hash uint32, now int64) (*batch[K, V], error) {
	g := b.g
	if g.phase != open || b.settings.ownContextErr() != nil {
		return nil, ErrStopped
	}
	k := b.keys.find(key, hash)
	if k != nil {
		if last := k.batches.Back().Value.(*batch[K, V]); !last.closed {
			return last, nil
		}
	}
	next := &batch[K, V]{batcher: b, key: key}
	next.task = b.options.newTask(next, b.settings)
	if why := g.accept(next.task, b.options, now); why != nil {
		return nil, why
	}
	g.watchContext(next.task)
	due := g.addJitter(now, dueAfter(now, b.wait), drawJitter(b.options.jitter))
	if k == nil {
		k = new(batchKey)
		k.slot = b.keys.add(key, hash, k)
		g.schedule(next.task, now, due)
	} else {
		g.setDue(next.task, now, due)
	}
	next.owner, next.place = k, k.batches.PushBack(next)
	return next, nil
}

// A batchKey is a key of a Batcher that has batches. All but the first are waiting.
type batchKey struct {
	slot    slot
	batches list.List // of *batch
}

// A batch is the client of the task that flushes it.
type batch[K comparable, V any] struct {
	batcher *Batcher[K, V]
	key     K
	values  []V
	closed  bool // it is full, or has had an attempt
	task    *task
	owner   *batchKey
	place   *list.Element
}

func (b *batch[K, V]) run(ctx context.Context) error { return b.batcher.flush(ctx, b.key, b.values) }
func (b *batch[K, V]) started(*task)                 { b.closed = true }
func (b *batch[K, V]) finished(*task, verdict)       {}

func (b *batch[K, V]) explain(err error) error {
	return &BatchError[K, V]{Key: b.key, Values: b.values, Err: err}
}

func (b *batch[K, V]) ended(g *Group, _ *task, _ error) {
	batches := &b.owner.batches
	wasFirst := batches.Front() == b.place
	batches.Remove(b.place)
	if batches.Len() == 0 {
		b.batcher.keys.remove(b.owner.slot)
	} else if next := batches.Front().Value.(*batch[K, V]).task; wasFirst {
		g.schedule(next, g.now(), dueTime{at: next.due})
	}
}
