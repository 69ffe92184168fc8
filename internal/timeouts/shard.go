// Package timeouts is one shard of a tock.Timeouts.
package timeouts

import (
	"maps"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/epoch"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/index"
)

// Name is how panics name a Timeouts.
const Name = "tock: Timeouts"

// A Shard holds the keys that hash to it. Its methods need the lock held.
//
// A key and its deadline lie in the index, and its value in the queue. Postponing
// changes only the index, so among a million keys it waits for one cache miss. The
// queue learns the new deadline when the old one comes.
type Shard[K comparable, V any] struct {
	queue       engine.Queue[entry[V]]
	index       index.Table[K] // a deadline here is no earlier than the queue's, and may be a stamp
	config      *engine.Config
	stamps      bool                  // deadlines may be stamps of package epoch
	repeats     map[engine.ID]*repeat // nil unless a key repeats
	peakRepeats int
	expired     func(K, V)
	stopped     uint64
}

type entry[V any] struct {
	value V
	hash  uint32
}

type repeat struct {
	period  time.Duration
	running bool // the entry is not filed meanwhile, so runs cannot overlap
	moved   bool // the deadline was set after the last run started
}

// NewShard returns an empty Shard.
func NewShard[K comparable, V any](config *engine.Config, expired func(K, V)) *Shard[K, V] {
	s := &Shard[K, V]{config: config, expired: expired}
	s.stamps = config.Clock == clock.Real && config.Tick >= engine.DefaultTick
	s.queue.Init(config, s.fire)
	s.queue.Postponed = s.postponed
	return s
}

// Lock takes the shard's lock.
func (s *Shard[K, V]) Lock() { s.queue.Lock() }

// Unlock releases it.
func (s *Shard[K, V]) Unlock() { s.queue.Unlock() }

// Len returns the number of keys.
func (s *Shard[K, V]) Len() int { return s.queue.Len() }

// Count tells add the shard's figures.
func (s *Shard[K, V]) Count(add func(pending int, stopped uint64, overdue time.Duration, lateness *histogram.Counts)) {
	var overdue time.Duration
	if now, current := clock.ReadSurely(); current == s.config.Clock {
		overdue = s.queue.Overdue(now)
	}
	add(s.Len(), s.stopped, overdue, &s.queue.Lateness)
}

// Find returns the cell of key, or nil.
func (s *Shard[K, V]) Find(key K, hash uint32) *index.Cell[K] { return s.index.Find(key, hash) }

// Below returns the cell with the highest number under n, or nil.
func (s *Shard[K, V]) Below(n uint32) *index.Cell[K] {
	if id, ok := s.queue.LiveBelow(engine.ID(n)); ok {
		return s.cell(id)
	}
	return nil
}

// Value returns the value of a key.
func (s *Shard[K, V]) Value(c *index.Cell[K]) V { return s.queue.Value(idOf(c)).value }

// Get returns a key and its value.
func (s *Shard[K, V]) Get(c *index.Cell[K]) (K, V) { return c.Key, s.Value(c) }

func idOf[K comparable](c *index.Cell[K]) engine.ID { return engine.ID(c.Number()) }

func (s *Shard[K, V]) cell(id engine.ID) *index.Cell[K] {
	return s.index.ByNumber(s.queue.Value(id).hash, uint32(id))
}

// after returns the deadline that is d from now, and the time from which that delay counts.
// The deadline is a stamp if one is to be had. A repeating key never gets one, since its later
// runs are counted from the deadline, which must be exact.
func (s *Shard[K, V]) after(d time.Duration, repeating bool) (since, deadline int64) {
	if !s.stamps {
		now := s.config.Now(Name)
		return now, clock.Add(now, d)
	}
	if stamp, ok := epoch.Stamp(d); ok && !repeating && s.queue.ArmedBy(stamp) && !s.queue.IsShort(d) {
		return engine.LongAgo, stamp
	}
	now := s.config.Now(Name)
	epoch.Note(now, d)
	return now, epoch.ExactFrom(now, clock.Add(now, d))
}

// Put makes key expire with v after d, and again at that period if it is repeating. c is
// what Find has returned for it.
func (s *Shard[K, V]) Put(c *index.Cell[K], key K, hash uint32, v V, d time.Duration, repeating bool) {
	since, deadline := s.after(d, repeating)
	if c == nil {
		id := s.queue.Add(since, deadline, entry[V]{v, hash}).ID()
		s.index.Insert(key, hash, uint32(id), deadline)
		if repeating {
			s.repeatOf(id).period = d
		}
		return
	}
	id := idOf(c)
	s.queue.SetValue(id, entry[V]{v, hash})
	if repeating {
		s.repeatOf(id).period = d
	} else {
		s.endRepeat(id)
	}
	if s.queue.Filed(id) || repeating {
		s.reset(c, s.repeats[id], since, deadline, d)
	} else { // it was repeating, and its callback is running
		c.Deadline = deadline
		s.queue.Move(id, since, deadline)
	}
}

