package durable_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

const day = 24 * time.Hour

func TestKindIsKeptForAsLongAsItsOwnWorkersSay(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		billing, mail := db.queue(durable.WithRetention(365*day, 400*day), durable.WithMaxAttempts(1), quiet), db.queue()
		billing.Handle("charge", succeed)
		billing.Handle("refund", fail)
		mail.Handle("mail", succeed)
		charge := durable.Job{Kind: "charge", Key: "order 1", Once: true}
		ids := billing.addAll(charge, durable.Job{Kind: "refund"}, durable.Job{Kind: "mail"}, durable.Job{Kind: "nobody's"})
		check(t, errorOf(mail.CancelID(t.Context(), ids[3])))
		billing.drain()
		mail.drain()
		equal(t, "states", mail.states(), "done dead done canceled")

		mail.advance(2 * day)
		mail.drain()
		equal(t, "states after two days", mail.states(), "done dead")
		mail.advance(360 * day)
		mail.drain()
		equal(t, "ID of the same charge", billing.add(charge), ids[0])
		mail.advance(4 * day)
		mail.drain()
		equal(t, "states after a year", mail.states(), "dead")
		mail.advance(40 * day)
		mail.drain()
		equal(t, "states at last", mail.states(), "")
	})
}

func TestLongestRetentionAmongAKindsRunningWorkersHolds(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		long, short := db.queue(durable.WithRetention(1<<63-1, 0)), db.queue(durable.WithRetention(0, 0))
		long.Handle("k", succeed)
		short.Handle("k", succeed)
		stop := long.start()
		long.await(long.add(durable.Job{Kind: "k"}), durable.Done)
		short.drain()
		equal(t, "states beside the other worker", short.states(), "done")
		check(t, stop())
		short.drain()
		equal(t, "states after a restart with less", short.states(), "")
	})
}

func TestWorkerThatStartsWithALongerRetentionPrunesByIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		before, after := db.queue(), db.queue(durable.WithRetention(7*day, 7*day))
		before.Handle("k", succeed)
		after.Handle("k", succeed)
		before.add(durable.Job{Kind: "k"})
		before.drain()
		canceled := before.add(durable.Job{Kind: "nobody's"})
		check(t, errorOf(before.CancelID(t.Context(), canceled)))
		before.advance(8 * day)
		kept := before.add(durable.Job{Kind: "k"})
		check(t, errorOf(before.CancelID(t.Context(), kept)))
		before.advance(2 * day)
		after.start()
		eventually(t, "the old jobs are pruned", func() bool { return len(after.all()) <= 1 })
		equal(t, "state", after.get(kept).State, durable.Canceled)
	})
}

func TestKindsOwnLimitOnCrashesHoldsWhoeverRescuesItsJob(t *testing.T) {
	for name, test := range map[string]struct {
		own, rescuers int
		want          durable.State
	}{"stricter": {1, 5, durable.Dead}, "more lenient": {5, 1, durable.Waiting}} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				process := &mortal{Backend: db.backend()}
				owner := db.queueThrough(process, durable.WithMaxCrashes(test.own), quiet)
				runs := owner.intercept("k")
				id := owner.add(durable.Job{Kind: "k"})
				stop := owner.start()
				receive(t, runs)
				process.dead.Store(true)
				check(t, stop())
				db.exec(`DELETE FROM tock_leases`)
				db.queue(durable.WithMaxCrashes(test.rescuers), quiet).drain()
				equal(t, "state", owner.get(id).State, test.want)
			})
		})
	}
}

// noTerms is a store that cannot store terms.
type noTerms struct{ store.Backend }

func (noTerms) PutTerms(context.Context, []string, store.Terms, time.Duration, time.Duration) error {
	return errBoom
}

// The first job may kill the process, and then others must know its limit on crashes.
func TestNoJobIsClaimedBeforeItsKindsTermsAreStored(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queueThrough(noTerms{db.backend()}, quiet)
		q.Handle("k", succeed)
		id := q.add(durable.Job{Kind: "k"})
		q.start()
		eventually(t, "claims fail", func() bool { return errors.Is(q.Health(), errBoom) })
		equal(t, "state", q.get(id).State, durable.Waiting)
	})
}

func TestLapsedTermsHoldUntilTheyAreStale(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		backend, kinds := db.backend(), []string{"k"}
		put := func(terms store.Terms, valid, stale time.Duration) store.Terms {
			check(t, backend.PutTerms(t.Context(), kinds, terms, valid, stale))
			stored, err := backend.Terms(t.Context(), kinds)
			check(t, err)
			return stored["k"]
		}
		restarting, running := store.Terms{KeepFinished: day, KeepDead: day, MaxCrashes: 1}, store.Terms{KeepDead: 2 * day, MaxCrashes: 3}
		put(restarting, 0, 0)
		equal(t, "terms", put(running, time.Hour, time.Hour), store.Terms{KeepFinished: day, KeepDead: 2 * day, MaxCrashes: 3})
		equal(t, "terms once the others are stale", put(running, time.Hour, 0), running)
	})
}
