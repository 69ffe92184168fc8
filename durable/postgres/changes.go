package postgres

import (
	"sync"
	"sync/atomic"
)

// changes counts, for each kind that is claimed here, the events after which one
// of its jobs may start sooner. It tells a claimer which kinds to look at first.
// Some events are missed, such as those that no notification announces.
type changes struct {
	mu    sync.RWMutex
	kinds map[string]*atomic.Uint64
}

// counter returns the number of a kind's changes, which are counted from now on.
func (c *changes) counter(kind string) *atomic.Uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds == nil {
		c.kinds = make(map[string]*atomic.Uint64)
	}
	if c.kinds[kind] == nil {
		c.kinds[kind] = new(atomic.Uint64)
	}
	return c.kinds[kind]
}

// note counts a change to each of the kinds, after it was committed.
func (c *changes) note(kinds ...string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, kind := range kinds {
		if n := c.kinds[kind]; n != nil {
			n.Add(1)
		}
	}
}
