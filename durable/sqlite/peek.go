package sqlite

import (
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// mostExpired is how many expired jobs one claim steps over.
const mostExpired = 1000

// A peeker reads the first jobs of tenants.
type peeker struct {
	*session
	now      time.Time
	barredAt int     // as in [store.Want]
	expired  []int64 // jobs that it has stepped over
}

// A source is what has been read of one tenant's eligible jobs.
type source struct {
	plan.Source
	kind    string
	last    candidate      // the job that was read last, whether or not it is in Jobs
	barred  *plan.Position // the first job that is left out for its crashes
	stalled bool           // reading has stopped among too many expired jobs

	stored place // its place in line, as it was read
	quota  int   // jobs that the claim has started
	turn   int64 // its new turn, if it has had one
}

// A candidate is an eligible job as a peek sees it.
type candidate struct {
	plan.Job
	expires time.Time
}

func (j *candidate) fields() []any { return []any{&j.Due, &j.ID, &j.Crashes, &j.expires, &j.Size} }

// isExpired notes a job that has expired. If those are too many, it stalls the source.
func (p *peeker) isExpired(s *source, j candidate) bool {
	if j.expires.IsZero() || j.expires.After(p.now) {
		return false
	}
	p.expired = append(p.expired, j.ID)
	s.stalled = len(p.expired) >= mostExpired
	return true
}

// see adds a source's next job to it, unless that has expired or is barred.
func (p *peeker) see(s *source, j candidate) {
	s.last, s.From = j, j.Position
	switch {
	case p.isExpired(s, j):
	case j.Crashes < p.barredAt:
		s.Jobs = append(s.Jobs, j.Job)
	case s.barred == nil:
		s.barred = new(j.Position)
	}
}

// readJobs adds up to n jobs to a source, and none after the first that is not due.
func (p *peeker) readJobs(s *source, n int) error {
	const next = `
		SELECT j.due_at, j.id, j.crashes, j.expires_at, ` + sizeOf + ` FROM tock_jobs j INDEXED BY tock_jobs_queued
		WHERE j.state = 'waiting' AND j.kind = +:kind AND j.blocked = 0 AND j.tenant = +:tenant
			AND j.due_at >= +:due AND (j.due_at > +:due OR j.id > +:id)
		ORDER BY j.due_at, j.id`
	var job candidate
	want := len(s.Jobs) + n
	s.More = false
	return p.each(next, args{"kind": s.kind, "tenant": s.Tenant, "due": s.last.Due, "id": s.last.ID}, job.fields(), func() bool {
		had := len(s.Jobs)
		p.see(s, job)
		s.More = s.stalled || len(s.Jobs) == want || len(s.Jobs) > had && job.Due.After(p.now)
		return !s.More
	})
}

// readHead gives a source of an ordered kind its one job, which is the first by instant.
// That is either the first of those whose due times have moved, or the first of the rest.
func (p *peeker) readHead(s *source) error {
	const (
		unmoved = `
			SELECT j.due_at, j.id, j.crashes, j.expires_at, ` + sizeOf + `, j.due_at FROM tock_jobs j INDEXED BY tock_jobs_queued
			WHERE j.state = 'waiting' AND j.kind = +:kind AND j.blocked = 0 AND j.tenant = +:tenant AND j.instant IS NULL
			ORDER BY j.due_at, j.id`
		moved = `
			SELECT j.due_at, j.id, j.crashes, j.expires_at, ` + sizeOf + `, j.instant FROM tock_jobs j INDEXED BY tock_jobs_moved
			WHERE j.state = 'waiting' AND j.kind = +:kind AND j.blocked = 0 AND j.tenant = +:tenant AND j.instant IS NOT NULL
			ORDER BY j.instant, j.id`
	)
	var (
		job, head candidate
		at, first plan.Position // by instant
	)
	for _, query := range []string{unmoved, moved} {
		err := p.each(query, args{"kind": s.kind, "tenant": s.Tenant}, append(job.fields(), &at.Due), func() bool {
			if p.isExpired(s, job) {
				return !s.stalled
			}
			if at.ID = job.ID; head.ID == 0 || at.Compare(first) < 0 {
				head, first = job, at
			}
			return false
		})
		if s.More, s.From = s.stalled, job.Position; err != nil || s.stalled {
			return err
		}
	}
	if head.ID != 0 {
		p.see(s, head)
	}
	return nil
}

// next returns a position that none of the source's jobs comes before once the claim has
// started its quota, and whether there may be any.
func (s *source) next() (at plan.Position, ok bool) {
	switch {
	case s.quota < len(s.Jobs):
		at, ok = s.Jobs[s.quota].Position, true
	case s.More:
		at, ok = s.From, true
	}
	if s.barred != nil && (!ok || s.barred.Compare(at) < 0) {
		return *s.barred, true
	}
	return at, ok
}

// setExpiredAside takes the expired jobs that were stepped over out of the way of later
// claims. Sweep cancels them.
func (p *peeker) setExpiredAside() error {
	const setAside = `UPDATE tock_jobs SET blocked = blocked | 2 WHERE id IN (SELECT value FROM json_each(:ids))`
	if len(p.expired) == 0 {
		return nil
	}
	slices.Sort(p.expired)
	return p.exec(setAside, args{"ids": p.expired})
}
