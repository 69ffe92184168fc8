package workers

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"testing"
	"time"
)

// A callback computes, then holds the mutex that all share, then sleeps.
type callback struct{ due, compute, hold, sleep time.Duration }

// A simulation runs callbacks under a policy, as a Pool does, in simulated time.
type simulation struct {
	policy    policy
	callbacks []callback // in order of due
	ready     int        // how many have come due
	started   []time.Duration

	now      int64
	events   events
	serial   int
	watching bool
	watched  bool // ever

	freeProcs int
	runnable  []func() // goroutines that wait for a processor
	mutexFree int64    // when the last in the mutex's queue will release it

	// After each callback a worker holds the source's lock for lockCost, and for
	// lockMoveCost more if another had it last. Both are zero unless a test sets them.
	lockCost, lockMoveCost time.Duration
	lockFree               int64
	lockOwner              int

	peak, spawned int
}

type event struct {
	at     int64
	serial int
	do     func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }
func (e events) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(e[i].at, e[j].at), e[i].serial-e[j].serial) < 0
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// What the runtime's side costs.
const (
	startCost   = 2 * time.Microsecond
	handOffCost = time.Microsecond
	tick        = 1 << 20
)

func simulate(p policy, procs int, callbacks []callback) *simulation {
	return (&simulation{policy: p, callbacks: callbacks, freeProcs: procs}).finish()
}

func (s *simulation) finish() *simulation {
	s.after(0, s.ring)
	for len(s.events) > 0 {
		e := heap.Pop(&s.events).(event)
		s.now = e.at
		e.do()
	}
	return s
}

func (s *simulation) after(d time.Duration, do func()) {
	s.serial++
	heap.Push(&s.events, event{s.now + int64(d), s.serial, do})
}

func (s *simulation) backlog() bool { return len(s.started) < s.ready }

// ring is the alarm.
func (s *simulation) ring() {
	for s.ready < len(s.callbacks) && int64(s.callbacks[s.ready].due) <= s.now {
		s.ready++
	}
	if s.ready < len(s.callbacks) {
		s.after(tick, s.ring)
	}
	s.join()
}

func (s *simulation) join() {
	if s.backlog() {
		s.policy.review(s.now)
		s.ensureWorker(s.now)
	}
}

func (s *simulation) ensureWorker(now int64) {
	switch r := s.policy.backlog(now); {
	case r == startWorker:
		s.spawned++
		s.peak = max(s.peak, s.policy.workers)
		s.run(func() { s.after(startCost, s.arrive) })
	case r == watch && !s.watching && s.ready == len(s.callbacks):
		s.watching, s.watched = true, true
		s.after(time.Millisecond, func() {
			s.watching = false
			s.join()
		})
	}
}

// run has a goroutine go on once it has a processor.
func (s *simulation) run(goroutine func()) {
	if s.freeProcs == 0 {
		s.runnable = append(s.runnable, goroutine)
		return
	}
	s.freeProcs--
	goroutine()
}

// yield gives up the caller's processor.
func (s *simulation) yield() {
	s.freeProcs++
	if len(s.runnable) > 0 {
		next := s.runnable[0]
		s.runnable = s.runnable[1:]
		s.run(next)
	}
}

func (s *simulation) arrive() { s.work(s.serial, s.policy.beginRun(s.now, 1), 0) }

func (s *simulation) leave() {
	s.policy.workers--
	s.answerBacklog(s.now)
	s.yield()
}

func (s *simulation) answerBacklog(now int64) {
	if s.backlog() {
		s.ensureWorker(now)
	} else {
		s.policy.drained()
	}
}

// withLock has a worker take the source's lock.
func (s *simulation) withLock(worker int, do func()) {
	if s.lockCost == 0 {
		do()
		return
	}
	s.lockFree = max(s.lockFree, s.now) + int64(s.lockCost)
	if s.lockOwner != worker {
		s.lockOwner = worker
		s.lockFree += int64(s.lockMoveCost)
	}
	s.after(time.Duration(s.lockFree-s.now), do)
}

