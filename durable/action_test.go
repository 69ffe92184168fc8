package durable_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

func (q queue) ref(id int64) durable.Ref {
	q.t.Helper()
	return durable.Ref{ID: id, Version: q.get(id).Version}
}

func TestActionHoldsOnlyForTheJobAsItWasSeen(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, ctx := db.queue(durable.WithMaxAttempts(1), quiet), t.Context()
		q.Handle("k", fail)
		refused := func(ref durable.Ref) {
			t.Helper()
			before := q.get(ref.ID).Version
			for _, action := range []durable.Action{durable.ActionRetry, durable.ActionCancel, durable.ActionAbort, durable.ActionDelete} {
				is(t, errorOf(q.Apply(ctx, action, ref)), durable.ErrChanged)
			}
			equal(t, "version", q.get(ref.ID).Version, before)
		}
		job := durable.Job{Kind: "k", Key: "key", Due: nextWeek}
		id := q.add(job)
		seen := q.ref(id)
		q.add(job)
		refused(seen) // it was replaced

		for range 3 { // first it waits, and then it is dead each time
			seen = q.ref(id)
			check(t, errorOf(q.Apply(ctx, durable.ActionRetry, seen)))
			refused(seen)
			q.drain()
			refused(seen)
		}
		is(t, errorOf(q.Apply(ctx, durable.ActionCancel, q.ref(id))), durable.ErrFinished)

		check(t, q.Retry(ctx, id))
		seen = q.ref(id)
		claim(t, db.backend().NewClaimer(), wantOf(1, "k"))
		refused(seen)
		seen = q.ref(id)
		is(t, errorOf(q.Apply(ctx, durable.ActionDelete, seen)), durable.ErrRunning)
		check(t, errorOf(q.Apply(ctx, durable.ActionAbort, seen)))
		refused(seen)

		brief, err := q.List(ctx, durable.Filter{Brief: true})
		check(t, err)
		equal(t, "version in a brief list", brief[0].Version, q.ref(id).Version)
		is(t, errorOf(q.Apply(ctx, "explode", seen)), durable.ErrInvalid)
	})
}

func TestActionThatManyTakeAtOnceIsTakenOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		q.addMany(20, durable.Job{Kind: "k", Due: nextWeek})
		refs, err := q.Select(t.Context(), durable.ActionRetry, durable.Filter{State: durable.Waiting})
		check(t, err)
		var (
			operators sync.WaitGroup
			changed   atomic.Int64
		)
		for i := range 4 {
			operator, mine := db.queue(), slices.Concat(refs[i*5:], refs)
			operators.Go(func() {
				n, err := operator.Apply(t.Context(), durable.ActionRetry, mine...)
				if changed.Add(int64(n)); err != nil {
					t.Error(err)
				}
			})
		}
		operators.Wait()
		equal(t, "jobs retried", changed.Load(), 20)
	})
}

func TestApplyChangesOnlyWhatWasSelected(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, ctx := db.queue(), t.Context()
		plain, key := durable.Job{Kind: "k"}, func(key string) durable.Job { return durable.Job{Kind: "k", Key: key} }
		ids := db.kill(plain, plain, plain, key("outdated"), key("in use"))
		refs, err := q.Select(ctx, durable.ActionRetry, durable.Filter{Kind: "k"})
		check(t, err)
		equal(t, "jobs selected", len(refs), 5)

		db.kill(plain, key("outdated"))
		q.add(key("in use"))
		check(t, q.Delete(ctx, ids[0]))
		n, err := q.Apply(ctx, durable.ActionRetry, refs...)
		check(t, err)
		equal(t, "jobs retried", n, 2)
		equal(t, "states", q.states(), "waiting waiting dead dead dead dead waiting")
	})
}

