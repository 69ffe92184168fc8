package sched

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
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
// A task that a limit holds back is pending. It has no worker and no goroutine,
// can be canceled, and counts for Wait, Shutdown and [WithMaxPending]. Every
// attempt is a start, so retries and the runs of a series are limited too.
//
// A task may have a key in each of up to eight limiters. It starts when all allow it,
// and all are charged at that instant. Tasks with the same keys and [Priority] start in
// order of deadline. Others take turns at a key that they share, by their first keys, so
// give the tenant's key first. Keys take turns for workers too: a flood of tasks with
// the same keys puts at most one of them ahead of any other task.
//
// With a Burst of 1, two starts of a key are never closer than Every, even if the first
// was late. Lateness is then never made up for, so use a larger Burst to reach the full rate.
//
// A key starts out with its whole burst. Once it has that again, and no task, series,
// hold or limit of its own, it is forgotten and costs no memory.
type Limiter[K comparable] struct {
	limiter
	keys table[K, keyState]
}

// A limiter is the part of a Limiter that does not depend on the type of its keys.
type limiter struct {
	g          *Group
	limit      Limit // of each key that has none of its own
	maxPending int   // of each key
	name       string
	table      keyTable
	spareKeys  spares[keyState]

	// sweeps has the idle keys that are still earning their burst or are on hold,
	// by the time at which to forget them.
	sweeps map[int64][]*keyState
}

// A keyTable is a Limiter's keys, as code that does not know their type sees them.
type keyTable interface {
	remove(slot)
	keyAt(slot) any
	visit(pause func(), f func(*keyState))
}

// NewLimiter returns a Limiter for the tasks of g, which gives each key the same
// limit. It panics if g is nil or a field of limit is negative.
func NewLimiter[K comparable](g *Group, limit Limit) *Limiter[K] {
	require(g != nil && g.parent != nil, "NewLimiter needs a Group made by New")
	l := &Limiter[K]{limiter: limiter{g: g, limit: limit.checked(), maxPending: math.MaxInt}}
	l.table, l.name = &l.keys, reflect.TypeFor[K]().String()
	l.keys.index.KeepsSegment = true
	g.queue.Lock()
	defer g.queue.Unlock()
	g.limiters.add(&l.limiter)
	return l
}

// Key makes a task, or each run of a series, count against key.
//
// The call that is given the option panics if it is on another Group than the
// Limiter's, if it is given two keys of one Limiter or more than eight in all, or if
// key is not equal to itself, as NaN is not.
func (l *Limiter[K]) Key(key K) TaskOption {
	return func(o *taskOptions) { l.claim(o, key, 1, false) }
}

// Cost is Key, but each attempt spends n of key's starts, which may stand for tokens
// or bytes. It is still one task for Limit.Running. Cheaper tasks that come after it
// do not pass it while it waits.
//
// If key has an Every and n is above its Burst, the task is refused with [ErrTooCostly].
// If the Burst is lowered later, it fails with that error. Cost panics if n is negative.
func (l *Limiter[K]) Cost(key K, n int) TaskOption {
	require(n >= 0, "negative cost")
	return func(o *taskOptions) { l.claim(o, key, n, false) }
}

// Coalesce is Key, but keeps key to one pending task. If it has one, that is kept with
// its own function and keys, and stands for the new task too. It gets the earlier
// deadline, the higher [Priority] and all the attempts of either, and no longer ends
// with a [Context] or a series that the new task does not share. The call returns it,
// needs no room, and gives the new task's [OnDone] the error [ErrCoalesced]. A task that
// is running is not pending, so a task added meanwhile is kept, and no change goes unseen.
//
// Retries belong to the key. Their pause grows with its failures in a row, and
// [RetryAfter] holds it. A retry that finds another task pending yields to it, and that
// one runs when the pause is over. A run of a series yields too, and counts as skipped.
//
// A task can coalesce on only one key. For keys that all have the same function, a
// [WorkQueue] is simpler and faster.
func (l *Limiter[K]) Coalesce(key K) TaskOption {
	return func(o *taskOptions) { l.claim(o, key, 1, true) }
}

// SetLimit gives key a limit of its own, which also applies to the tasks that are
// pending. Running tasks are left to finish. The key keeps the starts that it has saved,
// as far as the new Burst holds them, and gains none; only a key that is new or has been
// forgotten has the whole new burst. The key is remembered until [Limiter.ClearLimit].
// SetLimit panics if a field of limit is negative.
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
	l.update(key, func(k *keyState, now int64) { k.holdBack(now, clock.Add(now, d)) })
}

// Adjust spends n more of key's starts, or gives back -n, once the true cost of a task
// is known. What key cannot pay is a debt, which it earns back before anything else
// starts. It never has more than its Burst. A key with no Every is not affected.
func (l *Limiter[K]) Adjust(key K, n int) {
	l.update(key, func(k *keyState, now int64) { l.g.adjust(k, now, n) })
}

// SetMaxPending gives each key room for n pending tasks, as [WithMaxPending] does the
// group, and a full key refuses tasks or makes Submit wait in the same way. So one key
// that is held back cannot fill the group. By default there is no limit. Tasks that
// were accepted stay. SetMaxPending panics if n is not positive.
func (l *Limiter[K]) SetMaxPending(n int) {
	l.mustExist()
	require(n > 0, "non-positive limit on pending tasks")
	l.g.lock()
	defer l.g.unlock()
	l.maxPending = n
	l.g.submitters.checkAllKeys()
}

// SetName names the Limiter for [Group.MostHeld], and so on the web page.
func (l *Limiter[K]) SetName(name string) {
	l.mustExist()
	l.g.lock()
	defer l.g.unlock()
	l.name = name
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
	l.mustExist()
	return hashOf(key)
}

func (l *Limiter[K]) mustExist() {
	require(l != nil && l.g != nil, "nil or uninitialized Limiter; use NewLimiter")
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

// claim adds key to the options. It needs no lock.
func (l *Limiter[K]) claim(o *taskOptions, key K, cost int, coalesce bool) {
	hash, n := l.hash(key), len(o.claims)
	require(n < maxKeys, "a task can have at most eight keys")
	for _, c := range o.claims {
		require(c.ref.owner() != &l.limiter, "a task can have only one key of each Limiter")
	}
	o.claims = slices.Grow(o.claims, 1)[:n+1]
	ref, ok := o.claims[n].ref.(*typedKeyRef[K])
	if !ok {
		ref = new(typedKeyRef[K])
	}
	*ref, o.claims[n] = typedKeyRef[K]{l, key, hash}, claim{ref, cost}
	if coalesce {
		require(o.coalescesAt == 0, "a task can coalesce on only one key")
		o.coalescesAt = uint8(n + 1)
	}
}
