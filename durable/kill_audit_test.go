//go:build unix

package durable_test

import (
	"cmp"
	"database/sql"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
)

// audit checks that every accepted job ran to its end, and that no runs
// overlapped that may not.
func audit(t *testing.T, jobs []durable.JobInfo, accepted []int64, events []event) {
	ranToEnd := make(map[int64]bool)
	for _, e := range events {
		switch e.what {
		case "done":
			ranToEnd[e.job] = true
		case "enqueued":
			accepted = append(accepted, e.job)
		}
	}
	var (
		limited, ofOneKey []int64
		crashes           int
		byID              = make(map[int64]durable.JobInfo)
		instants          = make(map[time.Time]bool)
		spans             = liveSpans(events)
	)
	for _, job := range jobs {
		byID[job.ID] = job
		crashes += job.Crashes
		if n := mostAtOnce(spans, []int64{job.ID}); n > 1 {
			t.Errorf("job %d ran %d times at once: %v", job.ID, n, spans[job.ID])
		}
		switch {
		case job.Kind == "limited":
			limited = append(limited, job.ID)
		case job.Repeat == "keyed":
			ofOneKey = append(ofOneKey, job.ID)
		case job.Repeat == "plain":
			accepted = append(accepted, job.ID)
			if instants[job.Instant] {
				t.Errorf("two jobs for the instant %v", job.Instant)
			}
			instants[job.Instant] = true
		}
	}
	for _, id := range accepted {
		job := byID[id]
		if dies := job.Meta["then"] == "die"; dies && job.State != durable.Dead || !dies && (job.State != durable.Done || !ranToEnd[id]) {
			t.Errorf("job %d is %q with the error %q; ran to its end: %v", id, job.State, job.Error, ranToEnd[id])
		}
	}
	if n := mostAtOnce(spans, limited); n > fleetLimit {
		t.Errorf("%d jobs of the limited kind ran at once", n)
	}
	if n := mostAtOnce(spans, ofOneKey); n > 1 {
		t.Errorf("%d jobs of one key ran at once", n)
	}
	t.Logf("%d jobs were accepted, and %d runs crashed", len(accepted), crashes)
}

// ledger returns when each job was booked, in Unix nanoseconds.
func (db database) ledger() map[int64][]int64 {
	driver := "sqlite"
	if db.isPostgres() {
		driver = "pgx"
	}
	pool, err := sql.Open(driver, db.address)
	check(db.T, err)
	defer pool.Close()
	rows, err := pool.Query(`SELECT job, at FROM ledger`)
	check(db.T, err)
	defer rows.Close()
	booked := make(map[int64][]int64)
	for rows.Next() {
		var job, at int64
		check(db.T, rows.Scan(&job, &at))
		booked[job] = append(booked[job], at)
	}
	check(db.T, rows.Err())
	return booked
}

// inLine compares jobs by their places in an ordered kind.
func inLine(a, b durable.JobInfo) int {
	return cmp.Or(a.Instant.Compare(b.Instant), cmp.Compare(a.ID, b.ID))
}

// auditLedger checks that each job that books itself did so exactly once.
func auditLedger(t *testing.T, jobs []durable.JobInfo, booked map[int64][]int64) {
	for _, job := range jobs {
		want := 0
		if job.Meta["book"] != "" && job.State == durable.Done {
			want = 1
		}
		if len(booked[job.ID]) != want {
			t.Errorf("job %d is %s, and has %d rows in the ledger", job.ID, job.State, len(booked[job.ID]))
		}
	}
	t.Logf("%d jobs are in the ledger", len(booked))
}

// auditTenants checks the tenants' limits, and the order of their jobs.
func auditTenants(t *testing.T, jobs []durable.JobInfo, events []event) {
	var (
		spans            = liveSpans(events)
		metered, ordered = make(map[string][]int64), make(map[string][]int64)
		lines            = make(map[string][]durable.JobInfo)
	)
	for _, job := range slices.SortedFunc(slices.Values(jobs), inLine) {
		switch job.Kind {
		case "metered":
			metered[job.Tenant] = append(metered[job.Tenant], job.ID)
		case "ordered":
			ordered[job.Tenant], lines[job.Tenant] = append(ordered[job.Tenant], job.ID), append(lines[job.Tenant], job)
		}
	}
	for tenant, limit := range meteredLimits {
		if n := mostAtOnce(spans, metered[tenant]); n > limit {
			t.Errorf("tenant %q ran %d jobs at once, over its limit of %d", tenant, n, limit)
		}
		if n := mostAtOnce(spans, ordered[tenant]); n > 1 {
			t.Errorf("tenant %q ran %d jobs of the ordered kind at once", tenant, n)
		}
		line := lines[tenant]
		for i := 1; i < len(line); i++ {
			if before, job := line[i-1], line[i]; firstStart(job, spans).Before(before.Finished) {
				t.Errorf("job %d of tenant %q started at %v, and job %d before it ended at %v", job.ID, tenant, firstStart(job, spans), before.ID, before.Finished)
			}
		}
	}
}

// firstStart returns when a job is first known to have run.
func firstStart(job durable.JobInfo, spans map[int64][]span) time.Time {
	first := job.Started
	for _, s := range spans[job.ID] {
		if start := time.Unix(0, s.from); start.Before(first) {
			first = start
		}
	}
	return first
}

// auditBatches checks that no job started before the last member of its batch had ended.
func auditBatches(t *testing.T, jobs []durable.JobInfo, events []event) {
	ended, spans := make(map[string]time.Time), liveSpans(events)
	for _, job := range jobs {
		if job.Batch != "" && job.Finished.After(ended[job.Batch]) {
			ended[job.Batch] = job.Finished
		}
	}
	for _, job := range jobs {
		if job.After != "" && firstStart(job, spans).Before(ended[job.After]) {
			t.Errorf("job %d started at %v, and its batch ended at %v", job.ID, firstStart(job, spans), ended[job.After])
		}
	}
	for _, e := range events {
		if e.what == "early" {
			t.Errorf("job %d found its batch open", e.job)
		}
	}
	t.Logf("%d batches have ended", len(ended))
}

// A span is a time in which a run vouched for being live, in Unix nanoseconds.
type span struct{ from, to int64 }

// liveSpans returns a span for each run, by job.
func liveSpans(events []event) map[int64][]span {
	spans := make(map[int64][]span)
	for _, e := range events {
		if e.what != "live" {
			continue
		}
		if i := slices.IndexFunc(spans[e.job], func(s span) bool { return s.from == e.from }); i >= 0 {
			spans[e.job][i].to = e.to
		} else {
			spans[e.job] = append(spans[e.job], span{e.from, e.to})
		}
	}
	return spans
}

// mostAtOnce returns the most runs of some jobs that were live together.
func mostAtOnce(spans map[int64][]span, jobs []int64) int {
	type edge struct {
		at     int64
		change int
	}
	var edges []edge
	for _, job := range jobs {
		for _, s := range spans[job] {
			edges = append(edges, edge{s.from, +1}, edge{s.to, -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), a.change-b.change) })
	live, most := 0, 0
	for _, e := range edges {
		live += e.change
		most = max(most, live)
	}
	return most
}
