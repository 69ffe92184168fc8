package sched

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// taskOptions collects the options of one call. Values are reused from call to
// call, so a task keeps a copy of the part that it needs. Nothing here needs the lock.
type taskOptions struct {
	settings
	extraStorage extraSettings // what settings.extra points to, if anything
	seriesSettings
	forSeries bool // one of seriesSettings was given
	onlyKeys  bool // settings is as if there were no options
	jitter    time.Duration

	claims      []claim // beyond their length are refs to fill in again without allocating
	coalescesAt uint8   // the number, from 1, of the claim that Coalesce made; zero if none
	onCoalesced func(error)
}

// A claim is a key that a task is to count against.
type claim struct {
	ref  keyRef
	cost int
}

// settings is what a task keeps of its options. Tasks may share it, so it never changes.
type settings struct {
	retrySettings
	timeout  time.Duration
	priority int
	onDone   func(error)
	extra    *extraSettings
	traits
}

type retrySettings struct {
	attempts       int
	first, longest time.Duration
}

// extraSettings is apart from settings so that tasks without them stay small.
type extraSettings struct {
	name    string
	ctx     context.Context
	onRetry func(Info, error)
}

// traits are how a client's tasks differ from those of [Group.Go].
type traits struct {
	awaited      bool // a caller waits for it until its context ends, and alone gets its error
	ofWorkQueue  bool // its client is a changeKey, and somebody must hear of each failure
	holdsValues  bool // Shutdown hurries it, and somebody must hear if it is dropped
	hasNoContext bool // it cannot be aborted
}

type seriesSettings struct {
	immediately bool
	skipMissed  bool
	overlap     Overlap
}

// These stand for the absence of options, and are never written.
var (
	noOptions  = taskOptions{onlyKeys: true}
	noSettings = settings{}
)

var optionsPool = sync.Pool{New: func() any { return new(taskOptions) }}

// parseOptions applies opts. The caller recycles the result, and must not change it
// if there are none.
func (g *Group) parseOptions(opts []TaskOption) *taskOptions {
	if len(opts) == 0 {
		return &noOptions
	}
	o := g.newOptions(opts)
	o.onlyKeys, o.onCoalesced = len(o.claims) == len(opts), o.onDone
	return o
}

// newOptions is parseOptions for a caller that changes the result.
func (g *Group) newOptions(opts []TaskOption) *taskOptions {
	g.mustExist()
	o := optionsPool.Get().(*taskOptions)
	o.apply(g, opts)
	return o
}

func (o *taskOptions) apply(g *Group, opts []TaskOption) {
	for _, opt := range opts {
		require(opt != nil, "nil TaskOption")
		opt(o)
	}
	for _, c := range o.claims {
		require(c.ref.owner().g == g, "key of a Limiter that belongs to another Group")
	}
}

func (o *taskOptions) requireNoSeries() {
	require(!o.forSeries, "Immediately, OnOverlap and SkipMissed are only for Repeat")
}

// requireSingle panics over options that the named client has no use for.
func (o *taskOptions) requireSingle(client string) {
	o.requireNoSeries()
	if o.coalescesAt != 0 {
		panic("sched: Coalesce is not for " + client + "; use Key")
	}
}

func (o *taskOptions) recycle() {
	if o == &noOptions {
		return
	}
	for _, c := range o.claims {
		c.ref.clear()
	}
	*o = taskOptions{claims: o.claims[:0]}
	optionsPool.Put(o)
}

// keepSettings returns settings that outlast o.
func (o *taskOptions) keepSettings() *settings {
	if o.onlyKeys {
		return &noSettings
	}
	return o.clone()
}

func (o *taskOptions) needExtra() *extraSettings {
	o.extra = &o.extraStorage
	return o.extra
}

// clone returns a copy that shares nothing with s.
func (s *settings) clone() *settings {
	c := new(*s)
	if s.extra != nil {
		c.extra = new(*s.extra)
	}
	return c
}

// copyTo is clone into the caller's memory, for settings that have an extra.
func (s *settings) copyTo(to *settings, extra *extraSettings) {
	*to, *extra = *s, *s.extra
	to.extra = extra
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

// ownContextDone returns the Done channel of that context, or nil if it cannot end.
func (s *settings) ownContextDone() <-chan struct{} {
	if ctx := s.ownContext(); ctx != nil {
		return ctx.Done()
	}
	return nil
}

func drawJitter(most time.Duration) time.Duration {
	if most == 0 {
		return 0
	}
	return rand.N(most)
}

// both returns a function that calls first and then second. Either may be nil.
func both(first, second func(error)) func(error) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(err error) { first(err); second(err) }
}
