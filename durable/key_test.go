package durable_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
)

var errBoom = errors.New("boom")

func keyed(payload string) durable.Job {
	return durable.Job{Kind: "k", Key: "key", Payload: []byte(payload)}
}

func TestWaitingJobIsReplacedByItsKey(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithBackoff(time.Hour, time.Hour))
		runs := q.intercept("k")
		q.start()
		id := q.add(durable.Job{Kind: "k", Key: "key", Payload: []byte("old"), Due: nextWeek})
		other := q.add(durable.Job{Kind: "other", Key: "key"})
		equal(t, "ID", q.add(keyed("new")), id)
		r := receive(t, runs)
		equal(t, "payload", string(r.Payload), "new")

		r.result <- errBoom
		q.await(id, durable.Waiting)
		equal(t, "ID", q.add(keyed("newer")), id)
		r = receive(t, runs)
		equal(t, "payload", string(r.Payload), "newer")
		equal(t, "attempt", r.Attempt, 1)
		equal(t, "error", r.Error, "")
		equal(t, "the other kind's job", q.get(other).State, durable.Waiting)
		equal(t, "jobs stored", len(q.all()), 2)
	})
}

func TestReplacementWaitsForTheRunningJobAndSupersedesItsRetry(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		runs := q.intercept("k")
		q.start()
		for result, state := range map[error]durable.State{nil: durable.Done, errBoom: durable.Canceled} {
			old := q.add(keyed("old"))
			first := receive(t, runs)
			replacement := q.add(keyed("interim"))
			equal(t, "ID", q.add(keyed("new")), replacement)
			q.flush()
			equal(t, "state of the replacement", q.get(replacement).State, durable.Waiting)

			first.result <- result
			second := receive(t, runs)
			equal(t, "payload", string(second.Payload), "new")
			equal(t, "state of the old job", q.get(old).State, state)
			equal(t, "payload of the old job", string(q.get(old).Payload), "old")
			second.result <- nil
			q.await(replacement, durable.Done)
		}
		equal(t, "further runs", len(runs), 0)
	})
}

func TestAnotherWorkerTakesAReplacementOnceItsKeyIsFree(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		leaving, staying := db.queue(), db.queue()
		old, runs := leaving.intercept("k"), staying.intercept("k")
		stop := leaving.start()
		leaving.add(keyed("old"))
		receive(t, old)
		leaving.add(keyed("new"))
		staying.start()
		staying.flush()
		check(t, stop())
		equal(t, "payload", string(receive(t, runs).Payload), "new")
	})
}

func TestCancelIsTrueOnlyForAWaitingJob(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		cancel := func(want bool) {
			t.Helper()
			canceled, err := q.Cancel(t.Context(), "k", "key")
			check(t, err)
			equal(t, "canceled", canceled, want)
		}
		cancel(false)
		id := q.add(keyed("canceled"))
		cancel(true)
		cancel(false)

		runs := q.intercept("k")
		q.start()
		running := q.add(keyed("running"))
		r := receive(t, runs)
		cancel(false)
		r.result <- errBoom
		r = receive(t, runs)
		equal(t, "job retried", r.ID, running)

		q.add(keyed("replacement"))
		cancel(true)
		r.result <- errBoom
		q.await(running, durable.Canceled)
		q.flush()
		equal(t, "further runs", len(runs), 0)
		equal(t, "state", q.get(id).State, durable.Canceled)
	})
}

func TestCancelRacingWithAClaimHasOneWinner(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		worker, client := db.queue(), db.queue()
		var ran sync.Map
		worker.Handle("k", func(_ context.Context, job durable.JobInfo) error {
			ran.Store(job.Key, true)
			return nil
		})
		worker.start()
		canceled := make(map[string]bool)
		for i := range 100 {
			key := fmt.Sprint(i)
			worker.add(durable.Job{Kind: "k", Key: key, Due: time.Now().Add(time.Duration(i) * 50 * time.Microsecond)})
			ok, err := client.Cancel(t.Context(), "k", key)
			check(t, err)
			canceled[key] = ok
		}
		worker.awaitIdle()
		for key, canceled := range canceled {
			if _, ran := ran.Load(key); ran == canceled {
				t.Errorf("key %s: canceled %v, ran %v", key, canceled, ran)
			}
		}
	})
}

