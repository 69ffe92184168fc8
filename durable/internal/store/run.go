package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
)

// A Run is what a handler's context carries of its job, for SetResult and CompleteTx.
type Run struct {
	// Success is the outcome that makes the job done, without its result.
	Success Outcome
	// Lost reports whether the worker has given up the lease.
	Lost      func() bool
	MaxResult int

	mu         sync.Mutex
	result     []byte
	completing bool // CompleteTx has been called
	unsent     bool // the result was set after the last such call
	ended      bool
}

// RunKey is the key of the *Run in a handler's context.
type RunKey struct{}

var errNoRun = Invalidf("the context is not that of a job's handler")

// withRun calls f under the lock of the run in ctx.
func withRun(ctx context.Context, f func(*Run) error) error {
	r, ok := ctx.Value(RunKey{}).(*Run)
	if !ok {
		return errNoRun
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return f(r)
}

// SetResult keeps a copy of result for the outcome of the run in ctx.
func SetResult(ctx context.Context, result []byte) error {
	return withRun(ctx, func(r *Run) error {
		switch {
		case r.ended:
			return Invalidf("the job's run has ended")
		case len(result) > r.MaxResult:
			return Invalidf("result of %d bytes is over the limit of %d", len(result), r.MaxResult)
		}
		r.result, r.unsent = nil, true
		if len(result) > 0 {
			r.result = bytes.Clone(result)
		}
		return nil
	})
}

// Complete begins CompleteTx. It returns the outcome that the caller is to store in the
// user's transaction, if the job still has that ID, kind and lease and is not aborted.
// If it is aborted the caller fails with [ErrAborted], and otherwise with [ErrLeaseLost].
//
// After an error from Complete or from storing, the caller sees to it that the
// transaction cannot commit.
func Complete(ctx context.Context) (o Outcome, err error) {
	err = withRun(ctx, func(r *Run) error {
		r.completing, r.unsent = true, false
		switch {
		case errors.Is(context.Cause(ctx), ErrAborted):
			return ErrAborted
		case r.ended:
			return fmt.Errorf("%w: its handler has returned", ErrLeaseLost)
		case r.Lost():
			return ErrLeaseLost
		}
		o = r.Success
		o.Result = r.result
		return nil
	})
	return o, err
}

// End refuses further calls. It returns the handler's result, and the
// [Outcome.Completion] if the handler called CompleteTx.
func (r *Run) End() (result []byte, completion *Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	if r.completing {
		completion = new(r.Success)
		if r.unsent {
			completion.Result = r.result
		}
	}
	return r.result, completion
}
