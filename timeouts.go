package tock

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/index"
	"github.com/tocklib/tock/internal/timeouts"
	"github.com/tocklib/tock/internal/timers"
)

// Timeouts is a map whose keys expire: idle connections, leases, cache entries,
// debounced events. It is safe for concurrent use, also from its own callback,
// holds no goroutine while it waits, and needs no closing.
//
// A key expires when a worker takes it. It is removed before the callback runs, so
// Reset, Get and Delete then report false. Until then it is there and can be renewed,
// even if it is overdue because callbacks are behind. Callbacks may run at the same time, as those of [AfterFunc]
// do, even for one key if it is set again meanwhile.
//
// Timeouts made inside a [testing/synctest] bubble must be used only there, and
// those made outside only outside.
type Timeouts[K comparable, V any] struct {
	config  engine.Config
	seed    maphash.Seed
	expired func(K, V)
	shards  []atomic.Pointer[timeouts.Shard[K, V]] // a power of two of them, each made for its first key
}

const maxKeyShards = 256

// NewTimeouts returns empty Timeouts that call expired with each key whose time
// has come, and its value. It panics if expired is nil.
func NewTimeouts[K comparable, V any](expired func(K, V), opts ...Option) *Timeouts[K, V] {
	if expired == nil {
		panic("tock: nil function")
	}
	t := &Timeouts[K, V]{config: newConfig(opts), seed: maphash.MakeSeed(), expired: expired}
	n := 1
	if t.config.MayShard && t.config.Workers == timers.Unlimited { // a limit needs all keys in one shard
		n = min(1<<bits.Len(uint(2*runtime.GOMAXPROCS(0)-1)), maxKeyShards)
	}
	t.shards = make([]atomic.Pointer[timeouts.Shard[K, V]], n)
	return t
}

// locate returns where the shard of key is kept, and the key's hash within that shard.
func (t *Timeouts[K, V]) locate(key K) (*atomic.Pointer[timeouts.Shard[K, V]], uint32) {
	if len(t.shards) == 0 {
		panic("tock: uninitialized Timeouts; use NewTimeouts")
	}
	hash := maphash.Comparable(t.seed, key)
	return &t.shards[int(hash>>40)&(len(t.shards)-1)], uint32(hash)
}

// lock locks the shard of key, which it makes if there is none.
func (t *Timeouts[K, V]) lock(key K) (*timeouts.Shard[K, V], uint32) {
	p, hash := t.locate(key)
	if p.Load() == nil {
		p.CompareAndSwap(nil, timeouts.NewShard(&t.config, t.expired))
	}
	s := p.Load()
	s.Lock()
	return s, hash
}

// lockIfPresent returns the shard of key, locked, and the key's cell. If key is not
// there, it returns nil and holds no lock.
func (t *Timeouts[K, V]) lockIfPresent(key K) (*timeouts.Shard[K, V], *index.Cell[K]) {
	p, hash := t.locate(key)
	s := p.Load()
	if s == nil {
		return nil, nil
	}
	s.Lock()
	c := s.Find(key, hash)
	if c == nil {
		s.Unlock()
		return nil, nil
	}
	return s, c
}

// eachShard yields the shards that have been made.
func (t *Timeouts[K, V]) eachShard(yield func(*timeouts.Shard[K, V]) bool) {
	for i := range t.shards {
		if s := t.shards[i].Load(); s != nil && !yield(s) {
			return
		}
	}
}

// Set makes key expire with v once d has passed. It replaces whatever value,
// deadline or period key had.
func (t *Timeouts[K, V]) Set(key K, v V, d time.Duration) {
	s, hash := t.lock(key)
	defer s.Unlock()
	s.Put(s.Find(key, hash), key, hash, v, d, false)
}

// SetIfSooner is Set, unless key is already due no later than that would make
// it. It reports whether it set the key.
//
// If it reports false, v is dropped. To gather values into batches, use sched.Batcher.
func (t *Timeouts[K, V]) SetIfSooner(key K, v V, d time.Duration) bool {
	s, hash := t.lock(key)
	defer s.Unlock()
	c := s.Find(key, hash)
	if c != nil && s.Remaining(c) <= max(d, 0) {
		return false
	}
	s.Put(c, key, hash, v, d, false)
	return true
}

