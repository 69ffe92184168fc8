package sched_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/sched"
)

var modelSeeds = flag.Uint64("sched.seeds", 150, "seeds for the model of everything together")

// A world drives one group at random through everything that it can do, and keeps its
// own accounts. After each step it has the group verify its invariants.
type world struct {
	t   *testing.T
	g   *sched.Group
	rng *rand.Rand // only for the test's own goroutine

	workers   int
	unbounded bool // the queue has no key, and is never refused for lack of room
	limiters  [limiterCount]*sched.Limiter[int]
	bases     [limiterCount]sched.Limit
	queue     *sched.WorkQueue[int]
	batcher   *sched.Batcher[int, int]
	ctx       context.Context // for the option Context; replaced when it is canceled
	cancelCtx context.CancelFunc
	callers   sync.WaitGroup // of Submit and Do

	mu       sync.Mutex
	running  int
	meters   [limiterCount][keyCount]meter
	tasks    []*account
	series   []*seriesAccount
	subjects [2 * keyCount]subject // the keys of Coalesce, and then of the queue
	values   []*value
	flushed  [keyCount]int // the latest value of each key that a flush has begun with
	unheard  map[*modelError]bool
}

// The limiters of a world. The last is for Coalesce.
const (
	tenants = iota
	accountWide
	tokens
	objects
	limiterCount

	keyCount = 3
)

// An account is what a world knows of one task.
type account struct {
	task      sched.Task
	notBefore time.Time
	subject   *subject // nil unless it coalesces
	plain     bool
	allowed   int
	attempts  int
	canceled  bool
	outcomes  int
}

// A subject is a key whose changes must each be seen by a run that starts after it.
type subject struct {
	unseen map[*int]bool
	busy   bool
}

// A value has been given to the Batcher.
type value struct{ taken, flushed, reported bool }

// A modelError is the error of one attempt.
type modelError struct{ _ byte }

func (*modelError) Error() string { return "failed" }

// hear notes that the user has been given err.
func (w *world) hear(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hearLocked(err)
}

func (w *world) hearLocked(err error) {
	switch e := err.(type) { //nolint:errorlint // it walks the tree itself, to find all
	case *modelError:
		delete(w.unheard, e)
	case *sched.BatchError[int, int]:
		for _, v := range e.Values {
			w.values[v].reported = true
		}
		w.hearLocked(e.Err)
	case interface{ Unwrap() error }:
		w.hearLocked(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			w.hearLocked(part)
		}
	}
}

func (w *world) delay() time.Duration { return time.Duration(w.rng.IntN(3)*w.rng.IntN(10)) * sec }
func (w *world) oneIn(n int) bool     { return w.rng.IntN(n) == 0 }

// A claim is a key of a task.
type claim struct{ limiter, key, cost int }

// options returns some options at random, and the keys among them.
func (w *world) options(mayCost bool) (opts []sched.TaskOption, claims []claim) {
	for _, limiter := range w.rng.Perm(objects) {
		c := claim{limiter, w.rng.IntN(keyCount), 1}
		if limiter == accountWide {
			c.key = 0
		}
		if limiter == tokens && mayCost {
			c.cost = w.rng.IntN(4)
		}
		if w.oneIn(2) {
			opts, claims = append(opts, w.limiters[limiter].Cost(c.key, c.cost)), append(claims, c)
		}
	}
	if w.oneIn(4) {
		opts = append(opts, sched.Priority(w.rng.IntN(3)-1))
	}
	if w.oneIn(6) {
		opts = append(opts, sched.Timeout(2*sec))
	}
	return append(opts, sched.OnRetry(func(_ sched.Info, err error) {
		if cause, ok := errors.AsType[*modelError](err); ok { // and not a batch, which may yet be flushed
			w.hear(cause)
		}
	})), claims
}

// occupy is the heart of every task. It checks the limits, and holds a worker for d.
func (w *world) occupy(claims []claim, d time.Duration, started func()) {
	w.mu.Lock()
	w.running++
	equal(w.t, "over the limit on workers", w.running > w.workers, false)
	for _, c := range claims {
		if err := w.meters[c.limiter][c.key].start(c.cost); err != nil {
			w.t.Errorf("limiter %d, key %d: %v", c.limiter, c.key, err)
		}
	}
	started()
	w.mu.Unlock()
	time.Sleep(d)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running--
	for _, c := range claims {
		w.meters[c.limiter][c.key].running--
	}
}

