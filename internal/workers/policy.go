package workers

import (
	"math"
	"time"
)

const (
	// watchTime is about how long a backlog is left to workers that may have blocked. It
	// is just under the millisecond to which an idle runtime rounds it.
	watchTime = int64(900 * time.Microsecond)

	// Callbacks are sorted by their length, which includes taking them from the source.
	tiny  = int64(time.Microsecond)       // a second worker would only fight for the lock
	brief = int64(10 * time.Microsecond)  // a second worker costs more than one of these
	slow  = int64(100 * time.Microsecond) // it has probably waited for something

	// maxRun is the most callbacks between two readings of the clock, which costs as
	// much as a tiny callback.
	maxRun = 16

	// patience is how long a sign of blocking or overload counts, and a slump must last.
	patience = 16 * watchTime
)

// A policy decides how many workers there are. It has no clock and starts nothing.
//
// While callbacks are brief and one worker keeps up, there is only that one. Otherwise a
// worker with a backlog behind it starts a spare, until there are size workers. Spares
// without limit would breed by the ten thousand behind one contended mutex. So under a
// backlog that lasts, only review raises the size.
type policy struct {
	limit int // of workers, set by the user
	base  int // the least size
	size  int

	workers int    // started or about to be
	busy    int    // workers in a callback; the others are about to look for work
	runs    uint64 // how many have begun

	mean       int64 // the length of recent callbacks, none counted as more than slow
	activeAt   int64 // when a run last began or ended
	spareUntil int64 // until then, spares are started even among brief callbacks

	// Of the backlog, if there is one.
	watched  bool
	reviewAt int64 // when it began, or was last reviewed
	finished int64 // callbacks since then
	bestGap  int64 // the time from one finish to the next, when the size was last raised
	steadyAt int64 // when that time was last less than twice bestGap
}

// A run is the callbacks that one worker takes between two readings of the clock.
type run struct {
	number uint64
	start  int64
	length int // the most callbacks; zero tells the worker to leave
}

// A response is what a backlog needs.
type response int

const (
	nothing     response = iota // a worker is coming, or none may
	startWorker                 // which has been counted
	watch                       // a call of review, in about watchTime
)

// newPolicy returns a policy for at most limit workers on procs processors. It takes
// callbacks to be slow until it has seen otherwise.
func newPolicy(limit, procs int) policy {
	base := max(8, 2*procs)
	return policy{limit: limit, base: base, size: base, mean: slow}
}

// newEagerPolicy returns a policy that starts a spare for every backlog.
func newEagerPolicy(limit int) policy {
	return policy{limit: limit, base: limit, size: limit, spareUntil: math.MaxInt64}
}

func (p *policy) wantsSpare(now int64) bool { return p.mean > brief || now < p.spareUntil }
func (p *policy) startSpares(now int64)     { p.spareUntil = max(p.spareUntil, now+patience) }

// grow allows twice as many workers as there are.
func (p *policy) grow() { p.size = max(p.size, 2*p.workers) }

// backlog answers callbacks that wait.
func (p *policy) backlog(now int64) response {
	if !p.watched {
		p.watched, p.reviewAt, p.finished, p.bestGap = true, now, 0, math.MaxInt64
	}
	switch {
	case p.workers > p.busy || p.workers >= p.limit:
		return nothing
	case p.workers >= p.size:
		return watch
	case p.workers > 0 && !p.wantsSpare(now) && now-p.activeAt < slow:
		return watch
	}
	p.workers++
	return startWorker
}

// drained notes that no callback waits. The workers are keeping up, so however many of
// them have blocked, the next backlog may have as many again.
func (p *policy) drained() {
	p.watched, p.size = false, p.base
	p.grow()
}

// beginRun notes that a worker begins a run of at most n callbacks.
func (p *policy) beginRun(now int64, n int) run {
	p.runs++
	p.activeAt = max(p.activeAt, now)
	return run{p.runs, now, n}
}

// endRun notes that a worker has run n callbacks, and returns its next run.
func (p *policy) endRun(r run, n int, now int64) run {
	took := now - r.start
	each := took / int64(n)
	p.mean += (min(each, slow) - p.mean) / maxRun
	p.finished += int64(n)
	p.activeAt = max(p.activeAt, now)
	if took >= watchTime {
		p.startSpares(now)
	}
	switch {
	case r.number != p.runs && !p.wantsSpare(now): // a later worker can do without this one
		return run{}
	case p.workers > p.size && took >= slow:
		return run{}
	case each <= tiny:
		return p.beginRun(now, min(2*r.length, maxRun))
	}
	return p.beginRun(now, 1)
}

// review adjusts the workers to a backlog that has lasted.
func (p *policy) review(now int64) {
	elapsed := now - p.reviewAt
	if !p.watched || elapsed < watchTime/2 {
		return
	}
	gap := elapsed / max(p.finished, 1)
	p.reviewAt, p.finished = now, 0
	if gap/2 < p.bestGap {
		p.steadyAt = now
	}
	if gap < tiny && now-p.activeAt < slow {
		return
	}
	p.startSpares(now)
	switch {
	case gap > watchTime/4 || p.size <= p.workers && now-p.activeAt > watchTime/2:
		p.grow() // The workers are blocked.
	case gap < p.bestGap-p.bestGap/5 || now-p.steadyAt > patience:
		// The workers keep coming back. If each waits for something of its own, twice as
		// many do twice as much. If they queue for a lock or a processor, they do no more.
		p.grow()
		p.bestGap = gap
	default:
		p.size = max(p.base, p.size-1-p.size/32)
	}
}
