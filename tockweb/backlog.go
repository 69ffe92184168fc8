package tockweb

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
)

// A backlogRow is the jobs and rules of a kind, or of one tenant of a kind.
type backlogRow struct {
	item
	durable.KindInfo // with only the figures that a tenant has, if it is one
	target           target
	r                *request
}

var kindList = listing[*backlogRow]{
	route: "kinds", noun: "kinds", nameLabel: "Kind", hasButtons: true,
	columns: slices.Insert(backlogColumns("Rules"), 3, numberColumn("Done", func(b *backlogRow) int { return b.Done })),
	busiest: mostBehind,
	none:    "The store has no jobs. A kind appears here with its first one.",
}

var tenantList = listing[*backlogRow]{
	route: "tenants", noun: "tenants", nameLabel: "Tenant", hasButtons: true,
	columns: backlogColumns("Own rules"),
	busiest: mostBehind,
	none:    "No tenant has a rule, or a job that is waiting, running or dead.",
}

func backlogColumns(rules string) []column[*backlogRow] {
	return []column[*backlogRow]{
		numberColumn("Waiting", func(b *backlogRow) int { return b.Waiting }),
		numberColumn("Retrying", func(b *backlogRow) int { return b.Retrying }),
		numberColumn("Running", func(b *backlogRow) int { return b.Running }),
		numberColumn("Dead", func(b *backlogRow) int { return b.Dead }),
		numberColumn("Lag", func(b *backlogRow) time.Duration { return b.Lag }),
		{label: rules},
	}
}

func mostBehind(a, b *backlogRow) int {
	return cmp.Or(cmp.Compare(b.Due+b.Running, a.Due+a.Running), cmp.Compare(b.Dead, a.Dead), cmp.Compare(b.Waiting, a.Waiting))
}

func (r *request) backlogRow(t target, k durable.KindInfo) *backlogRow {
	limits := r.handler.thresholds
	states := statesThatHold([stateCount]bool{
		failing:      k.Retrying > limits.Retrying,
		withDeadJobs: k.Dead > 0,
		longRunning:  k.LongestRunning > limits.Running,
		lagging:      k.Lag > limits.Lag,
		held:         time.Until(k.HeldUntil) > 0,
		paused:       k.Paused,
	}, activeIf(k.Running+k.Due > 0))
	return &backlogRow{item{Name: t.kind, States: states}, k, t, r}
}

func (r *request) kindRow(queue *Source, k durable.KindInfo) *backlogRow {
	return r.backlogRow(target{queue: queue, reach: ofKind, kind: k.Kind}, k)
}

func (r *request) tenantRow(queue *Source, t durable.TenantInfo) *backlogRow {
	row := r.backlogRow(target{queue, ofTenant, t.Kind, t.Tenant}, durable.KindInfo{
		Kind: t.Kind, Waiting: t.Waiting, Running: t.Running, Dead: t.Dead, Retrying: t.Retrying, Due: t.Due, Lag: t.Lag,
		Paused: t.Paused, HeldUntil: t.HeldUntil, Limit: t.Limit,
	})
	row.Name, row.Note = cmp.Or(t.Tenant, "(no tenant)"), t.Kind
	return row
}

func (r *request) kindRows(queues ...*Source) []*backlogRow {
	return rowsOfEach(queues, func(queue *Source) []*backlogRow {
		return mapped(r.summaryOf(queue).Value.kinds, func(k durable.KindInfo) *backlogRow { return r.kindRow(queue, k) })
	})
}

// tenantRows returns the tenants of one kind, or of all if that is empty.
func (r *request) tenantRows(kind string, queues ...*Source) []*backlogRow {
	return rowsOfEach(queues, func(queue *Source) []*backlogRow {
		return r.tenantsOfKind(queue, kind, need(r, queue, queue.store.tenants, tenantFilter{}).Value)
	})
}

// tenantsOfKind leaves out the jobs that have no tenant, unless they have a rule.
func (r *request) tenantsOfKind(queue *Source, kind string, tenants []durable.TenantInfo) (rows []*backlogRow) {
	for _, t := range tenants {
		hasRule := t.Paused || !t.HeldUntil.IsZero() || formatLimit(t.Limit) != ""
		if (kind == "" || t.Kind == kind) && (t.Tenant != "" || hasRule) {
			rows = append(rows, r.tenantRow(queue, t))
		}
	}
	return rows
}

// URL takes the place of the item's, so that it is made only for the few rows that are
// shown. There may be one for each tenant of each kind.
func (b *backlogRow) URL() string { return b.target.link("") }

func (b *backlogRow) jobsURL(state durable.State) string {
	return jobsLink(b.target.queue, durable.Filter{State: state, Kind: b.Kind, Tenant: b.target.tenant})
}

func (b *backlogRow) retryingURL() string {
	return jobsLink(b.target.queue, durable.Filter{Retrying: true, Kind: b.Kind, Tenant: b.target.tenant})
}

