//go:build !tock_model

package timers

// These mark the places where the model may let another goroutine go on: before a write to
// shared memory, and before a reading of each word that is read without the lock.
func step()               {}
func stepAtState(*Timer)  {}
func stepAtAnchor(*Timer) {}
func stepAtKey(*anchor)   {}

func (s *shard) lock()         { s.Lock() }
func (s *shard) tryLock() bool { return s.TryLock() }
