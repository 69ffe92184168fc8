//go:build tock_model

package timers

// The model sets these.
var (
	step                      func()
	stepAtState, stepAtAnchor func(*Timer)
	stepAtKey                 func(*anchor)
	awaitUnlocked, locked     func(*shard)
)

func (s *shard) lock() {
	awaitUnlocked(s)
	s.Lock()
	locked(s)
}

func (s *shard) tryLock() bool {
	step()
	ok := s.TryLock()
	if ok {
		locked(s)
	}
	return ok
}