// attempt ends in one of the ways that an attempt can.
func (w *world) attempt(ctx context.Context, claims []claim, dice uint64, started func()) error {
	w.occupy(claims, time.Duration(dice%4)*sec, started)
	way, err := dice/4%12, new(modelError)
	if way < 5 {
		w.mu.Lock()
		w.unheard[err] = true
		w.mu.Unlock()
	}
	switch way {
	case 0, 1:
		return err
	case 2:
		return sched.Permanent(err)
	case 3:
		return sched.RetryAfter(err, 5*sec)
	case 4:
		panic(err)
	case 5:
		runtime.Goexit()
	}
	return ctx.Err()
}

// dice returns a source of numbers that any goroutine may use.
func (w *world) dice() func() uint64 {
	var mu sync.Mutex
	source := rand.NewPCG(w.rng.Uint64(), 0)
	return func() uint64 {
		mu.Lock()
		defer mu.Unlock()
		return source.Uint64()
	}
}

func (w *world) startOf(a *account) func() {
	return func() {
		a.attempts++
		equal(w.t, "early", time.Now().Before(a.notBefore), false)
		equal(w.t, "started after Cancel or its outcome", a.canceled || a.outcomes > 0, false)
		equal(w.t, "too many attempts", a.attempts > a.allowed, false)
		if a.subject != nil {
			clear(a.subject.unseen)
		}
	}
}

func (w *world) newAccount(d time.Duration) *account {
	a := &account{notBefore: time.Now().Add(d), allowed: 1}
	w.tasks = append(w.tasks, a)
	return a
}

func (w *world) addPlain() {
	d, length := w.delay(), w.delay()/4
	a := w.newAccount(d)
	f := func() { w.occupy(nil, length, w.startOf(a)) }
	a.plain = true
	a.task = []func() sched.Task{
		func() sched.Task { return w.g.Delay(d, f) },
		func() sched.Task { return w.g.DelayJob(d, jobFunc(f)) },
		func() sched.Task { return w.g.Schedule(a.notBefore, f) },
	}[w.rng.IntN(3)]()
}

// change notes a change of s, and returns the option that takes it back if it is refused.
// One that has a context of its own may be dropped with that.
func (w *world) change(s *subject, hasContext bool) sched.TaskOption {
	w.mu.Lock()
	defer w.mu.Unlock()
	ticket := new(int)
	if !hasContext {
		s.unseen[ticket] = true
	}
	return sched.OnDone(func(err error) {
		if errors.Is(err, sched.ErrFull) || errors.Is(err, sched.ErrStopped) {
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(s.unseen, ticket)
		}
	})
}

func (w *world) addTask() {
	d, dice, coalesces, hasContext := w.delay(), w.dice(), w.oneIn(3), w.oneIn(4)
	a := w.newAccount(d)
	a.allowed += w.rng.IntN(3)
	opts, claims := w.options(!coalesces)
	opts = append(opts, sched.Retry(a.allowed, sec, 4*sec), sched.OnDone(func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		a.outcomes++
		w.hearLocked(err)
	}))
	if coalesces {
		key := w.rng.IntN(keyCount)
		a.subject, a.notBefore, a.allowed = &w.subjects[key], time.Time{}, math.MaxInt
		opts = append(opts, w.limiters[objects].Coalesce(key), w.change(a.subject, hasContext))
		claims = append(claims, claim{objects, key, 1})
	}
	f := func(ctx context.Context) error { return w.attempt(ctx, claims, dice(), w.startOf(a)) }
	ctx, way := w.ctx, w.rng.IntN(5)
	if way == 0 && !coalesces {
		a.notBefore = time.Time{}
		w.callers.Go(func() {
			_, _ = sched.Do(ctx, w.g, func(ctx context.Context) (int, error) { return 0, f(ctx) }, opts...) // OnDone hears
		})
		return
	}
	if hasContext {
		opts = append(opts, sched.Context(ctx))
	}
	switch way {
	case 1:
		w.callers.Go(func() { _, _ = w.g.Submit(w.t.Context(), d, f, opts...) }) // OnDone hears
	case 2:
		a.task = w.g.GoAt(time.Now().Add(d), f, opts...)
	default:
		a.task = w.g.Go(d, f, opts...)
	}
}