func TestCancelAllAndDeleteAllHeedTheirFilters(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, ctx := db.queue(durable.WithBackoff(time.Hour, time.Hour), quiet), t.Context()
		q.Handle("fails", fail)
		q.add(durable.Job{Kind: "fails"})
		q.drain()
		q.add(durable.Job{Kind: "k", Tenant: "a"})
		claim(t, db.backend().NewClaimer(), wantOf(1, "k"))
		q.addAll(durable.Job{Kind: "fails", Due: nextWeek}, durable.Job{Kind: "k", Tenant: "a"}, durable.Job{Kind: "k", Tenant: "a"}, durable.Job{Kind: "k", Batch: "b"})
		calls := map[durable.Action]func(f durable.Filter) (int, error){
			durable.ActionCancel: func(f durable.Filter) (int, error) { return q.CancelAll(ctx, f) },
			durable.ActionDelete: func(f durable.Filter) (int, error) { return q.DeleteAll(ctx, f) },
		}
		for _, call := range calls {
			for _, empty := range []durable.Filter{{}, {Limit: 5, After: 1, Descending: true, Brief: true}} {
				mentions(t, errorOf(call(empty)), "the filter is empty")
			}
			is(t, errorOf(call(durable.Filter{State: durable.Running})), durable.ErrRunning)
			is(t, errorOf(call(durable.Filter{State: durable.Dead, Retrying: true})), durable.ErrInvalid)
		}
		mentions(t, errorOf(q.CancelAll(ctx, durable.Filter{State: durable.Dead})), "cannot cancel a job that is dead")

		for _, step := range []struct {
			action durable.Action
			filter durable.Filter
			n      int
			want   string
		}{
			{durable.ActionCancel, durable.Filter{Retrying: true}, 1, "canceled running waiting waiting waiting waiting"},
			{durable.ActionCancel, durable.Filter{Tenant: "a", Limit: 1, Descending: true}, 1, "canceled running waiting waiting canceled waiting"},
			{durable.ActionCancel, durable.Filter{Batch: "b"}, 1, "canceled running waiting waiting canceled canceled"},
			{durable.ActionDelete, durable.Filter{Tenant: "a"}, 2, "canceled running waiting canceled"},
			{durable.ActionDelete, durable.Filter{State: durable.Canceled}, 2, "running waiting"},
		} {
			counted, err := q.Count(ctx, step.action, step.filter)
			check(t, err)
			n, err := calls[step.action](step.filter)
			check(t, err)
			equal(t, fmt.Sprintf("%s %+v", step.action, step.filter), fmt.Sprint(counted, n, " ", q.states()), fmt.Sprint(step.n, step.n, " ", step.want))
		}
	})
}

func TestBulkActionsCoverMoreJobsThanOneCommit(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const jobs = 2100
		q, f := db.queue(), durable.Filter{Kind: "k"}
		q.addMany(jobs, durable.Job{Kind: "k"})
		n, err := q.CancelAll(t.Context(), durable.Filter{Kind: "k", Limit: 1500})
		check(t, err)
		equal(t, "jobs canceled", n, 1500)
		refs, err := q.Select(t.Context(), durable.ActionDelete, f)
		check(t, err)
		n, err = q.Apply(t.Context(), durable.ActionDelete, refs...)
		check(t, err)
		equal(t, "jobs deleted", n, jobs)
	})
}

func TestStateIsReadAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]durable.State{"dead": durable.Dead, "\t Waiting \r\n": durable.Waiting, "CANCELLED": durable.Canceled, "": ""} {
		state := durable.Running
		check(t, state.UnmarshalText([]byte(text)))
		equal(t, "state", state, want)
	}
	for _, text := range []string{"failed", noise(100_000)} {
		err := new(durable.State).UnmarshalText([]byte(text))
		mentions(t, err, "the states are waiting, running")
		equal(t, "the error is short", len(err.Error()) < 200, true)
	}
}

// afterAmend is a store that calls f after each commit of a change to many jobs.
type afterAmend struct {
	store.Backend
	f func()
}

func (a afterAmend) Amend(ctx context.Context, action store.Action, refs []store.Ref) ([]error, error) {
	defer a.f()
	return a.Backend.Amend(ctx, action, refs)
}

func TestCancelAllLetsNoJobStartThatWasHeldUpByAnother(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		worker := db.queue(durable.WithBackoff(time.Hour, time.Hour), quiet)
		drain := worker.journal(map[string]error{"first": errBoom})
		check(t, worker.SetOrdered(t.Context(), "k", true))
		worker.add(durable.Job{Kind: "k", Batch: "b", Payload: []byte("first")})
		worker.addMany(store.MaxAmend, durable.Job{Kind: "k", Payload: []byte("behind")})
		worker.Handle("mail", succeed)
		worker.add(durable.Job{Kind: "mail", After: "b"})
		equal(t, "runs", drain(), "[first]")

		q := db.queueThrough(afterAmend{db.backend(), worker.drain})
		check(t, errorOf(q.CancelAll(t.Context(), durable.Filter{State: durable.Waiting})))
		equal(t, "jobs done", worker.LocalStats().Done, 0)
	})
}
