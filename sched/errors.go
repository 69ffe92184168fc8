package sched

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tocklib/tock/internal/retry"
)

var (
	// ErrFull is why a group at its [WithMaxPending] limit refuses a task.
	ErrFull = errors.New("sched: group is full")

	// ErrStopped is why a group that has ended, in any way, refuses a task, and
	// why [Group.Stop] drops one.
	ErrStopped = errors.New("sched: group has stopped")

	// ErrCoalesced is what [OnDone] gets for a task that [Limiter.Coalesce] left
	// out, because its key had one pending. It is never an error of the group.
	ErrCoalesced = errors.New("sched: task was coalesced with a pending one")
)

// A TaskError is an error of a task or series that has a [Name].
type TaskError struct {
	Name string
	Err  error
}

// Error returns the name and the text of Err.
func (e *TaskError) Error() string { return fmt.Sprintf("%s: %v", e.Name, e.Err) }

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

// An endedBetweenAttempts is the outcome of a task that ended while it waited for a
// retry. It is made under the lock, where fmt.Errorf would call the user's Error.
type endedBetweenAttempts struct{ why, last error }

func (e *endedBetweenAttempts) Error() string {
	return fmt.Sprintf("%v; the last attempt failed: %v", e.why, e.last)
}

func (e *endedBetweenAttempts) Unwrap() []error { return []error{e.why, e.last} }

// A PanicError is a task's panic, caught under [WithRecover].
type PanicError struct {
	Value any    // given to panic
	Stack []byte // of the task, at the panic
}

// Error returns the value and the stack.
func (e *PanicError) Error() string {
	return fmt.Sprintf("sched: task panicked: %v\n\n%s", e.Value, e.Stack)
}

// Unwrap returns the value, if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// Permanent marks err as not worth retrying. The result wraps err and has its
// text. Permanent(nil) is nil.
func Permanent(err error) error { return retry.MarkPermanent(err) }

// RetryAfter marks err so that a retry, if any attempt is left, comes no sooner
// than d. The result wraps err and has its text. RetryAfter(nil, d) is nil.
func RetryAfter(err error, d time.Duration) error { return retry.MarkAfter(err, d) }

// onlyRepeats reports whether err says no more than one of the causes does: it
// wraps one, and joins no other error to it. If a method of err panics, as that of
// a nil pointer may, the answer is no.
func onlyRepeats(err error, causes []error) bool {
	defer func() { _ = recover() }()
	if !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		return false
	}
	for ; err != nil && !slices.Contains(causes, err); err = errors.Unwrap(err) {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			return !slices.ContainsFunc(joined.Unwrap(), func(part error) bool { return !onlyRepeats(part, causes) })
		}
	}
	return true
}
