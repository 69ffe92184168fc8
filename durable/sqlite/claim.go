package sqlite

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// These select the jobs j of kind k.kind, each through one index.
const (
	plainOfKind    = `FROM tock_jobs j INDEXED BY tock_jobs_plain WHERE j.kind = k.kind AND j.state = 'waiting' AND j.tenant = ''`
	tenantedOfKind = `FROM tock_jobs j INDEXED BY tock_jobs_tenanted WHERE j.kind = k.kind AND j.state = 'waiting' AND j.tenant <> ''`
	runningOfKind  = `FROM tock_jobs j INDEXED BY tock_jobs_running WHERE j.kind = k.kind AND j.state = 'running'`
)

// keyIsFree matches the waiting jobs j that no superseded job holds up.
const keyIsFree = `(j.key = '' OR NOT EXISTS (SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_key
	WHERE kind = j.kind AND key = j.key AND superseded = 1 AND key <> '' AND finished_at IS NULL))`

// A claimer implements [store.Claimer]. The turns of tenants are in the file,
// where all processes share them.
type claimer struct {
	*backend
	busy bool // the last claim left due jobs behind
}

func (b *backend) NewClaimer() store.Claimer { return &claimer{backend: b} }

func (c *claimer) Claim(ctx context.Context, want store.Want) (got store.Claim, err error) {
	// Every commit of another process leads here, so look before taking the write lock.
	if !c.busy {
		anyDue := false
		err := c.polls.read(ctx, func(s *session) error {
			look := newClaim(s, want)
			err := look.eachDueKind(func(*dueKind) (bool, error) {
				anyDue = true
				return false, nil
			})
			got = look.result
			return err
		})
		if err != nil || !anyDue {
			return got, err
		}
	}
	err = c.writer.writeUnsynced(ctx, claiming, func(s *session) error {
		got, err = newClaim(s, want).run()
		return err
	})
	c.busy = got.More
	if err != nil {
		return store.Claim{}, err
	}
	return got, nil
}

// A claim is one call of Claim, under the write lock. It goes in five steps, and
// none of them reads much more than it takes:
//
//  1. Find the earliest due jobs, in the kinds with the earliest heads (earliest.go).
//  2. Divide each kind's part of those among its tenants (tenants.go).
//  3. Start as many as the bounds of the Want allow.
//  4. Record the tenants' turns, the starts that rates have spent, and the new heads.
//  5. If that was all that is due, find when there will be more.
type claim struct {
	*session
	want   store.Want
	now    int64
	result store.Claim

	kinds []*dueKind  // that were searched for jobs
	picks []candidate // in the order in which they are to be taken
}

func newClaim(s *session, want store.Want) *claim {
	now := now()
	return &claim{session: s, want: want, now: now.UnixMicro(), result: store.Claim{Now: now}}
}

func (c *claim) run() (store.Claim, error) {
	for _, step := range []func() error{c.findEarliest, c.shareAmongTenants, c.start, c.recordTurns, c.spend, c.moveHeads, c.findNext} {
		if err := step(); err != nil {
			return store.Claim{}, err
		}
	}
	return c.result, nil
}

// start puts the picks under a new lease, and drops those that do not fit.
func (c *claim) start() (err error) {
	const start = `UPDATE OR FAIL tock_jobs NOT INDEXED SET state = 'running', lease = ?4, started_at = ?5, worker = ?6 WHERE ` + inSpan
	found := len(c.picks)
	c.picks = within(c.want, c.picks)
	c.result.More = found == c.want.Limit || len(c.picks) < found
	if len(c.picks) == 0 {
		return nil
	}
	c.result.Lease, err = c.insert(`INSERT INTO tock_leases (expires_at) VALUES (?)`, c.result.Now.Add(c.want.Lease).UnixMicro())
	if err != nil {
		return err
	}
	ids := make([]int64, len(c.picks))
	for i, pick := range c.picks {
		ids[i] = pick.id
		pick.kind.started++
	}
	slices.Sort(ids)
	for _, span := range spans(ids) {
		if err := c.exec(start, spanArgs(span, c.result.Lease, c.now, c.want.Worker)...); err != nil {
			return err
		}
	}
	var job store.Record
	c.result.Jobs = make([]store.Record, 0, len(ids))
	return c.each(wholeRecords, []any{list(ids)}, recordFields(&job), func() bool {
		c.result.Jobs = append(c.result.Jobs, job)
		return true
	})
}

// within returns the picks that a Want's bounds on bytes and suspects allow.
func within(want store.Want, picks []candidate) []candidate {
	allowed, size, hasSuspect := picks[:0], 0, false
	for _, pick := range picks {
		if len(allowed) > 0 && size >= want.Bytes {
			break
		}
		if pick.crashes >= want.SuspectAt {
			if hasSuspect {
				continue
			}
			hasSuspect = true
		}
		allowed, size = append(allowed, pick), size+pick.size
	}
	return allowed
}

// spend charges the jobs that have started to their kinds' rates.
func (c *claim) spend() error {
	for _, k := range c.kinds {
		if k.limit.Every == 0 || k.started == 0 {
			continue
		}
		k.full = k.limit.Spend(k.started, k.full, c.result.Now)
		if err := c.exec(`UPDATE tock_kinds SET full_at = ? WHERE kind = +?`, k.full.UnixMicro(), k.name); err != nil {
			return err
		}
	}
	return nil
}

// moveHeads moves the head of each kind that was searched to its first claimable
// job. It writes nothing for one that is there already: the commit would wake
// every other process, whose claims would then wake this one.
func (c *claim) moveHeads() error {
	const move = `INSERT OR FAIL INTO tock_kinds (kind, head_due_at, head_id)
		SELECT k.kind, head.due_at, head.id FROM (SELECT value AS kind FROM json_each(?)) k
		LEFT JOIN tock_jobs head NOT INDEXED ON head.id = (SELECT id FROM (
			SELECT due_at, id ` + plainOfKind + ` AND ` + keyIsFree + ` UNION ALL
			SELECT due_at, id ` + tenantedOfKind + ` AND ` + keyIsFree + ` ORDER BY 1, 2 LIMIT 1))
		WHERE TRUE
		ON CONFLICT DO UPDATE SET head_due_at = excluded.head_due_at, head_id = excluded.head_id
		WHERE (head_due_at, head_id) IS NOT (excluded.head_due_at, excluded.head_id)`
	return c.exec(move, namesOf(c.kinds))
}

// findNext notes when each kind that was searched can next start a job.
func (c *claim) findNext() error {
	const next = `SELECT (
		SELECT due_at ` + plainOfKind + ` AND crashes < ?2 AND ` + keyIsFree + ` UNION ALL
		SELECT due_at ` + tenantedOfKind + ` AND crashes < ?2 AND ` + keyIsFree + ` ORDER BY 1 LIMIT 1)
		FROM (SELECT +?1 AS kind) k`
	if c.result.More {
		return nil
	}
	for _, k := range c.kinds {
		var due time.Time
		if err := c.get(next, []any{k.name, c.want.BarredAt}, instant(&due)); err != nil {
			return err
		}
		c.expect(k, due)
	}
	return nil
}

// expect notes that a kind's next job is due at the given time, unless that is zero.
func (c *claim) expect(k *dueKind, due time.Time) {
	if k.limit.Running > 0 && k.running+k.started >= k.limit.Running {
		c.result.Full = true
		return
	}
	if due.IsZero() {
		return
	}
	if earned := k.limit.NextStart(k.full, c.result.Now); earned.After(due) {
		due = earned
	}
	if c.result.Next.IsZero() || due.Before(c.result.Next) {
		c.result.Next = due
	}
}
