package workers

import (
	"math"
	"time"
)

const (
	// watchdogPeriod is just under the millisecond to which an idle runtime rounds it.
	watchdogPeriod = int64(900 * time.Microsecond)

	// Callbacks are sorted by their length, which includes taking them from the source.
	tiny  = int64(100 * time.Nanosecond)  // the source's lock is the bottleneck
	short = int64(400 * time.Nanosecond)  // one worker is cheapest, while it keeps up
	slow  = int64(100 * time.Microsecond) // it has probably waited for something
	long  = int64(10 * time.Millisecond)  // longer than a queue for a lock should take

	// longProgress is what a long callback counts for as progress.
	longProgress = int64(4 * time.Microsecond)

	// maxRun is the most callbacks between two readings of the clock, which costs as
	// much as a short callback. It is also how many in a row prove that they are short.
	maxRun = 16

	// spareTime is how long spares are started among short callbacks, after a sign
	// that one worker is not enough.
	spareTime = int64(50 * time.Millisecond)

	// slumpPeriods is how long throughput stays under half its best before the work
	// is taken to have changed.
	slumpPeriods = 8
)

// A policy decides how many workers there are. It has no clock and starts nothing.
//
// While callbacks are short and one worker keeps up, there is only that one, since
// a second would just fight for the lock. Otherwise a worker with a backlog behind
// it starts a spare, until there are size workers. Spares without limit would
// breed by the ten thousand behind one contended mutex, so only review raises the
// size. Workers that mostly wait for the source's own lock are cut back by contention.
type policy struct {
	limit int // of workers, set by the user
	procs int
	base  int // the least size
	size  int

	workers int // started or about to be
	busy    int // workers in a callback; the others are about to look for work

	lastRun    int64 // when a worker last began a run
	shortAt    int64 // when one last finished a full run of short callbacks
	spareUntil int64 // until then, spares are started even among short callbacks

	best   float64 // callbacks a nanosecond, when the size was last raised for this backlog
	slump  int     // periods in a row under half of best
	period period

	contention contention
}

// A period is what the workers have done since the watchdog was set.
type period struct {
	number   uint64
	start    int64
	begun    int   // callbacks that began in it and have not finished
	finished int64 // callbacks
	running  int64 // the time in runs that were not slow
	progress int64 // running, and a fixed time for each other run
	fastest  int64 // the least mean length of the callbacks in a full run
}

// A response is what a backlog needs.
type response int

const (
	nothing       response = iota // a worker is coming, or none may
	startWorker                   // which has been counted
	startWatchdog                 // unless it is set
)

// newPolicy returns a policy for at most limit workers on procs processors.
func newPolicy(limit, procs int) policy {
	p := policy{limit: limit, shortAt: -watchdogPeriod}
	p.setProcs(procs)
	return p
}

// newEagerPolicy returns a policy that starts a spare for every backlog.
func newEagerPolicy(limit int) policy {
	return policy{
		limit: limit, base: limit, size: limit, spareUntil: math.MaxInt64,
		contention: contention{blockingUntil: math.MaxInt64},
	}
}

func (p *policy) setProcs(procs int) {
	p.procs, p.base = procs, max(8, 2*procs)
	p.size = max(p.size, p.base)
}

// backlog answers callbacks that wait.
func (p *policy) backlog(now int64) response {
	if p.workers > p.busy || p.workers >= p.limit {
		return nothing
	}
	if p.workers > 0 && (p.oneIsEnough(now) || !p.contention.allows(now, p.workers+1)) {
		if now-p.lastRun < slow {
			return startWatchdog
		}
		// The workers have blocked.
		p.startSpares(now)
		p.contention.raise()
	}
	if !p.reserveWorker() {
		return startWatchdog
	}
	return startWorker
}

// reserveWorker counts a new worker, if there is room for one.
func (p *policy) reserveWorker() bool {
	if p.workers >= min(p.size, p.limit) {
		return false
	}
	p.workers++
	return true
}