// work has a worker go on with a run, n callbacks of which are done.
func (s *simulation) work(worker int, r run, n int) {
	if n == r.length || n > 0 && !s.backlog() {
		r, n = s.policy.endRun(r, n, s.now), 0
	}
	if r.length == 0 || !s.backlog() {
		s.leave()
		return
	}
	c := s.callbacks[len(s.started)]
	s.started = append(s.started, time.Duration(s.now))
	s.policy.busy++
	s.answerBacklog(r.start)
	finish := func() {
		s.withLock(worker, func() {
			s.policy.busy--
			s.work(worker, r, n+1)
		})
	}
	s.after(c.compute, func() {
		wait := c.sleep
		if c.hold > 0 { // in order of arrival, which is a mutex at its worst
			s.mutexFree = max(s.mutexFree, s.now) + int64(c.hold+handOffCost)
			wait += time.Duration(s.mutexFree - s.now)
		}
		if wait == 0 {
			finish()
			return
		}
		s.after(wait, func() { s.run(finish) })
		s.yield()
	})
}

// lateness returns a quantile of how late the callbacks started.
func (s *simulation) lateness(t *testing.T, q float64) time.Duration {
	if len(s.started) != len(s.callbacks) || s.policy.workers != 0 {
		t.Fatalf("%d of %d callbacks ran, and %d workers are left", len(s.started), len(s.callbacks), s.policy.workers)
	}
	late := make([]time.Duration, len(s.started))
	for i, at := range s.started {
		late[i] = at - s.callbacks[i].due
	}
	slices.Sort(late)
	return late[int(q*float64(len(late)-1))]
}

func (s *simulation) checkLateness(t *testing.T, q float64, most time.Duration) {
	t.Helper()
	if got := s.lateness(t, q); got > most {
		t.Errorf("quantile %v of lateness is %v, want at most %v", q, got, most)
	}
}

// stream returns n callbacks that come due one every gap.
func stream(n int, gap time.Duration, shape func(i int) callback) []callback {
	callbacks := make([]callback, n)
	for i := range callbacks {
		callbacks[i] = shape(i)
		callbacks[i].due += time.Duration(i) * gap
	}
	return callbacks
}

func all(c callback) func(int) callback { return func(int) callback { return c } }

// every returns brief callbacks, of which every nth sleeps.
func every(n int, sleep time.Duration) func(int) callback {
	return func(i int) callback {
		if i%n == n-1 {
			return callback{compute: 200, sleep: sleep}
		}
		return callback{compute: 200}
	}
}

func TestPolicyKeepsCallbacksOnTimeWithFewWorkers(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	const onTime = tick + 10*us // which is how long the alarm lets a callback wait
	for _, c := range []struct {
		name      string
		procs     int
		callbacks []callback
		quantile  float64
		lateness  time.Duration // at most
		workers   int           // at most
		spawned   int           // at most, if not zero
	}{
		{"brief", 8, stream(100_000, us, all(callback{compute: 200})), 1, onTime, 8, 110},
		{"brief, faster than one worker", 4, stream(100_000, us, all(callback{compute: 2 * us})), 1, 3 * ms, 8, 0},
		{"too brief to share", 4, stream(200_000, 0, all(callback{compute: 50})), 1, 11 * ms, 8, 8},
		{"computing", 4, stream(10_000, 0, all(callback{compute: 20 * us})), 1, 51 * ms, 8, 0},
		{"computing beside 7 blocked for good", 4, stream(10_000, 0, func(i int) callback {
			if i < 7 {
				return callback{sleep: time.Hour}
			}
			return callback{compute: 20 * us}
		}), 1, 55 * ms, 16, 0},
		{"all block for good", 2, stream(10_000, 0, all(callback{sleep: time.Hour})), 1, 35 * ms, 10_000, 0},
		{"all sleep long", 2, stream(50_000, 10*us, all(callback{sleep: 50 * ms})), 0.99, 3 * ms, 5500, 0},
		{"all sleep briefly", 2, stream(50_000, 10*us, all(callback{sleep: 2 * ms})), 0.9, ms, 600, 0},
		{"sleeps get longer", 2, stream(100_000, 10*us, func(i int) callback {
			return callback{sleep: ms + 5*ms*time.Duration(min(i/20_000, 1))}
		}), 0.9, ms, 2500, 0},
		{"1 in 50 sleeps", 2, stream(200_000, 5*us, every(50, 50*ms)), 0.99, onTime, 250, 0},
		{"1 in 5 sleeps briefly", 2, stream(200_000, 5*us, every(5, 3*ms)), 0.95, onTime, 400, 0},
		{"1 in 5,000 sleeps", 2, stream(200_000, 5*us, every(5000, 50*ms)), 1, 2 * onTime, 10, 0},
		{"1 in 50 blocks for good, all at once", 2, stream(100_000, 0, every(50, time.Hour)), 1, 30 * ms, 2010, 0},
		{"a mutex held for 1 µs", 2, stream(100_000, 0, all(callback{hold: us})), 1, 201 * ms, 32, 0},
		{"a mutex held for 10 µs", 2, stream(100_000, 0, all(callback{hold: 10 * us})), 1, 1101 * ms, 64, 0},
		{"a mutex held for 20 µs", 8, stream(20_000, 0, all(callback{hold: 20 * us})), 1, 421 * ms, 128, 0},
		{"a mutex held for 100 µs", 2, stream(5000, 0, all(callback{hold: 100 * us})), 1, 506 * ms, 128, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := simulate(newPolicy(math.MaxInt, c.procs), c.procs, c.callbacks)
			s.checkLateness(t, c.quantile, c.lateness)
			if s.peak > c.workers || c.spawned > 0 && s.spawned > c.spawned {
				t.Errorf("%d workers at once and %d in all, want at most %d and %d", s.peak, s.spawned, c.workers, c.spawned)
			}
		})
	}
}

