package sqlite

import (
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// A plain kind has no limit, no order and no tenants. To read the line of each of a
// hundred such kinds costs several times as much as the jobs that a claim takes from
// them. So under a backlog, one query reads the earliest jobs of them all.

// readPlain reads the earliest jobs of plain kinds, which are in the order of their heads.
// It reports whether those would fill the claim. If not, it has changed nothing.
func (c *claim) readPlain(kinds []*kind) (filled bool, err error) {
	bounds := []time.Time{c.now}
	if n := c.want.Limit; len(kinds) >= n { // their heads alone should be enough jobs
		bounds = []time.Time{earliest(kinds[n-1].head.Due, c.now), c.now}
	}
	for _, dueBy := range bounds {
		jobs, err := c.earliestOf(kinds, dueBy)
		if err != nil || slices.ContainsFunc(jobs, func(j plainJob) bool { return j.Crashes >= c.barredAt || c.isDue(j.expires) }) {
			return false, err
		}
		if len(jobs) == c.want.Limit {
			c.addPlain(kinds, jobs)
			return true, nil
		}
	}
	return false, nil
}

// A plainJob is a job of the plain kind at some index.
type plainJob struct {
	candidate
	kind int
}

func (c *claim) earliestOf(kinds []*kind, dueBy time.Time) ([]plainJob, error) {
	// SQLite leaves a kind at its first job that is too late to be among the earliest.
	const earliest = `
		SELECT j.due_at, j.id, j.crashes, j.expires_at, ` + sizeOf + `, first.kind FROM (
			SELECT j.id, k.key AS kind FROM json_each(:kinds) k CROSS JOIN tock_jobs j INDEXED BY tock_jobs_queued
			WHERE j.state = 'waiting' AND j.kind = k.value AND j.blocked = 0 AND j.tenant = '' AND j.due_at <= +:due_by
			ORDER BY j.due_at, j.id LIMIT :limit+0
		) first CROSS JOIN tock_jobs j ON j.id = first.id`
	jobs, err := collect(c.session, earliest, args{"kinds": namesOf(kinds), "due_by": dueBy, "limit": c.want.Limit},
		func(j *plainJob) []any { return append(j.fields(), &j.kind) })
	slices.SortFunc(jobs, func(a, b plainJob) int { return a.Compare(b.Position) })
	return jobs, err
}

// addPlain gives each kind its jobs. The planner need not hear of any later ones, as these
// are enough.
func (c *claim) addPlain(kinds []*kind, jobs []plainJob) {
	c.plain = append(c.plain, kinds...)
	for _, job := range jobs {
		k := kinds[job.kind]
		if k.Sources == nil {
			k.Sources = []*plan.Source{{}}
		}
		k.Sources[0].Jobs = append(k.Sources[0].Jobs, job.Job)
	}
}

// storePlainHeads moves the heads of the kinds that readPlain has read to their first jobs.
func (c *claim) storePlainHeads() error {
	const move = `
		UPDATE OR FAIL tock_kinds AS k SET (head_due_at, head_id) = (
			SELECT due_at, id FROM tock_jobs INDEXED BY tock_jobs_queued
			WHERE state = 'waiting' AND kind = k.kind AND blocked = 0 AND tenant = '' ORDER BY due_at, id LIMIT 1)
		WHERE kind IN (SELECT value FROM json_each(:kinds))`
	if len(c.plain) == 0 {
		return nil
	}
	return c.exec(move, args{"kinds": namesOf(c.plain)})
}

func namesOf(kinds []*kind) []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.Name
	}
	return names
}