// Update is Set with the value that f returns, given the old one and whether key is
// there. Nothing happens to key in between, not even its expiry.
//
// f runs under a lock that other keys share, so it must be brief and must not use t. If
// it panics, key stays as it was. Update panics if f is nil.
func (t *Timeouts[K, V]) Update(key K, d time.Duration, f func(old V, present bool) V) V {
	if f == nil {
		panic("tock: nil function")
	}
	s, hash := t.lock(key)
	defer s.Unlock()
	var old V
	c := s.Find(key, hash)
	if c != nil {
		old = s.Value(c)
	}
	v := f(old, c != nil)
	s.Put(c, key, hash, v, d, false)
	return v
}

// Repeat makes key expire with v every period, and stay, until it is deleted or
// set. It replaces whatever key had. Runs keep their phase and do not overlap:
// an instant that comes while the callback runs is skipped, unless Reset or Repeat
// asked for it during that run, which it then follows.
//
// Repeat panics if period is not positive.
func (t *Timeouts[K, V]) Repeat(key K, v V, period time.Duration) {
	checkPeriod(period)
	s, hash := t.lock(key)
	defer s.Unlock()
	s.Put(s.Find(key, hash), key, hash, v, period, true)
}

// Reset makes key expire once d has passed, and reports whether key was there.
// A repeating key keeps its period, in phase with the new time.
func (t *Timeouts[K, V]) Reset(key K, d time.Duration) bool {
	s, c := t.lockIfPresent(key)
	if c == nil {
		return false
	}
	defer s.Unlock()
	s.Reset(c, d)
	return true
}

// Get returns the value of key, and whether key is there.
func (t *Timeouts[K, V]) Get(key K) (v V, ok bool) {
	s, c := t.lockIfPresent(key)
	if c == nil {
		return v, false
	}
	defer s.Unlock()
	return s.Value(c), true
}

// Remaining returns the time until key next expires, and whether key is there. It is
// zero for a key that is due and waits for a worker.
func (t *Timeouts[K, V]) Remaining(key K) (time.Duration, bool) {
	s, c := t.lockIfPresent(key)
	if c == nil {
		return 0, false
	}
	defer s.Unlock()
	return s.Remaining(c), true
}

// Delete removes key, and returns its value and whether it was there. If it was,
// no further callback starts for it. Delete does not wait for the callback of a
// repeating key that has already been started.
func (t *Timeouts[K, V]) Delete(key K) (v V, ok bool) {
	t.config.CheckBubble(timeouts.Name)
	s, c := t.lockIfPresent(key)
	if c == nil {
		return v, false
	}
	defer s.Unlock()
	_, v = s.Delete(c)
	return v, true
}

// All yields the keys, in no order, each with its value. It removes nothing. The loop
// may use t. A key that is there throughout is yielded once; one that is added, deleted
// or expires meanwhile may or may not be.
func (t *Timeouts[K, V]) All() iter.Seq2[K, V] { return t.visit((*timeouts.Shard[K, V]).Get) }

// Drain deletes the keys one by one, in no order, and yields each with its value.
// Those not reached when the loop breaks stay as they are. The loop may use t;
// a key set meanwhile may or may not be yielded.
func (t *Timeouts[K, V]) Drain() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.config.CheckBubble(timeouts.Name)
		t.visit((*timeouts.Shard[K, V]).Delete)(yield)
	}
}

// visit yields what read returns for each key. It holds no lock across yield.
func (t *Timeouts[K, V]) visit(read func(*timeouts.Shard[K, V], *index.Cell[K]) (K, V)) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for s := range t.eachShard {
			// Going down ends even if the loop adds a key for each that it is given.
			for n := uint32(engine.MaxID); ; {
				s.Lock()
				c := s.Below(n)
				if c == nil {
					s.Unlock()
					break
				}
				n = c.Number()
				key, v := read(s, c)
				s.Unlock()
				if !yield(key, v) {
					return
				}
			}
		}
	}
}

// Len returns the number of keys.
func (t *Timeouts[K, V]) Len() int {
	n := 0
	for s := range t.eachShard {
		s.Lock()
		n += s.Len()
		s.Unlock()
	}
	return n
}

// Stats returns the present figures.
func (t *Timeouts[K, V]) Stats() Stats {
	var st Stats
	for s := range t.eachShard {
		s.Lock()
		s.Count(st.add)
		s.Unlock()
	}
	return st
}
