package tockweb

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

type jobsView struct {
	Store        storeStatus
	Bulks        []*bulkView
	Queue, State string
	Filter       durable.Filter
	Description  string
	Tabs         []tab
	KindNames    []string // to suggest
	ForAll       []anchor // the actions on all that the filter selects
	Jobs         jobTable

	Newest, Newer, Older string // empty where there is no such page
	ClearURL             string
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
	list := need(r, queue, queue.store.lists, wanted)
	if list.At.IsZero() {
		return screen{}, list.Err
	}
	jobs, more := slices.Clone(first(rowsPerPage, list.Value)), len(list.Value) > rowsPerPage
	if !wanted.Descending {
		slices.Reverse(jobs)
	}

	sum := want(r, queue.store.summary, struct{}{}) // the list does not wait for a large store to be counted
	view := jobsView{
		Store: r.stores[queue], Bulks: r.bulkViews(queue), Queue: inLink(queue.name), State: stateWord(f), Filter: f, Description: describe(f, "jobs"),
		Tabs:      stateTabs(queue, f, sum),
		KindNames: mapped(first(200, sum.Value.kinds), func(k durable.KindInfo) string { return k.Kind }),
		Jobs:      r.jobTable(queue, jobs),
	}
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
		view.ForAll = r.bulkLinks(queue, f)
	}
	if unfiltered := (durable.Filter{State: f.State, Retrying: f.Retrying}); f != unfiltered {
		view.ClearURL = jobsLink(queue, unfiltered)
	}
	return screen{Template: "jobs", View: view, Title: "Jobs", Parent: []anchor{queue.anchor()}, Live: true}, nil
}

// stateTabs links to the same filter in each state, with counts where sum has them.
func stateTabs(queue *Source, f durable.Filter, sum reading[summary]) []tab {
	counts := sum.Value.kind(f.Kind)
	newTab := func(state durable.State, retrying bool, count int) tab {
		other := f
		other.State, other.Retrying = state, retrying
		t := tab{Label: cmp.Or(stateWord(other), "all"), URL: jobsLink(queue, other), Current: other == f}
		if !sum.At.IsZero() && f.Key+f.Tenant+f.Batch == "" {
			t.Count = formatCount(count)
		}
		return t
	}
	tabs := mapped(append([]durable.State{""}, display.States...), func(state durable.State) tab {
		return newTab(state, false, display.Count(counts, state))
	})
	return slices.Insert(tabs, 2, newTab("", true, counts.Retrying))
}

// A jobTable leaves out the columns that none of its rows needs.
type jobTable struct {
	Rows                                       []placed[jobRow]
	HasKeys, HasTenants, HasErrors, HasButtons bool
}

type jobRow struct {
	durable.JobInfo
	URL, KindURL, KeyURL, TenantURL string

	Event   string // the one that matters in the job's state
	At      time.Time
	Buttons []button
}

func (r *request) jobTable(queue *Source, jobs []durable.JobInfo) jobTable {
	t := jobTable{Rows: place(r, mapped(jobs, func(job durable.JobInfo) jobRow { return r.jobRow(queue, job) }))}
	for _, placed := range t.Rows {
		t.HasButtons = t.HasButtons || placed.Row.Buttons != nil
		t.HasKeys = t.HasKeys || placed.Row.Key != ""
		t.HasTenants = t.HasTenants || placed.Row.Tenant != ""
		t.HasErrors = t.HasErrors || placed.Row.Error != ""
	}
	return t
}

func (r *request) jobRow(queue *Source, job durable.JobInfo) jobRow {
	row := jobRow{
		JobInfo:   job,
		URL:       jobLink("job", queue, job.ID),
		KindURL:   queue.link("kind", "kind", job.Kind),
		KeyURL:    jobsLink(queue, durable.Filter{Kind: job.Kind, Key: job.Key, Tenant: job.Tenant}),
		TenantURL: target{queue, ofTenant, job.Kind, job.Tenant}.link(""),
		Event:     "ended", At: job.Finished,
	}
	if r.route == "jobs" {
		row.URL = withParameter(row.URL, "list", r.here())
	}
	offer := func(label string, v *verb) {
		row.Buttons = append(row.Buttons, r.offer(label, jobLink(v.name()+"-job", queue, job.ID), versionOf(job))...)
	}
	switch job.State {
	case durable.Waiting:
		if row.Event, row.At = "due", job.Due; job.Blocked {
			row.Event = "after its batch, due"
		}
		offer("Run now", retryVerb)
		offer("Cancel", cancelVerb)
	case durable.Running:
		if row.Event, row.At = "started", job.Started; !job.Aborting {
			offer("Abort", abortVerb)
		}
	case durable.Done:
		if r.route == "job" { // in a list it would be too easy to do the work twice
			offer("Run again", retryVerb)
		}
	default:
		offer("Retry", retryVerb)
	}
	return row
}
