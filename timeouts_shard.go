package tock

import (
	"maps"
	"math"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/index"
)

// A keyShard holds the keys of Timeouts that hash to it. Its methods need the
// lock held.
//
// A key and its deadline lie in the index, and its value in the queue. Postponing
// changes only the index, so among a million keys it waits for one cache miss. The
// queue learns the new deadline when the old one comes.
type keyShard[K comparable, V any] struct {
	engine.Queue[entry[V]]
	index       index.Table[K]        // its deadlines are not rounded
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

func newKeyShard[K comparable, V any](config *engine.Config, expired func(K, V)) *keyShard[K, V] {
	s := &keyShard[K, V]{expired: expired}
	s.Init(config, s.fire)
	s.Postponed = s.postponed
	return s
}

func idOf[K comparable](c *index.Cell[K]) engine.ID { return engine.ID(c.Number()) }

func (s *keyShard[K, V]) cell(id engine.ID) *index.Cell[K] {
	return s.index.ByNumber(s.Value(id).hash, uint32(id))
}

// put makes key expire after d, and again at that period if it is repeating.
func (s *keyShard[K, V]) put(key K, e entry[V], now int64, d time.Duration, repeating bool) {
	c := s.index.Find(key, e.hash)
	if c == nil {
		id := s.Add(now, s.Config().Deadline(now, d), e).ID()
		s.index.Insert(key, e.hash, uint32(id), clock.Add(now, d))
		if repeating {
			s.repeatOf(id).period = d
		}
		return
	}
	id := idOf(c)
	s.SetValue(id, e)
	if repeating {
		s.repeatOf(id).period = d
	} else {
		s.endRepeat(id)
	}
	if s.Filed(id) || repeating {
		s.reset(c, now, d)
	} else { // it was repeating, and its callback is running
		s.move(c, now, d)
	}
}

// repeatOf makes an entry a repeating one, if it is not.
func (s *keyShard[K, V]) repeatOf(id engine.ID) *repeat {
	if s.repeats == nil {
		s.repeats = map[engine.ID]*repeat{}
	}
	if s.repeats[id] == nil {
		s.repeats[id] = new(repeat)
		s.peakRepeats = max(s.peakRepeats, len(s.repeats))
	}
	return s.repeats[id]
}

func (s *keyShard[K, V]) endRepeat(id engine.ID) {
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

// reset makes a key due after d.
func (s *keyShard[K, V]) reset(c *index.Cell[K], now int64, d time.Duration) {
	if r := s.repeats[idOf(c)]; r != nil && r.running {
		c.Deadline, r.moved = clock.Add(now, d), true
		return // resume will file it
	}
	// The entry is filed no later than its old deadline with the most rounding.
	config := s.Config()
	if d > 0 && config.Deadline(now, d) >= config.Round(c.Deadline, math.MaxInt64) {
		c.Deadline = clock.Add(now, d)
	} else {
		s.move(c, now, d)
	}
}

// move files a key anew, due after d.
func (s *keyShard[K, V]) move(c *index.Cell[K], now int64, d time.Duration) {
	c.Deadline = clock.Add(now, d)
	s.Move(idOf(c), now, s.Config().Round(c.Deadline, d))
}

// postponed returns when an entry that has come out of the queue is really due.
func (s *keyShard[K, V]) postponed(id engine.ID, now int64) int64 {
	deadline := s.cell(id).Deadline
	return s.Config().Round(deadline, time.Duration(deadline-now))
}

// deadline returns when a key is next due.
func (s *keyShard[K, V]) deadline(c *index.Cell[K], now int64) int64 {
	if r := s.repeats[idOf(c)]; r != nil && r.running && !r.moved {
		return nextInPhase(c.Deadline, r.period, now-1)
	}
	return c.Deadline
}

func (s *keyShard[K, V]) get(id engine.ID) (K, V) { return s.cell(id).Key, s.Value(id).value }

func (s *keyShard[K, V]) delete(id engine.ID) (K, V) {
	s.endRepeat(id)
	e := s.Remove(id)
	return s.index.Delete(e.hash, uint32(id)), e.value
}

// stop deletes a key that has not expired.
func (s *keyShard[K, V]) stop(id engine.ID) (K, V) {
	s.stopped++
	if s.Len() == 1 {
		s.RequestCleanup() // which stops the alarm, unless another key has come
	}
	return s.delete(id)
}

func (s *keyShard[K, V]) fire(id engine.ID) {
	var key K
	var value V
	if r := s.repeats[id]; r == nil {
		key, value = s.delete(id)
	} else {
		key, value = s.get(id)
		r.running, r.moved = true, false
		defer s.resume(id, r) // also after Goexit
	}
	s.Call(func() { s.expired(key, value) })
}

// resume files a repeating entry after a run, unless it has been deleted or set.
func (s *keyShard[K, V]) resume(id engine.ID, r *repeat) {
	if s.repeats[id] != r {
		return
	}
	c, now := s.cell(id), s.Config().Clock.Now()
	c.Deadline = s.deadline(c, now)
	r.running = false
	s.Move(id, now, s.Config().Round(c.Deadline, min(r.period, time.Duration(c.Deadline-now))))
}
