package sched

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// taskOptions collects the options of one call. Values are reused from call to
// call, so a task keeps a copy of the part that it needs.
type taskOptions struct {
	settings
	seriesSettings
	jitter    time.Duration
	forSeries bool // one of seriesSettings was given
	keyOnly   bool // the only option was a key

	key      keyRef
	coalesce bool
	spareKey keyRef // from an earlier call, to be filled in again without allocating
}

// settings is what a task keeps of its options. Tasks may share it, so it never changes.
type settings struct {
	timeout        time.Duration
	attempts       int
	first, longest time.Duration
	onDone         func(error)
	extra          *extraSettings
}

// extraSettings is apart from settings so that tasks without them stay small.
type extraSettings struct {
	name string
	ctx  context.Context
}

type seriesSettings struct {
	immediately bool
	skipMissed  bool
	overlap     Overlap
}

// These stand for the absence of options, and are never written.
var (
	noOptions  = taskOptions{}
	noSettings = settings{}
)

var optionsPool = sync.Pool{New: func() any { return new(taskOptions) }}

// parseOptions applies opts. The caller recycles the result. It needs no lock.
func (g *Group) parseOptions(opts []TaskOption) *taskOptions {
	g.mustExist()
	if len(opts) == 0 {
		return &noOptions
	}
	o := optionsPool.Get().(*taskOptions)
	for _, opt := range opts {
		require(opt != nil, "nil TaskOption")
		opt(o)
	}
	if o.key != nil {
		require(o.key.owner().g == g, "key of a Limiter that belongs to another Group")
		o.keyOnly = len(opts) == 1
	}
	return o
}

func (o *taskOptions) recycle() {
	if o == &noOptions {
		return
	}
	spare := o.spareKey
	if o.key != nil {
		o.key.clear()
		spare = o.key
	}
	*o = taskOptions{spareKey: spare}
	optionsPool.Put(o)
}

// newTask returns a task whose settings outlast o. It needs no lock.
func (o *taskOptions) newTask(c client) *task {
	s := &noSettings
	if o != &noOptions && !o.keyOnly {
		s = new(o.settings)
	}
	t := newTask(c, s, o.key != nil)
	t.coalesces = o.coalesce
	return t
}

// firstPending returns the task that a new one is coalesced with, or nil.
func (o *taskOptions) firstPending(now int64) *task {
	k := o.key.acquire(now)
	defer k.release()
	return k.lane.firstPending()
}

func (s *settings) needExtra() *extraSettings {
	if s.extra == nil {
		s.extra = new(extraSettings)
	}
	return s.extra
}

func (e *extraSettings) taskName() string {
	if e == nil {
		return ""
	}
	return e.name
}

func (e *extraSettings) ownContext() context.Context {
	if e == nil {
		return nil
	}
	return e.ctx
}

func (s *settings) name() string { return s.extra.taskName() }

// named returns err as the user is to get it: in a TaskError, if there is a name.
func (s *settings) named(err error) error {
	if err == nil || s.name() == "" {
		return err
	}
	return &TaskError{Name: s.name(), Err: err}
}

// ownContext returns the context given with the option Context, or nil.
func (s *settings) ownContext() context.Context { return s.extra.ownContext() }

// ownContextErr returns the error of that context, if there is one and it has ended.
func (s *settings) ownContextErr() error {
	if ctx := s.ownContext(); ctx != nil {
		return ctx.Err()
	}
	return nil
}

func drawJitter(most time.Duration) time.Duration {
	if most == 0 {
		return 0
	}
	return rand.N(most)
}