func TestKeysUnderContentionNeverOverlapAndEndOnTheLastPayload(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		var keys [4]struct {
			running atomic.Int32
			last    atomic.Value
		}
		for range 3 {
			q := db.queue(quiet, durable.WithMaxAttempts(1000))
			q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
				key := &keys[job.Key[0]-'0']
				if key.running.Add(1) > 1 {
					t.Errorf("key %s runs twice at once", job.Key)
				}
				defer key.running.Add(-1)
				time.Sleep(rand.N(3 * time.Millisecond))
				if rand.N(3) == 0 {
					return errBoom
				}
				key.last.Store(string(job.Payload))
				return nil
			})
			q.start()
		}
		q := db.queue()
		enqueue := func(payload string) {
			var jobs []durable.Job
			for _, key := range rand.Perm(len(keys)) {
				jobs = append(jobs, durable.Job{Kind: "k", Key: fmt.Sprint(key), Payload: []byte(payload)})
			}
			if _, err := q.Enqueue(t.Context(), jobs...); err != nil {
				t.Error(err)
			}
		}
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() {
				for range 40 {
					enqueue("early")
					time.Sleep(rand.N(5 * time.Millisecond))
				}
			})
		}
		clients.Wait()
		enqueue("last")
		q.awaitIdle()
		for i := range keys {
			equal(t, "last payload", keys[i].last.Load(), "last")
		}
	})
}

func TestDueJobThatReplacesADueJobKeepsItsPlace(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, long := db.queue(), time.Unix(1000, 0).UTC()
		for name, test := range map[string]struct{ old, replacement, want time.Time }{
			"due now":     {long, time.Time{}, long},
			"due later":   {long, long.Add(time.Hour), long},
			"due earlier": {long, long.Add(-time.Hour), long.Add(-time.Hour)},
			"put off":     {long, nextWeek, nextWeek},
			"brought on":  {nextWeek, long, long},
			"never due":   {nextWeek, nextWeek.Add(time.Hour), nextWeek.Add(time.Hour)},
		} {
			old, replacement := durable.Job{Kind: "k", Key: name, Due: test.old}, durable.Job{Kind: "k", Key: name, Due: test.replacement}
			q.add(old)
			equal(t, name, q.get(q.add(replacement)).Due, test.want)

			old.Kind, replacement.Kind = "in one call", "in one call"
			ids, err := q.Enqueue(t.Context(), old, replacement)
			check(t, err)
			equal(t, name+", in one call", q.get(ids[1]).Due, test.want)
		}
	})
}

func TestReplacementBringsItsOwnMetaAndBatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		id := q.add(durable.Job{Kind: "k", Key: "key", Batch: "old", Meta: map[string]string{"a": "b"}, Payload: make([]byte, 1<<20)})
		equal(t, "ID", q.add(durable.Job{Kind: "k", Key: "key", Batch: "new", Payload: []byte("small")}), id)
		runs := q.intercept("k")
		q.start()
		r := receive(t, runs)
		equal(t, "job", fmt.Sprintf("%s %v %s %d", r.Batch, r.Meta, r.Payload, r.PayloadSize), "new map[] small 5")
	})
}

func TestOnceReturnsTheStoredJobInEveryState(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxAttempts(1), quiet)
		once := durable.Job{Kind: "k", Key: "key", Payload: []byte("again"), Once: true}
		id := q.add(durable.Job{Kind: "k", Key: "key", Payload: []byte("first"), Once: true})
		again := func(state durable.State) {
			t.Helper()
			q.await(id, state)
			equal(t, "ID", q.add(once), id)
			job := q.get(id)
			equal(t, "job", fmt.Sprint(job.State, " ", string(job.Payload), " ", len(q.all())), string(state)+" first 1")
		}
		again(durable.Waiting)
		check(t, errorOf(q.CancelID(t.Context(), id)))
		again(durable.Canceled)

		runs := q.intercept("k")
		q.start()
		for result, state := range map[error]durable.State{nil: durable.Done, errBoom: durable.Dead} {
			check(t, q.Retry(t.Context(), id))
			r := receive(t, runs)
			again(durable.Running)
			r.result <- result
			again(state)
		}
		check(t, q.Delete(t.Context(), id))
		if q.add(once) == id {
			t.Error("a deleted job still holds its key")
		}
	})
}

