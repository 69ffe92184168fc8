package durable_test

import (
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

func TestJobThatCannotStartInTimeIsCanceled(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithBackoff(4*time.Hour, 4*time.Hour), quiet)
		drain := q.journal(map[string]error{"started": errBoom})
		check(t, q.Pause(t.Context(), "k", durable.OfTenant("paused")))
		ids := q.addAll(
			durable.Job{Kind: "unhandled", ExpireAfter: time.Hour, Batch: "b"},
			durable.Job{Kind: "k", ExpireAfter: time.Hour, Tenant: "paused"},
			durable.Job{Kind: "k", ExpireAfter: time.Minute, After: "b"},
			durable.Job{Kind: "k", ExpireAfter: time.Hour, Payload: []byte("started")},
			durable.Job{Kind: "k", ExpireAfter: time.Hour, Payload: []byte("later"), Due: time.Now().Add(90 * time.Minute), Tenant: "paused"},
			durable.Job{Kind: "k", After: "b", Payload: []byte("hook")},
		)
		equal(t, "runs", drain(), "[started]")
		q.advance(2 * time.Hour)
		equal(t, "runs two hours later", drain(), "[hook]")
		equal(t, "states", q.states(), "canceled canceled canceled waiting waiting done")
		equal(t, "error", q.get(ids[0]).Error, "the job expired before it could start")

		check(t, q.Retry(t.Context(), ids[1]))
		q.advance(3 * time.Hour)
		equal(t, "runs of a job that has started before", drain(), "[started]")
		equal(t, "states", q.states(), "canceled waiting canceled waiting canceled done")
	})
}

func TestExpiredJobIsNotClaimedBeforeItIsCanceled(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		for _, tenant := range []string{"", "a"} {
			q.addMany(60, durable.Job{Kind: "k", Tenant: tenant, Due: time.Unix(1, 0), ExpireAfter: time.Hour})
			q.add(durable.Job{Kind: "k", Tenant: tenant, ExpireAfter: time.Hour})
		}
		equal(t, "jobs claimed", len(claim(t, db.backend().NewClaimer(), wantOf(50, "k")).Jobs), 2)
	})
}

func TestRunningQueueExpiresJobsByItself(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		q.addMany(1100, durable.Job{Kind: "unhandled", Due: time.Unix(1, 0), ExpireAfter: time.Second})
		q.start()
		job := q.await(db.queue().add(durable.Job{Kind: "unhandled", ExpireAfter: 50 * time.Millisecond}), durable.Canceled)
		if lived := job.Finished.Sub(job.Due); lived < job.ExpireAfter {
			t.Errorf("the job expired after %v", lived)
		}
		q.awaitIdle()
	})
}

func TestReplacementHasItsOwnTimeToStart(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		job := keyed("")
		job.ExpireAfter = time.Hour
		q.add(job)
		for range 2 {
			q.advance(40 * time.Minute)
			q.add(job)
			q.drain()
		}
		q.add(keyed("for ever"))
		q.advance(2 * time.Hour)
		q.drain()
		equal(t, "states", q.states(), "waiting")
	})
}

func TestMakeUpRunExpiresUnlessAnInstantIsRecent(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		drain := q.journal(nil)
		lastMonth := time.Now().AddDate(0, -1, 0)
		db.plant("stale", "aws: 0 0 1 1 ? 2099", store.Job{Kind: "k", Payload: []byte("stale"), ExpireAfter: time.Hour}, lastMonth)
		db.plant("recent", "@daily", store.Job{Kind: "k", Payload: []byte("recent"), ExpireAfter: 25 * time.Hour}, lastMonth)
		equal(t, "runs", drain(), "[recent]")
		equal(t, "jobs canceled", q.kind("k").Canceled, 1)
	})
}
