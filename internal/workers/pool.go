package workers

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A Source has the work. The pool calls it with the lock held.
type Source interface {
	// RunNext runs the first of what is ready, calling Release and Resume around
	// anything that may block. It reports whether more is ready. now is a recent time.
	RunNext(now int64) (more bool)
	// Ready reports whether anything is ready.
	Ready() bool
	// ReadySince returns since when the first of what is ready has been so.
	ReadySince() int64
}

// A Config is what a Pool is made with.
type Config struct {
	Clock   clock.Clock
	Workers int // the most callbacks at once

	// Eager starts a spare for every backlog, so that no callback ever waits for
	// the watchdog.
	Eager bool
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

// Init readies a pool.
func (p *Pool) Init(mu *sync.Mutex, source Source, config Config) {
	*p = Pool{mu: mu, source: source, clock: config.Clock}
	p.start = p.runWorker
	if config.Eager {
		p.policy = newEagerPolicy(config.Workers)
	} else {
		p.policy = newPolicy(config.Workers, runtime.GOMAXPROCS(0))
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

// Join is EnsureWorker for a timer's goroutine with nothing else to do, which
// becomes the worker if one is needed. It releases the lock.
func (p *Pool) Join(now int64) {
	if p.needsWorker(now) {
		p.work(now)
	} else {
		p.mu.Unlock()
	}
}

// Release lets go of the lock, for the calling worker to run a callback. backlog
// is whether more is ready behind it. However the callback ends, Resume must follow.
func (p *Pool) Release(now int64, backlog bool) {
	p.policy.busy++
	if backlog && p.needsWorker(now) {
		go p.start()
		// The runtime keeps the newest goroutine for this P, and others sleep before
		// they steal it. A second spare puts the first within their reach at once.
		if p.policy.reserveWorker() {
			go p.start()
		}
	}
	p.mu.Unlock()
}

// Resume takes back the lock that Release let go. It also clears any profiler labels
// that the callback has left, as pprof.Do does those of the context that it is given.
func (p *Pool) Resume() {
	clearLabels()
	collided := !p.mu.TryLock()
	if collided {
		p.mu.Lock()
	}
	p.policy.resume(collided)
}

func clearLabels() { pprof.SetGoroutineLabels(context.Background()) }

// needsWorker reports whether the caller must start a worker for the backlog. It
// sets the watchdog if that is needed instead.
func (p *Pool) needsWorker(now int64) bool {
	r := p.policy.backlog(now)
	if r == startWatchdog && !p.watching {
		p.watching = true
		p.policy.watch(p.clock.Now())
		setTimer(&p.watchdog, time.Duration(watchdogPeriod), p.review)
	}
	return r == startWorker
}

func (p *Pool) runWorker() {
	now := p.clock.Now()
	p.mu.Lock()
	p.work(now)
}

// work runs callbacks while any is ready, and releases the lock.
func (p *Pool) work(now int64) {
	clearLabels() // a timer that the runtime runs on a goroutine's stack passes them on
	var period uint64
	inCallback := false
	defer func() {
		if inCallback { // it called Goexit
			p.policy.end(period)
		}
		p.leave()
	}()
	if !p.policy.arrive(now) {
		return
	}
	for run := 1; run > 0 && p.source.Ready(); {
		n := 0
		for more := true; more && n < run; n++ {
			period, inCallback = p.policy.begin(), true
			more = p.source.RunNext(now)
			inCallback = false
			p.policy.end(period)
		}
		from := now
		p.mu.Unlock() // for others' sake: not every callback releases the lock
		now = p.clock.Now()
		p.mu.Lock()
		run = p.policy.endRun(n, from, now)
	}
}

// leave ends a worker, and releases the lock.
func (p *Pool) leave() {
	defer p.mu.Unlock()
	p.policy.leave()
	if p.source.Ready() {
		p.EnsureWorker(p.clock.Now())
	} else if p.policy.workers == 0 && p.watching {
		p.watching = false
		p.watchdog.Stop()
	}
}

// review is the watchdog.
func (p *Pool) review() {
	p.mu.Lock()
	now := p.clock.Now()
	if !p.watching || now-p.policy.period.start < watchdogPeriod { // it was stopped too late
		p.mu.Unlock()
		return
	}
	p.watching = false
	if !p.source.Ready() {
		p.policy.review(now, now)
		p.mu.Unlock()
		return
	}
	p.policy.setProcs(runtime.GOMAXPROCS(0))
	p.policy.review(now, p.source.ReadySince())
	p.Join(now)
}

// setTimer makes *t call f after d, and makes the timer if there is none.
func setTimer(t **time.Timer, d time.Duration, f func()) {
	if *t == nil {
		*t = time.AfterFunc(d, f)
	} else {
		(*t).Reset(d)
	}
}
