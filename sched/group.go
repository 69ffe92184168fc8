package sched

import (
	"container/list"
	"context"
	"math"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

const defaultWorkers = 10_000

// A Group runs tasks at their times. It is safe for concurrent use, also from its
// own tasks. A moment after it goes idle, a Group holds no goroutine, no timer and no
// place in its context, so it needs no closing.
//
// Tasks of one [Priority] that are more than a tick apart are handed to workers in
// order of deadline, also under a backlog, and those given equal delays by one
// goroutine in the order given. A deadline in the past counts as the moment of the
// call. Tasks that have keys of a [Limiter] keep this order among those with the same keys.
type Group struct {
	options
	config       engine.Config
	parent       context.Context
	parentCanEnd bool

	// The order of tasks and the limits need one view of them all, so a group has
	// a single queue. Its lock guards everything below, and all that belongs to the
	// group. Unexported methods need it held, unless they say otherwise, and
	// return with it as they found it.
	//
	// Each task has an item of the queue. A plain task is nothing more: its item
	// holds its function or, where that is nil, jobs has its Job. Any other is in tasks.
	queue engine.Queue[func()]
	jobs  engine.Column[Job]
	tasks engine.Column[*task]

	counts                               counts
	refused, retried, coalesced, skipped uint64
	health                               health

	inbox      interface{ closeInbox() } // the WorkQueue whose inbox is open, if any
	outbox     []notice                  // for whoever holds the lock to deliver
	delivering int                       // lists of notices that have left the outbox

	phase       phase
	dropErr     error   // what dropped tasks are told, from the phase stopped on
	result      error   // what Wait returns
	unflushed   []error // batches that Wait alone can tell of
	active      activeState
	parentWatch parentWatch

	submitters submitters
	series     list.List // of *Series that have not ended, oldest first
	wall       wallClock
	ranking    ranking
	lanes      table[laneID, lane] // but for those that are a key's own
	round      int64               // of the latest turn that another lane waited for
	serial     uint64              // of the latest rank
	attempts   []attempt           // allocated ahead
	spareTasks [2]spares[task]     // without and with a link

	limiters   weakList[limiter]
	workQueues weakList[workQueueReporter]
}

// New returns an empty Group that ends when ctx does.
func New(ctx context.Context, opts ...Option) *Group {
	require(ctx != nil, "nil context")
	g := &Group{parent: ctx, parentCanEnd: ctx.Done() != nil}
	g.config.Init(defaultWorkers)
	g.options = options{workers: g.config.Workers, tick: g.config.Tick, maxPending: math.MaxInt}
	for _, opt := range opts {
		require(opt != nil, "nil Option")
		opt(&g.options)
	}
	g.config.Workers, g.config.Tick = g.workers, g.tick
	g.wall = wallClock{now: time.Now, canJump: g.config.WallClockJumps}
	g.queue.Init(&g.config, g.fire)
	g.queue.PrefetchValue, g.queue.OwnerCounts = engine.PrefetchFunc, true
	g.queue.OnRing(g.closeInbox)
	return g
}

// lock takes the lock for an exported method, and returns the time. It panics if
// the caller and the group are on different sides of a synctest bubble.
func (g *Group) lock() int64 {
	g.mustExist()
	now := g.readClock()
	g.takeLock()
	return now
}

// readClock and takeLock are the two halves of lock.
func (g *Group) readClock() int64 { return g.config.Now("sched: Group") }

func (g *Group) takeLock() {
	g.queue.Lock()
	g.closeInbox()
	g.checkParent()
}

// lockToRead is lock for a method that only reports, and so may be called from either
// side of a bubble. The caller releases the queue's lock, as there is nothing to settle.
func (g *Group) lockToRead() {
	g.mustExist()
	g.queue.Lock()
	if g.inbox != nil && clock.Current() == g.config.Clock {
		g.closeInbox()
	}
}

func (g *Group) mustExist() {
	require(g != nil && g.parent != nil, "nil or uninitialized Group, Series or Limiter; use New, Repeat or NewLimiter")
}

// unlock settles the group, releases the lock, and delivers on the calling
// goroutine what has been put in the outbox.
func (g *Group) unlock() {
	if len(g.outbox) == 0 {
		g.settle()
		g.queue.Unlock()
		return
	}
	notices := g.takeOutbox(make([]notice, 0, 2), 0)
	g.settle()
	g.queue.Unlock()
	g.deliver(notices, false)
}

// flush is unlock for a worker, which has the lock again afterwards.
func (g *Group) flush() {
	if len(g.outbox) == 0 {
		g.settle()
		return
	}
	notices := g.takeOutbox(make([]notice, 0, 2), 0)
	g.settle()
	g.queue.Call(func() { g.deliver(notices, true) })
}

// settle gives free room to the calls of Submit that wait for it and, if the group is
// idle, wakes Wait. It comes before each release of the lock.
func (g *Group) settle() {
	if g.submitters.any() {
		g.answerSubmitters()
	}
	if g.idle() {
		g.becomeIdle()
	}
}

func (g *Group) now() int64 { return g.config.Clock.Now() }

// withoutLock calls f with the lock released. A worker must do that through the queue,
// which finds another worker in case f blocks.
func (g *Group) withoutLock(onWorker bool, f func()) {
	if onWorker {
		g.queue.Call(f)
		return
	}
	g.queue.Unlock()
	defer g.queue.Lock()
	f()
}