// Counts returns a tile for each of the columns that count jobs.
func (b *backlogRow) Counts() []tile {
	states := []durable.State{durable.Waiting, durable.Running, durable.Done, durable.Dead}
	if b.target.reach == ofTenant {
		states = slices.Delete(states, 2, 3) // a store does not count a tenant's finished jobs
	}
	tiles := stateTiles(b.target.queue, durable.Filter{Kind: b.Kind, Tenant: b.target.tenant}, b.KindInfo, states)
	return slices.Insert(tiles, 1, tile{Label: retryingWord, Icon: "failing", Value: formatCount(b.Retrying), URL: b.retryingURL()})
}

// Rules puts into words all but a pause, which the state shows.
func (b *backlogRow) Rules() string {
	var rules []string
	if slices.Contains(b.States, held) {
		rules = append(rules, "held for "+formatDuration(time.Until(b.HeldUntil)))
	}
	if limit := formatLimit(b.Limit); limit != "" {
		rules = append(rules, limit)
	}
	if limit := formatLimit(b.TenantLimit); limit != "" {
		rules = append(rules, "each tenant "+limit)
	}
	if b.Ordered {
		rules = append(rules, "in order")
	}
	return strings.Join(rules, "; ")
}

// Buttons offers to end a pause or a hold, or else to pause.
func (b *backlogRow) Buttons() []button {
	if b.Paused || slices.Contains(b.States, held) {
		return b.r.offer("Resume", b.target.link("resume"), b.rules().stopVersion())
	}
	return b.r.offer("Pause", b.target.link("pause"), "")
}

func (b *backlogRow) rules() rules { return rules{b.Paused, b.HeldUntil, b.Limit} }

// Problems implements troubled.
func (b *backlogRow) Problems() []*problem {
	rep, waiting := reporter{"kinds", "", b.Name, b.target.queue.name, b.URL()}, plural(b.Waiting, "job")
	if b.target.reach == ofTenant {
		rep.of, rep.before, waiting = "tenants", "The tenant ", waiting+" of the kind "+quoted(b.Kind)
	}
	return problemPerState(b.States, func(s state) *problem {
		switch s {
		case failing:
			return rep.problem(s, " is failing", plural(b.Retrying, "job")+" waiting for another attempt").at(b.retryingURL()).sized(float64(b.Retrying))
		case withDeadJobs:
			p := rep.problem(s, " has "+plural(b.Dead, "dead job"), "A dead job runs again only if it is retried")
			return p.at(b.jobsURL(durable.Dead)).sized(float64(b.Dead))
		case longRunning:
			p := rep.problem(s, " has a long-running job", "It started "+formatDuration(b.LongestRunning)+" ago")
			return p.at(jobLink("job", b.target.queue, b.LongestRunningID)).sized(b.LongestRunning.Seconds())
		case lagging:
			return rep.problem(s, " is "+formatDuration(b.Lag)+" behind", b.whyBehind()).sized(b.Lag.Seconds())
		case held:
			return rep.problem(s, " is held for "+formatDuration(time.Until(b.HeldUntil)), waiting+" waiting").sized(float64(b.Waiting))
		case paused:
			return rep.problem(s, " is paused", waiting+" waiting").sized(float64(b.Waiting))
		}
		return nil
	})
}

func (b *backlogRow) whyBehind() string {
	due := plural(b.Due, "job") + " due"
	switch rules := b.Rules(); {
	case rules != "":
		return due + ", under its rules: " + rules
	case b.Running == 0:
		return due + " and none running. Every worker is busy, or none handles the kind"
	}
	return due + ", and " + formatCount(b.Running) + " running"
}

func (r *request) kindPreview(queue *Source) table[*backlogRow] {
	t := kindList.preview(r, r.kindRows(queue), "", "queue", inLink(queue.name))
	t.Title = "Kinds in " + shortName(queue.name)
	for _, title := range []string{"Tenants", "Batches", "Repeats"} {
		t.Links = append(t.Links, anchor{title, queue.link(strings.ToLower(title))})
	}
	t.Links = append(t.Links, anchor{"All jobs", jobsLink(queue, durable.Filter{})})
	return t
}

func (r *request) kindsScreen() (screen, error) {
	queues, err := r.someSources(queueType, "queue")
	if err != nil {
		return screen{}, err
	}
	r.startReadings()
	return kindList.screen(r, r.kindRows(queues...), "queue", r.query.Get("queue"))
}

func (r *request) tenantsScreen() (screen, error) {
	queues, err := r.someSources(queueType, "queue")
	if err != nil {
		return screen{}, err
	}
	kind := r.query.Get("kind")
	s, err := tenantList.screen(r, r.tenantRows(kind, queues...), "queue", r.query.Get("queue"), "kind", kind)
	if kind != "" && len(queues) == 1 {
		s.Parent = append(s.Parent, anchor{kind, queues[0].link("kind", "kind", kind)})
	}
	return s, err
}
