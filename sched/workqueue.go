package sched

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
	"weak"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// A WorkQueue calls a function for keys that have changed, as the queue of a Kubernetes
// controller does. A key waits at most once, never runs twice at a time, and runs again
// if it is added while it runs. It is safe for concurrent use, also from that function.
//
// Unless [Retry] is given, a key that fails is retried until it succeeds or its error is
// [Permanent], with pauses that grow from 5 ms to 5 minutes. A failure that is retried
// goes to [OnRetry], or else to the group's error handler, or else to [log/slog]. One
// that is not retried goes to the handler, or else to slog. None ends the group, since
// one bad key must not stop all others. Each comes as a [*KeyError].
//
// The pause grows with the key's failures in a row, whatever is added meanwhile. An Add
// during a run that then fails waits out the pause. An Add during the pause cuts it
// short, but never the part that [RetryAfter] asked for. Each Add renews the attempts.
//
// Each run is a task of the group. A key takes one place of [WithMaxPending] from Add
// until its last possible attempt starts.
type WorkQueue[K comparable] struct {
	g        *Group
	f        func(context.Context, K) error
	opts     []TaskOption
	options  *taskOptions // of an Add that has none of its own
	settings *settings    // of its task
	inbox    inbox[K]
	keys     table[K, workItem[K]]
	holds    map[K]int64 // of keys that RetryAfter holds back, and that have no task
	spares   spares[workItem[K]]
	reporter workQueueReporter

	tasks, running int
	health         health
}

// NewWorkQueue returns a WorkQueue that calls f in g. The options apply to every run.
// It panics if g or f is nil, or an option is Coalesce or is only for a series.
func NewWorkQueue[K comparable](g *Group, f func(context.Context, K) error, opts ...TaskOption) *WorkQueue[K] {
	require(f != nil, "nil function")
	q := &WorkQueue[K]{g: g, f: f, opts: slices.Concat([]TaskOption{retryForever}, opts)}
	q.inbox.from.Store(engine.Never)
	q.keys.index.KeepsSegment = true
	q.options = q.parseOptions(nil)
	q.settings, q.reporter = q.options.clone(), q
	g.queue.Lock()
	defer g.queue.Unlock()
	g.workQueues.add(&q.reporter)
	return q
}

var retryForever = Retry(math.MaxInt, 5*time.Millisecond, 5*time.Minute)

// parseOptions applies the queue's options and then opts. It needs no lock.
func (q *WorkQueue[K]) parseOptions(opts []TaskOption) *taskOptions {
	o := q.g.newOptions(q.opts)
	onEachRun := o.onDone
	o.onDone = nil
	o.apply(q.g, opts)
	o.onCoalesced, o.onDone = o.onDone, both(onEachRun, o.onDone)
	o.requireSingle("a WorkQueue")
	o.ofWorkQueue = true
	return o
}

func (q *WorkQueue[K]) mustExist() {
	require(q != nil && q.g != nil, "nil or uninitialized WorkQueue; use NewWorkQueue")
}

// Add has key run once d has passed. If key is already waiting, it keeps its options,
// and gets the earlier deadline and the higher [Priority]. Add never blocks. The group
// may refuse the key, as it may a task of [Group.Go].
//
// The options apply after the queue's, to this run and its retries. With none, Add
// does not allocate once the queue is warm. It panics if key is not equal to itself.
func (q *WorkQueue[K]) Add(key K, d time.Duration, opts ...TaskOption) {
	q.mustExist()
	g, o, s := q.g, q.options, q.settings
	call := addCall[K]{key: key, hash: hashOf(key), now: g.readClock()}
	call.due = clock.Add(call.now, d)
	if len(opts) > 0 {
		o, s = q.parseOptions(opts), nil
		defer o.recycle()
	} else if g.parent.Err() == nil && q.inbox.note(call) {
		return
	}
	call.due = clock.Add(call.due, drawJitter(o.jitter))
	g.takeLock()
	defer g.unlock()
	q.openInbox(q.add(q.keys.find(key, call.hash), call, o, s))
}

// add carries out a call, and returns the task that stands for it, or nil if it is
// refused. item is that of its key, if any. s is nil if it has yet to be copied from o.
func (q *WorkQueue[K]) add(item *workItem[K], call addCall[K], o *taskOptions, s *settings) *task {
	g := q.g
	if g.phase != open {
		g.refuse(ErrStopped, &o.settings, true)
		return nil
	}
	if item == nil {
		call.due = max(call.due, q.holds[call.key])
	} else {
		call.due = max(call.due, item.holdUntil)
		if kept := item.pendingTask(); kept != nil {
			g.coalesced++
			g.join(kept, cmp.Or(s, &o.settings), call.now, dueTime{at: call.due})
			g.tellCoalesced(o)
			return kept
		}
	}
	if s == nil {
		s = o.clone()
	}
	t := g.spareTask(o, nil, s)
	if why := q.accept(t, item, call, o); why != nil {
		g.refuse(why, s, true)
		return nil
	}
	return t
}

