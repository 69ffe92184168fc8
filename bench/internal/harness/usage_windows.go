package harness

import (
	"syscall"
	"time"
)

// Used returns the process's usage so far.
func Used() Usage {
	self, _ := syscall.GetCurrentProcess() // a constant; it cannot fail
	var created, exited, kernel, user syscall.Filetime
	if err := syscall.GetProcessTimes(self, &created, &exited, &kernel, &user); err != nil {
		panic("harness: GetProcessTimes: " + err.Error())
	}
	span := func(t syscall.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
	}
	return Usage{CPU: span(kernel) + span(user)}
}
