package durable

import (
	"errors"
	"fmt"
	"time"
)

// longestSilence is how long a call to the store may go unanswered in a healthy queue.
const longestSilence = 10 * time.Second

// Health returns nil if Run is going, and its latest claim, heartbeat and outcome each
// reached the store. Otherwise it says which did not and why, or is [ErrNotRunning]. A call
// that has had no answer for 10 s counts as failed.
//
// It makes no query, so it suits a readiness probe.
func (q *Queue) Health() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	w := q.worker
	if w == nil || w.runCtx.Err() != nil {
		return fmt.Errorf("durable: %w", ErrNotRunning)
	}
	var claims error
	for _, p := range w.pools {
		if claims == nil && len(p.kinds) > 0 {
			claims = p.claims.problem()
		}
	}
	return errors.Join(wrap("claim jobs", claims), wrap("renew leases", w.heartbeats.problem()), wrap("store outcomes", w.outcomes.problem()))
}

// A contact is how the calls of one loop to the store are going. It is guarded by Queue.mu.
type contact struct {
	err   error     // of the latest call that has returned
	began time.Time // of the call in progress, if any
}

func (c *contact) problem() error {
	if silence := age(c.began, time.Now()); c.err == nil && silence > longestSilence {
		return fmt.Errorf("the store has not answered for %v", silence.Round(time.Second))
	}
	return c.err
}

// calling notes that a call begins. It returns the function that notes how it ended.
func (w *worker) calling(c *contact) func(*error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c.began = time.Now()
	return func(err *error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		*c = contact{err: *err}
	}
}