// accept makes t the pending task of a key that has none. item is nil unless it has one running.
func (q *WorkQueue[K]) accept(t *task, item *workItem[K], call addCall[K], o *taskOptions) error {
	g := q.g
	if item != nil { // The running task will not need its room, as a retry would yield to t.
		g.move(item.current, running)
	}
	if why := g.accept(t, o, call.now); why != nil {
		if item != nil {
			g.move(item.current, item.current.runningState())
		}
		return why
	}
	q.tasks++
	g.watchContext(t)
	if item != nil {
		t.client, t.due, item.next = item, call.due, t
		return nil
	}
	if item = q.spares.take(); item == nil {
		item = new(workItem[K])
	}
	item.queue, item.key, item.current, t.client = q, call.key, t, item
	item.holdUntil = q.holds[call.key]
	item.slot = q.keys.add(call.key, call.hash, item)
	g.schedule(t, call.now, dueTime{at: call.due})
	return nil
}

// keepHold remembers the hold of a key whose last task has ended, for as long as it lasts. Its
// timer refers to q weakly, so that an idle group can be collected meanwhile.
func (q *WorkQueue[K]) keepHold(key K, until int64) {
	left := until - q.g.now()
	if left <= 0 || q.holds[key] == until {
		return
	}
	if q.holds == nil {
		q.holds = map[K]int64{}
	}
	q.holds[key] = until
	self := weak.Make(q)
	time.AfterFunc(time.Duration(left), func() {
		if q := self.Value(); q != nil {
			q.forgetHold(key, until)
		}
	})
}

// forgetHold takes the lock itself.
func (q *WorkQueue[K]) forgetHold(key K, until int64) {
	q.g.queue.Lock()
	defer q.g.queue.Unlock()
	if q.holds[key] == until {
		delete(q.holds, key)
	}
	if len(q.holds) == 0 {
		q.holds = nil // A map does not shrink.
	}
}

// Remove keeps key from running if it is waiting, and reports whether it was. It also
// forgets the key's failures, but not a hold by [RetryAfter]. A run in progress goes on, and
// is retried if it fails.
func (q *WorkQueue[K]) Remove(key K) bool {
	hash := hashOf(key)
	q.mustExist()
	q.g.lock()
	defer q.g.unlock()
	item := q.keys.find(key, hash)
	if item == nil {
		return false
	}
	item.failures = 0
	t := item.pendingTask()
	if t != nil {
		q.g.cancel(t, context.Canceled)
	}
	return t != nil
}

// Len returns the number of keys that are waiting: for their time, a retry, a limit, a
// worker or the end of their present run.
func (q *WorkQueue[K]) Len() int {
	q.mustExist()
	q.g.lock()
	defer q.g.unlock()
	return q.tasks - q.running
}

// A workItem is a key of a WorkQueue that has a task, and the client of its tasks.
type workItem[K comparable] struct {
	queue   *WorkQueue[K]
	key     K
	slot    slot
	current *task // pending or running
	next    *task // waits for current, which is running, to end; or nil

	failures  int32 // in a row
	lastErr   error // of the latest of those
	holdUntil int64
}

func (w *workItem[K]) pendingTask() *task {
	if w.current.state.pending() {
		return w.current
	}
	return w.next
}

func (w *workItem[K]) failuresInARow() *int32  { return &w.failures }
func (w *workItem[K]) holdBack(_, until int64) { w.holdUntil = until }

func (w *workItem[K]) run(ctx context.Context) error { return w.queue.f(ctx, w.key) }
func (w *workItem[K]) explain(err error) error       { return &KeyError[K]{Key: w.key, Err: err} }

func (w *workItem[K]) started(t *task) {
	w.queue.running++
	w.queue.emptyInbox(t)
}

func (w *workItem[K]) finished(t *task, v verdict) {
	q := w.queue
	q.running--
	if v.err != nil && !v.interrupted {
		q.health.failed(t, v.err)
		w.lastErr = v.err
		q.emptyInbox(nil)
	}
}

func (w *workItem[K]) ended(g *Group, t *task, _ error) {
	q := w.queue
	q.tasks--
	switch {
	case t == w.next:
		w.next = nil
		g.move(w.current, w.current.runningState())
	case w.next != nil:
		w.current, w.next = w.next, nil
		g.schedule(w.current, g.now(), dueTime{at: max(w.current.due, w.holdUntil)})
	default:
		if w.holdUntil != 0 {
			q.keepHold(w.key, w.holdUntil)
		}
		q.keys.remove(w.slot)
		*w = workItem[K]{}
		q.spares.put(w)
	}
	if t == q.inbox.sentinel {
		q.closeInbox()
	}
	g.recycle(t)
}
