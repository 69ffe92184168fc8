package durable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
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

// Handle is [Queue.Handle] for a function that takes the decoded payload. If the
// payload does not decode, f is not called and the attempt fails, so that a worker
// with a newer T can take the retry.
func (k Kind[T]) Handle(q *Queue, f func(context.Context, JobInfo, T) error) {
	require(q != nil, "nil queue")
	require(f != nil, "nil function")
	q.Handle(string(k), func(ctx context.Context, job JobInfo) error {
		var args T
		if err := json.Unmarshal(job.Payload, &args); err != nil {
			return fmt.Errorf("decode the payload as %v: %s", reflect.TypeFor[T](), withoutValues(err))
		}
		return f(ctx, job, args)
	})
}

// withoutValues describes an error of json.Unmarshal. The error's own text may quote the
// payload, which must stay out of the log.
func withoutValues(err error) string {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("it is not valid JSON at byte %d", e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		sort, _, _ := strings.Cut(e.Value, " ") // as in "number 1234"
		if e.Field == "" {
			return fmt.Sprintf("a JSON %s does not fit %v", sort, e.Type)
		}
		return fmt.Sprintf("the JSON %s in field %s does not fit %v", sort, e.Field, e.Type)
	}
	return fmt.Sprintf("a value was refused, with an error of type %T", err)
}
