package durable

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// A Kind is a kind of job whose payload is a T, as JSON. Declare one where both
// the code that enqueues and the handler can see it:
//
//	const Welcome durable.Kind[User] = "welcome"
type Kind[T any] string

// Job returns a job of this kind, whose other fields the caller may then set.
func (k Kind[T]) Job(args T) (Job, error) {
	if err := store.CheckName("kind", string(k)); err != nil {
		return Job{}, wrap("encode job", err)
	}
	payload, err := json.Marshal(&args) // by pointer, to find the methods that Unmarshal will
	if err != nil {
		return Job{}, wrap(fmt.Sprintf("encode job of kind %q", k), err)
	}
	return Job{Kind: string(k), Payload: payload}, nil
}

// Handle is [Queue.Handle] for a function that takes the decoded payload. A job
// whose payload does not decode is dead at once, and f is not called.
func (k Kind[T]) Handle(q *Queue, f func(context.Context, JobInfo, T) error) {
	require(q != nil, "nil queue")
	require(f != nil, "nil function")
	q.Handle(string(k), func(ctx context.Context, job JobInfo) error {
		var args T
		if err := json.Unmarshal(job.Payload, &args); err != nil {
			return sched.Permanent(fmt.Errorf("decode the payload as %T: %w", args, err))
		}
		return f(ctx, job, args)
	})
}