// repeatOf makes an entry a repeating one, if it is not.
func (s *Shard[K, V]) repeatOf(id engine.ID) *repeat {
	if s.repeats == nil {
		s.repeats = map[engine.ID]*repeat{}
	}
	if s.repeats[id] == nil {
		s.repeats[id] = new(repeat)
		s.peakRepeats = max(s.peakRepeats, len(s.repeats))
	}
	return s.repeats[id]
}

func (s *Shard[K, V]) endRepeat(id engine.ID) {
	if s.repeats == nil {
		return
	}
	delete(s.repeats, id)
	switch n := len(s.repeats); { // a map does not shrink by itself
	case n == 0:
		s.repeats, s.peakRepeats = nil, 0
	case n < s.peakRepeats/16:
		s.repeats, s.peakRepeats = maps.Collect(maps.All(s.repeats)), n
	}
}

// Reset makes a key due after d.
func (s *Shard[K, V]) Reset(c *index.Cell[K], d time.Duration) {
	var r *repeat
	if s.repeats != nil {
		r = s.repeats[idOf(c)]
	}
	since, deadline := s.after(d, r != nil)
	s.reset(c, r, since, deadline, d)
}

func (s *Shard[K, V]) reset(c *index.Cell[K], r *repeat, since, deadline int64, d time.Duration) {
	later := deadline >= c.Deadline
	c.Deadline = deadline
	switch {
	case r != nil && r.running:
		r.moved = true // resume will file it
	case d <= 0 || s.queue.IsShort(d) || !later && deadline < s.queue.Deadline(idOf(c)):
		s.queue.Move(idOf(c), since, deadline)
	}
}

// postponed returns when an entry that has come out of the queue is really due.
func (s *Shard[K, V]) postponed(id engine.ID, now int64) int64 {
	c := s.cell(id)
	if s.isStamp(id, c) && c.Deadline <= now {
		c.Deadline = epoch.Settle(c.Deadline)
	}
	return c.Deadline
}

func (s *Shard[K, V]) isStamp(id engine.ID, c *index.Cell[K]) bool {
	return s.stamps && epoch.IsStamp(c.Deadline) && s.repeats[id] == nil
}

// Remaining returns the time until a key is next due. For a stamp it is a little less.
func (s *Shard[K, V]) Remaining(c *index.Cell[K]) time.Duration {
	now := s.config.Now(Name)
	deadline := s.next(c, now)
	if s.isStamp(idOf(c), c) {
		deadline = epoch.Earliest(deadline)
	}
	return time.Duration(max(deadline-now, 0))
}

// next returns when a key is next due.
func (s *Shard[K, V]) next(c *index.Cell[K], now int64) int64 {
	if r := s.repeats[idOf(c)]; r != nil && r.running && !r.moved {
		return clock.NextInPhase(c.Deadline, r.period, now-1)
	}
	return c.Deadline
}

// Delete removes a key that has not expired.
func (s *Shard[K, V]) Delete(c *index.Cell[K]) (K, V) {
	s.stopped++
	if s.Len() == 1 {
		s.queue.DisarmLater()
	}
	return s.remove(idOf(c))
}

func (s *Shard[K, V]) remove(id engine.ID) (K, V) {
	s.endRepeat(id)
	e := s.queue.Remove(id)
	return s.index.Delete(e.hash, uint32(id)), e.value
}

func (s *Shard[K, V]) fire(id engine.ID) {
	var key K
	var value V
	if r := s.repeats[id]; r == nil {
		key, value = s.remove(id)
	} else {
		key, value = s.cell(id).Key, s.queue.Value(id).value
		r.running, r.moved = true, false
		defer s.resume(id, r) // also after Goexit
	}
	s.queue.Call(func() { s.expired(key, value) })
}

// resume files a repeating entry after a run, unless it has been deleted or set.
func (s *Shard[K, V]) resume(id engine.ID, r *repeat) {
	if s.repeats[id] != r {
		return
	}
	c, now := s.cell(id), s.config.Clock.Now()
	c.Deadline = s.next(c, now)
	since := min(now, c.Deadline-int64(r.period))
	if r.moved {
		since = now
	}
	r.running = false
	s.queue.Move(id, since, c.Deadline)
}