// steerTask cancels, aborts or resets one of the latest tasks.
func (w *world) steerTask() {
	if len(w.tasks) == 0 {
		return
	}
	a, d := w.tasks[max(0, len(w.tasks)-1-w.rng.IntN(10))], w.delay()
	switch way := w.rng.IntN(3); {
	case way == 0:
		w.mu.Lock()
		defer w.mu.Unlock()
		if a.task.Reset(d) && a.subject == nil {
			a.notBefore = time.Now().Add(d)
		}
	case way == 1 && a.task.Cancel(), way == 2 && a.task.Abort():
		w.mu.Lock()
		defer w.mu.Unlock()
		if a.subject != nil { // Its Task may be that of another.
			clear(a.subject.unseen)
		} else {
			equal(w.t, "canceled twice", a.canceled, false)
			a.canceled = true
		}
	}
}

func (w *world) endContext() {
	w.cancelCtx()
	w.ctx, w.cancelCtx = context.WithCancel(w.t.Context())
}

func (w *world) steerLimit() {
	limiter, key := w.rng.IntN(limiterCount), w.rng.IntN(keyCount)
	l, m := w.limiters[limiter], &w.meters[limiter][key]
	w.mu.Lock()
	defer w.mu.Unlock()
	switch w.rng.IntN(4) {
	case 0:
		m.setLimit(w.limit())
		l.SetLimit(key, m.limit)
	case 1:
		m.setLimit(w.bases[limiter])
		l.ClearLimit(key)
	case 2:
		d := w.delay()
		m.holds = append(m.holds, time.Now().Add(d))
		l.Hold(key, d)
	case 3:
		n := w.rng.IntN(7) - 3
		m.spend(n)
		l.Adjust(key, n)
	}
}

func (w *world) limit() sched.Limit {
	return sched.Limit{Running: w.rng.IntN(3), Every: time.Duration(w.rng.IntN(3)) * sec, Burst: w.rng.IntN(5)}
}

// openClients makes the WorkQueue and the Batcher.
func (w *world) openClients() {
	dice := w.dice()
	opts, claims := w.options(false)
	if w.unbounded {
		opts, claims = opts[len(claims):], nil
	}
	w.queue = sched.NewWorkQueue(w.g, func(ctx context.Context, key int) error {
		s := &w.subjects[keyCount+key]
		defer func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			s.busy = false
		}()
		if dice()%8 == 0 {
			w.queue.Add(key, time.Duration(dice()%2)*time.Minute)
		}
		return w.attempt(ctx, claims, dice(), func() {
			equal(w.t, "a key of the queue runs twice at once", s.busy, false)
			s.busy = true
			clear(s.unseen)
		})
	}, append(opts, sched.OnDone(w.hear))...)

	opts, batchClaims := w.options(true)
	w.batcher = sched.NewBatcher(w.g, 3, 5*sec, func(ctx context.Context, key int, values []int) error {
		roll := dice()
		if roll/4%12 == 5 { // Goexit would hide that it has succeeded.
			roll += 4
		}
		err := w.attempt(ctx, batchClaims, roll, func() {
			equal(w.t, "a batch is too large or out of order", len(values) > 3 || values[0] < w.flushed[key], false)
			w.flushed[key] = values[0]
		})
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, v := range values {
			equal(w.t, "flushed twice", w.values[v].flushed, false)
			w.values[v].flushed = err == nil
		}
		return err
	}, append(opts, sched.Retry(2, sec, sec))...)
}

func (w *world) useQueue() {
	key, hasContext := w.rng.IntN(keyCount), w.oneIn(4)
	s := &w.subjects[keyCount+key]
	if w.oneIn(8) {
		if w.queue.Remove(key) {
			w.mu.Lock()
			defer w.mu.Unlock()
			clear(s.unseen)
		}
		return
	}
	if w.unbounded && !w.g.Stats().Ended && w.oneIn(2) { // These may pass through the queue's inbox.
		for range 4 {
			key = w.rng.IntN(keyCount)
			w.change(&w.subjects[keyCount+key], false)
			w.queue.Add(key, w.delay())
		}
		return
	}
	opts := []sched.TaskOption{w.change(s, hasContext), sched.Priority(w.rng.IntN(4) / 3)}
	if hasContext {
		opts = append(opts, sched.Context(w.ctx))
	}
	w.queue.Add(key, w.delay(), opts...)
}