// oneIsEnough reports whether callbacks have lately been short, and nothing else.
func (p *policy) oneIsEnough(now int64) bool {
	return now-p.shortAt < watchdogPeriod && now >= p.spareUntil
}

func (p *policy) startSpares(now int64) { p.spareUntil = max(p.spareUntil, now+spareTime) }

// arrive notes that a new worker has started. It reports false if another is
// running short callbacks, in which case the new one should leave.
func (p *policy) arrive(now int64) bool {
	if p.workers > 1 && p.oneIsEnough(now) && now-p.lastRun < slow {
		return false
	}
	p.lastRun = max(p.lastRun, now)
	return true
}

// leave notes that a worker has ended.
func (p *policy) leave() {
	p.workers--
	if p.size > p.base {
		p.size = min(p.size, p.base+2*p.workers)
	}
	if p.workers == 0 {
		p.best = 0
	}
}

// begin notes that a worker takes a callback, and returns the argument for end.
func (p *policy) begin() (period uint64) {
	p.period.begun++
	return p.period.number
}

// resume notes that a busy worker has the lock again, and whether it found it taken.
func (p *policy) resume(collided bool) {
	p.busy--
	p.contention.count(collided)
}

// end notes that a callback has finished.
func (p *policy) end(period uint64) {
	if period == p.period.number {
		p.period.begun--
	}
	p.period.finished++
}

// endRun notes that a worker ran n callbacks from one time to another. It returns
// how many it may run before it reads the clock again, or zero if it should leave.
func (p *policy) endRun(n int, from, to int64) int {
	took := to - from
	switch {
	case took < slow:
		p.period.running += took
		p.period.progress += took
	case took < long:
		p.period.progress += slow
	default:
		p.period.progress += longProgress
	}
	if took >= watchdogPeriod {
		p.startSpares(to)
	}
	if took >= watchdogPeriod || p.workers > p.base {
		p.contention.noteBlocking(to)
	}
	p.contention.update(to, p.workers)
	next := 1
	if took <= int64(n)*short {
		next = min(2*n, maxRun)
		if n == maxRun {
			if p.shortAt > from && p.oneIsEnough(to) {
				return 0 // another worker has done the same meanwhile
			}
			p.shortAt = to
			p.period.fastest = min(p.period.fastest, took/maxRun)
		}
	}
	if p.workers > p.size || !p.contention.allows(to, p.workers) {
		return 0
	}
	p.lastRun = max(p.lastRun, to)
	return next
}

// watch begins a period.
func (p *policy) watch(now int64) {
	p.period = period{number: p.period.number + 1, start: now, fastest: math.MaxInt64}
}

// review ends a period, at the end of which callbacks have waited since the given time.
func (p *policy) review(now, waitingSince int64) {
	if now-waitingSince < watchdogPeriod/2 {
		p.best = 0
		return
	}
	elapsed := now - p.period.start
	throughput := float64(p.period.finished) / float64(elapsed)
	if throughput < p.best/2 {
		p.slump++
	} else {
		p.slump = 0
	}
	alwaysRunning := p.period.running >= elapsed/2
	if alwaysRunning {
		p.contention.raise() // to find out whether another worker would help by now
	} else {
		p.contention.noteBlocking(now)
	}
	switch {
	case alwaysRunning:
		// Some worker is always running. More would gain nothing, once there is one
		// for each processor besides those that spent the period in one callback.
		stalled := p.busy - p.period.begun
		p.size = max(p.base, stalled+p.procs)
		if p.period.fastest < tiny {
			return
		}
	case p.period.progress < elapsed/2:
		// The workers are blocked.
		p.size, p.best = max(p.size, 2*p.workers), 0
	case throughput > 1.25*p.best || p.slump >= slumpPeriods:
		// The workers wait, but keep coming back. If each waits for something of its own,
		// twice as many do twice as much. If they queue for a lock, they do no more.
		p.size, p.best = max(p.size, 2*p.workers), throughput
	default:
		p.size = max(p.base, p.size-1-p.size/64)
	}
	p.startSpares(now)
}
