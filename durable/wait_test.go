package durable_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// waitFor returns the state and result with which Wait returns, or its error.
func (q queue) waitFor(id int64) <-chan string {
	answer := make(chan string, 1)
	go func() {
		if job, err := q.Wait(q.t.Context(), id); err != nil {
			answer <- err.Error()
		} else {
			answer <- fmt.Sprintf("%s %q", job.State, job.Result)
		}
	}()
	return answer
}

func TestWaitReturnsTheJobHoweverAndWhereverItEnds(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		worker := db.queue(quiet)
		runs := worker.intercept("k")
		worker.start()
		for _, q := range []queue{worker, db.queue()} {
			for result, want := range map[error]string{nil: `done "\x00\xff"`, sched.Permanent(errBoom): `dead "\x00\xff"`} {
				id := q.add(durable.Job{Kind: "k"})
				first, second := q.waitFor(id), q.waitFor(id)
				receive(t, runs).result <- errBoom
				r := receive(t, runs)
				check(t, durable.SetResult(r.ctx, []byte("\x00\xff")))
				equal(t, "answers before the end", len(first), 0)
				r.result <- result
				for _, answer := range []<-chan string{first, second, q.waitFor(id)} {
					equal(t, "answer", receive(t, answer), want)
				}
			}
			ids := q.addMany(2, durable.Job{Kind: "unhandled"})
			canceled, deleted := q.waitFor(ids[0]), q.waitFor(ids[1])
			check(t, errorOf(worker.CancelID(t.Context(), ids[0])))
			check(t, worker.Delete(t.Context(), ids[1]))
			equal(t, "answer", receive(t, canceled), `canceled ""`)
			equal(t, "answer", receive(t, deleted), fmt.Sprintf("durable: wait for job %d: no such job", ids[1]))
		}
	})
}

// endedSpy is a store that notes the largest query for waiters, and can be made to fail it.
type endedSpy struct {
	store.Backend
	calls, most atomic.Int64
	down        atomic.Bool
}

func (s *endedSpy) Ended(ctx context.Context, ids []int64) ([]store.Record, []int64, error) {
	defer s.calls.Add(1)
	s.most.Store(max(s.most.Load(), int64(len(ids))))
	if s.down.Load() {
		return nil, nil, errBoom
	}
	return s.Backend.Ended(ctx, ids)
}

func TestWaitersShareAQueryAndRideOutAnOutage(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const jobs = 1100
		calls := &endedSpy{Backend: db.backend()}
		calls.down.Store(true)
		q := db.queueThrough(calls)
		var waiters sync.WaitGroup
		ids := q.addMany(jobs, durable.Job{Kind: "k"})
		for _, id := range ids {
			waiters.Go(func() {
				if job, err := q.Wait(t.Context(), id); err != nil || job.ID != id {
					t.Errorf("job %d came back as %d, %v", id, job.ID, err)
				}
			})
		}
		eventually(t, "one query asks about all", func() bool { return calls.most.Load() == jobs })
		awaitMore(t, &calls.calls, 2)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := q.Wait(ctx, ids[0])
		is(t, err, context.Canceled)
		is(t, err, errBoom)

		calls.down.Store(false)
		check(t, errorOf(q.CancelAll(t.Context(), durable.Filter{Kind: "k"})))
		done := make(chan struct{})
		go func() { waiters.Wait(); close(done) }()
		receive(t, done)
		before := calls.calls.Load()
		time.Sleep(50 * time.Millisecond)
		if n := calls.calls.Load() - before; n > 0 {
			t.Errorf("%d queries without a waiter", n)
		}
	})
}

func TestResultIsOfTheLatestRunAndIsBounded(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithBackoff(time.Hour, time.Hour), quiet)
		runs := q.intercept("k")
		q.start()
		id := q.add(keyed(""))
		end := func(result string, err error, state durable.State) run {
			t.Helper()
			r := receive(t, runs)
			if result != "" {
				buffer := []byte(result)
				check(t, durable.SetResult(r.ctx, buffer))
				clear(buffer)
				mentions(t, durable.SetResult(r.ctx, make([]byte, 1<<20+1)), "result of 1048577 bytes is over the limit of 1048576")
			}
			r.result <- err
			equal(t, "the result is stored", string(q.await(id, state).Result) == result, true)
			return r
		}
		end("partial", errBoom, durable.Waiting)
		check(t, q.Pause(t.Context(), "k"))
		q.add(keyed("replacement"))
		equal(t, "result of a replacement", len(q.get(id).Result), 0)
		check(t, q.Resume(t.Context(), "k"))
		r := end(noise(1<<20), nil, durable.Done)
		is(t, durable.SetResult(r.ctx, nil), durable.ErrInvalid)
		mentions(t, durable.SetResult(t.Context(), nil), "not that of a job's handler")
		brief, err := q.List(t.Context(), durable.Filter{Brief: true})
		check(t, err)
		equal(t, "result in a brief list", len(brief[0].Result), 0)

		check(t, q.Retry(t.Context(), id))
		r = receive(t, runs)
		equal(t, "result after a retry", len(q.get(id).Result), 0)
		check(t, durable.SetResult(r.ctx, []byte("stale")))
		r.result <- durable.Snooze(0)
		end("", nil, durable.Done)
	})
}
