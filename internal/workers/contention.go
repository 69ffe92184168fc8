package workers

import "time"

const (
	// Workers are too many if, of sampleSize returns from a callback, tooManyCollisions
	// find the source's lock taken.
	sampleSize        = 32
	tooManyCollisions = 14

	// ceilingTime is how long a ceiling lasts after the last such sample.
	ceilingTime = int64(10 * time.Millisecond)

	// blockingTime is how long no ceiling is set, after a sign that callbacks block.
	blockingTime = int64(3 * time.Millisecond)
)

// contention puts a ceiling on the workers while they mostly wait for the source's lock.
//
// The length of callbacks cannot show that. Two workers that fight for the lock run fewer
// callbacks than one would, and each callback then seems long enough to deserve them both.
type contention struct {
	returns, collisions int // in the current sample

	ceiling       int
	ceilingUntil  int64
	blockingUntil int64
}

// count notes that a worker has taken the lock after a callback, and whether it had to wait.
func (c *contention) count(collided bool) {
	c.returns++
	if collided {
		c.collisions++
	}
}

// update ends the sample if it is complete. If it had too many collisions, the ceiling
// becomes one less than the workers, unless some have yet to leave for an earlier one.
func (c *contention) update(now int64, workers int) {
	if c.returns < sampleSize {
		return
	}
	if c.collisions*sampleSize >= tooManyCollisions*c.returns && now >= c.blockingUntil {
		if c.allows(now, workers) {
			c.ceiling = max(1, workers-1)
		}
		c.ceilingUntil = now + ceilingTime
	}
	c.returns, c.collisions = 0, 0
}

// allows reports whether so many workers are within the ceiling, if there is one.
func (c *contention) allows(now int64, workers int) bool {
	return workers <= c.ceiling || now >= c.ceilingUntil
}

// raise allows one more worker.
func (c *contention) raise() { c.ceiling++ }

// noteBlocking lifts the ceiling for a while, since the next callback to block will need a
// spare at once.
func (c *contention) noteBlocking(now int64) {
	c.ceilingUntil = 0
	c.blockingUntil = max(c.blockingUntil, now+blockingTime)
}
