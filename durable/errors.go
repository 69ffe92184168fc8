package durable

import (
	"errors"
	"fmt"

	"github.com/tocklib/tock/durable/internal/store"
)

// These errors come wrapped; test for them with [errors.Is].
var (
	// ErrInvalid means that an argument was refused, and that nothing was changed.
	// The error's text names the cause.
	ErrInvalid = store.ErrInvalid
	// ErrNotFound means that no job has the ID.
	ErrNotFound = store.ErrNotFound
	// ErrRunning means that a job cannot be changed because it is running.
	ErrRunning = store.ErrRunning
	// ErrFinished means that a job cannot be canceled because it has finished.
	ErrFinished = store.ErrFinished
	// ErrChanged means that a job no longer has the Version of a [Ref].
	ErrChanged = store.ErrChanged
	// ErrKeyInUse means that a job cannot be retried because another has its key.
	ErrKeyInUse = store.ErrKeyInUse
	// ErrAmbiguous means that a call named no tenant, and that several have the key or
	// the batch.
	ErrAmbiguous = store.ErrAmbiguous
	// ErrNoQueue means that a store opened with [MustExist] found no queue.
	ErrNoQueue = store.ErrNoQueue
	// ErrOldFormat means that a store opened with [MustExist] found a queue that an
	// earlier release wrote, and left it as it was.
	ErrOldFormat = store.ErrOldFormat
	// ErrLeaseLost is the [context.Cause] of a handler's context when its worker
	// could not renew the lease. What the handler returns will not count.
	ErrLeaseLost = store.ErrLeaseLost
	// ErrAborted is the [context.Cause] of a handler's context after [Queue.Abort].
	ErrAborted = store.ErrAborted
	// ErrNotRunning is what [Queue.Health] finds before Run, and once its context has ended.
	ErrNotRunning = errors.New("the queue is not running")
	// ErrClosed means that the store has been closed.
	ErrClosed = store.ErrClosed
)

// wrap says what was being done when err, if any, occurred.
func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("durable: %s: %w", doing, err)
}
