package tockweb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	readTimeout = 20 * time.Second
	minFresh    = time.Second
	maxFresh    = time.Minute
	reuseFactor = 10                    // a value is reused for this many times what it took to read
	refreshWait = 50 * time.Millisecond // for a newer value, when an older one could be shown
	slowMargin  = 3 * time.Second       // a reading that takes this much longer than usual is reported
	keepUnused  = time.Minute
	maxEntries  = 100
)

// A cache lets all viewers share their readings, and bounds what those cost. It
// has one reading of a key under way at most, and a fixed number in all. A value
// is reused in proportion to the time that it took to read, so that reading takes
// a small part of the time however large the store is and however many look.
//
// A reading runs on a goroutine of its own, so that a viewer can leave without it
// even if it heeds no context, as a read from a stalled disk does not.
type cache[K comparable, V any] struct {
	read  func(context.Context, K) (V, error)
	slots chan struct{} // one for each reading under way

	mu      sync.Mutex
	entries map[K]*entry[V]
	version int // raised by outdate and invalidate
	needed  int // the version before which readings are invalid
}

// A reading is the latest value of a key, and the latest error. It may have both.
type reading[V any] struct {
	Value V
	At    time.Time // of Value; zero if there is none
	Err   error
}

type entry[V any] struct {
	reading[V]
	version    int // of the cache, when the last reading that finished began; 0 if none has
	freshUntil time.Time
	took, cost time.Duration // the last reading, and the quicker of the last two

	done    chan struct{} // closed when the reading under way ends; nil if there is none
	started time.Time

	used   time.Time
	expiry *time.Timer
}

// A slowError is reported while a reading goes on for longer than a viewer waits.
type slowError struct{ waited time.Duration }

func (e slowError) Error() string {
	return fmt.Sprintf("no answer after %s; still waiting", formatDuration(e.waited))
}

var errTooManyReadings = errors.New("too many readings are waiting for it")

func newCache[K comparable, V any](concurrency int, read func(context.Context, K) (V, error)) *cache[K, V] {
	return &cache[K, V]{read: read, slots: make(chan struct{}, concurrency), entries: map[K]*entry[V]{}, version: 1, needed: 1}
}

// get returns the reading of key, and starts a new one if that is due. It waits
// until the reading under way is as old as maxWait, or for less if there is a
// recent one that has not been invalidated.
func (c *cache[K, V]) get(ctx context.Context, key K, maxWait time.Duration) reading[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.use(key)
	if e == nil {
		return reading[V]{Err: errTooManyReadings}
	}
	wanted := c.version
	if e.version >= c.needed && time.Since(e.freshUntil) < slowMargin {
		maxWait = min(maxWait, refreshWait)
	}
	// A second round follows a reading that began before the cache was invalidated.
	for again := true; again; {
		if e.done == nil && (e.version < wanted || !time.Now().Before(e.freshUntil)) {
			e.done, e.started = make(chan struct{}), time.Now()
			go c.refresh(key, e, c.version)
		}
		again = e.done != nil && c.wait(ctx, e.done, e.started.Add(maxWait)) && e.version < wanted
	}

	r := e.reading
	if waited := time.Since(e.started); e.done != nil && r.Err == nil && (r.At.IsZero() || waited > slowMargin+e.cost) {
		r.Err = slowError{waited}
	}
	return r
}

// wait unlocks c until done is closed, and reports whether that came in time.
func (c *cache[K, V]) wait(ctx context.Context, done <-chan struct{}, deadline time.Time) bool {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-done:
		return true
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	return false
}

// invalidate makes the next get of every key wait for a reading that begins later.
func (c *cache[K, V]) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	c.needed = c.version
}

// outdate makes the next get of every key begin a reading, and wait for it only briefly.
func (c *cache[K, V]) outdate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
}

func (c *cache[K, V]) refresh(key K, e *entry[V], version int) {
	value, took, err := c.readInTurn(key)

	c.mu.Lock()
	defer c.mu.Unlock()
	close(e.done)
	e.done, e.version, e.Err = nil, version, err
	if err != nil {
		// Ask again soon, so that the page recovers when the store does.
		e.freshUntil = time.Now().Add(max(minFresh, took/2))
		return
	}
	e.Value, e.At = value, time.Now()
	if e.took == 0 {
		e.took = took
	}
	e.took, e.cost = took, min(took, e.took) // one stall says little about the next reading
	e.freshUntil = e.At.Add(c.freshFor(e.cost))
}

func (c *cache[K, V]) readInTurn(key K) (value V, took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return value, 0, errTooManyReadings
	}
	start := time.Now()
	value, err = c.read(ctx, key)
	return value, time.Since(start), err
}

// freshFor returns how long to reuse a value of the given cost. Twenty costly keys
// are each read a twentieth as often as one would be, and do not slow a cheap one.
func (c *cache[K, V]) freshFor(cost time.Duration) time.Duration {
	var total time.Duration
	for _, other := range c.entries {
		total += min(other.cost, cost)
	}
	return min(max(reuseFactor*total, minFresh), maxFresh)
}

// use returns the entry of key, and keeps it for another keepUnused. It returns nil
// if the cache is full of readings that are under way.
func (c *cache[K, V]) use(key K) *entry[V] {
	e := c.entries[key]
	if e == nil {
		if len(c.entries) == maxEntries {
			c.evict()
		}
		if len(c.entries) == maxEntries {
			return nil
		}
		e = &entry[V]{}
		e.expiry = time.AfterFunc(keepUnused, func() { c.expire(key, e) })
		c.entries[key] = e
	}
	e.used = time.Now()
	e.expiry.Reset(keepUnused)
	return e
}

// evict drops the least recently used entry that is not being read, if there is one.
func (c *cache[K, V]) evict() {
	var (
		oldest    *entry[V]
		oldestKey K
	)
	for key, e := range c.entries {
		if e.done == nil && (oldest == nil || e.used.Before(oldest.used)) {
			oldest, oldestKey = e, key
		}
	}
	if oldest != nil {
		oldest.expiry.Stop()
		delete(c.entries, oldestKey)
	}
}

func (c *cache[K, V]) expire(key K, e *entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == e && time.Since(e.used) >= keepUnused {
		delete(c.entries, key)
	}
}
