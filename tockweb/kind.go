package tockweb

import (
	"slices"

	"github.com/tocklib/tock/durable"
)

// A backlogView is the screen of a kind, or of one tenant of a kind.
type backlogView struct {
	*backlogRow
	Store      storeStatus
	Problems   digest
	Tiles      []tile
	Settings   []setting
	Tenants    table[*backlogRow]
	JobsURL    string
	Newest     jobTable
	NewestRead bool
}

func (r *request) backlogView(row *backlogRow, problems []*problem) backlogView {
	queue := row.target.queue
	newest := want(r, queue.store.lists, durable.Filter{Kind: row.Kind, Tenant: row.target.tenant, Descending: true, Brief: true, Limit: previewRows})
	return backlogView{
		backlogRow: row, Store: r.stores[queue], Problems: digestOf(problems), Tiles: row.Counts(),
		JobsURL: row.jobsURL(""), Newest: r.jobTable(queue, newest.Value), NewestRead: !newest.At.IsZero(),
	}
}

func (r *request) kindScreen() (screen, error) {
	t, err := r.target(ofKind)
	if err != nil {
		return screen{}, err
	}
	start(r, t.queue.store.tenants, tenantFilter{})
	sum := r.summaryOf(t.queue)
	if sum.At.IsZero() {
		return screen{}, sum.Err
	}
	row := r.kindRow(t.queue, sum.Value.kind(t.kind))
	tenants := r.tenantRows(t.kind, t.queue)
	view := r.backlogView(row, row.Problems())
	view.Tiles = append(view.Tiles, stateTiles(t.queue, durable.Filter{Kind: t.kind}, row.KindInfo, []durable.State{durable.Canceled})...)
	view.Tenants = tenantList.preview(r, tenants, "", "queue", inLink(t.queue.name), "kind", t.kind)
	view.Settings = []setting{
		r.limitSetting(t, "Limit", row.Limit, "None. Jobs start as fast as workers take them."),
		r.limitSetting(target{queue: t.queue, reach: ofEachTenant, kind: t.kind}, "Limit for each tenant", row.TenantLimit, "None."),
		r.holdSetting(t, row.HeldUntil),
	}
	return screen{Template: "kind", View: view, Title: t.kind, Type: "Kind", Parent: []anchor{t.queue.anchor()}, Live: true}, nil
}

func (r *request) tenantScreen() (screen, error) {
	t, err := r.target(ofTenant)
	if err != nil {
		return screen{}, err
	}
	start(r, t.queue.store.summary, struct{}{})
	read := need(r, t.queue, t.queue.store.tenants, tenantFilter{t.kind, t.scope()})
	if read.At.IsZero() {
		return screen{}, read.Err
	}
	info := durable.TenantInfo{Kind: t.kind, Tenant: t.tenant}
	if len(read.Value) > 0 {
		info = read.Value[0]
	}
	// What stops or limits its kind does so for the tenant too.
	row, kind := r.tenantRow(t.queue, info), r.kindRow(t.queue, r.summaryOf(t.queue).Value.kind(t.kind))
	stops := slices.DeleteFunc(kind.Problems(), func(p *problem) bool { return p.State() < held })
	view, otherwise := r.backlogView(row, append(row.Problems(), stops...)), "None of its own."
	if limit := formatLimit(kind.TenantLimit); limit != "" {
		otherwise = "None of its own, so it has that of each tenant: " + limit
	}
	view.Ordered = kind.Ordered
	view.Settings = []setting{r.limitSetting(t, "Limit", row.Limit, otherwise), r.holdSetting(t, row.HeldUntil)}
	parents := []anchor{t.queue.anchor(), {t.kind, kind.URL()}, {"Tenants", t.queue.link("tenants", "kind", t.kind)}}
	return screen{Template: "kind", View: view, Title: row.Name, Type: "Tenant", Parent: parents, Live: true}, nil
}
