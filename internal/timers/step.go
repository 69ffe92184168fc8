//go:build !tock_model

package timers

// step marks a place where the model may let another goroutine go on.
func step() {}

func (s *shard) lock()         { s.Lock() }
func (s *shard) tryLock() bool { return s.TryLock() }
