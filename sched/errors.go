package sched

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tocklib/tock/internal/retry"
)

var (
	// ErrFull is why a task is refused at the limit of [WithMaxPending]. At that of
	// [Limiter.SetMaxPending] the error names the key as the cause, and [errors.Is]
	// finds ErrFull in it.
	ErrFull = errors.New("sched: group is full")

	// ErrTooCostly is why a task is refused whose [Limiter.Cost] is above the Burst
	// of its key, and so could never start.
	ErrTooCostly = errors.New("sched: cost is above the key's burst")

	// ErrStopped is why a group that has ended, in any way, refuses a task, and
	// why [Group.Stop] drops one.
	ErrStopped = errors.New("sched: group has stopped")

	// ErrCoalesced is what [OnDone] gets for a task that [Limiter.Coalesce] left
	// out, because its key had one pending. It is never an error of the group.
	ErrCoalesced = errors.New("sched: task was coalesced with a pending one")
)

// keyFullError is ErrFull for a key.
type keyFullError struct{}

func (keyFullError) Error() string { return "sched: key is full" }
func (keyFullError) Unwrap() error { return ErrFull }

// A TaskError is an error of a task or series that has a [Name].
type TaskError struct {
	Name string
	Err  error
}

// Error returns the name and the text of Err.
func (e *TaskError) Error() string { return fmt.Sprintf("%s: %v", e.Name, e.Err) }

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

// A KeyError is an error of a key of a [WorkQueue].
type KeyError[K comparable] struct {
	Key K
	Err error
}

// Error returns the key and the text of Err.
func (e *KeyError[K]) Error() string { return fmt.Sprintf("%v: %v", e.Key, e.Err) }

// Unwrap returns Err.
func (e *KeyError[K]) Unwrap() error { return e.Err }

// A BatchError says why a batch of a [Batcher] was not flushed.
type BatchError[K comparable, V any] struct {
	Key    K
	Values []V
	Err    error
}

// Error returns the key, the number of values and the text of Err.
func (e *BatchError[K, V]) Error() string {
	return fmt.Sprintf("batch of %d for %v: %v", len(e.Values), e.Key, e.Err)
}

// Unwrap returns Err.
func (e *BatchError[K, V]) Unwrap() error { return e.Err }

// An endedBetweenAttempts is the outcome of a task that ended while it waited for a
// retry. It is made under the lock, where fmt.Errorf would call the user's Error.
type endedBetweenAttempts struct{ why, last error }

func (e *endedBetweenAttempts) Error() string {
	return fmt.Sprintf("%v; the last attempt failed: %v", e.why, e.last)
}

func (e *endedBetweenAttempts) Unwrap() []error { return []error{e.why, e.last} }

// manyErrors joins errors as [errors.Join] does, but its text has only the first few.
type manyErrors struct{ all []error }

func (e *manyErrors) Error() string {
	const shown = 5
	if len(e.all) <= shown {
		return errors.Join(e.all...).Error()
	}
	return fmt.Sprintf("%v\nand %d more", errors.Join(e.all[:shown]...), len(e.all)-shown)
}

func (e *manyErrors) Unwrap() []error { return e.all }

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
// than d. Under [Limiter.Coalesce] and in a [WorkQueue] it holds back the whole key.
// The result wraps err and has its text. RetryAfter(nil, d) is nil.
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
