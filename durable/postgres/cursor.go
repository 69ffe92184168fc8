package postgres

import (
	"sync"
	"time"
)

// A timeCursor is where the searches of an index by time begin. They go back to
// the start of the index as often as their [budget] allows.
type timeCursor struct {
	mu     sync.Mutex
	from   time.Time
	rewind budget
}

// start returns where the next search begins; zero is the start of the index.
func (c *timeCursor) start() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rewind.allows(time.Now()) {
		return time.Time{}
	}
	return c.from
}

// restart has the next search begin at the start, whatever that costs.
func (c *timeCursor) restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rewind = budget{}
}

// advance notes that a search from start has left nothing before next.
func (c *timeCursor) advance(start, next time.Time, waste time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.from = next
	if start.IsZero() {
		c.rewind.spend(waste, time.Now())
	}
}
