package tockweb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/tocklib/tock/durable"
)

func jobLink(route string, queue *Source, id int64) string {
	return queue.link(route, "id", strconv.FormatInt(id, 10))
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

// explainMissing puts [durable.ErrNotFound] into words.
func explainMissing(id int64, err error) error {
	if errors.Is(err, durable.ErrNotFound) {
		return refuse(http.StatusNotFound, "There is no job %d. It may have been deleted, or have outlived the queue's retention.", id)
	}
	return err
}

type jobView struct {
	jobRow
	Store                     storeStatus
	ShownPayload, ShownResult bytesView
	NewestFailures            []durable.Failure
	FailuresLeftOut           int
	LongError                 bool // the history of failures lacks the latest error, or some of it
	ErrorIsCut                bool
	Delete                    []button
	RepeatURL                 string
	queue                     *Source
}

// A bytesView is a job's payload or its result.
type bytesView struct {
	payloadView
	ID, Title, DownloadURL string
}

// BatchURL returns the address of a batch of the job's tenant.
func (v jobView) BatchURL(name string) string { return batchLink(v.queue, batchID{name, v.Tenant}) }

func (r *request) jobScreen() (screen, error) {
	queue, id, err := r.job()
	if err != nil {
		return screen{}, err
	}
	read := need(r, queue, queue.store.jobs, id)
	if read.At.IsZero() || errors.Is(read.Err, durable.ErrNotFound) {
		delete(r.stores, queue)
		return screen{}, explainMissing(id, read.Err)
	}
	job := read.Value.JobInfo
	list := cmp.Or(listAddress(r.query.Get("list")), jobsLink(queue, durable.Filter{State: job.State, Kind: job.Kind}))
	view := jobView{
		jobRow: r.jobRow(queue, job), Store: r.stores[queue], queue: queue,
		ShownPayload:   bytesView{read.Value.payload, "payload", "Payload", jobLink("payload", queue, id)},
		ShownResult:    bytesView{read.Value.result, "result", "Result", jobLink("result", queue, id)},
		NewestFailures: slices.Clone(job.Failures),
		ErrorIsCut:     len(job.Error) > errorTextBytes,
		RepeatURL:      queue.link("repeat", "name", job.Repeat),
	}
	slices.Reverse(view.NewestFailures)
	view.LongError = job.Error != "" && (len(job.Failures) == 0 || view.NewestFailures[0].Error != job.Error)
	if len(job.Failures) > 0 {
		view.FailuresLeftOut = job.Failures[0].Number - 1
	}
	if job.State != durable.Running {
		view.Delete = r.offerLeadingTo(list, fmt.Sprint("Delete job ", id), jobLink("delete-job", queue, id), versionOf(job))
	}
	return screen{Template: "job", View: view, Title: fmt.Sprint("Job ", id), Parent: []anchor{queue.anchor(), {"Jobs", list}}, Live: true}, nil
}

// download sends the whole of a job's payload or result, as its route says.
func (r *request) download(w http.ResponseWriter) error {
	queue, id, err := r.job()
	if err != nil {
		return err
	}
	job, err := readLarge(r.Context(), queue.store, func(ctx context.Context) (durable.JobInfo, error) { return queue.store.queue.Get(ctx, id) })
	if err != nil {
		return explainMissing(id, err)
	}
	content := job.Payload
	if r.route == "result" {
		content = job.Result
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="job-%d.%s"`, id, r.route))
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content) // an error means that the viewer has left
	return nil
}