func (w *world) useBatcher() {
	w.mu.Lock()
	v, n := new(value), len(w.values)
	w.values = append(w.values, v)
	w.mu.Unlock()
	v.taken = w.batcher.Add(w.rng.IntN(keyCount), n) == nil
}

// A seriesAccount is what a world knows of one series.
type seriesAccount struct {
	*sched.Series
	start  time.Time
	audits bool // each of its instants must be counted as a run or as skipped
	told   int
}

const modelPeriod, modelJitter = 7 * sec, 3 * sec

func (w *world) addSeries() {
	overlap, dice := sched.Overlap(w.rng.IntN(3)), w.dice()
	s := &seriesAccount{start: time.Now(), audits: overlap != sched.QueueOne}
	opts, claims := w.options(false)
	opts = append(opts, sched.Retry(1+w.rng.IntN(2), sec, sec), sched.Jitter(modelJitter), sched.OnOverlap(overlap), sched.OnDone(func(error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		s.told++
	}))
	started := func() {}
	if key := w.rng.IntN(2 * keyCount); key < keyCount {
		opts, claims = append(opts, w.limiters[objects].Coalesce(key)), append(claims, claim{objects, key, 1})
		s.audits, started = false, func() { clear(w.subjects[key].unseen) }
	}
	if w.oneIn(4) {
		opts = append(opts, sched.Context(w.ctx))
	}
	s.Series = w.g.Repeat(onTheClock(modelPeriod, 0), func(ctx context.Context) error { return w.attempt(ctx, claims, dice(), started) }, opts...)
	w.series = append(w.series, s)
}

func (w *world) steerSeries() {
	if len(w.series) == 0 || len(w.series) < 3 && w.oneIn(4) {
		w.addSeries()
		return
	}
	switch s := w.series[w.rng.IntN(len(w.series))]; w.rng.IntN(16) {
	case 0:
		s.Stop()
	case 1:
		s.Pause()
		s.audits = false
	case 2, 3:
		s.Resume()
	case 4:
		s.RunNow()
	default:
		s.audits = s.audits && s.Status().Overdue == 0 // Instants that wait for a worker share a run.
		s.Reschedule(onTheClock(modelPeriod, 0))
	}
}

// verify checks what must hold at any time.
func (w *world) verify() {
	synctest.Wait()
	if err := w.g.Verify(); err != nil {
		w.t.Fatal(err)
	}
	for _, s := range w.series {
		status := s.Status()
		if !s.audits || status.Overdue > 0 || status.Next.IsZero() {
			continue
		}
		owed := time.Now().Add(-modelJitter).Truncate(modelPeriod).Sub(s.start.Truncate(modelPeriod)) / modelPeriod
		if counted := int64(status.Runs + status.Skipped); counted < int64(owed) {
			w.t.Fatalf("%d of a series' %d instants are accounted for", counted, owed)
		}
	}
}

func (w *world) steps(n int) {
	wait := func() { time.Sleep(time.Duration(w.rng.IntN(8)) * sec / 2) }
	steps := []func(){
		w.addPlain, w.addTask, w.addTask, w.addTask, w.addTask, w.steerTask, w.steerTask, w.steerLimit, w.steerLimit,
		w.useQueue, w.useQueue, w.useBatcher, w.useBatcher, w.steerSeries, w.steerSeries, wait, wait, wait, wait, wait, wait,
	}
	for range n {
		if w.oneIn(30) {
			w.endContext()
		}
		steps[w.rng.IntN(len(steps))]()
		w.verify()
	}
}

// audit checks the accounts of a group that has finished. If graceful, it was left to
// run all that it had accepted. If handled, it had an error handler.
func (w *world) audit(graceful, handled bool) {
	for _, a := range w.tasks {
		if !a.plain {
			equal(w.t, "outcomes", a.outcomes, 1)
		} else if graceful {
			equal(w.t, "a plain task ran", a.attempts == 1, a.task.Refused() == nil && (!a.canceled || a.attempts == 1))
		}
	}
	for _, s := range w.series {
		equal(w.t, "calls of a series' OnDone", s.told, 1)
	}
	for i, s := range w.subjects {
		equal(w.t, fmt.Sprint("changes of subject ", i, " went unseen"), graceful && len(s.unseen) > 0, false)
	}
	for _, v := range w.values {
		equal(w.t, fmt.Sprintf("a value is flushed or reported: %+v", *v), v.flushed != v.reported, v.taken)
	}
	equal(w.t, "a failure went unheard", handled && len(w.unheard) > 0, false)
	st := w.g.Stats()
	equal(w.t, "pending, running, held, retrying and queued", [5]int{st.Pending, st.Running, st.Held, st.Retrying, w.queue.Len()}, [5]int{})
}

