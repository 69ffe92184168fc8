package durable

import (
	"errors"
	"fmt"

	"github.com/tocklib/tock/durable/internal/store"
)

// These errors come wrapped; test for them with [errors.Is].
var (
	// ErrNotFound means that no job has the ID.
	ErrNotFound = store.ErrNotFound
	// ErrRunning means that a job cannot be changed because it is running.
	ErrRunning = errors.New("the job is running")
	// ErrKeyInUse means that a job cannot be retried because another has its key.
	ErrKeyInUse = store.ErrKeyInUse
	// ErrNoQueue means that a store opened with [MustExist] found no queue.
	ErrNoQueue = store.ErrNoQueue
	// ErrLeaseLost is the [context.Cause] of a handler's context when its worker
	// could not renew the lease. The handler's result will not count.
	ErrLeaseLost = errors.New("the job's lease was lost")
	// ErrAborted is the [context.Cause] of a handler's context after [Queue.Abort].
	ErrAborted = errors.New("the job was aborted")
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
