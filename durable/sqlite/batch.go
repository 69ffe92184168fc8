package sqlite

import (
	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// A batchID names a batch.
type batchID struct{ name, tenant string }

func (id *batchID) fields() []any { return []any{&id.name, &id.tenant} }

func (id batchID) args() args { return args{"batch": id.name, "tenant": id.tenant} }

// members counts the jobs of a batch.
type members struct{ unfinished, done, dead, canceled int }

func (m *members) add(state string, n int) {
	switch state {
	case store.Done:
		m.done += n
	case store.Dead:
		m.dead += n
	case store.Canceled:
		m.canceled += n
	default:
		m.unfinished += n
	}
}

// noteBatch has settle release a batch's After jobs unless it is open then. It returns
// what is to be added to its counts.
func (e *edit) noteBatch(id batchID) *members {
	m, ok := e.members[id]
	if !ok {
		m = new(members)
		e.members[id] = m
	}
	return m
}

func (e *edit) settleBatches() error {
	room := transactionJobs
	for id, m := range e.members {
		if err := e.addMembers(id, *m); err != nil {
			return err
		}
		n, err := e.release(id, room)
		if err != nil {
			return err
		}
		room -= n
	}
	return nil
}

func (e *edit) addMembers(id batchID, m members) error {
	const (
		add = `
			INSERT INTO tock_batches VALUES (:batch, :tenant, :unfinished, :done, :dead, :canceled)
			ON CONFLICT DO UPDATE SET
				unfinished = unfinished + :unfinished, done = done + :done, dead = dead + :dead, canceled = canceled + :canceled`
		forget = `DELETE FROM tock_batches WHERE batch = +:batch AND tenant = +:tenant AND unfinished + done + dead + canceled = 0`
	)
	if m == (members{}) {
		return nil
	}
	err := e.exec(add, args{
		"batch": id.name, "tenant": id.tenant, "unfinished": m.unfinished, "done": m.done, "dead": m.dead, "canceled": m.canceled,
	})
	if err == nil && m.unfinished+m.done+m.dead+m.canceled < 0 {
		err = e.exec(forget, id.args())
	}
	return err
}

// release unblocks up to limit jobs that are After a batch, unless that is open, and
// returns how many. If there may be others, it lists the batch in tock_closed.
func (e *edit) release(id batchID, limit int) (n int, err error) {
	const (
		owed = `
			SELECT NOT EXISTS (
				SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_members
				WHERE batch = +:batch AND tenant = +:tenant AND batch <> '' AND ended_at IS NULL
			) AND EXISTS (
				SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_after
				WHERE after_batch = +:batch AND tenant = +:tenant AND blocked >= 4 AND after_batch <> '' AND ended_at IS NULL)`
		release = `
			UPDATE tock_jobs SET blocked = blocked - 4, freed_at = :now WHERE id IN (
				SELECT id FROM tock_jobs INDEXED BY tock_jobs_after
				WHERE after_batch = +:batch AND tenant = +:tenant AND blocked >= 4 AND after_batch <> '' AND ended_at IS NULL
				LIMIT :limit+0)
			RETURNING kind, due_at, id, blocked`
		postpone = `INSERT OR IGNORE INTO tock_closed VALUES (:batch, :tenant)`
	)
	var (
		isOwed  bool
		kind    string
		at      plan.Position
		blocked int
	)
	if err := e.get(owed, id.args(), &isOwed); err != nil || !isOwed {
		return 0, err
	}
	a := args{"batch": id.name, "tenant": id.tenant, "limit": limit, "now": e.now}
	err = e.each(release, a, []any{&kind, &at.Due, &at.ID, &blocked}, func() bool {
		e.noteWaiting(owner{kind, id.tenant}, at, blocked)
		e.wake[kind] = true
		n++
		return true
	})
	if err == nil && n == limit {
		e.unreleased, err = true, e.exec(postpone, id.args())
	}
	return n, err
}

// releaseClosed releases a transaction's worth of the jobs that are After the batches in
// tock_closed, and returns how many.
func (e *edit) releaseClosed() (released int, err error) {
	const take = `
		DELETE FROM tock_closed WHERE (batch, tenant) = (SELECT batch, tenant FROM tock_closed LIMIT 1)
		RETURNING batch, tenant`
	for range transactionJobs {
		var id batchID
		if found, err := e.find(take, nil, id.fields()...); !found {
			return released, err
		}
		n, err := e.release(id, transactionJobs-released)
		if released += n; err != nil || e.unreleased {
			return released, err
		}
	}
	e.unreleased = true
	return released, nil
}
