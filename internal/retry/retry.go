// Package retry holds what groups and durable queues agree on about trying
// again: the marks an error can carry, and the pause between attempts.
package retry

import (
	"errors"
	"math/rand/v2"
	"time"
)

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

type afterError struct {
	error
	delay time.Duration
}

func (e *afterError) Unwrap() error { return e.error }

// MarkPermanent returns err, marked as not worth another attempt.
func MarkPermanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// MarkAfter returns err, marked as not to be retried sooner than d.
func MarkAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &afterError{err, d}
}

// IsPermanent reports whether err, or an error it wraps, is marked permanent.
func IsPermanent(err error) bool {
	_, ok := findMark[*permanentError](err)
	return ok
}

// After returns the least pause that err, or an error it wraps, asks for.
func After(err error) (time.Duration, bool) {
	if e, ok := findMark[*afterError](err); ok {
		return e.delay, true
	}
	return 0, false
}

// findMark is errors.AsType, but finds nothing where a method of err panics, as
// Unwrap of a nil pointer may.
func findMark[M error](err error) (mark M, ok bool) {
	defer func() { _ = recover() }()
	return errors.AsType[M](err)
}

// Backoff returns the pause after the given number of failures. Its ceiling
// starts at first and doubles up to longest. The pause is random within the
// ceiling's upper half, so that what failed together does not retry together.
func Backoff(failures int, first, longest time.Duration) time.Duration {
	ceiling := longest
	if shift := max(failures-1, 0); first <= longest>>shift {
		ceiling = first << shift
	}
	if ceiling <= 0 {
		return 0
	}
	return ceiling - rand.N(ceiling/2+1)
}