func TestEverythingTogetherKeepsThePromises(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	for seed := range *modelSeeds {
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { explore(t, seed) })
		})
		if !passed {
			return
		}
	}
}

func explore(t *testing.T, seed uint64) {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), unheard: map[*modelError]bool{}}
	w.workers = 1 + w.rng.IntN(8)
	opts, handled := []sched.Option{sched.WithWorkers(w.workers), sched.WithRecover()}, !w.oneIn(8)
	if handled {
		opts = append(opts, sched.WithErrorHandler(w.hear))
	}
	if w.oneIn(2) {
		opts = append(opts, sched.WithMaxPending(3+w.rng.IntN(30)))
	} else {
		w.unbounded = w.oneIn(2)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer time.Sleep(time.Minute) // so that tasks can finish after a failure
	defer cancel()
	w.g = sched.New(ctx, opts...)
	w.ctx, w.cancelCtx = context.WithCancel(t.Context())
	for i := range w.limiters {
		w.bases[i] = w.limit()
		w.limiters[i] = sched.NewLimiter[int](w.g, w.bases[i])
		if w.oneIn(3) {
			w.limiters[i].SetMaxPending(2 + w.rng.IntN(5))
		}
		for key := range keyCount {
			w.meters[i][key].setLimit(w.bases[i])
		}
	}
	for i := range w.subjects {
		w.subjects[i].unseen = map[*int]bool{}
	}
	w.openClients()

	w.steps(150)
	graceful := false
	switch w.rng.IntN(5) {
	case 0:
		cancel()
	case 1:
		w.g.Stop()
	case 2:
		patience, giveUp := context.WithTimeout(ctx, w.delay())
		defer giveUp()
		_ = w.g.Shutdown(patience) // it may or may not be in time
	default:
		graceful = handled
		w.callers.Go(func() { _ = w.g.Shutdown(ctx) }) // Wait returns the same
	}
	w.verify()
	w.steps(20)
	for start := time.Now(); ; time.Sleep(10 * sec) {
		w.verify()
		if st := w.g.Stats(); st.Pending+st.Running == 0 {
			break
		} else if time.Since(start) > 2*time.Hour {
			t.Fatalf("%d tasks are stuck", st.Pending)
		}
	}
	w.hear(w.g.Wait())
	w.callers.Wait()
	w.audit(graceful, handled)
}

// A meter checks the starts of one key against its limit. Where the group may have
// forgotten the key, it allows what a new one would.
type meter struct {
	limit   sched.Limit
	running int
	spent   float64
	at      time.Time // when spent was brought up to date
	holds   []time.Time
}

const meterSlack = 1e-6

func (m *meter) burst() float64 { return float64(max(m.limit.Burst, 1)) }

func (m *meter) spend(n int) {
	if m.limit.Every == 0 {
		m.spent = 0
	} else {
		m.spent = max(m.spent-float64(time.Since(m.at))/float64(m.limit.Every), 0)
		m.spent = max(m.spent+float64(n), 0)
	}
	m.at = time.Now()
}

func (m *meter) setLimit(to sched.Limit) {
	m.spend(0)
	saved := m.burst() - m.spent
	m.limit = to
	if m.spent > meterSlack {
		m.spent = max(m.burst()-saved, 0)
	}
}

func (m *meter) start(cost int) error {
	m.running++
	m.spend(cost)
	for _, until := range m.holds {
		if time.Now().Before(until) {
			return errors.New("a start during a hold")
		}
	}
	if m.limit.Running > 0 && m.running > m.limit.Running || m.spent > m.burst()+meterSlack {
		return fmt.Errorf("%d running and %v spent under %v", m.running, m.spent, m.limit)
	}
	return nil
}
