package sched

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/rate"
)

// A Limit bounds the tasks of one key. A zero field sets no bound.
type Limit struct {
	Running int           // tasks at once
	Every   time.Duration // one start is earned this often
	Burst   int           // starts that can be saved up; at least 1
}

// String describes l, as in "4 at once, 1 every 100ms, bursts of 10" or "no limit".
func (l Limit) String() string {
	var parts []string
	if l.Running > 0 {
		parts = append(parts, fmt.Sprintf("%d at once", l.Running))
	}
	if l.Every > 0 {
		parts = append(parts, fmt.Sprintf("1 every %v", l.Every))
		if l.Burst > 1 {
			parts = append(parts, fmt.Sprintf("bursts of %d", l.Burst))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no limit")
}

// checked returns l with a Burst of at least 1. It panics if a field is negative.
func (l Limit) checked() Limit {
	require(l.Running >= 0, "negative Limit.Running")
	require(l.Every >= 0, "negative Limit.Every")
	require(l.Burst >= 0, "negative Limit.Burst")
	l.Burst = max(l.Burst, 1)
	return l
}

func (l *Limit) rate() rate.Rate { return rate.Rate{Every: l.Every, Burst: l.Burst} }

// spacesStarts reports whether l sets a least time between any two starts.
func (l *Limit) spacesStarts() bool { return l.Every > 0 && l.Burst == 1 }

// A Limiter bounds the tasks of a Group by key: how many of a key run at once, and
// how often they start. It is safe for concurrent use, also from the group's tasks.
//
// A task that its limit holds back is pending. It has no worker and no goroutine,
// can be cancelled, and counts for Wait, Shutdown and [WithMaxPending]. Every
// attempt is a start, so retries and the runs of a series are limited too.
//
// A key's tasks start in order of deadline, and keys take turns for workers: a flood
// of tasks on one key puts at most one of them ahead of another key's. With a Burst
// of 1, two starts of a key are never closer than Every, even if the first was late.
// Lateness is then never made up for, so use a larger Burst to reach the full rate.
//
// A key starts out with its whole burst. Once it has that again, and no task, series,
// hold or limit of its own, it is forgotten and costs no memory.
type Limiter[K comparable] struct {
	limiter
	keys table[K, keyState]
}

// A limiter is the part of a Limiter that does not depend on the type of its keys.
type limiter struct {
	g     *Group
	limit Limit // of each key that has none of its own
	table interface{ remove(slot) }

	// sweeps has the idle keys that are still earning their burst or are on hold,
	// by the time at which to forget them.
	sweeps map[int64][]*keyState
}

// NewLimiter returns a Limiter for the tasks of g, which gives each key the same
// limit. It panics if g is nil or a field of limit is negative.
func NewLimiter[K comparable](g *Group, limit Limit) *Limiter[K] {
	require(g != nil && g.parent != nil, "NewLimiter needs a Group made by New")
	l := &Limiter[K]{limiter: limiter{g: g, limit: limit.checked()}}
	l.table = &l.keys
	return l
}

// Key makes a task, or each run of a series, count against key.
//
// The call that is given the option panics if it is on another Group than the
// Limiter's, if it is given two keys, or if key is not equal to itself, as NaN is not.
func (l *Limiter[K]) Key(key K) TaskOption {
	return func(o *taskOptions) { l.setKey(o, key, false) }
}

// Coalesce is Key, but keeps key to one pending task. If it has one, that is kept
// with its own function and options, at the earlier of the two deadlines. The call
// returns it, needs no room in the group, and gives the new task's [OnDone] the
// error [ErrCoalesced]. A task that is running is not pending, so a task added
// meanwhile is kept, and no change goes unseen.
//
// A retry that finds another task pending yields to it in the same way. So does a
// run of a series, which then counts as skipped.
func (l *Limiter[K]) Coalesce(key K) TaskOption {
	return func(o *taskOptions) { l.setKey(o, key, true) }
}

// SetLimit gives key a limit of its own, which also applies to the tasks that are
// pending. Running tasks are left to finish, and starts that key has spent are earned
// back at the new rate. The key is remembered until [Limiter.ClearLimit]. SetLimit
// panics if a field of limit is negative.
func (l *Limiter[K]) SetLimit(key K, limit Limit) {
	own := limit.checked()
	l.update(key, func(k *keyState, now int64) { l.g.setLimit(k, now, &own) })
}

// ClearLimit returns key to the Limiter's limit. It does not end a hold.
func (l *Limiter[K]) ClearLimit(key K) {
	l.update(key, func(k *keyState, now int64) { l.g.setLimit(k, now, &l.limit) })
}

// Hold keeps the tasks of key from starting until d has passed, as a server may ask
// with a 429. Running tasks are left to finish. It never shortens an earlier hold.
func (l *Limiter[K]) Hold(key K, d time.Duration) {
	l.update(key, func(k *keyState, now int64) {
		k.holdUntil = max(k.holdUntil, clock.Add(now, d))
		l.g.keyChanged(k, now)
	})
}

// update calls change for key, with the lock held. It takes the lock itself.
func (l *Limiter[K]) update(key K, change func(k *keyState, now int64)) {
	hash := l.hash(key)
	now := l.g.lock()
	defer l.g.unlock()
	k := l.acquire(key, hash, now)
	defer k.release()
	change(k, now)
}

// hash needs no lock.
func (l *Limiter[K]) hash(key K) uint32 {
	require(l != nil && l.g != nil, "nil or uninitialized Limiter; use NewLimiter")
	return hashOf(key)
}

// acquire returns the state of key, which is kept until it is released.
func (l *Limiter[K]) acquire(key K, hash uint32, now int64) *keyState {
	k := l.keys.find(key, hash)
	if k == nil {
		k = l.newKey()
		k.slot = l.keys.add(key, hash, k)
	} else if k.unused() && k.forgetAt() <= now { // The sweep's timing must make no difference.
		k.forgetStarts()
	}
	k.users++
	return k
}

// A keyRef is a Limiter and one of its keys, as code that does not know K sees them.
type keyRef interface {
	owner() *limiter
	acquire(now int64) *keyState
	clear() // drops the references to the Limiter and the key
}

type typedKeyRef[K comparable] struct {
	limiter *Limiter[K]
	key     K
	hash    uint32
}

func (r *typedKeyRef[K]) owner() *limiter             { return &r.limiter.limiter }
func (r *typedKeyRef[K]) acquire(now int64) *keyState { return r.limiter.acquire(r.key, r.hash, now) }
func (r *typedKeyRef[K]) clear()                      { *r = typedKeyRef[K]{} }

// setKey needs no lock.
func (l *Limiter[K]) setKey(o *taskOptions, key K, coalesce bool) {
	hash := l.hash(key)
	require(o.key == nil, "a task can have only one key")
	ref, ok := o.spareKey.(*typedKeyRef[K])
	if !ok {
		ref = new(typedKeyRef[K])
	}
	ref.limiter, ref.key, ref.hash = l, key, hash
	o.key, o.coalesce = ref, coalesce
}
