//go:build tock_model

package engine

// HoldCleanup keeps the shard from ever setting its cleanup timer.
func (s *Shard[E]) HoldCleanup() { s.cleanup.set.Store(true) }

// RingAt does on the calling goroutine what the alarm and a worker would at the given time.
func (s *Shard[E]) RingAt(now int64) {
	s.now, s.armedSlack = max(s.now, now), 0
	s.advance()
	for s.wheel.Ready() {
		(*source[E])(s).RunNext(s.now)
	}
}
