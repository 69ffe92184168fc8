package tockweb

import (
	"cmp"
	"strconv"

	"github.com/tocklib/tock/durable"
)

// canRetryAll leaves out jobs that are done: running all of those again is more
// likely to be a slip than a wish.
func canRetryAll(state durable.State) bool {
	return state == durable.Dead || state == durable.Canceled || state == durable.Waiting
}

// retryFilter is filter for a retry of all that match, which means dead jobs unless
// it names a state.
func (r *request) retryFilter() (*Source, durable.Filter, error) {
	queue, f, err := r.filter()
	if f.State = cmp.Or(f.State, durable.Dead); err == nil && !canRetryAll(f.State) {
		err = badParameter("state", string(f.State), "dead, canceled or waiting")
	}
	return queue, f, err
}

type retryableView struct {
	Count                 int
	Description           string
	ConfirmURL, CancelURL string
}

// retryableScreen asks before a retry of all that match. It is not live, so that the
// count that is confirmed is the one that was read.
func (r *request) retryableScreen() (screen, error) {
	if !r.handler.allowActions {
		return screen{}, errReadOnly
	}
	queue, f, err := r.retryFilter()
	if err != nil {
		return screen{}, err
	}
	counted := queue.store.retryable.get(r.Context(), f, readTimeout)
	if counted.Err != nil {
		return screen{}, counted.Err
	}
	n, list := counted.Value.count, jobsLink(queue, f)
	view := retryableView{
		Count:       n,
		Description: formatCount(n) + " " + describe(f, inflect(n, "job")),
		ConfirmURL:  filterLink("retry-all", queue, f, "before", strconv.FormatInt(counted.Value.before, 10), "back", list),
		CancelURL:   list,
	}
	return screen{Template: "retryable", View: view, Title: "Retry all", Parent: []anchor{{queue.name, queue.url()}, {"Jobs", list}}}, nil
}
