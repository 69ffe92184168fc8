package sched_test

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

// A step is one call in a script. The test plays the script to a Limiter and to a
// model that has no queue and no timers, and compares the starts.
//
// Times and durations are random to the nanosecond, so that no two events coincide
// and leave their order open.
type step struct {
	at     time.Duration
	call   string // "go", "coalesce", "cancel", "limit", "clear" or "hold"
	key    int
	d      time.Duration // the delay or the hold
	target int           // the step whose task to cancel
	limit  sched.Limit

	length, pause time.Duration // of each attempt, and between them
	failures      int
}

const modelKeys = 3

func randomScript(rng *rand.Rand) (base sched.Limit, script []step) {
	some := func(most time.Duration) time.Duration { return 1 + time.Duration(rng.Int64N(int64(most))) }
	limit := func() sched.Limit {
		return sched.Limit{Running: rng.IntN(3), Every: time.Duration(rng.IntN(2)) * some(6*sec), Burst: rng.IntN(4)}
	}
	calls := []string{"go", "go", "go", "go", "coalesce", "coalesce", "cancel", "limit", "clear", "hold"}
	var at time.Duration
	for i := range 80 {
		at += some(sec)
		script = append(script, step{
			at: at, call: calls[rng.IntN(len(calls))], key: rng.IntN(modelKeys), d: time.Duration(rng.IntN(2)) * some(5*sec),
			target: rng.IntN(i + 1), limit: limit(), length: some(4 * sec), pause: some(3 * sec), failures: rng.IntN(4) / 2 * rng.IntN(3),
		})
	}
	return limit(), script
}

// play returns the starts, as "step@time". It ends with a Shutdown.
func play(t *testing.T, base sched.Limit, script []step) (starts []string) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		l := sched.NewLimiter[int](g, base)
		var mu sync.Mutex
		tasks := make([]sched.Task, len(script))
		attempts := make([]int, len(script))
		for i, s := range script {
			pass(s.at - time.Since(j.start))
			attempt := func(context.Context) error {
				mu.Lock()
				starts = append(starts, fmt.Sprint(i, "@", time.Since(j.start)))
				mu.Unlock()
				time.Sleep(s.length)
				if attempts[i]++; attempts[i] <= s.failures {
					return sched.RetryAfter(errBoom, s.pause)
				}
				return nil
			}
			switch s.call {
			case "go":
				tasks[i] = g.Go(s.d, attempt, l.Key(s.key), sched.Retry(9, 0, 0))
			case "coalesce": // on keys of their own, where at most one task is pending
				tasks[i] = g.Go(s.d, attempt, l.Coalesce(s.key+modelKeys), sched.Retry(9, 0, 0))
			case "cancel":
				tasks[s.target].Cancel()
			case "limit":
				l.SetLimit(s.key+i%2*modelKeys, s.limit)
			case "clear":
				l.ClearLimit(s.key + i%2*modelKeys)
			case "hold":
				l.Hold(s.key+i%2*modelKeys, s.d)
			}
		}
		is(t, "Shutdown", g.Shutdown(t.Context()), nil)
		equal(t, "held at the end", g.Stats().Held, 0)
	})
	return starts
}

type modelTask struct {
	step, attempts int
	at             time.Duration // when it is due, or when its attempt ends
}

type modelKey struct {
	limit            sched.Limit
	pending, running []*modelTask
	spent            int           // starts that are yet to be earned back
	earningAt        time.Duration // since when the next of them is being earned
	lastStart        time.Duration
	hasStarted       bool // lastStart counts
	used             bool // it has had a start under a rate
	holdUntil        time.Duration
}

func (k *modelKey) earn(now time.Duration) {
	for k.spent > 0 && k.earningAt+k.limit.Every <= now {
		k.spent, k.earningAt = k.spent-1, k.earningAt+k.limit.Every
	}
	if k.spent == 0 {
		k.earningAt = now
	}
}

func (k *modelKey) burst() int { return max(k.limit.Burst, 1) }

// allowedAt returns when the rate next allows a start.
func (k *modelKey) allowedAt() (at time.Duration) {
	if k.limit.Every > 0 && k.spent >= k.burst() {
		at = k.earningAt + k.limit.Every
	}
	if k.limit.Every > 0 && k.burst() == 1 && k.hasStarted {
		at = max(at, k.lastStart+k.limit.Every)
	}
	return at
}