func TestPolicyKeepsWorkersFromFightingForTheLock(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	const onTime = tick + 10*us // which is how long the alarm lets a callback wait
	for _, c := range []struct {
		name      string
		procs     int
		callbacks []callback
		quantile  float64
		lateness  time.Duration // at most
	}{
		// One worker takes 30 ms for these. Several take 80 ms, all of it in the lock.
		{"brief", 4, stream(100_000, 0, all(callback{compute: 200})), 1, 38 * ms},
		{"computing, on every processor", 4, stream(10_000, 0, all(callback{compute: 20 * us})), 1, 54 * ms},
		{"computing, on as many processors as the lock can feed", 64, stream(50_000, 0, all(callback{compute: 10 * us})), 1, 55 * ms},
		{"brief, then computing", 4, stream(20_000, 0, func(i int) callback {
			if i < 10_000 {
				return callback{compute: 200}
			}
			return callback{compute: 20 * us}
		}), 1, 60 * ms},
		{"brief, then all block", 4, stream(11_000, 0, func(i int) callback {
			if i < 10_000 {
				return callback{compute: 200}
			}
			return callback{sleep: time.Hour}
		}), 1, 20 * ms},
		{"1 in 50 sleeps", 2, stream(200_000, 5*us, every(50, 50*ms)), 0.99, onTime},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &simulation{
				policy: newPolicy(math.MaxInt, c.procs), freeProcs: c.procs, callbacks: c.callbacks,
				lockCost: 100, lockMoveCost: 700,
			}
			s.finish().checkLateness(t, c.quantile, c.lateness)
		})
	}
}

func TestPolicyUsesItsLimitAndNoMore(t *testing.T) {
	callbacks := stream(1000, 0, all(callback{sleep: time.Second}))
	for name, p := range map[string]policy{"usual": newPolicy(100, 2), "eager": newEagerPolicy(100)} {
		s := simulate(p, 2, callbacks)
		if last := s.lateness(t, 1); s.peak != 100 || last.Truncate(time.Second) != 9*time.Second {
			t.Errorf("%s: %d workers at once, and the last callback starts after %v", name, s.peak, last)
		}
	}
}

func TestEagerPolicyNeverWaitsForTheWatchdog(t *testing.T) {
	s := &simulation{
		policy: newEagerPolicy(math.MaxInt), freeProcs: 2, callbacks: stream(10_000, 0, every(50, time.Hour)),
		lockCost: 100, lockMoveCost: 700,
	}
	s.finish()
	if s.watched || len(s.started) != len(s.callbacks) {
		t.Errorf("watchdog set: %t, and %d callbacks ran", s.watched, len(s.started))
	}
}
