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
// own tasks. An idle Group holds no goroutine, no timer and no place in its
// context, so it needs no closing.
//
// Tasks more than a tick apart are handed to workers in order of deadline, also
// under a backlog, and those given equal delays by one goroutine in the order
// given. A deadline in the past counts as the moment of the call. Tasks that have
// a key of a [Limiter] keep this order within their key.
type Group struct {
	config       options
	parent       context.Context
	parentCanEnd bool
	preemptible  bool // time can pass between two statements, which in a synctest bubble it cannot

	// The order of tasks and the limits need one view of them all, so a group has
	// a single queue. Its lock guards everything below, and the group's tasks,
	// series and limiters. Unexported methods need it held, unless they say
	// otherwise.
	//
	// An item of the queue holds a plain task's function. Where that is nil, jobs
	// has a user's Job, a *task or a *series under the item's ID.
	queue engine.Queue[func()]
	jobs  engine.Column[Job]

	pending   int // tasks that wait for their time, their key or a worker, and series
	held      int // pending tasks that are due and wait for their key
	running   int // attempts
	reserved  int // running tasks that keep their room for a retry
	reporting int // outcomes on their way to an error handler or OnDone
	tracked   int // values in jobs that must be told if they are dropped

	done, failed, canceled, refused, retried, coalesced, skipped uint64

	closed     bool  // new tasks are refused
	dropReason error // why retries are dropped too, if they are
	contextErr error // what the tasks' context reports, once the group is cancelled
	cause      error // why the group was cancelled
	result     error // what Wait returns
	hasFailure bool  // result includes the error of a task

	active     activeState
	submitters list.List // of *submitter, oldest first
	series     list.List // of *Series that have not ended, oldest first
	wall       wallClock
}

// New returns an empty Group that ends when ctx does.
func New(ctx context.Context, opts ...Option) *Group {
	require(ctx != nil, "nil context")
	g := &Group{parent: ctx, parentCanEnd: ctx.Done() != nil}
	g.config.Init(defaultWorkers)
	g.config.maxPending = math.MaxInt
	for _, opt := range opts {
		require(opt != nil, "nil Option")
		opt(&g.config)
	}
	g.preemptible = g.config.Clock == clock.Real
	g.wall = wallClock{now: time.Now, canJump: g.config.WallClockJumps}
	g.queue.Init(&g.config.Config, g.fire)
	g.queue.PrefetchValue = engine.PrefetchFunc
	return g
}

// lock takes the lock for an exported method, and returns the time. It panics if
// the caller and the group are on different sides of a synctest bubble.
func (g *Group) lock() int64 {
	require(g != nil && g.parent != nil, "uninitialized Group, Series or Limiter; use New, Repeat or NewLimiter")
	now := g.config.Now("sched: Group")
	g.queue.Lock()
	return now
}

// A Job is a task that is a value.
type Job interface{ Execute() }

// Delay runs f once d has passed. It never blocks and does not allocate. It
// panics if f is nil.
func (g *Group) Delay(d time.Duration, f func()) Task {
	require(f != nil, "nil function")
	now := g.lock()
	return g.addPlain(now, clock.Add(now, d), f, nil)
}

// DelayJob is Delay for a Job, which spares the caller a closure. It panics if
// job is nil.
func (g *Group) DelayJob(d time.Duration, job Job) Task {
	require(job != nil, "nil Job")
	now := g.lock()
	return g.addPlain(now, clock.Add(now, d), nil, job)
}

// Schedule runs f at the given time. It never blocks. It panics if f is nil.
//
// A time with a monotonic reading, such as time.Now().Add(d), is unaffected by
// changes of the wall clock. Any other is a wall-clock deadline: f does not run
// before the wall clock shows it, and a jump of that clock or a resume from
// suspend is noticed within a minute.
func (g *Group) Schedule(at time.Time, f func()) Task {
	require(f != nil, "nil function")
	if !clock.Monotonic(at) {
		return g.GoAt(at, func(context.Context) error { f(); return nil })
	}
	now := g.lock()
	return g.addPlain(now, g.round(now, g.config.Clock.Of(at)), f, nil)
}

// round returns the deadline under which to file what is due at the given time.
func (g *Group) round(now, due int64) int64 {
	return max(now, due)
}

// addPlain accepts or refuses f or job, and releases the lock.
func (g *Group) addPlain(now, deadline int64, f func(), job Job) Task {
	if why := g.admit(); why != nil {
		return g.refuse(why, &noSettings, true)
	}
	h := g.queue.Add(now, deadline, f)
	if f == nil {
		g.jobs.Put(h.ID(), job)
	}
	g.queue.Unlock()
	return Task{g: g, item: h}
}

// fire starts what is due. It runs on a worker.
func (g *Group) fire(id engine.ID) {
	g.checkParent()
	if g.contextErr != nil {
		return // the item has been dropped with the rest
	}
	if f := g.queue.Value(id); f != nil {
		g.queue.Remove(id)
		g.runPlain(f)
		return
	}
	job := g.jobs.Get(id)
	if _, ok := job.(tracked); ok {
		job.Execute()
		return
	}
	g.remove(id)
	g.runPlain(job.Execute)
}

// remove frees the item of a job or a function.
func (g *Group) remove(id engine.ID) {
	if f := g.queue.Remove(id); f == nil {
		g.jobs.Delete(id)
	}
}

// runPlain runs a task that has no state, and whose item has been removed.
func (g *Group) runPlain(f func()) {
	g.pending--
	g.running++
	g.admitSubmitters()
	g.queue.Release()
	defer func() { // also after Goexit
		if r := recover(); r != nil {
			defer g.queue.Resume()
			(&task{g: g, settings: &noSettings}).finish(g.recovered(r))
			return
		}
		g.queue.Resume()
		g.finishPlain()
	}()
	f()
}

// finishPlain counts a running plain task as done.
func (g *Group) finishPlain() {
	g.done++
	if g.pending > 0 { // Tasks are still pending, so the group cannot be idle.
		g.running--
		return
	}
	g.checkParent()
	g.running--
	g.settle()
}
