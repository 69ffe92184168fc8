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
	forSeries bool // one of seriesSettings was given
	keyOnly   bool // the only option was a key

	key      keyRef
	coalesce bool
	spareKey keyRef // from an earlier call, to be filled in again without allocating
}

// settings is what a task, or a series and all its runs, keeps of its options.
type settings struct {
	timeout        time.Duration
	attempts       int
	first, longest time.Duration
	jitter         time.Duration
	onDone         func(error)
	series         *series // that the task is a run of, if any
	extra          *extraSettings
}

// extraSettings is apart from settings so that tasks without them stay small.
type extraSettings struct {
	name      string
	ctx       context.Context
	stopWatch func() bool // ends the watch on ctx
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
	if len(opts) == 0 {
		return &noOptions
	}
	o := optionsPool.Get().(*taskOptions)
	for _, opt := range opts {
		require(opt != nil, "nil TaskOption")
		opt(o)
	}
	if o.key != nil {
		require(o.key.group() == g, "key of a Limiter that belongs to another Group")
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

// keepSettings returns settings that outlast o.
func (o *taskOptions) keepSettings() *settings {
	if o == &noOptions || o.keyOnly {
		return &noSettings
	}
	return new(o.settings)
}

func (s *settings) needExtra() *extraSettings {
	if s.extra == nil {
		s.extra = new(extraSettings)
	}
	return s.extra
}

func (s *settings) name() string {
	if s.extra == nil {
		return ""
	}
	return s.extra.name
}

// named returns err as the user is to get it: in a TaskError, if there is a name.
func (s *settings) named(err error) error {
	if err == nil || s.name() == "" {
		return err
	}
	return &TaskError{Name: s.name(), Err: err}
}

// ownContext returns the context given with the option Context, or nil.
func (s *settings) ownContext() context.Context {
	if s.extra == nil {
		return nil
	}
	return s.extra.ctx
}

// ownContextErr returns the error of that context, if there is one and it has ended.
func (s *settings) ownContextErr() error {
	if ctx := s.ownContext(); ctx != nil {
		return ctx.Err()
	}
	return nil
}

// watchContext has f called, on a new goroutine, if that context ends before
// unwatchContext.
func (s *settings) watchContext(f func()) {
	if ctx := s.ownContext(); ctx != nil && ctx.Done() != nil {
		s.extra.stopWatch = context.AfterFunc(ctx, f)
	}
}

func (s *settings) unwatchContext() {
	if s.extra != nil && s.extra.stopWatch != nil {
		s.extra.stopWatch()
	}
}

func (s *settings) drawJitter() time.Duration {
	if s.jitter == 0 {
		return 0
	}
	return rand.N(s.jitter)
}
