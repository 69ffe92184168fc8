package tockweb

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/tocklib/tock/durable"
)

func jobLink(route string, queue *Source, id int64, more ...string) string {
	return link(route, append([]string{"queue", queue.name, "id", strconv.FormatInt(id, 10)}, more...)...)
}

// job returns the queue and the ID that the request names.
func (r *request) job() (*Source, int64, error) {
	queue, err := r.source(queueType, "queue")
	if err != nil {
		return nil, 0, err
	}
	id, err := r.id()
	return queue, id, err
}

// jobError puts into words those errors about a job that are no fault of its store.
func jobError(id int64, err error) error {
	switch {
	case errors.Is(err, durable.ErrNotFound):
		return refuse(http.StatusNotFound, "There is no job %d. It may have been deleted, or have outlived the queue's retention.", id)
	case errors.Is(err, durable.ErrRunning):
		return refuse(http.StatusConflict, "Job %d is running. Abort it, or wait until it ends.", id)
	case errors.Is(err, durable.ErrKeyInUse):
		return refuse(http.StatusConflict, "Job %d cannot be retried, because another job with its kind and key is waiting or running.", id)
	}
	return err
}

type jobView struct {
	jobRow
	Store                  storeStatus
	Shown                  payloadView
	NewestFailures         []durable.Failure
	LongError              bool // the history of failures lacks the latest error, or some of it
	DownloadURL, DeleteURL string
}

func (r *request) jobScreen() (screen, error) {
	queue, id, err := r.job()
	if err != nil {
		return screen{}, err
	}
	read := queue.store.jobs.get(r.Context(), id, storeWait)
	if read.At.IsZero() || errors.Is(read.Err, durable.ErrNotFound) {
		return screen{}, jobError(id, read.Err)
	}
	job := read.Value.JobInfo
	list := jobsLink(queue, durable.Filter{State: job.State, Kind: job.Kind})
	view := jobView{
		jobRow: r.jobRow(queue, job), Store: statusOf(read), Shown: read.Value.Shown,
		NewestFailures: slices.Clone(job.Failures), DownloadURL: jobLink("payload", queue, id),
	}
	slices.Reverse(view.NewestFailures)
	view.LongError = job.Error != "" && (len(job.Failures) == 0 || view.NewestFailures[0].Error != job.Error)
	if r.handler.allowActions && job.State != durable.Running {
		view.DeleteURL = jobLink("delete-job", queue, id, "back", list)
	}
	return screen{
		Template: "job", View: view, Title: fmt.Sprint("Job ", id),
		Parent: []anchor{{queue.name, queue.url()}, {"Jobs", list}}, Live: true, Reload: read.Err != nil,
	}, nil
}

func (r *request) downloadPayload(w http.ResponseWriter) error {
	queue, id, err := r.job()
	if err != nil {
		return err
	}
	payload, err := queue.store.payload(r.Context(), id)
	if err != nil {
		return jobError(id, err)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="job-%d.payload"`, id))
	w.Header().Set("Content-Length", strconv.Itoa(len(payload)))
	_, _ = w.Write(payload) // an error means that the viewer has left
	return nil
}
