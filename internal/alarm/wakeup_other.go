//go:build !linux || tock_portable

package alarm

// A pollerWakeup does nothing here: the runtime timer is all there is.
type pollerWakeup struct{}

func (*pollerWakeup) set(int64) {}
func (*pollerWakeup) cancel()   {}
