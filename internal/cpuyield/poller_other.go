//go:build !unix

package cpuyield

var poller noPoller

// noPoller stands in where no descriptor can be made ready and waited for.
type noPoller struct{}

func (noPoller) poll()         {}
func (noPoller) polling() bool { return false }
func (noPoller) works() bool   { return false }