// setLimit keeps the starts that are saved, and the fraction of the next.
func (k *modelKey) setLimit(to sched.Limit, now time.Duration) {
	to.Burst = max(to.Burst, 1)
	from, saved := k.limit, k.burst()-k.spent
	if from.Burst = k.burst(); from != to && from.Every > 0 && k.allowedAt() <= now {
		k.hasStarted = false
	}
	k.limit, k.spent = to, 0
	if k.used = k.used && from.Every > 0 && to.Every > 0; k.used && saved < to.Burst {
		progress := big.NewInt(int64(now - k.earningAt))
		progress.Mul(progress, big.NewInt(int64(to.Every))).Div(progress, big.NewInt(int64(from.Every)))
		k.spent, k.earningAt = to.Burst-saved, now-time.Duration(progress.Int64())
	}
}

// add returns the task that is then pending for the caller.
func (k *modelKey) add(t *modelTask, coalesce bool, now time.Duration) *modelTask {
	if coalesce && len(k.pending) > 0 {
		k.pending[0].at = min(k.pending[0].at, max(t.at, now))
		return k.pending[0]
	}
	k.pending = append(k.pending, t)
	slices.SortStableFunc(k.pending, func(a, b *modelTask) int { return cmp.Compare(a.at, b.at) })
	return t
}

// advance does all that happens to a key from one time up to another, and returns the starts.
func (k *modelKey) advance(script []step, base sched.Limit, hasOwnLimit bool, now, until time.Duration) (starts []string) {
	for {
		startAt, endAt := until+1, until+1
		if len(k.pending) > 0 && (k.limit.Running == 0 || len(k.running) < k.limit.Running) {
			startAt = max(now, k.pending[0].at, k.holdUntil, k.allowedAt())
		}
		slices.SortFunc(k.running, func(a, b *modelTask) int { return cmp.Compare(a.at, b.at) })
		if len(k.running) > 0 {
			endAt = k.running[0].at
		}
		if now = min(startAt, endAt); now > until {
			break
		}
		k.earn(now)
		if now == endAt {
			t := k.running[0]
			k.running = k.running[1:]
			if s := script[t.step]; t.attempts <= s.failures {
				t.at = now + s.pause
				if s.call == "coalesce" { // RetryAfter holds the key, and a pending task makes the retry.
					k.holdUntil = max(k.holdUntil, t.at)
					k.add(t, true, now).at = t.at
				} else {
					k.add(t, false, now)
				}
			}
			continue
		}
		t := k.pending[0]
		t.attempts, t.at = t.attempts+1, now+script[t.step].length
		k.pending, k.running = k.pending[1:], append(k.running, t)
		k.lastStart, k.hasStarted = now, true
		if k.limit.Every > 0 {
			k.spent, k.used = k.spent+1, true
		}
		starts = append(starts, fmt.Sprint(t.step, "@", now))
	}
	k.earn(until)
	hasBurst := k.spent == 0 && k.allowedAt() <= until
	if len(k.pending)+len(k.running) == 0 && !hasOwnLimit && k.holdUntil <= until && hasBurst {
		*k = modelKey{limit: base} // an idle key is forgotten
	}
	return starts
}

// predict is play for the model.
func predict(base sched.Limit, script []step) (starts []string) {
	var (
		keys [2 * modelKeys]modelKey
		own  [2 * modelKeys]bool
		now  time.Duration
	)
	for i := range keys {
		keys[i].limit = base
	}
	advance := func(until time.Duration) {
		for i := range keys {
			starts = append(starts, keys[i].advance(script, base, own[i], now, until)...)
		}
		now = until
	}
	tasks := make([]*modelTask, len(script))
	for i, s := range script {
		advance(s.at)
		switch n := s.key + i%2*modelKeys; s.call {
		case "go":
			tasks[i] = keys[s.key].add(&modelTask{step: i, at: now + s.d}, false, now)
		case "coalesce":
			tasks[i] = keys[s.key+modelKeys].add(&modelTask{step: i, at: now + s.d}, true, now)
		case "cancel":
			for n := range keys {
				keys[n].pending = slices.DeleteFunc(keys[n].pending, func(t *modelTask) bool { return t == tasks[s.target] })
			}
		case "limit":
			keys[n].setLimit(s.limit, now)
			own[n] = true
		case "clear":
			keys[n].setLimit(base, now)
			own[n] = false
		case "hold":
			keys[n].holdUntil = max(keys[n].holdUntil, now+s.d)
		}
	}
	advance(1000 * time.Hour)
	return starts
}

func TestLimiterStartsTasksExactlyWhenAModelDoes(t *testing.T) {
	for seed := range uint64(300) {
		base, script := randomScript(rand.New(rand.NewPCG(seed, 11)))
		got, want := play(t, base, script), predict(base, script)
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: starts are\n%v\nwant\n%v", seed, got, want)
		}
	}
}
