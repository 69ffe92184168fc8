package durable_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

func (q queue) batch(name string, scope ...durable.Scope) durable.StoreStats {
	q.t.Helper()
	stats, err := q.Batch(q.t.Context(), name, scope...)
	check(q.t, err)
	stats.Lag = 0
	return stats
}

func TestAfterJobStartsWithoutAPollHoweverItsLastMemberEnds(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s, ctx := db.open(), t.Context()
		q, mailer := db.queueOn(s, quiet), db.queue()
		members, near, far := q.intercept("k"), q.intercept("near"), mailer.intercept("far")
		q.start()
		mailer.start()
		inTx := func(f func(transaction) error) error {
			tx := db.begin(s)
			check(t, f(tx))
			return tx.commit()
		}
		ends := func(result error) func(int64) error {
			return func(int64) error { receive(t, members).result <- result; return nil }
		}
		for name, test := range map[string]struct {
			runs bool
			end  func(id int64) error
		}{
			"done":    {true, ends(nil)},
			"dead":    {true, ends(sched.Permanent(errBoom))},
			"aborted": {true, func(id int64) error { receive(t, members); return errorOf(q.Abort(ctx, id)) }},
			"completed": {true, func(int64) error {
				r := receive(t, members)
				defer func() { r.result <- nil }()
				return inTx(func(tx transaction) error { return tx.complete(r.ctx) })
			}},
			"canceled":  {false, func(id int64) error { return errorOf(q.CancelID(ctx, id)) }},
			"by key":    {false, func(int64) error { return errorOf(q.Cancel(ctx, "k", "by key")) }},
			"in tx":     {false, func(int64) error { return inTx(func(tx transaction) error { return errorOf(tx.cancel("k", "in tx")) }) }},
			"deleted":   {false, func(id int64) error { return q.Delete(ctx, id) }},
			"by filter": {false, func(int64) error { return errorOf(q.CancelAll(ctx, durable.Filter{Batch: "by filter"})) }},
			"replaced": {false, func(int64) error {
				return errorOf(q.Enqueue(ctx, durable.Job{Kind: "k", Key: "replaced", Tenant: "t", Due: nextWeek}))
			}},
		} {
			member := durable.Job{Kind: "k", Key: name, Tenant: "t", Batch: name}
			if !test.runs {
				member.Due = nextWeek
			}
			ids := q.addAll(durable.Job{Kind: "near", Tenant: "t", After: name}, member, durable.Job{Kind: "far", Tenant: "t", After: name})
			q.flush()
			equal(t, name+": blocked", q.get(ids[0]).Blocked && q.get(ids[2]).Blocked, true)
			check(t, test.end(ids[1]))
			for _, runs := range []<-chan run{near, far} {
				r := receive(t, runs)
				equal(t, "batch that the job is after", r.After, name)
				r.result <- nil
			}
		}
	})
}

func TestAfterJobOfAnEndedOrUnknownBatchStartsAtOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s, q := db.open(), db.queue()
		q.Handle("k", succeed)
		q.start()
		q.await(q.add(durable.Job{Kind: "k", Batch: "ended"}), durable.Done)
		for _, name := range []string{"ended", "unknown"} {
			q.await(q.add(durable.Job{Kind: "k", After: name}), durable.Done)
			tx := db.begin(s)
			ids, err := tx.enqueue(durable.Job{Kind: "k", After: name})
			check(t, err)
			check(t, tx.commit())
			q.await(ids[0], durable.Done)
		}
	})
}

func TestAfterJobRunsOnceAndLastThoughMembersAddMembersOnManyWorkers(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const batches, roots, each = 12, 3, 3 * (1 + 2)
		var ended, mails [batches]atomic.Int32
		for range 3 {
			q := db.queue(durable.WithWorkers(4), quiet)
			q.Handle("k", func(ctx context.Context, job durable.JobInfo) (err error) {
				if job.ID%5 == 0 && job.Attempt == 1 {
					return errBoom
				}
				if job.Key != "" {
					child := durable.Job{Kind: "k", Batch: job.Batch, Payload: job.Payload}
					_, err = q.Enqueue(ctx, child, child)
				}
				ended[job.Payload[0]].Add(1)
				return err
			})
			q.Handle("mail", func(_ context.Context, job durable.JobInfo) error {
				if n := ended[job.Payload[0]].Load(); n != each {
					t.Errorf("the mail of batch %s started after %d members", job.After, n)
				}
				mails[job.Payload[0]].Add(1)
				return nil
			})
			q.start()
		}
		q := db.queue()
		for b := range byte(batches) {
			jobs := []durable.Job{{Kind: "mail", After: fmt.Sprint(b), Payload: []byte{b}}}
			for i := range roots {
				jobs = append(jobs, durable.Job{Kind: "k", Key: fmt.Sprint(b, " ", i), Batch: fmt.Sprint(b), Payload: []byte{b}})
			}
			q.addAll(jobs...)
		}
		q.awaitIdle()
		for b := range mails {
			equal(t, "mails", mails[b].Load(), 1)
		}
	})
}

