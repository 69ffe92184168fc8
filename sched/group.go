package sched

import (
	"container/list"
	"context"
	"math"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/wheel"
)

const defaultWorkers = 10_000

// A Group runs tasks at their times. It is safe for concurrent use, also from its
// own tasks. An idle Group holds no goroutine, no timer and no place in its
// context, so it needs no closing.
//
// Tasks more than a tick apart are handed to workers in order of deadline, also
// under a backlog, and those given equal delays by one goroutine in the order
// given. A deadline in the past counts as the moment of the call.
type Group struct {
	config options
	parent context.Context
	ends   bool // parent can end

	// The order of tasks and the limits need one view of them all, so a group is
	// a single shard. Its lock guards everything below, and the group's tasks
	// and series. Unexported methods need it held, unless they say otherwise.
	//
	// An item is a plain task's function. Where that is nil, jobs has a user's
	// Job, a *task or a *series.
	shard engine.Queue
	jobs  wheel.Column[Job]

	pending   int // tasks that wait for their time or a worker, and series
	running   int // attempts
	reserved  int // rooms kept by running tasks for their retries
	reporting int // outcomes on their way to an error handler or OnDone
	tracked   int // values in jobs that must be told if they are dropped

	done, failed, canceled, refused, retried uint64

	closed  bool  // refuses new tasks
	dropped error // why it also drops retries, if it does
	aborted error // of the tasks' context, once that is cancelled for good
	err     error // what Wait returns

	busy       busy
	submitters list.List // of *submitter, first come first
	wall       wallClock
}

// New returns an empty Group that ends when ctx does.
func New(ctx context.Context, opts ...Option) *Group {
	require(ctx != nil, "nil context")
	g := &Group{parent: ctx, ends: ctx.Done() != nil}
	g.config.Init(defaultWorkers)
	g.config.maxPending = math.MaxInt
	for _, opt := range opts {
		require(opt != nil, "nil Option")
		opt(&g.config)
	}
	g.wall = wallClock{now: time.Now, jumps: g.config.Clock == clock.Real}
	g.shard.Init(&g.config.Config, g.fire)
	return g
}

// lock takes the lock on behalf of a caller from outside, and returns the time.
func (g *Group) lock() int64 {
	require(g != nil && g.parent != nil, "uninitialized Group or Series; use New or Repeat")
	now := g.config.Now("sched: Group")
	g.shard.Lock()
	return now
}

// A Job is a task that is a value.
type Job interface{ Execute() }

// Delay runs f once d has passed. It never blocks and does not allocate. It
// panics if f is nil.
func (g *Group) Delay(d time.Duration, f func()) Task {
	require(f != nil, "nil function")
	now := g.lock()
	return g.addPlain(now, g.config.Deadline(now, d), f, nil)
}

// DelayJob is Delay for a Job, which spares the caller a closure. It panics if
// job is nil.
func (g *Group) DelayJob(d time.Duration, job Job) Task {
	require(job != nil, "nil Job")
	now := g.lock()
	return g.addPlain(now, g.config.Deadline(now, d), nil, job)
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
		t := newTask(g, func(context.Context) error { f(); return nil }, nil)
		g.lock()
		if why := g.admit(); why != nil {
			return g.refuse(why, nil)
		}
		defer g.shard.Unlock()
		g.fileOnWall(t, at)
		return Task{g: g, item: t.item}
	}
	now, deadline := g.lock(), g.config.Clock.Of(at)
	return g.addPlain(now, g.config.Round(max(now, deadline), time.Duration(deadline-now)), f, nil)
}

// Go runs f once d has passed. It never blocks. The context that f is given has
// the values of the group's, ends when the group is cancelled, and is not meant
// to outlive f. Go panics if f is nil.
func (g *Group) Go(d time.Duration, f func(context.Context) error, opts ...TaskOption) Task {
	t := newTask(g, f, opts)
	now := g.lock()
	if why := g.admit(); why != nil {
		return g.refuse(why, t.onDone)
	}
	defer g.shard.Unlock()
	return t.accept(now, d)
}

// addPlain accepts or refuses f or job, and releases the lock.
func (g *Group) addPlain(now, deadline int64, f func(), job Job) Task {
	if why := g.admit(); why != nil {
		return g.refuse(why, nil)
	}
	h := g.shard.Add(now, deadline, f)
	if f == nil {
		g.jobs.Put(h.ID(), job)
	}
	g.shard.Unlock()
	return Task{g: g, item: h}
}

// fire starts what is due. It runs on a worker.
func (g *Group) fire(id wheel.ID) {
	if g.checkParent(); g.aborted != nil {
		return // the item has been dropped with the rest
	}
	if f := g.shard.Func(id); f != nil {
		g.shard.Remove(id)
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
func (g *Group) remove(id wheel.ID) {
	if g.shard.Remove(id) == nil {
		g.jobs.Delete(id)
	}
}

// Stats describes a Group at one instant. Every task that it accepted is counted
// in exactly one of Pending, Running, Done, Failed and Canceled. Each run of a
// series counts as a task, and the series itself is in Pending until it ends.
type Stats struct {
	Pending int // waiting for their time, a worker or a retry
	Running int

	Done     uint64 // returned nil
	Failed   uint64 // returned an error from their last attempt
	Canceled uint64 // by Cancel or the end of their group, or returned the error that ended it
	Refused  uint64 // never accepted
	Retried  uint64 // attempts that failed with another to follow

	// Lateness is the time from each deadline, after rounding, until a worker
	// took it up. While tasks are brief, up to 80 share a reading of the clock.
	Lateness tock.Histogram
}

// Stats returns the Group's present figures.
func (g *Group) Stats() Stats {
	g.shard.Lock()
	defer g.shard.Unlock()
	return Stats{
		Pending: g.pending, Running: g.running,
		Done: g.done, Failed: g.failed, Canceled: g.canceled, Refused: g.refused, Retried: g.retried,
		Lateness: tock.Histogram(g.shard.Lateness),
	}
}
