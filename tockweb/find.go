package tockweb

import (
	"slices"
	"strings"

	"github.com/tocklib/tock/durable"
)

type findView struct {
	Stores         []storeStatus
	Sources        []sectionLink
	Jobs           []foundJobs
	Series         table[*seriesRow]
	Classes        table[*classRow]
	Kinds, Tenants table[*backlogRow]
	Repeats        table[*repeatRow]
	Batches        table[*batchRow]
}

type foundJobs struct {
	Title, AllURL string
	Table         jobTable
}

// Nothing reports whether nothing was found.
func (v findView) Nothing() bool {
	return len(v.Sources)+len(v.Jobs)+len(v.Series.Rows)+len(v.Classes.Rows)+
		len(v.Kinds.Rows)+len(v.Tenants.Rows)+len(v.Repeats.Rows)+len(v.Batches.Rows) == 0
}

// findScreen searches every list at once, so that anything is two steps from any screen.
func (r *request) findScreen() (screen, error) {
	search, queues := parseSearch(r.query.Get("search")), r.sourcesOf(queueType)
	if search == "" {
		return screen{Template: "find", View: findView{}, Title: "Find"}, nil
	}
	r.startReadings()
	for _, queue := range queues {
		start(r, queue.store.tenants, tenantFilter{})
		start(r, queue.store.batches, struct{}{})
	}
	var view findView
	for _, s := range r.sources {
		if s.typ != classType && strings.Contains(strings.ToLower(s.name), strings.ToLower(search)) {
			view.Sources = append(view.Sources, sectionLink{anchor: s.anchor(), Icon: s.typ.page})
		}
	}
	view.Series = seriesList.preview(r, r.seriesRows(r.sourcesOf(groupType)...), search)
	view.Classes = classList.preview(r, r.classRows(r.schedulerNames()...), search)
	view.Kinds = kindList.preview(r, r.kindRows(queues...), search)
	view.Tenants = tenantList.preview(r, r.tenantRows("", queues...), search)
	view.Repeats = repeatList.preview(r, r.repeatRows(queues...), search)
	view.Batches = batchList.preview(r, r.batchRows(queues...), search)

	// Tenants and batches whose jobs have all ended are in no list, and are found by those jobs.
	filters := []durable.Filter{{Key: search}}
	if !hasName(view.Tenants, search) {
		filters = append(filters, durable.Filter{Tenant: search})
	}
	if !hasName(view.Batches, search) {
		filters = append(filters, durable.Filter{Batch: search})
	}
	for _, queue := range queues {
		view.Jobs = append(view.Jobs, r.findJobs(queue, search, filters)...)
	}
	view.Stores = r.storeStatuses()
	return screen{Template: "find", View: view, Title: "Find " + quoted(shortName(search)), Live: true}, nil
}

func hasName[T row](t table[T], name string) bool {
	return slices.ContainsFunc(t.Unplaced(), func(row T) bool { return row.common().Name == name })
}

// findJobs returns the job whose ID search is, and the newest that each filter selects.
func (r *request) findJobs(queue *Source, search string, filters []durable.Filter) (found []foundJobs) {
	in := " in " + shortName(queue.name)
	if id, ok := parseNumber(strings.TrimPrefix(search, "#"), 64); ok && id > 0 {
		jobs := need(r, queue, queue.store.lists, durable.Filter{After: id - 1, Limit: 1, Brief: true}).Value
		if len(jobs) == 1 && jobs[0].ID == id {
			found = append(found, foundJobs{Title: "The job with that ID" + in, Table: r.jobTable(queue, jobs)})
		}
	}
	for _, f := range filters {
		newest := f
		newest.Descending, newest.Brief, newest.Limit = true, true, previewRows
		if f.Validate() != nil {
			continue // no job could match
		}
		if jobs := need(r, queue, queue.store.lists, newest).Value; len(jobs) > 0 {
			found = append(found, foundJobs{describe(f, "Jobs") + in, jobsLink(queue, f), r.jobTable(queue, jobs)})
		}
	}
	return found
}