func TestOnceHoldsWithinACallAndInATransaction(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		job := func(key, payload string, once bool) durable.Job {
			return durable.Job{Kind: "k", Key: key, Payload: []byte(payload), Once: once}
		}
		tx := db.begin(s)
		ids, err := tx.enqueue(
			job("a", "kept", true), job("a", "dropped", true),
			job("b", "kept", false), job("b", "dropped", true),
			job("c", "dropped", true), job("c", "kept", false))
		check(t, err)
		check(t, tx.commit())
		q := db.queueOn(s)
		for i := 0; i < len(ids); i += 2 {
			equal(t, "ID", ids[i+1], ids[i])
			equal(t, "payload", string(q.get(ids[i]).Payload), "kept")
		}
	})
}

func TestOnceRunsOnceHoweverManyCallersRace(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const keys = 40
		worker := db.queue()
		worker.Handle("k", succeed)
		worker.start()
		var callers sync.WaitGroup
		for range 4 {
			q := db.queue()
			for range 3 {
				callers.Go(func() {
					for key := range keys {
						if _, err := q.Enqueue(t.Context(), durable.Job{Kind: "k", Key: fmt.Sprint(key), Once: true}); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		callers.Wait()
		worker.awaitIdle()
		equal(t, "jobs stored", len(worker.all()), keys)
	})
}

func TestEachTenantHasKeysOfItsOwn(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s, durable.WithMaxAttempts(1), quiet)
		monthly := func(tenant string, once bool) durable.Job {
			return durable.Job{Kind: "k", Key: "monthly", Tenant: tenant, Once: once, Payload: []byte(tenant)}
		}
		ids := append(q.addAll(monthly("a", false), monthly("b", false), monthly("", false)), q.add(monthly("c", true)))
		tx := db.begin(s)
		more, err := tx.enqueue(monthly("d", true), monthly("e", false), monthly("b", false), monthly("a", true))
		check(t, err)
		check(t, tx.commit())
		equal(t, "IDs of a tenant's own key", [2]int64(more[2:]), [2]int64{ids[1], ids[0]})
		equal(t, "jobs stored", len(q.all()), 6)

		runs := q.intercept("k")
		q.start()
		var running []run
		for range 6 {
			r := receive(t, runs)
			equal(t, "payload", string(r.Payload), r.Tenant)
			running = append(running, r)
		}
		q.add(monthly("f", false))
		equal(t, "tenant that starts beside the others", receive(t, runs).Tenant, "f")
		for _, r := range running {
			r.result <- errBoom
			q.await(r.ID, durable.Dead)
		}
		check(t, q.Retry(t.Context(), ids[0]))
		equal(t, "jobs retried", q.retryAll(durable.Filter{}), 5)
	})
}

func TestCancelNeedsAScopeIfSeveralTenantsHaveTheKey(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s)
		inTx := func(kind, key string, scope ...durable.Scope) (bool, error) {
			tx := db.begin(s)
			defer func() { check(t, tx.commit()) }()
			return tx.cancel(kind, key, scope...)
		}
		direct := func(kind, key string, scope ...durable.Scope) (bool, error) {
			return q.Cancel(t.Context(), kind, key, scope...)
		}
		for kind, cancel := range map[string]func(string, string, ...durable.Scope) (bool, error){"direct": direct, "in tx": inTx} {
			for _, tenant := range []string{"", "a", "b"} {
				q.add(durable.Job{Kind: kind, Key: "key", Tenant: tenant})
			}
			is(t, errorOf(cancel(kind, "key")), durable.ErrAmbiguous)
			mentions(t, errorOf(cancel(kind, "key", durable.EachTenant())), "only for SetLimit")
			mentions(t, errorOf(cancel(kind, "key", durable.OfTenant("a"), durable.OfTenant("b"))), "2 scopes")
			equal(t, "jobs waiting", q.kind(kind).Waiting, 3)
			for _, step := range []struct {
				scope durable.Scope
				want  bool
			}{
				{durable.OfTenant("c"), false}, {durable.OfTenant("a"), true}, {durable.OfTenant("a"), false},
				{durable.OfTenant(""), true}, {durable.Scope{}, true}, {durable.Scope{}, false},
			} {
				canceled, err := cancel(kind, "key", step.scope)
				check(t, err)
				equal(t, fmt.Sprint("canceled in ", step.scope), canceled, step.want)
			}
		}
	})
}
