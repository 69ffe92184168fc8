package soak

import (
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock"
)

// far is a delay that no round waits for.
const far = 24 * time.Hour

// A round is one playing of a scenario: it starts a batch of things, disturbs
// them, and waits for them all. Only its actor may make random choices.
type round struct {
	*soak
	*rand.Rand
	name     string
	horizon  time.Duration // of its delays
	accounts []*account
}

func (s *soak) playRound(name string, random *rand.Rand, play func(*round)) {
	r := &round{soak: s, Rand: random, name: name}
	r.horizon = time.Duration(r.spread(1e4, 5e7))
	if r.oneIn(100) {
		r.horizon = time.Second // to come down through more of the wheel's levels
	}
	watchdog := time.AfterFunc(*patience, func() {
		r.failf("lost: still waiting after %v\n%s", *patience, stacks())
	})
	defer watchdog.Stop()
	play(r)
	r.settle()
}

func (r *round) failf(format string, args ...any) { r.soak.failf(r.name+": "+format, args...) }

func (r *round) open() *account {
	a := &account{round: r}
	r.accounts = append(r.accounts, a)
	return a
}

// settle waits for every run that is owed.
func (r *round) settle() {
	for _, a := range r.accounts {
		for !a.close() {
			time.Sleep(time.Millisecond)
		}
	}
	r.accounts = nil
}

func (r *round) oneIn(n int) bool { return r.IntN(n) == 0 }

// spread returns a number from low to high, with every magnitude as likely.
func (r *round) spread(low, high float64) int {
	return int(low * math.Pow(high/low, r.Float64()))
}

// delay returns a delay within the horizon, or now and then one that has passed.
func (r *round) delay() time.Duration {
	if r.oneIn(50) {
		return -time.Duration(r.IntN(2))
	}
	return time.Duration(r.Int64N(int64(r.horizon)))
}

// anyDelay is delay, but now and then far or beyond.
func (r *round) anyDelay() time.Duration {
	if r.oneIn(10) {
		return [...]time.Duration{far, 1000 * far, math.MaxInt64}[r.IntN(3)]
	}
	return r.delay()
}

func (r *round) period() time.Duration { return 1 + time.Duration(r.Int64N(int64(r.horizon/4))) }

func (r *round) tick() time.Duration { return time.Duration(r.spread(1e3, 1e7)) }

// wheelOptions returns options for a Wheel or Timeouts of the round's own.
func (r *round) wheelOptions() []tock.Option {
	opts := []tock.Option{tock.WithTick(r.tick())}
	if r.oneIn(3) {
		opts = append(opts, tock.WithWorkers(r.spread(1, 64)))
	}
	return opts
}

// mischief returns something for a callback to do: nearly always nothing.
func (r *round) mischief() func() {
	switch r.IntN(300) {
	case 0:
		return func() {
			r.exited.Add(1)
			runtime.Goexit()
		}
	case 1:
		d := time.Duration(r.spread(1e3, 5e6))
		return func() {
			r.blocked.Add(1)
			tock.Sleep(d)
		}
	}
	return func() {}
}

// callback returns a function that does then, and counts as a run of a.
func callback(a *account, then func()) func() {
	return func() {
		defer a.record(now())
		then()
	}
}

// repeater returns a callback that must not overlap itself, and that calls stop
// from its nth run.
func (r *round) repeater(a *account, n int, stop func()) func() {
	var runs atomic.Int64
	var running atomic.Bool
	mischief := r.mischief()
	return callback(a, func() {
		if running.Swap(true) {
			r.failf("doubled: two runs overlap")
		}
		defer running.Store(false)
		if runs.Add(1) == int64(n) {
			a.stop(func() bool { stop(); return false }) // none is owed beyond this one
		}
		mischief()
	})
}

// A handle controls something that runs once.
type handle struct {
	*account
	cancel  func() bool
	move    func(time.Duration) bool
	revives bool // move starts it again if it is not pending
}

// churn starts up to 50,000 things, and stops and resets them as they come due,
// also from each other's callbacks. It leaves none far off.
func (r *round) churn(start func(a *account, d time.Duration, f func()) handle) {
	handles := make([]handle, r.spread(1, 50_000))
	for i := range handles {
		a, d, then := r.open(), r.anyDelay(), r.mischief()
		if i > 0 && r.oneIn(20) {
			victim := handles[r.IntN(i)]
			then = func() { victim.stop(victim.cancel) }
		}
		a.start(d, func() { handles[i] = start(a, d, callback(a, then)) })
		for r.oneIn(2) {
			handles[r.IntN(i+1)].disturb(r.anyDelay())
		}
	}
	for _, h := range handles {
		// Choose in any case, so that the seed alone decides the choices.
		if d := r.delay(); h.owesFar() {
			h.disturb(d)
		}
	}
}

// disturb resets h to d or, for a third of the values of d, stops it.
func (h handle) disturb(d time.Duration) {
	if d%3 == 2 {
		h.stop(h.cancel)
	} else {
		h.reset(d, h.revives, h.move)
	}
}
