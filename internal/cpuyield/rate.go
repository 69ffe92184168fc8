package cpuyield

import "time"

// A Rate is how often the runtime is let in. It bounds the delay of waiting goroutines,
// and sets the cost: a pause takes a few hundred nanoseconds, and a poll two system calls.
type Rate struct {
	Pause time.Duration // between one goroutine's calls of Pause
	Poll  time.Duration // between polls of the network, by any goroutine
}

// Normal returns the rate for a process that is not known to be waiting for anything.
func Normal() Rate { return Rate{Pause: 100 * time.Microsecond, Poll: 200 * time.Microsecond} }

// Frequent returns the rate for a process in which waits keep ending. Every pause takes
// one lock of the runtime's, so with many Ps each must pause less often.
func Frequent(procs int) Rate {
	const (
		shortest = 25 * time.Microsecond
		perProc  = 2 * time.Microsecond
	)
	pause := min(max(time.Duration(procs)*perProc, shortest), Normal().Pause)
	return Rate{Pause: pause, Poll: 100 * time.Microsecond}
}