func TestEachTenantHasBatchesOfItsOwn(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithBackoff(time.Hour, time.Hour), quiet)
		drain := q.journal(map[string]error{"dies": sched.Permanent(errBoom), "fails": errBoom})
		job := func(tenant, payload string) durable.Job {
			return durable.Job{Kind: "k", Tenant: tenant, Batch: "import", Payload: []byte(payload)}
		}
		q.addAll(job("a", "dies"), job("a", "fails"), job("a", "ok"), durable.Job{Kind: "unhandled", Tenant: "a", Batch: "import"})
		drain()
		want := durable.StoreStats{Waiting: 2, Retrying: 1, Due: 1, Done: 1, Dead: 1}
		equal(t, "the only batch of that name", q.batch("import"), want)

		q.addAll(job("b", "member"), durable.Job{Kind: "k", Tenant: "b", After: "import", Payload: []byte("mail")})
		equal(t, "runs", drain(), "[member mail]")
		is(t, errorOf(q.Batch(t.Context(), "import")), durable.ErrAmbiguous)
		equal(t, "one tenant's batch", q.batch("import", durable.OfTenant("a")), want)
		equal(t, "the other's", q.batch("import", durable.OfTenant("b")), durable.StoreStats{Done: 1})
		equal(t, "a third's", q.batch("import", durable.OfTenant("")), durable.StoreStats{})
		mentions(t, errorOf(q.Batch(t.Context(), "")), "empty batch")

		open, err := q.Batches(t.Context())
		check(t, err)
		equal(t, "open batches", len(open), 1)
		open[0].Lag = 0
		equal(t, "open batch", open[0], durable.BatchInfo{Name: "import", Tenant: "a", StoreStats: want})
		members, err := q.List(t.Context(), durable.Filter{Batch: "import", Tenant: "a", Retrying: true})
		check(t, err)
		equal(t, "members that are retrying", len(members), 1)
	})
}

func TestBatchesChainAndAnAfterJobKeepsItsDueTime(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		drain := q.journal(nil)
		q.addAll(
			durable.Job{Kind: "k", After: "second", Payload: []byte("3"), Due: time.Now().Add(time.Hour)},
			durable.Job{Kind: "k", Batch: "second", After: "first", Payload: []byte("2")},
			durable.Job{Kind: "k", Batch: "first", Payload: []byte("1")},
		)
		equal(t, "jobs due", q.kind("k").Due, 1)
		equal(t, "runs", drain(), "[1 2]")
		q.advance(time.Hour)
		equal(t, "runs an hour later", drain(), "[3]")

		_, err := q.Enqueue(t.Context(),
			durable.Job{Kind: "k", Batch: "a", After: "b"}, durable.Job{Kind: "k", Batch: "b", After: "c"}, durable.Job{Kind: "k", Batch: "c", After: "a"})
		mentions(t, err, "would wait for itself")
		q.addAll(durable.Job{Kind: "k", Batch: "a", After: "b", Tenant: "x"}, durable.Job{Kind: "k", Batch: "b", After: "a", Tenant: "y"})
	})
}

func TestRetriedAfterJobWaitsForItsBatchAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		drain := q.journal(nil)
		ids := q.addAll(
			durable.Job{Kind: "k", Batch: "b", Payload: []byte("member"), Due: time.Now().Add(time.Hour)},
			durable.Job{Kind: "k", After: "b", Payload: []byte("mail")},
		)
		check(t, q.Retry(t.Context(), ids[1]))
		equal(t, "runs after a retry while it waits", drain(), "[]")
		check(t, errorOf(q.CancelID(t.Context(), ids[1])))
		equal(t, "blocked once canceled", q.get(ids[1]).Blocked, false)
		check(t, q.Retry(t.Context(), ids[1]))
		equal(t, "runs after a retry once it was canceled", drain(), "[]")
		q.advance(time.Hour)
		equal(t, "runs", drain(), "[member mail]")
		check(t, q.Retry(t.Context(), ids[1]))
		equal(t, "runs after a retry once the batch has ended", drain(), "[mail]")

		// The order of IDs must not matter to jobs that are retried together.
		q.addAll(durable.Job{Kind: "k", After: "c", Payload: []byte("mail")}, durable.Job{Kind: "k", Batch: "c", Payload: []byte("member")})
		equal(t, "runs", drain(), "[member mail]")
		equal(t, "jobs retried", q.retryAll(durable.Filter{State: durable.Done, After: ids[1]}), 2)
		equal(t, "runs after both are retried", drain(), "[member mail]")
	})
}

func TestMembersAreKeptUntilTheirBatchAndItsAfterJobsHaveEnded(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithRetention(0, 0), quiet)
		drain := q.journal(map[string]error{"dies": sched.Permanent(errBoom)})
		member := durable.Job{Kind: "k", Tenant: "t", Batch: "b"}
		q.addAll(slices.Repeat([]durable.Job{member}, 3)...)
		member.Payload = []byte("dies")
		q.add(member)
		member.Payload, member.Due = nil, time.Now().Add(time.Hour)
		q.addAll(member, durable.Job{Kind: "k", Batch: "b"}, durable.Job{Kind: "k"})
		drain()
		equal(t, "while a member waits", q.batch("b"), durable.StoreStats{Waiting: 1, Done: 3, Dead: 1})
		equal(t, "jobs stored", len(q.all()), 5)

		q.add(durable.Job{Kind: "k", Tenant: "t", After: "b", Due: time.Now().Add(2 * time.Hour)})
		q.advance(time.Hour)
		drain()
		equal(t, "while the After job waits", q.batch("b"), durable.StoreStats{Done: 4, Dead: 1})
		q.advance(time.Hour)
		drain()
		equal(t, "jobs stored at the end", len(q.all()), 0)
	})
}

func TestBatchOfOneIsTheHookForADeathByCrashes(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxCrashes(1), quiet)
		hook := q.intercept("hook")
		q.addAll(durable.Job{Kind: "k", Batch: "b"}, durable.Job{Kind: "hook", After: "b"})
		abandon(t, db.backend())
		q.start()
		equal(t, "members", q.batch(receive(t, hook).After), durable.StoreStats{Dead: 1})
	})
}
