//go:build unix

package harness

import (
	"syscall"
	"time"
)

// Used returns the process's usage so far.
func Used() Usage {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		panic("harness: getrusage: " + err.Error())
	}
	return Usage{CPU: time.Duration(u.Utime.Nano() + u.Stime.Nano())}
}
