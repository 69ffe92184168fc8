package tockweb

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

const (
	actionTimeout   = 15 * time.Second
	retryAllTimeout = 5 * time.Minute
	maxFormBytes    = 4 << 10
)

// An action changes something, and says what it did.
type action func(*request) (did string, err error)

// A button is an action as a screen offers it. What it acts on is in its URL and
// not in hidden fields, whose line ends a browser would rewrite.
type button struct{ Label, URL string }

var actions = map[string]action{
	"retry-job":     onJob(retryJob),
	"cancel-job":    onJob(cancelJob),
	"abort-job":     onJob(abortJob),
	"delete-job":    onJob(deleteJob),
	"retry-all":     (*request).retryAll,
	"pause-kind":    onKind(pauseKind),
	"resume-kind":   onKind(resumeKind),
	"limit-kind":    (*request).limitKind,
	"pause-series":  onSeries(pauseSeries),
	"resume-series": onSeries(resumeSeries),
	"run-series":    onSeries(runSeries),
}

var (
	crossOrigin http.CrossOriginProtection
	errReadOnly = refuse(http.StatusForbidden, "This page is read-only.")
)

// act carries out an action, and sends the viewer back to where it was offered.
func (r *request) act(w http.ResponseWriter, do action) error {
	switch {
	case !r.handler.allowActions:
		return errReadOnly
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "This address changes something, and takes a POST.")
	case crossOrigin.Check(r.Request) != nil:
		return refuse(http.StatusForbidden, "The request came from another site.")
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		return refuse(http.StatusBadRequest, "The form cannot be read: %v.", err)
	}
	did, err := do(r)
	if r.subject != nil {
		r.subject.invalidate() // even after an error, which may have come half way
	}
	if err != nil {
		return err
	}
	back, separator := r.back(), "?"
	if strings.Contains(back, "?") {
		separator = "&"
	}
	redirect(w, back+separator+"notice="+r.handler.notices.put(did))
	return nil
}

func onJob(do func(context.Context, *durable.Queue, int64) (string, error)) action {
	return func(r *request) (string, error) {
		queue, id, err := r.job()
		if err != nil {
			return "", err
		}
		ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
		defer cancel()
		did, err := do(ctx, queue.store.queue, id)
		return did, jobError(id, err)
	}
}

func retryJob(ctx context.Context, q *durable.Queue, id int64) (string, error) {
	return fmt.Sprintf("Job %d is due now, with all its attempts ahead of it.", id), q.Retry(ctx, id)
}

func cancelJob(ctx context.Context, q *durable.Queue, id int64) (string, error) {
	canceled, err := q.CancelID(ctx, id)
	if err == nil && !canceled {
		err = refuse(http.StatusConflict, "Job %d is no longer waiting, so it cannot be canceled.", id)
	}
	return fmt.Sprintf("Canceled job %d.", id), err
}

func abortJob(ctx context.Context, q *durable.Queue, id int64) (string, error) {
	aborted, err := q.Abort(ctx, id)
	if err == nil && !aborted {
		err = refuse(http.StatusConflict, "Job %d has already ended.", id)
	}
	return fmt.Sprintf("Aborted job %d. Its handler is told to stop, and it will not be retried.", id), err
}

func deleteJob(ctx context.Context, q *durable.Queue, id int64) (string, error) {
	return fmt.Sprintf("Deleted job %d.", id), q.Delete(ctx, id)
}

// retryAll needs the parameter "before" from the confirmation, and so leaves alone
// the jobs that were added after the count.
func (r *request) retryAll() (string, error) {
	queue, f, err := r.retryFilter()
	if err != nil {
		return "", err
	}
	if f.After, err = r.number("before"); err != nil {
		return "", err
	}
	if f.Descending = true; f.After == 0 {
		return "", missingParameter("before")
	}
	ctx, cancel := context.WithTimeout(r.Context(), retryAllTimeout)
	defer cancel()
	n, err := queue.store.queue.RetryAll(ctx, f)
	if err != nil {
		return "", fmt.Errorf("after %s: %w", plural(n, "job"), err)
	}
	return fmt.Sprintf("Retried %s %s.", formatCount(n), describe(f, inflect(n, "job"))), nil
}

func onKind(do func(context.Context, *durable.Queue, string) (string, error)) action {
	return func(r *request) (string, error) {
		queue, kind, err := r.kind()
		if err != nil {
			return "", err
		}
		ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
		defer cancel()
		return do(ctx, queue.store.queue, kind)
	}
}

func pauseKind(ctx context.Context, q *durable.Queue, kind string) (string, error) {
	return fmt.Sprintf("Paused the kind %s in every worker. Jobs that are running go on.", quoted(kind)), q.Pause(ctx, kind)
}

func resumeKind(ctx context.Context, q *durable.Queue, kind string) (string, error) {
	return fmt.Sprintf("Resumed the kind %s.", quoted(kind)), q.Resume(ctx, kind)
}

func (r *request) limitKind() (string, error) {
	limit, err := parseLimit(r.Form)
	if err != nil {
		return "", err
	}
	return onKind(func(ctx context.Context, q *durable.Queue, kind string) (string, error) {
		if formatLimit(limit) == "" {
			return fmt.Sprintf("The kind %s has no limit now.", quoted(kind)), q.SetLimit(ctx, kind, sched.Limit{})
		}
		return fmt.Sprintf("Limited the kind %s to %s.", quoted(kind), formatLimit(limit)), q.SetLimit(ctx, kind, limit)
	})(r)
}

func onSeries(do func(series) (string, error)) action {
	return func(r *request) (string, error) {
		s, err := r.series()
		if err != nil {
			return "", err
		}
		return do(s)
	}
}

func pauseSeries(s series) (string, error) {
	s.handle.Pause()
	return fmt.Sprintf("Paused the series %s in this process. A run in progress goes on.", quoted(s.Label())), nil
}

func resumeSeries(s series) (string, error) {
	s.handle.Resume()
	return fmt.Sprintf("Resumed the series %s.", quoted(s.Label())), nil
}

func runSeries(s series) (string, error) {
	started := s.handle.RunNow()
	if !started {
		return "", refuse(http.StatusConflict, "The series %s was not run: a run is in progress, or it has ended.", quoted(s.Label()))
	}
	return fmt.Sprintf("A run of the series %s is due now. Its schedule is unchanged.", quoted(s.Label())), nil
}
