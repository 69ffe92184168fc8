package tockweb

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
)

// filter returns the queue that the request names, and which of its jobs.
func (r *request) filter() (*Source, durable.Filter, error) {
	queue, err := r.source(queueType, "queue")
	state, stateErr := parseState(r.query.Get("state"))
	kind, kindErr := r.text("kind", maxName)
	key, keyErr := r.text("key", maxKey)
	tenant, tenantErr := r.text("tenant", maxName)
	return queue, durable.Filter{State: state, Kind: kind, Key: key, Tenant: tenant}, cmp.Or(err, stateErr, kindErr, keyErr, tenantErr)
}

func filterLink(route string, queue *Source, f durable.Filter, more ...string) string {
	return link(route, append([]string{"queue", queue.name, "state", string(f.State), "kind", f.Kind, "key", f.Key, "tenant", f.Tenant}, more...)...)
}

func jobsLink(queue *Source, f durable.Filter, more ...string) string {
	return filterLink("jobs", queue, f, more...)
}

// describe puts a filter into words: "dead jobs of the kind “mail”".
func describe(f durable.Filter, noun string) string {
	words := strings.TrimSpace(string(f.State) + " " + noun)
	for _, part := range [][2]string{{" of the kind ", f.Kind}, {" with the key ", f.Key}, {" for the tenant ", f.Tenant}} {
		if part[1] != "" {
			words += part[0] + quoted(part[1])
		}
	}
	return words
}

// search takes what was typed into the form above a list, and leads to that list.
// It drops the spaces that come along when a name is pasted. The list itself must
// not, because a link to it may hold a key that really has them.
func (r *request) search(w http.ResponseWriter) error {
	queue, f, err := r.filter()
	if err != nil {
		return err
	}
	f.Kind, f.Key, f.Tenant = strings.TrimSpace(f.Kind), strings.TrimSpace(f.Key), strings.TrimSpace(f.Tenant)
	redirect(w, jobsLink(queue, f))
	return nil
}

type jobsView struct {
	Store       storeStatus
	Queue       string
	Filter      durable.Filter
	Description string
	Tabs        []stateTab
	KindNames   []string // to suggest
	Jobs        jobTable

	Newest, Newer, Older string // empty where there is no such page
	ClearURL, RetryURL   string
}

type stateTab struct {
	Label, Count, URL string
	Current           bool
}

// jobsScreen lists jobs from the newest down. A page's place is an ID, "before" or
// "after" which it lies, so that it stays put while jobs come and go.
func (r *request) jobsScreen() (screen, error) {
	queue, f, err := r.filter()
	before, beforeErr := r.number("before")
	after, afterErr := r.number("after")
	if err = cmp.Or(err, beforeErr, afterErr); err != nil {
		return screen{}, err
	}
	if before > 0 && after > 0 {
		return screen{}, refuse(http.StatusBadRequest, "Give the parameter “before” or “after”, not both.")
	}

	wanted := f
	wanted.Brief, wanted.Descending, wanted.After, wanted.Limit = true, after == 0, max(before, after), rowsPerPage+1
	list := queue.store.lists.get(r.Context(), wanted, storeWait)
	if list.At.IsZero() {
		return screen{}, list.Err
	}
	jobs, more := slices.Clone(list.Value[:min(len(list.Value), rowsPerPage)]), len(list.Value) > rowsPerPage
	if !wanted.Descending {
		slices.Reverse(jobs)
	}

	view := jobsView{Store: statusOf(list), Queue: queue.name, Filter: f, Description: describe(f, "jobs"), Jobs: r.jobTable(queue, jobs)}
	if wanted.After > 0 {
		view.Newest = jobsLink(queue, f)
	}
	if len(jobs) > 0 {
		if before > 0 || after > 0 && more {
			view.Newer = jobsLink(queue, f, "after", strconv.FormatInt(jobs[0].ID, 10))
		}
		if after > 0 || more {
			view.Older = jobsLink(queue, f, "before", strconv.FormatInt(jobs[len(jobs)-1].ID, 10))
		}
		if r.handler.allowActions && canRetryAll(f.State) {
			view.RetryURL = filterLink("retryable", queue, f)
		}
	}
	if unfiltered := (durable.Filter{State: f.State}); f != unfiltered {
		view.ClearURL = jobsLink(queue, unfiltered)
	}
	sum := r.summaryOf(queue, refreshWait) // the list does not wait for a large store to be counted
	view.Tabs = stateTabs(queue, f, sum)
	view.KindNames = mapped(sum.Value.kinds[:min(len(sum.Value.kinds), 200)], func(k durable.KindInfo) string { return k.Kind })

	return screen{
		Template: "jobs", View: view, Title: "Jobs", Parent: []anchor{{queue.name, queue.url()}},
		Live: true, Reload: list.Err != nil,
	}, nil
}

// stateTabs links to the same filter in each state, with counts where sum has them.
func stateTabs(queue *Source, f durable.Filter, sum reading[summary]) []stateTab {
	return mapped(append([]durable.State{""}, states...), func(state durable.State) stateTab {
		other := f
		other.State = state
		tab := stateTab{Label: cmp.Or(string(state), "all"), URL: jobsLink(queue, other), Current: state == f.State}
		if !sum.At.IsZero() && f.Key == "" && f.Tenant == "" {
			tab.Count = formatCount(countOf(sum.Value.kind(f.Kind), state))
		}
		return tab
	})
}

// A jobTable leaves out the columns that none of its rows needs.
type jobTable struct {
	Rows                                       []jobRow
	HasKeys, HasTenants, HasErrors, HasButtons bool
}

type jobRow struct {
	durable.JobInfo
	URL, KindURL, KeyURL, TenantURL string

	Event   string // the one that matters in the job's state
	At      time.Time
	Buttons []button
}

func (r *request) jobTable(queue *Source, jobs []durable.JobInfo) (t jobTable) {
	for _, job := range jobs {
		row := r.jobRow(queue, job)
		t.Rows = append(t.Rows, row)
		t.HasButtons = t.HasButtons || row.Buttons != nil
		t.HasKeys = t.HasKeys || job.Key != ""
		t.HasTenants = t.HasTenants || job.Tenant != ""
		t.HasErrors = t.HasErrors || job.Error != ""
	}
	return t
}

func (r *request) jobRow(queue *Source, job durable.JobInfo) jobRow {
	row := jobRow{
		JobInfo:   job,
		URL:       jobLink("job", queue, job.ID),
		KindURL:   kindLink("kind", queue, job.Kind),
		KeyURL:    jobsLink(queue, durable.Filter{Kind: job.Kind, Key: job.Key}),
		TenantURL: jobsLink(queue, durable.Filter{Tenant: job.Tenant}),
	}
	offer := func(label, route string) {
		if r.handler.allowActions {
			row.Buttons = append(row.Buttons, button{label, jobLink(route, queue, job.ID, "back", r.here())})
		}
	}
	switch job.State {
	case durable.Waiting:
		row.Event, row.At = "due", job.Due
		offer("Run now", "retry-job")
		offer("Cancel", "cancel-job")
	case durable.Running:
		row.Event, row.At = "started", job.Started
		offer("Abort", "abort-job")
	case durable.Done:
		row.Event, row.At = "ended", job.Finished
		if r.route == "job" { // in a list it would be too easy to do the work twice
			offer("Run again", "retry-job")
		}
	default:
		row.Event, row.At = "ended", job.Finished
		offer("Retry", "retry-job")
	}
	return row
}
