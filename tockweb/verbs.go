package tockweb

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/tocklib/tock/durable"
)

// A verb is an action on jobs, with the page's words for it.
type verb struct {
	action durable.Action
	past   string
	didOne string // has a %d for the job's ID

	// For all the jobs of a list.
	lists       []string // the values of the parameter "state" for which it is offered
	consequence string
	whyNone     string
}

var (
	retryVerb = &verb{
		action: durable.ActionRetry, past: "retried", didOne: "Made job %d due now, with all its attempts ahead of it.",
		// To run all that are done again is more likely to be a slip than a wish.
		lists:       []string{"waiting", retryingWord, "dead", "canceled"},
		consequence: "Each becomes due now, whenever it was to run, with all its attempts ahead of it. Of the jobs that share a key, only the newest is counted.",
		whyNone:     "Either no job matches, or each that does has a newer one with its key.",
	}
	cancelVerb = &verb{
		action: durable.ActionCancel, past: "canceled", didOne: "Canceled job %d.",
		lists: []string{"waiting", retryingWord}, consequence: "None of them will run, unless it is retried.", whyNone: "No job matches.",
	}
	deleteVerb = &verb{
		action: durable.ActionDelete, past: "deleted", didOne: "Deleted job %d.",
		lists:       []string{"waiting", retryingWord, "done", "dead", "canceled"},
		consequence: "This cannot be undone. A job that was enqueued with Once can be enqueued again once it is deleted.",
		whyNone:     "No job matches.",
	}
	abortVerb = &verb{action: durable.ActionAbort, didOne: "Asked job %d to abort. Its handler is told to stop, and it will not be retried."}
)

func (v *verb) name() string { return string(v.action) }

func versionOf(job durable.JobInfo) string { return strconv.FormatInt(job.Version, 10) }

// onJob returns the action on one job. The store checks the version as it acts.
func onJob(v *verb) action {
	return func(r *request, ctx context.Context) (string, error) {
		queue, id, err := r.job()
		if err != nil {
			return "", err
		}
		version, err := strconv.ParseInt(r.query.Get("version"), 10, 64)
		if err != nil || version == 0 { // zero would match any
			return "", missingParameter("version")
		}
		defer queue.store.jobsChanged()
		q := queue.store.queue
		switch _, err = q.Apply(ctx, v.action, durable.Ref{ID: id, Version: version}); {
		case errors.Is(err, durable.ErrNotFound):
			return "", changed("Job %d has been deleted since it was shown.", id)
		case errors.Is(err, durable.ErrKeyInUse):
			return "", changed("Job %d cannot be retried, because another job with its key is waiting or running.", id)
		case hasChanged(err):
			if job, err := q.Get(ctx, id); err == nil {
				return "", changed("Job %d has changed since it was shown, and is now %s.", id, job.State)
			}
			return "", changed("Job %d has changed since it was shown.", id)
		}
		return fmt.Sprintf(v.didOne, id), err
	}
}

// hasChanged reports whether an error of Apply means that its job is no longer as it was shown.
func hasChanged(err error) bool {
	return errors.Is(err, durable.ErrChanged) || errors.Is(err, durable.ErrRunning) || errors.Is(err, durable.ErrFinished)
}
