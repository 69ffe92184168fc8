package workers

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/stack"
)

// A Source has the work. The pool calls it with the lock held.
type Source interface {
	// RunNext runs the first of what is ready, calling Release and Resume around
	// anything that may block. It reports whether more is ready. now is a recent time.
	RunNext(now int64) (more bool)
	// Ready reports whether anything is ready.
	Ready() bool
	// JoinsBy reports whether Join will be called by the given time, if anything is ready.
	JoinsBy(at int64) bool
}

// A Pool is the workers of one Source, whose lock guards it. All methods but
// Init and Resume need that lock held.
type Pool struct {
	mu     *sync.Mutex
	source Source
	clock  clock.Clock
	policy policy

	watching bool
	watchdog *time.Timer // made on first use
	starter  *time.Timer // made on first use
	start    func()      // p.runWorker, bound once so that starting one allocates nothing
}

// Init readies a pool that runs at most limit callbacks at once. In a bubble it starts a
// spare for every backlog, since a wait for the watchdog would show in fake time.
func (p *Pool) Init(mu *sync.Mutex, source Source, c clock.Clock, limit int) {
	*p = Pool{mu: mu, source: source, clock: c, policy: newPolicy(limit, runtime.GOMAXPROCS(0))}
	p.start = p.runWorker
	if c == clock.Fake {
		p.policy = newEagerPolicy(limit)
	}
}

// EnsureWorker makes sure that a worker comes for the backlog.
//
// A go statement would pass the caller's profiler labels, and its exemption from
// FIPS 140, on to other callers' callbacks. A timer's goroutine inherits nothing.
func (p *Pool) EnsureWorker(now int64) {
	if p.needsWorker(now) {
		setTimer(&p.starter, 0, p.start)
	}
}

// Join is for a timer's goroutine with nothing else to do. It reviews the backlog, if
// there is one, and becomes a worker if one is needed. It releases the lock.
func (p *Pool) Join(now int64) {
	if p.source.Ready() {
		p.policy.review(now)
		if p.needsWorker(now) {
			p.work(now)
			return
		}
	}
	p.mu.Unlock()
}

// Release lets go of the lock, for the calling worker to run a callback. backlog
// is whether more is ready behind it. However the callback ends, Resume must follow.
func (p *Pool) Release(now int64, backlog bool) {
	p.policy.busy++
	if !backlog {
		p.policy.drained()
	} else if p.needsWorker(now) {
		go p.start()
	}
	p.mu.Unlock()
}

// Resume takes back the lock that Release let go. It also clears any profiler labels
// that the callback has left, as pprof.Do does those of the context that it is given.
func (p *Pool) Resume() {
	clearLabels()
	p.mu.Lock()
	p.policy.busy--
}

func clearLabels() { pprof.SetGoroutineLabels(context.Background()) }

// needsWorker reports whether the caller must start a worker for the backlog. It sets
// the watchdog if that is needed instead, unless the source's alarm will do as well.
func (p *Pool) needsWorker(now int64) bool {
	r := p.policy.backlog(now)
	if r == watch && !p.watching && !p.source.JoinsBy(now+watchTime*5/4) {
		p.watching = true
		setTimer(&p.watchdog, time.Duration(watchTime), p.runWatchdog)
	}
	return r == startWorker
}

func (p *Pool) runWatchdog() {
	p.mu.Lock()
	p.watching = false
	p.Join(p.clock.Now())
}

func (p *Pool) runWorker() {
	stack.Grow()
	now := p.clock.Now()
	p.mu.Lock()
	p.work(now)
}

// work runs callbacks while any is ready, and releases the lock.
func (p *Pool) work(now int64) {
	clearLabels()   // a timer that the runtime runs on a goroutine's stack passes them on
	defer p.leave() // also if a callback calls Goexit
	for r := p.policy.beginRun(now, 1); r.length > 0 && p.source.Ready(); {
		n := 0
		for more := true; more && n < r.length; n++ {
			more = p.source.RunNext(r.start)
		}
		p.mu.Unlock() // for others' sake: not every callback releases the lock
		now = p.clock.Now()
		p.mu.Lock()
		r = p.policy.endRun(r, n, now)
	}
}

// leave ends a worker, and releases the lock.
func (p *Pool) leave() {
	defer p.mu.Unlock()
	p.policy.workers--
	if p.source.Ready() {
		p.EnsureWorker(p.clock.Now())
		return
	}
	p.policy.drained()
	if p.watching {
		p.watching = false
		p.watchdog.Stop()
	}
}

// setTimer makes *t call f after d, and makes the timer if there is none.
func setTimer(t **time.Timer, d time.Duration, f func()) {
	if *t == nil {
		*t = time.AfterFunc(d, f)
	} else {
		(*t).Reset(d)
	}
}
